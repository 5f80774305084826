//! Secrets that need no name: vendors' keys, [private keys](private_keys), and passwords in URLs
//! and on well-known command lines.

use std::sync::LazyLock;

use leakguard::{Kind, Redactor};
use regex::bytes::Regex;

use super::names::Meaning;
use super::randomness::{is_made_of_words, is_random};
use super::values::Syntax;
use super::{Secret, private_keys, values};

/// Addresses and other personal data are left alone: they are what a debugger often needs to see.
static VENDORS: LazyLock<Redactor> = LazyLock::new(|| {
    Redactor::only(&[
        Kind::AwsAccessKey,
        Kind::GitHubToken,
        Kind::SlackToken,
        Kind::StripeKey,
        Kind::GoogleApiKey,
        Kind::OpenAiKey,
        Kind::TelegramToken,
        Kind::DiscordToken,
    ])
});

/// The starts of keys that `leakguard` does not know.
const PREFIXES: &str = r"sk-ant-|sk_|gl(?:pat|ptt|rt|dt)-|glsa_|glc_|npm_|pypi-|hf_|gsk_|xai-|pplx-|r8_|nvapi-|tvly-|pcsk_|whsec_|do[opr]_v1_|lsv2_|SG\.|ya29\.|GOCSPX-|xapp-|xoxe[.-]|shp(?:at|ca|pa|ss)_|sq0(?:atp|csp)-|lin_api_|ntn_|sbp_|sb_secret_|sntry[su]_|dckr_pat_|hv[sb]\.|dp\.(?:pt|st)\.|pul-|PMAK-|ATATT3|NRAK-|tskey-|figd_|pscale_(?:tkn|pw)_|rubygems_|xkeysib-|AGE-SECRET-KEY-";

/// The argument of an option: in quotes, or up to the next space.
const ARGUMENT: &str = r#"(?:'([^'\n]+)'|"([^"\n\\]+)"|([^\s"'\\`-][^\s"'\\`]*))"#;

/// The secret is the one group of the pattern that takes part in a match, if it passes the test.
struct Rule {
    pattern: Regex,
    test: fn(&str) -> bool,
}

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let rule = |source: &str, test| Rule { pattern: byte_pattern(source), test };
    let option = |programs: &str, option: &str| {
        format!(r"\b(?:{programs})\b(?:[ \t][^\n|;&\\]{{0,160}}?)? {option}{ARGUMENT}")
    };
    vec![
        rule(&format!(r"\b((?:{PREFIXES})[\w-]{{20,}}(?:\.[\w-]{{6,}})*=*)"), |key| {
            !is_made_of_words(key)
        }),
        // A JWT, even if it was cut short. `leakguard` takes quadratic time over text that repeats
        // a JWT's start.
        rule(r"\b(eyJ[\w-]{8,}\.[\w.-]{8,}[\w-])", |token| is_random(token, 12)),
        rule(r"(?i)\bbearer +([\w.~+/=-]{12,})", |token| is_random(token, 12)),
        rule(r"\bBasic ([A-Za-z0-9+/]{16,}=*)", |token| is_random(token, 16)),
        rule(r#"://[^\s/:@"'\\]*:([^\s/"'\\]{1,256})@[\w\[$\{]"#, is_password),
        rule(r#"://[^\s/:@"'\\]*:([A-Za-z+][\w+/=]{15,256})@\w"#, |password| {
            is_random(password, 16)
        }),
        rule(r"://([\w-]{16,})(?::[\w-]*)?@\w", |token| is_random(token, 16)),
        rule(
            r"(?i)[?&](?:sig|signature|x-amz-signature|x-goog-signature)=([\w%+/=-]{16,})",
            |sig| is_random(sig, 16),
        ),
        rule(r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]+)", |path| {
            is_random(path, 16)
        }),
        rule(r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]+)", |token| is_random(token, 16)),
        rule(
            r#"\bcurl\b(?:[^\n]|\\\n){0,200}? (?:-u ?|--user[ =])["']?[^\s:"']*:([^\s"'\\`]+)"#,
            is_password,
        ),
        rule(&option("mysql|mysqldump|mysqladmin|mariadb|mariadb-dump", "-p"), is_password),
        rule(
            &option(
                "(?:docker|podman|az|oc|registry) login|mongo|mongosh|mongodump|mongorestore",
                "-p +",
            ),
            is_password,
        ),
        rule(&format!(r"\bsshpass +-p *{ARGUMENT}"), is_password),
        rule(&option("redis-cli", "-a +"), is_password),
        rule(
            &format!(
                r"\becho +(?:-n +)?{ARGUMENT} *\|[^\n|]{{0,160}}?--(?:password-stdin|with-token)"
            ),
            is_password,
        ),
        rule(r#"\bcurl\b[^\n]{0,200}? -b +["']?[\w-]+=([^\s;"'\\`]+)"#, |cookie| {
            is_random(cookie, 12)
        }),
        // Each back end has its own name for the header that holds its key.
        rule(r#"OTLP_(?:[A-Z]+_)?HEADERS["']? ?[=:] ?["']?[\w-]+=([^\s"'\\]+)"#, |headers| {
            is_random(headers, 16)
        }),
        rule(
            r#""(?i:value)": ?"([^"\\]+)",\s*"(?i:name|key)": ?"\w*(?:PASSWORD|SECRET|TOKEN|API_KEY)""#,
            is_password,
        ),
        rule(r"(?i)\bidentified (?:with \w+ )?by '([^'\n]+)'", is_password),
    ]
});

pub fn find(text: &str) -> Vec<Secret> {
    let mut secrets = private_keys::find(text);
    for found in VENDORS.find(text) {
        let key = &text[found.start..found.end];
        // `sk-` also starts names such as `sk-spinner-double-bounce`.
        let is_name = found.kind == Kind::OpenAiKey && is_made_of_words(key);
        if !is_name && !is_filler(key) {
            secrets.push(Secret::at(found.start..found.end));
        }
    }
    for rule in RULES.iter() {
        for groups in rule.pattern.captures_iter(text.as_bytes()) {
            let Some(group) = groups.iter().skip(1).flatten().next() else { continue };
            if text.get(group.range()).is_some_and(|value| !is_filler(value) && (rule.test)(value))
            {
                secrets.push(Secret::at(group.range()));
            }
        }
    }
    secrets
}

/// `ghp_xxxxxxxx`, as documentation writes a key.
fn is_filler(key: &str) -> bool {
    key.ends_with("xxxxxxxx") || key.ends_with("XXXXXXXX")
}

fn is_password(value: &str) -> bool {
    values::is_secret(value, Meaning::Password, Syntax::Literal)
}

/// Without Unicode classes a pattern is much quicker to build.
fn byte_pattern(source: &str) -> Regex {
    Regex::new(&format!("(?-u){source}")).expect("the pattern is valid")
}
