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
