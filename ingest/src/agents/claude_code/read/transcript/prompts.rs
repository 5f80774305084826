//! What the model is told: prompts, commands, subagents' tasks and background tasks' reports.

use spanwatch_model::{Author, Content, Effect, Fact, Field, Hint, Key, Kind, Observation, Role};

use super::line::{Attachment, DIALECT, Line, is_from_an_agent};
use crate::agents::claude_code::read::message::{Context, Message};
use crate::agents::claude_code::read::nodes::{is_subagents_id, key_of, task_outcome};
use crate::api::Sink;
use crate::wire::json::Blocks;

/// Names each command's turn by its `promptId`, which is all that a command has. A fork stamps the
/// id of its first prompt on the commands that it copies, so the first id of a file is held back
/// until it proves to be the command's own.
#[derive(Default)]
pub struct CommandIds {
    first: Option<String>,
    held: Option<Fact>,
}

impl CommandIds {
    /// Takes note of a line that opened a turn.
    pub fn opened(
        &mut self,
        turn: Key,
        line: &Line<'_>,
        author: Author,
        session: Key,
        out: &mut Sink<'_>,
    ) {
        let Some(id) = line.prompt_id.str() else { return };
        let named = (author == Author::Command && !line.turn_prompt_id.exists()).then(|| {
            Fact::new(Kind::Turn, &DIALECT, turn).also(Key::new(Role::Turn, &*id)).with_id(&id)
        });
        match &self.first {
            None => {
                self.first = Some(id.into_owned());
                self.held = named;
            }
            Some(first) if *first == id => self.held = None,
            Some(_) => {
                self.release(session, out);
                if let Some(named) = named {
                    out.mention(session, named);
                }
            }
        }
    }

    /// For a line that no fork copies.
    pub fn release(&mut self, session: Key, out: &mut Sink<'_>) {
        if let Some(named) = self.held.take() {
            out.mention(session, named);
        }
    }
}

/// Returns the key of the turn that a line opens.
pub fn open_turn(
    line: &Line<'_>,
    key: Key,
    author: Author,
    context: Context,
    out: &mut Sink<'_>,
) -> Key {
    // A fork rewrites `promptId` on the lines that it copies, so only `turnPromptId` can be trusted
    // to name a turn.
    let id = line.turn_prompt_id.str();
    let is_copy = id.is_some() && line.prompt_id.exists() && line.prompt_id.str() != id;
    let prompt = match author {
        Author::Command => out.text(Field::Prompt, &command_line(&line.message.first_text())),
        Author::Agent => report(&line.message.first_text(), context, out),
        Author::Person => line.message.prompt(out),
    };
    let turn_key = key.as_role(Role::Turn);
    let turn = Fact::new(Kind::Turn, &DIALECT, turn_key)
        .also(key)
        .also(id.as_ref().map(|id| Key::new(Role::Turn, id.as_bytes())))
        .with_id(id.unwrap_or_default())
        .starting(context.at)
        .with([prompt.at(context.at)])
        .written_by(author)
        .causing(ended_shell(&line.message, author))
        .timed(context.precision)
        .hint(is_copy.then_some(Hint::Copied));
    out.fact(context.session, turn);
    if author == Author::Person
        && let Some(point) = key_of(Role::Record, line.parent_uuid)
        && let Some(at) = context.at
    {
        out.observe(context.session, Observation::Continues { point, at });
    }
    turn_key
}

pub fn task(line: &Line<'_>, agent: Key, context: Context, out: &mut Sink<'_>) {
    if line.message.first_text() == "Warmup" {
        return;
    }
    // A subagent can be given more tasks, which add up.
    let slot = context.at.map_or(0, |at| (at.millis() / 100) as u32);
    let task = line.message.prompt(out).at(context.at).in_slot(slot);
    out.fact(context.session, Fact::new(Kind::Subagent, &DIALECT, agent).with([task]));
}

/// A prompt that was typed, or a report that came, while a turn was running.
pub fn queued(queued: &Attachment<'_>, line: Key, context: Context, out: &mut Sink<'_>) {
    // A subagent is reminded of the user's prompt in this way.
    if queued.is_meta.is_true() {
        return;
    }
    let message =
        Message { content: queued.prompt.read().unwrap_or(Blocks::None), ..Message::default() };
    let text = message.first_text();
    let is_report =
        is_from_an_agent(&text, queued.origin) || queued.command_mode.is("task-notification");
    let (author, content) = if is_report {
        (Author::Agent, report(&text, context, out))
    } else {
        (Author::Person, message.prompt(out))
    };
    let key = key_of(Role::Record, queued.source_uuid).unwrap_or(line);
    let prompt = Fact::new(Kind::Prompt, &DIALECT, key)
        .under(context.parent)
        .starting(context.at)
        .until(context.at)
        .with([content.at(context.at)])
        .written_by(author)
        .causing(ended_shell(&message, author));
    out.fact(context.session, prompt);
}

/// A background task's report, which also says that its subagent has ended.
fn report(text: &str, context: Context, out: &mut Sink<'_>) -> Content {
    if let Some(task) = tag(text, "task-id")
        && is_subagents_id(task)
        && let Some(status) = tag(text, "status")
    {
        let agent = Fact::new(Kind::Subagent, &DIALECT, Key::new(Role::Agent, task))
            .hint(Hint::MaybeWarmUp)
            .until(context.at)
            .end_estimated()
            .ended(task_outcome(status));
        out.mention(context.session, agent);
    }
    out.text_headed(Field::Prompt, text, tag(text, "summary").unwrap_or(text))
}

fn ended_shell(message: &Message<'_>, author: Author) -> Option<Effect> {
    if author != Author::Agent {
        return None;
    }
    let report = message.first_text();
    let id = tag(&report, "task-id").filter(|id| !is_subagents_id(id))?;
    let status = tag(&report, "status")?;
    if status == "running" { None } else { Some(Effect::EndsShell { id: id.into() }) }
}

/// A slash or shell command as it was typed.
pub fn command_line(text: &str) -> String {
    if let Some(command) = tag(text, "bash-input") {
        return format!("! {command}");
    }
    let name = tag(text, "command-name").unwrap_or(text);
    let arguments = tag(text, "command-args").unwrap_or_default();
    format!("{name} {arguments}").trim_end().to_owned()
}

fn tag<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{name}>"))?.1.split_once(&format!("</{name}>"))?.0)
}
