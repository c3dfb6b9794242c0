//! Makes share/wire.schema.json from the records' types, and checks that the file is current.
//!
//! The schema describes what our programs write. They read more: nulls, and kinds that they do not know.

use std::borrow::Cow;
use std::{env, fs};

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::{Acks, Alert, Approval, Block, Command, Event, Mark, Notice, Op, Receipt, Session};
use crate::sys::time::Time;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/share/wire.schema.json");

/// The definitions in which an unknown number is written as null. All others leave the field out.
const WRITE_NULL: [&str; 3] = ["usage", "context", "spend"];

/// A session's state, as OpenClaw has it, and the totals that `oc-sessions` may add.
#[derive(JsonSchema)]
#[schemars(rename = "session")]
#[expect(dead_code, reason = "only its schema is used")]
struct SessionWithTotals {
    #[schemars(flatten)]
    session: Session,
    spend: Option<Spend>,
    /// The time from its first event to its last.
    seconds: Option<u64>,
    /// How far down it is in a tree of subagents.
    depth: Option<u64>,
    forecast: Option<super::Forecast>,
}

/// What all of a session's calls of a model have used.
#[derive(JsonSchema)]
#[schemars(rename = "spend")]
#[expect(dead_code, reason = "only its schema is used")]
struct Spend {
    #[schemars(default)]
    calls: u64,
    #[schemars(default)]
    tokens: u64,
    #[schemars(range(min = 0))]
    cost: Option<f64>,
    #[schemars(range(min = 0))]
    estimate: Option<f64>,
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+Z$" })
    }
}

fn wire_schema() -> Value {
    let mut generator = SchemaSettings::draft2020_12().into_generator();
    let rules = [
        rule_for::<Event>(&mut generator),
        rule_for::<SessionWithTotals>(&mut generator),
        rule_for::<Alert>(&mut generator),
        rule_for::<Notice>(&mut generator),
        rule_for::<Command>(&mut generator),
        rule_for::<Approval>(&mut generator),
        rule_for::<Block>(&mut generator),
        rule_for::<Op>(&mut generator),
        rule_for::<Receipt>(&mut generator),
        rule_for::<Mark>(&mut generator),
    ];
    for (name, definition) in generator.definitions_mut() {
        let definition: &mut Schema = definition.try_into().unwrap();
        RecursiveTransform(drop_rust_details).transform(definition);
        if !WRITE_NULL.contains(&name.as_str()) {
            RecursiveTransform(forbid_null).transform(definition);
        }
    }
    json!({
        "$schema": generator.settings().meta_schema,
        "title": "One record on the wire between the oc programs; see oc-wire(5)",
        "description": "Fields and types are only ever added, so unknown ones are allowed.",
        "type": "object",
        "required": ["type"],
        "properties": { "type": { "type": "string" }, "ack": generator.subschema_for::<Acks>() },
        "allOf": rules,
        "$defs": generator.definitions(),
    })
}

/// Says that a record whose `type` is the name of `T` must meet the definition of `T`.
fn rule_for<T: JsonSchema>(generator: &mut SchemaGenerator) -> Value {
    json!({
        "if": { "properties": { "type": { "const": T::schema_name() } } },
        "then": generator.subschema_for::<T>(),
    })
}

/// Removes formats such as `uint64`, which strict validators refuse, and the defaults of our types.
fn drop_rust_details(schema: &mut Schema) {
    schema.remove("format");
    schema.remove("default");
}

/// Undoes each of the three ways in which schemars lets an `Option` be null.
fn forbid_null(schema: &mut Schema) {
    if let Some(Value::Array(types)) = schema.get("type") {
        let own_type = types[0].clone();
        schema.insert("type".into(), own_type);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(choices) = schema.remove("anyOf") {
        assert_eq!(choices[1], json!({ "type": "null" }));
        let own_keywords = choices[0].as_object().unwrap().clone();
        schema.ensure_object().extend(own_keywords);
    }
}

#[test]
fn the_schema_file_is_current() {
    let current = format!("{:#}\n", wire_schema());
    if env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(PATH, &current).unwrap();
    }
    assert!(
        fs::read_to_string(PATH).unwrap() == current,
        "share/wire.schema.json is out of date: run `UPDATE_SCHEMA=1 cargo test --lib schema`"
    );
}
