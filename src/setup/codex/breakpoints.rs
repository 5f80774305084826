//! Makes sure that one run of Codex will call our hook before each tool call.
//!
//! Codex skips a hook that is not trusted, and says nothing. So our hooks come by `-c`, along with
//! trust in them alone and for this run alone, and Codex's app server is asked whether it would run
//! them.

use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::arguments::Arguments;
use super::hooks;
use crate::hooks::wiring;
use crate::setup::Agent;
use crate::setup::edit::Addition;
use crate::setup::program::{Probe, Program};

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
/// Codex would put any other client's name in its requests to the provider.
const CLIENT_NAME: &str = "codex_app_server_daemon";

/// One hook in the answer to `hooks/list`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listed {
    key: String,
    event_name: String,
    command: Option<String>,
    source: String,
    enabled: bool,
    current_hash: String,
    trust_status: String,
}

/// The settings to add with `-c`, or why our hooks would not run.
pub fn wire(name: &OsStr, args: &[OsString]) -> Result<Vec<Addition>> {
    let program = Program::find(Agent::Codex, name)?;
    let arguments = Arguments::new(args);
    check(&arguments)?;
    let entry = hooks::entry(&wiring::command()?);
    let mut additions: Vec<Addition> =
        hooks::EVENTS.map(|event| Addition::key(["hooks", event], json!([entry]))).into();

    let mut state = Map::new();
    for hook in our_hooks(&program, &arguments, &additions)? {
        if hook.is_from_flag() {
            state.insert(hook.key, json!({"enabled": true, "trusted_hash": hook.current_hash}));
        } else {
            // With the hook that `setup` wrote as well, each call would stop twice.
            state.insert(hook.key, json!({"enabled": false}));
        }
    }
    additions.push(Addition::key(["hooks", "state"], state.into()));
    ensure!(
        our_hooks(&program, &arguments, &additions)?.iter().any(Listed::stops_calls),
        "Codex would not run the hook. Its `hooks` feature may be off, or a policy may allow only managed hooks"
    );
    Ok(additions)
}

impl Listed {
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

fn check(arguments: &Arguments) -> Result<()> {
    let option = REMOTE_OPTIONS.into_iter().find(|name| arguments.has_option(name));
    let subcommand = arguments.first_operand().filter(|word| REMOTE_SUBCOMMANDS.contains(word));
    if let Some(word) = option.or(subcommand) {
        bail!("with `{word}`, Codex's calls are made elsewhere");
    }
    let sets_hooks = |pair: &&str| {
        pair.split(['.', '=']).next().is_some_and(|section| section.trim() == "hooks")
    };
    ensure!(
        !arguments.overrides().iter().any(sets_hooks),
        "spanwatch's hooks would replace those in your own -c"
    );
    // The app server takes no profile, so it cannot tell what one switches off.
    let settings = arguments.settings();
    let is_enabled_by_flag = arguments.values(&["--enable"]).contains(&"hooks");
    if let Some(setting) = hooks::switched_off_by(&settings)
        && !is_enabled_by_flag
    {
        bail!("{} switches Codex's hooks off", setting.described());
    }
    Ok(())
}

/// The hooks that run spanwatch, among those that Codex finds with the user's options and our
/// additions.
fn our_hooks(
    program: &Program,
    arguments: &Arguments,
    additions: &[Addition],
) -> Result<Vec<Listed>> {
    let mut command = program.command();
    command.arg("app-server");
    for names in [&["-c", "--config"][..], &["--enable"], &["--disable"]] {
        for value in arguments.values(names) {
            command.args([names[0], value]);
        }
    }
    for addition in additions {
        command.args(["-c", &addition.as_override()]);
    }
    let folder = std::path::absolute(arguments.values(&["-C", "--cd"]).pop().unwrap_or("."))?;

    let mut server = Probe::start(&mut command)?;
    let client = json!({"clientInfo": {"name": CLIENT_NAME, "version": env!("CARGO_PKG_VERSION")}});
    call(&mut server, 1, "initialize", client)
        .context("`codex app-server` did not start. Run it to see why")?;
    server.write_line(r#"{"method": "initialized"}"#);
    let answer = call(&mut server, 2, "hooks/list", json!({"cwds": [folder.to_string_lossy()]}));
    let listed =
        answer.and_then(|answer| Vec::<Listed>::deserialize(&answer["data"][0]["hooks"]).ok());
    let mut listed = listed.context("this Codex does not list its hooks, and may have none")?;
    listed.retain(|hook| hook.command.as_deref().is_some_and(wiring::is_ours));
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
