//! What two or more of the oc programs need.
//!
//! [`wire`] is the contract between the programs, [`openclaw`] is all that is known of OpenClaw,
//! [`ledger`] is what survives a restart, and [`settings`] and [`policy`] are what the user chose.
//! The programs are the product: this library's interface may change in any release.

pub mod cli;
pub mod feedback;
pub mod json;
pub mod ledger;
pub mod lines;
pub mod mask;
pub mod names;
pub mod openclaw;
pub mod policy;
pub mod process;
pub mod settings;
pub mod table;
pub mod text;
pub mod time;
pub mod wire;
