//! Who said it.

use serde_json::{Value, json};
use spanwatch_model::Kind;

use super::{Lines, of_kind, session_of, session_with_files};
use crate::script::{Script, summary_of};

const REVIEW: &str = "<command-name>/review</command-name><command-args>the cart</command-args>";
const CLEAR: &str = "<command-name>/clear</command-name>";

fn prompts(script: &mut Script) -> Value {
    summary_of(script.take())["sessions"][0]["user_prompts"].clone()
}

#[test]
fn editor_context_reminders_and_other_agents_are_not_the_user() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let with_context = [text("<ide_selection>x = 1</ide_selection>"), text("rename <b>x</b>")];
    let mut script = Script::old();
    script.prompt("").amend("/message/content", json!(with_context));
    script.prompt("<system-reminder>Be brief.</system-reminder>");
    script.prompt("<teammate-message teammate_id=\"a\">Done.</teammate-message>");
    assert_eq!(prompts(&mut script), json!(["rename <b>x</b>"]));
}

#[test]
fn what_a_person_typed_stays_whole_even_if_it_looks_like_a_marker() {
    let typed = ["<task-notification> means what?", "<system-reminder>a</system-reminder>"];
    let mut script = Script::old();
    for text in typed {
        script.prompt(text).amend("/origin", json!({"kind": "human"}));
    }
    assert_eq!(prompts(&mut script), json!(typed));
}

#[test]
fn the_first_command_that_did_work_is_the_title() {
    let mut script = Script::old();
    script.prompt(CLEAR).prompt(REVIEW).reply("Done").prompt("thanks").reply("Welcome");
    assert_eq!(session_of(&mut script).title(), Some("/review the cart"));
}

#[test]
fn a_forks_first_prompt_is_not_the_command_that_it_copied() {
    let mut script = Script::old();
    script.prompt(CLEAR).amend("/promptId", json!("p9"));
    script.prompt("sort").amend("/promptId", json!("p9")).amend("/turnPromptId", json!("p9"));
    script.line("api-request", json!({"id": "q1"})).reply("Done");
    assert_eq!(prompts(&mut script), json!(["sort"]));
}

#[test]
fn each_root_of_a_sidechain_in_the_main_file_is_a_subagent() {
    let mut script = Script::old();
    script.prompt("go");
    for task in ["a", "b"] {
        script.tool(task, "Task", json!({"prompt": task}));
    }
    for task in ["a", "b"] {
        script.prompt(task).amend("/isSidechain", json!(true));
    }
    for root in [3, 4] {
        let parent = script.lines[root]["uuid"].clone();
        script.reply("Done").amend("/isSidechain", json!(true)).amend("/parentUuid", parent);
    }
    let session = session_of(script.result("a", "ok").result("b", "ok"));
    let subagents = of_kind(&session, Kind::Subagent);
    let work: Vec<_> = subagents
        .iter()
        .map(|agent| (agent.call().unwrap().get().entity().id(), agent.totals().llm_requests))
        .collect();
    assert_eq!(work, [(Some("a"), 1), (Some("b"), 1)]);
}

#[test]
fn a_compactions_file_is_a_side_call_and_what_it_repeats_is_not() {
    const ID: &str = "acompact-f46190";
    let mut file = Script::old();
    file.pause(1).call("c", "ls").by(ID).pause(5).prompt("Summarise").by(ID).reply("So far").by(ID);
    let mut script = Script::old();
    script.prompt("go").call("c", "ls").result("c", "ok").pause(20).reply("Done");
    let session = session_with_files(&mut script, &[(ID, file.take())]);
    let are_side_calls: Vec<bool> =
        of_kind(&session, Kind::Request).iter().map(|request| request.is_side_call()).collect();
    assert_eq!((session.totals.subagents, are_side_calls.len()), (0, 3));
    assert_eq!(are_side_calls.iter().filter(|&&is_side_call| is_side_call).count(), 1);
}
