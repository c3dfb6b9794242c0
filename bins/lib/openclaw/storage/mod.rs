//! The files and tables that hold the lines.

pub mod archive;
pub mod backup_header;
pub mod cursor;
pub mod database;
pub mod errors;
pub mod files;
pub mod first_line;
pub mod footprint;
pub mod index;
pub mod lineage;
pub mod source;
