//! The real ntfy server, which has to be on PATH.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;
use ureq::Agent;

use super::Posted;
use crate::support::http::{Reply, Request};
use crate::support::{parse, until};

pub struct Server {
    pub url: String,
    child: Child,
    dir: TempDir,
}

fn agent() -> Agent {
    let config = Agent::config_builder().http_status_as_error(false);
    config.proxy(None).build().new_agent()
}

impl Server {
    /// `settings` are lines of its configuration. `DIR` in them is a directory of its own.
    pub fn start(settings: &[&str]) -> Server {
        let dir = tempfile::tempdir().unwrap();
        let free_port = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = free_port.local_addr().unwrap();
        drop(free_port);
        let mut config = format!("listen-http: {address}\nbase-url: http://{address}\n");
        if settings.is_empty() {
            // With attachments on, a text that is too long gets a 500 and not a refusal.
            config.push_str("attachment-cache-dir: DIR/files\n");
            config.push_str("visitor-request-limit-exempt-hosts: 127.0.0.1\n");
        }
        config.push_str(&settings.join("\n"));
        let config = config.replace("DIR", dir.path().to_str().unwrap());
        std::fs::write(dir.path().join("server.yml"), config).unwrap();

        let child = Command::new("ntfy")
            .args(["serve", "-c"])
            .arg(dir.path().join("server.yml"))
            .stderr(Stdio::null())
            .spawn()
            .expect("ntfy is not on PATH: conda-forge has it");
        let url = format!("http://{address}");
        let server = Server { url, child, dir };
        let health = format!("{}/v1/health", server.url);
        until("ntfy listens", || agent().get(&health).call().is_ok());
        server
    }

    /// Runs one of the commands that manage the server's users, and returns all that it printed.
    pub fn manage(&self, command: &str, args: &[&str]) -> String {
        let done = Command::new("ntfy")
            .args([command, "-c"])
            .arg(self.dir.path().join("server.yml"))
            .args(args)
            .env("NTFY_PASSWORD", "made-up-password")
            .output()
            .unwrap();
        let printed = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
        assert!(done.status.success(), "{printed}");
        printed
    }

    /// A topic's notifications as an app shows them, each with its latest text under its title.
    pub fn messages(&self, topic: &str) -> Vec<Posted> {
        let poll = format!("{}/{topic}/json?poll=1", self.url);
        let mut body = agent().get(poll).call().unwrap().into_body();
        let lines = body.with_config().limit(u64::MAX).read_to_string().unwrap();
        let mut shown: Vec<Posted> = Vec::new();
        for event in parse(&lines) {
            assert!(event["attachment"].is_null(), "{event}");
            assert!(event["content_type"].is_null(), "{event}");
            let parts = [event["title"].as_str(), event["message"].as_str()];
            let text = Vec::from_iter(parts.into_iter().flatten()).join("\n");
            let is_replaced =
                |earlier: &&mut Posted| earlier.request["sequence_id"] == event["sequence_id"];
            match shown.iter_mut().rfind(is_replaced) {
                Some(earlier) => {
                    earlier.text = text;
                    earlier.edits += 1;
                }
                None => shown.push(Posted {
                    text,
                    request: event,
                    ..Posted::default()
                }),
            }
        }
        shown
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Passes a request on to the real server.
pub fn forward(server: &str, request: &Request) -> Reply {
    let forwarded = agent().post(format!("{server}{}", request.path));
    let Ok(mut response) = forwarded.send(&request.body) else {
        return Reply::HangUp;
    };
    let body = response.body_mut().read_to_string().unwrap_or_default();
    Reply::Status(response.status().as_u16(), body)
}
