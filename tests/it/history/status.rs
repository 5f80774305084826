//! `status`.

use serde_json::json;

use super::{configure, stdout};
use crate::sandbox::Sandbox;
use crate::script::Script;

#[test]
fn open_sessions_are_counted_with_the_catalog_and_without() {
    let sandbox = Sandbox::new();
    assert_eq!(stdout(sandbox.run(["status"])), "\n");

    let mut old = Script { session: "ended".into(), ..Script::old() };
    old.prompt("go").reply("Done.").save_in(&sandbox);
    let mut script = Script::recent();
    for name in ["waiting", "working", "busy", "failed", "finished"] {
        script.session = name.into();
        script.prompt("go");
        match name {
            "finished" => script.reply("Done."),
            "failed" => script.reply("API Error: 500").amend("/isApiErrorMessage", json!(true)),
            _ => script.call(name, "make"),
        };
        script.save_in(&sandbox);
    }
    let pid = std::process::id();
    let status = json!({
        "pid": pid, "sessionId": "waiting", "status": "waiting",
        "waitingFor": "permission prompt", "statusUpdatedAt": script.clock,
    });
    sandbox.write(&format!(".claude/sessions/{pid}.json"), &status.to_string());

    let line = "◆ 1 waiting  ● 2 working  ✗ 1 failed  ✓ 1 finished\n";
    assert_eq!(stdout(sandbox.run(["status"])), line);
    let status = sandbox.json(&["status", "--json"], &[]);
    assert_eq!((&status["working"], &status["sessions"][0]["id"]), (&json!(2), &json!("waiting")));
    configure(&sandbox, "keep_days = 0\n");
    assert_eq!(stdout(sandbox.run(["status"])), line);
}
