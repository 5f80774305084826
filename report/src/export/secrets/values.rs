//! Whether the value of a name is a secret, as opposed to code, prose or a placeholder.

use std::sync::LazyLock;

use regex::Regex;

use super::names::{Meaning, is_among};
use super::randomness::{is_made_of_words, is_random, parts};
use super::{names, pattern};

/// How sure the syntax around a value makes it that the value is data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// In quotes, in an element, or after `NAME=`.
    Literal,
    /// A whole line such as `name: value`: a setting, or a field with its type.
    Setting,
    /// It may as well be a variable or the next word of a sentence.
    Loose,
    /// It is near the name, as a call's argument is, and may have nothing to do with it.
    Nearby,
}

/// Types, keywords and states, which follow a secret's name all the time.
const KEYWORDS: &str = "true false null none nil undefined yes no on off string str text bytes bool boolean int \
    integer number float double object any unknown never void char varchar value self this await new required \
    optional invalid missing expired empty unset hidden default enabled disabled ok error read write prompt input \
    inherit pass passwd password secret token key base64 sha1 sha256 sha512 oauth2 bytes32 uint32 uint64 uint256 \
    int32 int64 uint8array argon2 argon2id pbkdf2 ed25519 bcrypt";

/// Words that a sentence about a password has, and a passphrase seldom does.
const PROSE: &str = "a an the is are was be to of for in on if or and not no must should can cannot with from your \
    this that it too use used password passphrase";

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)
        ^\$(?:[A-Z_][A-Z0-9_]*|[0-9]|env:\w+)(?:$|[/:.,\-$\\])     # $NAME
        | \$[{(] | \{\{ | \#\{ | \{[\w.\[\]!]*(?:\}|$)             # a template's hole
        | %[+\#]?[sdvqrw](?:$|[\ \\,:/%)]) | ^%\w+%$ | ^%\(\w+\)   # a format's hole
        | ^<[\w%=\ ./|-]+> | ^__\w+__$ | ^@\w+@$
        | \*\*\* | \.\.\.$ | (?i:xxxx|x{3}$|redacted|\[masked\])",
    )
});

static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)^\$[a-z_]|^your|your[-_]|[-_]here$|placeholder|example|dummy|^replace|^insert")
});

/// A path or a URL. A secret within a URL is found by its own rule.
static LOCATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[.~]{0,2}/|[A-Za-z]:\\|[a-z][a-z0-9+.-]*://|arn:)"));

/// The start of a call, an index, a generic type or a path to a member.
static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u)^(?:[&*!@$\[\]]*[A-Za-z_]\w*(?:!?[(\[<{]|(?:[?!]?\.|::|->)[A-Za-z_$\#])|&?[(\[<])",
    )
});

pub fn is_secret(value: &str, meaning: Meaning, syntax: Syntax) -> bool {
    if value.len() < 4
        || is_placeholder(value)
        || is_among(value, KEYWORDS)
        || is_prose(value)
        || is_location(value)
    {
        return false;
    }
    if value.contains(' ') {
        return is_secret_phrase(value, meaning, syntax);
    }
    if meaning == Meaning::BareKey {
        let is_hash = value.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        let has_both_cases =
            !names::is_upper_case(value) && value.contains(|c: char| c.is_ascii_uppercase());
        return !is_hash && has_both_cases && is_random(value, 20);
    }
    if is_random(value, 16) {
        return true;
    }
    if meaning == Meaning::Possible || syntax == Syntax::Nearby || is_name_of_secret(value) {
        return false;
    }
    if value.bytes().all(|byte| byte.is_ascii_digit()) {
        return if meaning == Meaning::Password {
            syntax != Syntax::Loose
        } else {
            value.len() >= 12
        };
    }
    if meaning != Meaning::Password && is_reference(value) {
        return false;
    }
    if value.len() >= 6 && is_mixed(value) {
        // `colon_token: Colon2` and `key = key_v2` are code.
        let may_be_name = meaning == Meaning::Token || value.contains('_');
        return !(syntax == Syntax::Loose && may_be_name && is_made_of_words(value));
    }
    match (meaning, syntax) {
        (Meaning::Password, Syntax::Literal) => {
            value.starts_with(char::is_alphanumeric) || is_random(value, 6)
        }
        (Meaning::Secret, Syntax::Literal) => {
            value.len() >= 8 && value.starts_with(char::is_alphanumeric)
        }
        (Meaning::Password, Syntax::Setting)
            if value.chars().all(|c| c.is_lowercase() || c == '-') =>
        {
            true
        }
        (_, Syntax::Literal | Syntax::Setting) => is_random(value, 12),
        _ => false,
    }
}

/// Whether a value stands for a secret that is kept elsewhere, or was taken out.
pub fn is_placeholder(value: &str) -> bool {
    if value.starts_with("${") {
        return true;
    }
    let is_marked = PLACEHOLDER.is_match(value) || value.ends_with('…');
    (is_marked && !is_random(value, 16)) || (STAND_IN.is_match(value) && is_made_of_words(value))
}

/// Whether a value without quotes is code. A generated password can have a dot or a bracket in it
/// too.
pub fn is_expression(value: &str) -> bool {
    let has_odd_symbol = value.trim_start_matches('@').contains(['@', '#', '%', '^', '~']);
    let has_code_punctuation = value.contains(['.', ',', '_', ':', '"', '\'']);
    let joined = if has_code_punctuation {
        value.to_owned()
    } else {
        value.replace(['(', ')', '[', ']'], "")
    };
    let is_generated = is_random(&joined, 16) && is_mixed(value);
    EXPRESSION.is_match(value) && !has_odd_symbol && !is_generated
}

fn is_secret_phrase(phrase: &str, meaning: Meaning, syntax: Syntax) -> bool {
    let is_chosen = matches!(meaning, Meaning::Password | Meaning::Secret);
    let words: Vec<&str> = phrase.split(' ').collect();
    if !is_chosen
        || matches!(syntax, Syntax::Loose | Syntax::Nearby)
        || !phrase.starts_with(char::is_alphanumeric)
    {
        return false;
    }
    if words.iter().any(|word| is_expression(word) || matches!(*word, "=" | "|" | "+" | "?")) {
        return false;
    }
    if words.iter().any(|word| is_random(word, 12)) {
        return true;
    }
    if words.iter().any(|word| is_prose(word) || is_among(word, KEYWORDS)) {
        return false;
    }
    let is_plain =
        words.iter().all(|word| word.chars().all(|c| c.is_lowercase() || c.is_ascii_digit()));
    let is_long_enough =
        syntax == Syntax::Literal || (meaning == Meaning::Password && words.len() >= 3);
    (is_plain && is_long_enough) || words.iter().any(|word| word.len() >= 6 && is_mixed(word))
}

/// Letters together with digits, or with a symbol that no name has.
fn is_mixed(value: &str) -> bool {
    let inner = value.trim_matches(|c: char| !c.is_alphanumeric());
    let has_digit = inner.contains(|c: char| c.is_ascii_digit());
    inner.contains(char::is_alphabetic)
        && (has_digit || inner.contains(['!', '@', '#', '%', '^', '&', '*', '$']))
}

/// `GITHUB_TOKEN` or `oauth2Token`: it says where the secret is.
fn is_name_of_secret(value: &str) -> bool {
    let is_identifier = value.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_variable = names::is_upper_case(value) && value.contains('_');
    let ends_as_name = parts(value).len() > 1
        && value.ends_with(char::is_alphabetic)
        && value.starts_with(char::is_lowercase)
        && names::meaning(value).is_some();
    is_identifier && (is_variable || ends_as_name)
}

/// `0x0017`, `projects/shop/secrets/db` or `google.auth.Credentials`.
fn is_reference(value: &str) -> bool {
    value.starts_with("0x") || (value.contains(['/', '.', '[']) && is_made_of_words(value))
}

/// Whether a word shows that a sentence is being written, and not a command or a passphrase.
pub fn is_prose(word: &str) -> bool {
    is_among(word, PROSE)
}

/// Base64 can start with a slash too, but has no words in it.
fn is_location(value: &str) -> bool {
    let is_base64 = value.starts_with('/') && !value.contains('.') && is_random(value, 16);
    LOCATION.is_match(value) && !is_base64
}
