//! The answers that the OTLP specification asks for, in the protocol of the request.

use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use prost::Message;
use serde_json::json;
use spanwatch_model::Signal;

use super::headers::Protocol;
use super::refusal::Refusal;
use crate::wire::otlp::proto;

const PARTLY: &str = "some records could not be decoded";

/// A request that was kept.
#[derive(Clone, Copy)]
pub struct Accepted {
    pub signal: Signal,
    /// How many of its records could not be read.
    pub rejected: u64,
}

pub fn accepted(protocol: Protocol, accepted: Accepted) -> Response {
    let Accepted { signal, rejected } = accepted;
    let partial_success = (rejected > 0)
        .then(|| proto::PartialSuccess { rejected: rejected as i64, error_message: PARTLY.into() });
    let message = proto::Response { partial_success }.encode_to_vec();
    let counter = match signal {
        Signal::Traces => "rejectedSpans",
        Signal::Logs => "rejectedLogRecords",
        Signal::Metrics => "rejectedDataPoints",
    };
    match protocol {
        Protocol::Grpc => {
            let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
            let trailers = HeaderMap::from_iter([(
                header::HeaderName::from_static("grpc-status"),
                HeaderValue::from(0),
            )]);
            let body = Full::new(Bytes::from(framed)).with_trailers(async { Some(Ok(trailers)) });
            typed(StatusCode::OK, "application/grpc", Body::new(body))
        }
        Protocol::Json if rejected == 0 => typed(StatusCode::OK, "application/json", "{}"),
        Protocol::Json => {
            let body =
                json!({"partialSuccess": {counter: rejected.to_string(), "errorMessage": PARTLY}});
            typed(StatusCode::OK, "application/json", body.to_string())
        }
        Protocol::Protobuf | Protocol::Unknown => {
            typed(StatusCode::OK, "application/x-protobuf", message)
        }
    }
}

pub fn refused(protocol: Protocol, refusal: &Refusal) -> Response {
    let code = refusal.grpc_code();
    let message = refusal.message.clone();
    let mut response = match protocol {
        Protocol::Grpc => {
            // The header is percent-encoded ASCII, and a message can quote the input.
            let message: String = message
                .chars()
                .filter(|&c| c == ' ' || (c.is_ascii_graphic() && c != '%'))
                .collect();
            let status = [("grpc-status", code.to_string()), ("grpc-message", message)];
            (status, typed(StatusCode::OK, "application/grpc", Body::empty())).into_response()
        }
        Protocol::Protobuf => typed(
            refusal.status,
            "application/x-protobuf",
            proto::RpcStatus { code, message }.encode_to_vec(),
        ),
        Protocol::Json | Protocol::Unknown => typed(
            refusal.status,
            "application/json",
            json!({"code": code, "message": message}).to_string(),
        ),
    };
    let advice = match refusal.status {
        StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
        StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
        StatusCode::METHOD_NOT_ALLOWED => Some((header::ALLOW, "POST")),
        _ => None,
    };
    if let Some((name, value)) = advice {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub fn typed(status: StatusCode, content_type: &'static str, body: impl Into<Body>) -> Response {
    (status, [(header::CONTENT_TYPE, content_type)], body.into()).into_response()
}
