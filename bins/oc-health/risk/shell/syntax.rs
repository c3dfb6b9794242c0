//! Reading a shell script into its pipelines, commands and words, in one pass.
//!
//! Any text is some script: what a shell would refuse is read as far as it makes sense. `if`, `do`
//! and the like stay words of the command that they begin.

/// Past this many groups and substitutions inside each other, the inner ones are read as if beside them.
const DEEPEST: usize = 24;

pub struct Parsed {
    pub script: Script,
    /// A here-document's text comes after the line that names it, so commands refer to it by number.
    pub here_documents: Vec<Word>,
}

/// Pipelines, whether `;`, `&&`, `||` or `&` stood between them.
pub type Script = Vec<Pipeline>;
pub type Pipeline = Vec<Command>;
pub type Word = Vec<Part>;

#[derive(Default)]
pub struct Command {
    pub words: Vec<Word>,
    pub redirections: Vec<Redirection>,
    /// What stands between `(` and `)`.
    pub group: Option<Script>,
}

pub enum Part {
    /// Without its quotes and backslashes.
    Text(String),
    /// What follows `$`, or stands between `${` and `}`.
    Variable(String),
    /// `$(…)`, `` `…` `` or `<(…)`.
    Substitution(Script),
}

pub enum Redirection {
    From(Word),
    To(Word),
    HereString(Word),
    HereDocument(usize),
}

/// A here-document whose text begins on the next line.
struct Awaited {
    number: usize,
    delimiter: String,
    is_quoted: bool,
}

#[derive(Default)]
struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    /// The sign that ends the innermost group or substitution.
    closer: Option<char>,
    awaited: Vec<Awaited>,
    here_documents: Vec<Word>,
}

pub fn parse(text: &str) -> Parsed {
    let mut parser = Parser {
        rest: text,
        ..Parser::default()
    };
    Parsed {
        script: parser.script(),
        here_documents: parser.here_documents,
    }
}

fn push_char(word: &mut Word, sign: char) {
    match word.last_mut() {
        Some(Part::Text(text)) => text.push(sign),
        _ => word.push(Part::Text(sign.into())),
    }
}

fn ends_word(sign: char) -> bool {
    " \t\r\n;&|<>()".contains(sign)
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn next(&mut self) -> Option<char> {
        let sign = self.peek()?;
        self.rest = &self.rest[sign.len_utf8()..];
        Some(sign)
    }

    /// Passes `text` if that comes next.
    fn skip(&mut self, text: &str) -> bool {
        let after = self.rest.strip_prefix(text);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|sign| !is_wanted(sign));
        let (taken, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// Takes all up to `end`, and passes that too.
    fn take_until(&mut self, end: &str) -> &'a str {
        let (taken, rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }

    fn skip_blanks(&mut self) {
        loop {
            self.take_while(|sign| matches!(sign, ' ' | '\t' | '\r'));
            if !self.skip("\\\n") && !self.skip("\\\r\n") {
                return;
            }
        }
    }

    fn script(&mut self) -> Script {
        let mut script = Script::new();
        let mut pipeline = Pipeline::new();
        loop {
            let command = self.command();
            let is_empty = command.words.is_empty()
                && command.redirections.is_empty()
                && command.group.is_none();
            if !is_empty {
                pipeline.push(command);
            }
            let separator = self.next();
            if separator == Some('\n') {
                self.read_here_documents();
            }
            let is_pipe = separator == Some('|') && !self.skip("|");
            if is_pipe {
                self.skip("&");
            }
            // A line may end after a `|`.
            let goes_on = is_pipe || is_empty && separator == Some('\n');
            if !goes_on && !pipeline.is_empty() {
                script.push(std::mem::take(&mut pipeline));
            }
            if separator.is_none() || separator == self.closer {
                return script;
            }
        }
    }

    /// The script up to `closer`. The sign that opens it has been passed.
    fn inner_script(&mut self, closer: char) -> Script {
        if self.depth >= DEEPEST {
            return Script::new();
        }
        let outer_closer = self.closer.replace(closer);
        self.depth += 1;
        let script = self.script();
        self.depth -= 1;
        self.closer = outer_closer;
        script
    }

    /// Reads up to the sign that ends the command.
    fn command(&mut self) -> Command {
        let mut command = Command::default();
        loop {
            self.skip_blanks();
            let after_descriptor = self
                .rest
                .trim_start_matches(|sign: char| sign.is_ascii_digit());
            let is_substitution = self.rest.starts_with("<(") || self.rest.starts_with(">(");
            let is_redirection =
                after_descriptor.starts_with(['<', '>']) || self.rest.starts_with("&>");
            if is_redirection && !is_substitution {
                self.rest = after_descriptor;
                command.redirections.extend(self.redirection());
                continue;
            }
            match self.peek() {
                None | Some('\n' | ';' | '&' | '|' | ')') => return command,
                sign if sign == self.closer => return command,
                Some('#') => drop(self.take_while(|sign| sign != '\n')),
                Some('(') if self.skip("((") => drop(self.take_until("))")),
                Some('(') => {
                    self.next();
                    let inner = self.inner_script(')');
                    command.group.get_or_insert_default().extend(inner);
                }
                Some(_) => command.words.push(self.word()),
            }
        }
    }

    /// `None` for one that only joins two descriptors, as `2>&1` does.
    fn redirection(&mut self) -> Option<Redirection> {
        self.skip("&");
        let operator = self.take_while(|sign| matches!(sign, '<' | '>'));
        if operator == "<<" {
            return Some(self.await_here_document());
        }
        let may_join_descriptors = self.skip("&");
        self.skip("|");
        self.skip_blanks();
        let names_descriptor = self
            .rest
            .starts_with(|sign: char| sign.is_ascii_digit() || sign == '-');
        let word = self.word();
        match operator {
            _ if may_join_descriptors && names_descriptor => None,
            "<" => Some(Redirection::From(word)),
            "<<<" => Some(Redirection::HereString(word)),
            _ => Some(Redirection::To(word)),
        }
    }

    fn await_here_document(&mut self) -> Redirection {
        const QUOTES: [char; 3] = ['\'', '"', '\\'];
        self.skip("-");
        self.skip_blanks();
        let written = self.take_while(|sign| !ends_word(sign));
        let number = self.here_documents.len();
        self.here_documents.push(Word::new());
        self.awaited.push(Awaited {
            number,
            delimiter: written.replace(QUOTES, ""),
            is_quoted: written.contains(QUOTES),
        });
        Redirection::HereDocument(number)
    }

    fn read_here_documents(&mut self) {
        for awaited in std::mem::take(&mut self.awaited) {
            let start = self.rest;
            let mut length = 0;
            while !self.rest.is_empty() && self.take_until("\n").trim() != awaited.delimiter {
                length = start.len() - self.rest.len();
            }
            let text = &start[..length];
            self.here_documents[awaited.number] = if awaited.is_quoted || self.depth >= DEEPEST {
                vec![Part::Text(text.to_owned())]
            } else {
                self.expandable_text(text)
            };
        }
    }

    /// Reads the text of a here-document as if it were between double quotes.
    fn expandable_text(&mut self, text: &'a str) -> Word {
        let after = std::mem::replace(&mut self.rest, text);
        let mut word = Word::new();
        self.depth += 1;
        self.quoted(&mut word, None);
        self.depth -= 1;
        self.awaited.clear();
        self.rest = after;
        word
    }

    fn word(&mut self) -> Word {
        let mut word = Word::new();
        if self.skip("<(") || self.skip(">(") {
            word.push(Part::Substitution(self.inner_script(')')));
        }
        while let Some(sign) = self.peek() {
            if ends_word(sign) || Some(sign) == self.closer {
                break;
            }
            self.next();
            match sign {
                '\'' => word.push(Part::Text(self.take_until("'").to_owned())),
                '"' => self.quoted(&mut word, Some('"')),
                '$' if self.skip("'") => self.escaped_text(&mut word),
                '\\' => match self.next() {
                    None | Some('\n') => {}
                    Some(escaped) => push_char(&mut word, escaped),
                },
                _ => self.expansion_or_char(sign, &mut word),
            }
        }
        word
    }

    fn quoted(&mut self, word: &mut Word, end: Option<char>) {
        while let Some(sign) = self.next() {
            match sign {
                _ if Some(sign) == end => return,
                '\\' if self.skip("\n") => {}
                '\\' if self.rest.starts_with(['$', '`', '"', '\\']) => {
                    push_char(word, self.next().unwrap_or(sign))
                }
                _ => self.expansion_or_char(sign, word),
            }
        }
    }

    /// Reads the rest of `$'…'`.
    fn escaped_text(&mut self, word: &mut Word) {
        while let Some(sign) = self.next() {
            match sign {
                '\'' => return,
                '\\' if self.skip("n") => push_char(word, '\n'),
                '\\' => push_char(word, self.next().unwrap_or(sign)),
                _ => push_char(word, sign),
            }
        }
    }

    /// Adds what begins with `sign`, which has been passed.
    fn expansion_or_char(&mut self, sign: char, word: &mut Word) {
        let is_in_name = |sign: char| sign.is_ascii_alphanumeric() || sign == '_';
        let part = match sign {
            '`' => Part::Substitution(self.inner_script('`')),
            '$' if self.skip("((") => Part::Variable(self.take_until("))").to_owned()),
            '$' if self.skip("(") => Part::Substitution(self.inner_script(')')),
            '$' if self.skip("{") => Part::Variable(self.take_until("}").to_owned()),
            '$' if self.rest.starts_with(is_in_name) => {
                Part::Variable(self.take_while(is_in_name).to_owned())
            }
            _ => return push_char(word, sign),
        };
        word.push(part);
    }
}
