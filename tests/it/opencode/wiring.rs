//! `setup`, `run` and `doctor`, with scripts that stand in for the two versions.

use std::path::Path;
use std::process::Output;

use serde_json::{Value, json};

use crate::fixtures::files_under;
use crate::run::script;
use crate::sandbox::{BINARY, Sandbox};
use crate::terminal::{Terminal, eventually};

const PLUGIN: &str = ".config/opencode/plugins/spanwatch.ts";
const VERSION_1: &str = "./node_modules/opencode-ai/opencode";
const VERSION_2: &str = "./node_modules/@opencode/cli/opencode";
const INLINE: &str = "OPENCODE_CONFIG_CONTENT";
const ANY_PORT: [&str; 2] = ["--listen", "127.0.0.1:0"];

/// How a stand-in was started.
struct Started {
    args: String,
    inline: Value,
}

fn with_both_versions() -> Sandbox {
    let sandbox = Sandbox::new();
    for (program, version) in [(VERSION_1, "1.19.5"), (VERSION_2, "opencode v2.2.5")] {
        let body = format!(
            r#"[ "$1" = --version ] && echo '{version}' && exit
            printf '%s\n' "$*" "${{{INLINE}:-null}}" > noted && /bin/mv noted started"#
        );
        script(&sandbox, program, &body);
    }
    sandbox
}

fn started(sandbox: &Sandbox) -> Started {
    let path = sandbox.home().join("started");
    let noted = eventually(|| "the command".into(), || std::fs::read_to_string(&path).ok());
    std::fs::remove_file(path).unwrap();
    let (args, inline) = noted.split_once('\n').unwrap();
    Started { args: args.into(), inline: serde_json::from_str(inline).unwrap() }
}

fn setup(sandbox: &Sandbox, more: &[&str]) -> Output {
    sandbox.run([&["setup", "opencode", "--yes"], &ANY_PORT[..], more].concat())
}

fn finding(sandbox: &Sandbox) -> String {
    let output = sandbox.run([&["doctor", "--json"], &ANY_PORT[..]].concat());
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut findings = report["setup"]["findings"].as_array().unwrap().iter();
    let own = findings.find(|finding| finding["subject"] == "opencode").unwrap();
    own["code"].as_str().unwrap().into()
}

#[test]
fn setup_writes_one_file_and_undo_leaves_no_trace() {
    let sandbox = Sandbox::new();
    let settings = sandbox.write(".config/opencode/opencode.json", "{ not even JSON");
    assert_eq!(finding(&sandbox), "no_hooks");
    assert!(setup(&sandbox, &[]).status.success());
    let plugin = std::fs::read_to_string(sandbox.home().join(PLUGIN)).unwrap();
    assert!(plugin.contains(&format!("const PROGRAM = {};", json!(BINARY))), "{plugin}");
    assert_eq!(finding(&sandbox), "hooks");

    assert!(setup(&sandbox, &["--undo"]).status.success());
    assert!(!sandbox.home().join(".config/opencode/plugins").exists());
    assert_eq!(files_under(&sandbox.home().join(".config")), [settings]);
}

#[test]
fn a_plugin_that_the_user_has_changed_is_neither_replaced_nor_removed() {
    let sandbox = Sandbox::new();
    setup(&sandbox, &[]);
    let path = sandbox.home().join(PLUGIN);
    let changed = std::fs::read_to_string(&path).unwrap() + "// mine\n";
    std::fs::write(&path, &changed).unwrap();
    assert!(!setup(&sandbox, &[]).status.success());
    setup(&sandbox, &["--undo"]);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), changed);
}

#[test]
fn run_adds_the_plugin_to_version_1_and_keeps_the_users_inline_settings() {
    let sandbox = with_both_versions();
    let own = r#"{"plugin": ["mine"], /* why */ "permission": {"bash": "deny"},}"#;
    let words = [&["run"], &ANY_PORT[..], &["--", VERSION_1, "run"]].concat();
    assert!(sandbox.command(&words).env(INLINE, own).output().unwrap().status.success());
    let Started { args, inline } = started(&sandbox);
    assert_eq!((args.as_str(), &inline["permission"]["bash"]), ("run", &json!("deny")));
    assert_eq!(inline["plugin"][0], "mine");
    assert!(Path::new(inline["plugin"][1].as_str().unwrap()).is_file());

    setup(&sandbox, &[]);
    sandbox.run(&words);
    assert_eq!(started(&sandbox).inline, Value::Null, "it would be loaded twice");
}

#[test]
fn run_puts_nothing_in_the_shared_server_and_a_breakpoint_gets_one_of_its_own() {
    let sandbox = with_both_versions();
    sandbox.run([&["run"], &ANY_PORT[..], &["--", VERSION_2, "run"]].concat());
    let Started { args, inline } = started(&sandbox);
    assert_eq!((args.as_str(), inline), ("run", Value::Null));

    let words = [&["run", "--watch", "--break", "shell"], &ANY_PORT[..], &["--", VERSION_2, "run"]];
    let _viewer = Terminal::start(&sandbox, words.concat());
    let Started { args, inline } = started(&sandbox);
    assert_eq!(args, "--standalone run");
    assert!(Path::new(inline["plugins"][0].as_str().unwrap()).join("server.ts").is_file());
}

#[test]
fn a_run_that_a_breakpoint_could_not_stop_is_not_started() {
    let sandbox = with_both_versions();
    script(&sandbox, "./bin/opencode", "/bin/touch started");
    let refused = |command: &[&str], why: &str| {
        let output = sandbox.run([&["run", "--break", "shell", "--"], command].concat());
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(why), "{said}");
        assert!(!sandbox.home().join("started").exists());
    };
    refused(&[VERSION_1, "--pure"], "--pure");
    refused(&[VERSION_1, "run", "--attach=http://127.0.0.1:1"], "running already");
    refused(&[VERSION_2, "--server", "http://127.0.0.1:1"], "running already");
    refused(&["./bin/opencode"], "is a script");

    sandbox.write(
        "opencode.json",
        r#"{"plugins": ["-*"], // none at all
    }"#,
    );
    refused(&[VERSION_2], "switches spanwatch's plugin off");
    assert_eq!(finding(&sandbox), "hooks_off");
}
