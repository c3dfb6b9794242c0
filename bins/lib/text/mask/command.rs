//! Passwords that a program takes in a short flag, which means nothing without the program's name.

use std::ops::Range;

use super::value::{self, Look, Value};
use super::{is_among, name, range_of, sample};

#[derive(Clone, Copy)]
enum Takes {
    /// `-p secret` or `-psecret`
    Password,
    /// Only `-psecret`: after `-p` and a space comes something else.
    AttachedPassword,
    /// `-u user:secret`, with this between the two.
    UserAndPassword(char),
    /// The password is the last word of the command.
    LastWord,
    /// No flag: any word that looks like a password is one.
    Operand,
}

/// Programs, their flags, and what those take. Each program needs a cue in `shapes`.
const PROGRAMS: [(&str, &str, Takes); 14] = [
    (
        "curl",
        "-u -su -U --user --proxy-user",
        Takes::UserAndPassword(':'),
    ),
    ("smbclient", "-U --user", Takes::UserAndPassword('%')),
    (
        "mysql mysqldump mysqladmin mariadb mariadb-dump 7z 7za",
        "-p",
        Takes::AttachedPassword,
    ),
    (
        "sshpass login mongo mongosh mongodump mongorestore",
        "-p",
        Takes::Password,
    ),
    ("redis-cli", "-a", Takes::Password),
    (
        "zip unzip sqlcmd ipmitool mosquitto_pub mosquitto_sub",
        "-P",
        Takes::Password,
    ),
    (
        "ldapsearch ldapadd ldapmodify ldapwhoami",
        "-w",
        Takes::Password,
    ),
    ("openssl", "-k", Takes::Password),
    (
        "htpasswd",
        "-b -bc -cb -nb -bn -Bb -bB -nbB -Bbn -Bbc",
        Takes::LastWord,
    ),
    ("http", "-a --auth", Takes::UserAndPassword(':')),
    ("ssh-keygen", "-N -P", Takes::Password),
    ("lftp", "-u", Takes::UserAndPassword(',')),
    (
        "net rabbitmqctl sqlplus ConvertTo-SecureString",
        "",
        Takes::Operand,
    ),
    // It ends what `sshpass` takes, and its own `-p` is a port.
    ("ssh scp", "", Takes::Password),
];

/// What reads a password from a pipe.
const PASSWORD_READERS: [&str; 5] = ["-stdin", "sudo -S", "chpasswd", "--with-token", " secret "];

fn program(word: &str) -> Option<(&'static str, Takes)> {
    let name = word.rsplit(['/', '"', '\'', '`', '(']).next()?;
    PROGRAMS
        .iter()
        .find(|(names, ..)| is_among(name, names))
        .map(|(_, flags, takes)| (*flags, *takes))
}

/// Adds the passwords in the command whose program is named at byte `at`, and returns where it stopped reading.
pub fn find_passwords(text: &str, at: usize, secrets: &mut Vec<Range<usize>>) -> usize {
    let name = name::word_at(text, at);
    let Some((mut flags, mut takes)) = program(&text[name.clone()]) else {
        return name.end;
    };
    let mut read_until = name.end;
    for piece in text[name.end..].split_inclusive([' ', '\t', '\n']) {
        let source = &text[read_until..];
        let word = piece.trim_end();
        let is_inside_secret = secrets
            .last()
            .is_some_and(|secret| secret.contains(&read_until));
        read_until += piece.len();
        if is_inside_secret {
            continue;
        }
        if word.starts_with('-') {
            secrets.extend(
                password_of_flag(source, flags, takes).map(|secret| range_of(secret, text)),
            );
        } else if let Some(inner) = program(word) {
            (flags, takes) = inner;
        } else if matches!(takes, Takes::Operand) {
            secrets.extend(password_of_operand(source).map(|secret| range_of(secret, text)));
        }
        let ends_line = piece.ends_with('\n') && !word.ends_with('\\');
        if ends_line || matches!(word, "|" | "&&" | "||" | ";") {
            break;
        }
    }
    read_until
}

/// The password, if `source` starts with one of the flags.
fn password_of_flag<'a>(source: &'a str, flags: &str, takes: Takes) -> Option<&'a str> {
    let after = flags
        .split_whitespace()
        .find_map(|flag| source.strip_prefix(flag))?;
    let argument = after.strip_prefix([' ', '=']).unwrap_or(after);
    let value = match takes {
        Takes::AttachedPassword => Value::read(after),
        Takes::Password | Takes::UserAndPassword(_) | Takes::Operand => Value::read(argument),
        Takes::LastWord => {
            let command = sample(after).split(['\n', '|', '>']).next()?.trim_end();
            let last = range_of(command.rsplit(' ').next()?, after).start;
            Value::read(&after[last..])
        }
    };
    if let Takes::UserAndPassword(between) = takes {
        let (user, password) = value.text.split_once(between).unwrap_or((value.text, ""));
        return match password {
            // Some services take their key as the user.
            "" | "X" | "x" => value::is_random(user).then_some(user),
            _ if value::look(password) == Look::Harmless => None,
            _ => Some(value.whole().split_once(between)?.1),
        };
    }
    let is_port_or_flag = value.text.starts_with('-') && !value::is_random(value.text)
        || value.text.contains(':') && value.text.chars().all(|c| c.is_ascii_digit() || c == ':');
    (value.look() != Look::Harmless && !is_port_or_flag).then(|| value.whole())
}

fn password_of_operand(source: &str) -> Option<&str> {
    let value = Value::read(source);
    let has_digit = value.text.contains(|c: char| c.is_ascii_digit());
    let is_password =
        matches!(value.look(), Look::Mixed | Look::Random) && has_digit && value.text.len() >= 8;
    is_password.then(|| value.whole())
}

/// The password in `echo secret | sudo -S`, given the text after `echo `.
pub fn piped_password(after_echo: &str) -> Option<&str> {
    let value = Value::read(after_echo.strip_prefix("-n ").unwrap_or(after_echo));
    let reader = sample(value.rest())
        .trim_start_matches(['"', '\'', '\\', ' '])
        .strip_prefix('|')?
        .lines()
        .next()?;
    let reads_password = PASSWORD_READERS.iter().any(|sign| reader.contains(sign));
    (reads_password && value.look() != Look::Harmless).then_some(value.text)
}
