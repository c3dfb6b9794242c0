//! The programs that print what is in files, and which of their operands are those files.
//!
//! A program that only uses a file, as `ssh -i` does, or only looks at it, as `ls` does, reads nothing.

use oc::config::policy::Act;

use super::Shell;
use super::flow::{Argument, Flow};
use super::options::{Options, Value};

/// Each prints or shows the content of all its operands.
const READERS: &[&str] = &[
    "cat", "tac", "bat", "nl", "less", "more", "head", "tail", "cut", "sort", "uniq", "rev",
    "paste", "diff", "strings", "xxd", "od", "hexdump", "base64", "base32", "gzip", "zcat",
    "sqlite3", "plutil",
];

impl Shell<'_> {
    /// `None` for any other program.
    pub(super) fn run_filter(
        &mut self,
        program: &str,
        arguments: &[Argument],
        input: &Flow,
    ) -> Option<Flow> {
        Some(match program {
            "grep" | "egrep" | "fgrep" | "rg" => self.search(arguments, input),
            "sed" | "awk" | "gawk" | "jq" | "yq" => self.edit(arguments, input),
            "dd" => self.dd(arguments, input),
            "openssl" => self.openssl(arguments, input),
            _ if READERS.contains(&program) => self.print(program, arguments, input),
            _ => return None,
        })
    }

    fn print(&mut self, program: &str, arguments: &[Argument], input: &Flow) -> Flow {
        let valued = match program {
            "head" | "tail" => "-n -c",
            "cut" => "-d -f -c",
            "base64" => "-w",
            _ => "",
        };
        let options = Options::parse(arguments, valued);
        let content = self.read_all(&options.operands, input);
        if program == "cat" {
            return content;
        }
        let mut output = content.transformed();
        let decodes = match program {
            "base64" | "base32" => options.has("-d -D --decode"),
            "xxd" => options.has("-r"),
            _ => false,
        };
        if decodes {
            output.add(&Flow::of_foreign(Act::RunEncoded, &self.evidence));
        }
        output
    }

    fn search(&mut self, arguments: &[Argument], input: &Flow) -> Flow {
        let valued = "-e -f -m -A -B -C -g -t --regexp --include --exclude --exclude-dir --glob";
        let options = Options::parse(arguments, valued);
        let prints_no_content = options.has("-q -c -l -L --quiet --count --files-with-matches");
        if prints_no_content {
            return Flow::default();
        }
        let files = if options.has("-e -f --regexp") {
            &options.operands
        } else {
            options.operands.get(1..).unwrap_or_default()
        };
        self.read_all(files, input).picked()
    }

    /// A filter whose first operand is its own program, as with `sed`.
    fn edit(&mut self, arguments: &[Argument], input: &Flow) -> Flow {
        let mut options = Options::parse(arguments, "-f -F -v --expression");
        // The `-i ''` of macOS leaves an empty operand.
        options.operands.retain(|operand| !operand.text.is_empty());
        let files = if options.has("-f --expression") {
            &options.operands
        } else {
            options.operands.get(1..).unwrap_or_default()
        };
        if !options.has("-i --in-place --inplace") {
            return self.read_all(files, input).picked();
        }
        for file in files {
            self.report_path(Act::Write, file.text);
        }
        Flow::default()
    }

    fn dd(&mut self, arguments: &[Argument], input: &Flow) -> Flow {
        let named = |prefix: &str| {
            arguments.iter().find_map(|argument| {
                let text = argument.text.strip_prefix(prefix)?;
                Some(Value {
                    text,
                    flow: &argument.flow,
                })
            })
        };
        let content = self.read_all(named("if=").as_slice(), input);
        self.print_to(named("of="), content)
    }

    fn openssl(&mut self, arguments: &[Argument], input: &Flow) -> Flow {
        let after = |option: &str| {
            let pair = arguments.windows(2).find(|pair| pair[0].text == option)?;
            Some(Value::from(&pair[1]))
        };
        let content = self.read_all(after("-in").as_slice(), input).transformed();
        self.print_to(after("-out"), content)
    }
}
