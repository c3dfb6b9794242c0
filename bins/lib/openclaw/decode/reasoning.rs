//! The reasoning that a model writes into the text of its reply, between tags.
//!
//! OpenClaw asks some models for `<think>…</think><final>…</final>`, and others do it unasked. It
//! stores the text as it came and delivers only the answer. A tag in code is a part of the answer.

use std::ops::Range;

use super::code_spans::CodeSpans;

/// The names of the tags around reasoning, in any letter case.
const REASONING_TAGS: &[&str] = &[
    // Every release.
    "think",
    "thinking",
    "thought",
    "antthinking",
    // Since 2026.8.
    "reasoning",
    "internal",
];

/// What may come before such a name: the first since 2026.4, and the second since 2026.6.
const NAMESPACES: [&str; 2] = ["antml", "mm"];

/// The tag around the answer, in every release.
const ANSWER_TAG: &str = "final";

/// The text of a reply, sorted.
#[derive(Debug, Default, PartialEq)]
pub struct Sorted {
    pub reasoning: String,
    pub answer: String,
}

#[derive(Clone, Copy, PartialEq)]
enum TagKind {
    OpensReasoning,
    ClosesReasoning,
    OpensAnswer,
    ClosesAnswer,
    /// `<think/>`, or a token of the model's own such as `<|im_end|>`.
    Empty,
}

struct Tag {
    kind: TagKind,
    at: Range<usize>,
}

pub fn sort(text: String) -> Sorted {
    let tags = find_tags(&text);
    if tags.is_empty() {
        return Sorted {
            reasoning: String::new(),
            answer: text,
        };
    }
    let last_of = |kind| tags.iter().rposition(|tag: &Tag| tag.kind == kind);
    let last_reasoning_end = last_of(TagKind::ClosesReasoning);
    let last_answer_end = last_of(TagKind::ClosesAnswer);

    let mut sorter = Sorter::default();
    let mut read = 0;
    for (place, tag) in tags.iter().enumerate() {
        sorter.add_text(&text[read..tag.at.start]);
        read = tag.at.end;
        // An opening tag in mid-sentence that nothing closes is one that the reply speaks of.
        let is_closed = match tag.kind {
            TagKind::OpensReasoning => Some(place) < last_reasoning_end,
            TagKind::OpensAnswer => Some(place) < last_answer_end,
            _ => true,
        };
        let is_in_answer = sorter.depth == 0 && sorter.answer_has_begun;
        let ends_the_text = read >= text.len();
        if is_in_answer && !is_closed {
            sorter.add_text(&text[tag.at.clone()]);
        } else if !(ends_the_text && is_in_answer) {
            sorter.add_tag(tag.kind, Some(place) < last_reasoning_end);
        }
    }
    sorter.add_text(&text[read..]);
    sorter.finish()
}

#[derive(Default)]
struct Sorter {
    sorted: Sorted,
    /// How many reasoning tags are open.
    depth: usize,
    /// The text since the outermost of them.
    open_reasoning: String,
    answer_has_begun: bool,
}

impl Sorter {
    fn add_text(&mut self, text: &str) {
        if self.depth > 0 {
            self.open_reasoning.push_str(text);
            return;
        }
        self.answer_has_begun |= !text.trim().is_empty();
        self.sorted.answer.push_str(text);
    }

    fn add_tag(&mut self, kind: TagKind, reasoning_closes_later: bool) {
        match kind {
            TagKind::OpensReasoning => self.depth += 1,
            TagKind::ClosesReasoning if self.depth > 1 => self.depth -= 1,
            TagKind::ClosesReasoning if self.depth == 1 => self.close_reasoning(),
            // Some servers put the opening tag into the prompt, so the reply starts inside it.
            TagKind::ClosesReasoning => {
                self.open_reasoning = std::mem::take(&mut self.sorted.answer);
                self.answer_has_begun = false;
                self.close_reasoning();
            }
            TagKind::OpensAnswer if !reasoning_closes_later => self.close_reasoning(),
            TagKind::OpensAnswer | TagKind::ClosesAnswer | TagKind::Empty => {}
        }
    }

    fn close_reasoning(&mut self) {
        self.depth = 0;
        let block = std::mem::take(&mut self.open_reasoning);
        if block.trim().is_empty() {
            return;
        }
        if !self.sorted.reasoning.is_empty() {
            self.sorted.reasoning.push_str("\n\n");
        }
        self.sorted.reasoning.push_str(block.trim());
    }

    fn finish(mut self) -> Sorted {
        if self.answer_has_begun {
            self.close_reasoning();
        } else {
            // OpenClaw would rather deliver reasoning that was never closed than nothing.
            self.sorted.answer = std::mem::take(&mut self.open_reasoning);
        }
        self.sorted.answer = self.sorted.answer.trim().to_owned();
        self.sorted
    }
}

/// The tags outside code, in order.
fn find_tags(text: &str) -> Vec<Tag> {
    let mut tags = Vec::new();
    for start in memchr::memchr_iter(b'<', text.as_bytes()) {
        let inside = &text[start + 1..];
        if let Some(length) = memchr::memchr2(b'<', b'>', inside.as_bytes())
            && inside[length..].starts_with('>')
            && let Some(kind) = tag_kind(&inside[..length])
        {
            let at = start..start + length + "<>".len();
            tags.push(Tag { kind, at });
        }
    }
    if !tags.is_empty() {
        let code = CodeSpans::of(text);
        tags.retain(|tag| !code.contains(tag.at.start));
    }
    tags
}

/// What the text between `<` and `>` means, if it is one of the tags.
fn tag_kind(inside: &str) -> Option<TagKind> {
    const BARS: [char; 2] = ['|', '｜'];
    let token = inside
        .strip_prefix(BARS)
        .and_then(|rest| rest.strip_suffix(BARS));
    if token.is_some_and(|name| !name.is_empty() && !name.contains(char::is_whitespace)) {
        return Some(TagKind::Empty);
    }

    let inside = inside.trim();
    let closes = inside.starts_with('/');
    let named = inside.trim_matches('/').trim();
    let (name, attributes) = named.split_once(char::is_whitespace).unwrap_or((named, ""));
    // `<internal use only>` is prose.
    if !attributes.is_empty() && !attributes.contains('=') {
        return None;
    }
    let is_among = |names: &[&str], word: &str| names.iter().any(|n| n.eq_ignore_ascii_case(word));
    let name = match name.split_once(':') {
        Some((namespace, name)) if is_among(&NAMESPACES, namespace) => name,
        _ => name,
    };
    let is_answer = name.eq_ignore_ascii_case(ANSWER_TAG);
    if !is_answer && !is_among(REASONING_TAGS, name) {
        return None;
    }
    Some(match (is_answer, closes) {
        _ if inside.ends_with('/') => TagKind::Empty,
        (true, true) => TagKind::ClosesAnswer,
        (true, false) => TagKind::OpensAnswer,
        (false, true) => TagKind::ClosesReasoning,
        (false, false) => TagKind::OpensReasoning,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_parted_from_the_answer() {
        for (text, reasoning, answer) in [
            ("<think>a</think>\n<final>b</final>", "a", "b"),
            ("< Thinking mode=\"x\">a</ thinking >b", "a", "b"),
            (
                "<mm:think>a</mm:think>b <thought>c</thought>d",
                "a\n\nc",
                "b d",
            ),
            ("<reasoning>a<internal>b</internal></reasoning>c", "ab", "c"),
            ("<think>a <final>b</final>", "a", "b"),
            ("<think>use <final> next</think><final>b", "use  next", "b"),
            ("a\n</think>\nb", "a", "b"),
            ("b</think>", "", "b"),
            ("<think>never closed", "", "never closed"),
            ("<think>a</think>", "a", ""),
            ("<think>it`s</think>\nuse `ls`", "it`s", "use `ls`"),
            ("<think/>b<|im_end|>", "", "b"),
        ] {
            let sorted = sort(text.into());
            assert_eq!(
                (&*sorted.reasoning, &*sorted.answer),
                (reasoning, answer),
                "{text}"
            );
        }
    }

    #[test]
    fn a_tag_that_the_reply_speaks_of_stays() {
        for text in [
            "Start with a `<think>` tag and end with ``</think>``.",
            "Like so:\n```\n<think>a</think>\n```",
            "Start with a <think> tag, and then <final>.",
            "<thinker>a</thinker> <final answer> a <|> b, 1 < 2 > 0",
        ] {
            assert_eq!(sort(text.into()).answer, text);
        }
    }
}
