//! The wire: one JSON record a line. oc-wire(5) is the reference.

mod limits;
mod owner;
mod plain;
mod records;
mod refusals;
mod stream;

pub use limits::*;
pub use owner::*;
pub use plain::*;
pub use records::*;
pub use refusals::*;
pub use stream::*;
