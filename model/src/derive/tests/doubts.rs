use super::check::{SPANS, Shorthand, TRANSCRIPT, check, check_with_status};
use crate::fact::{Activity, Content, Field, Hint, Tokens, Usage};

#[test]
fn a_call_may_have_waited_until_the_status_is_watched() {
    let turn = TRANSCRIPT.turn("t").during(0, 30);
    let call = |name: &str| TRANSCRIPT.call(name).hint(Hint::MayHaveWaited).below(&turn);
    let (before, after) = (call("before").during(1, 9), call("after").during(11, 19));
    check_with_status(
        &[turn, before, after],
        &[(10, Activity::Busy)],
        "
        turn t 0..30
          tool before 1..9, may have waited
          tool after 11..19
        ",
    );
}

#[test]
fn a_count_that_is_too_low_is_a_placeholder_unless_another_channel_has_one() {
    let output = |count| Usage::from(Tokens { output: Some(count), ..Tokens::default() });
    let turn = TRANSCRIPT.turn("t").during(0, 9);
    let reply = |name: &str| {
        let text = Content::inline(Field::Reply, "A reply of some ten tokens or so.");
        let request = TRANSCRIPT.request(name).with_id(name).used(output(1)).with([text]);
        request.hint(Hint::MaybePlaceholder).below(&turn)
    };
    let (alone, traced) = (reply("alone").during(1, 2), reply("traced").during(3, 4));
    let span = SPANS.request("traced").also(traced.key()).used(output(10));
    check(
        &[turn, alone, traced, span],
        "
        turn t 0..9
          request alone 1..2, usage missing
          request traced 3..4, in transcript and spans
        ",
    );
}

#[test]
fn a_call_that_ends_before_it_began_is_untimed() {
    let turn = TRANSCRIPT.turn("t").during(0, 59);
    let call = TRANSCRIPT.call("Bash").during(50, 9).below(&turn);
    check(
        &[turn, call],
        "
        turn t 0..59
          tool Bash 50..50, untimed
        ",
    );
}
