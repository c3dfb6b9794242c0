//! The body of a message: text, thinking, tool calls and media.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::sys::json::{self, Loose};
use crate::sys::json_text::{self, JsonText};

/// A string, one part, or a list of strings and parts.
pub type Content<'a> = Loose<'a, Item<'a>, Box<Part<'a>>>;

/// An item of a list of content: a string or a part.
type Item<'a> = Loose<'a, IgnoredAny, Part<'a>>;

#[serde_with::apply(Cow => #[serde(borrow, deserialize_with = "json::string")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Part<'a> {
    /// `text`, `thinking`, `toolCall`, `image` and so on.
    pub r#type: Cow<'a, str>,
    #[serde(borrow, deserialize_with = "json_text::left_quoted")]
    pub text: JsonText<'a>,
    pub thinking: Cow<'a, str>,
    pub mime_type: Cow<'a, str>,

    // A tool call.
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    pub arguments: Option<&'a RawValue>,
    /// The arguments, in a `tool_use` part.
    #[serde(borrow)]
    pub input: Option<&'a RawValue>,
    /// The name and the arguments, in a call on a flat line.
    #[serde(borrow, deserialize_with = "json::object")]
    pub function: Option<Box<Part<'a>>>,
}

impl<'a> Content<'a> {
    pub fn into_parts(self) -> Vec<Part<'a>> {
        match self {
            Loose::Text(text) => vec![Part::of_text(text)],
            Loose::List(items) => items.into_iter().filter_map(Part::of_item).collect(),
            Loose::Object(part) => vec![*part],
            Loose::Nothing => Vec::new(),
        }
    }

    /// Like [`into_text`](Self::into_text), but the text of a lone part stays as it is stored.
    pub fn into_json_text(mut self) -> JsonText<'static> {
        if let Loose::List(items) = &mut self
            && let [Loose::Object(part)] = &mut items[..]
            && part.media_type().is_none()
        {
            return std::mem::take(&mut part.text).into_owned();
        }
        self.into_text().into()
    }

    /// The text of all the parts, with a newline between them.
    pub fn into_text(self) -> String {
        let parts = self.into_parts().into_iter();
        let mut texts = parts.map(Part::into_text).filter(|text| !text.is_empty());
        let mut whole = texts.next().unwrap_or_default();
        for text in texts {
            whole.push('\n');
            whole.push_str(&text);
        }
        whole
    }
}

impl<'a> Part<'a> {
    fn of_text(text: Cow<'a, str>) -> Part<'a> {
        Part {
            r#type: "text".into(),
            text: text.into_owned().into(),
            ..Part::default()
        }
    }

    fn of_item(item: Item<'a>) -> Option<Part<'a>> {
        match item {
            Loose::Text(text) => Some(Part::of_text(text)),
            Loose::Object(part) => Some(part),
            Loose::List(_) | Loose::Nothing => None,
        }
    }

    /// The MIME type, or else the type, of a part that is a picture or a sound and not text.
    pub fn media_type(&self) -> Option<&str> {
        let is_text = !self.text.is_empty() || matches!(&*self.r#type, "" | "text");
        if is_text {
            None
        } else if self.mime_type.is_empty() {
            Some(&self.r#type)
        } else {
            Some(&self.mime_type)
        }
    }

    /// The part's text, or a note such as `[image/png]` in the place of a picture or a sound.
    pub fn into_text(self) -> String {
        match self.media_type() {
            Some(media_type) => format!("[{media_type}]"),
            None => self.text.into(),
        }
    }
}
