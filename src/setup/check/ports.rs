//! Who holds the ports on which the viewer should be listening.

use std::net::SocketAddr;

use spanwatch_ingest::api::wiring::{Expected, Export, Finding, reachable};
use spanwatch_ingest::transport::otlp::DEFAULT_ADDRESSES;

use crate::addresses::Addresses;
use crate::addresses::listed;
use crate::setup::listener::{Listener, probe, viewer_addresses};

pub struct Ports {
    pub all: Vec<Port>,
}

pub struct Port {
    pub address: SocketAddr,
    pub listener: Listener,
}

impl Ports {
    pub fn probe(asked: Option<&Addresses>, exports: &[Export]) -> Ports {
        let mut all = Vec::new();
        for address in addresses_to_try(asked, exports) {
            all.push(Port { address, listener: probe(address) });
        }
        Ports { all }
    }

    /// Where spanwatch listens, or else where it would.
    pub fn expected(&self) -> Expected {
        let mut addresses = self.ours();
        if addresses.is_empty() {
            addresses = self.all.iter().map(|port| port.address).collect();
        }
        let url = format!("http://{}", addresses.first().unwrap_or(&DEFAULT_ADDRESSES[0]));
        let needs_token = self.all.iter().any(|port| match port.listener {
            Listener::Spanwatch(identity) => identity.needs_token,
            Listener::Other | Listener::Nobody => false,
        });
        Expected { addresses, url, needs_token }
    }

    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        let ours = self.ours();
        if !ours.is_empty() {
            let explanation = format!("spanwatch is listening on {}.", listed(&ours));
            findings.push(Finding::ok("listening", explanation));
        }
        let taken = self.held_by(|listener| matches!(listener, Listener::Other));
        if !taken.is_empty() {
            let explanation = format!(
                "Another program listens on {}, so what is sent there does not reach spanwatch.",
                listed(&taken)
            );
            let fix =
                "stop that program, or give spanwatch and the agents another port with --listen";
            findings.push(Finding::problem("port_taken", explanation).fix(fix));
        }
        if findings.is_empty()
            && let Some(first) = self.all.first()
        {
            findings.push(no_viewer(first.address));
        }
        findings
    }

    fn ours(&self) -> Vec<SocketAddr> {
        self.held_by(|listener| matches!(listener, Listener::Spanwatch(_)))
    }

    fn held_by(&self, is_wanted: fn(Listener) -> bool) -> Vec<SocketAddr> {
        self.all.iter().filter(|port| is_wanted(port.listener)).map(|port| port.address).collect()
    }
}

/// The first of these that names any: the option, the running viewer, the endpoints on this
/// machine, the defaults. An endpoint on another machine is never contacted.
fn addresses_to_try(asked: Option<&Addresses>, exports: &[Export]) -> Vec<SocketAddr> {
    if let Some(Addresses(asked)) = asked
        && !asked.is_empty()
    {
        return asked.iter().copied().map(reachable).collect();
    }
    let of_viewer = viewer_addresses();
    if !of_viewer.is_empty() {
        return of_viewer;
    }
    let mut configured = Vec::new();
    for endpoint in exports.iter().filter_map(|export| export.endpoint.as_ref()) {
        configured.extend(endpoint.addresses());
    }
    configured.retain(|address| address.ip().is_loopback());
    configured.sort();
    configured.dedup();
    if configured.is_empty() { DEFAULT_ADDRESSES.into() } else { configured }
}

fn no_viewer(address: SocketAddr) -> Finding {
    let explanation = format!(
        "Nothing listens on {address}. What an agent exports before the viewer starts is lost."
    );
    let fix = if DEFAULT_ADDRESSES.contains(&address) {
        "spanwatch".to_owned()
    } else {
        format!("spanwatch --listen {address}")
    };
    Finding::problem("no_viewer", explanation).fix(fix)
}
