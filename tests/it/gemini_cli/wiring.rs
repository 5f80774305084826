//! `setup`, `run` and `doctor` for Gemini CLI.

use serde_json::{Value, json};

use crate::stand_in::StandIn;

const SETTINGS: &str = ".gemini/settings.json";
const ENDPOINT: &str = "GEMINI_TELEMETRY_OTLP_ENDPOINT";
const LOG_PROMPTS: &str = "GEMINI_TELEMETRY_LOG_PROMPTS";

fn gemini() -> StandIn {
    StandIn::new("./node_modules/@google/gemini-cli/gemini", "")
}

/// Returns the settings afterwards.
fn setup(gemini: &StandIn, variables: &[(&str, &std::path::Path)]) -> Value {
    let mut command = gemini.sandbox.command(["setup", "gemini", "--yes"]);
    assert!(command.envs(variables.iter().copied()).output().unwrap().status.success());
    serde_json::from_slice(&std::fs::read(gemini.sandbox.home().join(SETTINGS)).unwrap()).unwrap()
}

#[test]
fn run_sends_telemetry_without_content_and_only_to_the_viewer() {
    let gemini = gemini();
    // Neither is in use while telemetry is off.
    gemini.sandbox.write(SETTINGS, r#"{"telemetry": {"target": "gcp"}}"#);
    let variables = gemini.run(&[], &[("OTEL_EXPORTER_OTLP_ENDPOINT", "https://a.test")]).variables;
    assert_eq!(variables[ENDPOINT], gemini.url());
    assert_eq!(variables["GEMINI_TELEMETRY_TARGET"], "local");
    assert_eq!(variables[LOG_PROMPTS], "false");
    assert_eq!(gemini.run(&[], &[(LOG_PROMPTS, "true")]).variables[LOG_PROMPTS], "true");
}

#[test]
fn an_export_of_the_users_stays() {
    for (file, text) in [
        (SETTINGS, r#"{"telemetry": {"enabled": true, "target": "gcp"}}"#),
        (SETTINGS, r#"{"telemetry": {"outfile": "telemetry.log"}}"#),
        (".env", "GEMINI_TELEMETRY_ENABLED=true\nOTEL_EXPORTER_OTLP_ENDPOINT=https://a.test"),
    ] {
        let gemini = gemini();
        gemini.sandbox.write(file, text);
        assert!(!gemini.run(&[], &[]).variables.contains_key(ENDPOINT), "{text}");
    }
}

#[test]
fn setup_adds_only_hooks_and_one_for_the_exit_only_where_that_is_silent() {
    for (version, has_exit_hook) in [("0.35.3", false), ("0.72.0", true)] {
        let gemini = gemini();
        let manifest = json!({"version": version}).to_string();
        let manifest =
            gemini.sandbox.write("node_modules/@google/gemini-cli/package.json", &manifest);
        let settings = setup(&gemini, &[("PATH", manifest.parent().unwrap())]);
        assert_eq!(settings.as_object().unwrap().len(), 1);
        assert_eq!(settings["hooks"]["SessionEnd"].is_array(), has_exit_hook);
        let timeout = &settings["hooks"]["BeforeTool"][0]["hooks"][0]["timeout"];
        assert!(timeout.as_u64() > Some(600_000), "a stop must not time out");
    }
}

#[test]
fn with_a_breakpoint_it_starts_only_if_its_hooks_will_run() {
    let gemini = gemini();
    gemini.check_refused(&[], &[], "`spanwatch setup gemini` comes first");
    let mut settings = setup(&gemini, &[]);
    gemini.check_refused(&[], &[], "does not trust");
    assert_eq!(gemini.findings("gemini-cli"), ["telemetry_off", "hooks_off"]);

    let trusted = json!({gemini.sandbox.home().to_str().unwrap(): "TRUST_FOLDER"});
    gemini.sandbox.write(".gemini/trustedFolders.json", &trusted.to_string());
    assert_eq!(gemini.findings("gemini-cli"), ["telemetry_off", "hooks"]);
    assert!(gemini.run_with_breakpoint().variables.contains_key(ENDPOINT));
    gemini.check_refused(&["--sandbox"], &[], "--sandbox");
    gemini.check_refused(&[], &[("GEMINI_SANDBOX", "docker")], "cannot leave the sandbox");
    for switch in [json!({"enabled": false}), json!({"disabled": ["spanwatch"]})] {
        settings["hooksConfig"] = switch;
        gemini.sandbox.write(SETTINGS, &settings.to_string());
        gemini.check_refused(&[], &[], "hooksConfig");
    }
}
