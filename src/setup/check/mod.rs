//! Why nothing arrives: who listens, which folders exist, and what the agents' settings say. It
//! only reads.

mod agents;
mod exporters;
mod report;

use std::net::SocketAddr;

use spanwatch_ingest::transport::otlp::DEFAULT_ADDRESSES;

use super::endpoint::{Export, reachable};
use super::listener::{Listener, probe, viewer_addresses};
use super::settings::Settings;
use super::{Agent, otel, shown};
use crate::cli::Addresses;
use crate::registry::registry;
use spanwatch_ingest::api::Places;

pub struct Check {
    listeners: Vec<(SocketAddr, Listener)>,
    /// Each with whether it exists.
    folders: Vec<(String, bool)>,
    subjects: Vec<Subject>,
}

/// The viewer, an agent, or the SDKs that are started from this shell.
struct Subject {
    id: &'static str,
    title: &'static str,
    settings: Settings,
    findings: Vec<Finding>,
}

#[derive(PartialEq)]
struct Finding {
    level: Level,
    code: &'static str,
    explanation: String,
    fix: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Ok,
    /// Data arrives, but later or thinner than it could.
    Note,
    /// Something that is meant to arrive does not.
    Problem,
}

/// Where exporters have to send.
struct Expected {
    addresses: Vec<SocketAddr>,
    needs_token: bool,
}

impl Check {
    pub fn run(asked: Option<&Addresses>) -> Check {
        let (claude, codex, shell) =
            (Agent::Claude.settings(), Agent::Codex.settings(), otel::settings());
        let exports =
            [Agent::Claude.exports(&claude), Agent::Codex.exports(&codex), otel::exports(&shell)];
        let addresses = addresses_to_try(asked, exports.iter().flatten());
        let listeners: Vec<_> =
            addresses.into_iter().map(|address| (address, probe(address))).collect();
        let expected = Expected::among(&listeners);

        let of_claude = agents::claude(&claude, &expected);
        // Claude Code reads the shell too, and one mistake is said once.
        let mut of_shell = agents::sdk(&shell, &expected);
        of_shell.retain(|finding| finding.level == Level::Ok || !of_claude.contains(finding));
        let of_codex = agents::codex(&codex, &shell, &expected);
        let subject = |id, title, settings, findings| Subject { id, title, settings, findings };
        let subjects = vec![
            subject("viewer", "Viewer", Settings::default(), viewer(&listeners)),
            subject("claude-code", Agent::Claude.name(), claude, of_claude),
            subject("codex", Agent::Codex.name(), codex, of_codex),
            subject("sdk", "OpenTelemetry SDKs started from this shell", shell, of_shell),
        ];
        let folders = registry()
            .homes(&Places::of_this_process())
            .into_iter()
            .map(|home| home.folder)
            .map(|path| (shown(&path), path.exists()));
        Check { listeners, folders: folders.collect(), subjects }
    }
}

impl Finding {
    fn new(level: Level, code: &'static str, explanation: impl Into<String>) -> Finding {
        Finding { level, code, explanation: explanation.into(), fix: Vec::new() }
    }

    fn fix(mut self, fix: impl Into<String>) -> Finding {
        self.fix.push(fix.into());
        self
    }
}

impl Expected {
    /// Where spanwatch listens, or else where it would.
    fn among(listeners: &[(SocketAddr, Listener)]) -> Expected {
        let is_ours = |listener: &Listener| matches!(listener, Listener::Spanwatch(_));
        let has_viewer = listeners.iter().any(|(_, listener)| is_ours(listener));
        let addresses = listeners
            .iter()
            .filter(|(_, it)| is_ours(it) || !has_viewer)
            .map(|(address, _)| *address);
        let needs_token =
            listeners.iter().any(|(_, it)| matches!(it, Listener::Spanwatch(it) if it.needs_token));
        Expected { addresses: addresses.collect(), needs_token }
    }

    fn url(&self) -> String {
        format!("http://{}", self.addresses.first().unwrap_or(&DEFAULT_ADDRESSES[0]))
    }
}

/// The first of these that names any: the option, the running viewer, the endpoints on this
/// machine, the defaults. An endpoint on another machine is never contacted.
fn addresses_to_try<'a>(
    asked: Option<&Addresses>,
    exports: impl Iterator<Item = &'a Export>,
) -> Vec<SocketAddr> {
    let asked = asked.iter().flat_map(|asked| &asked.0).copied().map(reachable).collect();
    let configured = exports
        .filter_map(|export| export.endpoint.as_ref())
        .flat_map(|endpoint| endpoint.addresses());
    let mut configured: Vec<SocketAddr> =
        configured.filter(|address| address.ip().is_loopback()).collect();
    configured.sort();
    configured.dedup();
    let named =
        [asked, viewer_addresses(), configured].into_iter().find(|addresses| !addresses.is_empty());
    named.unwrap_or(DEFAULT_ADDRESSES.into())
}

fn viewer(listeners: &[(SocketAddr, Listener)]) -> Vec<Finding> {
    let list = |is_wanted: fn(&Listener) -> bool| {
        let wanted = listeners.iter().filter(|(_, listener)| is_wanted(listener));
        Some(wanted.map(|(address, _)| address.to_string()).collect::<Vec<_>>().join(", "))
            .filter(|it| !it.is_empty())
    };
    let ours = list(|listener| matches!(listener, Listener::Spanwatch(_)));
    let taken = list(|listener| matches!(listener, Listener::Other));
    let mut findings = Vec::new();
    if let Some(ours) = &ours {
        findings.push(Finding::new(
            Level::Ok,
            "listening",
            format!("spanwatch is listening on {ours}."),
        ));
    }
    if let Some(taken) = &taken {
        let explanation = format!(
            "Another program listens on {taken}, so what is sent there does not reach spanwatch."
        );
        let finding = Finding::new(Level::Problem, "port_taken", explanation);
        findings.push(
            finding.fix(
                "stop that program, or give spanwatch and the agents another port with --listen",
            ),
        );
    }
    if let (None, None, Some((first, _))) = (ours, taken, listeners.first()) {
        let explanation = format!(
            "Nothing listens on {first}. What an agent exports before the viewer starts is lost."
        );
        let start = if DEFAULT_ADDRESSES.contains(first) {
            String::new()
        } else {
            format!(" --listen {first}")
        };
        findings.push(
            Finding::new(Level::Problem, "no_viewer", explanation).fix(format!("spanwatch{start}")),
        );
    }
    findings
}
