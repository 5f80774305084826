//! What `opencode run --format json` prints: each part of a reply, once it has ended.

use spanwatch_model::{
    About, Cause, Channel, Counted, Dialect, Fact, Field, Hint, Kind, Note, Outcome, Remedy, Role,
    Time,
};

use super::call::Call;
use super::conversation::Conversation;
use super::step::{self, StepError};
use crate::agents::opencode::installation::AGENT;
use crate::api::{Reader, RecordFormat, Sink};
use crate::wire::json::{self, Object};

pub static STREAM: RecordFormat =
    RecordFormat { recognises, reader: |_| Box::<Stream>::default(), can_start_at: None };

static DIALECT: Dialect = Dialect {
    name: "OpenCode run",
    channel: Channel::Stream,
    counts: Counted::all(),
    expects: &[(Channel::Transcript, Field::Prompt, &NO_PROMPT)],
};

static NO_PROMPT: Remedy = Remedy::new(
    Cause::NotExported,
    "`opencode run` prints neither the prompt nor a subagent's work. Its database has both.",
    &[],
);

#[derive(Default)]
struct Stream {
    /// The one that has begun and not finished.
    step: Option<Step>,
}

struct Step {
    message: String,
    texts: u32,
    /// When the model was last seen to write.
    last_output: Option<Time>,
}

fn recognises(record: &Object<'_>) -> bool {
    let has_content = record.has("part") || record.get("type").is("error");
    has_content && record.has("timestamp") && record.get("sessionID").text().starts_with("ses")
}

impl Reader for Stream {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let record: Object<'_> = json::read(json)?;
        let id = record.get("sessionID").text();
        let conversation = Conversation::new(&id, &DIALECT);
        if out.is_new(conversation.session) {
            out.about(conversation.session, About::new(AGENT, &id));
        }
        let at = record.get("timestamp").time();
        match &*record.get("type").text() {
            "error" => self.error(&record, &conversation, out),
            kind => self.part(kind, &record.get("part").object(), at, &conversation, out),
        }
        Ok(())
    }
}

impl Stream {
    fn part(
        &mut self,
        kind: &str,
        part: &Object<'_>,
        at: Option<Time>,
        conversation: &Conversation,
        out: &mut Sink<'_>,
    ) {
        let Some(message) = part.get("messageID").str() else { return out.unknown("event", kind) };
        self.step.take_if(|step| step.message != message);
        let step = self.step.get_or_insert_with(|| Step {
            message: message.to_string(),
            texts: 0,
            last_output: None,
        });
        let request = conversation.mention_request(&message);
        let request = match kind {
            // It is printed with the reply's first token.
            "step_start" => request.starting(at).start_estimated().hint(Hint::DatedByReply),
            "text" | "reasoning" => {
                let field = if kind == "text" { Field::Reply } else { Field::Thinking };
                let text = out.json(field, part.get("text")).map(|text| text.in_slot(step.texts));
                step.texts += 1;
                step.last_output = step.last_output.max(part.get("time").get("end").time());
                request.with(text)
            }
            "tool_use" => {
                let call = Call::of_part(part);
                step.last_output = step.last_output.max(call.start);
                return call.report(&message, conversation, out);
            }
            // It is printed after the step's calls have ended.
            "step_finish" => {
                let end = step.last_output.or(at);
                self.step = None;
                let asks_for_tools = part.get("reason").is(step::FOR_TOOLS);
                request
                    .until(end)
                    .end_estimated()
                    .ended(Outcome::Completed)
                    .used(step::usage(part))
                    .note(Note::StopReason, part.get("reason").str())
                    .hint(asks_for_tools.then_some(Hint::AsksForTools))
            }
            other => return out.unknown("event", other),
        };
        out.fact(conversation.session, request);
    }

    /// Version 1 announces no step that fails before its first token.
    fn error(&mut self, record: &Object<'_>, conversation: &Conversation, out: &mut Sink<'_>) {
        let Some(error) = StepError::of(record.get("error")) else { return };
        let timestamp = record.get("timestamp");
        let request = match self.step.take() {
            Some(step) => conversation.mention_request(&step.message),
            None => {
                let own = conversation.session.and(timestamp.json().unwrap_or_default());
                let request = Fact::new(Kind::Request, &DIALECT, own.as_role(Role::Request));
                request.starting(timestamp.time()).start_estimated()
            }
        };
        let request = request.until(timestamp.time()).ended(error.outcome()).with(error.text(out));
        out.fact(conversation.session, request);
    }
}
