//! Who listens on an address, and whether an agent may be wired to it.

use std::net::SocketAddr;
use std::time::Duration;

use spanwatch_ingest::transport::otlp::{DEFAULT_ADDRESSES, Identity};

use super::endpoint::{Export, reachable};
use crate::cli::Addresses;
use crate::hooks::socket::running_viewer;

const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub enum Listener {
    Spanwatch(Identity),
    Other,
    Nobody,
}

/// The receiver that an agent is to be wired to.
pub struct Target {
    /// The first is the one that is used.
    pub addresses: Vec<SocketAddr>,
    pub listener: Listener,
    /// Whether it is known to be this user's viewer. Anybody's program can claim to be spanwatch
    /// over TCP.
    pub is_own: bool,
}

/// Asks with one GET, which a receiver neither counts nor keeps.
pub fn probe(address: SocketAddr) -> Listener {
    let config =
        ureq::Agent::config_builder().proxy(None).max_redirects(0).timeout_global(Some(PATIENCE));
    let config = config.timeout_connect(Some(PATIENCE / 2));
    match ureq::Agent::from(config.build())
        .get(format!("http://{address}{}", Identity::PATH))
        .call()
    {
        Ok(mut answer) => {
            let body =
                answer.body_mut().with_config().limit(4096).read_to_vec().unwrap_or_default();
            serde_json::from_slice(&body).map_or(Listener::Other, Listener::Spanwatch)
        }
        // Whatever else went wrong, what counts is whether a connection can be made.
        Err(_) if std::net::TcpStream::connect_timeout(&address, PATIENCE / 2).is_ok() => {
            Listener::Other
        }
        Err(_) => Listener::Nobody,
    }
}

/// Where the running viewer takes OTLP. Empty if there is none, or it has no port.
pub fn viewer_addresses() -> Vec<SocketAddr> {
    running_viewer().into_iter().flat_map(|viewer| viewer.otlp).map(reachable).collect()
}

impl Target {
    /// The address that was asked for, or else the running viewer's, or else the default.
    pub fn find(asked: Option<&Addresses>) -> Target {
        let own = viewer_addresses();
        let mut asked: Vec<SocketAddr> =
            asked.iter().flat_map(|asked| &asked.0).copied().map(reachable).collect();
        let is_meant =
            |address: &SocketAddr| asked.iter().any(|it| it == address || it.port() == 0);
        if !own.is_empty() && (asked.is_empty() || own.iter().any(is_meant)) {
            return Target::own(&own);
        }
        if asked.is_empty() {
            asked.push(DEFAULT_ADDRESSES[0]);
        }
        Target { listener: probe(asked[0]), addresses: asked, is_own: false }
    }

    /// A viewer of this user's that listens on these addresses.
    pub fn own(addresses: &[SocketAddr]) -> Target {
        let addresses: Vec<SocketAddr> = addresses.iter().copied().map(reachable).collect();
        Target {
            listener: addresses.first().map_or(Listener::Other, |&first| probe(first)),
            addresses,
            is_own: true,
        }
    }

    pub fn needs_token(&self) -> bool {
        matches!(self.listener, Listener::Spanwatch(identity) if identity.needs_token)
    }

    /// The address to wire a program to, or why its OTLP settings must be left as they are.
    /// `from_setup` is where `spanwatch setup` once pointed it.
    pub fn claim(
        &self,
        program: &str,
        exports: &[Export],
        from_setup: Option<SocketAddr>,
    ) -> Result<SocketAddr, String> {
        // While nobody listens, an endpoint with our port may as well be the user's own collector.
        let confirmed =
            self.addresses.iter().filter(|_| matches!(self.listener, Listener::Spanwatch(_)));
        let ours: Vec<SocketAddr> = confirmed.copied().chain(from_setup).collect();
        let mut foreign = exports
            .iter()
            .filter(|export| export.endpoint.as_ref().is_none_or(|to| !to.reaches(&ours)));
        if let Some(export) =
            foreign.clone().find(|export| export.endpoint.is_some()).or_else(|| foreign.next())
        {
            let mut why = format!(
                "{program} already exports ({}), so its OTLP settings are left untouched.",
                export.cause
            );
            let is_our_port =
                export.endpoint.as_ref().is_some_and(|endpoint| endpoint.reaches(&self.addresses));
            if is_our_port && matches!(self.listener, Listener::Nobody) {
                why += "\n  If that is meant for spanwatch, start the viewer first.";
            }
            if let Some(line) = export.forward_line() {
                why += &format!(
                    "\n  To feed both, point the endpoint at the viewer, and start the viewer with:\n    {line}"
                );
            }
            return Err(why);
        }
        match (self.addresses.first(), self.listener) {
            (Some(address), Listener::Other) => Err(format!(
                "Another program listens on {address}, so OTLP is not wired. Pick a free port with --listen."
            )),
            (Some(&address), _) if address.port() != 0 => Ok(address),
            _ => Err("The viewer has no port, so OTLP is not wired.".into()),
        }
    }
}
