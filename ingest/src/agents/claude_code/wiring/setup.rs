//! What `setup claude` writes, and how that is known again without a receipt.

use std::net::SocketAddr;

use serde_json::Value;

use super::hooks::{self, BASELINE};
use super::program::Version;
use super::telemetry;
use super::variables::INTERVALS;
use crate::agents::claude_code::installation::INSTALLATION;
use crate::api::wiring::hooks::{command_of, entries_in, written_in};
use crate::api::wiring::proxy::{self, FOR_GRPC, LOWER};
use crate::api::wiring::{
    Addition, Edit, Plan, Recognised, SHELL, Settings, Setup, Telemetry, Variables, Wanted,
    WiringError, otel,
};

/// The oldest version that was seen to keep a loopback endpoint from the proxy by itself. 2.1.119
/// does not.
const SKIPS_PROXY_SINCE: Version = Version(2, 1, 358);

pub fn plan(setup: Setup<'_>) -> Result<Plan, WiringError> {
    let installed = Version::of(INSTALLATION.program.as_ref());
    let oldest_reader = installed.map_or(BASELINE, |version| version.min(BASELINE));

    let mut plan = Plan::default();
    let mut telemetry = None;
    if let Some(address) = setup.address {
        if let Some(variables) = variables_past_proxy(&setup, address, installed) {
            telemetry = Some(Telemetry { address, additions: telemetry::as_additions(variables) });
        } else {
            plan.notes.push(format!(
                "A proxy would get the telemetry, so OTLP is not wired. Add {} to NO_PROXY and \
                 no_proxy.",
                address.ip()
            ));
        }
    }
    plan.edits.push(Edit::Add(Wanted {
        file: setup.file,
        telemetry,
        hooks: hooks::additions(oldest_reader)?,
        rejected_events: hooks::events_after(oldest_reader),
    }));
    Ok(plan)
}

pub fn recognise(document: &Value) -> Recognised {
    Recognised {
        telemetry: recognise_telemetry(document),
        hooks: written_in(document, hooks::entry),
    }
}

/// None if a proxy would get the export.
///
/// A `NO_PROXY` in the file would replace that of every future shell. So where a proxy could get
/// the export, this chooses gRPC, which has a list of exemptions of its own.
fn variables_past_proxy(
    setup: &Setup<'_>,
    address: SocketAddr,
    installed: Option<Version>,
) -> Option<Variables> {
    let settings = setup.settings;
    let may_be_proxied =
        settings.proxy.is_used() || installed.is_some_and(|version| version < SKIPS_PROXY_SINCE);
    if may_be_proxied && can_choose_grpc(setup, address) {
        return Some(over_grpc(settings, address));
    }
    if telemetry::is_proxied(settings, address) {
        return None;
    }
    Some(telemetry::variables(settings, address))
}

/// Not if the user has chosen HTTP, or keeps a list for gRPC that `setup` would have to change.
fn can_choose_grpc(setup: &Setup<'_>, address: SocketAddr) -> bool {
    for setting in &setup.settings.entries {
        if !setting.name.ends_with("_PROTOCOL") || !setting.value.starts_with("http") {
            continue;
        }
        let as_written = Addition::key("env", &setting.name, setting.value.as_str());
        let is_ours = setting.source != SHELL && setup.written.contains(&as_written);
        if !is_ours {
            return false;
        }
    }
    let list = setup.settings.proxy.get(FOR_GRPC);
    list.is_none_or(|list| list.source == SHELL || proxy::has_host(&list.value, address.ip()))
}

fn over_grpc(settings: &Settings, address: SocketAddr) -> Variables {
    let mut settings = settings.clone();
    settings.set(otel::PROTOCOL, &"grpc".into(), "setup");
    let mut variables = telemetry::variables(&settings, address);
    let exempt = proxy::with_host(settings.proxy.first_list(&[FOR_GRPC, LOWER]), address.ip());
    variables.push((FOR_GRPC.into(), exempt));
    variables
}

/// A user's own collector is named in the same way, so an endpoint counts as ours only beside our
/// hooks and our three intervals.
fn recognise_telemetry(document: &Value) -> Option<Telemetry> {
    let url = document["env"][otel::ENDPOINT].as_str()?;
    let address: SocketAddr = url.strip_prefix("http://")?.parse().ok()?;
    let has_our_hook = entries_in(document).iter().any(|entry| command_of(entry).is_some());
    let intervals = telemetry::as_additions(otel::every_second(&INTERVALS));
    if !has_our_hook || !intervals.iter().all(|interval| interval.is_in(document)) {
        return None;
    }
    let mut written = telemetry::variables(&Settings::default(), address);
    if let Some(list) = document["env"][FOR_GRPC].as_str()
        && proxy::has_host(list, address.ip())
    {
        written.push((otel::PROTOCOL.into(), "grpc".into()));
        written.push((FOR_GRPC.into(), list.into()));
    }
    Some(Telemetry { address, additions: telemetry::as_additions(written) })
}
