//! Sends a request, for a caller that runs on tokio.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::{Request, Response};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustls::ClientConfig;

#[derive(Clone)]
pub struct AsyncClient(Client<HttpsConnector<HttpConnector>, Full<Bytes>>);

#[derive(Clone, Copy)]
pub enum Version {
    Http1,
    /// Also without TLS, as gRPC needs.
    Http2,
}

/// Why a request has no answer. A status of any kind is an answer. No message quotes the URL or a
/// header.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The URL or a header cannot be written in HTTP.
    #[error("{0}")]
    Invalid(#[from] hyper::http::Error),
    /// No connection was made, so nothing was sent.
    #[error("{0}")]
    Connect(String),
    /// The connection broke, or the answer is not HTTP. The server may have acted on the request.
    #[error("{0}")]
    Broken(String),
    #[error("no answer in {} seconds", .0.as_secs())]
    TimedOut(Duration),
}

impl AsyncClient {
    pub fn new(tls: ClientConfig, version: Version, connect_time: Option<Duration>) -> AsyncClient {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_connect_timeout(connect_time);
        let https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        let mut builder = Client::builder(TokioExecutor::new());
        AsyncClient(match version {
            Version::Http1 => builder.build(https.enable_http1().wrap_connector(tcp)),
            Version::Http2 => {
                builder.http2_only(true).build(https.enable_http2().wrap_connector(tcp))
            }
        })
    }

    /// Returns once the answer's head is in.
    pub async fn send(&self, request: Request<Full<Bytes>>) -> Result<Response<Incoming>, Error> {
        self.0.request(request).await.map_err(|error| {
            let cause = root_cause(&error);
            if error.is_connect() { Error::Connect(cause) } else { Error::Broken(cause) }
        })
    }
}

/// hyper's own messages only say in which layer an error arose.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
