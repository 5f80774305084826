use super::check::{Shorthand, TRANSCRIPT, check, time};
use crate::fact::Hint;

#[test]
fn a_call_ends_as_its_execution_did_and_a_turn_with_its_last_reply() {
    let turn = TRANSCRIPT.turn("t").since(0);
    let first = TRANSCRIPT.request("first").during(1, 2).below(&turn);
    let call = TRANSCRIPT.call("Bash").since(3).until(time(5)).below(&first);
    let execution = TRANSCRIPT.execution().during(4, 5).failed().below(&call);
    let last = TRANSCRIPT.request("last").during(6, 7).below(&turn);
    check(
        &[turn, first, call, execution, last],
        "
        turn t 0..7
          request first 1..2
            tool Bash 3..5, failed
              execution 4..5, failed
          request last 6..7
        ",
    );
}

#[test]
fn a_wait_with_no_times_lasts_until_its_call_runs() {
    let turn = TRANSCRIPT.turn("t").during(0, 9);
    let call = TRANSCRIPT.call("Bash").during(1, 9).below(&turn);
    let wait = TRANSCRIPT.wait().below(&call);
    let execution = TRANSCRIPT.execution().during(7, 9).below(&call);
    check(
        &[turn, call, wait, execution],
        "
        turn t 0..9
          tool Bash 1..9
            wait ≈1..7
            execution 7..9
        ",
    );
}

#[test]
fn the_next_turn_closes_what_was_left_open() {
    let first = TRANSCRIPT.turn("first").since(0);
    let call = TRANSCRIPT.call("Bash").since(1).below(&first);
    let second = TRANSCRIPT.turn("second").since(5);
    check(
        &[first, call, second],
        "
        turn first 0..1, unfinished, untimed
          tool Bash 1..1, unfinished, untimed
        turn second 5..
        ",
    );
}

#[test]
fn a_turn_that_ended_on_a_failed_request_has_failed() {
    let turn = TRANSCRIPT.turn("t").during(0, 9);
    let request = TRANSCRIPT.request("r").during(1, 8).failed().below(&turn);
    check(
        &[turn, request],
        "
        turn t 0..9, failed, echo
          request r 1..8, failed
        ",
    );
}

#[test]
fn a_turn_that_goes_on_after_giving_up_has_not_failed() {
    let turn = TRANSCRIPT.turn("t").during(0, 2).failed();
    let first = TRANSCRIPT.request("first").during(1, 2).failed().hint(Hint::GaveUp).below(&turn);
    let second = TRANSCRIPT.request("second").during(8, 9).below(&turn);
    check(
        &[turn, first, second],
        "
        turn t 0..9
          request first 1..2, failed
          request second 8..9
        ",
    );
}
