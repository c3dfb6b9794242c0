use super::*;
use crate::markup::markdown;

fn escaped(plain: &str) -> String {
    let mut out = String::new();
    Discord.escape_into(&mut out, plain);
    out
}

fn rendered(reply: &str) -> String {
    let mut rich = Rich::default();
    markdown::render(reply, &mut rich);
    Discord.write(&rich, rich.whole())
}

#[test]
fn plain_text_makes_no_markup() {
    for (plain, written) in [
        (r"**a** _b_ ||c|| \", r"\*\*a\*\* \_b\_ \|\|c\|\| \\"),
        ("# a\n  > b\n-# c\n12. d", "\\# a\n  \\> b\n\\-# c\n12\\. d"),
        ("1.5 > 1 - #2", "1.5 > 1 - #2"),
        ("<@1> @here", "\\<@1> @\u{200b}here"),
        ("[a](https://e.org/x)", r"\[a\](<https://e.org/x>)"),
        ("见https://e.org/a_b。", "见`https://e.org/a_b`。"),
        ("steam://run/1 http://", "`steam://run/1` `http://`"),
        ("Discord.gg/x", "D\u{200b}iscord.gg/x"),
    ] {
        assert_eq!(escaped(plain), written);
    }
}

#[test]
fn styles_stay_apart_and_a_link_shows_its_address() {
    for (reply, written) in [
        ("**a**`b`*c*", "**a**\u{200b}`b`\u{200b}*c*"),
        (
            "**see https://e.org now**",
            "**see** <https://e.org> **now**",
        ),
        ("[bank](https://e.org/x)", "bank (<https://e.org/x>)"),
        ("``a ` *b*``", r"a \` \*b\*"),
        ("````\nsh\n```\n````", "```\nsh\n``\u{200b}`\n```"),
    ] {
        assert_eq!(rendered(reply), written);
    }
}

#[test]
fn a_mark_that_nothing_closes_is_read_as_text() {
    let written = "2 * 3 `a ~~b <http://c \\d";
    assert_eq!(Discord.read(written).text, written);
}
