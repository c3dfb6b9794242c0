//! The wire: one JSON record a line. oc-wire(5) is the reference.

mod limits;
mod records;
mod stream;

pub use limits::*;
pub use records::*;
pub use stream::*;
