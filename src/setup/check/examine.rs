//! Runs the set-up check over the viewer, each agent and this shell.

use spanwatch_ingest::api::Places;
use spanwatch_ingest::api::wiring::{Finding, Level, Settings, otel};
use spanwatch_ingest::transport::otlp::DEFAULT_ADDRESSES;

use super::ports::Ports;
use super::sdk;
use crate::addresses::Addresses;
use crate::registry::registry;
use crate::setup::agents::WiredAgent;
use crate::setup::file::shown;
use crate::setup::receipt::Receipt;

pub struct Check {
    pub(super) ports: Ports,
    pub(super) folders: Vec<Folder>,
    pub(super) subjects: Vec<Subject>,
}

/// A folder in which an agent would keep its sessions.
pub(super) struct Folder {
    pub path: String,
    pub exists: bool,
}

/// The viewer, an agent, or the SDKs that are started from this shell.
pub(super) struct Subject {
    pub id: &'static str,
    pub title: &'static str,
    pub settings: Settings,
    pub findings: Vec<Finding>,
}

impl Check {
    pub fn run(asked: Option<&Addresses>) -> Check {
        let shell = otel::shell_settings();
        let mut exports = otel::exports(&shell);
        let mut agents = Vec::new();
        for agent in WiredAgent::all() {
            let settings = agent.wiring.settings();
            exports.extend(agent.wiring.exports(&settings));
            agents.push((agent, settings));
        }
        let ports = Ports::probe(asked, &exports);
        let expected = ports.expected();

        let mut subjects = vec![Subject {
            id: "viewer",
            title: "Viewer",
            settings: Settings::default(),
            findings: ports.findings(),
        }];
        let mut of_shell = sdk::findings(&shell, &expected);
        for (WiredAgent { agent, wiring }, settings) in agents {
            let findings = wiring.check(&settings, &expected, Receipt::address_of(wiring));
            // An agent that goes by the shell's variables shares its mistakes. Each is said once.
            let goes_by_shell = !wiring.variables(DEFAULT_ADDRESSES[0]).is_empty();
            if goes_by_shell {
                of_shell
                    .retain(|finding| finding.level == Level::Ok || !findings.contains(finding));
            }
            subjects.push(Subject { id: agent.name(), title: agent.title(), settings, findings });
        }
        subjects.push(Subject {
            id: "sdk",
            title: "OpenTelemetry SDKs started from this shell",
            settings: shell,
            findings: of_shell,
        });
        Check { ports, folders: folders(), subjects }
    }
}

fn folders() -> Vec<Folder> {
    let homes = registry().homes(&Places::of_this_process());
    homes
        .iter()
        .map(|home| Folder { path: shown(&home.folder), exists: home.folder.exists() })
        .collect()
}
