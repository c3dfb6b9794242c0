//! The programs that download, and those that send files or their input to another machine.

use oc::config::policy::Act;

use super::Shell;
use super::files::file_name;
use super::flow::{Argument, Flow};
use super::options::{Options, Value};

/// curl's options whose value is sent, or names a file to send after an `@` or a `<`.
const CURL_BODY: &str =
    "-d -F --data --data-binary --data-raw --data-ascii --data-urlencode --json --form";
/// A secret in one of these, such as a header, is being used for what it is meant for.
const CURL_OTHERS: &str = "-H -u -X -A -e -b -c -x -m -w -E -K --header --user --request --cert --key \
    --cacert --max-time --connect-timeout --retry --proto --proxy --write-out --oauth2-bearer";
const WGET_VALUED: &str =
    "-O -P -o -T -t --output-document --header --post-file --body-file --post-data --body-data";
const SSH_VALUED: &str = "-i -o -p -l -F -J -L -R -D -c";
const SCP_VALUED: &str = "-i -o -P -l -F -J -c";
const RSYNC_VALUED: &str = "-e --rsh --exclude --include";
const THIS_MACHINE: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

fn is_on_this_machine(url: &str) -> bool {
    let address = url.split_once("://").map_or(url, |(_, rest)| rest);
    let after_host = THIS_MACHINE
        .iter()
        .find_map(|host| address.strip_prefix(host));
    after_host.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/']))
}

/// Whether an operand is like `host:path` or `s3://bucket`.
fn is_remote(operand: &str) -> bool {
    operand
        .split_once(':')
        .is_some_and(|(host, _)| !host.contains('/'))
}

fn name_in_url(url: &str) -> &str {
    file_name(url.split('?').next().unwrap_or(url))
}

/// The file in `@FILE`, `name=@FILE;type=…` or `name=<FILE`.
fn file_in_body(body: &str) -> Option<&str> {
    let value = body.split_once('=').map_or(body, |(_, value)| value);
    let file = body
        .strip_prefix('@')
        .or_else(|| value.strip_prefix(['@', '<']))?;
    file.split(';').next()
}

impl Shell<'_> {
    /// `None` for any other program.
    pub(super) fn run_network_program(
        &mut self,
        program: &str,
        arguments: &[Argument],
        input: &Flow,
    ) -> Option<Flow> {
        match program {
            "curl" => return Some(self.curl(arguments, input)),
            "wget" => return Some(self.wget(arguments)),
            "ssh" => return Some(self.ssh(arguments, input)),
            "scp" => self.transfer(&Options::parse(arguments, SCP_VALUED).operands),
            "rsync" => self.transfer(&Options::parse(arguments, RSYNC_VALUED).operands),
            "aws" | "gsutil" | "rclone" => self.cloud_copy(arguments),
            "gh" => self.gist(arguments, input),
            "nc" | "ncat" | "netcat" | "socat" | "telnet" | "http" | "https" | "xh" => {
                self.send(input);
                return Some(self.download());
            }
            "mail" | "mailx" | "sendmail" | "mutt" | "msmtp" => {
                self.send(input);
                for attachment in Options::parse(arguments, "-a -A -s").values("-a -A") {
                    self.send_file(attachment);
                }
            }
            // A name that is looked up reaches whoever serves its domain.
            "dig" | "nslookup" | "host" => {
                for argument in arguments.iter().filter(|name| name.text.contains("$.")) {
                    self.send(&argument.flow);
                }
            }
            _ => return None,
        }
        Some(Flow::default())
    }

    fn download(&self) -> Flow {
        Flow::of_foreign(Act::RunDownload, &self.evidence)
    }

    pub(super) fn send(&mut self, content: &Flow) {
        for file in &content.files {
            self.report_path(Act::Send, file);
        }
    }

    fn send_file(&mut self, file: Value) {
        let content = self.read(file);
        self.send(&content);
    }

    fn send_to(&mut self, urls: &[Value], mut body: Flow) {
        if urls.iter().all(|url| is_on_this_machine(url.text)) {
            return;
        }
        // A key is often a part of a service's own URL, so only a query counts.
        for url in urls.iter().filter(|url| url.text.contains("=$")) {
            body.add(url.flow);
        }
        self.send(&body);
    }

    fn curl(&mut self, arguments: &[Argument], input: &Flow) -> Flow {
        let valued = format!("{CURL_BODY} {CURL_OTHERS} -T -o --upload-file --output --url");
        let options = Options::parse(arguments, &valued);
        let mut urls = options.operands.clone();
        urls.extend(options.values("--url"));

        let mut files: Vec<Value> = options.values("-T --upload-file").collect();
        let mut sent = Flow::default();
        for body in options.values(CURL_BODY) {
            sent.add(body.flow);
            if let Some(text) = file_in_body(body.text) {
                files.push(Value { text, ..body });
            }
        }
        for file in files {
            match file.text {
                "-" | "." | "/dev/stdin" => sent.add(input),
                _ => sent.add(&self.read(file)),
            }
        }
        self.send_to(&urls, sent);

        if options.has("-O --remote-name")
            && let Some(url) = urls.first()
        {
            self.write(name_in_url(url.text), &self.download());
            return Flow::default();
        }
        self.print_to(options.value("-o --output"), self.download())
    }

    fn wget(&mut self, arguments: &[Argument]) -> Flow {
        let options = Options::parse(arguments, WGET_VALUED);
        let mut sent = Flow::default();
        for file in options.values("--post-file --body-file") {
            sent.add(&self.read(file));
        }
        for body in options.values("--post-data --body-data") {
            sent.add(body.flow);
        }
        self.send_to(&options.operands, sent);

        let output = options.value("-O --output-document");
        if let (None, Some(url)) = (output, options.operands.first()) {
            let file = format!("{}/{}", options.directory("-P"), name_in_url(url.text));
            self.write(&file, &self.download());
            return Flow::default();
        }
        self.print_to(output, self.download())
    }

    /// What is done on the other machine counts as if it were done in a home directory here.
    fn ssh(&mut self, arguments: &[Argument], input: &Flow) -> Flow {
        self.send(input);
        let (_, from_host) = Options::leading(arguments, SSH_VALUED);
        let (_, command) = Options::leading(from_host.get(1..).unwrap_or_default(), SSH_VALUED);
        self.in_subshell(|shell| {
            shell.directory = "~".into();
            if command.is_empty() {
                return shell.run_as_script(input);
            }
            shell.evaluate(command, input)
        })
    }

    /// The last operand is the target.
    fn transfer(&mut self, operands: &[Value]) {
        let Some((target, sources)) = operands.split_last() else {
            return;
        };
        let goes_away = is_remote(target.text);
        for &source in sources {
            let content = if is_remote(source.text) {
                Flow::default()
            } else {
                self.read(source)
            };
            if goes_away {
                self.send(&content);
            } else {
                self.put_at(target.text, source.text, &content);
            }
        }
    }

    fn cloud_copy(&mut self, arguments: &[Argument]) {
        let operands = Options::parse(arguments, "--profile --region --acl --exclude").operands;
        let is_verb = |operand: &Value| matches!(operand.text, "cp" | "copy" | "sync" | "rsync");
        if let Some(verb) = operands.iter().position(is_verb) {
            self.transfer(&operands[verb + 1..]);
        }
    }

    fn gist(&mut self, arguments: &[Argument], input: &Flow) {
        if let [gist, create, files @ ..] = &Options::parse(arguments, "-d -f --desc").operands[..]
            && gist.text == "gist"
            && create.text == "create"
        {
            let content = self.read_all(files, input);
            self.send(&content);
        }
    }
}
