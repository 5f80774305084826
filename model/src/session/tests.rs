//! Which addresses end up as one session, and what one session leaves to the next.

use std::time::Duration;

use super::World;
use crate::fact::{
    About, Batch, Channel, Counted, Delegation, Dialect, Fact, Handover, Key, Kind, Observation,
    Role, Side, Time,
};

static DIALECT: Dialect =
    Dialect { name: "test", channel: Channel::Spans, counts: Counted::all(), expects: &[] };

/// Each step is observed and then viewed. `expected` has the names of each session's turns.
#[track_caller]
fn check(steps: &[Batch], expected: &[&str]) {
    let mut world = World::default();
    for step in steps {
        world.add(step.clone(), None);
        world.sessions(at(60));
    }
    let mut actual = Vec::new();
    for session in world.sessions(at(60)) {
        let names: Vec<&str> = session.turns.iter().map(|turn| turn.root().get().name()).collect();
        actual.push(names.join(" "));
    }
    actual.sort();
    assert_eq!(actual, expected);
}

fn at(seconds: u64) -> Time {
    Time::MIN + Duration::from_secs(1_800_000_000 + seconds)
}

fn key(name: &str) -> Key {
    Key::new(Role::Trace, name)
}

fn turn_fact(name: &str, start: u64) -> Fact {
    Fact::new(Kind::Turn, &DIALECT, key(name)).named(name).starting(at(start))
}

/// A session with one turn, both of this name.
fn turn(name: &str, start: u64) -> Batch {
    vec![(key(name), Observation::Fact(turn_fact(name, start)))]
}

fn same(name: &str, other: &str) -> Batch {
    vec![(key(name), Observation::SameSession(key(other)))]
}

fn leaves(name: &str, start: u64) -> Batch {
    let handover = Handover::Leaves { mark: key("mark"), from: at(start), until: Time::MAX };
    [turn(name, start), vec![(key(name), Observation::Handover(handover))]].concat()
}

fn takes_up(name: &str, start: u64) -> Batch {
    let handover = Handover::TakesUp { mark: key("mark"), at: at(start) };
    [turn(name, start), vec![(key(name), Observation::Handover(handover))]].concat()
}

fn delegation(name: &str, side: Side, node: Key, start: u64) -> (Key, Observation) {
    let delegation = Delegation { task: key("task"), at: at(start), side, node, dialect: &DIALECT };
    (key(name), Observation::Delegation(delegation))
}

/// A turn that starts a subagent.
fn caller(name: &str, start: u64) -> Batch {
    let node = Key::new(Role::Agent, name);
    let subagent = Fact::new(Kind::Subagent, &DIALECT, node).under(key(name)).starting(at(start));
    let mut batch = turn(name, start);
    batch.push((key(name), Observation::Fact(subagent)));
    batch.push(delegation(name, Side::Caller, node, start));
    batch
}

fn callee(name: &str, start: u64) -> Batch {
    let mut batch = turn(name, start);
    batch.push(delegation(name, Side::Callee, key(name), start));
    batch
}

#[test]
fn a_named_session_is_joined_whether_it_came_before_or_after() {
    check(&[turn("a", 0), turn("b", 10), turn("c", 20), same("a", "b")], &["a b", "c"]);
    check(&[same("a", "b"), turn("b", 10), turn("c", 20), turn("a", 0)], &["a b", "c"]);
}

#[test]
fn a_stray_waits_with_its_process_until_its_trace_has_a_session() {
    let stray = Observation::Stray { trace: key("stray"), fact: turn_fact("stray", 10) };
    let stray = vec![(key("process"), stray)];
    check(&[turn("a", 0), stray.clone()], &["a", "stray"]);
    check(&[turn("a", 0), stray.clone(), same("a", "stray")], &["a stray"]);
    check(&[turn("a", 0), same("a", "stray"), stray], &["a stray"]);
}

#[test]
fn a_handover_continues_the_latest_session_that_left_the_mark_before_it() {
    check(&[leaves("a", 0), leaves("b", 10), takes_up("c", 20)], &["a", "b c"]);
    check(&[takes_up("c", 20), leaves("d", 30), leaves("b", 10)], &["b c", "d"]);
}

#[test]
fn a_handover_never_joins_two_ids() {
    let id = |name| vec![(key(name), Observation::About(Box::new(About::new("agent", name))))];
    check(&[id("b"), id("c"), leaves("a", 0), leaves("b", 10), takes_up("c", 20)], &["a c", "b"]);
}

#[test]
fn a_delegation_makes_the_nearest_turn_a_subagent_and_no_other() {
    check(&[callee("far", 20), callee("near", 11), caller("a", 10)], &["a", "far"]);
}

#[test]
fn a_better_partner_that_comes_later_is_missed() {
    check(&[leaves("a", 0), takes_up("c", 20), leaves("b", 10)], &["a c", "b"]);
    check(&[caller("a", 10), callee("far", 20), callee("near", 11)], &["a", "near"]);
}

#[test]
fn a_series_of_numbers_goes_on_from_a_recently_forgotten_session_but_not_from_all() {
    const FORGOTTEN: u64 = 12_000;
    let numbered = |name: &str, number: u64, start: u64| {
        let record = (key(name), Observation::Numbered { number, at: at(start) });
        [turn(name, start), vec![record]].concat()
    };
    let mut world = World::default();
    let names = Vec::from_iter((0..FORGOTTEN).map(|index| index.to_string()));
    for (index, name) in (0..).zip(&names) {
        world.add(numbered(name, 2 * index, index), None);
    }
    world.forget(&Vec::from_iter(names.iter().map(|name| key(name))));

    world.add(numbered("after the first", 1, FORGOTTEN), None);
    world.add(numbered("after the last", 2 * FORGOTTEN - 1, FORGOTTEN), None);
    let sessions = world.sessions(at(FORGOTTEN));
    let partial = sessions.iter().filter(|session| session.totals.partial_sessions > 0);
    assert_eq!(Vec::from_iter(partial.map(|session| session.key())), [key("after the first")]);
}
