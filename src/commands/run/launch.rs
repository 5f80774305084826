//! The user's command, with the flags and variables that wire its kind of program to the viewer.
//!
//! No content switch is ever set. Transcripts bring the content, and a switch would outlive the
//! viewer, and feed whoever has its port next.

use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use spanwatch_ingest::api::process::{Identity, LAUNCH_ATTRIBUTE};
use spanwatch_ingest::api::wiring::{Hooks, Host, Launch, Settings, Variables, otel};
use spanwatch_ingest::transport::otlp::Token;

use super::{instrument, private_file};
use crate::setup::agents::WiredAgent;
use crate::setup::listener::{NotWired, Target};
use crate::setup::receipt::Receipt;

/// An SDK keeps 128 attributes of a span. Conventions that number their messages pass that within a
/// few rounds of calls, and then lose the token counts.
const ATTRIBUTE_LIMITS: [&str; 2] =
    ["OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "OTEL_ATTRIBUTE_COUNT_LIMIT"];
const MOST_ATTRIBUTES: &str = "10000";
const RESOURCE: &str = "OTEL_RESOURCE_ATTRIBUTES";

pub struct WiredCommand {
    pub command: Command,
    /// What the user should know about the wiring.
    pub notes: Vec<String>,
}

/// The way to the viewer's receiver, and what has come up while asking for it.
struct Access<'a> {
    target: &'a Target,
    token: Option<Token>,
    /// The variables that present the token.
    headers: Variables,
    notes: Vec<String>,
}

struct AgentHost<'a, 'b> {
    agent: WiredAgent,
    access: &'a mut Access<'b>,
}

impl WiredCommand {
    /// `words` start with the program.
    pub fn new(
        words: &[OsString],
        hooks: Hooks,
        target: &Target,
        token: Option<Token>,
    ) -> Result<WiredCommand> {
        let mut access = Access { target, token, headers: Vec::new(), notes: Vec::new() };
        let mut launch = Launch {
            program: words[0].clone(),
            args: words[1..].to_vec(),
            variables: Vec::new(),
            hooks,
        };
        match WiredAgent::of_program(&launch.program) {
            Some(agent) => {
                agent.wiring.run(&mut launch, &mut AgentHost { agent, access: &mut access })?
            }
            None => {
                launch.variables = for_any_program(&mut access);
                access.notes.extend(instrument::advice(words, Path::new(".")));
            }
        }
        let mut command = Command::new(launch.program);
        command.args(launch.args).envs(access.headers).envs(launch.variables);
        Ok(WiredCommand { command, notes: access.notes })
    }
}

/// The standard variables, and those for each agent that the program may start.
fn for_any_program(access: &mut Access<'_>) -> Variables {
    let shell = otel::shell_settings();
    let address = match access.target.claim("This shell", &otel::exports(&shell), None) {
        Ok(address) => address,
        Err(why) => {
            access.notes.push(why.to_string());
            return Vec::new();
        }
    };
    access.present_token(address, &shell, &otel::header_variables(&shell));

    let mut variables = otel::variables(&shell, address, &otel::SDK_INTERVALS);
    if ATTRIBUTE_LIMITS.iter().all(|name| shell.get(name).is_none()) {
        variables.push((ATTRIBUTE_LIMITS[0].into(), MOST_ATTRIBUTES.into()));
    }
    variables.push((RESOURCE.into(), resource_attributes(&shell)));
    variables.extend(shell.proxy.exempting(address.ip()));
    for agent in WiredAgent::all() {
        let inherited = agent.wiring.inherited(address);
        variables.extend(inherited.exemptions);
        if !inherited.switches.is_empty() && access.claim(agent, &agent.wiring.settings()).is_ok() {
            variables.extend(inherited.switches);
        }
    }
    variables
}

/// The user's own, and the process that the command will be, so that a viewer can tell when it has
/// gone.
fn resource_attributes(shell: &Settings) -> String {
    let process = format!("{LAUNCH_ATTRIBUTE}={}", Identity::own().to_attribute());
    match shell.value(RESOURCE).filter(|own| !own.is_empty()) {
        Some(own) => format!("{own},{process}"),
        None => process,
    }
}

impl Host for AgentHost<'_, '_> {
    fn otlp_address(&mut self, settings: &Settings) -> Option<SocketAddr> {
        let address = match self.access.claim(self.agent, settings) {
            Ok(address) => address,
            Err(why) => {
                self.access.note_unreadable(settings);
                self.access.notes.push(why.to_string());
                return None;
            }
        };
        if let Some(list) = settings.proxy.obstacle(address.ip()) {
            self.access.notes.push(format!(
                "A proxy would get the telemetry, so OTLP is not wired. Add {} to {} in {}.",
                address.ip(),
                list.name,
                list.source
            ));
            return None;
        }
        self.access.note_unreadable(settings);
        self.access.present_token(address, settings, &self.agent.wiring.header_variables(settings));
        Some(address)
    }

    fn private_text(&self, prefix: &str, suffix: &str, text: &str) -> io::Result<PathBuf> {
        private_file::write(prefix, suffix, text)
    }

    fn lasting_text(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        private_file::write_lasting(name, text)
    }
}

impl Access<'_> {
    /// The address to wire the agent to, or a note on why its OTLP settings must stay as they are.
    fn claim(&self, agent: WiredAgent, settings: &Settings) -> Result<SocketAddr, NotWired> {
        let exports = agent.wiring.exports(settings);
        self.target.claim(agent.title(), &exports, Receipt::address_of(agent.wiring))
    }

    fn note_unreadable(&mut self, settings: &Settings) {
        for why in &settings.unreadable {
            self.notes.push(format!("{why}."));
        }
    }

    /// The token goes in variables, since anybody can list arguments, and only to the user's own
    /// viewer.
    fn present_token(&mut self, address: SocketAddr, settings: &Settings, variables: &[String]) {
        if !self.target.needs_token() {
            return;
        }
        if self.target.is_own
            && let Some(token) = &self.token
        {
            for name in variables {
                let headers = match settings.value(name).or(settings.value(otel::HEADERS)) {
                    Some(own) => format!("{own},{}", token.as_exporter_headers()),
                    None => token.as_exporter_headers(),
                };
                self.headers.push((name.clone(), headers));
            }
            return;
        }
        // The user's own headers may hold it.
        if variables.iter().any(|name| settings.get(name).is_some()) {
            return;
        }
        self.notes.push(if self.target.is_own {
            "The viewer needs its token. Set SPANWATCH_TOKEN or give --token-file.".into()
        } else {
            format!("{address} needs a token and is not your viewer. Set {}.", variables.join(", "))
        });
    }
}
