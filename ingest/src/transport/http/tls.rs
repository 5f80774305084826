//! The cryptography and the trust store of every https connection.

use std::io;

use hyper_rustls::ConfigBuilderExt;
use rustls::{ClientConfig, RootCertStore};

/// Trusts the system's certificates, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name. They
/// are loaded only for an https `origin`, so that plain http works on a system that has none.
pub fn config(origin: &str) -> io::Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(provider().into())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?;
    let builder = if origin.starts_with("https:") {
        builder.with_native_roots()?
    } else {
        builder.with_root_certificates(RootCertStore::empty())
    };
    Ok(builder.with_no_client_auth())
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but aws-lc adds a long C build"
)]
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
