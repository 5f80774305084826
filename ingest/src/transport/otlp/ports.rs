//! Takes a port only if nobody else has it, on any address.
//!
//! Systems let two programs share a port on different addresses. If a collector has `0.0.0.0:4318`
//! and we took `[::1]:4318`, we would get what exporters send to `localhost`.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};

use tokio::net::TcpSocket;

#[derive(Default)]
pub struct Bound {
    /// Each with the address that it got.
    pub listeners: Vec<(SocketAddr, TcpListener)>,
    /// A port that is taken is here once, with the first of its addresses.
    pub failed: Vec<(SocketAddr, io::Error)>,
}

pub fn bind(addresses: &[SocketAddr]) -> Bound {
    // A name can resolve to one address twice, and our own listener must not pass for somebody
    // else's.
    let mut by_port: Vec<Vec<SocketAddr>> = Vec::new();
    for &address in addresses {
        match by_port.iter_mut().find(|group| group[0].port() == address.port()) {
            Some(group) if group.contains(&address) => {}
            Some(group) => group.push(address),
            None => by_port.push(vec![address]),
        }
    }

    let mut all = Bound::default();
    for group in by_port {
        match bind_port(&group) {
            Some(bound) => {
                all.listeners.extend(bound.listeners);
                all.failed.extend(bound.failed);
            }
            None => all.failed.push((group[0], ErrorKind::AddrInUse.into())),
        }
    }
    all
}

/// Whether another socket has this port.
///
/// On Linux, a listener on any address stands in the way of a wildcard. On macOS, `SO_REUSEADDR`
/// lets a wildcard and a specific address bind beside each other, so each address that `localhost`
/// can reach is tried by itself.
pub fn is_port_taken(port: u16) -> bool {
    let addresses: [IpAddr; 4] = [
        Ipv4Addr::UNSPECIFIED.into(),
        Ipv6Addr::UNSPECIFIED.into(),
        Ipv4Addr::LOCALHOST.into(),
        Ipv6Addr::LOCALHOST.into(),
    ];
    addresses
        .into_iter()
        .any(|ip| probe((ip, port).into()).is_err_and(|error| error.kind() == ErrorKind::AddrInUse))
}

/// The addresses share one port. None if somebody else has it.
fn bind_port(addresses: &[SocketAddr]) -> Option<Bound> {
    if is_port_taken(addresses[0].port()) {
        return None;
    }
    let mut bound = Bound::default();
    for &address in addresses {
        match listen(address) {
            Ok(listener) => bound.listeners.push(listener),
            Err(error) if error.kind() == ErrorKind::AddrInUse => return None,
            Err(error) => bound.failed.push((address, error)),
        }
    }
    Some(bound)
}

fn listen(address: SocketAddr) -> io::Result<(SocketAddr, TcpListener)> {
    let listener = TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    Ok((listener.local_addr()?, listener))
}

/// Binds and lets go. The socket never listens, so nothing can connect to it.
fn probe(address: SocketAddr) -> io::Result<()> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    // Otherwise the connections of a viewer that has just ended would count as a holder for a
    // minute.
    socket.set_reuseaddr(true)?;
    socket.bind(address)
}
