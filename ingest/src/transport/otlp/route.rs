//! What a request's head says: its signal and encoding, or the mistake in the exporter's settings.

use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use spanwatch_model::Signal;

use super::headers::Protocol;
use super::inflate::Compression;
use super::refusal::Refusal;
use crate::wire::otlp::{DecodeError, Wire};

/// Each signal, and how its path ends over HTTP and over gRPC.
const SIGNALS: [(Signal, &str, &str); 3] = [
    (Signal::Traces, "/v1/traces", ".TraceService/Export"),
    (Signal::Logs, "/v1/logs", ".LogsService/Export"),
    (Signal::Metrics, "/v1/metrics", ".MetricsService/Export"),
];

#[derive(Clone, Copy)]
pub struct Route {
    pub signal: Signal,
    pub wire: Wire,
    pub grpc: bool,
    pub compression: Option<Compression>,
}

impl Route {
    pub fn of(head: &Parts) -> Result<Route, Refusal> {
        // Matching the end also takes a doubled `/v1/traces/v1/traces`, and Langfuse's
        // `/api/public/otel/v1/traces`.
        let path = head.uri.path().trim_end_matches('/');
        let Some(&(signal, ..)) =
            SIGNALS.iter().find(|(_, http, grpc)| path.ends_with(http) || path.ends_with(grpc))
        else {
            let fix = "the path must end in /v1/traces, /v1/logs or /v1/metrics. \
                       OTEL_EXPORTER_OTLP_ENDPOINT adds that; \
                       a per-signal endpoint must include it";
            return Err(Refusal::new(StatusCode::NOT_FOUND, fix));
        };
        if head.method != Method::POST {
            return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "OTLP is sent with POST"));
        }
        let protocol = Protocol::of(head);
        if protocol == Protocol::Unknown {
            let fix = "the content type must be application/x-protobuf or application/json. \
                       Set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf";
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, fix));
        }
        let grpc = protocol == Protocol::Grpc;
        let compression = Compression::of(
            &head.headers,
            if grpc { "grpc-encoding" } else { "content-encoding" },
        )?;
        Ok(Route {
            signal,
            wire: if protocol == Protocol::Json { Wire::Json } else { Wire::Protobuf },
            grpc,
            compression,
        })
    }

    pub fn undecodable(&self, body: &[u8], error: &DecodeError) -> Refusal {
        if let DecodeError::TooMany(_) = error {
            return Refusal::batch_too_large(error);
        }
        let message = if body.starts_with(b"\x1f\x8b") {
            "the body is gzip, but has no Content-Encoding: gzip".to_owned()
        } else if body.starts_with(b"\x28\xb5\x2f\xfd") {
            "the body is zstd, but has no Content-Encoding: zstd".to_owned()
        } else if self.wire == Wire::Json {
            let error = error.to_string();
            format!("the body is not OTLP JSON ({})", &error[..error.floor_char_boundary(120)])
        } else if body.starts_with(b"{") {
            "the body is JSON, but its content type says protobuf".to_owned()
        } else {
            format!("the body is not an OTLP protobuf message ({error})")
        };
        Refusal::new(StatusCode::BAD_REQUEST, message)
    }
}
