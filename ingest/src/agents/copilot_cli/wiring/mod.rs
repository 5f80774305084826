//! How Copilot CLI is pointed at the viewer: by variables, and by a file of hooks.
//!
//! Only the environment can turn its telemetry on, so `setup` adds just the hooks.

mod breakpoints;
mod hooks;

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;

use serde_json::Value;
use spanwatch_model::Signal;

use super::installation::{self, INSTALLATION};
use crate::api::Places;
use crate::api::wiring::{
    Addition, Edit, Expected, Export, Finding, Host, Installation, Launch, Plan, Setting, Settings,
    SettingsFile, Setup, Syntax, Variables, Wiring, WiringError, checks, otel,
};

const ENABLED: &str = "COPILOT_OTEL_ENABLED";
const FILE_EXPORTER: &str = "COPILOT_OTEL_FILE_EXPORTER_PATH";

pub struct CopilotWiring;

impl Wiring for CopilotWiring {
    fn installation(&self) -> Installation {
        INSTALLATION
    }

    fn user_file(&self) -> Result<SettingsFile, WiringError> {
        SettingsFile::read_as(&INSTALLATION.user_file()?, Syntax::Jsonc)
    }

    fn variables(&self, address: SocketAddr) -> Variables {
        let mut variables = vec![(otel::ENDPOINT.into(), format!("http://{address}"))];
        variables.extend(otel::every_second(&[otel::SPAN_INTERVAL]));
        variables
    }

    fn settings(&self) -> Settings {
        let mut settings = Settings::of_shell(|name| {
            name.starts_with("OTEL_EXPORTER_OTLP_")
                || name.starts_with("COPILOT_OTEL_")
                || name == otel::SPAN_INTERVAL
        });
        let places = Places::of_this_process();
        for path in installation::settings_files(&places, &places.cwd.clone().unwrap_or_default()) {
            settings.read_jsonc(&path, add_hook_switches);
        }
        settings
    }

    /// It sends no logs, and an endpoint alone turns it on.
    fn exports(&self, settings: &Settings) -> Vec<Export> {
        if let Some(file) = settings.get(FILE_EXPORTER) {
            return vec![otel::export(settings, Signal::Traces, None, file)];
        }
        let mut exports = otel::exports(settings);
        exports.retain(|export| export.signal != Signal::Logs);
        if exports.is_empty()
            && let Some(switch) = settings.get(ENABLED).filter(|switch| switch.is_on())
        {
            let url = Some("http://localhost:4318");
            exports.push(otel::export(settings, Signal::Traces, url, switch));
        }
        exports
    }

    fn run(&self, launch: &mut Launch, host: &mut dyn Host) -> Result<(), WiringError> {
        hooks::add_to(launch, host)?;
        launch.send_otlp(&self.settings(), host, |address| self.variables(address));
        Ok(())
    }

    fn ensure_hooks(
        &self,
        program: &OsStr,
        args: &[OsString],
    ) -> Result<Vec<Addition>, WiringError> {
        breakpoints::check(program, args, &self.settings())?;
        // `run` brings the hooks in any case.
        Ok(Vec::new())
    }

    fn setup_wires_otlp(&self) -> bool {
        false
    }

    fn setup(&self, setup: Setup<'_>) -> Result<Plan, WiringError> {
        let switched_off = hooks::switched_off_by(setup.settings).map(Setting::described);
        Ok(Plan::for_hooks(Edit::WriteOwn(hooks::own_file()?), switched_off))
    }

    fn undo(&self, file: SettingsFile, _written: &[Addition]) -> Vec<Edit> {
        vec![Edit::RemoveOwn(hooks::path_beside(&file.path))]
    }

    fn check(
        &self,
        settings: &Settings,
        expected: &Expected,
        _from_setup: Option<SocketAddr>,
    ) -> Vec<Finding> {
        let program = INSTALLATION.program;
        let exports = self.exports(settings);
        let more = "Sessions show without it, and it adds the attempts that were retried.";
        let mut findings = checks::telemetry_by_run(program, more, &exports, settings, expected);
        findings.push(match (hooks::switched_off_by(settings), hooks::own_file()) {
            (None, Ok(file)) => checks::own_file(program, &file),
            (switch, _) => checks::hooks(program, settings, switch),
        });
        findings
    }
}

fn add_hook_switches(settings: &mut Settings, document: &Value, source: &str) {
    for name in hooks::SWITCHES {
        if let Some(value) = document.get(name) {
            settings.entries.push(Setting::harmless(name, value, source));
        }
    }
}
