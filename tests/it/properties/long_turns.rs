//! A turn in parts is the same turn, however it arrives.

use std::sync::Arc;

use proptest::test_runner::{RngAlgorithm, TestRng};
use spanwatch_model::insight::{Moment, Phase, Place, Spender};
use spanwatch_model::{Activity, Batch, Kind, PartSizes, Session, Time, Version, World};

use super::account::{self, assert_same};
use super::long_runs::{
    Arrivals, Delegated, Trace, background_subagents, bare_requests, conversation,
    endless_subagent, huge_subagent, pool, status_after, trace, transcript, turn_and_next,
    two_huge_subagents,
};
use super::shelving::{CountingShelf, shelve_all};
use crate::fixtures::{self, much_later};

pub const TINY: PartSizes = PartSizes { first: 30, later: 12, context: 20, whole_at_end: 0 };

fn seeded(seed: u8) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32])
}

fn parting_world(sizes: PartSizes) -> World {
    let mut world = account::priced_world();
    world.part_long_turns(sizes);
    world
}

fn of_joined(world: &mut World, now: Time) -> String {
    let of_one = |session: &Arc<Session>| account::of_session(&session.with_whole_turns(), now);
    let mut accounts: Vec<String> = world.sessions(now).iter().map(of_one).collect();
    accounts.sort();
    accounts.concat()
}

/// `world` has taken in these arrivals one by one.
fn check(world: &mut World, arrivals: &[Batch], now: Time, context: &str) {
    let mut at_once = parting_world(TINY);
    let mut whole = account::priced_world();
    at_once.add(arrivals.concat(), None);
    whole.add(arrivals.concat(), None);
    assert_same(&account::of_world(&mut at_once, now), &account::of_world(world, now), context);
    assert_same(&account::of_world(&mut whole, now), &of_joined(world, now), context);
}

/// Returns in how many of the steps some part was kept as it was.
fn check_step_by_step(arrivals: &Arrivals, name: &str) -> usize {
    let mut world = parting_world(TINY);
    let mut before = Vec::new();
    let mut kept = 0;
    for count in 1..=arrivals.len() {
        world.add(arrivals[count - 1].clone(), None);
        check(&mut world, &arrivals[..count], Time::MIN, &format!("{name} after {count}"));

        let sessions = world.sessions(Time::MIN);
        let parts = sessions.iter().flat_map(|it| &it.turns).filter(|it| it.is_part());
        let after: Vec<Version> = parts.map(|part| part.version()).collect();
        kept += usize::from(after.iter().any(|version| before.contains(version)));
        before = after;
    }
    kept
}

/// A world that has taken in the arrivals one by one, and keeps only the last part in memory.
fn followed(arrivals: &[Batch], shelf: &mut CountingShelf) -> World {
    let mut world = parting_world(TINY);
    for batch in arrivals {
        world.add(batch.clone(), None);
        world.sessions(Time::MIN);
    }
    shelve_all(&mut world, shelf);
    world
}

/// How many parts are on the shelf and have not been loaded.
fn parts_on_shelf(world: &mut World, now: Time) -> usize {
    world.sessions(now)[0].turns.iter().filter(|part| part.is_on_shelf()).count()
}

#[test]
fn a_growing_transcript_keeps_its_early_parts_and_equals_the_whole_turn() {
    for seed in 0..4 {
        let arrivals = transcript(&mut seeded(seed));
        let kept = check_step_by_step(&arrivals, &format!("transcript {seed}"));
        assert!(kept > arrivals.len() / 3, "{kept} of {}", arrivals.len());
    }
}

#[test]
fn a_growing_trace_keeps_its_early_parts_and_equals_the_whole_turn() {
    let kinds = [Trace::PlainRoot, Trace::AgentAskedAgain, Trace::LostSpan, Trace::EarlyRoot];
    for (seed, kind) in (0..).zip(kinds) {
        let arrivals = trace(kind, &mut seeded(seed));
        let kept = check_step_by_step(&arrivals, &format!("{kind:?}"));
        assert!(kept > arrivals.len() / 3, "{kept} of {}", arrivals.len());
    }
}

#[test]
fn a_turn_with_a_trace_for_each_request_keeps_its_early_parts_and_equals_the_whole_turn() {
    let arrivals = bare_requests();
    let kept = check_step_by_step(&arrivals, "bare requests");
    assert!(kept > arrivals.len() / 2, "{kept} of {}", arrivals.len());
}

#[test]
fn a_turn_that_goes_on_after_a_huge_subagent_equals_the_whole_turn() {
    assert!(check_step_by_step(&huge_subagent(&mut seeded(0)), "huge subagent") > 5);
    assert!(check_step_by_step(&two_huge_subagents(&mut seeded(0)), "two of them") > 5);
}

#[test]
fn a_growing_subagent_keeps_its_early_parts_and_equals_the_whole_turn() {
    for seed in 0..2 {
        for delegated in [Delegated::WithinItsCall, Delegated::InTheBackground] {
            let arrivals = endless_subagent(delegated, &mut seeded(seed));
            let name = format!("{delegated:?} {seed}");
            let kept = check_step_by_step(&arrivals, &name);
            assert!(kept > arrivals.len() / 3, "{name}: {kept} of {}", arrivals.len());
        }
    }
}

/// What the screen works out from a session, without the places, which differ between parts.
fn insights(session: &Session) -> String {
    let key = |place: Place| place.key;
    let sums = |it: &Spender| (key(it.place), it.own.tokens, it.inclusive.tokens);
    let spending = session.spending();
    let mut lines: Vec<String> = Vec::new();
    for spender in spending.turns.iter().chain(&spending.subagents) {
        let requests = session.history(spender.place).request_count();
        lines.push(format!("{:?}, {requests} requests", sums(spender)));
    }
    for touch in session.touched(|_| vec!["it".to_owned()]) {
        lines.push(format!("{:?} made {} calls", touch.subagent.map(key), touch.calls.len()));
    }
    // The stream is read a few events at a time, from either end.
    let stream = session.main_events();
    let mut moments = stream.before(Moment::after(much_later()), 7);
    while let Some(&oldest) = moments.first() {
        lines.extend(moments.iter().map(|moment| format!("{} read back", moment.at.nanos())));
        moments = stream.before(oldest, 7);
    }
    moments = stream.after(Moment::after(Time::MIN), 7);
    while let Some(&newest) = moments.last() {
        for (node, event) in moments.iter().filter_map(|&moment| stream.get(moment)) {
            lines.push(format!("{} {:?} {:?}", event.at.nanos(), event.kind, node.key()));
        }
        moments = stream.after(newest, 7);
    }
    lines.sort();
    let time = session.time_split(much_later());
    lines.push(format!(
        "{:?} {:?}",
        time.total(),
        [Phase::Tools, Phase::You].map(|it| time.part(it))
    ));
    lines.push(format!("{:?}", session.context()));
    lines.join("\n")
}

#[test]
fn a_subagent_in_legs_has_the_costs_events_and_history_of_the_whole() {
    let mut rng = seeded(0);
    let within = endless_subagent(Delegated::WithinItsCall, &mut rng);
    let background = endless_subagent(Delegated::InTheBackground, &mut rng);
    for arrivals in [within, background, two_huge_subagents(&mut rng)] {
        let mut world = followed(&arrivals, &mut CountingShelf::default());
        let session = world.sessions(much_later())[0].clone();
        let whole = session.with_whole_turns();
        assert_same(&insights(&whole), &insights(&session), "at the end");
        assert!(session.nodes().filter(|node| node.is_later_leg()).count() > 5);
        assert!(session.turns.iter().is_sorted_by_key(|turn| turn.start()));

        for call in whole.nodes().filter(|node| node.kind() == Kind::Tool).step_by(9) {
            let (then, in_parts) = (whole.at(call.start()), session.at(call.start()));
            assert_eq!(in_parts.totals, then.totals);
            assert_eq!(in_parts.state, then.state);
        }
    }
}

#[test]
fn steps_that_always_overlap_keep_their_early_parts_and_equal_the_whole_turn() {
    for seed in 0..2 {
        let subagents = background_subagents(&mut seeded(seed));
        for (name, arrivals) in [("pool", pool(&mut seeded(seed))), ("subagents", subagents)] {
            let kept = check_step_by_step(&arrivals, &format!("{name} {seed}"));
            assert!(kept > arrivals.len() / 4, "{name} {seed}: {kept} of {}", arrivals.len());
        }
    }
}

#[test]
fn turns_that_a_call_id_links_are_kept_and_equal_the_whole_conversation() {
    for seed in 0..2 {
        let arrivals = conversation(&mut seeded(seed));
        let mut world = parting_world(TINY);
        let mut first_turns = Vec::new();
        for count in 1..=arrivals.len() {
            world.add(arrivals[count - 1].clone(), None);
            let context = format!("conversation {seed} after {count}");
            check(&mut world, &arrivals[..count], Time::MIN, &context);
            first_turns.push(world.sessions(Time::MIN)[0].turns[0].version());
        }
        check(&mut world, &arrivals, much_later(), "when it is over");
        first_turns.dedup();
        assert!(first_turns.len() < arrivals.len() / 4, "derived {} times", first_turns.len());
    }
}

#[test]
fn turns_that_a_call_id_links_can_be_dropped_and_still_count() {
    for seed in 0..4 {
        let mut world = parting_world(TINY);
        world.add(conversation(&mut seeded(seed)).concat(), None);
        let whole = world.sessions(much_later())[0].clone();
        assert!(world.drop_oldest_turns(whole.key(), 100));
        let rest = world.sessions(much_later())[0].clone();
        assert!((60..140).contains(&rest.nodes().count()), "{}", rest.nodes().count());
        assert_eq!(rest.totals, whole.totals);
    }
}

#[test]
fn a_sessions_time_is_split_as_that_of_its_whole_turns() {
    let mut rng = seeded(0);
    for arrivals in [pool(&mut rng), background_subagents(&mut rng), transcript(&mut rng)] {
        let mut world = followed(&arrivals, &mut CountingShelf::default());
        let session = world.sessions(Time::MIN)[0].clone();
        let (whole, now) = (session.with_whole_turns(), much_later());
        assert!(session.turns.len() > whole.turns.len() + 5);
        assert_eq!(session.time_split(now), whole.time_split(now));
    }
}

#[test]
fn a_root_that_comes_last_reaches_every_part_and_leaves_many_on_the_shelf() {
    for kind in [Trace::PlainRoot, Trace::AgentRoot, Trace::FailedRoot] {
        let mut untouched = 0;
        for seed in 0..2 {
            let arrivals = trace(kind, &mut seeded(seed));
            let (root, steps) = arrivals.split_last().unwrap();
            let mut world = followed(steps, &mut CountingShelf::default());
            world.add(root.clone(), None);
            untouched += parts_on_shelf(&mut world, Time::MIN);

            let parts = world.sessions(Time::MIN)[0].turns.clone();
            for part in &parts {
                assert_eq!(part.on_loan().root().entity(), parts[0].root().entity());
            }
            check(&mut world, &arrivals, Time::MIN, &format!("{kind:?} {seed}"));
        }
        assert!(untouched > 2, "{kind:?}: {untouched}");
    }
}

#[test]
fn a_turn_ends_by_silence_by_its_process_or_by_the_next_with_many_parts_left_on_the_shelf() {
    let mut untouched = [0; 4];
    for seed in 0..4 {
        let (transcript, next_turn) = turn_and_next(&mut seeded(seed));
        let mut trace = trace(Trace::PlainRoot, &mut seeded(seed));
        trace.pop();
        let endings = [
            (&trace, Batch::new(), much_later()),
            (&transcript, status_after(&transcript, Activity::Idle), much_later()),
            (&transcript, status_after(&transcript, Activity::Gone), much_later()),
            (&transcript, next_turn, Time::MIN),
        ];
        for (position, (steps, ending, now)) in endings.into_iter().enumerate() {
            let mut world = followed(steps, &mut CountingShelf::default());
            world.add(ending.clone(), None);
            untouched[position] += parts_on_shelf(&mut world, now);
            let arrivals = [steps.concat(), ending];
            check(&mut world, &arrivals, now, &format!("ending {position} of {seed}"));
        }
    }
    assert!(untouched.iter().all(|&parts| parts > 8), "{untouched:?}");
}

#[test]
fn the_parts_of_every_recorded_turn_add_up_to_it() {
    let mut parts = 0;
    for view in fixtures::views() {
        let (batch, _) = fixtures::observe_paths(&view.inputs);
        let mut world = parting_world(PartSizes { first: 2, later: 1, ..TINY });
        world.add(batch.clone(), None);
        assert_same(&account::of(batch), &of_joined(&mut world, much_later()), &view.name);
        for session in world.sessions(much_later()) {
            parts += session.turns.len() - session.turn_count();
        }
    }
    assert!(parts > 100, "{parts}");
}

#[test]
fn parts_share_their_turns_number_and_its_prompt_is_said_once() {
    let mut world = parting_world(TINY);
    world.add(transcript(&mut seeded(0)).concat(), None);
    let session = &world.sessions(much_later())[0];
    let last = session.turns.len() - 1;
    let numbers = [0, 1, last].map(|position| session.turn_number(position).to_string());
    assert_eq!(numbers, ["1.1", "1.2", "2"]);
    assert_eq!(session.turn_count(), 2);
    assert_eq!(session.nodes().filter(|node| node.is_user_prompt()).count(), 2);
}
