//! Making untrusted text fit to show: cleaning, masking and cutting it. Also numbers and tables.

mod cleaning;
mod cutting;
pub mod mask;
mod numbers;
mod percent;
pub mod table;

pub use cleaning::{clean, one_line};
pub use cutting::{cut, cut_in_place, fitting, prefix, units};
pub use numbers::{count, dollars, plural, whole_percent};
pub use percent::percent_decoded;
