use super::check::{Shorthand, TRANSCRIPT, check};
use crate::fact::{Hint, ToolClass};

#[test]
fn a_request_that_is_dated_by_its_reply_began_when_its_input_was_ready() {
    let turn = TRANSCRIPT.turn("t").during(0, 9);
    let reply = |name: &str| {
        TRANSCRIPT.request(name).start_estimated().hint(Hint::DatedByReply).below(&turn)
    };
    let (first, second) = (reply("first").during(5, 6), reply("second").during(9, 9));
    let call = TRANSCRIPT.call("Bash").during(6, 7).below(&first);
    check(
        &[turn, first, call, second],
        "
        turn t 0..9
          request first ≈0..6
            tool Bash 6..7
          request second ≈7..9
        ",
    );
}

#[test]
fn a_subagent_began_no_sooner_than_its_call() {
    let turn = TRANSCRIPT.turn("t").during(0, 59);
    let call = TRANSCRIPT.call("Task").during(50, 59).below(&turn);
    let subagent = TRANSCRIPT.subagent("s").during(0, 58).below(&call);
    check(
        &[turn, call, subagent],
        "
        turn t 0..59
          tool Task 50..59
            subagent s ≈50..58
        ",
    );
}

#[test]
fn a_quick_call_that_ends_after_a_slow_one_was_queued() {
    let turn = TRANSCRIPT.turn("t").during(0, 59);
    let request = TRANSCRIPT.request("r").during(0, 2).below(&turn);
    let bash = TRANSCRIPT.call("Bash").during(1, 50).below(&request);
    let edit = TRANSCRIPT.call("Edit").classed(ToolClass::FileEdit).during(2, 51).below(&request);
    check(
        &[turn, request, bash, edit],
        "
        turn t 0..59
          request r 0..2
            tool Bash 1..50
            tool Edit ≈50..51
        ",
    );
}
