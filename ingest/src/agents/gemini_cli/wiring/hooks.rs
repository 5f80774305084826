//! Our hooks in Gemini CLI's settings, and what keeps them from running.

use std::io;

use serde_json::{Value, json};

use super::settings::{HOOKS_DISABLED, HOOKS_ENABLED};
use super::trust;
use crate::agents::gemini_cli::installation::{AGENT, INSTALLATION, TITLE};
use crate::api::wiring::{Addition, Finding, Program, Settings, checks, hooks};

pub const BEFORE_CALL: &str = "BeforeTool";
pub const NPM_PACKAGE: &str = "@google/gemini-cli";

/// The chat file has all that the others would say.
const EVENTS: [&str; 4] = ["BeforeAgent", BEFORE_CALL, "Notification", "AfterTool"];
/// It is the only sign of an exit. But 0.35 prints lines about this hook among its JSON output.
const SESSION_END: &str = "SessionEnd";
const SILENT_AT_SESSION_END_SINCE: (u32, u32) = (0, 72);

/// What `/hooks` lists and disables it by.
const NAME: &str = "spanwatch";

pub fn additions() -> io::Result<Vec<Addition>> {
    let command = hooks::guarded_command_for(AGENT)?;
    let mut events = EVENTS.to_vec();
    if installed_version().is_some_and(|version| version >= SILENT_AT_SESSION_END_SINCE) {
        events.push(SESSION_END);
    }
    Ok(events.into_iter().map(|event| hooks::on(event, entry(&command))).collect())
}

pub fn written_in(document: &Value) -> Vec<Addition> {
    hooks::written_in(document, entry)
}

/// The setting that keeps our hooks from running, to start a sentence.
pub fn switched_off(settings: &Settings) -> Option<String> {
    if let Some(switch) = settings.get(HOOKS_ENABLED).filter(|switch| switch.is_off()) {
        return Some(switch.described());
    }
    // The lists of all files add up.
    let mut lists = settings.entries.iter().filter(|setting| setting.name == HOOKS_DISABLED);
    let list = lists.find(|list| list.value.contains(NAME))?;
    Some(format!("{HOOKS_DISABLED} in {} names {NAME}", list.source))
}

pub fn check(settings: &Settings) -> Finding {
    if !settings.hooks.is_empty() {
        if let Some(why) = switched_off(settings) {
            let explanation = format!("{why}, so no hook of spanwatch's runs.");
            return Finding::problem("hooks_off", explanation).fix("take that setting out");
        }
        if !trust::is_trusted_here(settings) {
            let explanation =
                format!("{TITLE} does not trust this folder, so it runs no hook here.");
            return Finding::note("hooks_off", explanation).fix("trust it, with /permissions");
        }
    }
    checks::hooks(INSTALLATION.program, settings, None)
}

fn entry(command: &str) -> Value {
    let timeout = hooks::TIMEOUT.as_secs() * 1000;
    json!({"hooks": [{"name": NAME, "type": "command", "command": command, "timeout": timeout}]})
}

fn installed_version() -> Option<(u32, u32)> {
    let program = Program::find(INSTALLATION.program.as_ref(), TITLE, NPM_PACKAGE).ok()?;
    let version = program.npm_version()?;
    let mut numbers = version.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
