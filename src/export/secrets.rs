//! Finds secrets in text: by the shapes that `leakguard` knows, and by the names that they are given.

use std::ops::Range;
use std::sync::LazyLock;

use leakguard::{Kind, Redactor};
use regex::Regex;

pub const MASK: &str = "[masked]";

/// Names that end in one of these hold a secret. `max_tokens` and `token_count` do not.
const SECRET_NAME: &str = r"(?:pass(?:word|wd|phrase)|[_-]p(?:ass|wd)|secret|token|credentials?|authorization|cookie|(?:api|access|secret|private|signing|encryption|master|license|account|auth)[_.-]?key(?:[_-]?base)?)";

/// Addresses and other personal data are left alone: they are what a debugger often needs to see.
static SHAPES: LazyLock<Redactor> = LazyLock::new(|| {
    use Kind::*;
    Redactor::only(&[
        Jwt,
        AwsAccessKey,
        UrlCredentials,
        GitHubToken,
        SlackToken,
        StripeKey,
        GoogleApiKey,
        OpenAiKey,
        PrivateKey,
        AzureConnectionString,
        TelegramToken,
        DiscordToken,
    ])
});

/// In each, the secret is the one group that takes part in the match.
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let value = r#"(?:\\?"([^"\n]{4,}?)\\?"|'([^'\n]{4,})'|(?:(?:bearer|basic|token) +)?([^\s"'\\&;,<>(){}\[\]$][^\s"'\\&]{3,}))"#;
    let patterns = [
        format!(r#"(?i-u:{SECRET_NAME})\\?["']?\]?[ \t]*(?::=|=>|[=:])[ \t]*(?i){value}"#),
        format!(r"--[a-z-]*(?i-u:{SECRET_NAME}) +{value}"),
        r"(?i-u:\bbearer) +([A-Za-z0-9._~+/=-]{16,})".to_owned(),
        r#"(?-u:\bcurl\b)[^\n]{0,200}? (?:-u|--user) +["']?[^\s:]+:([^\s"']+)"#.to_owned(),
        r"(?-u:\b)((?:sk-ant-|glpat-|npm_|pypi-|hf_|gsk_|xai-|whsec_|dop_v1_|lsv2_|SG\.)[A-Za-z0-9_.-]{20,})"
            .to_owned(),
        r"hooks\.slack\.com/services/([A-Za-z0-9/]+)".to_owned(),
        // A key that was cut short has no last line, and a file that was read has line numbers.
        r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|\z))".to_owned(),
    ];
    patterns.iter().map(|pattern| Regex::new(pattern).expect("the pattern is valid")).collect()
});

/// The text with each secret replaced, and how many there were.
pub fn mask(text: &str) -> (String, usize) {
    let shaped = SHAPES.find(text).into_iter().map(|found| found.start..found.end);
    let matches = PATTERNS.iter().flat_map(|pattern| pattern.captures_iter(text));
    let named = matches.filter_map(|groups| Some(groups.iter().skip(1).flatten().next()?.range()));
    let mut secrets: Vec<Range<usize>> = shaped.chain(named).collect();
    secrets.sort_by_key(|secret| secret.start);

    let (mut masked, mut count, mut copied) = (String::new(), 0, 0);
    for secret in secrets {
        if secret.start >= copied {
            masked.extend([&text[copied..secret.start], MASK]);
            count += 1;
        }
        copied = copied.max(secret.end);
    }
    (masked + &text[copied..], count)
}

/// Whether a JSON member with this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(?i-u:{SECRET_NAME})$")).expect("the pattern is valid"));
    NAME.is_match(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_their_surroundings_stay() {
        let filler = "a1B2".repeat(9);
        let cases = [
            (format!("key ghp_{filler} here"), "key [masked] here"),
            (format!("sk-ant-api03-{filler}"), "[masked]"),
            (format!("-H 'Authorization: Bearer {filler}' x"), "-H 'Authorization: Bearer [masked]' x"),
            ("DB_PASSWORD=hunter2 make".into(), "DB_PASSWORD=[masked] make"),
            (r#"{"api_key": "two words", "n": 1}"#.into(), r#"{"api_key": "[masked]", "n": 1}"#),
            ("login --password hunter2 -v".into(), "login --password [masked] -v"),
            ("curl -s -u me:hunter2 localhost".into(), "curl -s -u me:[masked] localhost"),
            ("postgres://me:hunter2@db/app".into(), "postgres://[masked]@db/app"),
            ("1 -----BEGIN RSA PRIVATE KEY-----\n2 MIIE\n3 cut sh".into(), "1 [masked]"),
        ];
        for (text, expected) in cases {
            assert_eq!(mask(&text), (expected.to_owned(), 1));
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        let text = "max_tokens=4096 PWD=/home/dev TOKEN=$TOKEN dev@example.com 127.0.0.1 the password is wrong 密码";
        assert_eq!(mask(text), (text.to_owned(), 0));
    }
}
