//! Where requests are forwarded to, and what is sent there.

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Request, Uri, header};
use bytes::Bytes;
use http_body_util::Full;
use spanwatch_model::Signal;

use super::route::Route;

/// In characters, of what a back end says.
const LONGEST_QUOTE: usize = 300;
/// Shorter words of a header or query are names and settings, such as `Bearer` and `gzip`.
const SHORTEST_KEY: usize = 7;

/// An OTLP endpoint. Its query and headers can hold keys, so only [`Destination::name`] is ever
/// shown.
#[derive(Clone)]
pub struct Destination {
    pub(super) origin: String,
    /// Without a last slash.
    path: String,
    /// With its question mark, or empty.
    query: String,
    /// Set if the path names one signal, as a per-signal endpoint does.
    only: Option<Signal>,
    headers: HeaderMap,
}

/// A request that is ready to be sent, as often as it takes.
pub struct Outgoing {
    pub signal: Signal,
    pub body: Bytes,
    pub grpc: bool,
    url: String,
    headers: HeaderMap,
}

/// None of these quotes the URL or the headers.
#[derive(Debug, thiserror::Error)]
pub enum DestinationError {
    #[error("the URL must look like http://host:4318 or https://host/path")]
    NotAUrl,
    #[error("the URL holds credentials. Put an Authorization header in SPANWATCH_FORWARD_HEADERS")]
    HasCredentials,
    #[error("SPANWATCH_FORWARD_HEADERS must look like name=value,name=value")]
    BadHeaders,
}

impl Destination {
    /// `headers` is written like `OTEL_EXPORTER_OTLP_HEADERS`.
    pub fn new(url: &str, headers: &str) -> Result<Destination, DestinationError> {
        let url: Uri = url.parse().map_err(|_| DestinationError::NotAUrl)?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) =
            (url.scheme_str(), url.authority())
        else {
            return Err(DestinationError::NotAUrl);
        };
        if authority.as_str().contains('@') {
            return Err(DestinationError::HasCredentials);
        }
        let path = url.path().trim_end_matches('/');
        let signals = [Signal::Traces, Signal::Logs, Signal::Metrics];
        Ok(Destination {
            origin: format!("{scheme}://{authority}"),
            path: path.to_owned(),
            query: url.query().map(|query| format!("?{query}")).unwrap_or_default(),
            only: signals
                .into_iter()
                .find(|signal| path.ends_with(&format!("/v1/{}", signal.name()))),
            headers: parse_headers(headers).ok_or(DestinationError::BadHeaders)?,
        })
    }

    pub fn name(&self) -> String {
        format!("{}{}", self.origin, self.path)
    }

    /// None for a signal that this endpoint does not take. `headers` are those of the request that
    /// may travel on.
    pub(super) fn outgoing(
        &self,
        head: &Parts,
        route: &Route,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Option<Outgoing> {
        let signal = route.signal;
        if self.only.is_some_and(|only| only != signal) {
            return None;
        }
        let url = if route.grpc {
            format!("{}{}", self.origin, head.uri.path())
        } else if self.only.is_some() {
            format!("{}{}", self.name(), self.query)
        } else {
            format!("{}/v1/{}{}", self.name(), signal.name(), self.query)
        };
        headers.extend(self.headers.clone());
        if route.grpc {
            headers.insert(header::TE, HeaderValue::from_static("trailers"));
        }
        Some(Outgoing { signal, body, grpc: route.grpc, url, headers })
    }
}

fn parse_headers(text: &str) -> Option<HeaderMap> {
    let header = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        let value: Vec<u8> = percent_encoding::percent_decode_str(value.trim()).collect();
        Some((HeaderName::try_from(name.trim()).ok()?, HeaderValue::try_from(value).ok()?))
    };
    text.split(',').filter(|pair| !pair.trim().is_empty()).map(header).collect()
}

impl Outgoing {
    pub fn request(&self) -> axum::http::Result<Request<Full<Bytes>>> {
        let mut request = Request::post(&self.url).body(Full::new(self.body.clone()))?;
        *request.headers_mut() = self.headers.clone();
        Ok(request)
    }

    pub fn size(&self) -> usize {
        let headers = self.headers.iter().map(|(name, value)| name.as_str().len() + value.len());
        // The fixed part keeps a queue of empty requests bounded too.
        2048 + self.url.len() + headers.sum::<usize>() + self.body.len()
    }

    /// What a back end said about this request, as one short line without the keys that the request
    /// carried.
    pub fn quotable(&self, said: &str) -> String {
        let query = self.url.split_once('?').map_or("", |(_, query)| query);
        let decoded_query = percent_encoding::percent_decode_str(query).decode_utf8_lossy();
        let mut sources = vec![query, &*decoded_query];
        sources.extend(self.headers.values().filter_map(|value| value.to_str().ok()));

        let mut said = said.replace(char::is_control, " ");
        for word in sources.iter().flat_map(|source| source.split([' ', '&', '=', ';', ','])) {
            if word.len() >= SHORTEST_KEY {
                said = said.replace(word, "(hidden)");
            }
        }
        said.trim().chars().take(LONGEST_QUOTE).collect()
    }
}
