//! The end of a command whose sessions are known only from OTLP.

use serde_json::json;

use super::{script, viewer};
use crate::sandbox::Sandbox;
use crate::script::{post_traces, span, traces};
use crate::terminal::eventually;

#[test]
fn an_app_that_is_killed_in_a_turn_is_not_working() {
    let sandbox = Sandbox::new();
    let (terminal, _) = viewer(&sandbox, &[]);
    script(&sandbox, "app", r#"echo "$OTEL_RESOURCE_ATTRIBUTES" > told; exec sleep 600"#);
    let mut command = sandbox.command(["run", "--", "./app"]);
    let mut app = command.env("OTEL_RESOURCE_ATTRIBUTES", "team=shop").spawn().unwrap();
    let read = || std::fs::read_to_string(sandbox.home().join("told")).ok();
    let told = eventually(|| "the app".into(), || read().filter(|text| text.ends_with('\n')));
    let (key, value) = told.trim().strip_prefix("team=shop,").unwrap().split_once('=').unwrap();

    let now = spanwatch_ingest::api::now().millis();
    let call = json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "brew"});
    let mut request = traces(&[span(1, 2, 1, "execute_tool brew", now - 500..now, call)]);
    request["resourceSpans"][0]["resource"] =
        json!({"attributes": [{"key": key, "value": {"stringValue": value}}]});
    assert_eq!(post_traces(terminal.port(), request), 200);
    let working = || sandbox.json(&["status", "--json"], &[])["working"].clone();
    terminal.wait_for("working");
    assert_eq!(working(), 1);

    app.kill().unwrap();
    app.wait().unwrap();
    terminal.wait_for("ended");
    assert_eq!(working(), 0);
}
