//! Tool calls, and the questions that one of the tools asks.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
use spanwatch_model::{Effect, Fact, Field, Key, Kind, Outcome, ToolClass, WaitReason};

use super::event::Event;
use crate::agents::copilot_cli::read::answers;
use crate::agents::copilot_cli::read::shell_output::ShellOutput;
use crate::api::{Sink, tools};
use crate::formats::run::{CallIds, Unseen};
use crate::formats::session_file::asked_about;
use crate::wire::json::Raw;

#[derive(Default)]
pub struct Calls {
    ids: CallIds,
    /// The commands that run, since what an exit code means depends on them.
    commands: FxHashMap<Key, String>,
    /// The edits that run. Other calls have a `detailedContent` too, which changes nothing.
    edits: FxHashSet<Key>,
}

impl Calls {
    pub fn new(unseen: Unseen) -> Calls {
        Calls { ids: CallIds::new(unseen), ..Calls::default() }
    }

    /// The call that has this id now.
    pub fn key(&self, id: &str) -> Key {
        self.ids.running(id).unwrap_or_else(|| self.ids.latest(id))
    }

    pub fn end(&mut self, id: &str) -> Key {
        self.ids.end(id)
    }

    pub fn ask_for(
        &mut self,
        asked_for: &[Raw<'_>],
        request: Key,
        event: &Event<'_>,
        out: &mut Sink<'_>,
    ) {
        for (index, listed) in asked_for.iter().enumerate() {
            let listed = listed.object();
            let id = listed.get("toolCallId").text();
            let key = self.ids.begin(&id, event.key.and(index.to_le_bytes()), request);
            let call = event.node(Kind::Tool, key).with_id(&id).under(request);
            let call = described(call, listed.get("name"), listed.get("arguments"), event, out);
            out.fact(event.session, call);
        }
    }

    /// This comes before any wait for a permission.
    pub fn start(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let id = event.get("toolCallId").text();
        // A command that the user runs with `!` is in no reply.
        let key =
            self.ids.running(&id).unwrap_or_else(|| self.ids.begin(&id, event.key, event.key));
        let arguments = event.get("arguments");
        let call = event.node(Kind::Tool, key).with_id(&id);
        let mut call = described(call, event.get("toolName"), arguments, event, out);
        if event.get("mcpServerName").exists() {
            call = call.classed(ToolClass::Mcp);
        }
        match call.class() {
            Some(ToolClass::Shell) => {
                self.commands.insert(key, arguments.get("command").text().into_owned());
            }
            Some(ToolClass::FileEdit) => {
                self.edits.insert(key);
            }
            Some(ToolClass::Question) => {
                let question =
                    asked_about(key, WaitReason::Question, event.dialect).starting(event.at);
                out.fact(event.session, question);
            }
            _ => {}
        }
        out.fact(event.session, call);
    }

    pub fn answer(&self, event: &Event<'_>, out: &mut Sink<'_>) {
        if !event.get("response").get("responseKind").is("ask_user") {
            return;
        }
        let call = self.key(&event.get("toolCallId").text());
        let question = asked_about(call, WaitReason::Question, event.dialect);
        out.fact(event.session, question.until(event.at).ended(Outcome::Completed));
    }

    pub fn complete(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let id = event.get("toolCallId").text();
        let key = self.ids.end(&id);
        let error = event.get("error").object();
        let mut outcome = match &*error.get("code").text() {
            "denied" | "rejected" => Outcome::Rejected,
            "cancelled" => Outcome::Unfinished,
            _ if event.get("success").bool() == Some(false) => Outcome::Failed,
            _ => Outcome::Completed,
        };
        let mut call = event.node(Kind::Tool, key).with_id(&id).until(event.at);

        if let Some(answers) = answers::in_denial(&error.get("message").text()) {
            let question = asked_about(key, WaitReason::Question, event.dialect).until(event.at);
            out.fact(event.session, question.ended(Outcome::Completed));
            let output = out.text(Field::Output, answers).at(Some(event.at));
            out.fact(event.session, call.ended(Outcome::Completed).with([output]));
            return;
        }
        if self.edits.remove(&key) {
            call = call.with(tools::diff(event.get("result").get("detailedContent"), out));
        }
        let result = event.get("result").get("content");
        let output = if let Some(command) = self.commands.remove(&key)
            && let Some(text) = result.str()
        {
            let mut shell = ShellOutput::of(&text);
            shell.exit_code = event.get("shellExecution").get("exitCode").i64().or(shell.exit_code);
            outcome = outcome.max(shell.outcome(&command));
            call = call.note("exit code", shell.exit_code.map(|code| code.to_string()));
            call = call
                .causing(shell.background_shell().map(|id| Effect::StartsShell { id: id.into() }));
            Some(out.text(Field::Output, shell.printed))
        } else {
            out.json(Field::Output, result)
        };
        let output = output.map(|output| output.at(Some(event.at)));
        let error = out.json(Field::Error, error.get("message"));
        out.fact(event.session, call.ended(outcome).with(output).with(error));
    }
}

fn described(
    call: Fact,
    name: Raw<'_>,
    arguments: Raw<'_>,
    event: &Event<'_>,
    out: &mut Sink<'_>,
) -> Fact {
    // A patch is passed as plain text.
    let arguments = arguments.str().or(arguments.json().map(Cow::Borrowed));
    let input = arguments.as_ref().map(|text| tools::input(text, out).at(Some(event.at)));
    let call = out.tools().named(call, &name.text()).starting(event.at).with(input);
    tools::with_tasks(call, arguments.as_deref())
}
