//! A turn in parts is the same turn, however it arrives.

use std::io::Cursor;
use std::sync::Arc;

use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};
use spanwatch_ingest::api::Age;
use spanwatch_ingest::transport::stream::read_stream;
use spanwatch_model::{
    Activity, Batch, Channel, Counted, Dialect, Key, Observation, PartSizes, Presence, Role,
    Session, Time, World,
};

use super::account::{self, assert_same};
use super::below;
use crate::fixtures::{self, much_later};
use crate::script::{Script, span, traces};

pub const TINY: PartSizes = PartSizes { first: 30, later: 12, context: 20 };

static STATUS: Dialect =
    Dialect { name: "status", channel: Channel::Status, counts: Counted::empty(), expects: &[] };

/// What arrives, in order.
type Arrivals = Vec<Batch>;

fn seeded(seed: u8) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32])
}

fn parting_world(sizes: PartSizes) -> World {
    let mut world = account::priced_world();
    world.part_long_turns(sizes);
    world
}

pub fn read(text: String) -> Batch {
    let read = |inlet: &_| read_stream(Cursor::new(text), "test", Some(0), Age::History, inlet);
    fixtures::observe(|inlet| read(inlet).unwrap()).0
}

fn in_chunks(batch: Batch, rng: &mut TestRng) -> Arrivals {
    let mut chunks = Vec::new();
    let mut rest = &batch[..];
    while !rest.is_empty() {
        let (chunk, later) = rest.split_at((1 + below(24, rng)).min(rest.len()));
        chunks.push(chunk.to_vec());
        rest = later;
    }
    chunks
}

/// One Claude Code turn with failures, subagents, results that come late or never, and dialogs.
pub fn transcript(rng: &mut TestRng) -> Arrivals {
    let mut script = Script::old();
    let mut unanswered = Vec::new();
    let mut dialogs = Vec::new();
    script.prompt("work until it is done");
    for step in 0..120 {
        let command = format!("make {step}");
        match below(14, rng) {
            0 => unanswered.push(script.asking("Bash", json!({"command": command}))),
            1 if !unanswered.is_empty() => {
                script.result(&unanswered.remove(0), "late");
            }
            2 => {
                script.ran(&command, "no").amend("/message/content/0/is_error", true.into());
            }
            3 => {
                let call = script.asking("Bash", json!({"command": command}));
                dialogs.push(script.clock + 100..script.clock + 5_900);
                script.pause(5).result(&call, "allowed");
            }
            4 => {
                let call = script.asking("Task", json!({"prompt": command}));
                let agent = format!("agent-{step}");
                let from = script.lines.len();
                script.prompt(&command).ran("ls", "a").reply("found");
                for line in &mut script.lines[from..] {
                    line["agentId"] = agent.clone().into();
                    line["isSidechain"] = true.into();
                }
                script.result(&call, "found").amend("/toolUseResult", json!({"agentId": agent}));
            }
            5 => {
                script.reply("That should be all.");
            }
            _ => {
                script.ran(&command, "ok");
            }
        }
    }
    script.reply("Done.").prompt("thanks").reply("Glad to.");

    let mut batch = read(script.take());
    for dialog in dialogs {
        let waiting = Activity::Waiting { question: false, tool: Default::default() };
        add_status(&mut batch, dialog.start, waiting);
        add_status(&mut batch, dialog.end, Activity::Busy);
    }
    in_chunks(batch, rng)
}

/// Puts it before the first fact that begins later.
fn add_status(batch: &mut Batch, millis: i64, activity: Activity) {
    let at = Time::from_millis(millis).unwrap();
    let is_later =
        |seen: &Observation| matches!(seen, Observation::Fact(it) if it.start() > Some(at));
    let position = batch.iter().position(|(_, seen)| is_later(seen)).unwrap();
    let process = Key::new(Role::Record, "process");
    let status = Presence { process, at, activity, started: None, watched: true, dialect: &STATUS };
    batch.insert(position, (batch[position].0, Observation::Presence(status)));
}

/// One trace whose root comes last, with call ids that repeat and spans that come late.
pub fn trace(rng: &mut TestRng) -> Arrivals {
    const START: i64 = 1_750_000_000_000;
    let mut spans = Vec::new();
    let mut question = 0;
    for step in 1..120 {
        let at = START + i64::from(step) * 1000;
        if below(6, rng) == 0 {
            question = step;
        }
        let call = format!("call_{}", step % 2);
        spans.push(span(1, step * 2, 1, "chat gpt-4o", at..at + 400, chat(question, &call)));
        let attributes = json!({
            "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "lookup",
            "gen_ai.tool.call.id": call,
        });
        spans.push(span(1, step * 2 + 1, 1, "execute_tool", at + 500..at + 900, attributes));
    }
    for _ in 0..4 {
        let late = spans.remove(below(spans.len(), rng));
        spans.push(late);
    }
    spans.push(span(1, 1, 0, "job", START..START + 121_000, json!({})));
    spans.chunks(3).map(|some| read(traces(some).to_string())).collect()
}

fn chat(question: u8, call: &str) -> Value {
    let text = json!({"type": "text", "content": format!("question {question}")});
    let call = json!({"type": "tool_call", "id": call, "name": "lookup", "arguments": {}});
    json!({
        "gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o",
        "gen_ai.input.messages": json!([{"role": "user", "parts": [text]}]).to_string(),
        "gen_ai.output.messages": json!([{"role": "assistant", "parts": [call]}]).to_string(),
        "gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 5,
    })
}

fn of_joined(world: &mut World, now: Time) -> String {
    let of_one = |session: &Arc<Session>| account::of_session(&session.with_whole_turns(), now);
    let mut accounts: Vec<String> = world.sessions(now).iter().map(of_one).collect();
    accounts.sort();
    accounts.concat()
}

/// Returns in how many of the steps some part was kept as it was.
fn check_step_by_step(arrivals: &Arrivals, name: &str) -> usize {
    let mut step_by_step = parting_world(TINY);
    let mut first_part = None;
    let mut kept = 0;
    for count in 1..=arrivals.len() {
        let context = format!("{name} after {count}");
        step_by_step.add(arrivals[count - 1].clone(), None);
        let mut at_once = parting_world(TINY);
        let mut whole = account::priced_world();
        at_once.add(arrivals[..count].concat(), None);
        whole.add(arrivals[..count].concat(), None);

        let now = Time::MIN;
        let actual = account::of_world(&mut step_by_step, now);
        assert_same(&account::of_world(&mut at_once, now), &actual, &context);
        let joined = of_joined(&mut step_by_step, now);
        assert_same(&account::of_world(&mut whole, now), &joined, &context);

        let sessions = step_by_step.sessions(now);
        let part = sessions.front().map(|it| it.turns[0].clone()).filter(|it| it.is_part());
        if let (Some(before), Some(after)) = (&first_part, &part) {
            kept += usize::from(Arc::ptr_eq(before, after));
        }
        first_part = part;
    }
    kept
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
    for seed in 0..2 {
        let arrivals = trace(&mut seeded(seed));
        let kept = check_step_by_step(&arrivals, &format!("trace {seed}"));
        assert!(kept > arrivals.len() / 3, "{kept} of {}", arrivals.len());
    }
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
