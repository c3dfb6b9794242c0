//! Reading a gateway's answers field by field, so that one of an unexpected type costs only itself.

use serde_json::Value;

use crate::sys::time::Time;

pub(super) fn text(value: &Value) -> Option<String> {
    let text = value.as_str()?.trim();
    (!text.is_empty()).then(|| text.to_owned())
}

pub(super) fn time(value: &Value) -> Option<Time> {
    value.as_f64().map(|millis| Time(millis as i64))
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
