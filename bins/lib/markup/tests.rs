//! What holds for every format.

use super::rich::Style;
use super::*;

const STYLES: [Style; 6] = [
    Style::Plain,
    Style::Bold,
    Style::Italic,
    Style::Struck,
    Style::Code,
    Style::Pre,
];
const PARTS: [&str; 24] = [
    "*",
    "**",
    "`",
    "```",
    "~",
    "_",
    "\\",
    "\n",
    " ",
    "<",
    "<at ",
    ">",
    "&",
    "&lt;",
    "\"",
    "# ",
    "1. ",
    "@here",
    "https://",
    "e.org/",
    "word",
    "长",
    "👩‍💻",
    "</b>",
];

fn awkward_text(random: &mut fastrand::Rng, runs: usize) -> Rich {
    let mut rich = Rich::default();
    for _ in 0..runs {
        let style = random.choice(STYLES).unwrap();
        for _ in 0..random.usize(..12) {
            rich.push(style, random.choice(PARTS).unwrap());
        }
    }
    rich
}

fn printing_characters(text: &str) -> String {
    text.replace(
        |c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{2060}'),
        "",
    )
}

#[test]
fn every_piece_fits_and_reads_back_as_it_was() {
    let mut random = fastrand::Rng::with_seed(1);
    for runs in (0..600).step_by(15) {
        let rich = awkward_text(&mut random, runs);
        for &markup in Markup::VARIANTS {
            let format = format_of(markup);
            let mut read_back = String::new();
            for piece in pieces(&rich, markup) {
                let size = format.measure(&piece);
                assert!(size.within(format.limits().block), "{markup:?}: {size:?}");
                read_back.push_str(&visible_text(&piece, markup));
            }
            assert_eq!(
                printing_characters(&read_back),
                printing_characters(&rich.text),
                "{markup:?}"
            );
        }
    }
}

#[test]
fn the_longest_title_leaves_room_for_a_block() {
    for &markup in Markup::VARIANTS {
        let format = format_of(markup);
        let limits = format.limits();
        for sign in ["*", "&", "长", "\""] {
            let mut title = Rich::default();
            title.push(Style::Bold, &sign.repeat(limits.title_units));
            let size = format.measure(&format.write(&title, title.whole())) + Size::of_newlines(2);
            assert!((size + limits.block).within(limits.message), "{markup:?}");
        }
    }
}
