//! How large a text is, in each of the ways in which a chat service limits a message.

use std::ops::{Add, AddAssign};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    /// Visible UTF-16 units.
    pub units: usize,
    /// Bytes, markup included.
    pub bytes: usize,
    /// Formatted spans.
    pub entities: usize,
    /// Bytes of link addresses.
    pub links: usize,
}

/// How much a message holds. oc-fmt cuts text to these limits, and oc-merge fills messages to them.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub message: Size,
    /// What is left of a message under the longest title.
    pub block: Size,
    /// The longest title, in UTF-16 units.
    pub title_units: usize,
}

impl Size {
    /// A limit on nothing but units.
    pub(super) const fn of_units(units: usize) -> Size {
        const MOST_BYTES_IN_UNIT: usize = 3;
        Size {
            units,
            ..Size::of_bytes(units * MOST_BYTES_IN_UNIT)
        }
    }

    /// A limit on nothing but bytes.
    pub(super) const fn of_bytes(bytes: usize) -> Size {
        Size {
            units: bytes,
            bytes,
            entities: bytes,
            links: bytes,
        }
    }

    /// A text of this size and `length` is over `limit`. Returns a shorter length at which it should
    /// be within it. That is a little less than in proportion, so that few tries are needed.
    pub fn shorten(self, length: usize, limit: Size) -> usize {
        let scaled = |size: usize, most: usize| length * most / size.max(1);
        let lengths = [
            scaled(self.units, limit.units),
            scaled(self.bytes, limit.bytes),
            scaled(self.entities, limit.entities),
            scaled(self.links, limit.links),
        ];
        lengths.into_iter().fold(length, usize::min) * 15 / 16
    }

    pub fn of_newlines(count: usize) -> Size {
        Size {
            units: count,
            bytes: count,
            ..Size::default()
        }
    }

    pub fn within(self, limit: Size) -> bool {
        self.units <= limit.units
            && self.bytes <= limit.bytes
            && self.entities <= limit.entities
            && self.links <= limit.links
    }
}

impl Add for Size {
    type Output = Size;

    fn add(self, other: Size) -> Size {
        Size {
            units: self.units + other.units,
            bytes: self.bytes + other.bytes,
            entities: self.entities + other.entities,
            links: self.links + other.links,
        }
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Size) {
        *self = *self + other;
    }
}
