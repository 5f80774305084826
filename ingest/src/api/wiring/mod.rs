//! How an agent is pointed at the viewer: `run` does it for one process, `setup` for good, and
//! `doctor` checks it.
//!
//! A [`Wiring`] reads this process's environment and the agent's settings, and says what should
//! change. The commands make the change, and keep the receipts by which it is undone.

mod addition;
pub mod checks;
mod endpoint;
mod error;
mod file;
mod finding;
pub mod hooks;
mod installation;
mod launch;
pub mod otel;
mod own_file;
mod plan;
mod program;
pub mod proxy;
mod refusals;
mod setting;
mod settings;

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;

pub use addition::*;
pub use endpoint::*;
pub use error::*;
pub use file::*;
pub use finding::*;
pub use installation::*;
pub use launch::*;
pub use own_file::*;
pub use plan::*;
pub use program::*;
pub use refusals::*;
pub use setting::*;
pub use settings::*;

/// Only `installation` and `setup` are required. With `variables` as well, `run` works too.
///
/// No method may turn on a switch for content. It would outlive the viewer, and feed whoever has
/// its port next.
pub trait Wiring: Sync {
    /// What its program is called, and where the user's settings are.
    fn installation(&self) -> Installation;

    /// The user's own settings. An agent that allows comments in a `.json` file says so here.
    fn user_file(&self) -> Result<SettingsFile, WiringError> {
        SettingsFile::read(&self.installation().user_file()?)
    }

    /// The variables that point it at `address`, in a shell that has no others. None for an agent
    /// that only its files or flags can point.
    fn variables(&self, _address: SocketAddr) -> Variables {
        Vec::new()
    }

    /// What applies when it is started here with no flags. By default, the shell's `OTEL_*`.
    fn settings(&self) -> Settings {
        otel::shell_settings()
    }

    /// Where these settings send telemetry. An agent that sends elsewhere is left as it is.
    fn exports(&self, settings: &Settings) -> Vec<Export> {
        otel::exports(settings)
    }

    /// The variables in which the viewer's token has to go.
    fn header_variables(&self, settings: &Settings) -> Vec<String> {
        otel::header_variables(settings)
    }

    /// `run`: adds flags and variables to the agent's command. By default, [`Wiring::variables`]
    /// and an exemption from any proxy.
    fn run(&self, launch: &mut Launch, host: &mut dyn Host) -> Result<(), WiringError> {
        launch.send_otlp(&self.settings(), host, |address| self.variables(address));
        Ok(())
    }

    /// `run` of some other program: what the agent must inherit, should that program start it.
    fn inherited(&self, _address: SocketAddr) -> Inherited {
        Inherited::default()
    }

    /// `run --break`: the settings with which this command is sure to call our hook before each
    /// tool call, or why it would not. They come back in [`Launch::hooks`].
    fn ensure_hooks(
        &self,
        program: &OsStr,
        _args: &[OsString],
    ) -> Result<Vec<Addition>, WiringError> {
        Err(WiringError::NoHooks { program: program.display().to_string() })
    }

    /// False if only `run` can point its telemetry at the viewer, and `setup` adds just hooks.
    fn setup_wires_otlp(&self) -> bool {
        true
    }

    /// `setup`: what its files should hold from now on.
    fn setup(&self, setup: Setup<'_>) -> Result<Plan, WiringError>;

    /// `setup --undo`: where to take things out. `written` is what `setup` put in `file`, which is
    /// the user's settings file. Each [`Edit::WriteOwn`] needs an [`Edit::RemoveOwn`] here.
    fn undo(&self, file: SettingsFile, _written: &[Addition]) -> Vec<Edit> {
        vec![Edit::TakeOut { file, placeholder: None }]
    }

    /// What in this file has the form that `setup` writes. This stands in for a lost receipt, as on
    /// a machine that got its settings from another.
    fn recognise(&self, _file: &SettingsFile) -> Recognised {
        Recognised::default()
    }

    /// `doctor`: what keeps its telemetry and hooks from the viewer. `from_setup` is where `setup`
    /// last pointed it.
    fn check(
        &self,
        settings: &Settings,
        expected: &Expected,
        from_setup: Option<SocketAddr>,
    ) -> Vec<Finding> {
        let program = self.installation().program;
        let mut exports = self.exports(settings);
        if let Some(address) = from_setup {
            exports.push(Export::from_setup(program, address));
        }
        let mut findings = checks::sources(settings);
        if exports.is_empty() {
            findings.push(checks::not_set_up(program, program, "It adds exact times."));
        }
        findings.extend(checks::destinations(&exports, settings, expected));
        checks::concluded(findings, expected)
    }
}
