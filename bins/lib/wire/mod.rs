//! The wire: one JSON record a line. oc-wire(5) is the reference.

mod limits;
mod owner;
mod records;
mod stream;

pub use limits::*;
pub use owner::*;
pub use records::*;
pub use stream::*;
