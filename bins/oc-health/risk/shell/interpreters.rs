//! The programs that run code: where each takes it from, and whether that was downloaded or decoded.

use oc::config::policy::Act;

use super::Shell;
use super::flow::{Argument, Flow};
use super::options::{Options, Value};

#[derive(Clone, Copy)]
enum Language {
    Shell,
    Other,
}

/// How the interpreter of some other language is told what to run.
struct Interpreter {
    /// The options whose value is code.
    code: &'static str,
    /// Its other options that take a value.
    valued: &'static str,
}

fn interpreter(program: &str) -> Option<Interpreter> {
    let without_version =
        program.trim_end_matches(|sign: char| sign.is_ascii_digit() || sign == '.');
    let (code, valued) = match without_version {
        "python" => ("-c", "-m -W -X"),
        "node" | "bun" => ("-e -p --eval --print", "-r --require"),
        "perl" | "ruby" => ("-e -E", "-I -M"),
        "php" => ("-r", "-d"),
        _ => return None,
    };
    Some(Interpreter { code, valued })
}

fn is_input(file: &str) -> bool {
    matches!(file, "-" | "/dev/stdin")
}

/// The code in an argument. A download that is only a value somewhere inside it is not being run.
fn code_in(argument: Value) -> Flow {
    let mut code = Flow::of_text(argument.text);
    if argument.text.trim_start().starts_with('$') {
        code.foreign = argument.flow.foreign.clone();
    }
    code
}

impl Shell<'_> {
    /// `None` for any other program.
    pub(super) fn run_interpreter(
        &mut self,
        program: &str,
        arguments: &[Argument],
        input: &Flow,
    ) -> Option<Flow> {
        Some(match program {
            "sh" | "bash" | "zsh" | "dash" | "ash" | "ksh" | "fish" => {
                self.in_subshell(|shell| shell.start_shell(arguments, input))
            }
            // A `sudo` that gets here has no command after it.
            "su" | "sudo" => self.in_subshell(|shell| shell.switch_user(arguments, input)),
            "eval" => self.evaluate(arguments, input),
            "source" | "." => self.run_file(Language::Shell, arguments.first(), input),
            _ => self.interpret(&interpreter(program)?, arguments, input),
        })
    }

    fn start_shell(&mut self, arguments: &[Argument], input: &Flow) -> Flow {
        let (options, operands) = Options::leading(arguments, "-o -O");
        match operands.first() {
            _ if options.has("-n --version --help") => Flow::default(),
            _ if options.has("-s") => self.run_as_script(input),
            Some(code) if options.has("-c") => {
                self.run_code(Language::Shell, &code_in(code.into()), input)
            }
            file => self.run_file(Language::Shell, file, input),
        }
    }

    fn switch_user(&mut self, arguments: &[Argument], input: &Flow) -> Flow {
        match Options::parse(arguments, "-c --command").value("-c --command") {
            Some(code) => self.run_code(Language::Shell, &code_in(code), input),
            None => self.run_as_script(input),
        }
    }

    fn interpret(
        &mut self,
        interpreter: &Interpreter,
        arguments: &[Argument],
        input: &Flow,
    ) -> Flow {
        let valued = format!("{} {}", interpreter.code, interpreter.valued);
        let (options, operands) = Options::leading(arguments, &valued);
        if options.has("-m --version --help") {
            return input.transformed();
        }
        let Some(code) = options.value(interpreter.code) else {
            return self.run_file(Language::Other, operands.first(), input);
        };
        // Perl and Ruby edit their operands in place.
        if options.has("-i") {
            for file in operands {
                self.report_path(Act::Write, &file.text);
            }
        }
        self.run_code(Language::Other, &code_in(code), input)
    }

    /// Runs the code in a file, which may be a `<(…)`, or else that of the input.
    fn run_file(&mut self, language: Language, file: Option<&Argument>, input: &Flow) -> Flow {
        let Some(file) = file.filter(|file| !is_input(&file.text)) else {
            return self.run_code(language, input, &Flow::default());
        };
        let mut code = self.content_of(&file.text);
        code.add(&file.flow);
        self.run_code(language, &code, input)
    }

    /// Joins words into a script, as `eval` does.
    pub(super) fn evaluate(&mut self, words: &[Argument], input: &Flow) -> Flow {
        let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        let mut code = Flow::of_text(&texts.join(" "));
        code.foreign = words
            .first()
            .and_then(|first| code_in(first.into()).foreign);
        self.run_code(Language::Shell, &code, input)
    }

    pub(super) fn run_as_script(&mut self, code: &Flow) -> Flow {
        self.run_code(Language::Shell, code, &Flow::default())
    }

    /// Runs a file that this same call has written or downloaded. `None` for any other program.
    pub(super) fn run_own_file(
        &mut self,
        program: &Argument,
        arguments: &[Argument],
        input: &Flow,
    ) -> Option<Flow> {
        // Installing a tool commonly ends in asking for its version.
        let only_checks = matches!(arguments, [only] if matches!(&*only.text, "--version" | "version" | "--help"));
        if !program.text.contains('/') || only_checks {
            return None;
        }
        let code = self.written.get(&self.path(&program.text))?.clone();
        Some(self.in_subshell(|shell| shell.run_code(Language::Shell, &code, input)))
    }

    fn run_code(&mut self, language: Language, code: &Flow, input: &Flow) -> Flow {
        if let Some(foreign) = &code.foreign {
            self.report_run_of(foreign);
        }
        match (&code.text, language) {
            (Some(text), Language::Shell) => return self.run_text(text, input),
            (Some(text), Language::Other) => self.follow_inline_code(text),
            (None, _) => {}
        }
        input.transformed()
    }
}
