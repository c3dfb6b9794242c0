//! The masker's tests, and its score on a corpus.
//!
//! The corpus is made up and model-labelled. Each line is one case, in which `⏎` is a line end and
//! `¦` is nothing: it breaks up a prefix, so that secret scanners stay quiet. `‹a20›` is twenty
//! random characters of the alphabet `a`, and `‹=word›` is that word. In `secrets.txt`, each `‹…›`
//! must be gone from the masked line.

use super::*;

fn masker() -> Masker {
    Masker::new(&[], &[]).unwrap()
}

struct Case {
    text: String,
    secrets: Vec<String>,
}

fn make_up(recipe: &str, random: &mut fastrand::Rng) -> String {
    const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    let (kind, size) = recipe.split_at(1);
    let alphabet = match kind {
        "=" => return size.to_owned(),
        "g" => {
            return ["h8", "h4", "h4", "h4", "h12"]
                .map(|part| make_up(part, random))
                .join("-");
        }
        "a" => LETTERS.to_owned(),
        "b" => format!("{LETTERS}+/"),
        "w" => format!("{LETTERS}_-"),
        "u" => LETTERS[26..].to_owned(),
        "d" => LETTERS[52..].to_owned(),
        "h" => "0123456789abcdef".to_owned(),
        _ => panic!("no alphabet {kind}"),
    };
    (0..size.parse().unwrap())
        .map(|_| char::from(*random.choice(alphabet.as_bytes()).unwrap()))
        .collect()
}

fn cases(corpus: &str, seed: u64) -> Vec<Case> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut cases = Vec::new();
    for line in corpus.lines() {
        let line = line.replace('⏎', "\n").replace('¦', "");
        let mut pieces = line.split('‹');
        let mut case = Case {
            text: pieces.next().unwrap().to_owned(),
            secrets: Vec::new(),
        };
        for piece in pieces {
            let (recipe, rest) = piece.split_once('›').unwrap();
            let secret = make_up(recipe, &mut random);
            case.text.extend([&secret, rest]);
            case.secrets.push(secret);
        }
        cases.push(case);
    }
    cases
}

/// Whether any four characters in a row of a secret are left, other than by chance.
fn leaks(case: &Case, masked: &str) -> bool {
    let around = case
        .secrets
        .iter()
        .fold(case.text.clone(), |text, secret| text.replace(secret, " "));
    case.secrets.iter().any(|secret| {
        let chars: Vec<char> = secret.chars().collect();
        chars
            .windows(4)
            .map(String::from_iter)
            .any(|piece| masked.contains(&piece) && !around.contains(&piece))
    })
}

const SECRETS: &str = include_str!("corpus/secrets.txt");
const ORDINARY: &str = include_str!("corpus/ordinary.txt");
/// Each line is tried with this many different random values.
const DRAWS: u64 = 10;

/// Prints each wrong result and the score, and returns the share of wrong results.
fn share_wrong(corpus: &str, is_wrong: impl Fn(&Case, &str) -> bool) -> f64 {
    let masker = masker();
    let cases: Vec<Case> = (0..DRAWS).flat_map(|seed| cases(corpus, seed)).collect();
    let masked = cases.iter().map(|case| (case, masker.all(&case.text)));
    let wrong: Vec<_> = masked
        .filter(|(case, masked)| is_wrong(case, masked))
        .collect();
    for (case, masked) in &wrong {
        println!("{:?} -> {masked:?}", case.text);
    }
    println!(
        "{} of {} wrong, from {} lines",
        wrong.len(),
        cases.len(),
        corpus.lines().count()
    );
    wrong.len() as f64 / cases.len() as f64
}

#[test]
fn the_corpus_of_secrets_is_masked() {
    assert!(share_wrong(SECRETS, leaks) <= 0.03);
}

#[test]
fn the_corpus_of_ordinary_lines_is_left_alone() {
    assert!(share_wrong(ORDINARY, |case, masked| masked != case.text) <= 0.01);
}

#[test]
fn only_the_secret_is_replaced() {
    let key = "a1B2".repeat(9);
    for (text, masked) in [
        (format!("use sk-proj-{key} now"), "use *** now"),
        (format!("密钥ghp_{key}。"), "密钥***。"),
        (format!("sk-\x1b[1m{key}"), "***"),
        (format!("/bot7000000001:{key}/getMe"), "/bot***/getMe"),
        (format!("eyJ{key}.{key}.{key}"), "***"),
        (
            format!(
                "a\n-----BEGIN RSA {0} KEY-----\n{key}\n-----END RSA {0} KEY-----\nb",
                "PRIVATE"
            ),
            "a\n***\nb",
        ),
        (
            format!("https://h.test/?token={key}&page=2"),
            "https://h.test/?token=***&page=2",
        ),
        (
            format!("API_KEY: str = \"{key}\""),
            "API_KEY: str = \"***\"",
        ),
        (
            "postgres://app:p@ss@db/app".into(),
            "postgres://app:***@db/app",
        ),
        (
            "-H 'Authorization: Bearer abc123def'".into(),
            "-H 'Authorization: Bearer ***'",
        ),
        ("DB_PASSWORD=hunter2 ok".into(), "DB_PASSWORD=*** ok"),
        (
            r#"{"apiKey": "two words", "n": 1}"#.into(),
            r#"{"apiKey": "***", "n": 1}"#,
        ),
        (
            "login --password hunter2 -v".into(),
            "login --password *** -v",
        ),
        ("curl -u me:hunter2 host".into(), "curl -u me:*** host"),
        (
            "sshpass -p hunter2 ssh -p 2222 host".into(),
            "sshpass -p *** ssh -p 2222 host",
        ),
    ] {
        assert_eq!(masker().all(&text), masked);
    }
}

#[test]
fn a_cut_never_shows_part_of_a_secret() {
    let long_value = "open sesame ".repeat(60);
    let masker = Masker::new(std::slice::from_ref(&long_value), &[]).unwrap();
    let long = format!("sk-‹a3000›\nhttps://me:‹a900›@host\npassword=\"‹a900›\"\n{long_value}");
    for case in cases(SECRETS, 0).into_iter().chain(cases(&long, 0)) {
        let text = format!("é {}\n{}", case.text, "tail ".repeat(200));
        let all = masker.all(&text);
        for most in (0..90).step_by(7) {
            assert_eq!(masker.start(&text, most), text::cut(&all, most));
        }
        for from in (0..case.text.len()).step_by(29) {
            let shown = masker.excerpt(&text, from, 40);
            assert!(
                all.contains(shown.trim_end_matches('…')),
                "{shown:?} is not in {all:?}"
            );
        }
    }
}

#[test]
fn an_excerpt_from_deep_in_a_long_key_is_masked() {
    let key = format!(
        "-----BEGIN PGP PRI¦VATE KEY BLOCK-----⏎{}-----END PGP PRI¦VATE KEY BLOCK----- after",
        "‹b64›⏎".repeat(400)
    );
    assert_eq!(
        masker().excerpt(&cases(&key, 0)[0].text, 20_000, 40),
        "*** after"
    );
}

#[test]
fn a_users_pattern_may_match_far_past_the_cut() {
    let masker = Masker::new(&[], &["<<[^>]*>>".into()]).unwrap();
    assert_eq!(
        masker.start(&format!("a <<{}>> b", "word ".repeat(9000)), 20),
        "a *** b"
    );
}

#[test]
fn a_pattern_that_does_not_compile_is_an_error() {
    assert!(Masker::new(&[], &["(".into()]).is_err());
}

#[test]
fn no_splice_of_two_cases_panics() {
    let masker = masker();
    let lines: Vec<Case> = cases(SECRETS, 0)
        .into_iter()
        .chain(cases(ORDINARY, 0))
        .collect();
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..10_000 {
        let mut text = String::new();
        for _ in 0..3 {
            let line = &random.choice(&lines).unwrap().text;
            let (head, tail) = line.split_at(line.floor_char_boundary(random.usize(..line.len())));
            text.push_str(if random.bool() { head } else { tail });
            text.push_str(
                random
                    .choice(["", "", "é", "码", "\\", "\n", "\""])
                    .unwrap(),
            );
        }
        assert!(text::units(&masker.start(&text, 100)) <= 101);
    }
}
