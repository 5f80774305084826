//! What `--listen` names.

use std::net::{SocketAddr, ToSocketAddrs};

/// A name such as `localhost` can stand for several addresses.
#[derive(Clone)]
pub struct Addresses(pub Vec<SocketAddr>);

#[derive(Debug, thiserror::Error)]
#[error("{0}; write it like 127.0.0.1:4318")]
pub struct BadAddress(std::io::Error);

impl Addresses {
    pub fn parse(text: &str) -> Result<Addresses, BadAddress> {
        let resolved = text.to_socket_addrs().map_err(BadAddress)?;
        let mut addresses: Vec<SocketAddr> = resolved.collect();
        addresses.dedup();
        Ok(Addresses(addresses))
    }
}

pub fn listed(addresses: &[SocketAddr]) -> String {
    addresses.iter().map(SocketAddr::to_string).collect::<Vec<_>>().join(", ")
}
