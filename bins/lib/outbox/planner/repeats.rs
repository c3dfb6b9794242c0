//! A section's lines, with those that keep repeating folded into one and a count.
//!
//! A loop repeats a few lines in turn, such as a call and its result. The third round replaces all
//! three by the latest and `×3`, and each further round only changes the count. So folding never
//! makes a message longer.

use super::piece::Piece;
use crate::markup::Size;
use crate::wire::Markup;

/// The most lines in a round: thinking, a remark, a call and its result.
const LONGEST_ROUND: usize = 4;
const ROUNDS_TO_FOLD: usize = 3;

/// One block's text.
pub(super) struct Line {
    pub piece: Piece,
    /// What stands in for its text when it is compared. `None` if it must not be folded.
    pub likeness: Option<u64>,
}

struct Fold {
    /// The latest round.
    round: Vec<Line>,
    rounds: usize,
}

#[derive(Default)]
pub(super) struct Lines {
    /// What can change no more.
    settled: Vec<Piece>,
    settled_size: Size,
    fold: Option<Fold>,
    /// The lines after the fold, or the last ones if there is none. They may yet be folded.
    recent: Vec<Line>,
}

impl Lines {
    pub fn add(&mut self, line: Line) {
        self.recent.push(line);
        if let Some(fold) = &mut self.fold {
            let so_far = &fold.round[..self.recent.len()];
            if !are_alike(so_far, &self.recent) {
                self.settle_fold();
            } else if self.recent.len() == fold.round.len() {
                fold.round = std::mem::take(&mut self.recent);
                fold.rounds += 1;
            }
            return;
        }
        if let Some(length) = (1..=LONGEST_ROUND).find(|&length| self.ends_in_rounds_of(length)) {
            let round = self.recent.split_off(self.recent.len() - length);
            self.recent
                .truncate(self.recent.len() - (ROUNDS_TO_FOLD - 1) * length);
            self.settle_recent(self.recent.len());
            self.fold = Some(Fold {
                round,
                rounds: ROUNDS_TO_FOLD,
            });
        } else if self.recent.len() == LONGEST_ROUND * ROUNDS_TO_FOLD {
            self.settle_recent(1);
        }
    }

    fn ends_in_rounds_of(&self, length: usize) -> bool {
        let Some(start) = self.recent.len().checked_sub(length * ROUNDS_TO_FOLD) else {
            return false;
        };
        let lines = &self.recent[start..];
        are_alike(&lines[length..], &lines[..lines.len() - length])
    }

    fn settle_recent(&mut self, count: usize) {
        for line in self.recent.drain(..count) {
            self.settled_size += line.piece.size;
            self.settled.push(line.piece);
        }
    }

    fn settle_fold(&mut self) {
        for piece in self.fold.take().iter().flat_map(Fold::pieces) {
            self.settled_size += piece.size;
            self.settled.push(piece);
        }
    }

    pub fn size(&self) -> Size {
        let mut size = self.settled_size;
        for piece in self.fold.iter().flat_map(Fold::pieces) {
            size += piece.size;
        }
        for line in &self.recent {
            size += line.piece.size;
        }
        size
    }

    pub fn markups(&self) -> impl Iterator<Item = Markup> {
        let folded = self.fold.iter().flat_map(|fold| &fold.round);
        let unsettled = folded.chain(&self.recent).map(|line| &line.piece);
        self.settled
            .iter()
            .chain(unsettled)
            .map(|piece| piece.markup)
    }

    pub fn write(&self, markup: Markup, out: &mut String) {
        for piece in &self.settled {
            piece.write_line(markup, out);
        }
        for piece in self.fold.iter().flat_map(Fold::pieces) {
            piece.write_line(markup, out);
        }
        for line in &self.recent {
            line.piece.write_line(markup, out);
        }
    }
}

impl Fold {
    /// The latest round, and its count: after a single line, or below several.
    fn pieces(&self) -> Vec<Piece> {
        let count = format!("×{}", self.rounds);
        if let [only] = &self.round[..] {
            return vec![only.piece.followed_by(&format!(" {count}"))];
        }
        let mut pieces: Vec<Piece> = self.round.iter().map(|line| line.piece.clone()).collect();
        pieces.push(Piece::new(format!("🔁 {count}"), Markup::Plain));
        pieces
    }
}

fn are_alike(some: &[Line], others: &[Line]) -> bool {
    let is_repeat =
        |(one, other): (&Line, &Line)| one.likeness.is_some() && one.likeness == other.likeness;
    some.iter().zip(others).all(is_repeat)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folded(letters: &str) -> String {
        let mut lines = Lines::default();
        for letter in letters.chars() {
            lines.add(Line {
                piece: Piece::new(letter.to_string(), Markup::Plain),
                likeness: Some(letter.into()),
            });
        }
        let mut text = String::new();
        lines.write(Markup::Plain, &mut text);
        assert_eq!(lines.size().units, crate::text::units(&text));
        text.trim_end().replace('\n', ",")
    }

    #[test]
    fn three_rounds_or_more_become_one_and_a_count() {
        assert_eq!(folded("xaay"), "x,a,a,y");
        assert_eq!(folded("xaaaay"), "x,a ×4,y");
        assert_eq!(
            folded(&format!("x{}ay", "ab".repeat(52))),
            "x,a,b,🔁 ×52,a,y"
        );
        assert_eq!(folded("abcdabcdabcdaaa"), "a,b,c,d,🔁 ×3,a ×3");
    }
}
