//! Tokens, cost and context.

use serde_json::{Value, json};
use spanwatch_model::{Figure, Kind};

use super::{Lines, of_kind, session_of, session_with_files};
use crate::script::{Script, summary_of};

fn delegate(script: &mut Script) -> &mut Script {
    script.prompt("go").tool("c", "Agent", json!({"prompt": "look"}))
}

fn finish(script: &mut Script) -> &mut Script {
    script.pause(9).result("c", "ok").amend("/toolUseResult", json!({"agentId": "a1"}))
}

fn pass(kind: &str, input: u64, output: u64) -> Value {
    json!({"type": kind, "input_tokens": input, "output_tokens": output})
}

#[test]
fn every_pass_is_billed_and_only_the_last_fills_the_context() {
    let mut advice = pass("advisor_message", 4000, 700);
    advice["model"] = json!("claude-opus-4-8");
    let mut usage = pass("", 610, 40);
    usage["iterations"] = json!([pass("message", 300, 20), advice, pass("message", 310, 20)]);
    let session =
        session_of(Script::old().prompt("go").reply("Done").amend("/message/usage", usage));
    assert_eq!(
        (session.totals.tokens.input, session.totals.tokens.output),
        (Some(4610), Some(740))
    );
    assert_eq!(session.context().unwrap().tokens, 310);
    assert_eq!(of_kind(&session, Kind::Request)[1].name(), "claude-opus-4-8");
}

#[test]
fn a_subagent_with_no_file_makes_the_cost_a_floor() {
    let summary = summary_of(finish(delegate(&mut Script::old())).take());
    assert_eq!(summary["totals"]["cost_standing"], "at_least");
    assert_eq!(summary["totals"]["uncounted"], 1);

    let lines = Script::old().pause(2).prompt("look").by("a1").reply("ok").by("a1").take();
    let whole = session_with_files(finish(delegate(&mut Script::old())), &[("a1", lines)]);
    assert!(!whole.totals.lacks_tokens());
}

#[test]
fn a_workflow_with_no_files_makes_the_cost_a_floor() {
    let launched = json!({"taskType": "local_workflow", "taskId": "w1", "runId": "wf_1"});
    let mut script = Script::old();
    script.prompt("go").tool("c", "Workflow", json!({})).result("c", "ok");
    assert_eq!(session_of(script.amend("/toolUseResult", launched)).totals.uncounted, 1);
}

#[test]
fn progress_lines_stand_in_for_a_subagents_file_and_add_nothing_to_it() {
    let mut subagent = Script::old();
    subagent.pause(2).call("inner", "ls").by("a1").result("inner", "ok").by("a1");
    let parent = || {
        let mut script = Script::old();
        delegate(&mut script);
        for line in &subagent.lines {
            let data = json!({"type": "agent_progress", "agentId": "a1", "message": line});
            script.line("progress", json!({"parentToolUseID": "c", "data": data}));
        }
        finish(&mut script);
        script
    };
    let (mut alone, mut beside) = (parent(), parent());
    let alone = session_of(&mut alone).totals;
    assert_eq!((alone.llm_requests, alone.tool_calls, alone.subagents), (2, 2, 1));
    assert_eq!(session_with_files(&mut beside, &[("a1", subagent.take())]).totals, alone);
}

#[test]
fn an_opening_count_is_a_floor_unless_a_later_line_has_the_final_one() {
    let long = json!({"type": "text", "text": "word ".repeat(600)});
    let opening = || {
        let mut script = Script::old();
        script.prompt("go").block("m", long.clone(), 1).amend("/message/stop_reason", Value::Null);
        script
    };
    let [input, output, ..] = session_of(&mut opening()).totals.buckets();
    assert_eq!((input, output), (Figure::Measured(10), Figure::AtLeast(1)));
    let [_, output, ..] = session_of(opening().block("m", long.clone(), 1200)).totals.buckets();
    assert_eq!(output, Figure::Measured(1200));
}

#[test]
fn what_the_context_command_printed_is_the_window() {
    let mut script = Script::old();
    script.prompt("go").reply("Done");
    script.prompt("## Context Usage\n**Tokens:** 48.5k / 400k (12%)").amend("/isMeta", json!(true));
    assert_eq!(session_of(&mut script).context().unwrap().window, Figure::Measured(400_000));
}
