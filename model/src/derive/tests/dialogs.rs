use super::check::{Shorthand, TRANSCRIPT, check_with_status};
use crate::fact::Activity;

fn waiting() -> Activity {
    Activity::Waiting { question: false, tool: "".into() }
}

#[test]
fn a_dialog_goes_to_the_call_that_began_with_it() {
    let turn = TRANSCRIPT.turn("t").since(0);
    let read = TRANSCRIPT.call("Read").during(1, 2).below(&turn);
    let bash = TRANSCRIPT.call("Bash").during(3, 9).below(&turn);
    check_with_status(
        &[turn, read, bash],
        &[(3, waiting()), (8, Activity::Busy)],
        "
        turn t 0..
          tool Read 1..2
          tool Bash 3..9
            wait 3..8, placed by guess
        ",
    );
}

#[test]
fn an_open_dialog_with_no_call_goes_under_the_open_request() {
    let turn = TRANSCRIPT.turn("t").since(0);
    let request = TRANSCRIPT.request("r").since(1).below(&turn);
    check_with_status(
        &[turn, request],
        &[(3, waiting())],
        "
        turn t 0..
          request r 1..
            wait 3.., waiting
        ",
    );
}

#[test]
fn a_dialog_that_closed_and_found_no_call_stays_in_its_turn() {
    let turn = TRANSCRIPT.turn("t").during(0, 30);
    check_with_status(
        &[turn],
        &[(3, waiting()), (8, Activity::Dialog), (20, Activity::Idle), (40, Activity::Dialog)],
        "
        turn t 0..30
          wait 3..8
          wait 8..20
        ",
    );
}
