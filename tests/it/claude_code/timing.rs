//! When requests, calls and subagents ran.

use serde_json::json;
use spanwatch_model::{Kind, Status};

use super::{Lines, durations, of_kind, session_of, session_with_files};
use crate::script::Script;

#[test]
fn a_request_with_no_start_line_runs_from_the_prompt_or_the_last_result() {
    let mut script = Script::old();
    script
        .prompt("go")
        .pause(17)
        .call("c", "ls")
        .pause(30)
        .result("c", "ok")
        .pause(5)
        .reply("Done");
    assert_eq!(durations(&session_of(&mut script), Kind::Request), ["≈18.0s", "≈6.0s"]);
}

#[test]
fn a_compaction_with_no_duration_takes_the_time_before_it() {
    let boundary = json!({"subtype": "compact_boundary", "compactMetadata": {"trigger": "auto"}});
    let mut script = Script::old();
    script.prompt("go").call("c", "ls").result("c", "ok").pause(49).line("system", boundary);
    let session = session_of(script.reply("Done"));
    assert_eq!(durations(&session, Kind::Other), ["≈50.0s"]);
    assert_eq!(session.nodes().next_back().unwrap().kind(), Kind::Request);
}

#[test]
fn a_plan_waits_for_its_approval() {
    let mut script = Script::old();
    script.prompt("go").tool("c", "ExitPlanMode", json!({"plan": "Count."}));
    let session = session_of(script.pause(599).result("c", "User has approved your plan."));
    assert_eq!(durations(&session, Kind::Wait), ["≈10m00s"]);
    assert_eq!(of_kind(&session, Kind::Wait)[0].answer(), "approved");
}

#[test]
fn an_edit_that_was_queued_behind_a_command_took_only_its_own_time() {
    let mut script = Script::old();
    script.prompt("go").call("c", "make").tool("e", "Edit", json!({"file_path": "a"}));
    script.amend("/message/id", json!("msg-c")).pause(298).result("c", "ok").result("e", "ok");
    assert_eq!(durations(&session_of(&mut script), Kind::Tool), ["5m00s", "≈1.0s"]);
}

#[test]
fn a_subagent_is_not_dated_by_the_prompt_that_was_forwarded_to_it() {
    let forwarded = json!({"type": "queued_command", "prompt": "go", "isMeta": true});
    let mut subagent = Script::old();
    subagent.line("attachment", json!({"attachment": forwarded})).by("a1").pause(200);
    subagent.prompt("look").by("a1").pause(7).reply("Found").by("a1");
    let mut script = Script::old();
    script.prompt("go").pause(199).tool("c", "Agent", json!({"prompt": "look"}));
    script.pause(10).result("c", "Found").amend("/toolUseResult", json!({"agentId": "a1"}));
    let session = session_with_files(&mut script, &[("a1", subagent.take())]);
    assert_eq!(durations(&session, Kind::Subagent), ["8.0s"]);
    assert!(of_kind(&session, Kind::Prompt).is_empty());
}

#[test]
fn turns_keep_their_order_when_the_clock_is_set_back() {
    let mut script = Script::old();
    script.prompt("first").reply("One");
    let last_line = script.lines[1]["uuid"].clone();
    script.pause(-3600).prompt("second").amend("/parentUuid", last_line).pause(2).reply("Two");
    let session = session_of(&mut script);
    assert_eq!(session.title(), Some("first"));
    assert_eq!(durations(&session, Kind::Turn), ["1.0s", "≈3.0s"]);
    assert_eq!(session.last_turn(), Some(Status::Completed));
}
