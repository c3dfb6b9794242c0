//! A settings file means the same however it was saved, and an error never quotes a value.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::parse_settings;

const BOT_TOKEN: &str = "7000000001:made-up-bot-token";

pub fn check(input: &[u8]) {
    check_with(&String::from_utf8_lossy(input), |text| {
        parse_settings(text, Path::new("env"))
    });
}

fn check_with(text: &str, parse: fn(&str) -> Result<BTreeMap<String, String>>) {
    let values = parse(text).ok();
    for line_end in ["\r\n", " \n\n# a comment\n\t"] {
        assert_eq!(
            parse(&text.replace('\n', line_end)).ok(),
            values,
            "ending lines with {line_end:?} changed them"
        );
    }

    if let Some(mut values) = values {
        values.insert("BOT_TOKEN".into(), BOT_TOKEN.into());
        let longer = parse(&format!("{text}\nexport bot_token = '{BOT_TOKEN}' # mine"));
        assert_eq!(
            longer.ok(),
            Some(values),
            "one more line did not set just its own name"
        );
    }

    let value = text.replace(['"', '\r', '\n'], "");
    let quoted = parse(&format!("GROUPS=\"{value}\"")).ok();
    assert_eq!(
        quoted,
        Some(BTreeMap::from([("GROUPS".into(), value)])),
        "a quoted value changed"
    );

    for mistake in [
        format!("{text}\n{BOT_TOKEN}"),
        format!("{text}\nBOT_TOKEN=\"{BOT_TOKEN}"),
    ] {
        let error = parse(&mistake).expect_err("a mistake was accepted");
        assert!(
            !format!("{error:#}").contains(BOT_TOKEN),
            "an error quotes the bot token"
        );
    }
}

#[cfg(test)]
mod tests {
    use anyhow::Context;

    use super::*;

    fn parse(text: &str) -> Result<BTreeMap<String, String>> {
        parse_settings(text, Path::new("env"))
    }

    #[test]
    #[should_panic(expected = "ending lines with")]
    fn keeping_a_carriage_return_is_caught() {
        check_with("A=1\n", |text| parse(&text.replace('\r', "?")));
    }

    #[test]
    #[should_panic(expected = "a quoted value changed")]
    fn a_comment_inside_quotes_is_caught() {
        check_with("A=b #1", |text| parse(&text.replace(" #1", "")));
    }

    #[test]
    #[should_panic(expected = "quotes the bot token")]
    fn quoting_the_line_is_caught() {
        check_with("", |text| parse(text).context(text.to_owned()));
    }
}
