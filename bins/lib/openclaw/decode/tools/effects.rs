//! What a tool's call does to the agent's machine: the command that it runs, and the files that it
//! reads or writes.
//!
//! The names of the tools and of their arguments are those of OpenClaw's `file-mutation-args.ts`.
//! What a command does to files cannot be told.

use serde::Deserialize;

use crate::wire::Tool;

/// No system takes a longer path, so a call with one has done nothing.
const LONGEST_PATH: usize = 4096;

/// The lines of a patch that name a file.
const PATCH_HEADERS: [&str; 4] = [
    "*** Add File: ",
    "*** Update File: ",
    "*** Delete File: ",
    "*** Move to: ",
];

#[derive(Debug, PartialEq)]
pub enum Effect {
    Runs(String),
    Reads(String),
    /// It makes, changes, moves or deletes these files.
    Writes(Vec<String>),
}

#[derive(Deserialize)]
struct CommandArguments {
    command: String,
}

/// Models spell the argument in three ways, and OpenClaw may store more than one.
#[derive(Deserialize)]
struct FileArguments {
    path: Option<String>,
    file_path: Option<String>,
    #[serde(rename = "filePath")]
    camel_case_path: Option<String>,
}

impl FileArguments {
    fn into_path(self) -> Option<String> {
        usable_path(&self.path.or(self.file_path).or(self.camel_case_path)?)
    }
}

/// OpenClaw's own tool takes the patch as `input`. Codex lists its `changes` instead.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PatchArguments {
    input: String,
    changes: Vec<FileArguments>,
}

/// What a call does if it succeeds. `None` for any other tool, or if the arguments do not say.
pub fn effect(call: &Tool) -> Option<Effect> {
    let args = call.args.as_ref()?.0.get();
    let path = || {
        serde_json::from_str(args)
            .ok()
            .and_then(FileArguments::into_path)
    };
    match &*call.name.to_ascii_lowercase() {
        "exec" | "bash" => {
            let arguments: CommandArguments = serde_json::from_str(args).ok()?;
            Some(Effect::Runs(arguments.command))
        }
        "read" => Some(Effect::Reads(path()?)),
        "write" | "edit" => Some(Effect::Writes(vec![path()?])),
        "apply_patch" => Some(Effect::Writes(patched_files(args)?)),
        _ => None,
    }
}

/// The arguments are an object, or the patch alone.
fn patched_files(args: &str) -> Option<Vec<String>> {
    let arguments = match serde_json::from_str(args) {
        Ok(input) => PatchArguments {
            input,
            changes: Vec::new(),
        },
        Err(_) => serde_json::from_str(args).ok()?,
    };
    let changes = arguments.changes.into_iter();
    let mut paths: Vec<String> = changes.filter_map(FileArguments::into_path).collect();
    paths.extend(arguments.input.lines().filter_map(path_in_header));
    paths.sort();
    paths.dedup();
    Some(paths)
}

fn path_in_header(line: &str) -> Option<String> {
    let mut headers = PATCH_HEADERS.iter();
    usable_path(headers.find_map(|header| line.trim_start().strip_prefix(header))?)
}

/// `./notes.md` and `notes.md` are one file.
fn usable_path(path: &str) -> Option<String> {
    let path = path.trim().trim_start_matches("./");
    (1..=LONGEST_PATH)
        .contains(&path.len())
        .then(|| path.to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn effect_of(name: &str, args: Value) -> Option<Effect> {
        let tool = json!({ "name": name, "args": args }).to_string();
        effect(&serde_json::from_str(&tool).unwrap())
    }

    fn writes(paths: &[&str]) -> Option<Effect> {
        Some(Effect::Writes(
            paths.iter().map(|&path| path.into()).collect(),
        ))
    }

    #[test]
    fn a_path_has_three_spellings() {
        for name in ["path", "file_path", "filePath"] {
            assert_eq!(effect_of("Edit", json!({ name: "./a" })), writes(&["a"]));
        }
        let both = json!({ "path": "a", "file_path": "a" });
        assert_eq!(effect_of("read", both), Some(Effect::Reads("a".into())));
        assert_eq!(effect_of("write", json!({ "path": 5 })), None);
        assert_eq!(effect_of("browser", json!({ "path": "a" })), None);
    }

    #[test]
    fn a_patch_writes_each_file_that_it_names() {
        let patch = "*** Begin Patch\r\n*** Add File: a b\r\n+*** Add File: text\r\n\
                     *** Update File: c\r\n*** Move to: d\r\n*** Delete File: e\r\n*** End Patch";
        let files = writes(&["a b", "c", "d", "e"]);
        assert_eq!(effect_of("apply_patch", json!({ "input": patch })), files);
        assert_eq!(effect_of("apply_patch", json!(patch)), files);
        let codex = json!({ "changes": [{ "path": "/a", "kind": { "type": "add" } }] });
        assert_eq!(effect_of("apply_patch", codex), writes(&["/a"]));
    }
}
