//! Telling a command's options from its operands, as getopt(3) does.
//!
//! A list of options is one string, such as `-o --output`.

use super::flow::{Argument, Flow};

/// An operand, or an option's value.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub text: &'a str,
    pub flow: &'a Flow,
}

impl<'a> From<&'a Argument> for Value<'a> {
    fn from(argument: &'a Argument) -> Value<'a> {
        Value {
            text: &argument.text,
            flow: &argument.flow,
        }
    }
}

struct GivenOption<'a> {
    /// Without its dashes.
    name: &'a str,
    value: Option<Value<'a>>,
}

#[derive(Default)]
pub struct Options<'a> {
    given: Vec<GivenOption<'a>>,
    pub operands: Vec<Value<'a>>,
}

fn is_listed(name: &str, list: &str) -> bool {
    list.split_whitespace()
        .any(|listed| listed.trim_start_matches('-') == name)
}

fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

impl<'a> Options<'a> {
    /// `valued` lists the options that take a value. Options may stand anywhere before a `--`.
    pub fn parse(mut arguments: &'a [Argument], valued: &str) -> Options<'a> {
        let mut options = Options::default();
        while let Some((first, rest)) = arguments.split_first() {
            if first.text == "--" {
                options.operands.extend(rest.iter().map(Value::from));
                break;
            }
            if is_option(&first.text) {
                arguments = options.take_option(first, rest, valued);
            } else {
                options.operands.push(first.into());
                arguments = rest;
            }
        }
        options
    }

    /// Takes only the options before the first operand. Returns them, and all from that operand on.
    pub fn leading(mut arguments: &'a [Argument], valued: &str) -> (Options<'a>, &'a [Argument]) {
        let mut options = Options::default();
        while let Some((first, rest)) = arguments.split_first()
            && is_option(&first.text)
        {
            if first.text == "--" {
                return (options, rest);
            }
            arguments = options.take_option(first, rest, valued);
        }
        (options, arguments)
    }

    /// Returns the arguments after the option and its value.
    fn take_option(
        &mut self,
        option: &'a Argument,
        rest: &'a [Argument],
        valued: &str,
    ) -> &'a [Argument] {
        let lacks_value = match option.text.strip_prefix("--") {
            Some(long) => self.take_long(long, &option.flow, valued),
            None => self.take_letters(option, valued),
        };
        match (lacks_value, rest.split_first()) {
            (Some(name), Some((value, after))) => {
                self.add(name, Some(value.into()));
                after
            }
            _ => rest,
        }
    }

    /// Returns the option's name if its value is the next word.
    fn take_long(&mut self, long: &'a str, flow: &'a Flow, valued: &str) -> Option<&'a str> {
        match long.split_once('=') {
            Some((name, text)) => self.add(name, Some(Value { text, flow })),
            None if is_listed(long, valued) => return Some(long),
            None => self.add(long, None),
        }
        None
    }

    /// The same for a word such as `-sSLo`.
    fn take_letters(&mut self, word: &'a Argument, valued: &str) -> Option<&'a str> {
        for (at, letter) in word.text.char_indices().skip(1) {
            let (name, text) = word.text[at..].split_at(letter.len_utf8());
            if !is_listed(name, valued) {
                self.add(name, None);
            } else if text.is_empty() {
                return Some(name);
            } else {
                self.add(
                    name,
                    Some(Value {
                        text,
                        flow: &word.flow,
                    }),
                );
                break;
            }
        }
        None
    }

    fn add(&mut self, name: &'a str, value: Option<Value<'a>>) {
        self.given.push(GivenOption { name, value });
    }

    pub fn has(&self, names: &str) -> bool {
        self.given.iter().any(|given| is_listed(given.name, names))
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = Value<'a>> {
        let named = self
            .given
            .iter()
            .filter(move |given| is_listed(given.name, names));
        named.filter_map(|given| given.value)
    }

    pub fn value(&self, names: &str) -> Option<Value<'a>> {
        self.values(names).next()
    }

    /// The value of an option that names a directory, which is the present one by default.
    pub fn directory(&self, names: &str) -> &'a str {
        self.value(names).map_or(".", |value| value.text)
    }
}
