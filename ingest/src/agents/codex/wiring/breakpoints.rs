//! Makes sure that one run of Codex will call our hook before each tool call.
//!
//! Codex skips a hook that is not trusted, and says nothing. So our hooks come by `-c`, along with
//! trust in them alone and for this run alone, and Codex's app server is asked whether it would run
//! them.

use std::ffi::{OsStr, OsString};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::arguments::{Arguments, as_overrides};
use super::hooks;
use super::program::find_program;
use crate::agents::codex::app_server::CLIENT_NAME;
use crate::api::wiring::hooks::{command, is_ours};
use crate::api::wiring::{Addition, Probe, Program, WiringError};

/// With these, the calls are made by another process, or on another machine.
const REMOTE_OPTIONS: [&str; 2] = ["--remote", "--cloud"];
const REMOTE_SUBCOMMANDS: [&str; 8] = [
    "agents",
    "app",
    "app-server",
    "cloud",
    "exec-server",
    "mcp-server",
    "queue",
    "remote-control",
];

/// One hook in the answer to `hooks/list`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListedHook {
    key: String,
    event_name: String,
    command: Option<String>,
    source: String,
    enabled: bool,
    current_hash: String,
    trust_status: String,
}

/// The settings to add with `-c`, or why our hooks would not run.
pub fn ensure_hooks(name: &OsStr, args: &[OsString]) -> Result<Vec<Addition>, WiringError> {
    let program = find_program(name)?;
    let arguments = Arguments::new(args);
    check(&arguments)?;
    let entry = hooks::entry(&command()?);
    let mut additions: Vec<Addition> =
        hooks::EVENTS.iter().map(|event| Addition::key("hooks", event, json!([entry]))).collect();

    let mut state = Map::new();
    for hook in our_hooks(&program, &arguments, &additions)? {
        if hook.is_from_flag() {
            state.insert(hook.key, json!({"enabled": true, "trusted_hash": hook.current_hash}));
        } else {
            // With the hook that `setup` wrote as well, each call would stop twice.
            state.insert(hook.key, json!({"enabled": false}));
        }
    }
    additions.push(Addition::key("hooks", "state", state));
    if !our_hooks(&program, &arguments, &additions)?.iter().any(ListedHook::stops_calls) {
        return Err(WiringError::refused(
            "Codex would not run the hook. Its `hooks` feature may be off, or a policy may allow \
             only managed hooks",
        ));
    }
    Ok(additions)
}

impl ListedHook {
    fn is_from_flag(&self) -> bool {
        self.source == "sessionFlags"
    }

    fn stops_calls(&self) -> bool {
        self.is_from_flag()
            && self.event_name == "preToolUse"
            && self.enabled
            && self.trust_status == "trusted"
    }
}

fn check(arguments: &Arguments) -> Result<(), WiringError> {
    let option = REMOTE_OPTIONS.into_iter().find(|name| arguments.has_option(name));
    let subcommand = arguments.first_operand().filter(|word| REMOTE_SUBCOMMANDS.contains(word));
    if let Some(word) = option.or(subcommand) {
        let why = format!("with `{word}`, Codex's calls are made elsewhere");
        return Err(WiringError::refused(why));
    }
    let sets_hooks = |pair: &&str| {
        pair.split(['.', '=']).next().is_some_and(|section| section.trim() == "hooks")
    };
    if arguments.overrides().iter().any(sets_hooks) {
        return Err(WiringError::refused("spanwatch's hooks would replace those in your own -c"));
    }
    // The app server takes no profile, so it cannot tell what one switches off.
    let settings = arguments.settings();
    let is_enabled_by_flag = arguments.values(&["--enable"]).contains(&"hooks");
    if let Some(setting) = hooks::switched_off_by(&settings)
        && !is_enabled_by_flag
    {
        let why = format!("{} switches Codex's hooks off", setting.described());
        return Err(WiringError::refused(why));
    }
    Ok(())
}

/// The hooks that run spanwatch, among those that Codex finds with the user's options and our
/// additions.
fn our_hooks(
    program: &Program,
    arguments: &Arguments,
    additions: &[Addition],
) -> Result<Vec<ListedHook>, WiringError> {
    let mut command = program.command();
    command.arg("app-server");
    for pair in arguments.overrides() {
        command.args(["-c", pair]);
    }
    for option in ["--enable", "--disable"] {
        for feature in arguments.values(&[option]) {
            command.args([option, feature]);
        }
    }
    command.args(as_overrides(additions));
    let folder = std::path::absolute(arguments.values(&["-C", "--cd"]).pop().unwrap_or("."))?;

    let mut server = Probe::start(&mut command)?;
    let client = json!({"clientInfo": {"name": CLIENT_NAME, "version": env!("CARGO_PKG_VERSION")}});
    if call(&mut server, 1, "initialize", client).is_none() {
        return Err(WiringError::refused("`codex app-server` did not start. Run it to see why"));
    }
    server.write_line(r#"{"method": "initialized"}"#);
    let answer = call(&mut server, 2, "hooks/list", json!({"cwds": [folder.to_string_lossy()]}));
    let listed =
        answer.and_then(|answer| Vec::<ListedHook>::deserialize(&answer["data"][0]["hooks"]).ok());
    let Some(mut listed) = listed else {
        return Err(WiringError::refused("this Codex does not list its hooks, and may have none"));
    };
    listed.retain(|hook| hook.command.as_deref().is_some_and(is_ours));
    Ok(listed)
}

/// The result of one request. None for an error, or no answer.
fn call(server: &mut Probe, id: u32, method: &str, params: Value) -> Option<Value> {
    server.write_line(&json!({"id": id, "method": method, "params": params}).to_string());
    loop {
        let message: Value = serde_json::from_str(&server.read_line()?).unwrap_or_default();
        if message["id"] == id && message.get("method").is_none() {
            return message.get("result").cloned();
        }
    }
}
