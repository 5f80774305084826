//! How calls, requests, turns and sessions ended.

use serde_json::{Value, json};
use spanwatch_model::{Kind, State, Status};

use super::{Lines, of_kind, session_of};
use crate::fixtures::observe_paths;
use crate::sandbox::Sandbox;
use crate::screens::snapshot_of;
use crate::script::{SESSION, Script, span, summary_of, traces};

#[test]
fn an_error_result_is_read_by_its_words() {
    let cases = [
        ("make", "Exit code 2\nno rule", Status::Failed),
        ("cd src && rg total", "Exit code 1", Status::Completed),
        ("rg total", "Exit code 127", Status::Failed),
        ("ls", "<tool_use_error>Sibling tool call errored</tool_use_error>", Status::Unfinished),
        ("ls", "<tool_use_error>Cancelled: parallel tool call Bash(make)", Status::Unfinished),
        ("ls", "The user doesn't want to take this action right now.", Status::Rejected),
        ("ls", "Permission to use Bash has been denied.", Status::Rejected),
    ];
    for (command, error, status) in cases {
        let session = session_of(Script::old().prompt("go").call("c", command).error("c", error));
        assert_eq!(of_kind(&session, Kind::Tool)[0].status(), status, "{error}");
        assert_eq!(session.totals.human_prompts, 0, "{error}");
    }
}

#[test]
fn an_invalid_question_was_never_asked() {
    let mut script = Script::old();
    script.prompt("go").tool("c", "AskUserQuestion", json!({}));
    script.error("c", "<tool_use_error>Error: No such tool available</tool_use_error>");
    assert_eq!(session_of(&mut script).totals.human_prompts, 0);
}

#[test]
fn a_turn_fails_with_its_last_request_unless_it_goes_on() {
    let died = session_of(Script::old().prompt("go").api_error());
    assert_eq!(died.last_turn(), Some(Status::Failed));
    let recovered = session_of(Script::old().prompt("go").api_error().reply("Done"));
    assert_eq!((recovered.last_turn(), recovered.totals.llm_errors), (Some(Status::Completed), 1));
}

#[test]
fn a_request_has_failed_only_if_no_reply_names_it() {
    let errors_with_replies_to = |requests: &[&str]| {
        let mut script = Script::old();
        script.prompt("go");
        script.line("api-request", json!({"id": "q1"})).line("api-request", json!({"id": "q2"}));
        for request in requests {
            script.reply("Done").amend("/requestRef", json!(request));
        }
        session_of(&mut script).totals.llm_errors
    };
    assert_eq!(errors_with_replies_to(&["q1", "q2"]), 0);
    assert_eq!(errors_with_replies_to(&["q2"]), 1);
}

#[test]
fn a_session_that_its_process_has_left_is_ended_until_it_is_resumed() {
    let state = |script: &Script| {
        let lines: String = script.lines.iter().map(|line| format!("{line}\n")).collect();
        summary_of(lines)["sessions"][0]["state"].clone()
    };
    let mut script = Script::recent();
    assert_eq!(state(script.prompt("go").reply("Done")), State::Idle.name());
    assert_eq!(state(script.line("cost-state", json!({}))), State::Ended.name());
    assert_eq!(state(script.pause(10).prompt("again")), State::Working.name());
}

#[test]
fn bookkeeping_is_known_and_whatever_only_looks_like_it_is_counted() {
    let mut script = Script::old();
    script.prompt("go");
    for kind in ["pr-link", "bridge-session", "mode", "moderation", "agent-gossip"] {
        script.line(kind, json!({}));
    }
    script.line("progress", json!({"data": {"type": "new_progress"}}));
    let summary = summary_of(script.take());
    let reasons: Vec<&Value> =
        summary["skipped"].as_array().unwrap().iter().map(|skipped| &skipped["reason"]).collect();
    let expected = [
        "unknown kind of progress `new_progress`",
        "unknown record type `agent-gossip`",
        "unknown record type `moderation`",
    ];
    assert_eq!(reasons, expected);
}

#[test]
fn spans_of_calls_that_share_an_id_each_join_their_own() {
    let mut script = Script::old();
    let start = script.clock;
    script.prompt("go").call("call_0", "ls").result("call_0", "ok").pause(10);
    script.call("call_0", "make").amend("/message/id", json!("second")).error("call_0", "no");
    let tool = json!({"session.id": SESSION, "tool_use_id": "call_0", "tool_name": "Bash"});
    let spans = [
        span(1, 1, 0, "claude_code.interaction", start + 1000..start + 16_000, tool.clone()),
        span(1, 2, 1, "claude_code.tool", start + 2000..start + 3000, tool.clone()),
        span(1, 3, 1, "claude_code.tool", start + 14_000..start + 15_000, tool),
    ];
    let sandbox = Sandbox::new();
    let paths = [
        sandbox.write("session.jsonl", &script.take()),
        sandbox.write("spans.json", &traces(&spans).to_string()),
    ];
    let snapshot = snapshot_of(observe_paths(&paths).0, crate::fixtures::much_later());
    let calls = of_kind(&snapshot.sessions[0], Kind::Tool);
    let seen: Vec<_> =
        calls.iter().map(|call| (call.status(), call.entity().facts().len())).collect();
    assert_eq!(seen, [(Status::Completed, 2), (Status::Failed, 2)]);
}
