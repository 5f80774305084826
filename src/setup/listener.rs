//! Who listens on an address, and whether an agent may be wired to it.

use std::io::Read;
use std::net::SocketAddr;
use std::time::Duration;

use spanwatch_ingest::api::wiring::{Export, reachable};
use spanwatch_ingest::transport::http::{self, Client};
use spanwatch_ingest::transport::otlp::{DEFAULT_ADDRESSES, Identity};

use crate::addresses::Addresses;
use crate::hooks::socket::Endpoint;

const PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_IDENTITY: u64 = 4096;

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
    let origin = format!("http://{address}");
    let client = match Client::new(&origin, PATIENCE / 2) {
        Ok(client) => client,
        Err(error) => {
            log::warn!("cannot ask who listens on {address}: {error}");
            return Listener::Nobody;
        }
    };
    match client.get(&format!("{origin}{}", Identity::PATH), &[], PATIENCE) {
        Ok(answer) if answer.status().is_success() => {
            let body = answer.into_body().take(LONGEST_IDENTITY);
            serde_json::from_reader(body).map_or(Listener::Other, Listener::Spanwatch)
        }
        Err(http::Error::Connect(_) | http::Error::Invalid(_)) => Listener::Nobody,
        // Something took the connection, whatever it did next.
        _ => Listener::Other,
    }
}

/// Where a running viewer or recorder takes OTLP. Empty if there is none, or none has a port.
pub fn viewer_addresses() -> Vec<SocketAddr> {
    own_addresses().next().unwrap_or_default()
}

/// Those of each of this user's processes that has a port. All write to the one journal, so any
/// will do.
fn own_addresses() -> impl Iterator<Item = Vec<SocketAddr>> {
    let endpoints = [Endpoint::Keeper].into_iter().chain(Endpoint::live_slots());
    let statuses = endpoints.filter_map(Endpoint::status).filter(|status| !status.otlp.is_empty());
    statuses.map(|status| status.otlp.into_iter().map(reachable).collect())
}

/// Why a program's OTLP settings must be left as they are.
#[derive(Debug, thiserror::Error)]
pub enum NotWired {
    #[error("{advice}")]
    ExportsElsewhere { advice: String },
    #[error(
        "Another program listens on {0}, so OTLP is not wired. Pick a free port with --listen."
    )]
    PortTaken(SocketAddr),
    #[error("The viewer has no port, so OTLP is not wired.")]
    NoPort,
}

impl Target {
    /// The address that was asked for, or else the running viewer's, or else the default.
    pub fn find(asked: Option<&Addresses>) -> Target {
        let mut asked: Vec<SocketAddr> =
            asked.iter().flat_map(|asked| &asked.0).copied().map(reachable).collect();
        let is_meant =
            |address: &SocketAddr| asked.iter().any(|it| it == address || it.port() == 0);
        if let Some(own) = own_addresses().find(|own| asked.is_empty() || own.iter().any(is_meant))
        {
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

    /// The address to wire a program to. `from_setup` is where `spanwatch setup` once pointed it.
    pub fn claim(
        &self,
        program: &str,
        exports: &[Export],
        from_setup: Option<SocketAddr>,
    ) -> Result<SocketAddr, NotWired> {
        let mut ours: Vec<SocketAddr> = from_setup.into_iter().collect();
        // While nobody listens, an endpoint with our port may as well be the user's own collector.
        if matches!(self.listener, Listener::Spanwatch(_)) {
            ours.extend(&self.addresses);
        }
        let foreign: Vec<&Export> = exports
            .iter()
            .filter(|export| export.endpoint.as_ref().is_none_or(|to| !to.reaches(&ours)))
            .collect();
        let with_endpoint = foreign.iter().find(|export| export.endpoint.is_some());
        if let Some(export) = with_endpoint.or(foreign.first()) {
            return Err(NotWired::ExportsElsewhere {
                advice: self.already_exports(program, export),
            });
        }
        match (self.addresses.first(), self.listener) {
            (Some(&address), Listener::Other) => Err(NotWired::PortTaken(address)),
            (Some(&address), _) if address.port() != 0 => Ok(address),
            _ => Err(NotWired::NoPort),
        }
    }

    fn already_exports(&self, program: &str, export: &Export) -> String {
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
                "\n  To feed both, point the endpoint at the viewer, and start the viewer with:\
                 \n    {line}"
            );
        }
        why
    }
}
