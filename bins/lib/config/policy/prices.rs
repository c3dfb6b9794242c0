//! The `[prices."GLOB"]` tables: what a model costs, where the user knows better than our own table.

use std::collections::BTreeMap;

use serde::Deserialize;
use wildmatch::WildMatch;

use super::values;

/// In dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    #[serde(deserialize_with = "values::price")]
    pub input: f64,
    #[serde(deserialize_with = "values::price")]
    pub output: f64,
    /// Cached tokens with no price of their own cost what input does.
    #[serde(default, deserialize_with = "values::optional_price")]
    pub cache_read: Option<f64>,
    #[serde(default, deserialize_with = "values::optional_price")]
    pub cache_write: Option<f64>,
}

/// By glob.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Prices(BTreeMap<String, Price>);

impl Prices {
    /// The price whose glob matches any of a model's names. Of several, the one that spells out most.
    pub fn find(&self, names: &[&str]) -> Option<Price> {
        let matches = |glob: &str| {
            let glob = WildMatch::new_case_insensitive(glob.trim());
            names.iter().any(|name| glob.matches(name))
        };
        let spelt_out = |glob: &str| glob.chars().filter(|sign| !"*?".contains(*sign)).count();
        let matching = self.0.iter().filter(|(glob, _)| matches(glob));
        let (_, price) = matching.max_by_key(|(glob, _)| spelt_out(glob))?;
        Some(*price)
    }
}
