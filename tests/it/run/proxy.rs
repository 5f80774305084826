//! What `run` wires goes past any proxy, and the command keeps its own exemptions.

use super::{ENDPOINT, start, viewer};
use crate::sandbox::Sandbox;

const PROXY: (&str, &str) = ("http_proxy", "http://proxy.invalid");

#[test]
fn the_viewer_is_exempt_in_every_spelling() {
    let sandbox = Sandbox::new();
    let _viewer = viewer(&sandbox, &[]);
    for (given, upper, lower) in [
        (&[][..], "127.0.0.1", "127.0.0.1"),
        (&[("NO_PROXY", "a")], "a,127.0.0.1", "a,127.0.0.1"),
        (&[("no_proxy", "a"), ("NO_PROXY", "")], "a,127.0.0.1", "a,127.0.0.1"),
        (&[("NO_PROXY", "a, 127.0.0.1"), ("no_proxy", "b")], "a, 127.0.0.1", "b,127.0.0.1"),
        (&[("NO_PROXY", "*")], "*,127.0.0.1", "*"),
    ] {
        let variables = [given, &[PROXY, ("no_grpc_proxy", "c")]].concat();
        let expected = [("NO_PROXY", upper), ("no_proxy", lower), ("no_grpc_proxy", "c,127.0.0.1")];
        for command in [&["./agent"][..], &["./codex", "exec"]] {
            let got = start(&sandbox, command, &variables).variables;
            for (name, value) in expected.into_iter().chain([PROXY]) {
                assert_eq!(got[name], value, "{command:?} {given:?}");
            }
        }
        let settings = start(&sandbox, &["./claude"], &variables).settings();
        for (name, value) in expected {
            assert_eq!(settings["env"][name], value, "{given:?}");
        }
    }
}

#[test]
fn a_list_in_claudes_settings_is_kept() {
    let sandbox = Sandbox::new();
    let _viewer = viewer(&sandbox, &[]);
    sandbox.write(".claude/settings.json", r#"{"env": {"NO_PROXY": "own"}}"#);
    assert_eq!(
        start(&sandbox, &["./claude"], &[PROXY]).settings()["env"]["no_proxy"],
        "own,127.0.0.1"
    );
    assert_eq!(start(&sandbox, &["./agent"], &[PROXY]).variables["no_proxy"], "own,127.0.0.1");
}

#[test]
fn otlp_is_not_wired_where_a_stronger_list_would_undo_the_exemption() {
    let sandbox = Sandbox::new();
    let _viewer = viewer(&sandbox, &[]);
    for folder in ["etc/claude-code", "Library/Application Support/ClaudeCode"] {
        sandbox.write(&format!("{folder}/managed-settings.json"), r#"{"env": {"no_proxy": "a"}}"#);
    }
    let claude = start(&sandbox, &["./claude"], &[PROXY]);
    assert!(
        claude.settings()["env"][ENDPOINT].is_null() && claude.said.contains("A proxy"),
        "{}",
        claude.said
    );
    assert!(
        !start(&sandbox, &["./agent"], &[PROXY])
            .variables
            .contains_key("CLAUDE_CODE_ENABLE_TELEMETRY")
    );

    sandbox
        .write(".codex/.env", "ALL_PROXY=http://me:hunter2@proxy.invalid\nexport NO_PROXY='a'\n");
    let codex = start(&sandbox, &["./codex", "exec"], &[]);
    assert!(
        codex.args == ["exec"]
            && codex.said.contains("~/.codex/.env")
            && !codex.said.contains("hunter2")
    );
    assert!(sandbox.run(["setup", "codex", "--yes"]).status.success());
    assert!(start(&sandbox, &["./codex", "exec"], &[]).args.concat().contains("otel.exporter"));
}
