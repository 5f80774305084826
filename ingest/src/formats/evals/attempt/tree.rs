//! States a script's turns, requests, calls and prompts as facts.

use std::time::Duration;

use rustc_hash::FxHashMap;
use spanwatch_model::{
    Channel, Content, Counted, Dialect, Encoding, Evaluation, Fact, Field, Hint, Key, Kind,
    Location, Outcome, Precision, Purpose, Role, Time, Tokens, ToolClass, Usage, WaitReason,
};

use super::clock::{Window, spread};
use super::join::{Call, Place};
use super::spans::ancestors;
use super::{Script, SpanKind, Step, Subject, Text, What};
use crate::api::{Sink, tools};
use crate::storage::bodies::Position;
use crate::transport::files::Saved;
use crate::wire::json::Raw;

static STEPS: Dialect = Dialect {
    name: "eval results",
    channel: Channel::Results,
    counts: Counted::TOOL_CALLS.union(Counted::SUBAGENTS),
    expects: &[],
};
static SPANS: Dialect = Dialect {
    name: "spans in eval results",
    channel: Channel::Spans,
    counts: Counted::all(),
    expects: &[],
};

/// Keeps rows in order that have no time between them.
const TICK: Duration = Duration::from_nanos(1);

struct Teller<'t, 'a> {
    script: &'t Script<'a>,
    windows: &'t [Window],
    evaluation: &'t Evaluation,
    /// The call that each of these steps makes, asks about or ends.
    call_at: FxHashMap<Place, &'t Call<'t>>,
    call_of_span: FxHashMap<usize, &'t Call<'t>>,
    /// Whether the requests' own token counts fit into the attempt's total. Agents differ in what
    /// they count.
    trusts_span_tokens: bool,
    /// The numbers that bodies know the steps' file and the spans' file by.
    sources: [Option<u32>; 2],
}

pub(super) fn tell(
    script: &Script<'_>,
    windows: &[Window],
    calls: &[Call<'_>],
    evaluation: &Evaluation,
    out: &mut Sink<'_>,
) {
    let places =
        |call: &Call<'_>| [Some(call.made), call.asked, call.result.map(|(place, _)| place)];
    let requests = script.spans.iter().filter(|span| span.kind == SpanKind::Model);
    let (counted, total) = (
        requests.fold(Tokens::default(), |sum, s| sum + s.tokens),
        evaluation.attempt.usage.tokens,
    );
    let register = |file: Option<&Saved>| Some(out.inlet().bodies.add_file(file?.path.as_ref()?));
    let teller = Teller {
        call_at: calls
            .iter()
            .flat_map(|call| places(call).into_iter().flatten().map(move |at| (at, call)))
            .collect(),
        call_of_span: calls.iter().filter_map(|call| Some((call.span?, call))).collect(),
        trusts_span_tokens: total.total().is_none()
            || (counted.prompt() <= total.prompt() && counted.output <= total.output),
        sources: [script.steps_file, script.spans_file].map(register),
        script,
        windows,
        evaluation,
    };
    let buffer = script.steps_file.map_or("", |file| &file.text);
    out.within(
        buffer.as_bytes(),
        teller.sources[0].map(|source| Position { source, offset: 0 }),
        |out| {
            let mut turn = Key::new(Role::Turn, "");
            for (send, window) in windows.iter().enumerate() {
                if !teller.is_answer(send) {
                    turn = key(Role::Turn, (send, 0));
                }
                teller.turn(send, turn, out);
                teller.steps(send, turn, out);
                window.spans.clone().for_each(|span| teller.span(span, send, turn, out));
            }
        },
    );
}

fn key(role: Role, (send, step): Place) -> Key {
    Key::new(role, format!("{send}/{step}"))
}

fn span_key(role: Role, index: usize) -> Key {
    Key::new(role, format!("span {index}"))
}

fn content(field: Field, text: Option<Text<'_>>, out: &mut Sink<'_>) -> Option<Content> {
    let Text { value, gap } = text?;
    let content = match value.json() {
        None => return gap.map(|gap| Content::withheld(field, gap)),
        Some(json) if field == Field::Input => {
            tools::input(value.str().as_deref().unwrap_or(json), out)
        }
        Some(_) => out.json(field, value)?,
    };
    match gap {
        Some(gap) => Some(content.cut(gap)),
        None => Some(content),
    }
}

impl Teller<'_, '_> {
    fn state(&self, fact: Fact, record: Raw<'_>, out: &mut Sink<'_>) {
        let files = [self.script.steps_file, self.script.spans_file];
        let location = files.into_iter().zip(self.sources).find_map(|(file, source)| {
            let (json, text) = (record.json()?, &file?.text);
            let offset = json
                .as_ptr()
                .addr()
                .checked_sub(text.as_ptr().addr())
                .filter(|&at| at < text.len())?;
            Some(Location {
                source: source?,
                offset: offset as u64,
                len: json.len() as u32,
                encoding: Encoding::Json,
            })
        });
        out.mention(self.evaluation.attempt.session, fact.read_from(location));
    }

    /// An answer is stored as the message after a send that stopped at a prompt.
    fn is_answer(&self, send: usize) -> bool {
        let Some([before, this]) =
            send.checked_sub(1).and_then(|before| self.script.sends.get(before..=send))
        else {
            return false;
        };
        before.conversation == this.conversation
            && before.steps.iter().any(|s| matches!(s.what, What::Ask { .. }))
    }

    fn outcome(&self, index: usize) -> Outcome {
        let (send, is_last) = (&self.script.sends[index], index + 1 == self.script.sends.len());
        let was_cut_short = is_last && send.steps.is_empty() && self.evaluation.error.is_some();
        send.outcome.unwrap_or(if was_cut_short { Outcome::Failed } else { Outcome::Completed })
    }

    fn turn(&self, index: usize, turn: Key, out: &mut Sink<'_>) {
        let (send, window) = (&self.script.sends[index], &self.windows[index]);
        let (outcome, is_last) = (self.outcome(index), index + 1 == self.script.sends.len());
        let mut fact =
            Fact::new(Kind::Turn, &STEPS, turn).until(window.worked_until).ended(outcome);
        if !self.is_answer(index) {
            fact = fact.starting(window.start).with(content(Field::Prompt, send.message, out));
        }
        let error =
            self.evaluation.error.as_ref().filter(|_| is_last && outcome == Outcome::Failed);
        fact = fact.with(error.map(|error| out.text(Field::Error, error)));
        if !window.measured {
            fact = fact.timed(Precision::Estimated);
        }
        self.state(fact, send.record, out);
    }

    /// When each step of a send happened. Words take the time of the step that they lead up to.
    fn times(&self, send: usize) -> Vec<Time> {
        let (steps, window) = (&self.script.sends[send].steps, &self.windows[send]);
        let measured = steps.iter().enumerate().map(|(index, step)| {
            let span = self
                .call_at
                .get(&(send, index))?
                .span
                .filter(|span| window.spans.contains(span))?;
            let span = &self.script.spans[span];
            Some(if matches!(step.what, What::Result { .. }) { span.end } else { span.start })
        });
        let measured: Vec<Option<Time>> = measured.collect();
        let mut times = spread(&measured, window.start, window.worked_until);
        let mut next = window.worked_until;
        for (index, (time, step)) in times.iter_mut().zip(steps).enumerate().rev() {
            let is_held_up =
                self.call_at.get(&(send, index)).is_some_and(|call| call.asked.is_some());
            match step.what {
                // A call that waits for a person ends its send, and a refusal begins the next.
                What::Call { .. } if is_held_up => *time = next,
                What::Result { .. } if is_held_up && measured[index].is_none() => {
                    *time = window.start + TICK
                }
                What::Call { .. } | What::Result { .. } => next = *time,
                What::Reply | What::Thinking => *time = next,
                _ => {}
            }
        }
        times
    }

    fn steps(&self, send: usize, turn: Key, out: &mut Sink<'_>) {
        let (spans, window) = (&self.script.spans, &self.windows[send]);
        let is_main_request =
            |&span: &usize| spans[span].kind == SpanKind::Model && self.owner(span).is_none();
        let traced: Vec<usize> = window.spans.clone().filter(is_main_request).collect();
        // Without spans, a request is known only by what it said: it began when the last result
        // came.
        let mut inferred: Option<Key> = None;
        let (mut cursor, mut has_asked) = (window.start, false);
        for (index, (step, time)) in
            self.script.sends[send].steps.iter().zip(self.times(send)).enumerate()
        {
            let place = (send, index);
            let speaks = matches!(step.what, What::Reply | What::Thinking);
            let mut request = None;
            if speaks || matches!(step.what, What::Call { .. }) {
                let begun = traced.partition_point(|&span| spans[span].start < time);
                if let Some(&span) = traced.get(begun.saturating_sub(1)) {
                    (request, cursor) =
                        (Some(span_key(Role::Request, span)), cursor.max(spans[span].start));
                } else if inferred.is_none() && (speaks || !has_asked) {
                    (inferred, has_asked) = (Some(key(Role::Request, place)), true);
                    let model = self.evaluation.attempt.model.as_deref().unwrap_or_default();
                    let fact = Fact::new(Kind::Request, &STEPS, key(Role::Request, place))
                        .under(turn)
                        .named(model);
                    let fact = fact.starting(cursor + TICK).until(time).ended(Outcome::Completed);
                    self.state(fact.timed(Precision::Estimated), step.record, out);
                }
                request = request.or(inferred);
            }
            cursor = cursor + TICK + TICK;
            let fact = match (&step.what, request) {
                (What::Reply | What::Thinking, Some(request)) => {
                    let field = if matches!(step.what, What::Reply) {
                        Field::Reply
                    } else {
                        Field::Thinking
                    };
                    let said =
                        content(field, step.text, out).map(|said| said.in_slot(index as u32));
                    Some(Fact::new(Kind::Request, &STEPS, request).under(turn).with(said))
                }
                (What::Call { class, .. }, _) => {
                    cursor = cursor.max(time);
                    self.call(place, step, *class, out)
                        .map(|call| call.under(turn).under(request).starting(time))
                }
                (What::Result { outcome, .. }, _) => {
                    (cursor, inferred) = (cursor.max(time), None);
                    self.result(place, step, *outcome, out).map(|call| call.until(time))
                }
                (What::Ask { .. }, _) => Some(self.wait(place, step, out).under(turn)),
                (What::Error, _) if self.outcome(send) == Outcome::Failed => Some(
                    self.note(place, step, out)
                        .under(turn)
                        .starting(cursor.max(time))
                        .until(cursor.max(time)),
                ),
                _ => Some(self.note(place, step, out).under(turn).starting(cursor).until(cursor)),
            };
            fact.into_iter().for_each(|fact| self.state(fact, step.record, out));
        }
    }

    fn call(
        &self,
        place: Place,
        step: &Step<'_>,
        class: Option<ToolClass>,
        out: &mut Sink<'_>,
    ) -> Option<Fact> {
        let call = self.call_at.get(&place)?;
        let tool = key(Role::Tool, place);
        let mut fact =
            out.tools().named(Fact::new(Kind::Tool, &STEPS, tool).with_id(call.id), call.name);
        if class.is_some() {
            fact = fact.classed(class);
        }
        if call.subagent {
            fact = fact.classed(ToolClass::Subagent);
            let agent = Fact::new(Kind::Subagent, &STEPS, tool.as_role(Role::Agent))
                .under(tool)
                .named(call.name);
            self.state(agent, step.record, out);
        }
        let joined = call.guessed.then_some("by name or order, not by id");
        Some(
            fact.with(content(Field::Input, step.text, out))
                .start_estimated()
                .note("span found", joined),
        )
    }

    fn result(
        &self,
        place: Place,
        step: &Step<'_>,
        outcome: Outcome,
        out: &mut Sink<'_>,
    ) -> Option<Fact> {
        let Some(call) = self.call_at.get(&place) else {
            out.damaged("a tool result has no call");
            return None;
        };
        let fact = Fact::new(Kind::Tool, &STEPS, key(Role::Tool, call.made)).ended(outcome);
        Some(fact.with(content(Field::Output, step.text, out)).end_estimated())
    }

    /// The wait is the gap between this send and the answer.
    fn wait(&self, place: Place, step: &Step<'_>, out: &mut Sink<'_>) -> Fact {
        let (send, call) = (place.0, self.call_at.get(&place));
        let (names_a_tool, options) = match &step.what {
            What::Ask { about, options } => (matches!(about, Subject::Tool(_)), options.as_ref()),
            _ => (false, None),
        };
        let is_question = call.map_or(!names_a_tool, |call| {
            out.tools().class(call.name) == Some(ToolClass::Question)
        });
        let asked = step.text.and_then(|text| out.json(Field::Input, text.value));
        let mut wait = Fact::new(Kind::Wait, &STEPS, key(Role::Wait, place))
            .under(call.map(|call| key(Role::Tool, call.made)))
            .with(asked)
            .note("options", options)
            .asked()
            .waiting_for(if is_question { WaitReason::Question } else { WaitReason::Permission });
        if !self.is_answer(send + 1) {
            return wait.starting(self.windows[send].worked_until);
        }
        // Option ids are the agent's own, so only the call's result says whether the answer was a
        // yes.
        let denied = call.is_some_and(|call| matches!(call.result, Some((_, Outcome::Rejected))));
        wait = wait.ended(if denied { Outcome::Rejected } else { Outcome::Completed });
        let measured = self.windows[send].measured && self.windows[send + 1].measured;
        if !measured {
            wait = wait.timed(Precision::Estimated).hint(Hint::Untimed);
        }
        wait.with(content(Field::Output, self.script.sends[send + 1].message, out))
            .starting(self.windows[send].end)
            .until(self.windows[send + 1].start)
    }

    fn note(&self, place: Place, step: &Step<'_>, out: &mut Sink<'_>) -> Fact {
        // Adapters report harmless warnings as errors too, so one counts as a failure only if its
        // send failed.
        let is_failure =
            matches!(step.what, What::Error) && self.outcome(place.0) == Outcome::Failed;
        let (name, field) = match &step.what {
            What::Note(name) => (&**name, Field::Output),
            What::Compaction => ("compaction", Field::Output),
            _ if is_failure => ("error", Field::Error),
            _ => ("warning", Field::Output),
        };
        Fact::new(Kind::Other, &STEPS, key(Role::Record, place))
            .named(name)
            .with(content(field, step.text, out))
            .ended(if is_failure { Outcome::Failed } else { Outcome::Completed })
            .timed(Precision::Estimated)
            .made_for(if matches!(step.what, What::Compaction) {
                Purpose::Compaction
            } else {
                Purpose::Conversation
            })
    }

    /// Frameworks also nest agent spans as mere wrappers, so a subagent needs a call to vouch for
    /// it.
    fn is_subagent(&self, index: usize) -> bool {
        let spans = &self.script.spans;
        let under_a_call =
            || ancestors(spans, index).any(|above| spans[above].kind == SpanKind::Tool);
        spans[index].kind == SpanKind::Agent
            && (self.call_of_span.contains_key(&index)
                || spans[index].call_id.is_some()
                || under_a_call())
    }

    /// The span of the subagent whose work a span is.
    fn owner(&self, index: usize) -> Option<usize> {
        ancestors(&self.script.spans, index).find(|&above| self.is_subagent(above))
    }

    fn tool_key(&self, span: usize) -> Key {
        self.call_of_span
            .get(&span)
            .map_or(span_key(Role::Tool, span), |call| key(Role::Tool, call.made))
    }

    fn span(&self, index: usize, send: usize, turn: Key, out: &mut Sink<'_>) {
        let spans = &self.script.spans;
        let (span, call, tool) =
            (&spans[index], self.call_of_span.get(&index), self.tool_key(index));
        let owner = self
            .owner(index)
            .filter(|_| call.is_none())
            .map(|owner| self.tool_key(owner).as_role(Role::Agent));
        let outcome = if span.failed { Outcome::Failed } else { Outcome::Completed };
        let timed = |kind, key| {
            Fact::new(kind, &SPANS, key).starting(span.start).until(span.end).ended(outcome)
        };
        let placed = |fact: Fact| fact.named(&span.name).under(owner).under(turn);
        // Steps list all of the main agent's calls, even those that found no span, unless the send
        // lost its steps.
        let is_unlisted = owner.is_some() || self.script.sends[send].steps.is_empty();

        let mut starter = None;
        if self.is_subagent(index) {
            starter = ancestors(spans, index)
                .next()
                .filter(|&up| spans[up].kind == SpanKind::Tool && call.is_none());
            let agent = timed(Kind::Subagent, tool.as_role(Role::Agent));
            self.state(
                placed(agent).under(starter.map_or(tool, |up| self.tool_key(up))),
                span.record,
                out,
            );
        }
        let is_call = span.kind == SpanKind::Tool || (self.is_subagent(index) && starter.is_none());
        let fact = match call {
            _ if span.kind == SpanKind::Model => {
                let usage = self.trusts_span_tokens.then(|| Usage::from(span.tokens));
                placed(timed(Kind::Request, span_key(Role::Request, index))).used(usage)
            }
            Some(call) if call.asked.is_some() => {
                self.state(Fact::new(Kind::Tool, &SPANS, tool).until(span.end), span.record, out);
                timed(Kind::Execution, tool.as_role(Role::Execution)).under(tool)
            }
            Some(_) => timed(Kind::Tool, tool),
            None if is_call && is_unlisted => {
                let id = span.call_id.as_deref().unwrap_or(&span.id);
                let mut fact =
                    out.tools().named(placed(timed(Kind::Tool, tool)).with_id(id), &span.name);
                if fact.class().is_none() && span.kind == SpanKind::Agent {
                    fact = fact.classed(ToolClass::Subagent);
                }
                let input = content(Field::Input, Text::whole(span.input), out);
                fact.with(input).with(content(Field::Output, Text::whole(span.output), out))
            }
            None => return,
        };
        self.state(fact, span.record, out);
    }
}
