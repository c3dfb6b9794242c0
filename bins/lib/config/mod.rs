//! What the user chose: the settings and the policy. oc-settings(5) is the reference.

pub mod choice;
mod env_file;
pub mod fleet;
pub mod host;
pub mod policy;
pub mod service;
pub mod settings;
pub mod subject;
pub mod view;
