//! `OC_VIEW`: how much of the feed is shown.

use super::choice;
use super::settings::Settings;
use anyhow::{Result, anyhow};

const SETTING: &str = "OC_VIEW";

#[derive(Clone, Copy, Debug, Default, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum View {
    /// A line for every event.
    #[default]
    All,
    /// A message for each turn.
    Turns,
    /// No events.
    Alerts,
}

impl std::str::FromStr for View {
    type Err = String;

    fn from_str(text: &str) -> Result<View, String> {
        choice::parse(text)
    }
}

impl View {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn load(settings: &Settings) -> Result<View> {
        match settings.get(SETTING) {
            Some(name) => name.parse().map_err(|error| anyhow!("{SETTING}: {error}")),
            None => Ok(View::default()),
        }
    }
}
