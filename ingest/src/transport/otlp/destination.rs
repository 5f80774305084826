//! Where requests are forwarded to, and the one attempt at sending one there.

use std::io;
use std::time::Duration;

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri, header};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustls::{ClientConfig, RootCertStore};
use spanwatch_model::Signal;

use super::route::Route;
use super::verdict::{LARGEST_ANSWER, Verdict};

const ATTEMPT: Duration = Duration::from_secs(30);
/// In characters, of what a back end says.
const LONGEST_QUOTE: usize = 300;
/// Shorter words of a header or query are names and settings, such as `Bearer` and `gzip`.
const SHORTEST_KEY: usize = 7;

/// An OTLP endpoint. Its query and headers can hold keys, so only [`Destination::name`] is ever
/// shown.
#[derive(Clone)]
pub struct Destination {
    origin: String,
    /// Without a last slash.
    path: String,
    /// With its question mark, or empty.
    query: String,
    /// Set if the path names one signal, as a per-signal endpoint does.
    only: Option<Signal>,
    headers: HeaderMap,
}

/// A request that is ready to be sent, as often as it takes.
pub struct Parcel {
    pub signal: Signal,
    pub body: Bytes,
    grpc: bool,
    url: String,
    headers: HeaderMap,
}

/// Follows no redirect and uses no proxy, so data goes only where the user sent it.
pub struct Courier {
    http: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    grpc: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
}

impl Destination {
    /// `headers` is written like `OTEL_EXPORTER_OTLP_HEADERS`. An error quotes neither argument.
    pub fn new(url: &str, headers: &str) -> Result<Destination, &'static str> {
        const NOT_A_URL: &str = "the URL must look like http://host:4318 or https://host/path";
        let url: Uri = url.parse().map_err(|_| NOT_A_URL)?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) =
            (url.scheme_str(), url.authority())
        else {
            return Err(NOT_A_URL);
        };
        if authority.as_str().contains('@') {
            return Err(
                "the URL holds credentials. Put an Authorization header in SPANWATCH_FORWARD_HEADERS",
            );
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
            headers: parse_headers(headers)
                .ok_or("SPANWATCH_FORWARD_HEADERS must look like name=value,name=value")?,
        })
    }

    pub fn name(&self) -> String {
        format!("{}{}", self.origin, self.path)
    }

    /// None for a signal that this endpoint does not take. `headers` are those of the request that
    /// may travel on.
    pub(super) fn parcel(
        &self,
        head: &Parts,
        route: &Route,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Option<Parcel> {
        let (name, query, signal) = (self.name(), &self.query, route.signal);
        let url = match self.only {
            Some(only) if only != signal => return None,
            _ if route.grpc => format!("{}{}", self.origin, head.uri.path()),
            Some(_) => format!("{name}{query}"),
            None => format!("{name}/v1/{}{query}", signal.name()),
        };
        headers.extend(self.headers.clone());
        if route.grpc {
            headers.insert(header::TE, HeaderValue::from_static("trailers"));
        }
        Some(Parcel { signal, body, grpc: route.grpc, url, headers })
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

impl Parcel {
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

impl Courier {
    /// https trusts the system's certificates, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR`
    /// name.
    pub fn new(destination: &Destination) -> io::Result<Courier> {
        let tls =
            ClientConfig::builder_with_provider(crate::transport::http::tls::provider().into());
        let tls = tls.with_safe_default_protocol_versions().map_err(io::Error::other)?;
        let tls = if destination.origin.starts_with("https") {
            tls.with_native_roots()?.with_no_client_auth()
        } else {
            tls.with_root_certificates(RootCertStore::empty()).with_no_client_auth()
        };
        let connector =
            || HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
        let client = || Client::builder(TokioExecutor::new());
        Ok(Courier {
            http: client().build(connector().enable_http1().build()),
            grpc: client().http2_only(true).build(connector().enable_http2().build()),
        })
    }

    pub async fn send(&self, parcel: &Parcel) -> Verdict {
        match tokio::time::timeout(ATTEMPT, self.attempt(parcel)).await {
            Ok(verdict) => verdict,
            Err(_) => Verdict::retry(format!("no answer in {} seconds", ATTEMPT.as_secs())),
        }
    }

    async fn attempt(&self, parcel: &Parcel) -> Verdict {
        let request = Request::builder()
            .method(Method::POST)
            .uri(&parcel.url)
            .body(Full::new(parcel.body.clone()));
        let mut request = match request {
            Ok(request) => request,
            Err(error) => return Verdict::Refused(error.to_string()),
        };
        *request.headers_mut() = parcel.headers.clone();
        let client = if parcel.grpc { &self.grpc } else { &self.http };
        let (head, body) = match client.request(request).await {
            Ok(response) => response.into_parts(),
            Err(error) => return Verdict::retry(root_cause(&error)),
        };
        let body = Limited::new(body, LARGEST_ANSWER).collect().await.ok();
        if parcel.grpc { Verdict::of_grpc(&head, body) } else { Verdict::of_http(&head, body) }
    }
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
