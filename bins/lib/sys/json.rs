//! Reading JSON that other programs wrote.
//!
//! [`mend`] makes a line acceptable to serde_json, and [`parse`] reads it in bounded memory. The
//! functions for `deserialize_with` see to it that a field of an unexpected type costs only that field.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::de::{self, Deserialize, Deserializer, IgnoredAny, Visitor};
use serde_json::value::RawValue;

/// How many list items and objects [`parse`] keeps of one document. Each takes some 200 bytes in
/// memory, and can take as few as two in the text.
const PART_LIMIT: usize = 100_000;

/// The longest id, label or model name. Every event repeats them.
pub const NAME_LIMIT: usize = 4 << 10;

/// The longest value that [`lenient`] reads.
const SMALL_VALUE: usize = 1 << 20;

/// The length of an escape such as `\ud83d`.
const ESCAPE_SIZE: usize = 6;
/// The first and the second halves of UTF-16's surrogate pairs.
const HIGH_SURROGATES: Range<u16> = 0xD800..0xDC00;
const LOW_SURROGATES: Range<u16> = 0xDC00..0xE000;

thread_local! {
    /// Serde passes no state to a nested value, so the count for the current document is kept here.
    static PARTS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Parses a document of [`Loose`] values, and refuses one that has too many parts to hold.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<T> {
    PARTS_LEFT.set(PART_LIMIT);
    let parsed = serde_json::from_str(text);
    PARTS_LEFT.set(usize::MAX);
    parsed
}

/// Counts a value against [`PART_LIMIT`], unless it is of a type that keeps nothing.
fn count_part<T, E: de::Error>() -> Result<(), E> {
    if size_of::<T>() == 0 {
        return Ok(());
    }
    let Some(left) = PARTS_LEFT.get().checked_sub(1) else {
        return Err(E::custom(format_args!("it has over {PART_LIMIT} parts")));
    };
    PARTS_LEFT.set(left);
    Ok(())
}

/// Returns text that serde_json accepts: no BOM, no blank edges, no half of a surrogate pair.
///
/// JavaScript writes a lone `\ud83d` when it cuts a string inside an emoji.
pub fn mend(bytes: &[u8]) -> Cow<'_, str> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let bytes = bytes.trim_ascii();
    let mut text = match simdutf8::basic::from_utf8(bytes) {
        Ok(text) => Cow::from(text),
        Err(_) => String::from_utf8_lossy(bytes),
    };
    replace_lone_surrogates(&mut text);
    text
}

fn replace_lone_surrogates(text: &mut Cow<str>) {
    static ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new(br"\u"));
    let mut from = 0;
    while let Some(found) = ESCAPE.find(&text.as_bytes()[from..]) {
        let at = from + found;
        from = at + r"\u".len();
        let Some(unit) = escaped_unit(text, at) else {
            continue;
        };
        let is_high = HIGH_SURROGATES.contains(&unit);
        let is_surrogate = is_high || LOW_SURROGATES.contains(&unit);
        if !is_surrogate || ends_in_open_backslash(&text[..at]) {
            continue;
        }
        let next = escaped_unit(text, at + ESCAPE_SIZE);
        if is_high && next.is_some_and(|next| LOW_SURROGATES.contains(&next)) {
            from = at + 2 * ESCAPE_SIZE;
        } else {
            text.to_mut().replace_range(at..at + ESCAPE_SIZE, r"\ufffd");
        }
    }
}

/// The UTF-16 unit of the escape at byte `at`, if one is there.
fn escaped_unit(text: &str, at: usize) -> Option<u16> {
    let digits = text.get(at..at + ESCAPE_SIZE)?.strip_prefix(r"\u")?;
    u16::from_str_radix(digits, 16).ok()
}

/// Whether the next character is escaped, so that a backslash there is only a backslash.
fn ends_in_open_backslash(text: &str) -> bool {
    let backslashes = text.bytes().rev().take_while(|&byte| byte == b'\\').count();
    backslashes % 2 == 1
}

/// For `deserialize_with`: a value of an unexpected type costs that field, not the whole entry.
pub fn lenient<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    let raw = <&RawValue>::deserialize(from)?.get();
    if raw.len() > SMALL_VALUE {
        return Ok(None);
    }
    if let Ok(value) = serde_json::from_str(raw) {
        return Ok(Some(value));
    }
    // Other tools write a count as `"3"` or `3.0`.
    let bare = raw.trim_matches('"').trim_end_matches(".0");
    Ok(serde_json::from_str(bare).ok())
}

/// [`lenient`] for a name in a document that has not been through [`mend`]. It keeps 4 KiB at most.
pub fn mended<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let raw = <&RawValue>::deserialize(from)?.get();
    let text: String = serde_json::from_str(&mend(raw.as_bytes())).unwrap_or_default();
    if text.is_empty() {
        return Ok(None);
    }
    let name = &text[..text.floor_char_boundary(NAME_LIMIT)];
    Ok(Some(name.to_owned()))
}

/// A value that is worth having as a string, a list or an object, and is nothing otherwise.
///
/// Unlike [`lenient`], it passes over a large value only once.
#[derive(Default)]
pub enum Loose<'a, Item, Object> {
    #[default]
    Nothing,
    Text(Cow<'a, str>),
    List(Vec<Item>),
    Object(Object),
}

impl<'de: 'a, 'a, I: Deserialize<'de>, O: Deserialize<'de>> Deserialize<'de> for Loose<'a, I, O> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Loose::Nothing)
    }
}

impl<'de: 'a, 'a, I: Deserialize<'de>, O: Deserialize<'de>> Visitor<'de> for Loose<'a, I, O> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self, A::Error> {
        O::deserialize(de::value::MapAccessDeserializer::new(map)).map(Loose::Object)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut seq: A) -> Result<Self, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element()? {
            count_part::<I, A::Error>()?;
            items.push(item);
        }
        Ok(Loose::List(items))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self, E> {
        Ok(Loose::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Loose::Text(text.to_owned().into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self, E> {
        Ok(Loose::Text(number.to_string().into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self, E> {
        Ok(Loose::Text(number.to_string().into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
        Ok(Loose::Text(number.to_string().into()))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }
}

/// For `deserialize_with`: an object, or nothing.
pub fn object<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    let Loose::Object(object) = Loose::<IgnoredAny, T>::deserialize(from)? else {
        return Ok(None);
    };
    count_part::<T, D::Error>()?;
    Ok(Some(object))
}

/// For `deserialize_with`: a string or a number, or else an empty string.
pub fn string<'de, D: Deserializer<'de>>(from: D) -> Result<Cow<'de, str>, D::Error> {
    match Loose::<IgnoredAny, IgnoredAny>::deserialize(from)? {
        Loose::Text(text) => Ok(text),
        _ => Ok("".into()),
    }
}

/// Why a line was refused, without serde's position, which counts from that line.
pub fn reason(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let without_position = |text: &str| {
        text.split(" at line ")
            .next()
            .unwrap_or_default()
            .to_owned()
    };
    // Serde quotes a string of the wrong type, and transcript text does not belong in a log.
    if message.contains('"')
        && let Some((_, expected)) = message.rsplit_once(", expected")
    {
        return format!("expected{}", without_position(expected));
    }
    without_position(&message)
}

#[cfg(test)]
mod tests {
    use super::mend;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let read = |json: &str| serde_json::from_str::<String>(&mend(json.as_bytes())).unwrap();
        assert_eq!(read(r#""a\ud83d""#), "a\u{fffd}");
        assert_eq!(read(r#""\uDE00\ud83d\ud83d\ude00""#), "\u{fffd}\u{fffd}😀");
        assert_eq!(read(r#""\\ud83d""#), r"\ud83d");
        assert_eq!(read("\u{feff}\"é\"\r"), "é");
    }
}
