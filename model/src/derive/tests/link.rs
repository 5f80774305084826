use super::check::{SPANS, Shorthand, TRANSCRIPT, check};

#[test]
fn a_node_goes_under_the_nearest_parent_that_it_names() {
    let turn = TRANSCRIPT.turn("t").during(0, 9);
    let first = TRANSCRIPT.request("first").during(1, 2).below(&turn);
    let second = TRANSCRIPT.request("second").during(3, 4).below(&turn);
    let call = TRANSCRIPT.call("Bash").during(5, 6).below(&turn).below(&first);
    check(
        &[turn, first, second, call],
        "
        turn t 0..9
          request first 1..2
            tool Bash 5..6
          request second 3..4
        ",
    );
}

#[test]
fn spans_whose_parent_has_not_come_share_a_stand_in() {
    let trace = SPANS.trace("t").since(0);
    let missing = SPANS.span("missing");
    let first = SPANS.span("first").during(1, 2).below(&missing).below(&trace);
    let second = SPANS.span("second").during(3, 4).below(&missing).below(&trace);
    check(
        &[trace, first, second],
        "
        turn t 0..
          other ≈1.., stand-in
            other first 1..2
            other second 3..4
        ",
    );
}

#[test]
fn a_node_with_no_start_takes_its_childs_or_its_parents() {
    let turn = TRANSCRIPT.turn("t");
    let request = TRANSCRIPT.request("r").since(2).below(&turn);
    let call = TRANSCRIPT.call("Bash").below(&request);
    check(
        &[turn, request, call],
        "
        turn t ≈2..
          request r 2..
            tool Bash ≈2..
        ",
    );
}

#[test]
fn a_stand_in_turn_starts_with_its_work() {
    check(
        &[TRANSCRIPT.request("r").since(2)],
        "
        turn ≈2.., stand-in
          request r 2..
        ",
    );
}
