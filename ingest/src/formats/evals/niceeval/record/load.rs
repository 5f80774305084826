//! Reads all of an attempt's attachments, and emits it as a session.

use spanwatch_model::{Field, FileChange};

use super::judgement::{Judgement, judge};
use super::list::Listed;
use super::payloads::{Observed, Payloads};
use super::store::{Owner, Store, objects, pointed_to};
use super::{assertions, conversation};
use crate::api::Sink;
use crate::formats::evals::attempt::{self, AttemptLog, Round, Step, StepKind, Text, report_gap};
use crate::formats::evals::niceeval::changes::{self, Edit};
use crate::formats::evals::niceeval::run::about;
use crate::formats::evals::niceeval::{gaps, trace};
use crate::transport::files::Saved;
use crate::wire::json::Raw;

pub fn load(listed: &Listed, store: &dyn Store, out: &mut Sink<'_>) {
    let owner = &listed.slot.owner;
    let payloads = Payloads::read(owner, store);
    let observed = payloads.observed();
    let Judgement { mut evaluation, requests } =
        judge(listed.attempt.clone(), &listed.slot, &payloads, &observed, store);
    if let Some(payload) = &payloads.assertions {
        let payload = payload.object();
        if evaluation.assertions.is_empty() {
            evaluation.assertions = assertions::read(&payload, owner, store);
        }
        assertions::quote_sources(&mut evaluation.assertions, &payload, owner, store);
    }
    evaluation.changes = file_changes(owner, store);

    let spans = otel_trace(owner, store);
    let traces = store.payload(owner, "execution-traces");
    let steps = if observed.turns.is_empty() { &payloads.observability } else { &payloads.turns };
    let mut log = AttemptLog {
        steps_file: Some(steps),
        spans_file: spans.as_ref(),
        fallback_start: listed.run_started,
        ..AttemptLog::default()
    };
    log.rounds = conversation::rounds(&observed, out);
    if let Some(spans) = &spans {
        log.spans = trace::spans(spans.value());
    }
    let lost_spans = match &traces {
        Some(traces) => read_traces(traces, &mut log),
        None => false,
    };

    report_gaps(listed, &payloads, &observed, &log, store, out);
    if lost_spans {
        report_gap(listed.attempt.session, Field::Spans, &gaps::SPANS_LOST, out);
    }
    attempt::emit(log, &evaluation, out);
    let id = listed.slot.locator.as_deref().or(owner.attempt.as_deref());
    attempt::conclude(evaluation, about(listed.agent.as_deref(), id), requests, out);
}

fn report_gaps(
    listed: &Listed,
    payloads: &Payloads,
    observed: &Observed<'_>,
    log: &AttemptLog<'_>,
    store: &dyn Store,
    out: &mut Sink<'_>,
) {
    let session = listed.attempt.session;
    let slot = &listed.slot;
    let is_damaged = payloads.are_damaged(&slot.owner, store) || slot.outcome.is_empty();
    if is_damaged {
        report_gap(session, Field::Records, &gaps::UNREADABLE, out);
    }
    if observed.has_limitation("unsupported-input") {
        let is_generation_d = observed.conversation.exists();
        if is_generation_d {
            report_gap(session, Field::Thinking, &gaps::NO_THINKING, out);
        } else {
            report_gap(session, Field::Records, &gaps::UNSUPPORTED_ITEMS, out);
        }
    }
    if observed.has_limitation("collection-cap-reached") {
        report_gap(session, Field::Records, &gaps::CAPPED, out);
    }
    let ended_badly = matches!(&*slot.outcome, "errored" | "interrupted");
    if log.rounds.is_empty() && ended_badly && !is_damaged {
        report_gap(session, Field::Records, &gaps::NOTHING_SAVED, out);
    }
    if !log.rounds.is_empty() && log.spans.is_empty() {
        report_gap(session, Field::Spans, &gaps::UNTRACED, out);
    }
}

fn otel_trace(owner: &Owner, store: &dyn Store) -> Option<Saved> {
    let payload = store.payload(owner, "artifacts")?;
    let artifacts = objects(payload.object().get("artifacts-data"));
    let trace = artifacts.iter().find(|artifact| artifact.get("label").is("otel-trace.json"))?;
    pointed_to(trace.get("content"), owner, "artifacts", store)
}

/// Generation F's spans, and the events of an adapter that has no turns. Returns whether spans were
/// lost.
fn read_traces<'a>(traces: &'a Saved, log: &mut AttemptLog<'a>) -> bool {
    let mut steps = Vec::new();
    let mut lost_spans = false;
    for record in traces.object().get("items").items() {
        let item = record.object();
        lost_spans |= !item.get("collection").get("limitations").items().is_empty();
        if item.get("type").is("otlp.span") {
            log.spans.extend(trace::span(item.get("payload")));
        } else if item.get("kind").is("event") {
            steps.push(Step {
                kind: StepKind::Other(item.get("type").text()),
                text: Text::whole(item.get("summary")),
                record,
            });
        }
    }
    if log.rounds.is_empty() && !steps.is_empty() {
        log.rounds.push(Round { steps, ..Round::default() });
    }
    lost_spans
}

fn file_changes(owner: &Owner, store: &dyn Store) -> Vec<FileChange> {
    let payload = store.payload(owner, "file-changes").unwrap_or_default();
    let text = |side: Raw<'_>| Some(pointed_to(side, owner, "file-changes", store)?.text);
    let mut edits = Vec::new();
    for round in payload.object().get("windows-data").items() {
        for change in objects(round.get("changes")) {
            edits.push(Edit {
                path: change.get("path").text().into(),
                kind: changes::kind(change.get("kind")),
                before: text(change.get("before")),
                after: text(change.get("after")),
            });
        }
    }
    changes::net(edits)
}
