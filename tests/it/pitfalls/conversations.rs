//! Transcripts that are sound, and easy to miscount.

use serde_json::{Value, json};
use spanwatch_model::Field;

use super::{AT, examine, steps};
use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::script::{Script, append, summary_of};

#[test]
fn a_reply_counts_once_with_its_largest_usage_and_needs_no_request_id() {
    let mut script = Script::old();
    script.prompt("go");
    for (text, tokens) in [("one", 9), ("two", 159), ("three", 9)] {
        script.block("same", json!({"type": "text", "text": text}), tokens);
    }
    examine(script.take(), |session, _, _| {
        let tokens = session.totals.tokens;
        assert_eq!(
            (session.totals.llm_requests, tokens.input, tokens.output),
            (1, Some(10), Some(159))
        );
        let pieces = session.turns[0].node(1).get().content(Field::Reply).unwrap().1;
        assert_eq!(
            pieces.iter().map(|piece| piece.preview()).collect::<Vec<_>>(),
            ["one", "two", "three"]
        );
    });
}

#[test]
fn copied_history_counts_once_with_no_pointer_back() {
    let (sandbox, mut script) = (Sandbox::new(), Script::old());
    let shared = script.prompt("shared").call("c", "ls").result("c", "ok").reply("done").take();
    append(&script.path_in(&sandbox), &shared);
    let copy = shared.replace(&script.session, "fork");
    script.session = "fork".into();
    append(
        &script.path_in(&sandbox),
        [copy.clone(), copy, script.prompt("own").reply("done").take()].concat(),
    );
    let summary = sandbox.summary(&[sandbox.home().to_owned()]);
    assert_eq!(
        (&summary["totals"]["llm_requests"], &summary["totals"]["tool_calls"]),
        (&json!(3), &json!(1))
    );
    let mut prompts: Vec<String> = summary["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|s| s["user_prompts"].as_array().unwrap())
        .map(Value::to_string)
        .collect();
    prompts.sort();
    assert_eq!(prompts, [r#""own""#, r#""shared""#]);
}

#[test]
fn a_synthetic_message_is_no_request_and_keeps_the_model_and_context() {
    let mut script = Script::old();
    script
        .prompt("go")
        .reply("real")
        .reply("No response requested.")
        .amend("/message/model", json!("<synthetic>"));
    examine(script.take(), |session, _, _| {
        assert_eq!(
            (session.totals.llm_requests, session.latest_request().unwrap().name()),
            (1, "claude-haiku-4-5")
        );
    });
}

#[test]
fn file_order_beats_a_clock_that_jumps_and_no_time_is_1970() {
    let mut script = Script::old();
    script.prompt("first").reply("one").prompt("second").call("c", "ls");
    script.clock -= 3_600_000;
    script.result("c", "ok").reply("two").reply("undated").amend("/timestamp", Value::Null);
    examine(script.take(), |session, _, _| {
        assert_eq!(
            session.turns.iter().map(|turn| turn.totals().llm_requests).collect::<Vec<_>>(),
            [1, 3]
        );
        assert!(
            session
                .nodes()
                .all(|node| node.end() >= Some(node.start())
                    && node.start().millis() > AT - 4_000_000)
        );
    });
}

#[test]
fn a_result_may_precede_its_call() {
    let summary = summary_of(Script::old().prompt("go").result("c", "ok").call("c", "ls").take());
    assert_eq!(
        summary["sessions"][0]["tool_calls"],
        json!([{"id": "c", "name": "Bash", "class": "shell", "status": "completed"}])
    );
}

#[test]
fn a_slow_call_is_not_a_prompt_and_ends_with_the_next_turn() {
    let mut script = Script::recent();
    let first = script.prompt("go").call("slow", "sleep 99").take();
    let summary = summary_of(&first);
    assert_eq!(
        (&summary["sessions"][0]["state"], &summary["sessions"][0]["human_prompts"]),
        (&json!("working"), &json!([]))
    );
    assert_eq!(
        steps(&summary_of(first + &script.prompt("never mind").take()), "tool_calls", "status"),
        json!(["unfinished"])
    );
}

#[test]
fn a_call_from_a_transcript_alone_says_that_its_time_may_include_a_wait() {
    examine(
        Script::old().prompt("go").call("c", "make").pause(5).result("c", "ok").take(),
        |_, _, stage| {
            assert!(stage.press("\n").screen(120, 20).contains("may include a wait"));
        },
    );
}

#[test]
fn a_session_works_while_its_background_subagent_does() {
    let mut script = Script::recent();
    script.prompt("go").block(
        "m",
        json!({"type": "tool_use", "id": "spawn", "name": "Agent", "input": {}}),
        1,
    );
    script
        .result("spawn", "launched")
        .amend("/toolUseResult", json!({"status": "async_launched", "agentId": "a1"}))
        .reply("It is running.");
    script
        .call("inner", "sleep 9")
        .amend("/agentId", json!("a1"))
        .prompt("meanwhile")
        .reply("done");
    let summary = summary_of(script.take());
    assert_eq!(
        (&summary["sessions"][0]["state"], steps(&summary, "tool_calls", "status")),
        (&json!("working"), json!(["completed", "running"]))
    );
}

#[test]
fn outcomes_come_from_fields_and_never_from_the_output() {
    let mut script = Script::old();
    script.prompt("go").call("fine", "grep error").result("fine", "Error: error error");
    let endings = [
        ("failed", json!({})),
        ("denied", json!({"toolDenialKind": "permission-rule"})),
        (
            "stopped",
            json!({"toolDenialKind": "user-rejected", "toolCallEnded": "stopped_during_run"}),
        ),
    ];
    for (id, marks) in endings {
        let block = json!({
            "type": "tool_result",
            "tool_use_id": id,
            "content": "all good",
            "is_error": true,
        });
        script.call(id, "x").line("user", marks).amend("/message", json!({"content": [block]}));
    }
    assert_eq!(
        steps(&summary_of(script.take()), "tool_calls", "status"),
        json!(["completed", "failed", "rejected", "unfinished"])
    );
}

#[test]
fn only_what_a_person_typed_is_a_prompt() {
    let mut script = Script::old();
    script.prompt("real").line(
        "attachment",
        json!({"attachment": {"type": "queued_command", "prompt": "typed mid-turn"}}),
    );
    for text in [
        "<command-name>/cost</command-name>",
        "<local-command-stdout>$1</local-command-stdout>",
        "<bash-input>ls</bash-input>",
        "[Request interrupted by user]",
        "<task-notification></task-notification>",
    ] {
        script.prompt(text);
    }
    script
        .prompt("summary of before")
        .amend("/isCompactSummary", json!(true))
        .prompt("caveat")
        .amend("/isMeta", json!(true));
    assert_eq!(
        summary_of(script.take())["sessions"][0]["user_prompts"],
        json!(["real", "typed mid-turn"])
    );
}

#[test]
fn a_rewound_turn_is_marked_and_still_costs() {
    let mut script = Script::old();
    script.prompt("start").amend("/parentUuid", Value::Null).reply("ok");
    let fork = script.lines[1]["uuid"].clone();
    script
        .prompt("wrong turn")
        .amend("/parentUuid", fork.clone())
        .reply("oops")
        .prompt("further astray")
        .reply("oops");
    script.prompt("second try").amend("/parentUuid", fork).reply("better");
    examine(script.take(), |session, _, stage| {
        let abandoned: Vec<bool> = (0..4).map(|turn| session.is_abandoned(turn)).collect();
        assert_eq!((abandoned, session.totals.llm_requests), (vec![false, true, true, false], 4));
        assert!(stage.screen(100, 20).contains("abandoned: wrong turn"));
    });
}

#[test]
fn empty_is_not_missing_and_withheld_thinking_says_so() {
    let mut script = Script::old();
    script
        .prompt("go")
        .block("m", json!({"type": "thinking", "thinking": "", "signature": "abc"}), 1)
        .call("c", "true")
        .result("c", "");
    examine(script.take(), |session, _, _| {
        let gaps = session.diagnose(fixtures::much_later()).gaps;
        assert_eq!(
            gaps.iter().map(|gap| (gap.field.name(), gap.cause.name())).collect::<Vec<_>>(),
            [("thinking", "not_recorded")]
        );
    });
}

#[test]
fn two_replies_that_name_one_start_are_two_requests() {
    let mut script = Script::old();
    script
        .prompt("one")
        .line("api-request", json!({"id": "start"}))
        .reply("first")
        .amend("/requestRef", json!("start"));
    script.prompt("two").reply("second").amend("/requestRef", json!("start"));
    let totals = &summary_of(script.take())["totals"];
    assert_eq!((&totals["llm_requests"], &totals["tokens"]["output"]), (&json!(2), &json!(10)));
}
