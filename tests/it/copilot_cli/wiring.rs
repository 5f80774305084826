//! `setup`, `run` and `doctor` for Copilot CLI.

use std::path::Path;

use serde_json::Value;

use crate::sandbox::BINARY;
use crate::stand_in::StandIn;

const HOOKS: &str = ".copilot/hooks/spanwatch.json";
const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

/// In a trial start it runs the hook, unless `UNSEEN_POLICY` is set.
fn copilot() -> StandIn {
    let trial = r#"if [ -n "$COPILOT_OFFLINE" ]; then
        [ -n "$UNSEEN_POLICY" ] || : > "$COPILOT_HOME/hook-ran"; exit
    fi"#;
    StandIn::new("./node_modules/@github/copilot/copilot", trial)
}

fn setup(copilot: &StandIn, more: &[&str]) -> bool {
    copilot.sandbox.run([&["setup", "copilot", "--yes"], more].concat()).status.success()
}

#[test]
fn run_brings_the_hooks_in_a_plugin_unless_setup_has() {
    let copilot = copilot();
    let started = copilot.run(&["-p", "hi"], &[]);
    assert_eq!([&started.args[0], &started.args[2]], ["--plugin-dir", "-p"]);
    let hooks = std::fs::read(Path::new(&started.args[1]).join("hooks.json")).unwrap();
    let hook = &serde_json::from_slice::<Value>(&hooks).unwrap()["hooks"]["preToolUse"][0];
    assert!(hook["bash"].as_str().unwrap().contains(BINARY));
    assert!(hook["timeoutSec"].as_u64() > Some(600), "a stop must not time out");
    assert_eq!(started.variables[ENDPOINT], copilot.url());
    assert_eq!(started.variables["NO_PROXY"], "127.0.0.1");
    assert!(!started.variables.keys().any(|name| name.contains("CAPTURE")));
    assert!(!copilot.sandbox.home().join(".copilot").exists());

    assert!(setup(&copilot, &[]));
    assert_eq!(copilot.run(&["-p", "hi"], &[]).args, ["-p", "hi"]);
}

#[test]
fn an_export_of_the_users_stays() {
    let copilot = copilot();
    let own = "https://collector.example.com";
    assert_eq!(copilot.run(&[], &[(ENDPOINT, own)]).variables[ENDPOINT], own);
    let to_file = copilot.run(&[], &[("COPILOT_OTEL_FILE_EXPORTER_PATH", "spans.jsonl")]);
    assert!(!to_file.variables.contains_key(ENDPOINT));
}

#[test]
fn with_a_breakpoint_it_starts_only_if_its_hooks_will_run() {
    let copilot = copilot();
    assert_eq!(copilot.run_with_breakpoint().args[0], "--plugin-dir");
    copilot.check_refused(&["--connect"], &[], "--connect");
    copilot.check_refused(&[], &[("UNSEEN_POLICY", "1")], "trial start");
    copilot.sandbox.write(".copilot/settings.json", "// mine\n{\"disableAllHooks\": true}");
    copilot.check_refused(&[], &[], "disableAllHooks=true");
}

#[test]
fn setup_writes_one_file_and_never_one_that_the_user_has_changed() {
    let copilot = copilot();
    assert_eq!(copilot.findings("copilot-cli"), ["telemetry_off", "no_hooks"]);
    assert!(setup(&copilot, &[]));
    assert_eq!(copilot.findings("copilot-cli"), ["telemetry_off", "hooks"]);

    let path = copilot.sandbox.home().join(HOOKS);
    let changed = std::fs::read_to_string(&path).unwrap().replace("86400", "900");
    std::fs::write(&path, &changed).unwrap();
    assert!(!setup(&copilot, &[]) && setup(&copilot, &["--undo"]));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), changed);
}
