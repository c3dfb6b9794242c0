//! Styled text as one of Slack's `rich_text` blocks.
//!
//! All of it goes in elements of the type `text`, where Slack finds no markup, mention or link.

use serde_json::{Value, json};

use crate::markup::rich::{Rich, Style};

pub fn block(rich: &Rich) -> Value {
    let mut parts = Vec::new();
    let mut section = Vec::new();
    let mut follows_code_block = false;
    let mut runs = rich.runs(rich.whole()).peekable();
    while let Some(run) = runs.next() {
        if run.style == Style::Pre {
            end_section(&mut section, &mut parts);
            let elements = [element(run.text, Style::Plain)];
            parts.push(json!({ "type": "rich_text_preformatted", "elements": elements }));
            follows_code_block = true;
            continue;
        }
        // A block of code has lines of its own, so the newlines around it would be blank lines.
        let mut text = run.text;
        if follows_code_block {
            text = text.strip_prefix('\n').unwrap_or(text);
        }
        follows_code_block = false;
        if runs.peek().is_some_and(|next| next.style == Style::Pre) {
            text = text.strip_suffix('\n').unwrap_or(text);
        }
        // Slack refuses an empty element.
        if !text.is_empty() {
            section.push(element(text, run.style));
        }
    }
    end_section(&mut section, &mut parts);
    json!({ "type": "rich_text", "elements": parts })
}

fn end_section(section: &mut Vec<Value>, parts: &mut Vec<Value>) {
    if !section.is_empty() {
        parts.push(json!({ "type": "rich_text_section", "elements": std::mem::take(section) }));
    }
}

fn element(text: &str, style: Style) -> Value {
    let style = match style {
        Style::Bold => "bold",
        Style::Italic => "italic",
        Style::Struck => "strike",
        Style::Code => "code",
        Style::Plain | Style::Pre | Style::Link(_) => {
            return json!({ "type": "text", "text": text });
        }
    };
    json!({ "type": "text", "text": text, "style": { style: true } })
}
