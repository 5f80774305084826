//! The variables that send Claude Code's OTLP to the viewer.

use std::net::SocketAddr;

use anyhow::{Result, bail};
use serde_json::Value;

use super::hooks::Version;
use super::{INTERVALS, TELEMETRY, TRACES_BETA};
use crate::hooks::wiring;
use crate::setup::edit::Addition;
use crate::setup::otel::Variables;
use crate::setup::proxy::{FOR_GRPC, LOWER, UPPER};
use crate::setup::receipt::Receipt;
use crate::setup::settings::{SHELL, Settings};
use crate::setup::{otel, proxy};

const PROTOCOL: &str = "OTEL_EXPORTER_OTLP_PROTOCOL";
/// The oldest version that was seen to keep a loopback endpoint from the proxy by itself. 2.1.119
/// does not.
const SKIPS_PROXY_SINCE: Version = Version(2, 1, 358);

/// Turns on spans, logs and metrics, and no content.
pub fn variables(settings: &Settings, address: SocketAddr) -> Variables {
    [switched_on(), otel::wiring(settings, address, &INTERVALS)].concat()
}

pub fn switched_on() -> Variables {
    [TELEMETRY, TRACES_BETA].map(|name| (name.to_owned(), "1".to_owned())).into()
}

pub fn as_additions(variables: Variables) -> Vec<Addition> {
    variables.into_iter().map(|(name, value)| Addition::key(["env", &name], value.into())).collect()
}

/// What `setup` writes. A `NO_PROXY` in the file would replace that of every future shell, so where
/// a proxy could get the export, this chooses gRPC, which has a list of exemptions of its own.
pub fn lasting(
    mut settings: Settings,
    receipt: &Receipt,
    address: SocketAddr,
    installed: Option<Version>,
) -> Result<Vec<Addition>> {
    let host = address.ip();
    let may_be_proxied =
        settings.proxy.is_used() || installed.is_some_and(|version| version < SKIPS_PROXY_SINCE);
    if !may_be_proxied {
        return Ok(as_additions(variables(&settings, address)));
    }
    if !can_choose_grpc(&settings, receipt, address) {
        if is_proxied(&settings, address) {
            bail!(
                "A proxy would get the telemetry, so OTLP is not wired. Add {host} to NO_PROXY and no_proxy."
            );
        }
        return Ok(as_additions(variables(&settings, address)));
    }
    settings.set(PROTOCOL, &"grpc".into(), "setup");
    let mut variables = variables(&settings, address);
    variables.push((
        FOR_GRPC.into(),
        proxy::with_host(settings.proxy.first_list(&[FOR_GRPC, LOWER]), host),
    ));
    Ok(as_additions(variables))
}

/// Whether a version that heeds the proxy variables would send an export for this address to a
/// proxy.
pub fn is_proxied(settings: &Settings, address: SocketAddr) -> bool {
    let lists =
        if settings.value(PROTOCOL) == Some("grpc") { [FOR_GRPC, LOWER] } else { [LOWER, UPPER] };
    let list = settings.proxy.first_list(&lists);
    settings.proxy.is_used() && list != "*" && !proxy::has_host(list, address.ip())
}

/// Whether a settings file would undo an exemption that Claude Code inherits from the program that
/// starts it.
pub fn overrides_exemption(settings: &Settings, address: SocketAddr) -> bool {
    let mut lists = [LOWER, FOR_GRPC].into_iter().filter_map(|name| settings.proxy.get(name));
    settings.proxy.is_used()
        && lists.any(|list| list.source != SHELL && !proxy::has_host(&list.value, address.ip()))
}

/// What `setup` wrote in this document, and the address, if it is known by our hooks and three
/// intervals.
pub fn recognise(document: &Value) -> Option<(SocketAddr, Vec<Addition>)> {
    let address: SocketAddr = document["env"]["OTEL_EXPORTER_OTLP_ENDPOINT"]
        .as_str()?
        .strip_prefix("http://")?
        .parse()
        .ok()?;
    let has_our_hook =
        Addition::hooks_in(document).iter().any(|hook| wiring::command_of(&hook.value).is_some());
    let has_our_intervals =
        as_additions(otel::every_second(&INTERVALS)).iter().all(|it| it.is_in(document));
    if !has_our_hook || !has_our_intervals {
        return None;
    }
    let mut written = variables(&Settings::default(), address);
    if let Some(list) = document["env"][FOR_GRPC].as_str()
        && proxy::has_host(list, address.ip())
    {
        written.push((PROTOCOL.into(), "grpc".into()));
        written.push((FOR_GRPC.into(), list.into()));
    }
    Some((address, as_additions(written)))
}

/// Not if the user has chosen HTTP, or keeps a list for gRPC that `setup` would have to change.
fn can_choose_grpc(settings: &Settings, receipt: &Receipt, address: SocketAddr) -> bool {
    for setting in settings.entries.iter().filter(|setting| setting.name.ends_with("_PROTOCOL")) {
        let as_written = Addition::key(["env", &setting.name], setting.value.as_str().into());
        let is_ours = setting.source != SHELL && receipt.additions.contains(&as_written);
        if setting.value.starts_with("http") && !is_ours {
            return false;
        }
    }
    let list = settings.proxy.get(FOR_GRPC);
    list.is_none_or(|list| list.source == SHELL || proxy::has_host(&list.value, address.ip()))
}
