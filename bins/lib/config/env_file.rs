//! The syntax of the settings file.
//!
//! It is a `.env` as people write it, with unquoted spaces, and `$` and `\` taken literally. No
//! dotenv crate reads that, and an INI parser joins a line that lacks its `=` to the next setting.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};

/// The settings that hold names which people chose, and so may hold a `#`.
const NAME_SETTINGS: [&str; 4] = ["AGENT_NAME", "AGENTS", "DIRECT_USERS", "GROUPS"];
/// The settings that hold a line for the shell start with this.
const COMMAND_PREFIX: &str = "OC_STAGE_";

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
    if name.starts_with(COMMAND_PREFIX) && is_bare_command(trimmed) {
        return Some(command_without_comment(rest).trim());
    }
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
    // The quotes are around only the value's first words.
    inner.contains(close).then_some(trimmed)
}

/// Whether all of a command's quotes are the shell's, as in `"my stage" --flag "x"`. In
/// `"stage --flag "x""` the outer pair is the file's.
fn is_bare_command(value: &str) -> bool {
    let mut chars = value.chars();
    let quote = match chars.next() {
        Some(quote @ ('"' | '\'')) => quote,
        first => return first.and_then(closing_quote).is_none(),
    };
    let Some((quoted, after)) = chars.as_str().split_once(quote) else {
        return false;
    };
    let is_whole_value = after.is_empty() || after.trim_start().starts_with('#');
    let has_flag = quoted.contains(" -") && !quoted.contains(" - ");
    let is_program = !quoted.is_empty() && !quoted.ends_with([' ', '=']) && !has_flag;
    let quote_closes = after.starts_with([' ', '\t', '/', '|', ';', '<', '>']);
    !is_whole_value && is_program && quote_closes
}

/// As for the shell, a `#` between quotes starts no comment.
fn command_without_comment(command: &str) -> &str {
    let mut open_quote = None;
    let mut chars = command.char_indices();
    while let Some((at, sign)) = chars.next() {
        match (open_quote, sign) {
            (None | Some('"'), '\\') => _ = chars.next(),
            (Some(quote), _) if sign == quote => open_quote = None,
            (None, '"' | '\'') => open_quote = Some(sign),
            (None, '#') if command[..at].ends_with([' ', '\t']) => return &command[..at],
            _ => {}
        }
    }
    command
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

#[cfg(test)]
mod tests {
    use super::*;

    fn stage(written: &str) -> String {
        let line = format!("OC_STAGE_FMT={written}");
        parse(&line, Path::new("env")).unwrap()["OC_STAGE_FMT"].clone()
    }

    #[test]
    fn a_command_keeps_the_quotes_that_are_the_shells() {
        for command in [
            r#""my stage" --flag "x""#,
            r#""my stage" --flag"#,
            r#"'my stage' 'x'"#,
            r#""$HOME/my tools"/stage "x""#,
            r#""my stage"|tee "my log""#,
            r#"oc-fmt --mask 'ticket #\d+'"#,
            r#"grep -v "a \" #b""#,
        ] {
            assert_eq!(stage(command), command);
            assert_eq!(stage(&format!(" {command}  # it's mine")), command);
        }
    }

    #[test]
    fn quotes_around_a_whole_command_are_the_files() {
        for command in [
            r#"oc-fmt --detail full"#,
            r#"jq -c "select(.a == 1)""#,
            r#"stage mode="a b""#,
            r#"cut -d" " -f1"#,
            r#""my stage" --flag "x""#,
        ] {
            assert_eq!(stage(&format!("\"{command}\"")), command);
            assert_eq!(stage(&format!("'{command}' # mine")), command);
            assert_eq!(stage(&format!("“{command}”")), command);
        }
        assert_eq!(stage(" # none"), "");
    }
}
