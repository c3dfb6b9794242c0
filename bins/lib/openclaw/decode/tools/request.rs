//! What a tool call asks of the machine: a command to run, or files to touch.
//!
//! The CLI runtimes have tools of their own for the same jobs, such as `Bash` and `exec_command`.

use serde::Deserialize;
use serde_json::Value;

use crate::config::policy::Act;

/// How each line of a patch begins that names a file.
const PATCH_HEADERS: [(&str, Act); 4] = [
    ("*** Add File: ", Act::Write),
    ("*** Update File: ", Act::Write),
    ("*** Move to: ", Act::Write),
    ("*** Delete File: ", Act::Delete),
];

pub enum Request {
    Shell {
        script: String,
        /// Where it runs, if not in the agent's workspace.
        directory: Option<String>,
    },
    Files(Vec<FileUse>),
    Other,
}

pub struct FileUse {
    pub act: Act,
    pub path: String,
}

/// The arguments that matter here. A file's content is skipped unparsed.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    command: Value,
    cmd: Value,
    workdir: Value,
    cwd: Value,
    path: Value,
    file_path: Value,
    #[serde(rename = "filePath")]
    file_path_in_camel_case: Value,
    file: Value,
    media: Value,
    input: Value,
    patch: Value,
}

impl Request {
    /// `arguments` is JSON.
    pub fn of(tool: &str, arguments: &str) -> Request {
        let parse = || serde_json::from_str::<Arguments>(arguments).unwrap_or_default();
        // A CLI runtime calls OpenClaw's `exec` by the name `mcp__openclaw__exec`.
        let name = tool.rsplit("__").next().unwrap_or(tool);
        match name.to_ascii_lowercase().as_str() {
            "exec" | "bash" | "shell" | "exec_command" | "shell_command" | "run_shell_command"
            | "nodes" => parse().shell(),
            "read" | "read_file" | "grep" => parse().files(Act::Read),
            "write" | "write_file" | "edit" | "multiedit" => parse().files(Act::Write),
            "message" => parse().files(Act::Send),
            "apply_patch" => parse().patched_files(),
            _ => Request::Other,
        }
    }
}

impl Arguments {
    fn shell(&self) -> Request {
        let Some(script) = script(&self.command).or_else(|| script(&self.cmd)) else {
            return Request::Other;
        };
        let directory = self.workdir.as_str().or(self.cwd.as_str());
        Request::Shell {
            script,
            directory: directory.map(str::to_owned),
        }
    }

    fn files(&self, act: Act) -> Request {
        let fields = [
            &self.path,
            &self.file_path,
            &self.file_path_in_camel_case,
            &self.file,
            &self.media,
        ];
        let paths = fields.into_iter().filter_map(Value::as_str);
        let file_use = |path: &str| FileUse {
            act,
            path: path.trim().trim_start_matches("file://").to_owned(),
        };
        Request::Files(paths.map(file_use).collect())
    }

    fn patched_files(&self) -> Request {
        let patch = self.input.as_str().or(self.patch.as_str());
        let mut files = Vec::new();
        for line in patch.unwrap_or_default().lines() {
            for (header, act) in PATCH_HEADERS {
                if let Some(path) = line.strip_prefix(header) {
                    let path = path.trim().to_owned();
                    files.push(FileUse { act, path });
                }
            }
        }
        Request::Files(files)
    }
}

/// A command is one line for a shell, or a list of words.
fn script(command: &Value) -> Option<String> {
    match command {
        Value::String(line) => Some(line.clone()),
        Value::Array(words) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok(),
        _ => None,
    }
}

/// Whether a command's result holds only OpenClaw's notes that it printed nothing and how it ended.
pub fn is_without_output(result: &str) -> bool {
    result.lines().all(|line| {
        let line = line.trim().trim_start_matches('(');
        line.is_empty() || line == "no output)" || line.starts_with("Command exited with code")
    })
}
