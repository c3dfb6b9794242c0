//! Finding many short words in one pass over a text, in any ASCII letter case.
//!
//! Every byte that is shown goes through this search. An automaton must finish one byte's look-up
//! before it can start the next. Here each place is tested by itself, so the processor does several at once.

use std::ops::Range;

/// How many of a word's first bytes are in the tables.
const START: usize = 3;
/// Each word has a bit in a table's entries. Past this many words, several share one.
const BITS: usize = u64::BITS as usize;

pub struct WordSearch {
    words: Vec<&'static str>,
    /// For each of the first bytes of a word and each value, the bits of the words that can have it.
    tables: Box<[[u64; 256]; START]>,
}

impl WordSearch {
    /// Each word has two bytes or more.
    pub fn new(words: Vec<&'static str>) -> WordSearch {
        let mut tables = Box::new([[0; 256]; START]);
        for (index, word) in words.iter().enumerate() {
            let bit = 1 << (index % BITS);
            for (offset, table) in tables.iter_mut().enumerate() {
                match word.as_bytes().get(offset) {
                    Some(byte) => {
                        table[usize::from(byte.to_ascii_lowercase())] |= bit;
                        table[usize::from(byte.to_ascii_uppercase())] |= bit;
                    }
                    None => table.iter_mut().for_each(|bits| *bits |= bit),
                }
            }
        }
        WordSearch { words, tables }
    }

    /// Gives `found` the index and the place of each word, in the order in which they start. They may overlap.
    pub fn find(&self, text: &str, mut found: impl FnMut(usize, Range<usize>)) {
        let bytes = text.as_bytes();
        let [first, second, third] = &*self.tables;
        let mut rest = bytes;
        while let [a, b, c, ..] = *rest {
            let bits = first[a as usize] & second[b as usize] & third[c as usize];
            if bits != 0 {
                self.confirm(bits, bytes, bytes.len() - rest.len(), &mut found);
            }
            rest = &rest[1..];
        }
        if let [a, b] = *rest {
            let bits = first[a as usize] & second[b as usize];
            self.confirm(bits, bytes, bytes.len() - rest.len(), &mut found);
        }
    }

    /// Reports those of the words with these bits that are at `start`.
    #[cold]
    fn confirm(
        &self,
        mut bits: u64,
        text: &[u8],
        start: usize,
        found: &mut impl FnMut(usize, Range<usize>),
    ) {
        while bits != 0 {
            let lowest = bits.trailing_zeros() as usize;
            bits &= !(1 << lowest);
            for index in (lowest..self.words.len()).step_by(BITS) {
                let word = self.words[index].as_bytes();
                let place = start..start + word.len();
                let there = text.get(place.clone()).unwrap_or_default();
                if there.eq_ignore_ascii_case(word) {
                    found(index, place);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_found_when_they_overlap_share_a_bit_or_end_the_text() {
        let mut words = vec!["keygen", "key", "pw"];
        words.resize(BITS, "unused");
        words.push("密码");
        let mut found = Vec::new();
        let text = "KeyGen kez 密码 keyge PW";
        WordSearch::new(words).find(text, |index, place| found.push((index, &text[place])));
        let expected = [
            (0, "KeyGen"),
            (1, "Key"),
            (BITS, "密码"),
            (1, "key"),
            (2, "PW"),
        ];
        assert_eq!(found, expected);
    }
}
