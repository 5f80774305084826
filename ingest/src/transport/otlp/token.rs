//! The bearer token. It has no `Debug` or `Display`, so it cannot be printed by accident.

use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use subtle::ConstantTimeEq;

use super::refusal::Refusal;

#[derive(Clone)]
pub struct Token(String);

/// It ends a sentence that starts "the token".
#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("is empty")]
    Empty,
    #[error("may hold only letters, digits and -._~+/=")]
    BadCharacter,
}

impl Token {
    pub fn new(text: &str) -> Result<Token, TokenError> {
        let text = text.trim_start_matches('\u{feff}').trim();
        // RFC 6750's alphabet, which also passes through OTEL_EXPORTER_OTLP_HEADERS as it is.
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._~+/=".contains(c);
        if text.is_empty() {
            return Err(TokenError::Empty);
        }
        if !text.chars().all(is_allowed) {
            return Err(TokenError::BadCharacter);
        }
        Ok(Token(text.to_owned()))
    }

    /// The value of `OTEL_EXPORTER_OTLP_HEADERS` that presents this token.
    pub fn as_exporter_headers(&self) -> String {
        format!("Authorization=Bearer%20{}", self.0)
    }

    pub(super) fn check(&self, head: &Parts) -> Result<(), Refusal> {
        let presented = head.headers.get_all(header::AUTHORIZATION);
        if presented.iter().any(|value| self.is_presented_by(value)) {
            return Ok(());
        }
        let fix = "the bearer token is missing or wrong. \
                   Set OTEL_EXPORTER_OTLP_HEADERS to Authorization=Bearer TOKEN";
        Err(Refusal::new(StatusCode::UNAUTHORIZED, fix))
    }

    pub(super) fn occurs_in(&self, value: &HeaderValue) -> bool {
        memchr::memmem::find(value.as_bytes(), self.0.as_bytes()).is_some()
    }

    fn is_presented_by(&self, value: &HeaderValue) -> bool {
        let value = value.to_str().unwrap_or_default();
        // Header variables are percent-encoded, and not every exporter decodes them.
        let Some((scheme, given)) = value.split_once(' ').or_else(|| value.split_once("%20"))
        else {
            return false;
        };
        scheme.eq_ignore_ascii_case("bearer")
            && given.trim().as_bytes().ct_eq(self.0.as_bytes()).into()
    }
}
