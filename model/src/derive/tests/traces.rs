use super::check::{MESSAGES, SPANS, Shorthand, check, time};
use crate::fact::{
    Cause, Content, Field, Hint, Key, Lifetime, Note, Observation, Remedy, Role, Tokens, Usage,
};
use crate::session::World;

#[test]
fn a_claimed_root_is_no_longer_bookkeeping() {
    let trace = SPANS.trace("t").during(0, 9).bookkeeping();
    let request = SPANS.request("r").during(1, 2).below(&trace);
    check(
        &[trace, request],
        "
        turn t 0..9
          request r 1..2
        ",
    );
}

#[test]
fn a_request_with_only_an_end_is_untimed() {
    let trace = SPANS.trace("t").during(0, 9);
    let request = SPANS.request("r").until(time(4)).below(&trace);
    check(
        &[trace, request],
        "
        turn t 0..9
          request r ≈4..4, untimed
        ",
    );
}

#[test]
fn a_hop_inside_a_call_is_no_second_call() {
    let trace = SPANS.trace("t").during(0, 9);
    let call = SPANS.call("lookup").during(1, 4).below(&trace);
    let hop = SPANS.call("tools/call").during(2, 3).hint(Hint::Hop).below(&call);
    check(
        &[trace, call, hop],
        "
        turn t 0..9
          tool lookup 1..4
            other tools/call 2..3, bookkeeping
        ",
    );
}

#[test]
fn a_wrapper_gives_way_to_the_requests_inside_it() {
    let trace = SPANS.trace("t").during(0, 9);
    let wrapper = SPANS.request("wrapper").during(1, 8).below(&trace);
    let first = SPANS.request("first").during(2, 3).failed().below(&wrapper);
    let second = SPANS.request("second").during(4, 5).below(&wrapper);
    let call = SPANS.call("lookup").during(6, 7).below(&wrapper);
    check(
        &[trace, wrapper, first, second, call],
        "
        turn t 0..9
          request first 2..3, failed
          request second 4..5
            tool lookup 6..7
        ",
    );
}

#[test]
fn two_libraries_that_report_the_same_tokens_saw_one_request() {
    let trace = SPANS.trace("t").during(0, 9);
    let usage = Usage::from(Tokens { input: Some(100), output: Some(20), ..Tokens::default() });
    let reported_by = |library: &str| {
        SPANS.request(library).note(Note::Library, Some(library)).used(usage).below(&trace)
    };
    let outer = reported_by("framework").during(1, 4);
    let inner = reported_by("client").during(2, 4);
    check(
        &[trace, outer, inner],
        "
        turn t 0..9
          request framework 1..4, joined by guess
        ",
    );
}

#[test]
fn a_call_with_no_span_ends_when_its_result_is_sent() {
    let results = Key::new(Role::Record, "results");
    let trace = SPANS.trace("t").during(0, 9);
    let first = SPANS.request("first").during(1, 2).below(&trace);
    let call = MESSAGES.call("lookup").since(2).below(&first).under(results);
    let second = SPANS.request("second").during(7, 8).also(results).below(&trace);
    check(
        &[trace, first, call, second],
        "
        turn t 0..9
          request first 1..2
            tool lookup 2..7
          request second 7..8
        ",
    );
}

#[test]
fn a_tool_span_ran_the_call_of_its_name() {
    let trace = SPANS.trace("t").during(0, 9);
    let request = SPANS.request("r").during(1, 2).below(&trace);
    let asked = MESSAGES.call("lookup").since(2).below(&request);
    let ran = SPANS.call("lookup").during(3, 4).below(&trace);
    check(
        &[trace, request, asked, ran],
        "
        turn t 0..9
          request r 1..2
            tool lookup 3..4, in spans and messages, joined by guess
        ",
    );
}

#[test]
fn a_call_with_no_span_adopts_the_work_that_ran_inside_it() {
    let trace = SPANS.trace("t").during(0, 9);
    let outer = SPANS.request("outer").during(1, 2).below(&trace);
    let call = MESSAGES.call("research").during(2, 7).below(&outer);
    let inner = SPANS.request("inner").during(3, 6).below(&trace);
    check(
        &[trace, outer, call, inner],
        "
        turn t 0..9
          request outer 1..2
            tool research 2..7
              request inner 3..6, placed by guess
        ",
    );
}

#[test]
fn an_agent_span_under_a_call_is_a_subagent() {
    let trace = SPANS.trace("t").during(0, 9);
    let call = SPANS.call("research").during(1, 8).below(&trace);
    let wrapper = SPANS.span("wrapper").during(2, 7).below(&call);
    let agent = SPANS.span("researcher").during(3, 6).hint(Hint::AgentSpan).below(&wrapper);
    check(
        &[trace, call, wrapper, agent],
        "
        turn t 0..9
          tool research 1..8
            other wrapper 2..7
            subagent researcher 3..6
        ",
    );
}

#[test]
fn a_prompt_shows_once_however_many_requests_quote_it() {
    let trace = SPANS.trace("t").during(0, 9);
    let first = SPANS.request("first").during(1, 2).saying("Hi").below(&trace);
    let second = SPANS.request("second").during(3, 4).saying("Hi").below(&trace);
    let third = SPANS.request("third").during(7, 8).saying("And now?").below(&trace);
    check(
        &[trace, first, second, third],
        r#"
        turn t 0..9 "Hi"
          request first 1..2
          request second 3..4
          prompt 7..7 "And now?"
          request third 7..8
        "#,
    );
}

#[test]
fn a_trace_with_no_prompt_continues_the_turn_and_ends_its_pause() {
    let paused = SPANS.trace("paused").during(0, 2);
    let resumed = SPANS.trace("resumed").during(6, 9);
    let first = SPANS.request("first").during(1, 2).saying("Refund it").below(&paused);
    let wait = SPANS.wait().since(2).lasting(Lifetime::Paused).below(&paused).below(&resumed);
    let second = SPANS.request("second").during(7, 8).below(&resumed);
    check(
        &[paused, resumed, first, wait, second],
        r#"
        turn paused 0..9 "Refund it"
          request first 1..2
          wait 2..≈6
          other resumed 6..9, bookkeeping
          request second 7..8
        "#,
    );
}

#[test]
fn a_turns_only_agent_is_bookkeeping() {
    let trace = SPANS.trace("t").during(0, 9);
    let agent = SPANS.span("assistant").during(1, 8).hint(Hint::AgentSpan).below(&trace);
    check(
        &[trace, agent],
        "
        turn t 0..9
          other assistant 1..8, bookkeeping
        ",
    );
}

#[test]
fn a_wrapper_that_fails_with_its_call_is_an_echo() {
    let trace = SPANS.trace("t").during(0, 9);
    let wrapper = SPANS.span("wrapper").during(1, 4).failed().bookkeeping().below(&trace);
    let call = SPANS.call("lookup").during(2, 3).failed().below(&wrapper);
    check(
        &[trace, wrapper, call],
        "
        turn t 0..9
          other wrapper 1..4, failed, bookkeeping, echo
          tool lookup 2..3, failed
        ",
    );
}

#[test]
fn bookkeeping_holds_nothing_but_bookkeeping() {
    let trace = SPANS.trace("t").during(0, 9);
    let outer = SPANS.span("outer").during(1, 8).bookkeeping().below(&trace);
    let inner = SPANS.span("inner").during(2, 7).bookkeeping().below(&outer);
    let request = SPANS.request("r").during(3, 4).below(&inner);
    check(
        &[trace, outer, inner, request],
        "
        turn t 0..9
          other outer 1..8, bookkeeping
            other inner 2..7, bookkeeping
          request r 3..4
        ",
    );
}

#[test]
fn tokens_are_not_missing_where_an_agent_has_their_sum() {
    static NONE: Remedy = Remedy::new(Cause::NotRecorded, "", &[]);
    let trace = SPANS.trace("t").during(0, 9);
    let request = SPANS.request("r").during(1, 2).below(&trace);
    let request = request.with([Content::withheld(Field::Usage, &NONE)]);
    let sum = Usage::from(Tokens { output: Some(20), ..Tokens::default() });
    for (trace, is_missing) in [(trace.clone(), true), (trace.used(sum), false)] {
        let facts = [trace, request.clone()].map(Observation::Fact);
        let mut world = World::default();
        world.add(facts.map(|fact| (Key::new(Role::Session, "s"), fact)).into(), None);
        let session = &world.sessions(time(60))[0];
        assert_eq!(session.nodes().any(|node| node.gap(Field::Usage).is_some()), is_missing);
    }
}

#[test]
fn a_tripped_guardrail_cancels_the_request_beside_it_and_fails_the_turn() {
    let trace = SPANS.trace("t").during(0, 9);
    let guardrail = SPANS.span("g").during(1, 4).failed().hint(Hint::Guardrail).below(&trace);
    let check_input = SPANS.request("judge").during(2, 3).below(&guardrail);
    let cancelled = SPANS.request("r").during(2, 4).below(&trace);
    check(
        &[trace, guardrail, check_input, cancelled],
        "
        turn t 0..9, failed, echo
          other g 1..4, failed
            request judge 2..3, side call
          request r 2..4, unfinished
        ",
    );
}

#[test]
fn a_turn_that_is_answered_after_an_agent_failed_did_not_die() {
    let trace = SPANS.trace("t").during(0, 9);
    let agent = SPANS.span("a").during(1, 4).failed().hint(Hint::AgentSpan).below(&trace);
    let fallback = SPANS.request("r").during(5, 6).below(&trace);
    check(
        &[trace, agent, fallback],
        "
        turn t 0..9
          other a 1..4, failed, bookkeeping
          request r 5..6
        ",
    );
}

#[test]
fn an_agent_concludes_a_turn_whose_root_never_came() {
    let rootless = SPANS.trace("t").hint(Hint::Implied);
    let agent = SPANS.span("a").during(1, 8).hint(Hint::AgentSpan).below(&rootless);
    check(
        &[rootless, agent, SPANS.trace("next").since(20)],
        "
        turn t ≈1..≈8, stand-in
          other a 1..8, bookkeeping
        turn next 20..
        ",
    );
}
