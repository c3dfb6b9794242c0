//! Finding the places that may hold a secret, and handing each to its rule.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use anyhow::{Context, Result};
use memchr::memmem;

use super::name::{self, Name, Translations};
use super::{assignment, command, pem, provider, range_of, url};

#[derive(Clone, Copy)]
enum Rule {
    Name,
    Command,
    /// A password that `echo` pipes to a program.
    Echo,
    Url,
    /// The address of a database, as Go's MySQL driver takes it.
    GoDsn,
    Pem,
}

/// A rule is tried wherever one of its cues occurs, in any letter case.
struct Cues {
    rule: Rule,
    cues: &'static [&'static str],
}

#[rustfmt::skip]
const CUES: [Cues; 6] = [
    Cues { rule: Rule::Name, cues: &[
        "pass", "pw", "psk", "secret", "token", "key", "cred", "auth", "bearer", "cookie", "sig",
        "salt", "sess", "_pat", "login", "appid", "mnemo", "phrase", "identified", "senha", "kennw",
    ] },
    Cues { rule: Rule::Command, cues: &[
        "curl", "mysql", "maria", "sshp", "login", "redis-", "mongo", "zip", "7z", "sqlcmd", "ldap",
        "htpas", "smbc", "ipmi", "openssl", "lftp", "mosq", "sqlplus", "net user", "rabbitmq",
        "securestr", "keygen", "http -",
    ] },
    Cues { rule: Rule::Echo, cues: &["echo "] },
    Cues { rule: Rule::Url, cues: &["://", ":\\/\\/"] },
    Cues { rule: Rule::GoDsn, cues: &["@tcp("] },
    Cues { rule: Rule::Pem, cues: &["---begin "] },
];

pub struct Shapes {
    cues: AhoCorasick,
    rule_of_cue: Vec<Rule>,
}

impl Shapes {
    pub fn new() -> Result<Shapes> {
        let mut all_cues = Vec::new();
        let mut rule_of_cue = Vec::new();
        for Cues { rule, cues } in CUES {
            for cue in cues {
                all_cues.push(cue);
                rule_of_cue.push(rule);
            }
        }
        let cues = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(AhoCorasickKind::DFA))
            .prefilter(false)
            .build(all_cues)
            .context("cannot build the search for secrets")?;
        Ok(Shapes { cues, rule_of_cue })
    }

    /// Where the secrets are. The ranges may overlap, and are in no order.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut secrets = provider::find(text);
        secrets.extend(self.find_at_cues(text));
        if !text.is_ascii() {
            secrets.extend(find_after_translated_names(text));
        }
        secrets
    }

    fn find_at_cues(&self, text: &str) -> Vec<Range<usize>> {
        let mut secrets = Vec::new();
        // Each rule skips what it has read already, which keeps the time linear.
        let mut read_until = [0; CUES.len()];
        for cue in self.cues.find_overlapping_iter(text) {
            let rule = self.rule_of_cue[cue.pattern()];
            let read_until = &mut read_until[rule as usize];
            if cue.start() < *read_until {
                continue;
            }
            let secret = match rule {
                Rule::Name => {
                    let word = name::word_at(text, cue.start());
                    *read_until = word.end;
                    Name::judge(text, word).and_then(|name| assignment::secret_after(text, &name))
                }
                Rule::Command => {
                    *read_until = command::find_passwords(text, cue.start(), &mut secrets);
                    None
                }
                Rule::Echo => command::piped_password(&text[cue.end()..]),
                Rule::Url => url::secret_after_scheme(&text[cue.end()..]),
                Rule::GoDsn => url::password_before(text, cue.start()),
                Rule::Pem => pem::private_key(text, cue.start()),
            };
            if let Some(secret) = secret.map(|secret| range_of(secret, text)) {
                *read_until = secret.end.max(*read_until);
                secrets.push(secret);
            }
        }
        secrets
    }
}

/// A word for a secret in another language, ready to be searched for.
///
/// These words are not among the cues because their many different bytes would double the search's table.
struct TranslatedName {
    kind: name::Kind,
    finder: memmem::Finder<'static>,
}

/// Preparing a search costs more than running it on a short text, so that is done once.
static TRANSLATED_NAMES: LazyLock<Vec<TranslatedName>> = LazyLock::new(|| {
    let mut names = Vec::new();
    for Translations { kind, words } in name::TRANSLATIONS {
        names.extend(words.iter().map(|word| TranslatedName {
            kind,
            finder: memmem::Finder::new(word),
        }));
    }
    names
});

fn find_after_translated_names(text: &str) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    for TranslatedName { kind, finder } in TRANSLATED_NAMES.iter() {
        let mut read_until = 0;
        while let Some(skipped) = finder.find(&text.as_bytes()[read_until..]) {
            let start = read_until + skipped;
            read_until = start + finder.needle().len();
            let name = Name::translated(*kind, start..read_until);
            if let Some(secret) = assignment::secret_after(text, &name) {
                let secret = range_of(secret, text);
                read_until = read_until.max(secret.end);
                secrets.push(secret);
            }
        }
    }
    secrets
}
