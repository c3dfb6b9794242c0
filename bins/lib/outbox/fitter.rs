//! Making an op fit the service that it is for, before it is stored.
//!
//! The [`Fitter`] leaves out what the service has no use for, and rewrites any other service's
//! markup. It cuts a message that was planned for a roomier service into parts that are each edited
//! on their own. Where nothing can be edited, only a message's new lines go out, so the sender cuts those.

use std::marker::PhantomData;
use std::num::NonZeroUsize;

use lru::LruCache;
use xxhash_rust::xxh3::xxh3_64;

use super::sink::{Ability, Sink};
use crate::ledger::outbox::Incoming;
use crate::markup::rich::Rich;
use crate::markup::{self, format_of};
use crate::text;
use crate::wire::{Markup, Op, Verb};

/// The planner never has more messages open.
const MOST_REMEMBERED: NonZeroUsize = NonZeroUsize::new(2048).unwrap();
/// What a part says once its message has become too short to need it.
const EMPTIED_PART: &str = "…";

pub struct Fitter<S> {
    abilities: Vec<Ability>,
    /// For each message that is in parts, by key, the hash of each part's body.
    parts: LruCache<String, Vec<u64>>,
    sink: PhantomData<S>,
}

/// A message in parts.
struct Cut {
    /// It ends in a newline, and is empty if the message has no title.
    title: String,
    bodies: Vec<String>,
}

impl<S: Sink> Fitter<S> {
    pub fn new(abilities: &[Ability]) -> Self {
        Fitter {
            abilities: abilities.to_vec(),
            parts: LruCache::sparse(MOST_REMEMBERED),
            sink: PhantomData,
        }
    }

    /// What to store in the place of a record. All of it must be stored in one transaction.
    pub fn fit(&mut self, record: Incoming) -> Vec<Incoming> {
        let acks = record.acks;
        let ops = match record.op {
            Some(op) if self.is_worth_sending(&op) => self.fit_op(op),
            _ => return vec![Incoming { op: None, acks }],
        };
        // Each part has the acks, so that if a newer run has superseded them, no part is stored.
        let with_acks = |op| Incoming {
            op: Some(op),
            acks: acks.clone(),
        };
        ops.into_iter().map(with_acks).collect()
    }

    fn can(&self, ability: Ability) -> bool {
        self.abilities.contains(&ability)
    }

    fn is_worth_sending(&self, op: &Op) -> bool {
        let will_be_replaced = op.interim || op.pin.is_some();
        !will_be_replaced || self.can(Ability::Edit) && self.can(Ability::CallFreely)
    }

    fn fit_op(&mut self, mut op: Op) -> Vec<Op> {
        if !self.can(Ability::ShowButtons) {
            op.actions.clear();
        }
        if op.format != Markup::Plain && op.format != S::MARKUP {
            let rich = format_of(op.format).read(&op.text);
            op.text = format_of(S::MARKUP).write(&rich, rich.whole());
            op.format = S::MARKUP;
        }
        let earlier_parts = self.parts.pop(&op.key);
        let earlier_parts = match op.op {
            Verb::Send => None,
            Verb::Edit => earlier_parts,
        };
        let stays_whole = earlier_parts.is_none() && S::fits(&op.text, op.format);
        if stays_whole || !self.can(Ability::Edit) {
            return vec![op];
        }
        self.in_parts(op, &earlier_parts.unwrap_or_default())
    }

    /// The ops for the parts that have changed. The first and the last always have one, since they
    /// carry what else the op says.
    fn in_parts(&mut self, mut op: Op, earlier_hashes: &[u64]) -> Vec<Op> {
        let Cut { title, mut bodies } = cut::<S>(&op);
        if op.pin.is_some() {
            bodies.truncate(1);
        }
        let needed = bodies.len();
        bodies.resize(needed.max(earlier_hashes.len()), EMPTIED_PART.to_owned());
        let hashes: Vec<u64> = bodies.iter().map(|body| xxh3_64(body.as_bytes())).collect();

        op.format = S::MARKUP;
        let mut file = op.file.take();
        let mut ops = Vec::new();
        for (index, body) in bodies.iter().enumerate().skip(1) {
            let is_last = index + 1 == needed;
            if !is_last && earlier_hashes.get(index) == Some(&hashes[index]) {
                continue;
            }
            let mut part = later_part(&op, index, [&title, body.as_str()].concat());
            if is_last {
                part.file = file.take();
            }
            ops.push(part);
        }
        let first_body = bodies.first().map_or("", String::as_str);
        op.text = [&title, first_body].concat();
        op.file = file;
        self.parts.put(op.key.clone(), hashes);
        ops.insert(0, op);
        ops
    }
}

/// A long message rings once, so its later parts are ordinary. The second part of `a` is `a/2`.
fn later_part(whole: &Op, index: usize, text: String) -> Op {
    Op {
        op: whole.op,
        key: format!("{}/{}", whole.key, index + 1),
        text,
        format: whole.format,
        thread: whole.thread.clone(),
        topic: whole.topic.clone(),
        session: whole.session.clone(),
        ..Op::default()
    }
}

/// Each part is filled before the next begins, so a message that grows changes only its last.
fn cut<S: Sink>(op: &Op) -> Cut {
    let rich = format_of(op.format).read(&op.text);
    let title_end = title_end::<S>(op, &rich);
    let mut bodies = markup::pieces_from(&rich, title_end, S::MARKUP);
    for body in &mut bodies {
        body.truncate(body.trim_end().len());
    }
    Cut {
        title: format_of(S::MARKUP).write(&rich, 0..title_end),
        bodies,
    }
}

/// Where the title ends, with its newline, or 0. The first line of a thread's message is its title.
fn title_end<S: Sink>(op: &Op, rich: &Rich) -> usize {
    let Some((title, _)) = rich.text.split_once('\n') else {
        return 0;
    };
    let format = format_of(S::MARKUP);
    let limits = format.limits();
    if op.thread.is_none() || text::units(title) > limits.title_units {
        return 0;
    }
    let end = title.len() + 1;
    let size = format.measure(&format.write(rich, 0..end));
    if (size + limits.block).within(limits.message) {
        end
    } else {
        0
    }
}
