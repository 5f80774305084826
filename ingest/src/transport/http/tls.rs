//! The cryptography of every https connection.

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but aws-lc adds a long C build"
)]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
