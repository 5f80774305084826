//! The user's command, with the flags and variables that wire its kind of program to the viewer.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use spanwatch_ingest::Token;

use super::settings_flag::SettingsFlag;
use crate::hooks::wiring;
use crate::setup::edit::Addition;
use crate::setup::listener::Target;
use crate::setup::receipt::Receipt;
use crate::setup::settings::Settings;
use crate::setup::{Agent, claude, codex, otel};

/// Codex's options that take the next word, which is then not its subcommand.
const CODEX_OPTIONS: &str = "-c --config -m --model -p --profile -s --sandbox -a --ask-for-approval -C --cd -i --image \
                             --enable --disable --add-dir --local-provider --remote --remote-auth-token-env --env";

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
    pub fn new(words: &[OsString], target: &Target, token: Option<Token>) -> Result<Launch> {
        let mut wiring = Wiring { target, token, variables: Vec::new(), notes: Vec::new() };
        let (program, mut args) = (&words[0], words[1..].to_vec());
        match Path::new(program).file_name().and_then(|name| name.to_str()) {
            Some("claude") => wiring.claude(&mut args)?,
            Some("codex") => wiring.codex(&mut args),
            _ => wiring.any_program(),
        }
        let mut command = Command::new(program);
        command.args(args).envs(wiring.variables);
        Ok(Launch { command, notes: wiring.notes })
    }
}

impl Wiring<'_> {
    /// Through `--settings`, since variables would lose to the user's settings file.
    fn claude(&mut self, args: &mut Vec<OsString>) -> Result<()> {
        let flag = SettingsFlag::take_from(args)?;
        let settings = claude::settings(flag.document());
        let mut additions = claude::hooks(&wiring::command()?);
        // With this flag, the file that holds a hook of ours may not be read.
        if !args.iter().any(|word| word.as_encoded_bytes().starts_with(b"--setting-sources")) {
            additions.retain(|hook| !settings.has_hook(&hook.key));
        }
        if let Some(address) = self.address(Agent::Claude, &settings) {
            additions.extend(claude::as_additions(claude::variables(&settings, address)));
            // A user who has decided about one switch has thought about content.
            let is_decided = settings.entries.iter().any(|it| it.name.starts_with("OTEL_LOG_") && it.is_off());
            if self.may_carry_content(&settings) && !is_decided {
                additions.extend(claude::as_additions(claude::switched_on(&claude::CONTENT_SWITCHES)));
            }
        }
        args.splice(..0, ["--settings".into(), flag.merged_with(&additions)?]);
        Ok(())
    }

    /// An interactive Codex is left as it is: `-c otel…` would take it off the daemon through which it is watched.
    fn codex(&mut self, args: &mut Vec<OsString>) {
        let words: Vec<String> =
            args.iter().take_while(|word| *word != "--").map(|word| word.to_string_lossy().into_owned()).collect();
        let is_value = |index: usize| index > 0 && CODEX_OPTIONS.split_whitespace().any(|it| it == words[index - 1]);
        let subcommand = (0..words.len()).find(|&index| !words[index].starts_with('-') && !is_value(index));
        let Some(subcommand) = subcommand.filter(|&index| matches!(words[index].as_str(), "exec" | "e")) else {
            return;
        };

        let overrides = codex_values(&words, "-c", "--config");
        let profile = codex_values(&words, "-p", "--profile").pop().map(|(_, name)| name);
        let settings = codex::settings(profile, &overrides.iter().map(|(_, pair)| *pair).collect::<Vec<_>>());
        let Some(address) = self.address(Agent::Codex, &settings) else { return };
        let mut ours: Vec<String> = codex::exporters(&settings, address).iter().map(Addition::as_override).collect();
        if self.may_carry_content(&settings) {
            let undecided = codex::CONTENT_SWITCHES.into_iter().filter(|name| settings.get(name).is_none());
            ours.extend(undecided.map(|name| format!("{name}=true")));
        }
        self.variables.extend(otel::every_second(&[codex::SPAN_INTERVAL]));
        // Beside the user's last `-c`, since one after a subcommand can hide those before it.
        let after = overrides.last().map_or(subcommand, |(index, _)| *index) + 1;
        args.splice(after..after, ours.into_iter().flat_map(|pair| ["-c".into(), pair.into()]));
    }

    /// No content switch: the program's code may add exporters of its own, which nothing here can see.
    fn any_program(&mut self) {
        let shell = otel::settings();
        let claimed = self.target.claim("This shell", &otel::exports(&shell), None);
        let Some(address) = self.admitted(claimed, &shell, &otel::header_variables(&shell)) else { return };
        self.variables.extend(otel::wiring(&shell, address, &otel::SDK_INTERVALS));
        // The program may start Claude Code, as the Agent SDK does.
        let claude = claude::settings(None);
        if self.target.claim("", &otel::exports(&claude), Receipt::address_of(Agent::Claude)).is_ok() {
            self.variables.extend(claude::switched_on(&[claude::TELEMETRY, claude::TRACES_BETA]));
            self.variables.extend(otel::every_second(&claude::INTERVALS));
        }
    }

    fn address(&mut self, agent: Agent, settings: &Settings) -> Option<SocketAddr> {
        let claimed = self.target.claim(agent.name(), &agent.exports(settings), Receipt::address_of(agent));
        self.admitted(claimed, settings, &agent.header_variables(settings))
    }

    /// Notes a refusal, or else arranges for the token. That goes in a variable, since anybody can list arguments.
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
                    let own = settings.value(name).or(settings.value(otel::HEADERS)).map(|own| format!("{own},"));
                    self.variables.push((name.clone(), own.unwrap_or_default() + &token.as_exporter_headers()));
                }
            }
            None if header_variables.iter().any(|name| settings.get(name).is_some()) => {}
            None if self.target.is_own => {
                self.notes.push("The viewer needs its token. Set SPANWATCH_TOKEN or give --token-file.".into());
            }
            None => self
                .notes
                .push(format!("{address} needs a token and is not your viewer. Set {}.", header_variables.join(", "))),
        }
        Some(address)
    }

    /// A file that cannot be read could name another collector, and another version may heed what this one ignores.
    fn may_carry_content(&self, settings: &Settings) -> bool {
        self.target.is_private() && settings.unreadable.is_empty() && settings.ignored.is_empty()
    }
}

/// The values of one of Codex's options in any of its spellings, each with the index of the word that holds it.
fn codex_values<'a>(words: &'a [String], short: &str, long: &str) -> Vec<(usize, &'a str)> {
    let value = |(index, word): (usize, &'a String)| {
        let follows_flag = index > 0 && [short, long].contains(&words[index - 1].as_str());
        let after_long = word.strip_prefix(long).and_then(|rest| rest.strip_prefix('='));
        let after_short = word.strip_prefix(short).map(|rest| rest.trim_start_matches('=')).filter(|it| !it.is_empty());
        Some((index, if follows_flag { word.as_str() } else { after_long.or(after_short)? }))
    };
    words.iter().enumerate().filter_map(value).collect()
}
