//! `OC_VIEW`: how much of the feed is shown.

use anyhow::Result;

use super::choice;
use super::settings::Settings;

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
        Ok(settings.choice("OC_VIEW")?.unwrap_or_default())
    }
}
