//! Cutting a shell pipeline into its commands, so that the death of any one is seen.
//!
//! The shell itself reports nothing until all of them have ended, and an idle source never notices
//! that its reader has gone.

/// The commands of a plain pipeline. Any other line, such as a list or a loop, stays whole.
pub fn commands(line: &str) -> Vec<&str> {
    let line = line.trim();
    cut(line).unwrap_or_else(|| vec![line])
}

fn cut(line: &str) -> Option<Vec<&str>> {
    let mut commands = Vec::new();
    let mut start = 0;
    // What ends each quote or bracket that is open, the innermost last.
    let mut closers = Vec::new();
    let mut previous = ' ';
    let mut signs = line.char_indices();
    while let Some((at, sign)) = signs.next() {
        let closer = closers.last().copied();
        match (closer, sign) {
            (Some(closer), _) if sign == closer => {
                closers.pop();
            }
            (Some('\''), _) => {}
            (_, '\\') => {
                signs.next();
            }
            (_, '`') => closers.push('`'),
            (Some('"'), '(' | '{') if previous != '$' => {}
            (_, '(') => closers.push(')'),
            (_, '{') => closers.push('}'),
            (Some('"'), _) => {}
            (_, '\'' | '"') => closers.push(sign),
            (_, '#') if previous.is_whitespace() => return None,
            (Some(_), _) => {}
            // These are parts of redirections, as in `2>&1`.
            (None, '&' | '|') if matches!(previous, '>' | '<') => {}
            (None, '|') => {
                commands.push(line[start..at].trim_start());
                start = at + 1;
            }
            (None, '\n') if line[start..at].trim().is_empty() => {}
            (None, ';' | '&' | '\n') => return None,
            (None, _) => {}
        }
        previous = sign;
    }
    commands.push(line[start..].trim_start());
    // `||` leaves an empty command between its bars.
    if !closers.is_empty() || commands.contains(&"") {
        return None;
    }
    Some(commands)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_pipeline_is_cut_at_its_own_bars() {
        for first in [
            "a 2>&1",
            "a >|file",
            "a 'x|y;\\'",
            r#"a "x|(\"y" \|"#,
            r#"a "$(b "x|y" | c)" `d | e`"#,
            "{ a; b | c; }",
            "(a && b)",
            "a \\\n é#",
        ] {
            assert_eq!(commands(&format!("{first}|\n z\n")), [first, "z"]);
        }
    }

    #[test]
    fn anything_else_is_left_to_the_shell() {
        for line in [
            "a || b",
            "cd x && a | b",
            "X=1\na | b",
            "a | while read x; do b; done",
            "a # b | c",
            "a 'b | c",
            "a |",
        ] {
            assert_eq!(commands(line), [line]);
        }
    }
}
