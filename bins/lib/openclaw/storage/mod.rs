//! The files and tables that hold the lines.

pub mod archive;
pub mod cursor;
pub mod database;
pub mod files;
pub mod footprint;
pub mod index;
pub mod lineage;
pub mod source;
