//! The secret parts of values that have a structure of their own: `Authorization` and `Cookie`.

use std::ops::Range;

use super::names::{Meaning, is_among};
use super::values::Syntax;
use super::{literals, values};

const SCHEMES: &str = "bearer basic token apikey api-key key bot negotiate ntlm oauth ssws";
const COOKIE_ATTRIBUTES: &str = "path domain expires max-age samesite priority";

/// The value, or what follows its scheme, if that is a secret.
pub fn credentials(value: &str, meaning: Meaning, syntax: Syntax) -> Option<Range<usize>> {
    if let Some((scheme, rest)) = value.split_once(' ') {
        let is_known = is_among(scheme, SCHEMES);
        if is_known
            || meaning == Meaning::Authorization
                && !values::is_secret(scheme, Meaning::Token, Syntax::Nearby)
        {
            let start = scheme.len() + 1;
            // Schemes such as `Digest` and AWS's have a list of parameters.
            let has_parameters = literals::word(rest).trim_end_matches('=').contains('=');
            let token = if has_parameters { rest } else { literals::word(rest) };
            let syntax = if is_known { Syntax::Loose } else { Syntax::Nearby };
            let is_secret = |word| {
                !values::is_expression(word) && values::is_secret(word, Meaning::Token, syntax)
            };
            return token.split([' ', '"']).any(is_secret).then_some(start..start + token.len());
        }
    }
    if meaning == Meaning::Authorization {
        let token = literals::word(value);
        let is_secret =
            !values::is_expression(token) && values::is_secret(token, Meaning::Token, syntax);
        return is_secret.then_some(0..token.len());
    }
    values::is_secret(value, meaning, syntax).then_some(0..value.len())
}

/// The values in `theme=dark; session=…` that could identify someone.
pub fn cookies(header: &str, syntax: Syntax) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    let mut start = 0;
    for cookie in header.split(';') {
        let (name, offset, syntax) = match cookie.split_once('=') {
            Some((name, _)) => (name.trim(), name.len() + 1, syntax),
            None => ("", 0, Syntax::Nearby),
        };
        let value = literals::word(&cookie[offset..]);
        let is_cookie = !name.contains([' ', '(']) && !is_among(name, COOKIE_ATTRIBUTES);
        if is_cookie
            && !values::is_expression(value)
            && values::is_secret(value, Meaning::Token, syntax)
        {
            secrets.push(start + offset..start + offset + value.len());
        }
        start += cookie.len() + 1;
    }
    secrets
}
