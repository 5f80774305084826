//! What is new in one exchange with a model. Every request repeats the history, so only its end is
//! read.

use rustc_hash::FxHashMap;
use serde_json::Value;
use spanwatch_model::{
    Channel, Content, Dialect, Fact, Field, Handover, Hint, Key, Observation, Outcome, Remedy,
    Role, Time,
};

use super::messages::{Message, Part, Speaker, without_blocks};
use super::pauses::Seen;
use super::values::text;
use super::{dialect, pauses};
use crate::api::{Sink, tools};

pub static MESSAGES: Dialect = dialect("GenAI model messages", Channel::Messages);

/// How far back results are looked for, in case a request's own were not its last messages.
const RECENT_MESSAGES: usize = 32;
/// How frameworks begin the text that they send in the user's name.
const INJECTED: [&str; 2] = ["For context:", "Observation:"];

/// Why a producer's inputs and outputs are missing when they are.
#[derive(Clone, Copy)]
pub struct Hidden {
    pub input: &'static Remedy,
    pub output: &'static Remedy,
}

/// What went into a request or an agent, and what came out. Either is empty if it was withheld.
pub struct Exchange<'a> {
    pub input: &'a [Message],
    pub output: &'a [Message],
    pub trace: Key,
    pub process: Key,
    pub hidden: Hidden,
    pub start: Option<Time>,
    pub end: Option<Time>,
}

impl Hidden {
    pub const fn both(remedy: &'static Remedy) -> Hidden {
        Hidden { input: remedy, output: remedy }
    }
}

impl Exchange<'_> {
    /// Adds the prompt and the reply to a request's fact, and emits the calls and results that it
    /// carries. `key` is the request's, in [`Role::Request`].
    pub fn of_request(&self, key: Key, request: Fact, out: &mut Sink<'_>) -> Fact {
        let mut request = self.prompted(request.also(key).also(key.as_role(Role::Record)), out);
        if !self.resumes() {
            let system = self.input.iter().filter(|message| message.speaker == Speaker::System);
            let mut texts: Vec<String> = system.filter_map(|message| message.text()?).collect();
            texts.dedup();
            request = request
                .with((!texts.is_empty()).then(|| out.text(Field::System, &texts.join("\n\n"))));
        }
        let messages: Vec<&Message> = self.input.iter().chain(self.output).collect();
        let (last_reply, _) = last_reply(self.input);
        let recent = recent(&messages[..self.input.len()]).min(last_reply);
        let mut calls = Calls::new(self, &messages[..recent], self.start);
        for (position, message) in messages.iter().enumerate().skip(recent) {
            let asker = (position >= self.input.len()).then_some(key);
            calls.read(
                message,
                asker,
                (position >= last_reply).then(|| key.as_role(Role::Record)),
                out,
            );
        }
        self.hand_over(out);
        let reply = self.reply(request.outcome(), out);
        request
            .with(reply)
            .hint(self.output.iter().any(Message::has_calls).then_some(Hint::AsksForTools))
    }

    /// An agent repeats its requests' messages, but is the only one to see a pause, or the results
    /// of its last calls.
    pub fn of_agent(&self, agent: Fact, out: &mut Sink<'_>) -> Fact {
        let messages: Vec<&Message> = self.input.iter().chain(self.output).collect();
        let recent = recent(&messages);
        let mut calls = Calls { needs_id: true, ..Calls::new(self, &messages[..recent], self.end) };
        messages[recent..].iter().for_each(|message| calls.read(message, None, None, out));
        self.prompted(agent, out)
    }

    fn prompted(&self, node: Fact, out: &mut Sink<'_>) -> Fact {
        let tail = &self.input[last_reply(self.input).1..];

        let withheld = Content::withheld(Field::Prompt, self.hidden.input);
        match tail.iter().rev().find_map(prompt) {
            Some(Some(text)) => node.with([out.text(Field::Prompt, &text)]),
            Some(None) => node.with([withheld]),
            None if self.input.iter().all(|message| message.speaker == Speaker::System) => {
                node.with([withheld])
            }
            None => node.hint(self.resumes().then_some(Hint::Resumes)),
        }
    }

    /// Whether the input ends with results or an answer, and holds no new prompt.
    fn resumes(&self) -> bool {
        let tail = &self.input[last_reply(self.input).1..];
        if tail.iter().any(|message| prompt(message).is_some()) {
            return false;
        }
        let mut parts = tail.iter().flat_map(|message| &message.parts);
        parts.any(|part| !matches!(part, Part::Text(_)))
    }

    fn reply(&self, outcome: Option<Outcome>, out: &mut Sink<'_>) -> Vec<Content> {
        let parts = || self.output.iter().flat_map(|message| &message.parts);
        let texts: Vec<Option<String>> = self.output.iter().filter_map(Message::text).collect();
        let visible: Vec<&str> = texts.iter().flatten().map(String::as_str).collect();
        let shows_calls = parts().any(|part| matches!(part, Part::Call { arguments: Some(_), .. }));
        let reply = match outcome {
            _ if !visible.is_empty() || (texts.is_empty() && shows_calls) => {
                Some(out.text(Field::Reply, &visible.join("\n")))
            }
            None | Some(Outcome::Failed) => None,
            Some(_) => Some(Content::withheld(Field::Reply, self.hidden.output)),
        };
        let thoughts = parts().filter_map(|part| {
            if let Part::Thinking(text) = part { Some(text.as_str()) } else { None }
        });
        let thinking = thoughts.collect::<Vec<_>>().join("\n");
        reply
            .into_iter()
            .chain((!thinking.trim().is_empty()).then(|| out.text(Field::Thinking, &thinking)))
            .collect()
    }

    /// With no session id, a trace continues the one whose last reply its history ends with.
    fn hand_over(&self, out: &mut Sink<'_>) {
        let (from, to) = last_reply(self.input);
        if let Some((mark, at)) =
            self.mark(&self.input[..from], &self.input[from..to]).zip(self.start)
        {
            out.observe(self.trace, Observation::Handover(Handover::TakesUp { mark, at }));
        }
        if let Some((mark, from)) = self.mark(self.input, self.output).zip(self.start) {
            out.observe(
                self.trace,
                Observation::Handover(Handover::Leaves { mark, from, until: Time::MAX }),
            );
        }
    }

    /// Only what every framework sends back unchanged: the user's words, and the reply's call ids
    /// or else its text.
    fn mark(&self, history: &[Message], reply: &[Message]) -> Option<Key> {
        let calls = reply.iter().flat_map(|message| &message.parts).filter_map(|part| match part {
            Part::Call { id, name, .. } => Some(format!("{id} {name}")),
            _ => None,
        });
        let mut said: String = calls.collect();
        if said.is_empty() {
            said = reply.iter().filter_map(|message| message.text()?).collect();
        }
        let asked = history.iter().filter_map(|message| prompt(message)?);
        let history = asked.fold(self.process, |mark, text| mark.and(text.trim()));
        (!said.trim().is_empty()).then(|| history.and(said.trim()))
    }
}

/// The text of a message that a person may have written.
fn prompt(message: &Message) -> Option<Option<String>> {
    let is_injected = |text: &String| INJECTED.iter().any(|start| text.starts_with(start));
    Some(message)
        .filter(|message| message.speaker == Speaker::User)?
        .text()
        .filter(|text| !text.iter().any(is_injected))
}

/// Where the model's last reply begins and ends. A reply can be several messages.
fn last_reply(messages: &[Message]) -> (usize, usize) {
    let is_reply = |message: &Message| message.speaker == Speaker::Assistant;
    let end = messages.iter().rposition(is_reply).map_or(0, |last| last + 1);
    (
        messages[..end]
            .iter()
            .rposition(|message| !is_reply(message))
            .map_or(0, |before| before + 1),
        end,
    )
}

/// Where the latest messages since the last prompt begin.
fn recent(messages: &[&Message]) -> usize {
    let prompted = messages.iter().rposition(|message| prompt(message).is_some()).unwrap_or(0);
    prompted.max(messages.len().saturating_sub(RECENT_MESSAGES))
}

/// Emits the calls, results and approvals of consecutive messages.
struct Calls<'a> {
    exchange: &'a Exchange<'a>,
    /// A call with no id is known by how many of its name came before it, which only a whole
    /// history tells.
    needs_id: bool,
    seen: FxHashMap<&'a str, u32>,
    /// When these messages were seen.
    at: Option<Time>,
    /// Stands for the trace and the latest prompt, so that the requests which repeat a history
    /// share its sightings.
    history: Key,
    unanswered: Vec<(&'a str, Seen<'a>)>,
    /// By id, the latest call.
    latest: FxHashMap<&'a str, Seen<'a>>,
    approvals: FxHashMap<&'a str, &'a str>,
}

impl<'a> Calls<'a> {
    fn new(exchange: &'a Exchange<'a>, earlier: &[&'a Message], at: Option<Time>) -> Calls<'a> {
        let mut seen = FxHashMap::default();
        for part in earlier.iter().flat_map(|message| &message.parts) {
            if let Part::Call { name, .. } = part {
                *seen.entry(name.as_str()).or_default() += 1;
            }
        }
        let asked =
            exchange.input.iter().rev().find_map(|message| prompt(message)?).unwrap_or_default();
        let history = exchange.trace.as_role(Role::Record).and(asked);
        let (unanswered, latest, approvals) = Default::default();
        Calls { exchange, needs_id: false, seen, at, history, unanswered, latest, approvals }
    }

    /// `asker` is the request whose reply this is, and `carrier` the one that its results were new
    /// to.
    fn read(
        &mut self,
        message: &'a Message,
        asker: Option<Key>,
        carrier: Option<Key>,
        out: &mut Sink<'_>,
    ) {
        let Exchange { trace, hidden, start, end, .. } = *self.exchange;
        for part in &message.parts {
            match part {
                // An attribute limit can leave a call with neither id nor name.
                Part::Call { id, name, .. }
                    if id.is_empty() && (self.needs_id || name.is_empty()) => {}
                Part::Call { id, name, arguments } => {
                    let call = self.see_call(id, name, arguments, carrier).call(&MESSAGES);
                    let call = out
                        .tools()
                        .named(call, name)
                        .with([input(arguments.as_ref(), hidden, out)])
                        .under(trace);
                    match asker {
                        Some(asker) => {
                            out.fact(trace, call.under(asker).starting(end).start_estimated())
                        }
                        None => out.mention(trace, call),
                    }
                }
                Part::Result { id, name, value, failed } => {
                    let Some(seen) = self.call_of_result(id, name) else { continue };
                    if value.as_ref().is_some_and(pauses::asks_for_approval) {
                        continue;
                    }
                    let outcome = match value {
                        Some(value) if pauses::is_refusal(value) => Outcome::Rejected,
                        _ if *failed => Outcome::Failed,
                        _ => Outcome::Completed,
                    };
                    let call = seen
                        .call(&MESSAGES)
                        .under(trace)
                        .under(carrier)
                        .until(carrier.and(start))
                        .ended(outcome);
                    let call = call.with([output(value.as_ref(), hidden, out)]).end_estimated();
                    out.mention(trace, call);
                }
                Part::ApprovalRequest { approval, call } => {
                    self.approvals.insert(approval, call);
                    out.fact(trace, self.call_with_id(call).question(&MESSAGES).starting(end));
                }
                Part::ApprovalResponse { approval, approved } => {
                    if let Some(call) = self.approvals.get(approval.as_str()) {
                        self.call_with_id(call).answer(&MESSAGES, *approved, start, trace, out);
                    }
                }
                _ => {}
            }
        }
    }

    /// `request` is the one that this call is new to, in its input or its reply.
    fn see_call(
        &mut self,
        id: &'a str,
        name: &'a str,
        arguments: &Option<Value>,
        request: Option<Key>,
    ) -> Seen<'a> {
        let count = self.seen.entry(name).or_default();
        *count += 1;
        let scope = match id {
            "" => Key::new(Role::Tool, name),
            _ => request.unwrap_or(self.history).and(id).and(name),
        };
        let key =
            scope.and(count.to_le_bytes()).and(arguments.as_ref().map(text).unwrap_or_default());
        let seen = Seen { key, id, at: self.at };
        self.unanswered.push((name, seen));
        self.latest.insert(id, seen);
        seen
    }

    fn call_with_id(&self, id: &'a str) -> Seen<'a> {
        self.latest.get(id).copied().unwrap_or(Seen { key: self.history.and(id), id, at: self.at })
    }

    /// None for the result of a call that these messages do not hold.
    fn call_of_result(&mut self, id: &str, name: &str) -> Option<Seen<'a>> {
        let position = match id {
            "" => self.unanswered.iter().position(|(called, _)| name.is_empty() || *called == name),
            _ => self.unanswered.iter().rposition(|(_, call)| call.id == id),
        };
        position.map(|position| self.unanswered.remove(position).1)
    }
}

/// A call's input, in one spelling whatever the producer's spacing, so that equal inputs have equal
/// hashes.
pub fn input(arguments: Option<&Value>, hidden: Hidden, out: &mut Sink<'_>) -> Content {
    match arguments {
        Some(arguments) => tools::input(&text(arguments), out),
        None => Content::withheld(Field::Input, hidden.input),
    }
}

pub fn output(result: Option<&Value>, hidden: Hidden, out: &mut Sink<'_>) -> Content {
    match result {
        Some(result) => out.text(Field::Output, &without_blocks(result)),
        None => Content::withheld(Field::Output, hidden.output),
    }
}
