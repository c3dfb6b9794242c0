//! Each of NATS's ways to log in, and TLS. No error may show a secret.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;

use super::*;

const CHECK: &str = "oc-nats sub --check";

#[track_caller]
fn is_refused(world: &World, line: &str, words: &str, secret: &str) {
    let done = world.run(line).ends(1, words);
    assert!(!done.err.contains(secret), "{}", done.err);
}

#[test]
fn a_setting_that_is_wrong_is_named_and_never_quoted() {
    let mut world = World::new();
    world.run("oc-nats pub").ends(1, "NATS_URL is not set");
    for url in [
        "http://u:hunter2@127.0.0.1:1",
        "nats://u:hunter2/x@127.0.0.1:1",
        "nats://u:hunter2,x@127.0.0.1:1",
    ] {
        world.set("NATS_URL", url);
        is_refused(&world, CHECK, "NATS_URL is not valid", "hunter2");
    }
    world.set("NATS_URL", &world.telegram.url.replace("http", "nats"));
    is_refused(
        &world,
        &format!("NATS_CREDS=SUAhunter2 {CHECK}"),
        "NATS_CREDS names no file",
        "hunter2",
    );
    world.write("odd.creds", "hunter2");
    is_refused(
        &world,
        &format!("NATS_CREDS=odd.creds {CHECK}"),
        "correct NATS_CREDS",
        "hunter2",
    );
    world
        .run(&format!("NATS_KEY=odd.creds {CHECK}"))
        .ends(1, "set both");
    world
        .run("OC_HOST='a b' oc-nats pub")
        .ends(1, "set OC_HOST");
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn a_password_or_a_token_comes_from_the_url_and_is_masked_in_the_feed() {
    for (authorization, login) in [
        (
            r#"user: me, password: "plain/words@here""#,
            "me:plain%2Fwords%40here",
        ),
        (r#"token: "plain/words@here""#, "plain%2Fwords%40here"),
    ] {
        let broker = Broker::start(&format!("authorization {{ {authorization} }}"));
        let mut world = broker.machine("alpha");
        world.set(
            "NATS_URL",
            &format!("nats://{login}X@127.0.0.1:{}", broker.port),
        );
        for line in ["oc-nats pub", "oc-nats sub"] {
            is_refused(&world, line, "the login was refused", "words");
        }
        world.set(
            "NATS_URL",
            &format!("nats://{login}@127.0.0.1:{}", broker.port),
        );
        publish(
            &world,
            &[with(
                said("one"),
                json!({"text": "It is plain/words@here now."}),
            )],
        );
        let text = &texts(&world.records(SUB))[0];
        assert!(
            text.starts_with("It is ") && !text.contains("words"),
            "{text}"
        );
    }
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn tls_needs_a_certificate_that_is_trusted_and_is_never_left_out() {
    let pem = |name: &str| format!("{PROJECT}/tests/fixtures/tls/{name}.pem");
    let tls = format!(
        "tls {{ cert_file: {:?}, key_file: {:?} }}",
        pem("signed"),
        pem("key")
    );
    let broker = Broker::start(&tls);
    let mut world = broker.machine("alpha");
    world.set("NATS_URL", &format!("tls://127.0.0.1:{}", broker.port));
    world.run("oc-nats pub").ends(1, "NATS_CA");
    world.set("NATS_CA", &pem("authority"));
    publish(&world, &[said("one")]);
    assert_eq!(texts(&world.records(SUB)), ["one"]);

    let plain = Broker::start("");
    world.set("NATS_URL", &format!("tls://127.0.0.1:{}", plain.port));
    world.run(CHECK).ends(1, "TLS");
}

/// A key in NATS's format, made from a seed that guards nothing.
struct Nkey {
    role: char,
    seed: [u8; 32],
}

const BASE32: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

fn prefix_byte(letter: char) -> u8 {
    (letter as u8 - b'A') << 3
}

/// Base32 of the bytes and their CRC-16/XMODEM.
fn encode_key(mut bytes: Vec<u8>) -> String {
    let mut crc: u16 = 0;
    for &byte in &bytes {
        crc ^= u16::from(byte) << 8;
        for _ in 0..8 {
            crc = if crc & 0x8000 == 0 {
                crc << 1
            } else {
                (crc << 1) ^ 0x1021
            };
        }
    }
    bytes.extend(crc.to_le_bytes());
    let bits: String = bytes.iter().map(|byte| format!("{byte:08b}")).collect();
    let letter = |group: &[u8]| {
        let padded = format!("{:0<5}", str::from_utf8(group).unwrap());
        char::from(BASE32[usize::from_str_radix(&padded, 2).unwrap()])
    };
    bits.as_bytes().chunks(5).map(letter).collect()
}

impl Nkey {
    fn new(role: char, number: u8) -> Nkey {
        Nkey {
            role,
            seed: [number; 32],
        }
    }

    fn pair(&self) -> Ed25519KeyPair {
        Ed25519KeyPair::from_seed_unchecked(&self.seed).unwrap()
    }

    fn public(&self) -> String {
        encode_key([&[prefix_byte(self.role)], self.pair().public_key().as_ref()].concat())
    }

    fn secret(&self) -> String {
        let role = prefix_byte(self.role);
        encode_key([&[prefix_byte('S') | (role >> 5), role << 3][..], &self.seed].concat())
    }

    fn certify(&self, subject: &Nkey, claims: Value) -> String {
        let header = json!({"typ": "JWT", "alg": "ed25519-nkey"});
        let claims = with(claims, json!({"version": 2}));
        let body = json!({"iat": 1, "iss": self.public(), "sub": subject.public(), "nats": claims});
        let signed = [header, body]
            .map(|part| BASE64.encode(part.to_string()))
            .join(".");
        format!(
            "{signed}.{}",
            BASE64.encode(self.pair().sign(signed.as_bytes()))
        )
    }
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn nats_creds_takes_a_creds_file_or_a_seed_however_it_was_saved() {
    let [operator, system, account, user] =
        [('O', 1), ('A', 2), ('A', 3), ('U', 4)].map(|(role, n)| Nkey::new(role, n));
    let unlimited = json!({"subs": -1, "data": -1, "payload": -1});
    let limits = with(
        unlimited.clone(),
        json!({"conn": -1, "disk_storage": -1, "mem_storage": -1, "streams": -1, "consumer": -1}),
    );
    let with_operator = format!(
        "operator: {:?}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload: {{ {}: {:?}, {}: {:?} }}",
        operator.certify(&operator, json!({"type": "operator"})),
        system.public(),
        system.public(),
        operator.certify(&system, json!({"type": "account"})),
        account.public(),
        operator.certify(&account, json!({"type": "account", "limits": limits})),
    );
    let creds = format!(
        "-----BEGIN NATS USER JWT-----\n{}\n------END NATS USER JWT------\n\n\
         -----BEGIN USER NKEY SEED-----\n{}\n------END USER NKEY SEED------",
        account.certify(&user, with(unlimited, json!({"type": "user"}))),
        user.secret()
    );
    let with_nkey = format!("authorization {{ users: [{{ nkey: {} }}] }}", user.public());
    for (config, file) in [(with_operator, creds), (with_nkey, user.secret())] {
        let broker = Broker::start(&config);
        let mut world = broker.machine("alpha");
        world.run(CHECK).ends(1, "the login was refused");
        world.set("NATS_CREDS", "~/oc.creds");
        let another = Nkey::new('U', 5).secret();
        world.write("oc.creds", file.replace(&user.secret(), &another));
        is_refused(&world, CHECK, "the login was refused", &another);
        world.write(
            "oc.creds",
            format!("\u{feff}{}", file.replace('\n', "\r\n")),
        );
        publish(&world, &[said("one")]);
        assert_eq!(texts(&world.records(SUB)), ["one"]);
    }
}
