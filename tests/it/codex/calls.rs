//! How calls ended, how long they took, and whether they waited.

use serde_json::json;
use spanwatch_model::{Field, Kind, Session};

use super::rollout::Rollout;

const RUNNING: &str = "Wall time: 1.0 seconds\nProcess running with session ID 7\nOutput:\n";
const SCRIPT_DONE: &str = "Script completed\nWall time 0.0 seconds\nOutput:\n";

#[test]
fn a_slow_command_ends_as_its_poll_or_its_event_says_and_fails_once() {
    for (has_event, seconds) in [(false, 10), (true, 6)] {
        let mut rollout = Rollout::new();
        rollout.turn("test").ask("make", "exec_command", json!({"cmd": "make test"}));
        rollout.after(1.0).output("make", RUNNING);
        rollout.ask("poll", "write_stdin", json!({"session_id": 7, "chars": ""})).after(4.0);
        if has_event {
            rollout.event("exec_command_end", json!({"call_id": "make", "exit_code": 2}));
        }
        rollout.after(4.0).exit("poll", 2, "1 failed").finish();
        assert_eq!(
            rollout.rows(Kind::Tool),
            ["failed exec_command make test", "completed write_stdin poll make test"]
        );
        assert_eq!(seconds_of(&rollout.session(), Kind::Tool)[0], seconds);
    }
}

#[test]
fn a_command_that_was_never_seen_to_end_is_unfinished() {
    let mut rollout = Rollout::new();
    rollout.turn("serve").ask("serve", "exec_command", json!({"cmd": "npm start"}));
    rollout.after(1.0).output("serve", RUNNING);
    rollout.ask("type", "write_stdin", json!({"session_id": 7, "chars": "y\n"}));
    rollout.output("type", "write_stdin failed: stdin is closed").finish();
    assert_eq!(
        rollout.rows(Kind::Tool),
        ["unfinished exec_command npm start", r#"failed write_stdin type "y\n" into npm start"#]
    );
}

#[test]
fn a_header_is_found_behind_a_long_command() {
    let command = format!("echo {}; false", "word ".repeat(200));
    let mut rollout = Rollout::new();
    rollout.turn("go").ask("long", "exec_command", json!({"cmd": command}));
    let header = "Wall time: 0.0 seconds\nProcess exited with code 1";
    rollout.output("long", &format!("Command: {command}\n{header}\nOutput:\nword")).finish();
    assert_eq!(rollout.session().totals.failed_calls, 1);
}

#[test]
fn a_search_with_no_match_has_not_failed() {
    let mut rollout = Rollout::new();
    rollout.turn("look").ask("a", "shell", json!({"command": ["bash", "-lc", "rg total"]}));
    rollout.output("a", r#"{"output":"","metadata":{"exit_code":1}}"#);
    rollout.ask("b", "exec_command", json!({"cmd": "grep tax x"}));
    let command = ["zsh", "-lc", "grep tax x"];
    let end = json!({"call_id": "b", "command": command, "exit_code": 1, "status": "failed"});
    rollout.event("exec_command_end", end).exit("b", 1, "");
    rollout.ask("c", "exec_command", json!({"cmd": "rg a *.x"})).exit("c", 1, "no matches found");
    assert_eq!(
        rollout.finish().rows(Kind::Tool),
        [
            "completed shell rg total",
            "completed exec_command grep tax x",
            "failed exec_command rg a *.x"
        ]
    );
}

#[test]
fn a_scripts_calls_are_read_from_their_end_events() {
    let mcp =
        |id, result| json!({"call_id": id, "invocation": {"tool": "order"}, "result": result});
    let mut rollout = Rollout::new();
    rollout.turn("order").ask("script", "exec", json!("await tools.apply_patch(\n  patch)"));
    let patch = json!({"call_id": "exec-1", "success": false, "changes": {"cart.py": {}}});
    rollout.after(0.1).event("patch_apply_end", patch);
    for (id, result) in [
        ("exec-2", json!({"Ok": {"content": [{"text": "3"}]}})),
        ("exec-3", json!({"Ok": {"content": [{"text": "HTTP 422"}], "isError": true}})),
        ("exec-4", json!({"Err": "the transport closed"})),
        ("exec-5", json!({"Err": "user rejected MCP tool call"})),
    ] {
        rollout.after(0.1).event("mcp_tool_call_end", mcp(id, result));
    }
    rollout.output("script", SCRIPT_DONE).finish();
    assert_eq!(
        rollout.rows(Kind::Tool),
        [
            "completed exec apply_patch( patch)",
            "failed apply_patch cart.py",
            "completed order",
            "failed order",
            "failed order",
            "rejected order"
        ]
    );
    let session = rollout.session();
    let errors: Vec<_> =
        session.nodes().filter_map(|node| node.get().preview(Field::Error)).collect();
    assert_eq!(errors[..2], ["HTTP 422", "the transport closed"]);
    assert_eq!(session.nodes().filter(|node| node.depth() == 3).count(), 5);
}

#[test]
fn a_slow_script_ends_as_its_poll_says_and_its_unrecorded_commands_are_a_gap() {
    let mut rollout = Rollout::new();
    let script = "const r = await tools.exec_command({\n  cmd: \"go test\",\n});";
    rollout.turn("test").ask("script", "exec", json!(script));
    rollout.output("script", "Script running with cell ID 4\nWall time 0.0 seconds\nOutput:\n");
    rollout.ask("poll", "wait", json!({"cell_id": "4"}));
    rollout.output("poll", "Script failed\nWall time 0.0 seconds\nOutput:\n").finish();
    assert_eq!(rollout.rows(Kind::Tool), ["failed exec go test", "completed wait poll go test"]);
    assert_eq!(rollout.gaps(), [(Field::Records, 1)]);
}

#[test]
fn a_pause_before_an_escalated_command_is_a_wait_and_does_not_slow_its_sibling() {
    for (policy, waits) in [("on-request", vec![40]), ("never", vec![])] {
        let mut rollout = Rollout::new();
        rollout.policy = policy;
        let push = json!({"cmd": "git push", "sandbox_permissions": "require_escalated"});
        rollout.turn("push").call("push", "exec_command", push);
        rollout.call("list", "exec_command", json!({"cmd": "ls"})).tokens();
        rollout.after(40.0).exit("push", 0, "").exit("list", 0, "").finish();
        let session = rollout.session();
        assert_eq!(seconds_of(&session, Kind::Wait), waits);
        let mut calls = seconds_of(&session, Kind::Tool);
        calls.sort_unstable();
        assert_eq!(calls, [0, 40]);
    }
}

#[test]
fn a_command_that_ran_all_the_while_did_not_wait() {
    let mut rollout = Rollout::new();
    let push = json!({"cmd": "git push", "sandbox_permissions": "require_escalated"});
    rollout.turn("push").ask("push", "exec_command", push).after(40.0);
    rollout.output("push", "Exit code: 0\nWall time: 39.9 seconds\nOutput:\n").finish();
    let session = rollout.session();
    assert_eq!(session.totals.human_prompts, 0);
    assert!(session.nodes().all(|node| !node.provenance().may_have_waited));
    assert_eq!(rollout.rows(Kind::Execution), ["completed"]);
}

#[test]
fn a_call_whose_own_time_is_unknown_may_have_waited_if_codex_can_ask() {
    for (policy, doubted) in [("on-request", 3), ("never", 0)] {
        let mut rollout = Rollout::new();
        rollout.policy = policy;
        let script = r#"tools.exec_command({cmd: "x", sandbox_permissions: "require_escalated"})"#;
        rollout.turn("push").ask("script", "exec", json!(script)).after(40.0);
        rollout.output("script", "Script completed\nWall time 40.0 seconds\nOutput:\n");
        rollout.ask("order", "mcp__shop__order", json!({})).after(40.0).output("order", "3");
        let push = json!({"cmd": "git push", "sandbox_permissions": "require_escalated"});
        let session = rollout.ask("open", "exec_command", push).session();
        assert_eq!(
            session.nodes().filter(|node| node.provenance().may_have_waited).count(),
            doubted
        );
    }
}

#[test]
fn a_refusal_after_a_pause_was_the_users() {
    let mut rollout = Rollout::new();
    rollout.turn("edit").ask("edit", "apply_patch", json!("*** Begin Patch"));
    rollout.after(9.0).output("edit", "patch rejected by user").finish();
    assert_eq!(rollout.rows(Kind::Wait), ["rejected"]);
}

#[test]
fn rows_say_what_a_call_does() {
    let mut rollout = Rollout::new();
    let poll = r#"await tools.write_stdin({ session_id: 7, chars: "" })"#;
    rollout.turn("go").ask("script", "exec", json!(poll)).output("script", SCRIPT_DONE);
    let plan =
        json!([{"step": "Bump", "status": "completed"}, {"step": "Ship", "status": "pending"}]);
    rollout.ask("plan", "update_plan", json!({"plan": plan})).output("plan", "Plan updated");
    let patch = "const patch = build(); text(await tools.apply_patch(patch));";
    rollout.ask("patch", "exec", json!(patch)).output("patch", SCRIPT_DONE);
    assert_eq!(
        rollout.finish().rows(Kind::Tool),
        [
            "completed exec poll process 7",
            "completed update_plan 1/2 Ship",
            "completed exec a script that calls apply_patch"
        ]
    );
}

#[test]
fn only_a_web_search_that_searches_is_billed() {
    let mut rollout = Rollout::new();
    rollout.turn("look it up");
    for action in ["search", "open_page", "search"] {
        rollout.item("web_search_call", json!({"action": {"type": action}}));
    }
    let session = rollout.finish().session();
    assert_eq!(session.nodes().find_map(|node| node.usage()?.web_searches), Some(2));
}

fn seconds_of(session: &Session, kind: Kind) -> Vec<u64> {
    let nodes = session.nodes().filter(|node| node.kind() == kind);
    nodes.map(|node| node.end().unwrap().since(node.start()).as_secs()).collect()
}
