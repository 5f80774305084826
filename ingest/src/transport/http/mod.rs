//! The HTTP client.

pub(crate) mod tls;
