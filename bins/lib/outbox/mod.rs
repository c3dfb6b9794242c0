//! Planning, queueing and sending messages, for any chat service.
//!
//! The [`planner`] turns blocks into ops. [`intake`] picks the ops out of a program's input, the
//! [`fitter`] suits them to the service, and the [`Outbox`] keeps them in the ledger. A [`Sender`] takes them from there to a [`Sink`], which is
//! all that a service has to provide. It makes one call a step and has no clock of its own, so tests
//! can drive it. [`delivery`] is the loop that runs the intake and the sender for real, and
//! [`status`] and [`preview`] show an outbox and an input without sending anything. [`program`]
//! has the flags that choose between those.

mod blame;
mod caller;
mod catch_up;
pub mod delivery;
mod fitter;
mod gathering;
pub mod intake;
mod pace;
pub mod planner;
pub mod preview;
pub mod program;
mod queue;
mod sender;
pub mod sink;
pub mod status;
#[cfg(test)]
mod tests;

pub use queue::{Outbox, Topics};
pub use sender::{Sender, Step};
pub use sink::Sink;
