//! Passwords that a program takes in a short flag, which means nothing without the program's name.

use std::ops::Range;

use super::value::{self, Look, Value};
use super::{is_among, name, range_of, sample};

/// How a program takes its password.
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

/// Programs that take a password in the same way.
struct Program {
    names: &'static [&'static str],
    flags: &'static [&'static str],
    takes: Takes,
}

/// Each program needs a cue in `shapes`.
#[rustfmt::skip]
const PROGRAMS: [Program; 14] = [
    Program {
        names: &["curl"],
        flags: &["-u", "-su", "-U", "--user", "--proxy-user"],
        takes: Takes::UserAndPassword(':'),
    },
    Program {
        names: &["smbclient"],
        flags: &["-U", "--user"],
        takes: Takes::UserAndPassword('%'),
    },
    Program {
        names: &["mysql", "mysqldump", "mysqladmin", "mariadb", "mariadb-dump", "7z", "7za"],
        flags: &["-p"],
        takes: Takes::AttachedPassword,
    },
    Program {
        names: &["sshpass", "login", "mongo", "mongosh", "mongodump", "mongorestore"],
        flags: &["-p"],
        takes: Takes::Password,
    },
    Program {
        names: &["redis-cli"],
        flags: &["-a"],
        takes: Takes::Password,
    },
    Program {
        names: &["zip", "unzip", "sqlcmd", "ipmitool", "mosquitto_pub", "mosquitto_sub"],
        flags: &["-P"],
        takes: Takes::Password,
    },
    Program {
        names: &["ldapsearch", "ldapadd", "ldapmodify", "ldapwhoami"],
        flags: &["-w"],
        takes: Takes::Password,
    },
    Program {
        names: &["openssl"],
        flags: &["-k"],
        takes: Takes::Password,
    },
    Program {
        names: &["htpasswd"],
        flags: &["-b", "-bc", "-cb", "-nb", "-bn", "-Bb", "-bB", "-nbB", "-Bbn", "-Bbc"],
        takes: Takes::LastWord,
    },
    Program {
        names: &["http"],
        flags: &["-a", "--auth"],
        takes: Takes::UserAndPassword(':'),
    },
    Program {
        names: &["ssh-keygen"],
        flags: &["-N", "-P"],
        takes: Takes::Password,
    },
    Program {
        names: &["lftp"],
        flags: &["-u"],
        takes: Takes::UserAndPassword(','),
    },
    Program {
        names: &["net", "rabbitmqctl", "sqlplus", "ConvertTo-SecureString"],
        flags: &[],
        takes: Takes::Operand,
    },
    // It ends what `sshpass` takes, and its own `-p` is a port.
    Program {
        names: &["ssh", "scp"],
        flags: &[],
        takes: Takes::Password,
    },
];

/// What reads a password from a pipe.
const PASSWORD_READERS: [&str; 5] = ["-stdin", "sudo -S", "chpasswd", "--with-token", " secret "];

fn program_named(word: &str) -> Option<&'static Program> {
    let name = word.rsplit(['/', '"', '\'', '`', '(']).next()?;
    PROGRAMS
        .iter()
        .find(|program| is_among(name, program.names))
}

/// Adds the passwords in the command whose program is named at byte `at`, and returns where it stopped reading.
pub fn find_passwords(text: &str, at: usize, secrets: &mut Vec<Range<usize>>) -> usize {
    let name = name::word_at(text, at);
    let Some(mut program) = program_named(&text[name.clone()]) else {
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
        let mut password = None;
        if word.starts_with('-') {
            password = password_of_flag(source, program);
        } else if let Some(inner) = program_named(word) {
            program = inner;
        } else if matches!(program.takes, Takes::Operand) {
            password = password_of_operand(source);
        }
        if let Some(password) = password {
            secrets.push(range_of(password, text));
        }
        let ends_line = piece.ends_with('\n') && !word.ends_with('\\');
        if ends_line || matches!(word, "|" | "&&" | "||" | ";") {
            break;
        }
    }
    read_until
}

/// The password, if `source` starts with one of the program's flags.
fn password_of_flag<'a>(source: &'a str, program: &Program) -> Option<&'a str> {
    let after = program
        .flags
        .iter()
        .find_map(|flag| source.strip_prefix(flag))?;
    let argument = after.strip_prefix([' ', '=']).unwrap_or(after);
    let value = match program.takes {
        Takes::AttachedPassword => Value::read(after),
        Takes::Password | Takes::UserAndPassword(_) | Takes::Operand => Value::read(argument),
        Takes::LastWord => {
            let command = sample(after).split(['\n', '|', '>']).next()?.trim_end();
            let last = range_of(command.rsplit(' ').next()?, after).start;
            Value::read(&after[last..])
        }
    };
    if let Takes::UserAndPassword(between) = program.takes {
        let (user, password) = value.text.split_once(between).unwrap_or((value.text, ""));
        return match password {
            // Some services take their key as the user.
            "" | "X" | "x" => value::is_random(user).then_some(user),
            _ if value::look(password) == Look::Harmless => None,
            _ => Some(value.whole().split_once(between)?.1),
        };
    }
    let is_flag = value.text.starts_with('-') && !value::is_random(value.text);
    let is_ports =
        value.text.contains(':') && value.text.chars().all(|c| c.is_ascii_digit() || c == ':');
    let is_password = value.look() != Look::Harmless && !is_flag && !is_ports;
    is_password.then(|| value.whole())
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
