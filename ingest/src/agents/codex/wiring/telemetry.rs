//! The exporters under `[otel]` in Codex's config.

use std::net::SocketAddr;

use serde_json::{Value, json};
use spanwatch_model::Signal;

use crate::api::wiring::{Addition, Endpoint, Export, Setting, Settings, otel, proxy};

pub const LOGS: Exporter = Exporter { signal: Signal::Logs, key: "exporter" };
const TRACES: Exporter = Exporter { signal: Signal::Traces, key: "trace_exporter" };
/// Its metrics are left alone: they say nothing about a session.
pub const EXPORTERS: [Exporter; 2] = [LOGS, TRACES];

#[derive(Clone, Copy)]
pub struct Exporter {
    pub signal: Signal,
    /// Under `[otel]`.
    pub key: &'static str,
}

pub fn exports(settings: &Settings) -> Vec<Export> {
    EXPORTERS.iter().filter_map(|exporter| exporter.export(settings)).collect()
}

/// The exporters that send to `address`.
pub fn additions(settings: &Settings, address: SocketAddr) -> Vec<Addition> {
    EXPORTERS.iter().map(|exporter| exporter.addition(settings, address)).collect()
}

/// Each signal's own, since the variable for all signals would give our token to the exporter of
/// metrics.
pub fn header_variables() -> Vec<String> {
    EXPORTERS.iter().map(|exporter| otel::option_name(exporter.signal, "HEADERS")).collect()
}

/// Whether an export for this address would go to a proxy. Codex's gRPC exporter uses none.
pub fn is_proxied(settings: &Settings, address: SocketAddr) -> bool {
    let is_exempt =
        proxy::has_host(settings.proxy.first_list(&[proxy::UPPER, proxy::LOWER]), address.ip());
    settings.proxy.is_used() && !is_exempt && exports(settings).iter().any(|export| !export.is_grpc)
}

impl Exporter {
    /// Whether the settings choose this kind for it: `otlp-http` or `otlp-grpc`.
    pub fn is_of_kind(self, settings: &Settings, kind: &str) -> bool {
        self.destination(settings).is_some_and(|setting| setting.name.contains(kind))
    }

    pub fn export(self, settings: &Settings) -> Option<Export> {
        let setting = self.destination(settings)?;
        if setting.value == "none" {
            return None;
        }
        let is_url = setting.name.ends_with(".endpoint");
        Some(Export {
            signal: self.signal,
            endpoint: if is_url { Some(Endpoint::new(&setting.value)) } else { None },
            is_whole_url: true,
            is_grpc: self.is_of_kind(settings, "otlp-grpc"),
            cause: setting.described(),
        })
    }

    /// Where it sends in this document, if that is an IP address and a port.
    pub fn address_in(self, document: &Value) -> Option<SocketAddr> {
        let options = document["otel"][self.key].as_object()?.values().next()?;
        options["endpoint"].as_str()?.strip_prefix("http://")?.split('/').next()?.parse().ok()
    }

    fn addition(self, settings: &Settings, address: SocketAddr) -> Addition {
        // Codex merges tables, and refuses one that ends up with two kinds of exporter.
        let value = if self.is_of_kind(settings, "otlp-grpc") {
            json!({"otlp-grpc": {"endpoint": format!("http://{address}")}})
        } else {
            let url = format!("http://{address}/v1/{}", self.signal.name());
            json!({"otlp-http": {"endpoint": url, "protocol": "binary"}})
        };
        Addition::key("otel", self.key, value)
    }

    /// The last of its settings that says where it sends: an endpoint, or a word such as `none`.
    fn destination(self, settings: &Settings) -> Option<&Setting> {
        let key = self.key;
        let names = [
            format!("otel.{key}"),
            format!("otel.{key}.otlp-http.endpoint"),
            format!("otel.{key}.otlp-grpc.endpoint"),
        ];
        settings.entries.iter().rfind(|setting| names.contains(&setting.name))
    }
}
