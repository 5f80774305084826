//! The user's command, with the flags and variables that wire its kind of program to the viewer.
//!
//! No content switch is ever set. Transcripts bring the content, and a switch would outlive the
//! viewer, and feed whoever has its port next.

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::process::Command;

use anyhow::Result;
use spanwatch_ingest::transport::otlp::Token;

use super::hooks::Hooks;
use super::settings_flag::SettingsFlag;
use crate::hooks::wiring;
use crate::setup::claude::hooks::{BASELINE, Version};
use crate::setup::codex::arguments::Arguments;
use crate::setup::edit::Addition;
use crate::setup::listener::Target;
use crate::setup::receipt::Receipt;
use crate::setup::settings::Settings;
use crate::setup::{Agent, claude, codex, otel, proxy};

pub struct Launch {
    pub command: Command,
    /// What the user should know about the wiring.
    pub notes: Vec<String>,
}

struct Wiring<'a> {
    target: &'a Target,
    token: Option<Token>,
    variables: otel::Variables,
    notes: Vec<String>,
}

impl Launch {
    /// `words` start with the program.
    pub fn new(
        words: &[OsString],
        hooks: Hooks,
        target: &Target,
        token: Option<Token>,
    ) -> Result<Launch> {
        let mut wiring = Wiring { target, token, variables: Vec::new(), notes: Vec::new() };
        let (program, mut args) = (&words[0], words[1..].to_vec());
        match Agent::named(program) {
            Some(Agent::Claude) => wiring.claude(program, &mut args, hooks)?,
            Some(Agent::Codex) => wiring.codex(&mut args, hooks),
            None => wiring.any_program(),
        }
        let mut command = Command::new(program);
        command.args(args).envs(wiring.variables);
        Ok(Launch { command, notes: wiring.notes })
    }
}

impl Wiring<'_> {
    /// Through `--settings`, since variables would lose to the user's settings file.
    fn claude(&mut self, program: &OsStr, args: &mut Vec<OsString>, hooks: Hooks) -> Result<()> {
        let flag = SettingsFlag::take_from(args)?;
        let settings = claude::settings(flag.document());
        let mut additions = match hooks {
            Hooks::Required(additions) => additions,
            Hooks::Optional => missing_claude_hooks(program, args, &settings)?,
        };
        if let Some(address) = self.address(Agent::Claude, &settings) {
            let mut variables = claude::telemetry::variables(&settings, address);
            variables.extend(settings.proxy.exempting(address.ip()));
            additions.extend(claude::telemetry::as_additions(variables));
        }
        args.splice(..0, ["--settings".into(), flag.merged_with(&additions)?]);
        Ok(())
    }

    /// Only `codex exec` gets OTLP: `-c otel…` would take an interactive Codex off the daemon
    /// through which it is watched.
    fn codex(&mut self, args: &mut Vec<OsString>, hooks: Hooks) {
        let arguments = Arguments::new(args);
        let mut additions = match hooks {
            Hooks::Required(additions) => additions,
            Hooks::Optional => Vec::new(),
        };
        if arguments.is_exec() {
            let settings = arguments.settings();
            if let Some(address) = self.address(Agent::Codex, &settings) {
                additions.extend(codex::exporters(&settings, address));
                self.variables.extend(otel::every_second(&[codex::SPAN_INTERVAL]));
                // Codex applies its own `.env` over these, so they start from the shell's alone.
                self.variables.extend(otel::settings().proxy.exempting(address.ip()));
            }
        }
        arguments.insert(args, &additions);
    }

    fn any_program(&mut self) {
        let shell = otel::settings();
        let claimed = self.target.claim("This shell", &otel::exports(&shell), None);
        let Some(address) = self.admitted(claimed, &shell, &otel::header_variables(&shell)) else {
            return;
        };
        self.variables.extend(otel::wiring(&shell, address, &otel::SDK_INTERVALS));

        // The program may start Claude Code, as the Agent SDK does. A new `no_proxy` must not hide
        // the list in its settings, and one that is there already wins over ours.
        let claude = claude::settings(None);
        let has_own_list = !shell.proxy.first_list(&[proxy::LOWER, proxy::UPPER]).is_empty();
        let exemptions = if has_own_list { &shell.proxy } else { &claude.proxy };
        self.variables.extend(exemptions.exempting(address.ip()));
        let is_free = self
            .target
            .claim("", &otel::exports(&claude), Receipt::address_of(Agent::Claude))
            .is_ok();
        if is_free && !claude::telemetry::overrides_exemption(&claude, address) {
            self.variables.extend(claude::telemetry::switched_on());
            self.variables.extend(otel::every_second(&claude::INTERVALS));
        }
    }

    fn address(&mut self, agent: Agent, settings: &Settings) -> Option<SocketAddr> {
        let claimed =
            self.target.claim(agent.name(), &agent.exports(settings), Receipt::address_of(agent));
        if let Ok(address) = claimed
            && let Some(list) = settings.proxy.obstacle(address.ip())
        {
            self.notes.push(format!(
                "A proxy would get the telemetry, so OTLP is not wired. Add {} to {} in {}.",
                address.ip(),
                list.name,
                list.source
            ));
            return None;
        }
        self.admitted(claimed, settings, &agent.header_variables(settings))
    }

    /// Notes a refusal, or else arranges for the token. That goes in a variable, since anybody can
    /// list arguments.
    fn admitted(
        &mut self,
        claimed: Result<SocketAddr, String>,
        settings: &Settings,
        header_variables: &[String],
    ) -> Option<SocketAddr> {
        self.notes.extend(settings.unreadable.iter().map(|why| format!("{why}.")));
        let address = claimed.map_err(|why| self.notes.push(why)).ok()?;
        if !self.target.needs_token() {
            return Some(address);
        }
        match self.token.as_ref().filter(|_| self.target.is_own) {
            Some(token) => {
                for name in header_variables {
                    let own = settings
                        .value(name)
                        .or(settings.value(otel::HEADERS))
                        .map(|own| format!("{own},"));
                    self.variables.push((
                        name.clone(),
                        own.unwrap_or_default() + &token.as_exporter_headers(),
                    ));
                }
            }
            None if header_variables.iter().any(|name| settings.get(name).is_some()) => {}
            None if self.target.is_own => {
                self.notes.push(
                    "The viewer needs its token. Set SPANWATCH_TOKEN or give --token-file.".into(),
                );
            }
            None => self.notes.push(format!(
                "{address} needs a token and is not your viewer. Set {}.",
                header_variables.join(", ")
            )),
        }
        Some(address)
    }
}

/// A hook for each event that this Claude Code accepts, and on which it does not run spanwatch
/// already.
fn missing_claude_hooks(
    program: &OsStr,
    args: &[OsString],
    settings: &Settings,
) -> Result<Vec<Addition>> {
    let mut hooks =
        claude::hooks::additions(&wiring::command()?, Version::of(program).unwrap_or(BASELINE));
    // With this flag, the file that holds a hook of ours may not be read.
    if !args.iter().any(|word| word.as_encoded_bytes().starts_with(b"--setting-sources")) {
        hooks.retain(|hook| !settings.has_hook(&hook.key));
    }
    Ok(hooks)
}
