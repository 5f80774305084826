//! Generations D, E and F: the same documents, in a tree of files or in a database.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rustc_hash::FxHashMap;
use spanwatch_model::{
    Attempt, Cost, EvalRun, Evaluation, Field, FileChange, Key, Role, RunState, Time, Tokens, Usage,
};

use super::changes::Edit;
use super::{Run, about, assertions, changes, conversation, gaps, trace};
use crate::api::Sink;
use crate::formats::evals::attempt::{
    Script, Send, Step, Text, What, conclude, excerpt, lacks, millis,
};
use crate::transport::files::Saved;
use crate::wire::json::{Object, Raw};

/// Where the documents are kept.
pub trait Store {
    /// Leaves out the slots of the runs that `is_known`.
    fn runs(&self, is_known: &dyn Fn(&str) -> bool) -> Vec<StoredRun>;
    /// `family` has no `niceeval.` before it.
    fn payload(&self, owner: &Owner, family: &str) -> Option<Saved>;
    /// What a pointer in that family's payload stands for.
    fn content(&self, owner: &Owner, family: &str, handle: &str) -> Option<Saved>;
    /// Whether the family is there, readable or not.
    fn has(&self, owner: &Owner, family: &str) -> bool;
}

pub struct StoredRun {
    pub id: String,
    pub document: Saved,
    /// For a run whose document is not written yet.
    pub experiment: Option<String>,
    pub started: Option<Time>,
    pub state: RunState,
    pub slots: Vec<Slot>,
}

/// An attempt that a run made or took over.
#[derive(Clone)]
pub struct Slot {
    pub owner: Owner,
    pub eval: Option<String>,
    pub ordinal: Option<u32>,
    /// `completed`, `errored`, `cancelled` or `interrupted`. Empty if the attempt's document cannot
    /// be read.
    pub outcome: String,
    pub locator: Option<String>,
}

#[derive(Clone)]
pub struct Owner {
    pub run: String,
    /// None for what the run itself owns.
    pub attempt: Option<String>,
}

#[derive(Default)]
pub struct Records {
    finished: FxHashMap<String, Run>,
    stored: FxHashMap<Key, Stored>,
}

struct Stored {
    place: PathBuf,
    slot: Slot,
    attempt: Attempt,
    agent: Option<String>,
    run_started: Option<Time>,
}

/// An attempt's payloads. Generation D has one for all that it observed, which E split into three.
struct Payloads {
    assertions: Option<Saved>,
    observability: Saved,
    turns: Saved,
    activities: Saved,
    diagnostics: Saved,
}

/// The same, in one shape.
struct Observed<'a> {
    /// Generation D's whole conversation.
    conversation: Object<'a>,
    turns: Vec<Object<'a>>,
    collection: Raw<'a>,
    intervals: Vec<Object<'a>>,
    usage: Vec<Object<'a>>,
    diagnostics: Vec<Object<'a>>,
}

impl Records {
    pub fn list(&mut self, place: &Path, store: &dyn Store) -> Vec<Run> {
        let runs = store.runs(&|id| self.finished.contains_key(id));
        runs.into_iter().map(|run| self.run(place, run, store)).collect()
    }

    fn run(&mut self, place: &Path, run: StoredRun, store: &dyn Store) -> Run {
        if let Some(known) = self.finished.get(&run.id) {
            return known.clone();
        }
        let document = run.document.object();
        let execution = document.get("context").get("execution").object();
        let agent = execution
            .get("agentId")
            .or(execution.get("adapter").or(execution.get("application")).get("name"));
        let started = document.get("startedAt").time().or(run.started);
        let mut attempts = Vec::new();
        for slot in run.slots {
            let session =
                Key::new(Role::Session, slot.owner.attempt.as_deref().unwrap_or_default());
            let planned = Attempt {
                experiment: document
                    .get("experimentId")
                    .str()
                    .map(String::from)
                    .or(run.experiment.clone()),
                eval: slot.eval.clone(),
                number: slot.ordinal,
                model: execution.get("model").str().map(String::from),
                reused: slot.owner.run != run.id,
                ..Attempt::new(session)
            };
            let payloads = Payloads::read(&slot.owner, store);
            let attempt = judge(planned, &slot, &payloads, &payloads.observed(), store).0.attempt;
            attempts.push(attempt.clone());
            if !(attempt.reused && self.stored.contains_key(&session)) {
                let agent = agent.str().map(String::from);
                self.stored.insert(
                    session,
                    Stored { place: place.into(), slot, attempt, agent, run_started: started },
                );
            }
        }
        let listed = Run {
            listed: EvalRun { name: run.id.clone(), started, state: run.state, attempts },
            id: run.id,
        };
        if run.state != RunState::Unfinished {
            self.finished.insert(listed.id.clone(), listed.clone());
        }
        listed
    }

    pub fn place_of(&self, session: Key) -> Option<&Path> {
        self.stored.get(&session).map(|stored| stored.place.as_path())
    }

    pub fn load(&self, session: Key, store: &dyn Store, out: &mut Sink<'_>) {
        let Some(stored) = self.stored.get(&session) else { return };
        let owner = &stored.slot.owner;
        let payloads = Payloads::read(owner, store);
        let observed = payloads.observed();
        let (mut evaluation, requests) =
            judge(stored.attempt.clone(), &stored.slot, &payloads, &observed, store);
        if let Some(payload) = &payloads.assertions {
            evaluation.assertions = assertions::in_full(&payload.object(), owner, store);
        }
        evaluation.changes = file_changes(owner, store);

        let (spans, traces) = (otel_trace(owner, store), store.payload(owner, "execution-traces"));
        let steps_file =
            if observed.turns.is_empty() { &payloads.observability } else { &payloads.turns };
        let (steps_file, spans_file, near) = (Some(steps_file), spans.as_ref(), stored.run_started);
        let mut script = Script { steps_file, spans_file, near, ..Script::default() };
        let limitations = observed.collection.get("limitations").items();
        let is_limited =
            |code: &str| limitations.iter().any(|limitation| limitation.get("code").is(code));
        let was_cut = is_limited("text-truncated");
        conversation::read(
            &observed.conversation,
            &observed.turns,
            &observed.intervals,
            was_cut,
            &mut script,
            out,
        );
        script.spans =
            spans.iter().flat_map(|spans| spans.value().items()).filter_map(trace::span).collect();
        let lost_spans = traces.as_ref().is_some_and(|traces| read_traces(traces, &mut script));

        let is_d = !observed.conversation.0.is_empty();
        let texts = [("observability", &payloads.observability), ("agent-turns", &payloads.turns)];
        let is_damaged =
            texts.iter().any(|(family, saved)| saved.text.is_empty() && store.has(owner, family))
                || (payloads.assertions.is_none() && store.has(owner, "assertions"))
                || stored.slot.outcome.is_empty();
        let ended_badly = ["errored", "interrupted"].contains(&&*stored.slot.outcome);
        let lacking = [
            (is_damaged, Field::Records, &gaps::UNREADABLE),
            (is_limited("unsupported-input") && is_d, Field::Thinking, &gaps::NO_THINKING),
            (is_limited("unsupported-input") && !is_d, Field::Records, &gaps::UNSUPPORTED_ITEMS),
            (is_limited("collection-cap-reached"), Field::Records, &gaps::CAPPED),
            (
                script.sends.is_empty() && ended_badly && !is_damaged,
                Field::Records,
                &gaps::NOTHING_SAVED,
            ),
            (!script.sends.is_empty() && script.spans.is_empty(), Field::Spans, &gaps::UNTRACED),
            (lost_spans, Field::Spans, &gaps::SPANS_LOST),
        ];
        lacking
            .into_iter()
            .filter(|gap| gap.0)
            .for_each(|(_, field, remedy)| lacks(session, field, remedy, out));
        script.tell(&evaluation, out);
        let id = stored.slot.locator.as_deref().or(owner.attempt.as_deref());
        conclude(evaluation, about(stored.agent.as_deref(), id), requests, out);
    }
}

impl Payloads {
    fn read(owner: &Owner, store: &dyn Store) -> Payloads {
        let observability = store.payload(owner, "observability");
        let split = |family| {
            observability
                .is_none()
                .then(|| store.payload(owner, family))
                .flatten()
                .unwrap_or_default()
        };
        Payloads {
            assertions: store.payload(owner, "assertions"),
            turns: split("agent-turns"),
            activities: split("runner-activities"),
            diagnostics: split("runner-diagnostics"),
            observability: observability.unwrap_or_default(),
        }
    }

    fn observed(&self) -> Observed<'_> {
        let (whole, turns) = (self.observability.object(), self.turns.object());
        let conversation = whole.get("conversation-data").object();
        let segments = objects(turns.get("segments-data"));
        let mut usage = objects(whole.get("usage-data").get("observations"));
        usage.extend(segments.iter().flat_map(|turn| objects(turn.get("usage"))));
        let intervals = self
            .activities
            .object()
            .get("segments-data")
            .or(whole.get("timing-data").get("intervals"));
        let diagnostics = whole.get("diagnostics-data").get("diagnostics");
        Observed {
            collection: turns.get("collection-data").or(conversation.get("collection")),
            intervals: objects(intervals),
            diagnostics: objects(self.diagnostics.object().get("segments-data").or(diagnostics)),
            turns: segments,
            conversation,
            usage,
        }
    }
}

pub fn objects(list: Raw<'_>) -> Vec<Object<'_>> {
    list.parse().unwrap_or_else(|| list.items().into_iter().map(Raw::object).collect())
}

/// Derives what this generation does not store: the verdict, the totals and the number of requests.
fn judge(
    mut attempt: Attempt,
    slot: &Slot,
    payloads: &Payloads,
    observed: &Observed<'_>,
    store: &dyn Store,
) -> (Evaluation, Option<u64>) {
    let (verdict, assertions) = assertions::judge(&slot.outcome, payloads.assertions.as_ref());
    let end = |interval: &Object<'_>| -> Option<Duration> {
        millis(interval.get("startOffsetMs"))?.checked_add(millis(interval.get("durationMs"))?)
    };
    let (mut usage, mut requests) = usage(&observed.usage);
    if payloads.observability.text.is_empty() {
        if let Some(calls) =
            store.payload(&slot.owner, "adapter-usage").filter(|_| observed.usage.is_empty())
        {
            (usage, requests) = adapter_usage(&calls.object());
        }
        let cost = store.payload(&slot.owner, "attempt-cost").unwrap_or_default();
        let amount =
            |basis| cost.object().get(basis).get("amountUSD").f64().and_then(Cost::from_usd);
        usage.cost = amount("observed").or(usage.cost).or(amount("estimated"));
    }
    (attempt.verdict, attempt.duration, attempt.usage) =
        (verdict, observed.intervals.iter().filter_map(end).max(), usage);
    let error =
        observed.diagnostics.iter().find(|diagnostic| diagnostic.get("kind").is("execution-error"));
    let interrupted = (slot.outcome == "interrupted").then(|| "interrupted".to_owned());
    let error = error.and_then(|error| excerpt(error.get("summary"))).or(interrupted);
    (Evaluation::new(attempt, assertions, error), requests)
}

fn usage(observations: &[Object<'_>]) -> (Usage, Option<u64>) {
    let of_kind =
        |kind| observations.iter().filter(move |observation| observation.get("kind").is(kind));
    let bucket = |name| {
        let own = of_kind("token-bucket").filter(|observation| observation.get("bucket").is(name));
        own.filter_map(|observation| observation.get("tokens").u64()).reduce(u64::saturating_add)
    };
    let [input, output, cache_read, cache_write] =
        ["input", "output", "cache-read", "cache-write"].map(bucket);
    let cost = of_kind("provider-cost").map(dollars).fold(None, Cost::sum);
    let requests = Some(of_kind("request").count() as u64).filter(|&count| count > 0);
    (Usage { cost, ..Tokens { input, output, cache_read, cache_write }.into() }, requests)
}

fn dollars(amount: &Object<'_>) -> Option<Cost> {
    let is_dollars =
        amount.get("currency").str().is_none_or(|currency| currency.eq_ignore_ascii_case("usd"));
    amount.get("amount").f64().filter(|_| is_dollars).and_then(Cost::from_usd)
}

/// A custom adapter reports each model call, and no turns.
fn adapter_usage(payload: &Object<'_>) -> (Usage, Option<u64>) {
    let calls = objects(payload.get("calls").or(payload.get("items")));
    let mut usage = Usage::default();
    for call in &calls {
        let [input, output, cache_read, cache_write] =
            ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"]
                .map(|name| call.get(name).u64());
        usage.tokens = usage.tokens + Tokens { input, output, cache_read, cache_write };
        usage.cost = Cost::sum(usage.cost, dollars(&call.get("cost").object()));
    }
    let answered = calls.iter().filter(|call| !call.get("status").is("failed")).count();
    (usage, (!calls.is_empty()).then_some(answered as u64))
}

/// The text behind the first pointer within a value.
pub fn pointed_to(value: Raw<'_>, owner: &Owner, family: &str, store: &dyn Store) -> Option<Saved> {
    let json = value.json()?;
    let markers = ["\"$niceeval.record.blob\"", "\"$niceeval.record.content\""];
    let (_, rest) = markers.iter().find_map(|marker| json.split_once(marker))?;
    store.content(owner, family, rest.split('"').nth(1)?)
}

fn otel_trace(owner: &Owner, store: &dyn Store) -> Option<Saved> {
    let payload = store.payload(owner, "artifacts")?;
    let artifacts = objects(payload.object().get("artifacts-data"));
    let trace = artifacts.iter().find(|artifact| artifact.get("label").is("otel-trace.json"))?;
    pointed_to(trace.get("content"), owner, "artifacts", store)
}

/// Generation F's spans, and the events of an adapter that has no turns. Returns whether spans were
/// lost.
fn read_traces<'a>(traces: &'a Saved, script: &mut Script<'a>) -> bool {
    let (mut steps, mut lost_spans) = (Vec::new(), false);
    for record in traces.object().get("items").items() {
        let item = record.object();
        lost_spans |= !item.get("collection").get("limitations").items().is_empty();
        if item.get("type").is("otlp.span") {
            script.spans.extend(trace::span(item.get("payload")));
        } else if item.get("kind").is("event") {
            steps.push(Step {
                what: What::Note(item.get("type").text()),
                text: Text::whole(item.get("summary")),
                record,
            });
        }
    }
    if script.sends.is_empty() && !steps.is_empty() {
        script.sends.push(Send { steps, ..Send::default() });
    }
    lost_spans
}

fn file_changes(owner: &Owner, store: &dyn Store) -> Vec<FileChange> {
    let payload = store.payload(owner, "file-changes").unwrap_or_default();
    let windows = payload.object().get("windows-data").items();
    let edits =
        windows.into_iter().flat_map(|window| objects(window.get("changes"))).map(|change| {
            let text = |side| {
                pointed_to(change.get(side), owner, "file-changes", store).map(|saved| saved.text)
            };
            let (path, kind) =
                (change.get("path").text().into(), changes::kind(change.get("kind")));
            Edit { path, kind, before: text("before"), after: text("after") }
        });
    changes::net(edits.collect())
}
