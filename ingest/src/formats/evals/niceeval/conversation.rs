//! The conversation items of generations D, E and F. They keep neither times nor the agent's own
//! call ids.

use rustc_hash::FxHashMap;

use super::events::outcome;
use super::gaps;
use super::record::objects;
use crate::api::Sink;
use crate::formats::evals::attempt::{Script, Send, Step, Subject, Text, Timing, What, millis};
use crate::wire::json::{Object, Raw};

/// A cut text is 16,384 bytes long, less the rest of a character.
const SHORTEST_CUT: usize = 16_381;

/// Generation D has `whole`, one list of items. The later ones have `segments`, a list for each
/// send.
pub fn read<'a>(
    whole: &Object<'a>,
    segments: &[Object<'a>],
    intervals: &[Object<'a>],
    was_cut: bool,
    script: &mut Script<'a>,
    out: &mut Sink<'_>,
) {
    let turns = objects(whole.get("turns"));
    let turns = if segments.is_empty() { &turns } else { segments };
    let position: FxHashMap<_, usize> =
        turns.iter().enumerate().map(|(i, turn)| (turn.get("turnId").text(), i)).collect();
    script.sends.extend(turns.iter().map(|turn| Send {
        conversation: turn.get("sessionId").text(),
        outcome: Some(outcome(turn.get("outcome"))),
        ..Send::default()
    }));

    let listed = whole.get("items").items().into_iter().map(|item| (None, item));
    let nested = segments.iter().enumerate().flat_map(|(index, segment)| {
        segment.get("items").items().into_iter().map(move |item| (Some(index), item))
    });
    let mut current = 0;
    for (segment, record) in listed.chain(nested) {
        let item = record.object();
        // In generation D a result names its call's turn, even when it came in a later one.
        let named = position
            .get(&item.get("turnId").text())
            .copied()
            .filter(|_| !item.get("kind").is("tool-result"));
        current = segment.or(named).unwrap_or(current);
        let Some(send) = script.sends.get_mut(current) else { continue };
        if item.get("role").is("user") && send.message.is_none() && send.steps.is_empty() {
            (send.message, send.record) = (text(&item, "text", was_cut), record);
            continue;
        }
        match step(&item) {
            Some((what, field)) => {
                send.steps.push(Step { what, text: text(&item, field, was_cut), record })
            }
            None => out.unknown("conversation item", &item.get("kind").text()),
        }
    }

    let mut timed: Vec<_> =
        intervals.iter().filter(|interval| interval.get("phase").is("agent.send")).collect();
    timed.sort_by_key(|interval| interval.get("startOffsetMs").u64());
    for (order, interval) in timed.into_iter().enumerate() {
        let index = position.get(&interval.get("turnId").text()).copied().unwrap_or(order);
        let timing = millis(interval.get("startOffsetMs")).zip(millis(interval.get("durationMs")));
        if let Some(send) = script.sends.get_mut(index) {
            send.timing = timing.map(|(offset, duration)| Timing { offset, duration });
        }
    }
}

/// What an item is, and the name of the field with its text.
fn step<'a>(item: &Object<'a>) -> Option<(What<'a>, &'static str)> {
    let id = item
        .get("callId")
        .or(item.get("toolOccurrenceId"))
        .or(item.get("occurrence").get("toolOccurrenceId"));
    let label = item.get("label").text();
    Some(match &*item.get("kind").text() {
        "message" if item.get("role").is("user") => (What::Note("added message".into()), "text"),
        "message" => (What::Reply, "text"),
        "thinking-summary" => (What::Thinking, "summary"),
        "tool-call" | "tool-start" => (
            What::Call {
                id: id.text(),
                name: item.get("tool").text(),
                class: None,
                subagent: false,
            },
            "inputSummary",
        ),
        "tool-result" | "tool-finish" if !id.exists() => {
            (What::Note("result of an unknown call".into()), "outputSummary")
        }
        "tool-result" | "tool-finish" => {
            (What::Result { id: id.text(), outcome: outcome(item.get("outcome")) }, "outputSummary")
        }
        // A subagent has no id, and its start no text of its own.
        "subagent" if item.get("state").is("started") => {
            (What::Call { id: label.clone(), name: label, class: None, subagent: true }, "")
        }
        "subagent" => (What::Result { id: label, outcome: outcome(item.get("state")) }, "summary"),
        "input-request" => (What::Ask { about: Subject::Unknown, options: None }, "promptSummary"),
        "compaction" => (What::Compaction, "summary"),
        "conversation-error" => (What::Error, "summary"),
        "skill-load" => (What::Note(format!("skill {}", item.get("code").text()).into()), ""),
        "context-injection" => (What::Note("injected context".into()), "summary"),
        _ => return None,
    })
}

/// Before `textTruncations` nothing marks a cut text: the attempt only says that it has some.
fn text<'a>(item: &Object<'a>, field: &str, was_cut: bool) -> Option<Text<'a>> {
    let value = item.get(field);
    let withheld = |gap| Some(Text { value: Raw::default(), gap: Some(gap) });
    match &*value.str()? {
        "<redacted>" => withheld(&gaps::REDACTED),
        "<truncated>" => withheld(&gaps::DROPPED_AS_CUT),
        "Output unavailable." => None,
        text => {
            let is_cut = item.get("textTruncations").get(field).exists()
                || (was_cut && text.len() >= SHORTEST_CUT);
            Some(Text { value, gap: is_cut.then_some(&gaps::CUT_AT_16_KIB) })
        }
    }
}
