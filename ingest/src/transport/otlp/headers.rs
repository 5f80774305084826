//! What a message's headers say about its sender and its protocol.

use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};

use super::refusal::Refusal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Grpc,
    Protobuf,
    Json,
    Unknown,
}

impl Protocol {
    pub fn of(head: &Parts) -> Protocol {
        match header_text(&head.headers, "content-type")
            .split(';')
            .next()
            .unwrap_or_default()
            .trim()
        {
            "application/grpc" | "application/grpc+proto" => Protocol::Grpc,
            "application/x-protobuf" | "application/protobuf" => Protocol::Protobuf,
            "application/json" => Protocol::Json,
            _ => Protocol::Unknown,
        }
    }
}

/// Any web page can post to loopback. Browsers name the page in these headers, and exporters never
/// send them.
pub fn refuse_web_pages(head: &Parts) -> Result<(), Refusal> {
    if head.headers.contains_key(header::ORIGIN) || head.headers.contains_key("sec-fetch-site") {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "requests from web pages are not accepted",
        ));
    }
    Ok(())
}

/// In lower case. Empty if there is no such header.
pub fn header_text(headers: &HeaderMap, name: &str) -> String {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_ascii_lowercase()
}
