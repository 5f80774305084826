//! `spanwatch run`, with scripts that stand in for the agents and say how they were started.

mod breakpoints;
mod exits;
mod proxy;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::sandbox::{BINARY, Sandbox};
use crate::terminal::{Terminal, eventually};
use crate::wire::{Backend, JSON, Vacant, json_request, post};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
/// A script there is taken for the agent itself, and not for a wrapper.
pub const CLAUDE_FROM_NPM: &str = "./node_modules/@anthropic-ai/claude-code/claude";
const ANY_PORT: [&str; 2] = ["--listen", "127.0.0.1:0"];

struct Started {
    args: Vec<String>,
    variables: BTreeMap<String, String>,
    said: String,
}

impl Started {
    fn settings(&self) -> Value {
        assert_eq!(self.args.iter().filter(|word| word.starts_with("--settings")).count(), 1);
        let text = std::fs::read_to_string(&self.args[1]).unwrap_or(self.args[1].clone());
        serde_json::from_str(&text).unwrap()
    }

    fn has_content_switch(&self) -> bool {
        let everything = format!("{:?} {:?}", self.args, self.variables);
        ["OTEL_LOG_", "otel.log_", "CAPTURE"].iter().any(|switch| everything.contains(switch))
    }
}

/// A child writes it, because a file that this process has open for writing cannot be run by its
/// other threads.
pub fn script(sandbox: &Sandbox, name: &str, body: &str) {
    std::fs::create_dir_all(sandbox.home().join(name).parent().unwrap()).unwrap();
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
    assert!(
        Command::new("/bin/sh")
            .args(["-c", write])
            .arg(sandbox.home().join(name))
            .arg(body)
            .status()
            .unwrap()
            .success()
    );
}

/// `words` are what follows `run`. With no viewer they must name an address.
fn start(sandbox: &Sandbox, words: &[&str], variables: &[(&str, &str)]) -> Started {
    let program = words.iter().find(|word| word.starts_with("./")).unwrap();
    script(sandbox, program, r#"for word; do printf '%s\n' "$word"; done; echo ====; env"#);
    let output =
        sandbox.command(["run"]).args(words).envs(variables.iter().copied()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8(output.stdout).unwrap();
    let (args, variables) = printed.split_once("====\n").unwrap();
    let variables = variables
        .lines()
        .filter_map(|line| line.split_once('='))
        .map(|(a, b)| (a.into(), b.into()));
    let said = String::from_utf8(output.stderr).unwrap();
    Started { args: args.lines().map(Into::into).collect(), variables: variables.collect(), said }
}

fn viewer(sandbox: &Sandbox, options: &[&str]) -> (Terminal, String) {
    let viewer = Terminal::start(sandbox, [&ANY_PORT, options].concat());
    let url = format!("http://127.0.0.1:{}", viewer.port());
    (viewer, url)
}

#[test]
fn any_program_gets_the_standard_variables_and_no_content_switch() {
    let sandbox = Sandbox::new();
    let (_viewer, url) = viewer(&sandbox, &[]);
    let started = start(&sandbox, &["--", "./agent", "--watch", "two words"], &[]);
    assert_eq!(started.args, ["--watch", "two words"]);
    assert_eq!(started.said, "");
    assert_eq!(started.variables[ENDPOINT], url);
    assert_eq!(started.variables["OTEL_TRACES_EXPORTER"], "otlp");
    assert_eq!(started.variables["OTEL_BSP_SCHEDULE_DELAY"], "1000");
    assert!(!started.has_content_switch());
}

#[test]
fn claude_gets_otlp_and_hooks_merged_with_its_own_settings() {
    let sandbox = Sandbox::new();
    let (_viewer, url) = viewer(&sandbox, &[]);
    let own = json!({"model": "m", "env": {"KEY": "hunter2"}, "hooks": {"Stop": [{"hooks": []}]}})
        .to_string();
    let file = sandbox.write("own.json", &own);
    for flag in [&["--settings", "{}", "--settings", &own][..], &["--settings=own.json"]] {
        let started = start(&sandbox, &[&["--", "./claude", "-p", "hi"], flag].concat(), &[]);
        let settings = started.settings();
        assert_eq!(started.args[2..], ["-p", "hi"]);
        assert_eq!(settings["model"], "m");
        assert_eq!(settings["env"]["KEY"], "hunter2");
        assert_eq!(settings["env"][ENDPOINT], url);
        assert_eq!(settings["env"]["OTEL_TRACES_EXPORT_INTERVAL"], "1000");
        assert!(!settings.to_string().contains("OTEL_LOG_"));
        assert_eq!(settings["hooks"]["Stop"][0], json!({"hooks": []}));
        assert_eq!(settings["hooks"]["Stop"][1]["hooks"][0]["command"], format!("{BINARY} hook"));
    }
    let copy = || start(&sandbox, &["./claude", "--settings", "own.json"], &[]).args.remove(1);
    let first = copy();
    let second = copy();
    assert!(std::fs::metadata(first).is_err(), "a copy goes once its process has");
    assert_eq!(std::fs::metadata(second).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(
        std::fs::read_to_string(file).unwrap() == own && !sandbox.home().join(".claude").exists()
    );
}

#[test]
fn after_setup_no_hook_runs_twice_and_the_viewers_port_wins() {
    let sandbox = Sandbox::new();
    let old = Vacant::new();
    assert!(
        sandbox
            .run(["setup", "claude", "--yes", "--listen", &old.address.to_string()])
            .status
            .success()
    );
    let (_viewer, url) = viewer(&sandbox, &[]);
    let settings = start(&sandbox, &["./claude"], &[]).settings();
    assert!(settings["hooks"].is_null() && settings["env"][ENDPOINT] == url, "{settings}");
}

#[test]
fn codex_gets_otlp_only_for_exec() {
    let sandbox = Sandbox::new();
    let (_viewer, url) = viewer(&sandbox, &[]);
    for words in [&["-m", "exec", "a prompt"][..], &["resume", "exec"], &[]] {
        let started = start(&sandbox, &[&["--", "./codex"], words].concat(), &[]);
        assert!(
            started.args == words
                && !started.variables.keys().any(|name| name.starts_with("OTEL_"))
        );
    }
    let started = start(
        &sandbox,
        &["--", "./codex", "-m", "m", "exec", "-c", "otel.log_user_prompt=false", "hi"],
        &[],
    );
    let overrides =
        started.args.windows(2).filter(|pair| pair[0] == "-c").map(|pair| format!("{}\n", pair[1]));
    let otel = toml::from_str::<Value>(&overrides.collect::<String>()).unwrap()["otel"].take();
    assert_eq!(otel["trace_exporter"]["otlp-http"]["endpoint"], format!("{url}/v1/traces"));
    assert_eq!(otel["log_user_prompt"], false);
    assert!(otel["log_agent_responses"].is_null());
    assert_eq!(started.args[2], "exec");
    assert_eq!(started.args.last().unwrap(), "hi");
}

#[test]
fn no_agent_gets_a_content_switch() {
    let sandbox = Sandbox::new();
    let (_viewer, url) = viewer(&sandbox, &[]);
    for command in [&["./claude"][..], &["./codex", "exec"]] {
        let started = start(&sandbox, command, &[]);
        assert!(
            started.args.concat().contains(&url) && !started.has_content_switch(),
            "{command:?}"
        );
    }
}

#[test]
fn claude_gets_only_the_events_that_its_version_accepts() {
    let sandbox = Sandbox::new();
    let vacant = Vacant::new();
    let events = ["PreToolUse", "PermissionRequest", "StopFailure", "Interrupt"];
    for (version, accepted) in
        [("2.0.0", 1), ("2.0.54", 2), ("unknown", 2), ("2.1.300", 3), ("2.1.358", 4)]
    {
        script(
            &sandbox,
            CLAUDE_FROM_NPM,
            &format!(r#"[ "$1" = --version ] && echo {version} || echo "$2""#),
        );
        let settings =
            sandbox.json(&["run", "--listen", &vacant.address.to_string(), CLAUDE_FROM_NPM], &[]);
        let hooked: Vec<&str> =
            events.into_iter().filter(|event| settings["hooks"][event].is_array()).collect();
        assert_eq!(hooked, events[..accepted], "{version}");
    }
}

#[test]
fn an_existing_exporter_is_left_untouched() {
    let sandbox = Sandbox::new();
    let _viewer = viewer(&sandbox, &[]);
    let url = "https://me:hunter2@collector.invalid";
    let check = |words: &[&str], variables: &[(&str, &str)]| {
        let started = start(&sandbox, words, variables);
        let advises = started.said.contains("spanwatch --forward https://collector.invalid\n");
        assert!(
            advises && started.said.contains("left untouched") && !started.said.contains("hunter2"),
            "{}",
            started.said
        );
        assert!(!started.args.concat().contains("127.0.0.1") && !started.has_content_switch());
        assert_eq!(
            started.variables.keys().filter(|name| name.contains("OTEL_")).count(),
            variables.len()
        );
        started
    };
    assert_eq!(check(&["./agent"], &[(ENDPOINT, url)]).variables[ENDPOINT], url);
    check(&["./claude"], &[("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", &format!("{url}/v1/logs"))]);
    check(&["./claude"], &[("OTEL_LOGS_EXPORTER", "console"), (ENDPOINT, url)]);
    check(&["./codex", "exec", &format!("-cotel.exporter.otlp-grpc.endpoint={url}")], &[]);
    sandbox
        .write(".codex/work.config.toml", &format!("otel.exporter.otlp-grpc.endpoint = '{url}'"));
    check(&["./codex", "exec", "--profile", "work"], &[]);
    sandbox.write(".claude/settings.json", &json!({"env": {ENDPOINT: url}}).to_string());
    let settings = check(&["./claude"], &[]).settings();
    assert!(settings["env"].is_null() && settings["hooks"].is_object());
}

#[test]
fn the_token_travels_in_a_variable() {
    let sandbox = Sandbox::new();
    sandbox.write("token", "hunter2");
    let _viewer = viewer(&sandbox, &["--token-file", "token"]);
    assert!(start(&sandbox, &["./claude"], &[]).said.contains("needs its token"));
    let started = start(
        &sandbox,
        &["--token-file", "token", "./claude"],
        &[("OTEL_EXPORTER_OTLP_HEADERS", "a=b")],
    );
    assert_eq!(
        started.variables["OTEL_EXPORTER_OTLP_HEADERS"],
        "a=b,Authorization=Bearer%20hunter2"
    );
    assert!(!started.args.concat().contains("hunter2") && started.said.is_empty());
    let codex = start(&sandbox, &["--token-file", "token", "./codex", "exec"], &[]).variables;
    let holders: Vec<_> =
        codex.iter().filter(|(_, value)| value.contains("hunter2")).map(|(name, _)| name).collect();
    assert_eq!(holders, ["OTEL_EXPORTER_OTLP_LOGS_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"]);
}

#[test]
fn with_no_viewer_it_says_how_to_start_one_and_goes_on() {
    let sandbox = Sandbox::new();
    let vacant = Vacant::new();
    let other = Backend::accepting();
    let started = start(&sandbox, &["--listen", &vacant.address.to_string(), "./agent"], &[]);
    assert!(started.said.contains(&format!("Start `spanwatch --listen {}`", vacant.address)));
    assert_eq!(started.variables[ENDPOINT], format!("http://{}", vacant.address));
    let started = start(&sandbox, &["--listen", &other.address.to_string(), "./agent"], &[]);
    assert!(
        started.said.contains("Another program listens")
            && !started.variables.contains_key(ENDPOINT)
    );
}

#[test]
fn breakpoints_go_to_a_running_viewer_and_without_one_stop_the_launch() {
    let sandbox = Sandbox::new();
    let vacant = Vacant::new();
    script(&sandbox, CLAUDE_FROM_NPM, r#": > "${CLAUDE_CONFIG_DIR:-.}/hook-ran"; echo ran"#);
    let address = vacant.address.to_string();
    let run = || {
        sandbox.run(["run", "--listen", &address, "--break", "Bash:rm *", "--", CLAUDE_FROM_NPM])
    };
    let output = run();
    assert!(String::from_utf8_lossy(&output.stderr).contains("needs a viewer"), "{output:?}");
    assert!(output.status.code() == Some(1) && output.stdout.is_empty(), "{output:?}");

    let (viewer, _) = viewer(&sandbox, &[]);
    assert_eq!(run().stdout, b"ran\n");
    viewer.wait_for("1 breakpoint");
}

#[test]
fn inside_tmux_it_opens_a_viewer_first() {
    let sandbox = Sandbox::new();
    script(&sandbox, "tmux", r#"echo "$@" > new && mv new asked"#);
    let line = format!(
        "PATH=$HOME:/usr/bin:/bin TMUX=x TMUX_PANE=%3 \
         '{BINARY}' run --listen 127.0.0.1:0 -- printenv {ENDPOINT}"
    );
    let shell = Terminal::start_program(&sandbox, "/bin/sh", ["-c", &line]);
    let asked =
        eventually(|| "tmux".into(), || std::fs::read_to_string(sandbox.home().join("asked")).ok());
    assert!(asked.starts_with("split-window -d -h -t %3 env "), "{asked}");
    assert!(asked.ends_with(&format!("{BINARY} --listen 127.0.0.1:0\n")), "{asked}");
    let (_viewer, url) = viewer(&sandbox, &[]);
    shell.wait_for(&url);
}

#[test]
fn the_exit_status_and_signals_are_the_commands() {
    let sandbox = Sandbox::new();
    let vacant = Vacant::new();
    let run = |words: &[&str]| {
        let mut command = sandbox.command(["run", "--listen", &vacant.address.to_string(), "--"]);
        command.args(words).stderr(std::process::Stdio::null()).spawn().unwrap()
    };
    assert_eq!(run(&["/bin/sh", "-c", "exit 7"]).wait().unwrap().code(), Some(7));
    assert_eq!(run(&["/bin/sh", "-c", "kill -9 $$"]).wait().unwrap().signal(), Some(9));
    assert_eq!(run(&["./missing"]).wait().unwrap().code(), Some(127));
    let mut child =
        run(&["/bin/sh", "-c", "trap 'exit 9' TERM; : > ready; while :; do sleep 0.05; done"]);
    eventually(|| "the trap".into(), || sandbox.home().join("ready").exists().then_some(()));
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(9));
}

#[test]
fn watch_shows_the_output_beside_the_run_and_passes_the_status_on() {
    let sandbox = Sandbox::new();
    let body = format!(r#"seq 1 60; printf '\033]0;title\007to %s.\n' "${ENDPOINT}" >&2; exit 3"#);
    script(&sandbox, "agent", &body);
    let mut terminal =
        Terminal::start(&sandbox, ["run", "--watch", ANY_PORT[0], ANY_PORT[1], "--", "./agent"]);
    let port = terminal.port();
    terminal.wait_for(&format!("to http://127.0.0.1:{port}."));
    post(([127, 0, 0, 1], port).into(), "/v1/traces", &[JSON], &json_request(1));
    terminal.wait_for("Tool1");
    assert!(!terminal.wait_for("exited with 3").contains("│40"));
    terminal.press("O");
    terminal.wait_for("│40");
    terminal.signal(Signal::TERM);
    assert_eq!(terminal.wait_for_exit(), 3);
    terminal.wait_for("59\n60\nto http");
    assert!(!terminal.raw().contains("]0;title"));
}

#[test]
fn quitting_a_watch_ends_its_command() {
    let sandbox = Sandbox::new();
    let watch = |words: &[&str]| {
        Terminal::start(&sandbox, [&["run", "--watch"], &ANY_PORT[..], words].concat())
    };
    let mut terminal = watch(&["/bin/sh", "-c", "echo $((6 * 7))nd; exec sleep 600"]);
    terminal.wait_for("42nd");
    terminal.press("q");
    assert_eq!(terminal.wait_for_exit(), 128 + 15);
    assert_eq!(watch(&["./missing"]).wait_for_exit(), 127);
}
