//! What the name of a variable, member, header or flag says about its value.

use std::sync::LazyLock;

use regex::Regex;

use super::{pattern, randomness};

/// Every name that [`meaning`] knows has one of these in it.
pub static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u:pass|pwd|secret|token|key|cred|auth|cookie|jwt|psk|salt|_pat\b|_pw\b)")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// A person may have chosen it, so it can be any word or phrase.
    Password,
    /// `api_key`, `client_secret`: nothing else goes by such a name.
    Secret,
    /// `token`, `auth`: parsers and settings use these words too.
    Token,
    /// `OPENAI_KEY`, `secret_for_ci`: only a value that looks generated counts.
    Possible,
    /// `key` alone, which is as often a hash or a UUID.
    BareKey,
    Authorization,
    Cookie,
}

/// Endings that do not change what a name means: `JWT_SECRET_PROD`.
const QUALIFIERS: &str = "prod production dev development staging stage test local live old new current value val \
    base data b raw plain plaintext string str hex v confirmation";

/// Words that make a name one for something about a secret: `token_url`.
const ABOUT: &str = "id ids name names path file dir url uri endpoint host type kind count length len size limit \
    field env var ref arn ttl expiry expires at time timeout version prefix hash digest sha checksum fingerprint \
    address index user username method mode provider algorithm alg code";

const SECRET_KEYS: &str = "api access secret private signing encryption master license account auth client shared \
    subscription";

const ORDINARY_KEYS: &str = "primary foreign sort partition range row cache idempotency dedup dedupe public pub \
    publishable object bucket storage routing lookup map group index unique issue project translation host gpg";

const ORDINARY_TOKENS: &str = "page next continuation pagination cursor sync cancel cancellation eos bos pad unk sep \
    cls mask stop start end first last max min per";

const PASSWORD_OWNERS: &str =
    "db database smtp mail user admin root redis mysql pg postgres ftp ssh proxy auth";

/// None for a name that says nothing of a secret, such as `max_tokens` or `sort_key`.
pub fn meaning(name: &str) -> Option<Meaning> {
    let lowered: Vec<String> =
        randomness::parts(name).iter().map(|part| part.to_ascii_lowercase()).collect();
    let mut words: Vec<&str> = lowered.iter().map(String::as_str).collect();
    while words
        .pop_if(|word| is_among(word, QUALIFIERS) || word.starts_with(|c: char| c.is_ascii_digit()))
        .is_some()
    {}

    let is_variable = is_upper_case(name);
    if let Some(meaning) = by_last_word(&words, is_variable) {
        return Some(meaning);
    }
    while let Some(last) = words.pop() {
        if is_among(last, ABOUT) {
            return None;
        }
        match by_last_word(&words, is_variable) {
            Some(Meaning::Password | Meaning::Secret | Meaning::Token | Meaning::Authorization) => {
                return Some(Meaning::Possible);
            }
            Some(Meaning::Possible) if is_variable => return Some(Meaning::Possible),
            _ => {}
        }
    }
    None
}

fn by_last_word(words: &[&str], is_variable: bool) -> Option<Meaning> {
    let (&last, rest) = words.split_last()?;
    let previous = rest.last().copied().unwrap_or_default();
    if ["password", "passwd", "passphrase", "passcode", "requirepass"]
        .iter()
        .any(|word| last.ends_with(word))
    {
        return Some(Meaning::Password);
    }
    if last.ends_with("secret") {
        return Some(Meaning::Secret);
    }
    if let Some(glued) = last.strip_suffix("token") {
        let kind = if glued.is_empty() { previous } else { glued };
        if is_among(kind, ORDINARY_TOKENS) {
            return None;
        }
        return Some(if is_variable && !kind.is_empty() {
            Meaning::Secret
        } else {
            Meaning::Token
        });
    }
    if let Some(glued) = last.strip_suffix("key") {
        return match if glued.is_empty() { previous } else { glued } {
            "" if !is_variable => Some(Meaning::BareKey),
            kind if is_among(kind, SECRET_KEYS) => Some(Meaning::Secret),
            "storage" if is_variable => Some(Meaning::Possible),
            kind if is_among(kind, ORDINARY_KEYS) => None,
            _ => Some(Meaning::Possible),
        };
    }
    match last {
        "pass" | "pwd" | "pw" if is_among(previous, PASSWORD_OWNERS) => Some(Meaning::Password),
        "pass" | "pwd" | "pw" if is_variable && !previous.is_empty() => Some(Meaning::Password),
        // Test runners print `PASS: name`, and a shell's `PWD` is a folder.
        "pass" | "pwd" if is_variable => None,
        "pass" | "pwd" | "auth" | "credential" | "credentials" | "creds" | "jwt" => {
            Some(Meaning::Token)
        }
        "psk" => Some(Meaning::Password),
        "passwords" | "secrets" => Some(Meaning::Token),
        "keys" if is_among(previous, SECRET_KEYS) => Some(Meaning::Token),
        "tokens" | "pat" | "salt" | "sshpass" => Some(Meaning::Possible),
        "authorization" => Some(Meaning::Authorization),
        "cookie" | "cookies" => Some(Meaning::Cookie),
        _ => None,
    }
}

/// Whether a name is for something about a secret, such as its id or its expiry.
pub fn is_about_secret(name: &str) -> bool {
    randomness::parts(name).last().is_some_and(|word| is_among(word, ABOUT))
}

/// Whether a name is written as environment variables are.
pub fn is_upper_case(name: &str) -> bool {
    !name.contains(|c: char| c.is_ascii_lowercase())
}

pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}
