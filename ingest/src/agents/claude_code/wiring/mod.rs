//! How Claude Code is pointed at the viewer: by variables and hooks in its settings.

mod breakpoints;
mod check;
mod hooks;
mod program;
mod run;
mod settings;
mod settings_flag;
mod setup;
mod telemetry;
pub(super) mod variables;

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;

use crate::agents::claude_code::installation::INSTALLATION;
use crate::api::wiring::{
    Addition, Expected, Export, Finding, Host, Inherited, Installation, Launch, Plan, Recognised,
    Settings, SettingsFile, Setup, Variables, Wiring, WiringError,
};

pub struct ClaudeCodeWiring;

impl Wiring for ClaudeCodeWiring {
    fn installation(&self) -> Installation {
        INSTALLATION
    }

    fn variables(&self, address: SocketAddr) -> Variables {
        telemetry::variables(&Settings::default(), address)
    }

    fn settings(&self) -> Settings {
        settings::read(None)
    }

    fn exports(&self, settings: &Settings) -> Vec<Export> {
        telemetry::exports(settings)
    }

    fn run(&self, launch: &mut Launch, host: &mut dyn Host) -> Result<(), WiringError> {
        run::wire(launch, host)
    }

    fn inherited(&self, address: SocketAddr) -> Inherited {
        run::inherited(address)
    }

    fn ensure_hooks(
        &self,
        program: &OsStr,
        args: &[OsString],
    ) -> Result<Vec<Addition>, WiringError> {
        breakpoints::ensure_hooks(program, args)
    }

    fn setup(&self, setup: Setup<'_>) -> Result<Plan, WiringError> {
        setup::plan(setup)
    }

    fn recognise(&self, file: &SettingsFile) -> Recognised {
        setup::recognise(&file.value)
    }

    fn check(
        &self,
        settings: &Settings,
        expected: &Expected,
        from_setup: Option<SocketAddr>,
    ) -> Vec<Finding> {
        check::findings(settings, expected, from_setup)
    }
}
