//! The wire: one JSON record a line. oc-wire(5) is the reference.
//!
//! A stage takes each [`Record`] from an [`Input`], parses those of the types that it knows, such as
//! [`Event`], and writes to an [`Output`]. [`Refusals`] keeps it from passing on an ack for a record
//! that it could not use.

pub mod calls;
pub mod forecast;
pub mod key;
mod money;
pub mod names;
mod owner;
mod records;
mod refusals;
pub mod relay;
pub mod self_wake;
mod stream;
pub mod verdict;

pub use money::Money;
pub use owner::*;
pub use records::*;
pub use refusals::*;
pub use stream::*;
