//! The conversation items of generations D, E and F. They keep neither times nor the agent's own
//! call ids.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::payloads::Observed;
use super::store::objects;
use crate::api::Sink;
use crate::formats::evals::attempt::{Round, Step, StepKind, Subject, Text, Timing};
use crate::formats::evals::niceeval::gaps;
use crate::formats::evals::niceeval::run::outcome;
use crate::formats::evals::values::millis;
use crate::wire::json::{Object, Raw};

/// A cut text is 16,384 bytes long, less the rest of a character.
const SHORTEST_CUT: usize = 16_381;

struct Conversation<'a> {
    rounds: Vec<Round<'a>>,
    round_of_turn: FxHashMap<Cow<'a, str>, usize>,
    /// Before `textTruncations` nothing marks a cut text: the attempt only says that it has some.
    has_cut_texts: bool,
}

/// Generation D has one list of items. The later ones have a list in each turn.
pub fn rounds<'a>(observed: &Observed<'a>, out: &mut Sink<'_>) -> Vec<Round<'a>> {
    let mut conversation = Conversation::new(observed);
    let mut current = 0;
    for record in observed.conversation.get("items").items() {
        let item = record.object();
        // A result names its call's turn, even when it came in a later one.
        if !item.get("kind").is("tool-result")
            && let Some(round) = conversation.round_named_by(&item)
        {
            current = round;
        }
        conversation.add(current, &item, record, out);
    }
    for (round, turn) in observed.turns.iter().enumerate() {
        for record in turn.get("items").items() {
            conversation.add(round, &record.object(), record, out);
        }
    }
    conversation.time_rounds(&observed.intervals);
    conversation.rounds
}

impl<'a> Conversation<'a> {
    /// It has a round for each turn, with nothing in it yet.
    fn new(observed: &Observed<'a>) -> Conversation<'a> {
        let listed = objects(observed.conversation.get("turns"));
        let turns = if observed.turns.is_empty() { &listed } else { &observed.turns };
        let mut rounds = Vec::new();
        let mut round_of_turn = FxHashMap::default();
        for turn in turns {
            round_of_turn.insert(turn.get("turnId").text(), rounds.len());
            rounds.push(Round {
                conversation: turn.get("sessionId").text(),
                outcome: Some(outcome(turn.get("outcome"))),
                ..Round::default()
            });
        }
        Conversation {
            rounds,
            round_of_turn,
            has_cut_texts: observed.has_limitation("text-truncated"),
        }
    }

    fn round_named_by(&self, object: &Object<'_>) -> Option<usize> {
        self.round_of_turn.get(&*object.get("turnId").text()).copied()
    }

    fn add(&mut self, index: usize, item: &Object<'a>, record: Raw<'a>, out: &mut Sink<'_>) {
        let Some(round) = self.rounds.get(index) else { return };
        if item.get("role").is("user") && round.message.is_none() && round.steps.is_empty() {
            self.rounds[index].message = self.text(item, "text");
            self.rounds[index].record = record;
        } else if let Some((kind, field)) = step(item) {
            let text = self.text(item, field);
            self.rounds[index].steps.push(Step { kind, text, record });
        } else {
            out.unknown("conversation item", &item.get("kind").text());
        }
    }

    fn text(&self, item: &Object<'a>, field: &str) -> Option<Text<'a>> {
        let value = item.get(field);
        let withheld = |gap| Some(Text { value: Raw::default(), gap: Some(gap) });
        match &*value.str()? {
            "<redacted>" => withheld(&gaps::REDACTED),
            "<truncated>" => withheld(&gaps::DROPPED_AS_CUT),
            "Output unavailable." => None,
            text => {
                let is_cut = item.get("textTruncations").get(field).exists()
                    || (self.has_cut_texts && text.len() >= SHORTEST_CUT);
                Some(Text { value, gap: is_cut.then_some(&gaps::CUT_AT_16_KIB) })
            }
        }
    }

    /// An interval that names no turn goes by its order.
    fn time_rounds(&mut self, intervals: &[Object<'_>]) {
        let mut timed: Vec<_> =
            intervals.iter().filter(|interval| interval.get("phase").is("agent.send")).collect();
        timed.sort_by_key(|interval| interval.get("startOffsetMs").u64());
        for (order, interval) in timed.into_iter().enumerate() {
            let index = self.round_named_by(interval).unwrap_or(order);
            let timing =
                millis(interval.get("startOffsetMs")).zip(millis(interval.get("durationMs")));
            if let Some(round) = self.rounds.get_mut(index) {
                round.timing = timing.map(|(offset, duration)| Timing { offset, duration });
            }
        }
    }
}

/// What an item is, and the name of the field with its text.
fn step<'a>(item: &Object<'a>) -> Option<(StepKind<'a>, &'static str)> {
    let id = item
        .get("callId")
        .or(item.get("toolOccurrenceId"))
        .or(item.get("occurrence").get("toolOccurrenceId"));
    let label = item.get("label").text();
    Some(match &*item.get("kind").text() {
        "message" if item.get("role").is("user") => {
            (StepKind::Other("added message".into()), "text")
        }
        "message" => (StepKind::Reply, "text"),
        "thinking-summary" => (StepKind::Thinking, "summary"),
        "tool-call" | "tool-start" => (
            StepKind::Call {
                id: id.text(),
                name: item.get("tool").text(),
                class: None,
                starts_subagent: false,
            },
            "inputSummary",
        ),
        "tool-result" | "tool-finish" if !id.exists() => {
            (StepKind::Other("result of an unknown call".into()), "outputSummary")
        }
        "tool-result" | "tool-finish" => (
            StepKind::Result { id: id.text(), outcome: outcome(item.get("outcome")) },
            "outputSummary",
        ),
        // A subagent has no id, and its start no text of its own.
        "subagent" if item.get("state").is("started") => (
            StepKind::Call { id: label.clone(), name: label, class: None, starts_subagent: true },
            "",
        ),
        "subagent" => {
            (StepKind::Result { id: label, outcome: outcome(item.get("state")) }, "summary")
        }
        "input-request" => {
            (StepKind::Ask { about: Subject::Unknown, options: None }, "promptSummary")
        }
        "compaction" => (StepKind::Compaction, "summary"),
        "conversation-error" => (StepKind::Error, "summary"),
        "skill-load" => (StepKind::Other(format!("skill {}", item.get("code").text()).into()), ""),
        "context-injection" => (StepKind::Other("injected context".into()), "summary"),
        _ => return None,
    })
}
