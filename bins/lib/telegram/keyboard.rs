//! Laying out a message's buttons.

use serde_json::{Value, json};

use crate::outbox::sink::OfferedButton;
use crate::text;

/// A phone shows about this many UTF-16 units across a row of buttons.
const ROW_UNITS: usize = 32;
const MOST_IN_A_ROW: usize = 3;
const LABEL_UNITS: usize = 64;
/// Telegram refuses a message whose buttons take over 10 kB. This many stay below that.
const MOST_BUTTONS: usize = 30;

/// The `reply_markup` for these buttons. Those with short labels share a row.
pub(super) fn reply_markup(buttons: &[OfferedButton]) -> Value {
    let mut rows: Vec<Vec<Value>> = Vec::new();
    let mut widest_in_row = 0;
    for button in buttons.iter().take(MOST_BUTTONS) {
        let label = label(button);
        let key = json!({ "text": label, "callback_data": button.id });
        // The buttons of a row are all as wide as one another.
        let widest = widest_in_row.max(text::units(&label));
        match rows.last_mut() {
            Some(row) if row.len() < MOST_IN_A_ROW && widest * (row.len() + 1) <= ROW_UNITS => {
                row.push(key);
                widest_in_row = widest;
            }
            _ => {
                rows.push(vec![key]);
                widest_in_row = text::units(&label);
            }
        }
    }
    json!({ "inline_keyboard": rows })
}

/// Telegram refuses the whole message if a label is empty.
fn label(button: &OfferedButton) -> String {
    let one_line = text::one_line(&text::clean(&button.label));
    if one_line.is_empty() {
        return "…".to_owned();
    }
    text::cut(&one_line, LABEL_UNITS).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row_lengths(labels: &[&str]) -> Vec<usize> {
        let button = |label: &&str| OfferedButton {
            id: "0".into(),
            label: label.to_string(),
        };
        let markup = reply_markup(&labels.iter().map(button).collect::<Vec<_>>());
        let rows = markup["inline_keyboard"].as_array().unwrap();
        rows.iter()
            .map(|row| row.as_array().unwrap().len())
            .collect()
    }

    #[test]
    fn short_labels_share_a_row_and_long_ones_do_not() {
        assert_eq!(
            row_lengths(&["Compact", "Reset", "Mute 1h", "More"]),
            [3, 1]
        );
        assert_eq!(
            row_lengths(&["⏰ Ops∙cron∙nightly backup", "All", "No"]),
            [1, 2]
        );
    }
}
