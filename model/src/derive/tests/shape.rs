use super::check::{HOOKS, SPANS, Shorthand, TRANSCRIPT, check};
use crate::fact::{Hint, Purpose, ToolClass, WaitReason};

#[test]
fn work_under_an_execution_moves_up_to_its_call() {
    let turn = SPANS.turn("t").during(0, 9);
    let call = SPANS.call("Task").during(1, 8).below(&turn);
    let execution = SPANS.execution().during(2, 8).below(&call);
    let request = SPANS.request("r").during(3, 4).below(&execution);
    check(
        &[turn, call, execution, request],
        "
        turn t 0..9
          tool Task 1..8
            execution 2..8
            request r 3..4
        ",
    );
}

#[test]
fn a_subagent_that_names_no_call_goes_to_the_one_with_its_task() {
    let turn = TRANSCRIPT.turn("t").during(0, 9);
    let task = |name: &str| TRANSCRIPT.call(name).classed(ToolClass::Subagent).below(&turn);
    let first = task("first").during(1, 8).saying("Read it");
    let second = task("second").during(2, 8).saying("Test it");
    let subagent = TRANSCRIPT.subagent("s").during(3, 7).saying("Test it");
    check(
        &[turn, first, second, subagent],
        r#"
        turn t 0..9
          tool first 1..8 "Read it"
          tool second 2..8 "Test it"
            subagent s 3..7 "Test it", placed by guess
        "#,
    );
}

#[test]
fn a_node_with_no_parent_goes_to_the_turn_before_it() {
    let first = TRANSCRIPT.turn("first").during(0, 4);
    let request = TRANSCRIPT.request("r").during(1, 2);
    let second = TRANSCRIPT.turn("second").during(5, 9);
    check(
        &[first, request, second],
        "
        turn first 0..4
          request r 1..2
        turn second 5..9
        ",
    );
}

#[test]
fn a_doubtful_subagent_with_no_call_was_a_warm_up() {
    let turn = TRANSCRIPT.turn("t").during(0, 9);
    let subagent = TRANSCRIPT.subagent("s").during(1, 4).hint(Hint::MaybeWarmUp);
    let request = TRANSCRIPT.request("r").during(2, 3).below(&subagent);
    check(
        &[turn, subagent, request],
        "
        turn t 0..9
          request r 2..3, side call
        ",
    );
}

#[test]
fn only_the_opening_prompt_is_part_of_its_turn() {
    let turn = TRANSCRIPT.turn("t").during(0, 9);
    let opening = TRANSCRIPT.prompt("Fix it").since(0).below(&turn);
    let later = TRANSCRIPT.prompt("And test it").since(5).below(&turn);
    check(
        &[turn, opening, later],
        r#"
        turn t 0..9 "Fix it"
          prompt 5..5 "And test it"
        "#,
    );
}

#[test]
fn work_beside_a_calls_only_subagent_is_the_subagents() {
    let turn = SPANS.turn("t").during(0, 9);
    let call = SPANS.call("Task").during(1, 8).below(&turn);
    let subagent = SPANS.subagent("s").during(2, 7).below(&call);
    let request = SPANS.request("r").during(3, 4).below(&call);
    check(
        &[turn, call, subagent, request],
        "
        turn t 0..9
          tool Task 1..8
            subagent s 2..7
              request r 3..4
        ",
    );
}

#[test]
fn calls_and_failed_attempts_go_under_their_request() {
    let turn = SPANS.turn("t").during(0, 9);
    let request = SPANS.request("r").during(1, 6).retried(1).below(&turn);
    let attempt = SPANS.request("attempt").during(2, 3).failed().below(&turn);
    let call = SPANS.call("Bash").during(7, 8).below(&turn);
    check(
        &[turn, request, attempt, call],
        "
        turn t 0..9
          request r 1..6
            request attempt 2..3, failed, placed by guess
            tool Bash 7..8, placed by guess
        ",
    );
}

#[test]
fn a_turn_that_only_compacted_was_a_command() {
    let command = SPANS.turn("first").during(0, 4).hint(Hint::MaybeCommand);
    let compaction = SPANS.request("c").during(1, 3).made_for(Purpose::Compaction).below(&command);
    let prompt = SPANS.turn("second").during(5, 9).hint(Hint::MaybeCommand);
    let request = SPANS.request("r").during(6, 8).below(&prompt);
    check(
        &[command, compaction, prompt, request],
        "
        turn first 0..4, command
          request c 1..3, side call
        turn second 5..9
          request r 6..8
        ",
    );
}

#[test]
fn a_turn_whose_requests_are_copies_is_a_copy_throughout() {
    let turn = TRANSCRIPT.turn("t").during(0, 9);
    let request = TRANSCRIPT.request("r").during(1, 2).hint(Hint::Copied).below(&turn);
    let call = TRANSCRIPT.call("Bash").during(3, 4).below(&request);
    check(
        &[turn, request, call],
        "
        turn t 0..9, copy
          request r 1..2, copy
            tool Bash 3..4, copy
        ",
    );
}

#[test]
fn a_wait_that_ends_with_a_breakpoint_is_no_prompt_and_a_later_one_is() {
    let turn = TRANSCRIPT.turn("t").during(0, 9);
    let call = TRANSCRIPT.call("Bash").during(1, 8).below(&turn);
    let stop = HOOKS.wait().named("stop").waiting_for(WaitReason::Breakpoint).during(1, 4);
    let facts = |wait| [turn.clone(), call.clone(), stop.clone().below(&call), wait];
    check(
        &facts(SPANS.wait().during(4, 4).below(&call)),
        "
        turn t 0..9
          tool Bash 1..8
            wait stop 1..4
        ",
    );
    check(
        &facts(SPANS.wait().during(4, 7).below(&call)),
        "
        turn t 0..9
          tool Bash 1..8
            wait stop 1..4
            wait 4..7
        ",
    );
}
