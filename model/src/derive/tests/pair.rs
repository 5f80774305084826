use super::check::{HOOKS, SPANS, Shorthand, TRANSCRIPT, check, time};
use crate::fact::{Fact, Key, Role};

#[test]
fn each_reply_that_reuses_an_id_opens_a_call_of_its_own() {
    let sighting = |call: Fact, at: u64| {
        call.named("lookup").with_id("call_0").sighting("call_0", Some(time(at)))
    };
    let span = |name: &str| SPANS.call(name).also(Key::new(Role::Span, name));
    let turn = TRANSCRIPT.turn("t").during(0, 19);
    let first = TRANSCRIPT.request("first").during(1, 2).below(&turn);
    let second = TRANSCRIPT.request("second").during(11, 12).below(&turn);
    let asked = sighting(TRANSCRIPT.call("a"), 2).below(&first);
    let asked_again = sighting(TRANSCRIPT.call("b"), 12).below(&second);
    let ran = sighting(span("c"), 3).during(3, 4).below(&turn);
    let ran_again = sighting(span("d"), 13).during(13, 14).below(&turn);
    check(
        &[turn, first, second, asked, asked_again, ran, ran_again],
        "
        turn t 0..19
          request first 1..2
            tool lookup 3..4, in transcript and spans
          request second 11..12
            tool lookup 13..14, in transcript and spans
        ",
    );
}

#[test]
fn a_call_with_no_id_is_the_one_of_its_name_that_ended_with_it() {
    let turn = TRANSCRIPT.turn("t").during(0, 9);
    let bash = TRANSCRIPT.call("Bash").with_id("1").during(1, 4).below(&turn);
    let read = TRANSCRIPT.call("Read").with_id("2").during(3, 4).below(&turn);
    let span = SPANS.call("Bash").during(2, 4);
    check(
        &[turn, bash, read, span],
        "
        turn t 0..9
          tool Bash 2..4, in transcript and spans, joined by guess
          tool Read 3..4
        ",
    );
}

#[test]
fn turns_that_share_a_request_are_one() {
    let written = TRANSCRIPT.turn("t").during(0, 9);
    let traced = SPANS.turn("t").during(5, 9);
    let request = TRANSCRIPT.request("r").during(6, 7).below(&written);
    let its_span = SPANS.request("r").also(request.key()).below(&traced);
    check(
        &[written, traced, request, its_span],
        "
        turn t 5..9, in transcript and spans
          request r 6..7, in transcript and spans
        ",
    );
}

#[test]
fn two_channels_waits_for_one_call_are_one() {
    let turn = SPANS.turn("t").during(0, 9);
    let call = SPANS.call("Bash").during(1, 8).below(&turn);
    let hook = HOOKS.wait().since(2).below(&call);
    let span = SPANS.wait().during(2, 7).below(&call);
    check(
        &[turn, call, hook, span],
        "
        turn t 0..9
          tool Bash 1..8
            wait 2..7, in hooks and spans
        ",
    );
}

#[test]
fn a_prompt_that_was_held_is_one_wait_from_the_hook_to_the_answer() {
    let turn = TRANSCRIPT.turn("t").since(0);
    let call = TRANSCRIPT.call("bash").since(1).below(&turn);
    let held = HOOKS.wait().asked().since(2).below(&call);
    let written = TRANSCRIPT.wait().asked().during(8, 12).below(&call);
    let span = SPANS.wait().asked().during(8, 12).under(Key::new(Role::Span, "still open"));
    check(
        &[turn, call, held, written, span],
        "
        turn t 0..
          tool bash 1..
            wait 2..12, in transcript and hooks and spans
        ",
    );
}
