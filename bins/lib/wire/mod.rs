//! The wire: one JSON record a line. oc-wire(5) is the reference.

pub mod key;
pub mod names;
mod owner;
mod records;
mod refusals;
pub mod self_wake;
mod stream;

pub use owner::*;
pub use records::*;
pub use refusals::*;
pub use stream::*;
