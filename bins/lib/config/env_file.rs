//! The syntax of the settings file.
//!
//! It is a `.env` as people write it, with unquoted spaces, and `$` and `\` taken literally. No
//! dotenv crate reads that, and an INI parser joins a line that lacks its `=` to the next setting.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};

/// The settings that hold names which people chose, and so may hold a `#`.
const NAME_SETTINGS: [&str; 4] = ["AGENT_NAME", "AGENTS", "DIRECT_USERS", "GROUPS"];

/// Parses a settings file. An error gives a line's number but never its text, which may be a secret.
pub fn parse(text: &str, path: &Path) -> Result<BTreeMap<String, String>> {
    let mut values = BTreeMap::new();
    let lines = text.lines().flat_map(|line| line.split('\r'));
    for (line, number) in lines.map(str::trim).zip(1..) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let Some((name, rest)) = assignment(line) else {
            bail!("{}:{number}: expected NAME=value", path.display());
        };
        let Some(value) = value_in(&name, rest) else {
            bail!(
                "{}:{number}: the quote in {name} is not closed",
                path.display()
            );
        };
        values.insert(name, value.to_owned());
    }
    Ok(values)
}

/// The name that a line sets, in capitals.
pub fn name_set_by(line: &str) -> Option<String> {
    assignment(line).map(|(name, _)| name)
}

/// The name that a line sets, in capitals, and the rest of the line.
fn assignment(line: &str) -> Option<(String, &str)> {
    let (name, rest) = line.split_once('=')?;
    let name = without_export(name.trim());
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    if name.is_empty() || !name.chars().all(is_in_name) {
        return None;
    }
    Some((name.to_ascii_uppercase(), rest))
}

fn without_export(name: &str) -> &str {
    match name.strip_prefix("export") {
        Some(rest) if rest.starts_with([' ', '\t']) => rest.trim(),
        _ => name,
    }
}

/// The value in what follows a name's `=`, or `None` if its quote is not closed.
fn value_in<'a>(name: &str, rest: &'a str) -> Option<&'a str> {
    let trimmed = rest.trim();
    let mut chars = trimmed.chars();
    let Some(close) = chars.next().and_then(closing_quote) else {
        return Some(without_comment(name, rest).trim());
    };
    let inner = chars.as_str();
    for (at, quote) in inner.match_indices(close) {
        let after = &inner[at + quote.len()..];
        if after.is_empty() || after.trim_start().starts_with('#') {
            return Some(&inner[..at]);
        }
    }
    // A command may open with a quoted word: `"my stage" --flag`.
    inner.contains(close).then_some(trimmed)
}

fn closing_quote(opening: char) -> Option<char> {
    match opening {
        '"' | '\'' => Some(opening),
        '“' => Some('”'),
        '‘' => Some('’'),
        _ => None,
    }
}

fn without_comment<'a>(name: &str, value: &'a str) -> &'a str {
    for (at, _) in value.match_indices('#') {
        let follows_space = value[..at].ends_with([' ', '\t']);
        let starts_word = value[at + 1..].starts_with(|c: char| !c.is_whitespace());
        // `Team #1` is a name, and `Team # one` has a comment.
        let is_part_of_name = starts_word && NAME_SETTINGS.contains(&name);
        if follows_space && !is_part_of_name {
            return &value[..at];
        }
    }
    value
}
