//! What a back end's answer means for a forwarded request, by the OTLP specification.
//!
//! The text of a refusal is never kept, since a back end may quote the key that it was given.

use std::time::{Duration, SystemTime};

use axum::http::response::Parts;
use axum::http::{HeaderMap, header};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use bytes::Bytes;
use http_body_util::Collected;
use prost::Message;

use super::body;
use super::headers::header_text;
use super::inflate::Compression;
use super::limits::{Limits, Memory};
use crate::wire::json::{self, Raw};
use crate::wire::otlp::proto::{PartialSuccess, Response};

pub const LARGEST_ANSWER: usize = 4 << 20;

const RETRIED_HTTP: [u16; 4] = [429, 502, 503, 504];
/// `CANCELLED`, `DEADLINE_EXCEEDED`, `ABORTED`, `OUT_OF_RANGE`, `UNAVAILABLE` and `DATA_LOSS`.
const RETRIED_GRPC: [u8; 6] = [1, 4, 10, 11, 14, 15];
/// It is retried only if the back end says when.
const RESOURCE_EXHAUSTED: u8 = 8;

pub enum Verdict {
    /// Some records may still have been rejected. Those are never sent again.
    Accepted(PartialSuccess),
    /// `pause` is the wait that the back end asked for.
    Retry {
        cause: String,
        pause: Option<Duration>,
    },
    Refused(String),
}

/// The part of `google.rpc.Status` that can hold a [`RetryInfo`].
#[derive(Message)]
struct StatusDetails {
    #[prost(message, repeated, tag = "3")]
    details: Vec<Any>,
}

#[derive(Message)]
struct Any {
    #[prost(string, tag = "1")]
    type_url: String,
    #[prost(bytes, tag = "2")]
    value: Vec<u8>,
}

#[derive(Message)]
struct RetryInfo {
    #[prost(message, optional, tag = "1")]
    retry_delay: Option<Delay>,
}

#[derive(Message)]
struct Delay {
    #[prost(int64, tag = "1")]
    seconds: i64,
    #[prost(int32, tag = "2")]
    nanos: i32,
}

impl Verdict {
    pub fn retry(cause: impl Into<String>) -> Verdict {
        Verdict::Retry { cause: cause.into(), pause: None }
    }

    /// `body` is None if it could not be read to its end.
    pub fn of_http(head: &Parts, body: Option<Collected<Bytes>>) -> Verdict {
        if let Some(failure) = http_failure(head) {
            return failure;
        }
        let partial = body.and_then(|body| http_partial_success(&head.headers, body.to_bytes()));
        Verdict::Accepted(partial.unwrap_or_default())
    }

    pub fn of_grpc(head: &Parts, body: Option<Collected<Bytes>>) -> Verdict {
        if let Some(failure) = http_failure(head) {
            return failure;
        }
        let Some(body) = body else { return Verdict::retry("the answer was cut off") };
        // An answer with no message has its status among the headers.
        let trailers = body.trailers().unwrap_or(&head.headers);
        let Ok(code) = header_text(trailers, "grpc-status").parse::<u8>() else {
            return Verdict::Refused("the answer is not gRPC".into());
        };
        if code == 0 {
            return Verdict::Accepted(
                grpc_partial_success(&head.headers, body.to_bytes()).unwrap_or_default(),
            );
        }
        let cause = format!("gRPC status {code}");
        let pause = retry_info(trailers);
        if RETRIED_GRPC.contains(&code) || (code == RESOURCE_EXHAUSTED && pause.is_some()) {
            return Verdict::Retry { cause, pause };
        }
        Verdict::Refused(cause)
    }
}

fn http_failure(head: &Parts) -> Option<Verdict> {
    let status = head.status;
    if status.is_success() {
        None
    } else if RETRIED_HTTP.contains(&status.as_u16()) {
        Some(Verdict::Retry {
            cause: status.to_string(),
            pause: retry_after(&head.headers, SystemTime::now()),
        })
    } else if status.is_redirection() {
        Some(Verdict::Refused(format!("{status}, and redirects are not followed")))
    } else {
        Some(Verdict::Refused(status.to_string()))
    }
}

/// The header holds seconds or a date.
fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let value = headers.get(header::RETRY_AFTER)?.to_str().ok()?;
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    httpdate::parse_http_date(value).ok()?.duration_since(now).ok()
}

fn retry_info(trailers: &HeaderMap) -> Option<Duration> {
    // gRPC allows base64 with or without padding.
    let encoded = trailers.get("grpc-status-details-bin")?.to_str().ok()?.trim_end_matches('=');
    let status = StatusDetails::decode(&*BASE64_STANDARD_NO_PAD.decode(encoded).ok()?).ok()?;
    let detail =
        status.details.iter().find(|detail| detail.type_url.ends_with("/google.rpc.RetryInfo"))?;
    let delay = RetryInfo::decode(&*detail.value).ok()?.retry_delay.unwrap_or_default();
    Some(Duration::new(delay.seconds.try_into().unwrap_or(0), delay.nanos.try_into().unwrap_or(0)))
}

fn http_partial_success(headers: &HeaderMap, body: Bytes) -> Option<PartialSuccess> {
    let body = inflated(body, Compression::of(headers, "content-encoding").ok()?)?;
    if !header_text(headers, "content-type").starts_with("application/json") {
        return Response::decode(body).ok()?.partial_success;
    }
    let text = json::text(&body);
    let partial = Raw::of(&text).get("partialSuccess");
    let rejected = partial.get("rejectedSpans").or(partial.get("rejectedLogRecords"));
    let rejected = rejected.or(partial.get("rejectedDataPoints")).i64().unwrap_or(0);
    Some(PartialSuccess { rejected, error_message: partial.get("errorMessage").text().into() })
}

fn grpc_partial_success(headers: &HeaderMap, body: Bytes) -> Option<PartialSuccess> {
    let (message, compression) =
        body::unframe(body, Compression::of(headers, "grpc-encoding").ok()?).ok()?;
    Response::decode(inflated(message, compression)?).ok()?.partial_success
}

fn inflated(body: Bytes, compression: Option<Compression>) -> Option<Bytes> {
    let Some(compression) = compression else { return Some(body) };
    let limits = Limits { body: LARGEST_ANSWER, ..Limits::default() };
    let mut share = Memory::new(limits.memory).share();
    compression.inflate(&body, &limits, &mut share).ok().map(Bytes::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:49:30 GMT").unwrap();
        for (value, seconds) in [
            ("4", Some(4)),
            ("Sun, 06 Nov 1994 08:49:37 GMT", Some(7)),
            ("Sunday, 06-Nov-94 08:49:37 GMT", Some(7)),
            ("Sun Nov  6 08:49:37 1994", Some(7)),
            ("Sun, 06 Nov 1994 08:49:00 GMT", None),
            ("soon", None),
        ] {
            let headers = HeaderMap::from_iter([(header::RETRY_AFTER, value.parse().unwrap())]);
            assert_eq!(retry_after(&headers, now), seconds.map(Duration::from_secs), "{value}");
        }
    }
}
