//! Who opened a turn, how it ended, and whether it is still part of the conversation.

use serde_json::json;
use spanwatch_model::{Field, Figure, Kind, Session};

use super::rollout::{OTHER, Rollout, THREAD, session_in};

#[test]
fn a_wrapper_is_not_part_of_the_prompt() {
    let typed = "# Notes\n## My request for Codex:\nis a heading that I saw";
    let mut rollout = Rollout::new();
    for prompt in [
        "\n# Files mentioned by the user:\n\n## a.png: /a.png\n\n## My request for Codex:\nadd it\n",
        "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request:\nfix it",
        typed,
        "<heartbeat>\n<instructions>\ncheck CI\n</instructions>\n</heartbeat>\n",
    ] {
        rollout.turn(prompt).finish();
    }
    let summary = rollout.sandbox.summary(&[rollout.save()]);
    assert_eq!(summary["sessions"][0]["user_prompts"], json!(["add it", "fix it", typed]));
}

#[test]
fn a_delegated_task_is_no_users_prompt_and_names_only_a_thread_that_it_opens() {
    let task = "<codex_delegation>\n<input>is a &lt; b?</input>\n</codex_delegation>";
    let delegated = Rollout::new().turn(task).finish().session();
    assert_eq!((delegated.title(), delegated.totals.user_prompts), (Some("is a < b?"), 0));
    let own = Rollout::new().turn("count").finish().turn(task).finish().session();
    assert_eq!(own.title(), Some("count"));
}

#[test]
fn the_latest_name_is_the_title() {
    let mut rollout = Rollout::new();
    rollout.turn("count").finish();
    for name in ["Zebras", "Apples"] {
        rollout.after(1.0).event("thread_name_updated", json!({"thread_name": name}));
    }
    assert_eq!(rollout.session().title(), Some("Apples"));
}

#[test]
fn a_rollback_counts_messages_typed_during_a_turn() {
    let mut rollout = Rollout::new();
    rollout.turn("keep").finish().turn("wrong").prompt("very wrong").finish();
    rollout.event("thread_rolled_back", json!({"num_turns": 2})).turn("worse").finish();
    rollout.event("thread_rolled_back", json!({"num_turns": 1})).turn("right").finish();
    assert_eq!(abandoned(&rollout.session()), [false, true, true, false]);
}

#[test]
fn a_thread_in_two_files_is_whole_from_either() {
    let mut rollout = Rollout::new();
    let point = rollout.turn("keep").finish().next_ordinal();
    let earlier = rollout.turn("wrong").finish().rewind_to(point);
    let later = rollout.turn("right").finish().save_as(&format!("{THREAD}_{OTHER}"));
    for path in [&earlier, &later] {
        let session = session_in(path.clone());
        assert_eq!(abandoned(&session), [false, true, false]);
        assert_eq!(session.totals.llm_requests, 3);
        assert!(!session.totals.lacks_tokens());
    }

    std::fs::remove_file(earlier).unwrap();
    assert!(session_in(later.clone()).totals.lacks_tokens());
    let advice = rollout.sandbox.json(&["doctor", "--json"], &[later]).to_string();
    assert!(advice.contains("its first turns are missing"), "{advice}");
}

#[test]
fn a_turn_that_died_is_failed_however_the_version_says_so() {
    let mut silent = Rollout::new();
    silent.turn("go").after(1.0).event("task_complete", json!({"last_agent_message": null}));
    let mut with_event = Rollout::new();
    with_event.turn("go").event("error", json!({"message": "quota"}));
    with_event.event("task_complete", json!({}));
    let mut with_both = Rollout::new();
    with_both.turn("go").event("error", json!({"message": "quota"}));
    with_both.event("task_complete", json!({"error": {"message": "quota"}}));
    for rollout in [silent, with_event, with_both] {
        assert_eq!(rollout.rows(Kind::Turn), ["failed go"]);
        assert_eq!(rollout.session().totals.llm_errors, 1);
    }
}

#[test]
fn a_turn_that_went_on_after_an_error_is_completed() {
    for (cause, errors) in [("other", 1), ("active_turn_not_steerable", 0)] {
        let mut rollout = Rollout::new();
        rollout.turn("go").event("error", json!({"message": "no", "codex_error_info": cause}));
        assert_eq!(rollout.finish().rows(Kind::Turn), ["completed go"]);
        assert_eq!(rollout.session().totals.llm_errors, errors);
    }
}

#[test]
fn the_apis_compaction_has_its_own_time_and_its_cost_is_a_gap() {
    let mut rollout = Rollout::new();
    rollout.turn("go").ask("list", "exec_command", json!({"cmd": "ls"})).exit("list", 0, "");
    rollout.after(80.0).line("compacted", json!({"message": ""})).finish();
    let session = rollout.session();
    let steps = session.nodes().filter(|node| node.depth() == 1);
    let seconds: Vec<_> = steps
        .map(|node| (node.kind(), node.end().unwrap().since(node.start()).as_secs()))
        .collect();
    assert_eq!(seconds, [(Kind::Request, 1), (Kind::Other, 80), (Kind::Request, 1)]);
    assert_eq!(rollout.gaps(), [(Field::Usage, 1)]);
    assert_eq!(session.context().unwrap().window, Figure::Measured(258_400));
}

#[test]
fn only_records_that_could_matter_are_counted_as_skipped() {
    let mut rollout = Rollout::new();
    rollout.turn("go").finish();
    rollout.event("thread_goal_updated", json!({})).item("compaction_trigger", json!({}));
    rollout.line("dynamic_tools_updated", json!({}));
    assert_eq!(rollout.sandbox.summary(&[rollout.save()])["skipped"], json!([]));

    rollout.event("new_event", json!({})).line("", json!({}));
    rollout.event("item_completed", json!({"item": {"type": "NewItem"}}));
    assert_eq!(rollout.sandbox.summary(&[rollout.save()])["skipped"].as_array().unwrap().len(), 3);
}

fn abandoned(session: &Session) -> Vec<bool> {
    (0..session.turns.len()).map(|turn| session.is_abandoned(turn)).collect()
}
