//! The real nats-server on loopback, and a bare client of it for what our programs would never send.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{PROJECT, World, until};

pub struct Broker {
    pub port: u16,
    /// Whether it has the users of the manual.
    has_users: bool,
    child: Option<Child>,
    pub dir: TempDir,
}

/// The configuration in oc-nats(1), with a user like alpha's for each of these hosts.
fn config_of_manual(hosts: &[&str]) -> String {
    let page = std::fs::read_to_string(format!("{PROJECT}/man/oc-nats.1")).unwrap();
    let (_, section) = page.split_once(".Sh PERMISSIONS").unwrap();
    let (_, block) = section.split_once("-offset indent\n").unwrap();
    let (config, _) = block.split_once(".Ed").unwrap();
    let alpha = &config[config.find("    { user: alpha").unwrap()..config.rfind("  ]").unwrap()];
    let users: String = hosts.iter().map(|it| alpha.replace("alpha", it)).collect();
    config
        .replace(alpha, &users)
        .replace("/var/lib/nats", "DIR/store")
}

impl Broker {
    /// One that lets anybody do anything, unless `settings` say otherwise.
    pub fn start(settings: &str) -> Broker {
        let config = format!("jetstream {{ store_dir: \"DIR/store\" }}\n{settings}");
        Broker::start_with(&config, false)
    }

    pub fn of_manual(hosts: &[&str]) -> Broker {
        Broker::start_with(&config_of_manual(hosts), true)
    }

    fn start_with(config: &str, has_users: bool) -> Broker {
        let dir = tempfile::tempdir().unwrap();
        let free_port = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = free_port.local_addr().unwrap().port();
        drop(free_port);
        let config = config.replace("\"DIR/", &format!("\"{}/", dir.path().display()));
        let config = format!("listen: \"127.0.0.1:{port}\"\n{config}");
        std::fs::write(dir.path().join("nats.conf"), config).unwrap();
        let mut broker = Broker {
            port,
            has_users,
            child: None,
            dir,
        };
        broker.revive();
        broker
    }

    /// Starts it again, with the same port and files.
    pub fn revive(&mut self) {
        let log = self.dir.path().join("nats.log");
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
        let child = Command::new("nats-server")
            .env("PATH", path)
            .arg("-c")
            .arg(self.dir.path().join("nats.conf"))
            .stdout(Stdio::null())
            .stderr(std::fs::File::create(&log).unwrap())
            .spawn()
            .expect("nats-server is not on PATH: Debian has it");
        let child = self.child.insert(child);
        until("nats-server listens", || {
            let said = std::fs::read_to_string(&log).unwrap();
            assert!(child.try_wait().unwrap().is_none(), "{said}");
            said.contains("Server is ready")
        });
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    pub fn url(&self, user: &str) -> String {
        if self.has_users {
            format!("nats://{user}:SECRET-OF-{user}@127.0.0.1:{}", self.port)
        } else {
            format!("nats://127.0.0.1:{}", self.port)
        }
    }

    /// A machine with this name, which logs in as the user of that name.
    pub fn machine(&self, name: &str) -> World {
        let mut world = World::new();
        world.set("OC_HOST", name);
        world.set("NATS_URL", &self.url(name));
        world
    }

    pub fn client(&self, user: &str) -> Client {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        let mut client = Client(BufReader::new(stream));
        let login = json!({"verbose": false, "user": user, "pass": format!("SECRET-OF-{user}")});
        assert_eq!(client.refusals_of(&format!("CONNECT {login}")), "");
        client
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct Client(BufReader<TcpStream>);

impl Client {
    fn line(&mut self) -> String {
        let mut line = String::new();
        assert!(
            self.0.read_line(&mut line).unwrap() > 0,
            "the broker hung up"
        );
        line
    }

    /// Sends a line of the protocol, and returns the errors that it brought.
    pub fn refusals_of(&mut self, line: &str) -> String {
        write!(self.0.get_mut(), "{line}\r\nPING\r\n").unwrap();
        let mut refusals = String::new();
        loop {
            match self.line() {
                line if line.starts_with("PONG") => return refusals,
                line if line.starts_with("-ERR") => refusals += &line,
                _ => {}
            }
        }
    }

    /// `subjects` is the subject, and after a space any subject for the answer.
    pub fn publish(&mut self, subjects: &str, body: &Value) -> String {
        let body = body.to_string();
        self.refusals_of(&format!("PUB {subjects} {}\r\n{body}", body.len()))
    }

    /// Asks JetStream something, such as `STREAM.INFO.OC`.
    pub fn ask(&mut self, method: &str) -> Value {
        let request =
            format!("SUB _INBOX.t 1\r\nUNSUB 1 1\r\nPUB $JS.API.{method} _INBOX.t 0\r\n\r\n");
        self.0.get_mut().write_all(request.as_bytes()).unwrap();
        loop {
            let line = self.line();
            if line.starts_with("MSG ") {
                let size = line.split_whitespace().last().unwrap().parse().unwrap();
                let mut body = vec![0; size];
                self.0.read_exact(&mut body).unwrap();
                return serde_json::from_slice(&body).unwrap();
            }
        }
    }
}
