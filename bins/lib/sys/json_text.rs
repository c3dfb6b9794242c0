//! A string that stays in its JSON form until somebody reads it.
//!
//! Most of a transcript's bytes are the output of tools. oc-tail only passes that on, and a report
//! never looks at it, so neither should pay for unescaping it.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::OnceLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::json;

#[derive(Clone, Debug, Default)]
pub struct JsonText<'a> {
    /// With its quotes and escapes. `None` if the text was not made from JSON.
    quoted: Option<Cow<'a, RawValue>>,
    plain: OnceLock<String>,
}

impl JsonText<'_> {
    pub fn is_empty(&self) -> bool {
        match &self.quoted {
            Some(quoted) => quoted.get() == r#""""#,
            None => self.plain.get().is_none_or(String::is_empty),
        }
    }

    /// The same text, no longer borrowed from its line.
    pub fn into_owned(self) -> JsonText<'static> {
        JsonText {
            quoted: self.quoted.map(|quoted| Cow::Owned(quoted.into_owned())),
            plain: self.plain,
        }
    }

    fn unescape(&self) -> String {
        let quoted = self.quoted.as_ref();
        let plain = quoted.and_then(|quoted| serde_json::from_str(quoted.get()).ok());
        plain.unwrap_or_default()
    }
}

/// For `deserialize_with`: what [`json::string`] would read, left as it is stored.
pub fn left_quoted<'de, D: Deserializer<'de>>(from: D) -> Result<JsonText<'de>, D::Error> {
    let stored = <&RawValue>::deserialize(from)?;
    if !stored.get().starts_with('"') {
        let number_or_nothing = json::string(stored).unwrap_or_default();
        return Ok(number_or_nothing.into_owned().into());
    }
    Ok(JsonText {
        quoted: Some(Cow::Borrowed(stored)),
        plain: OnceLock::new(),
    })
}

impl Deref for JsonText<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        self.plain.get_or_init(|| self.unescape())
    }
}

impl From<String> for JsonText<'_> {
    fn from(plain: String) -> Self {
        JsonText {
            quoted: None,
            plain: plain.into(),
        }
    }
}

impl From<&str> for JsonText<'_> {
    fn from(plain: &str) -> Self {
        plain.to_owned().into()
    }
}

impl From<JsonText<'_>> for String {
    fn from(mut text: JsonText) -> String {
        text.plain.take().unwrap_or_else(|| text.unescape())
    }
}

impl PartialEq for JsonText<'_> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Serialize for JsonText<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match &self.quoted {
            Some(quoted) => quoted.serialize(to),
            None => to.serialize_str(self),
        }
    }
}

/// A stage that reads a record is likely to want its text, so this unescapes it at once.
impl<'de> Deserialize<'de> for JsonText<'_> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from).map(JsonText::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_and_is_written_the_same_in_either_form() {
        for (stored, plain) in [
            (r#""a\n\u00e9\"""#, "a\né\""),
            (r#""""#, ""),
            ("42", "42"),
            ("[1]", ""),
        ] {
            let text = left_quoted(&mut serde_json::Deserializer::from_str(stored)).unwrap();
            assert_eq!(text.is_empty(), plain.is_empty());
            assert_eq!(serde_json::to_value(&text).unwrap(), plain);
            assert_eq!(String::from(text.clone()), plain);
            assert_eq!(text.into_owned(), plain.into());
        }
    }
}
