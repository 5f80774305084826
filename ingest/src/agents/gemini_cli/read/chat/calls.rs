//! The calls in a reply. Each is written as `scheduled`, and again once all of them have ended.

use spanwatch_model::{
    Fact, Field, Hint, Key, Kind, Note, Outcome, Role, Time, ToolClass, WaitReason,
};

use super::replies::{Entry, Reply};
use super::{Chat, DIALECT};
use crate::agents::gemini_cli::read::home;
use crate::agents::gemini_cli::read::nodes::NO_ANSWERS;
use crate::agents::gemini_cli::read::results::{self, ShellOutput, SubagentReport};
use crate::api::{Sink, tools};
use crate::formats::session_file::asked_about;
use crate::wire::json::{Object, Raw};

impl Chat {
    pub(super) fn calls(
        &mut self,
        calls: &[Raw<'_>],
        request: Option<Key>,
        message: &Object<'_>,
        out: &mut Sink<'_>,
    ) {
        let record = self.key(Role::Record, &message.get("id").text());
        let listed_in = Reply { record, request, at: message.get("timestamp").time() };
        self.replies.note(listed_in);
        for (index, listed) in calls.iter().enumerate() {
            let listed = listed.object();
            let id = listed.get("id").text();
            let entry = Entry {
                place: record.and(index.to_le_bytes()),
                written: listed.get("timestamp").time(),
                has_ended: matches!(
                    &*listed.get("status").text(),
                    "success" | "error" | "cancelled"
                ),
            };
            let reply = self.replies.asker(&entry, listed_in);
            let asked_at = reply.at;
            let key = self.call_ids.begin(&id, reply.record.and(index.to_le_bytes()), reply.record);
            let input = listed.get("args").json().map(|json| tools::input(json, out).at(asked_at));
            let call = Fact::new(Kind::Tool, &DIALECT, key)
                .with_id(&id)
                .under(reply.request)
                .under(self.parent())
                .starting(asked_at)
                .with(input);
            let call = out.tools().named(call, &listed.get("name").text());
            let call = tools::with_tasks(call, listed.get("args").json());
            let mut call = self.with_parts(call, &listed, out);
            if entry.has_ended {
                self.call_ids.end(&id);
                call = self.ended(call, &listed, out);
                // They all have the end of the slowest.
                if calls.len() > 1 {
                    call = call.end_estimated();
                }
            }
            out.fact(self.session, call);
        }
    }

    /// Adds what a call of its class has under it.
    fn with_parts(&self, call: Fact, listed: &Object<'_>, out: &mut Sink<'_>) -> Fact {
        let key = call.key();
        // Older versions have a tool for each kind of subagent, so the class does not matter.
        if let Some(id) = listed.get("agentId").str() {
            let subagent = Fact::new(Kind::Subagent, &DIALECT, Key::new(Role::Agent, &*id))
                .with_id(&id)
                .under(key)
                .named(listed.get("args").get("agent_name").text());
            out.mention(self.session, subagent);
            self.follow_subagents(out);
        }
        match call.class() {
            // The call names its subagent only when it ends. Until then, the task joins them.
            Some(ToolClass::Subagent) => {
                self.follow_subagents(out);
                call.with(out.json(Field::Prompt, listed.get("args").get("prompt")))
            }
            // With arguments that are not valid, nobody was asked.
            Some(ToolClass::Question) if !listed.get("status").is("error") => {
                let question = asked_about(key, WaitReason::Question, &DIALECT)
                    .starting(call.start())
                    .note(Note::Unanswerable, Some(NO_ANSWERS));
                out.fact(self.session, question);
                call
            }
            Some(ToolClass::FileRead | ToolClass::Search | ToolClass::Todo) => call,
            _ => call.hint(Hint::MayHaveWaited),
        }
    }

    fn follow_subagents(&self, out: &mut Sink<'_>) {
        if let Some(path) = &self.origin.path
            && let Some(folder) = home::subagents_folder(path, &self.id)
        {
            out.follow(folder);
        }
    }

    fn ended(&mut self, mut call: Fact, listed: &Object<'_>, out: &mut Sink<'_>) -> Fact {
        let at = listed.get("timestamp").time();
        self.latest = self.latest.max(at);
        let response = response(listed.get("result"));
        let error = response.get("error").text();
        let mut outcome = match &*listed.get("status").text() {
            "success" => Outcome::Completed,
            _ if results::is_denial(&error) => {
                self.deny(&call, at, out);
                Outcome::Rejected
            }
            _ if results::is_block(&error) => Outcome::Rejected,
            "cancelled" => Outcome::Unfinished,
            _ => Outcome::Failed,
        };
        let output = response.get("output");
        let output = match output.str() {
            Some(text) if call.class() == Some(ToolClass::Shell) => {
                let shell = ShellOutput::of(&text);
                outcome = outcome.max(shell.outcome(&listed.get("args").get("command").text()));
                call = call.note("exit code", shell.exit_code.map(|code| code.to_string()));
                Some(out.text(Field::Output, shell.printed))
            }
            Some(text) => {
                if let Some(report) = SubagentReport::of(&text) {
                    outcome = outcome.max(report.outcome);
                    Some(out.text(Field::Output, &report.text))
                } else if results::unwrapped(&text).len() < text.len() {
                    Some(out.text(Field::Output, results::unwrapped(&text)))
                } else {
                    out.json(Field::Output, output)
                }
            }
            None => out.json(Field::Output, output),
        };
        if call.class() == Some(ToolClass::FileEdit) {
            call = call.with(tools::diff(listed.get("resultDisplay").get("fileDiff"), out));
        }
        call.until(at)
            .ended(outcome)
            .with(output.map(|output| output.at(at)))
            .with(out.json(Field::Error, response.get("error")))
    }

    /// A denial is the only sign in the file that a dialog was up.
    fn deny(&self, call: &Fact, at: Option<Time>, out: &mut Sink<'_>) {
        let wait = asked_about(call.key(), WaitReason::Permission, &DIALECT)
            .starting(call.start())
            .start_estimated()
            .until(at);
        out.mention(self.session, wait.ended(Outcome::Rejected));
    }
}

fn response(result: Raw<'_>) -> Object<'_> {
    let mut responses = result.items().into_iter().map(|part| part.get("functionResponse"));
    responses.find(|response| response.exists()).unwrap_or_default().get("response").object()
}
