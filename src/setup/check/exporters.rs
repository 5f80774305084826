//! The mistakes that any exporter's settings can have.

use super::{Expected, Finding, Level};
use crate::setup::endpoint::Export;
use crate::setup::otel;
use crate::setup::otel::{INTERVAL, PROTOCOLS, SIGNALS};
use crate::setup::settings::Settings;

/// Whether each export reaches the viewer.
pub fn destinations(exports: &[Export], settings: &Settings, expected: &Expected) -> Vec<Finding> {
    let mut findings: Vec<Finding> =
        exports.iter().filter_map(|export| destination(export, expected)).collect();
    let arrives = exports
        .iter()
        .filter_map(|it| it.endpoint.as_ref())
        .any(|to| to.reaches(&expected.addresses));
    let has_token = settings.entries.iter().any(|setting| {
        let whole = format!("{}={}", setting.name, setting.value).to_lowercase();
        whole.contains("headers") && (whole.contains("authorization") || whole.contains("helper"))
    });
    if arrives && expected.needs_token && !has_token {
        let explanation = "The viewer needs a bearer token, and no Authorization header is set.";
        let fix = |export: &Export| {
            let name = if export.is_whole_url {
                otel::own_name(export.signal, "HEADERS")
            } else {
                otel::HEADERS.into()
            };
            format!("{name}=Authorization=Bearer%20$SPANWATCH_TOKEN")
        };
        let mut fix: Vec<String> = exports.iter().map(fix).collect();
        fix.dedup();
        findings
            .push(Finding { fix, ..Finding::new(Level::Problem, "token_missing", explanation) });
    }
    findings
}

fn destination(export: &Export, expected: &Expected) -> Option<Finding> {
    let (cause, url, signal) = (&export.cause, expected.url(), export.signal.name());
    let endpoint = export.endpoint.as_ref()?;
    let right = if export.is_whole_url && !export.is_grpc {
        format!("{url}/v1/{signal}")
    } else {
        url.clone()
    };
    let problem = |code, why: &str| {
        Some(
            Finding::new(Level::Problem, code, format!("{cause}: {why}."))
                .fix(format!("send to {right}")),
        )
    };
    let path = endpoint.path();
    match endpoint.scheme() {
        Some("http" | "https")
            if !endpoint.is_local() && !endpoint.reaches(&expected.addresses) =>
        {
            let finding = Finding::new(
                Level::Problem,
                "exports_elsewhere",
                format!("{cause}: that is not this viewer."),
            );
            Some(
                finding.fix(format!(
                    "to feed both, send to {url} and run: {}",
                    export.forward_line()?
                )),
            )
        }
        Some("http" | "https") if !endpoint.reaches(&expected.addresses) => problem(
            "wrong_port",
            &format!("that goes to {}, and the viewer is at {url}", endpoint.addresses()[0]),
        ),
        Some("https") => problem("wrong_scheme", "the viewer speaks plain HTTP, not TLS"),
        Some("http") if export.is_grpc => None,
        Some("http") if export.is_whole_url && !path.ends_with(&format!("/v1/{signal}")) => {
            problem(
                "wrong_path",
                &format!("this URL is used as it is, so it must end in /v1/{signal}"),
            )
        }
        Some("http") if !export.is_whole_url && path.contains("/v1/") => {
            let explanation = format!(
                "{cause}: the exporter adds /v1/<signal> itself. Other collectors refuse that."
            );
            Some(
                Finding::new(Level::Note, "wrong_path", explanation)
                    .fix(format!("send to {right}")),
            )
        }
        Some("http") => None,
        _ => problem("wrong_scheme", "an endpoint must be a URL that starts with http://"),
    }
}

/// The protocol and compression that the `OTEL_*` variables choose.
pub fn encodings(settings: &Settings) -> Vec<Finding> {
    let rules = [
        ("PROTOCOL", "wrong_protocol", &PROTOCOLS[..]),
        ("COMPRESSION", "wrong_compression", &["gzip", "zstd", "deflate", "none"]),
    ];
    let mut findings = Vec::new();
    for (option, code, known) in rules {
        let chosen =
            SIGNALS.into_iter().filter_map(|signal| otel::option(settings, signal, option));
        for setting in chosen.filter(|setting| !known.contains(&setting.value.trim())) {
            let explanation =
                format!("{}: it must be one of {}.", setting.described(), known.join(", "));
            findings.push(
                Finding::new(Level::Problem, code, explanation)
                    .fix(format!("{}={}", setting.name, known[0])),
            );
        }
    }
    findings
}

/// `default` is in milliseconds.
pub fn interval(settings: &Settings, name: &str, default: u64) -> Option<Finding> {
    let setting = settings.get(name);
    let millis = setting.and_then(|setting| setting.value.trim().parse().ok()).unwrap_or(default);
    let cause = setting.map_or_else(|| format!("{name} is not set"), |setting| setting.described());
    let explanation = format!("{cause}, so data comes up to {} s late.", millis as f64 / 1000.0);
    let finding =
        Finding::new(Level::Note, "slow_interval", explanation).fix(format!("{name}={INTERVAL}"));
    (millis > 2 * INTERVAL).then_some(finding)
}

/// Files that cannot be read, and settings that have no effect.
pub fn sources(settings: &Settings) -> Vec<Finding> {
    let unreadable =
        |why: &String| Finding::new(Level::Problem, "unreadable_settings", format!("{why}."));
    let overridden = settings.entries.iter().enumerate().filter_map(|(index, loser)| {
        let winner = settings.overriding(index).filter(|winner| winner.value != loser.value)?;
        let explanation =
            format!("{} has no effect, because {} wins.", loser.described(), winner.described());
        Some(
            Finding::new(Level::Note, "overridden", explanation)
                .fix(format!("change it in {}", winner.source)),
        )
    });
    let ignored = settings.ignored.iter().map(|setting| {
        let explanation = format!(
            "{} has no effect: a project can only switch telemetry off.",
            setting.described()
        );
        Finding::new(Level::Note, "ignored", explanation).fix("move it to your own settings file")
    });
    settings.unreadable.iter().map(unreadable).chain(overridden).chain(ignored).collect()
}
