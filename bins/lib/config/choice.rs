//! A word that a person types to choose one of several things.

use strum::VariantArray;

/// The variant with this name, in any letter case. The error lists the names.
pub fn parse<T>(text: &str) -> Result<T, String>
where
    T: VariantArray + Copy + Into<&'static str>,
{
    let names: Vec<&str> = T::VARIANTS.iter().map(|&variant| variant.into()).collect();
    let chosen = names
        .iter()
        .position(|name| name.eq_ignore_ascii_case(text.trim()));
    match chosen {
        Some(index) => Ok(T::VARIANTS[index]),
        None => Err(format!("{text:?} is not one of {}", names.join(", "))),
    }
}
