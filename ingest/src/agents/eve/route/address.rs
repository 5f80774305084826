//! The one server that an attachment talks to, and what its refusals mean.

use std::io::{self, Read};
use std::net::IpAddr;
use std::time::Duration;

use crate::api::is_plain_name;
use crate::transport::http::{self, Body, Client, Response, Uri};
use crate::wire::json::Raw;

/// The environment variable that holds the bearer token.
pub const TOKEN_VARIABLE: &str = "SPANWATCH_EVE_TOKEN";
const ROUTE: &str = "/eve/v1/session/";
const CONNECT_TIME: Duration = Duration::from_secs(5);
const POST_TIME: Duration = Duration::from_secs(30);
const LONGEST_REFUSAL: u64 = 64 << 10;

/// A session on an eve server. It has no `Debug`, since it holds the token.
#[derive(Clone)]
pub struct Address {
    /// Everything before the session's id. Nothing that a server sends can change it.
    base: String,
    pub(super) session: String,
    /// The value of the header of that name.
    authorization: Option<String>,
    client: Client,
}

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The server accepted the connection and said nothing.
    #[error("the server does not answer")]
    Silent,
    /// The server turned the request down without acting on it, and is likely to take it soon.
    #[error("{0}")]
    NotReady(String),
    /// It may pass.
    #[error("{0}")]
    Temporary(String),
    #[error("{0}")]
    Permanent(String),
}

/// None of these repeats the whole URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum AddressError {
    #[error("the URL is not valid: {0}")]
    Invalid(String),
    #[error("the URL names no server")]
    NoServer,
    #[error("the URL holds a user name; put a bearer token in {TOKEN_VARIABLE} instead")]
    UserName,
    #[error(
        "the URL names no session; write it like {origin}{ROUTE}SESSION_ID\n  \
         eve does not list its sessions. `spanwatch summary --json APP_FOLDER` has the ids of a \
         dev server's."
    )]
    NoSession { origin: String },
    #[error("{TOKEN_VARIABLE} would cross the network unencrypted; use https, or unset it")]
    Unencrypted,
    #[error("cannot make a client for the URL: {0}")]
    Client(#[from] io::Error),
}

impl Address {
    pub fn parse(url: &str, token: Option<&str>) -> Result<Address, AddressError> {
        let uri = url.parse::<Uri>().map_err(|error| AddressError::Invalid(error.to_string()))?;
        let (Some(scheme), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
            return Err(AddressError::NoServer);
        };
        if authority.as_str().contains('@') {
            return Err(AddressError::UserName);
        }
        let origin = format!("{scheme}://{authority}");
        let Some((prefix, session)) = split_at_session(uri.path()) else {
            return Err(AddressError::NoSession { origin });
        };
        let token = token.map(str::trim).filter(|token| !token.is_empty());
        if token.is_some() && scheme == "http" && !is_loopback(authority.host()) {
            return Err(AddressError::Unencrypted);
        }
        Ok(Address {
            base: format!("{origin}{prefix}{ROUTE}"),
            session: session.into(),
            authorization: token.map(|token| format!("Bearer {token}")),
            client: Client::new(&origin, CONNECT_TIME)?,
        })
    }

    /// Another session on the same server. None for an id that could lead elsewhere.
    pub(super) fn sibling(&self, session: &str) -> Option<Address> {
        if !is_plain_name(session) {
            return None;
        }
        Some(Address { session: session.into(), ..self.clone() })
    }

    pub fn name(&self) -> String {
        format!("{}{}", self.base, self.session)
    }

    /// Opens the stream at a stored line. Reading it fails once `limit` has passed.
    pub(super) fn open(
        &self,
        line: u64,
        follow: bool,
        limit: Duration,
    ) -> Result<Response<Body>, Refusal> {
        let url = format!(
            "{}/stream?startIndex={line}{}",
            self.name(),
            if follow { "" } else { "&follow=false" }
        );
        self.accepted(self.client.get(&url, &self.headers(), limit))
    }

    /// Sends JSON to the session, once.
    pub(super) fn post(&self, json: &str) -> Result<(), Refusal> {
        let mut headers = self.headers();
        headers.push(("content-type", "application/json"));
        self.accepted(self.client.post(&self.name(), &headers, json.as_bytes(), POST_TIME))?;
        Ok(())
    }

    fn headers(&self) -> Vec<(&str, &str)> {
        match &self.authorization {
            Some(value) => vec![("authorization", value)],
            None => Vec::new(),
        }
    }

    fn accepted(
        &self,
        result: Result<Response<Body>, http::Error>,
    ) -> Result<Response<Body>, Refusal> {
        match result {
            Ok(response) if response.status().is_success() => Ok(response),
            Ok(response) => Err(self.refusal(response)),
            Err(http::Error::TimedOut(_)) => Err(Refusal::Silent),
            Err(http::Error::Invalid(_)) => {
                Err(Refusal::Permanent(format!("{TOKEN_VARIABLE} cannot be sent as a header")))
            }
            Err(error) => Err(Refusal::Temporary(format!("cannot connect: {error}"))),
        }
    }

    fn refusal(&self, response: Response<Body>) -> Refusal {
        let status = response.status().as_u16();
        let not_ready = |cause: &str| Refusal::NotReady(format!("{cause} (HTTP {status})"));
        let lasting = |cause: &str| Refusal::Permanent(format!("{cause} (HTTP {status})"));
        let passing = |cause: &str| Refusal::Temporary(format!("{cause} (HTTP {status})"));
        match status {
            300..=399 => lasting("the server redirects, which is not followed; give the final URL"),
            401 | 403 if self.authorization.is_some() => {
                lasting(&format!("the server refused the token in {TOKEN_VARIABLE}"))
            }
            401 | 403 => lasting(&format!("the server wants a bearer token; set {TOKEN_VARIABLE}")),
            404 => passing("the server does not know this session"),
            409 => match error_code(response).as_str() {
                "session_stranded" => {
                    lasting("another version of eve made this session, so it cannot go on")
                }
                "session_not_active" => not_ready("the session is not active"),
                _ => not_ready("the session is not ready"),
            },
            425 => not_ready("the session is not ready"),
            410 => lasting("the session has expired"),
            503 => passing("the server does not know this session, or is not ready"),
            408 | 429 | 500.. => passing("the server cannot answer now"),
            _ => lasting("the server refused the request"),
        }
    }
}

/// `/app/eve/v1/session/s1/stream` gives `/app` and `s1`.
fn split_at_session(path: &str) -> Option<(&str, &str)> {
    let (prefix, rest) = path.trim_end_matches('/').split_once(ROUTE)?;
    let session = rest.strip_suffix("/stream").unwrap_or(rest);
    if is_plain_name(session) { Some((prefix, session)) } else { None }
}

/// Empty if the body names none.
fn error_code(response: Response<Body>) -> String {
    let mut body = String::new();
    response.into_body().take(LONGEST_REFUSAL).read_to_string(&mut body).ok();
    Raw::of(&body).get("code").text().into_owned()
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(url: &str, token: Option<&str>) -> Result<String, String> {
        Address::parse(url, token).map(|address| address.name()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_session_is_named_with_or_without_its_stream() {
        for rest in ["", "/", "/stream", "/stream?startIndex=5"] {
            let url = format!("http://127.0.0.1:2000/app/eve/v1/session/s_1{rest}");
            assert_eq!(name(&url, None).unwrap(), "http://127.0.0.1:2000/app/eve/v1/session/s_1");
        }
        assert!(name("http://127.0.0.1:2000", None).unwrap_err().contains("names no session"));
    }

    #[test]
    fn secrets_stay_out_of_plain_http_and_of_messages() {
        assert!(
            name("http://app.invalid/eve/v1/session/s", Some("t"))
                .unwrap_err()
                .contains("unencrypted")
        );
        assert!(name("http://[::1]:2000/eve/v1/session/s", Some("t")).is_ok());
        assert!(
            !name("http://me:hunter2@localhost/eve/v1/session/s", None)
                .unwrap_err()
                .contains("hunter2")
        );
    }
}
