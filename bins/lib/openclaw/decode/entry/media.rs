//! The attachments that a prompt's entry lists beside its text.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::Message;
use crate::sys::json::{self, Loose};

#[serde_with::apply(Cow => #[serde(borrow, deserialize_with = "json::string")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Media<'a> {
    content_type: Cow<'a, str>,
    /// `image`, `audio`, `sticker` and so on.
    kind: Cow<'a, str>,
    pub file_name: Cow<'a, str>,
}

/// A medium, or only its MIME type.
type Item<'a> = Loose<'a, IgnoredAny, Media<'a>>;

impl Media<'_> {
    /// The MIME type, or else the kind. It is empty if neither is known.
    pub fn media_type(&self) -> &str {
        if self.content_type.is_empty() {
            &self.kind
        } else {
            &self.content_type
        }
    }
}

impl<'a> Message<'a> {
    /// Since 2026.8 they are in `__openclaw.media`, and from 2026.5 to 2026.7 in `MediaTypes`.
    pub fn media(&self) -> Vec<Media<'a>> {
        let in_meta = self.meta.as_ref().and_then(|meta| meta.media);
        in_meta
            .or(self.media_types)
            .map(parse_list)
            .unwrap_or_default()
    }
}

fn parse_list(list: &RawValue) -> Vec<Media<'_>> {
    let Ok(Loose::<Item, IgnoredAny>::List(items)) = json::parse(list.get()) else {
        return Vec::new();
    };
    let media = items.into_iter().filter_map(|item| match item {
        Loose::Object(media) => Some(media),
        Loose::Text(content_type) => Some(Media {
            content_type,
            ..Media::default()
        }),
        Loose::List(_) | Loose::Nothing => None,
    });
    media.collect()
}
