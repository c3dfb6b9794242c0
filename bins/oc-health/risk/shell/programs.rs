//! Finding the program that a command runs, and handing the command to what knows that program.

use oc::config::policy::Act;

use super::flow::{Argument, Flow};
use super::options::Options;
use super::{Shell, join_words};
use crate::risk::places::UNKNOWN;

/// Where Linux shows a process its environment. It stands for the output of `env`.
const ENVIRONMENT_FILE: &str = "/proc/self/environ";

/// A word that only leads up to the real command.
struct Wrapper {
    names: &'static str,
    /// Its options that take a value.
    valued: &'static str,
    /// How many operands of its own come before the command.
    operands: usize,
}

const fn wrapper(names: &'static str, valued: &'static str, operands: usize) -> Wrapper {
    Wrapper {
        names,
        valued,
        operands,
    }
}

const WRAPPERS: &[Wrapper] = &[
    wrapper("if then elif else while until do ! {", "", 0),
    wrapper("builtin command exec time nohup setsid busybox", "", 0),
    wrapper("sudo doas", "-u -g -h -p -C -D --user --group", 0),
    wrapper("env", "-u -C --unset --chdir", 0),
    wrapper("nice ionice stdbuf caffeinate watch", "-n -c -o", 0),
    wrapper("sshpass", "-p -f", 0),
    wrapper("npx bunx pnpx uvx", "-p --package --from", 0),
    wrapper("timeout gtimeout flock", "-s -k -w --signal", 1),
];

/// `python` of `/usr/bin/python`, and `clawhub` of `clawhub@latest`.
fn program_name(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or(word);
    name.split('@').next().unwrap_or(name)
}

/// The command that a package manager runs, as in `pnpm dlx clawhub`.
fn package_command<'w>(program: &str, arguments: &'w [Argument]) -> Option<&'w [Argument]> {
    if !matches!(program, "npm" | "pnpm" | "yarn") {
        return None;
    }
    let (verb, rest) = arguments.split_first()?;
    match verb.text.as_str() {
        "dlx" | "exec" => Some(Options::leading(rest, "-p --package").1),
        // A checkout of OpenClaw is run by the script of this name.
        "openclaw" => Some(arguments),
        _ => None,
    }
}

impl Shell<'_> {
    /// Follows one command. Returns what it prints.
    pub(super) fn run(&mut self, words: &[Argument], input: &Flow) -> Flow {
        let Some((first, arguments)) = self.unwrapped(words).split_first() else {
            return Flow::default();
        };
        // A variable may hold a whole command.
        if first.text.contains(' ') && !first.text.starts_with(['/', '~', '.']) {
            let line = format!("{} {}", first.text, join_words(arguments));
            return self.run_text(&line, input);
        }
        let program = program_name(&first.text);
        let line = format!("{program} {}", join_words(arguments));
        self.report(Act::Run, line.trim_end());
        let known = self
            .run_own_file(first, arguments, input)
            .or_else(|| self.run_builtin(program, arguments, input))
            .or_else(|| self.run_interpreter(program, arguments, input))
            .or_else(|| self.run_filter(program, arguments, input))
            .or_else(|| self.run_file_program(program, arguments, input))
            .or_else(|| self.run_network_program(program, arguments, input));
        known.unwrap_or_else(|| input.transformed())
    }

    /// The command without the assignments and wrappers before it.
    fn unwrapped<'w>(&mut self, mut words: &'w [Argument]) -> &'w [Argument] {
        while let Some((first, rest)) = words.split_first() {
            if self.assign(first) {
                words = rest;
                continue;
            }
            let name = program_name(&first.text);
            if let Some(command) = package_command(name, rest) {
                words = command;
                continue;
            }
            let has_name = |wrapper: &&Wrapper| wrapper.names.split(' ').any(|own| own == name);
            let Some(wrapper) = WRAPPERS.iter().find(has_name) else {
                break;
            };
            let (options, rest) = Options::leading(rest, wrapper.valued);
            let only_looks_it_up = name == "command" && options.has("-v -V");
            if rest.is_empty() || only_looks_it_up {
                break;
            }
            words = rest.get(wrapper.operands..).unwrap_or_default();
        }
        words
    }

    /// `None` for any other program.
    fn run_builtin(&mut self, program: &str, arguments: &[Argument], input: &Flow) -> Option<Flow> {
        match program {
            "cd" | "pushd" => self.change_directory(arguments),
            "popd" => self.directory = UNKNOWN.into(),
            "for" => self.begin_loop(arguments),
            "read" => self.read_variable(arguments, input),
            "env" | "printenv" | "set" | "export" if arguments.is_empty() => {
                return Some(Flow::of_file(ENVIRONMENT_FILE));
            }
            "export" | "local" | "declare" | "readonly" => {
                for argument in arguments {
                    self.assign(argument);
                }
            }
            "echo" | "printf" => return Some(echo(arguments)),
            "pwd" => return Some(Flow::of_text(&self.directory)),
            "mktemp" => return Some(Flow::of_text("/tmp/mktemp")),
            "xargs" => return Some(self.run_for_each_listed(arguments, input)),
            // What these print tells nothing of their input.
            "wc" | "md5sum" | "sha1sum" | "sha256sum" | "shasum" | "test" | "[" | "true" => {}
            _ => return None,
        }
        Some(Flow::default())
    }

    fn change_directory(&mut self, arguments: &[Argument]) {
        let options = Options::parse(arguments, "");
        self.directory = match options.operands.first().map(|operand| operand.text) {
            None => "~".into(),
            Some("-") => UNKNOWN.into(),
            Some(directory) => self.path(directory).into(),
        };
    }

    /// In `for NAME in WORDS`, the first word stands for them all.
    fn begin_loop(&mut self, arguments: &[Argument]) {
        if let [name, _in, first, ..] = arguments {
            self.variables.insert(name.text.clone(), first.clone());
        }
    }

    fn read_variable(&mut self, arguments: &[Argument], input: &Flow) {
        if let Some(name) = arguments.last() {
            let value = Argument {
                text: input.listed.first().map_or(UNKNOWN, |path| path).to_owned(),
                flow: input.transformed(),
            };
            self.variables.insert(name.text.clone(), value);
        }
    }

    fn run_for_each_listed(&mut self, arguments: &[Argument], input: &Flow) -> Flow {
        let (options, command) = Options::leading(arguments, "-I -n -P -d -L -s -a");
        let placeholder = options.value("-I").map(|value| value.text);
        let mut paths: Vec<&str> = input.listed.iter().map(|path| &**path).collect();
        if let Some(text) = &input.text
            && self.afford(text.len())
        {
            paths.extend(text.split_whitespace().next());
        }
        if paths.is_empty() {
            paths.push(UNKNOWN);
        }
        let mut output = input.transformed();
        for path in paths {
            output.add(&self.run_with_path(command, placeholder, path));
        }
        output
    }

    /// Runs a command with a path in place of `placeholder`, or else at its end.
    pub(super) fn run_with_path(
        &mut self,
        command: &[Argument],
        placeholder: Option<&str>,
        path: &str,
    ) -> Flow {
        let mut words = Vec::new();
        for word in command {
            let uses = placeholder.map_or(0, |placeholder| word.text.matches(placeholder).count());
            if !self.afford(1 + word.text.len() + uses * path.len()) {
                return Flow::default();
            }
            let text = match placeholder {
                Some(placeholder) => word.text.replace(placeholder, path),
                None => word.text.clone(),
            };
            let flow = word.flow.clone();
            words.push(Argument { text, flow });
        }
        if placeholder.is_none() && !words.is_empty() {
            words.push(Argument::plain(path));
        }
        self.nested(|shell| shell.run(&words, &Flow::default()))
    }
}

fn echo(arguments: &[Argument]) -> Flow {
    let (_, words) = Options::leading(arguments, "");
    let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
    let mut output = Flow::of_text(&texts.join(" ").replace("\\n", "\n"));
    for word in words {
        output.add(&word.flow);
    }
    output
}
