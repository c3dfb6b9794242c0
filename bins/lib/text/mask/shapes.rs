//! Finding the places that may hold a secret, and handing each to its rule.

use std::ops::Range;

use super::name::{self, Name, Translations};
use super::words::WordSearch;
use super::{assignment, command, pem, provider, range_of, url};

#[derive(Clone, Copy)]
enum Rule {
    Name,
    /// A word for a secret in another language.
    TranslatedName(name::Kind),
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

/// What to do at one cue.
struct Cue {
    rule: Rule,
    /// The cues of one group skip what any of them has read already, which keeps the time linear.
    group: usize,
}

pub struct Shapes {
    search: WordSearch,
    /// One for each word of the search.
    cues: Vec<Cue>,
    groups: usize,
}

impl Shapes {
    pub fn new() -> Shapes {
        let mut groups = Vec::from(CUES);
        for Translations { kind, words } in name::TRANSLATIONS {
            let rule = Rule::TranslatedName(kind);
            groups.extend(words.chunks(1).map(|cues| Cues { rule, cues }));
        }
        let mut words = Vec::new();
        let mut cues = Vec::new();
        for (group, listed) in groups.iter().enumerate() {
            let rule = listed.rule;
            for &word in listed.cues {
                words.push(word);
                cues.push(Cue { rule, group });
            }
        }
        Shapes {
            search: WordSearch::new(words),
            cues,
            groups: groups.len(),
        }
    }

    /// Where the secrets are. The ranges may overlap, and are in no order.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut secrets = provider::find(text);
        let mut read_until = Vec::new();
        self.search.find(text, |index, place| {
            // Most texts have no cue, and so need no list.
            read_until.resize(self.groups, 0);
            let Cue { rule, group } = self.cues[index];
            if place.start >= read_until[group] {
                read_until[group] = rule.apply(text, place, &mut secrets);
            }
        });
        secrets
    }
}

impl Rule {
    /// Adds the secrets that the cue at `cue` leads to. Returns how far the text has been read.
    fn apply(self, text: &str, cue: Range<usize>, secrets: &mut Vec<Range<usize>>) -> usize {
        let mut read_until = 0;
        let secret = match self {
            Rule::Name => {
                let word = name::word_at(text, cue.start);
                read_until = word.end;
                Name::judge(text, word).and_then(|name| assignment::secret_after(text, &name))
            }
            Rule::TranslatedName(kind) => {
                read_until = cue.end;
                assignment::secret_after(text, &Name::translated(kind, cue))
            }
            Rule::Command => return command::find_passwords(text, cue.start, secrets),
            Rule::Echo => command::piped_password(&text[cue.end..]),
            Rule::Url => url::secret_after_scheme(&text[cue.end..]),
            Rule::GoDsn => url::password_before(text, cue.start),
            Rule::Pem => pem::private_key(text, cue.start),
        };
        if let Some(secret) = secret.map(|secret| range_of(secret, text)) {
            read_until = read_until.max(secret.end);
            secrets.push(secret);
        }
        read_until
    }
}
