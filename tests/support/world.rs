//! A scratch home, and shell lines run in it with the built programs on PATH.
//!
//! A [`World`] runs a line to its end, which gives a [`Done`], or starts it, which gives a
//! [`Running`]. Its settings lead only to its own directory and its own fake Telegram.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use super::Telegram;

/// The bot token that the fake Telegram accepts.
pub const TOKEN: &str = "7000000009:AAmade-up-token-for-the-tests-0123456789";
pub const CHAT: i64 = -1002000000001;
pub const FEED: &str = "oc-fmt | oc-merge | oc-tg";
pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");
const PATIENCE: Duration = Duration::from_secs(60);

/// Where the programs under test are: `OC_BIN`, or else cargo's build.
pub fn programs() -> PathBuf {
    let built = || {
        Path::new(env!("CARGO_BIN_EXE_oc-tail"))
            .parent()
            .unwrap()
            .to_owned()
    };
    std::env::var_os("OC_BIN").map_or_else(built, PathBuf::from)
}

/// Waits for a condition. The limit is only there so that a failing test ends.
#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "never: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The records in some output, one a line.
pub fn parse(lines: &str) -> Vec<Value> {
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
        .collect()
}

/// Records as a program reads them, one a line.
pub fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// One field, by JSON pointer, of each record of a type.
pub fn pluck(records: &[Value], kind: &str, pointer: &str) -> Vec<String> {
    let fields = records
        .iter()
        .filter(|record| record["type"] == kind)
        .filter_map(|record| record.pointer(pointer));
    fields
        .map(|field| {
            field
                .as_str()
                .map_or_else(|| field.to_string(), str::to_owned)
        })
        .collect()
}

pub fn texts(records: &[Value]) -> Vec<String> {
    pluck(records, "event", "/text")
}

/// A line that has ended. Its status is -1 if a signal ended it.
pub struct Done {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Done {
    /// Checks the exit status, and that standard error has these words.
    #[track_caller]
    pub fn ends(self, status: i32, complaint: &str) -> Done {
        let Done { out, err, .. } = &self;
        assert_eq!(self.status, status, "exit {}: {out}{err}", self.status);
        assert!(err.contains(complaint), "no {complaint:?} in: {out}{err}");
        self
    }
}

pub struct World {
    dir: tempfile::TempDir,
    pub telegram: Telegram,
    env: BTreeMap<String, String>,
}

impl World {
    pub fn new() -> World {
        let dir = tempfile::tempdir().unwrap();
        let telegram = Telegram::start();
        let home = dir.path().canonicalize().unwrap().display().to_string();
        let path = format!(
            "{home}/bin:{}:{}",
            programs().display(),
            std::env::var("PATH").unwrap()
        );
        let env = [
            ("HOME", home),
            ("PATH", path),
            ("TZ", "UTC".into()),
            ("BOT_TOKEN", TOKEN.into()),
            ("CHAT_ID", CHAT.to_string()),
            ("TELEGRAM_API_URL", telegram.url.clone()),
            ("TELEGRAM_RATE", "0".into()),
            // The gateway's usual port is somebody else's.
            ("HOOK_URL", format!("{}/hooks", telegram.url)),
            ("OC_STAGE_PULSE", "off".into()),
            ("OPENCLAW_BIN", "~/bin/openclaw".into()),
        ];
        World {
            dir,
            telegram,
            env: env
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value))
                .collect(),
        }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.insert(name.into(), value.into());
    }

    pub fn unset(&mut self, name: &str) {
        self.env.remove(name);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn policy(&self, toml: &str) {
        self.write(".config/oc/policy.toml", toml);
    }

    /// Writes a shell script. Another process does it: if one of our threads forked while we had
    /// the file open, running it would fail with "Text file busy".
    pub fn script(&self, name: &str, body: &str) {
        self.feed(
            &format!("mkdir -p bin; cat >{name}; chmod +x {name}"),
            format!("#!/bin/sh\n{body}\n"),
        )
        .ends(0, "");
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", line])
            .env_clear()
            .envs(&self.env)
            .current_dir(self.dir.path());
        command
    }

    /// Runs a line with this input. It must neither panic nor print the bot token.
    pub fn feed(&self, line: &str, input: impl Into<Vec<u8>>) -> Done {
        let output = assert_cmd::Command::from_std(self.command(line))
            .write_stdin(input)
            .timeout(5 * PATIENCE)
            .output()
            .unwrap();
        let out = String::from_utf8_lossy(&output.stdout).into_owned();
        let err = String::from_utf8_lossy(&output.stderr).into_owned();
        let (_bot_id, secret) = TOKEN.split_once(':').unwrap();
        assert!(!err.contains("panicked"), "{line}: {err}");
        assert!(!out.contains(secret), "{line} printed the bot token");
        assert!(!err.contains(secret), "{line}: {err}");
        Done {
            status: output.status.code().unwrap_or(-1),
            out,
            err,
        }
    }

    pub fn run(&self, line: &str) -> Done {
        self.feed(line, "")
    }

    /// The output of a line that must succeed without a word on standard error.
    #[track_caller]
    pub fn pipe(&self, line: &str, input: impl Into<Vec<u8>>) -> String {
        let done = self.feed(line, input);
        assert!(
            done.status == 0 && done.err.is_empty(),
            "{line}: exit {}: {}{}",
            done.status,
            done.out,
            done.err
        );
        done.out
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.pipe(line, "")
    }

    #[track_caller]
    pub fn records(&self, line: &str) -> Vec<Value> {
        parse(&self.ok(line))
    }

    #[track_caller]
    pub fn filter(&self, line: &str, input: &[Value]) -> Vec<Value> {
        parse(&self.pipe(line, lines(input)))
    }

    pub fn start(&self, line: &str) -> Running {
        let mut command = self.command(line);
        let mut child = command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let out = collect(child.stdout.take().unwrap());
        let err = collect(child.stderr.take().unwrap());
        Running { child, out, err }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if self.path(".local/state/oc/locks/monitor.lock").exists() {
            self.command("oc-monitor stop").output().ok();
        }
    }
}

/// The text that has come through a pipe so far. A thread shares it until the pipe closes.
fn collect(pipe: impl Read + Send + 'static) -> Arc<Mutex<String>> {
    let mut pipe = BufReader::new(pipe);
    let text = Arc::new(Mutex::new(String::new()));
    let shared = text.clone();
    std::thread::spawn(move || {
        let mut line = String::new();
        while pipe.read_line(&mut line).is_ok_and(|count| count > 0) {
            shared.lock().unwrap().push_str(&std::mem::take(&mut line));
        }
    });
    text
}

/// A line that is still running. Its whole process group is killed with it.
pub struct Running {
    child: Child,
    out: Arc<Mutex<String>>,
    err: Arc<Mutex<String>>,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn out(&self) -> String {
        self.out.lock().unwrap().clone()
    }

    pub fn err(&self) -> String {
        self.err.lock().unwrap().clone()
    }

    pub fn send(&mut self, records: &[Value]) {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(lines(records).as_bytes())
            .unwrap();
    }

    /// Waits until the output has these words, and returns all of it.
    #[track_caller]
    pub fn sees(&self, words: &str) -> Vec<Value> {
        until(&format!("{words} in the output"), || {
            self.out().contains(words)
        });
        parse(&self.out())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Closes its input and waits for it.
    #[track_caller]
    pub fn finish(mut self) -> Done {
        drop(self.child.stdin.take());
        until("it ends", || {
            let has_exited = self.child.try_wait().unwrap().is_some();
            let is_all_read =
                Arc::strong_count(&self.out) == 1 && Arc::strong_count(&self.err) == 1;
            has_exited && is_all_read
        });
        Done {
            status: self.child.wait().unwrap().code().unwrap_or(-1),
            out: self.out(),
            err: self.err(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            kill_process_group(Pid::from_child(&self.child), Signal::KILL).ok();
            self.child.wait().ok();
        }
    }
}

/// The processes whose parent is `pid`, with their names.
pub fn children(pid: u32) -> Vec<(u32, String)> {
    let listing = Command::new("ps")
        .args(["-A", "-o", "pid=,ppid=,comm="])
        .output()
        .unwrap()
        .stdout;
    let mut children = Vec::new();
    for row in String::from_utf8_lossy(&listing).lines() {
        let columns: Vec<_> = row.split_whitespace().collect();
        if let [child, parent, command] = columns[..]
            && parent == pid.to_string()
        {
            // macOS prints the whole path.
            let name = command.rsplit('/').next().unwrap();
            children.push((child.parse().unwrap(), name.to_owned()));
        }
    }
    children
}

pub fn kill(pid: u32) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).ok();
}

/// A zombie has ended, so it does not count.
pub fn is_alive(pid: u32) -> bool {
    let state = Command::new("ps")
        .args(["-o", "stat=", "-p", &pid.to_string()])
        .output()
        .unwrap()
        .stdout;
    state
        .trim_ascii()
        .first()
        .is_some_and(|state| *state != b'Z')
}
