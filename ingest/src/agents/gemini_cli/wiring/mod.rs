//! How Gemini CLI is pointed at the viewer: `run` sets variables, and `setup` adds hooks.
//!
//! Neither can do the other's part. It takes hooks only from files that the user or root owns for
//! good. And telemetry that its settings turn on goes to any `OTEL_EXPORTER_OTLP_ENDPOINT` that a
//! later shell or a project's `.env` has.

mod breakpoints;
mod hooks;
mod settings;
mod telemetry;
mod trust;

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;

use super::installation::INSTALLATION;
use crate::api::wiring::{
    Addition, Edit, Expected, Export, Finding, Host, Inherited, Installation, Launch, Plan,
    Recognised, Settings, SettingsFile, Setup, Syntax, Wanted, Wiring, WiringError, checks,
};

pub struct GeminiWiring;

impl Wiring for GeminiWiring {
    fn installation(&self) -> Installation {
        INSTALLATION
    }

    fn user_file(&self) -> Result<SettingsFile, WiringError> {
        SettingsFile::read_as(&INSTALLATION.user_file()?, Syntax::Jsonc)
    }

    fn settings(&self) -> Settings {
        settings::read()
    }

    fn exports(&self, settings: &Settings) -> Vec<Export> {
        Vec::from_iter(telemetry::export(settings))
    }

    fn run(&self, launch: &mut Launch, host: &mut dyn Host) -> Result<(), WiringError> {
        let settings = self.settings();
        launch.send_otlp(&settings, host, |address| telemetry::variables(&settings, address));
        Ok(())
    }

    fn inherited(&self, address: SocketAddr) -> Inherited {
        let switches = telemetry::variables(&self.settings(), address);
        Inherited { switches, ..Inherited::default() }
    }

    fn ensure_hooks(
        &self,
        program: &OsStr,
        args: &[OsString],
    ) -> Result<Vec<Addition>, WiringError> {
        breakpoints::check(program, args, &self.settings())?;
        Ok(Vec::new())
    }

    fn setup_wires_otlp(&self) -> bool {
        false
    }

    fn setup(&self, setup: Setup<'_>) -> Result<Plan, WiringError> {
        let wanted = Wanted { hooks: hooks::additions()?, ..Wanted::nothing_in(setup.file) };
        Ok(Plan::for_hooks(Edit::Add(wanted), hooks::switched_off(setup.settings)))
    }

    fn recognise(&self, file: &SettingsFile) -> Recognised {
        Recognised { telemetry: None, hooks: hooks::written_in(&file.value) }
    }

    fn check(
        &self,
        settings: &Settings,
        expected: &Expected,
        _from_setup: Option<SocketAddr>,
    ) -> Vec<Finding> {
        let program = INSTALLATION.program;
        let is_on = settings.is_on(telemetry::ENABLED);
        let exports = if is_on { self.exports(settings) } else { Vec::new() };
        let more = "Chats show without it, and it adds failed requests and side requests.";
        let mut findings = checks::telemetry_by_run(program, more, &exports, settings, expected);
        findings.push(hooks::check(settings));
        findings
    }
}
