//! What `run` gives a wiring, and gets from it.

use std::ffi::{OsStr, OsString};
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde_json::Value;

use super::addition::Addition;
use super::setting::Variables;
use super::settings::Settings;

/// The user's command, about to be started.
pub struct Launch {
    pub program: OsString,
    pub args: Vec<OsString>,
    /// Set on top of the shell's. Later ones win.
    pub variables: Variables,
    pub hooks: Hooks,
}

impl Launch {
    /// Sets the variables that send its OTLP to the viewer, past any proxy. It does nothing if the
    /// host leaves OTLP as it is.
    pub fn send_otlp(
        &mut self,
        settings: &Settings,
        host: &mut dyn Host,
        variables: impl FnOnce(SocketAddr) -> Variables,
    ) {
        if let Some(address) = host.otlp_address(settings) {
            self.variables.extend(variables(address));
            self.variables.extend(settings.proxy.exempting(address.ip()));
        }
    }
}

/// The first of these flags or subcommands among an agent's arguments.
pub fn first_flag<'a>(args: &[impl AsRef<OsStr>], flags: &[&'a str]) -> Option<&'a str> {
    for word in args.iter().map(AsRef::as_ref).take_while(|word| *word != "--") {
        let word = word.to_string_lossy();
        let name = word.split('=').next().unwrap_or_default();
        if let Some(flag) = flags.iter().find(|flag| **flag == name) {
            return Some(flag);
        }
    }
    None
}

/// Whether a run needs hooks. With a breakpoint it does.
pub enum Hooks {
    /// They are added where that costs nothing.
    Optional,
    /// With these settings, the agent was found to run them.
    Required(Vec<Addition>),
}

/// What the `run` command does for a wiring.
pub trait Host {
    /// Where an agent with these settings should send OTLP. The viewer's token is taken care of.
    /// None if OTLP must be left as it is, and the user is then told why.
    fn otlp_address(&mut self, settings: &Settings) -> Option<SocketAddr>;

    /// Writes a file that only this user can read, and that is removed some time after the agent
    /// has ended. Its path ends in `prefix`, a number and `suffix`. The suffix is an extension, as
    /// in `.ts`, or puts the file in a folder of this run's own, as in `/plugin/hooks.json`.
    fn private_text(&self, prefix: &str, suffix: &str, text: &str) -> io::Result<PathBuf>;

    /// Writes a file that only this user can read, at a path that is the same for every run. It is
    /// for an agent that keeps something for each path that it is given.
    fn lasting_text(&self, name: &str, text: &str) -> io::Result<PathBuf>;

    /// [`Host::private_text`] for a JSON file.
    fn private_file(&self, prefix: &str, document: &Value) -> io::Result<PathBuf> {
        self.private_text(prefix, ".json", &document.to_string())
    }
}

/// The variables for a program that may start the agent, beyond the standard ones.
#[derive(Default)]
pub struct Inherited {
    /// Exemptions from a proxy, in place of those that start from the shell's.
    pub exemptions: Variables,
    /// These turn its telemetry on. They are left out if it already exports elsewhere.
    pub switches: Variables,
}
