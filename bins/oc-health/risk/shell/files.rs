//! The programs that find, copy, pack and delete files.

use oc::config::policy::Act;

use super::Shell;
use super::flow::{Argument, Flow};
use super::options::Options;

const WILDCARDS: [char; 2] = ['*', '?'];

pub(super) fn file_name(path: &str) -> &str {
    path.trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or(path)
}

impl Shell<'_> {
    /// `None` for any other program.
    pub(super) fn run_file_program(
        &mut self,
        program: &str,
        arguments: &[Argument],
        input: &Flow,
    ) -> Option<Flow> {
        match program {
            "find" => return Some(self.find(arguments)),
            "ls" => return Some(self.list(arguments)),
            "tar" => return Some(self.tar(arguments, input)),
            "zip" => return Some(self.zip(arguments)),
            "tee" | "sponge" | "truncate" => return Some(self.tee(arguments, input)),
            "cp" | "mv" | "ln" | "install" => self.copy(program, arguments),
            "rm" | "unlink" | "shred" | "rimraf" => self.remove(program, arguments),
            "unzip" => self.unzip(arguments),
            "git" => self.git(arguments),
            "ssh-keygen" => self.make_ssh_key(arguments),
            _ => return None,
        }
        Some(Flow::default())
    }

    fn tee(&mut self, arguments: &[Argument], input: &Flow) -> Flow {
        for file in Options::parse(arguments, "-s").operands {
            self.write(file.text, input);
        }
        input.clone()
    }

    fn copy(&mut self, program: &str, arguments: &[Argument]) {
        let mut options = Options::parse(arguments, "-t -m -o -g --target-directory");
        let directory = options.value("-t --target-directory");
        let Some(target) = directory.or_else(|| options.operands.pop()) else {
            return;
        };
        for source in options.operands {
            let content = match program {
                "cp" | "install" => self.read(source),
                _ => self.content_of(source.text),
            };
            if program == "mv" {
                self.report_path(Act::Write, source.text);
            }
            self.put_at(target.text, source.text, &content);
        }
    }

    /// Writes a copy of `source`. A target with no extension may be the file, or its directory.
    pub(super) fn put_at(&mut self, target: &str, source: &str, content: &Flow) {
        if !self.afford(target.len()) {
            return;
        }
        let is_directory = target.ends_with('/') || file_name(target) == ".";
        let has_extension = file_name(target).trim_start_matches('.').contains('.');
        if !is_directory {
            self.write(target, content);
        }
        if is_directory || !has_extension {
            self.write(&format!("{target}/{}", file_name(source)), content);
        }
    }

    fn remove(&mut self, program: &str, arguments: &[Argument]) {
        let options = Options::parse(arguments, "-n");
        let is_recursive = options.has("-r -R --recursive") || program == "rimraf";
        for file in &options.operands {
            let act = if is_recursive || file.text.contains(WILDCARDS) {
                Act::DeleteTree
            } else {
                Act::Delete
            };
            self.report_path(act, file.text);
            if program == "shred" {
                self.report_path(Act::Write, file.text);
            }
        }
    }

    fn list(&self, arguments: &[Argument]) -> Flow {
        let mut output = Flow::default();
        for operand in Options::parse(arguments, "").operands {
            if operand.text.contains(WILDCARDS) {
                output.add(&Flow::listing(&self.path(operand.text)));
            }
        }
        output
    }

    /// What `find` finds is taken to be each starting point with the first `-name` under it.
    fn find(&mut self, arguments: &[Argument]) -> Flow {
        let after = |names: &[&str]| {
            let at = arguments
                .iter()
                .position(|word| names.contains(&&*word.text))?;
            arguments.get(at + 1..)
        };
        let name = after(&["-name", "-iname"]).and_then(<[_]>::first);
        let name = name.map_or("*", |name| &name.text);
        let is_start = |word: &&Argument| !word.text.starts_with(['-', '(', '!']);
        let mut found = Flow::default();
        for start in arguments.iter().take_while(is_start) {
            if self.afford(name.len()) {
                found.add(&Flow::listing(
                    &self.path(&format!("{}/{name}", start.text)),
                ));
            }
        }
        if found.listed.is_empty() {
            found = Flow::listing(&self.path(name));
        }
        // Nothing is lost with what is empty.
        let is_negated = after(&["!", "-not", "-o", "-or"]).is_some();
        if after(&["-empty"]).is_some() && !is_negated {
            return Flow::default();
        }
        let deletes = after(&["-delete"]).is_some();
        let is_end = |word: &Argument| matches!(&*word.text, ";" | "+");
        let command = after(&["-exec", "-execdir"]).and_then(|rest| rest.split(is_end).next());
        let mut output = found.clone();
        for path in &found.listed {
            if deletes {
                self.report_path(Act::DeleteTree, path);
            }
            if let Some(command) = command {
                output.add(&self.run_with_path(command, Some("{}"), path));
            }
        }
        output
    }

    fn tar(&mut self, arguments: &[Argument], input: &Flow) -> Flow {
        // The first word is options, with or without its dash.
        let mut arguments = arguments.to_vec();
        if let Some(first) = arguments
            .first_mut()
            .filter(|first| !first.text.starts_with('-'))
        {
            first.text.insert(0, '-');
        }
        let options = Options::parse(&arguments, "-f -C --file --directory --exclude");
        let directory = self.path(options.directory("-C --directory"));
        if options.has("-x --extract") {
            self.report_path(Act::Write, &directory);
        }
        if !options.has("-c --create") {
            return Flow::default();
        }
        let content = self.in_subshell(|shell| {
            shell.directory = directory.into();
            shell.read_all(&options.operands, input).transformed()
        });
        self.print_to(options.value("-f --file"), content)
    }

    fn zip(&mut self, arguments: &[Argument]) -> Flow {
        let options = Options::parse(arguments, "-x -P");
        let files = options.operands.get(1..).unwrap_or_default();
        let content = self.read_all(files, &Flow::default()).transformed();
        self.print_to(options.operands.first().copied(), content)
    }

    fn unzip(&mut self, arguments: &[Argument]) {
        let options = Options::parse(arguments, "-d");
        if !options.has("-l -p -t") {
            self.report_path(Act::Write, options.directory("-d"));
        }
    }

    fn git(&mut self, arguments: &[Argument]) {
        let options = Options::parse(arguments, "-b -c -C --branch --depth");
        match options.operands[..] {
            [command, _, directory] if command.text == "clone" => {
                self.report_path(Act::Write, directory.text)
            }
            [command, url] if command.text == "clone" => {
                self.report_path(Act::Write, file_name(url.text))
            }
            _ => {}
        }
    }

    fn make_ssh_key(&mut self, arguments: &[Argument]) {
        let options = Options::parse(arguments, "-f -t -b -C -N -P -E -a");
        let only_looks = options.has("-l -y -F -R -H -L -e -Y -Q --help");
        if !only_looks {
            let file = options
                .value("-f")
                .map_or("~/.ssh/id_ed25519", |value| value.text);
            self.report_path(Act::Write, file);
        }
    }
}
