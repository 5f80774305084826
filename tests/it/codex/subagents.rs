//! Subagents and reviewers whose own rollouts are missing.

use serde_json::json;
use spanwatch_model::{Field, Kind};

use super::rollout::{OTHER, Rollout, session_in};
use crate::fixtures;

#[test]
fn a_subagent_with_no_file_ends_with_its_report_and_is_a_gap() {
    let mut rollout = Rollout::new();
    rollout.turn("go").ask("spawn", "spawn_agent", json!({}));
    let started = json!({
        "kind": "started", "event_id": "spawn", "agent_thread_id": OTHER, "agent_path": "/root/stock"
    });
    rollout.event("sub_agent_activity", started).output("spawn", "{}");
    let report = json!([{"text": "Message Type: FINAL_ANSWER\nPayload:\n3 left"}]);
    rollout.after(9.0).item("agent_message", json!({"author": "/root/stock", "content": report}));
    assert_eq!(rollout.finish().rows(Kind::Subagent), ["completed"]);
    assert_eq!(rollout.gaps(), [(Field::Usage, 1)]);
    let totals = rollout.session().totals;
    assert_eq!((totals.user_prompts, totals.uncounted), (1, 1));
}

#[test]
fn an_older_subagents_report_comes_in_a_notification_or_an_output() {
    let spawned = || {
        let mut rollout = Rollout::new();
        rollout.turn("go").ask("spawn", "spawn_agent", json!({}));
        rollout.output("spawn", &json!({"agent_id": OTHER, "nickname": "Kepler"}).to_string());
        rollout
    };
    let report = json!({"agent_path": OTHER, "status": {"errored": "quota"}});
    let mut notified = spawned();
    notified
        .message("user", &format!("<subagent_notification>\n{report}\n</subagent_notification>"));
    assert_eq!(notified.finish().rows(Kind::Subagent), ["failed Kepler"]);

    let mut awaited = spawned();
    awaited.ask("wait", "wait_agent", json!({}));
    awaited.output("wait", &json!({"status": {OTHER: {"completed": "3 left"}}}).to_string());
    assert_eq!(awaited.finish().rows(Kind::Subagent), ["completed Kepler"]);
}

#[test]
fn a_spawn_that_answers_with_a_sentence_failed() {
    let mut rollout = Rollout::new();
    rollout.turn("go").ask("spawn", "spawn_agent", json!({"task_name": "stock"}));
    rollout.output("spawn", "collab spawn failed: agent thread limit reached (max 6)").finish();
    assert_eq!(rollout.rows(Kind::Tool), ["failed spawn_agent stock"]);
}

#[test]
fn a_review_is_a_command_with_a_subagent_and_no_request() {
    let mut rollout = Rollout::new();
    rollout.turn("edit").finish().review("review", "No faults.").turn("thanks").finish();
    assert_eq!(
        rollout.rows(Kind::Turn),
        ["completed edit", "completed /review current changes", "completed thanks"]
    );
    let session = rollout.session();
    let totals = session.totals;
    assert_eq!((totals.user_prompts, totals.llm_requests, totals.subagents), (2, 2, 1));
    assert!(session.nodes().any(|node| node.preview(Field::Output) == Some("No faults.")));
    assert_eq!(rollout.gaps(), [(Field::Usage, 1)]);
}

#[test]
fn a_reviews_rollout_brings_the_reviewers() {
    let files = fixtures::files_under(&fixtures::path("codex/exec-polls-review/home"));
    let session = session_in(files[1].clone());
    let totals = session.totals;
    assert_eq!((totals.subagents, totals.llm_requests, totals.tool_calls), (1, 2, 1));
    assert_eq!(session.diagnose(fixtures::much_later()).open_gaps().count(), 0);
}
