//! The record of a call's end. Newer versions write an item for it, and older ones an event.

use std::borrow::Cow;
use std::time::Duration;

use spanwatch_model::{Content, Field, Outcome, Time};

use super::line::Payload;
use crate::agents::codex::read::jobs::KILLED;
use crate::agents::codex::read::nodes::is_nested;
use crate::agents::codex::read::output;
use crate::api::shell::takes_script;
use crate::api::{Sink, tools};
use crate::wire::json::Raw;

#[derive(Default)]
pub struct End<'a> {
    pub record: Record,
    pub id: Cow<'a, str>,
    pub tool: Cow<'a, str>,
    pub namespace: &'static str,
    pub outcome: Option<Outcome>,
    /// When Codex took the call up, which is before any approval.
    pub began: Option<Time>,
    pub ended: Option<Time>,
    /// How long the tool itself ran.
    pub ran: Option<Duration>,
    pub exit_code: Option<i64>,
    /// It is a command that the user typed after `!`.
    pub is_users: bool,
    input: Input<'a>,
    printed: Raw<'a>,
    error: Raw<'a>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Record {
    #[default]
    Item,
    Event,
}

#[derive(Clone, Copy, Default)]
enum Input<'a> {
    #[default]
    None,
    Command(Raw<'a>),
    Changes(Raw<'a>),
    Arguments(Raw<'a>),
}

impl<'a> End<'a> {
    /// None for an item that is no call.
    pub fn of_item(item: &Payload<'a>, event: &Payload<'a>) -> Option<End<'a>> {
        let end = End {
            id: item.id.text(),
            outcome: output::of_status(&item.status.text()),
            began: event.started_at_ms.time(),
            ended: event.completed_at_ms.time(),
            ran: duration(item.duration),
            ..End::default()
        };
        Some(match &*item.kind.text() {
            "CommandExecution" => end.command(item),
            "FileChange" => end.patch(item),
            "McpToolCall" => {
                end.mcp(item.tool, item.arguments, item.result, item.error.get("message"))
            }
            "CollabAgentToolCall" | "DynamicToolCall" => end.dynamic(item),
            "WebSearch" => end.other("web_search", item.query),
            "ImageView" => end.other("view_image", item.path),
            "ImageGeneration" => end.other("image_generation", item.revised_prompt),
            "Extension" => end.extension(item),
            _ => return None,
        })
    }

    /// None for an event that ends no call, or adds nothing to the call's own lines.
    pub fn of_event(kind: &str, event: &Payload<'a>) -> Option<End<'a>> {
        let end = End {
            record: Record::Event,
            id: event.call_id.text(),
            outcome: output::of_status(&event.status.text()),
            ran: duration(event.duration),
            ..End::default()
        };
        let is_in_script = is_nested(&end.id);
        Some(match kind {
            "exec_command_end" => end.command(event),
            "patch_apply_end" => end.patch(event),
            "mcp_tool_call_end" => {
                let (call, result) = (event.invocation.object(), event.result.object());
                end.mcp(
                    call.get("tool"),
                    call.get("arguments"),
                    result.get("Ok"),
                    result.get("Err"),
                )
            }
            "dynamic_tool_call_response" => end.dynamic(event),
            "web_search_end" if is_in_script => end.other("web_search", event.query),
            "view_image_tool_call" if is_in_script => end.other("view_image", event.path),
            "image_generation_end" if is_in_script => {
                end.other("image_generation", event.revised_prompt)
            }
            _ => return None,
        })
    }

    /// The earliest moment at which the call is known to have been under way.
    pub fn start(&self, written: Time) -> Time {
        self.began.unwrap_or(written - self.ran.unwrap_or_default())
    }

    pub fn command_line(&self) -> Cow<'a, str> {
        match self.input {
            Input::Command(command) => output::command_line(command),
            _ => Cow::default(),
        }
    }

    pub fn input(&self, out: &mut Sink<'_>) -> Option<Content> {
        match self.input {
            Input::None => None,
            Input::Command(command) => match command.items()[..] {
                [shell, flag, line] if takes_script(&shell.text(), &flag.text()) => {
                    out.json(Field::Input, line)
                }
                _ => out.json_headed(Field::Input, command, &self.command_line()),
            },
            Input::Changes(changes) => {
                let files = changes.object();
                out.json_headed(Field::Input, changes, &files.0.first()?.0)
            }
            Input::Arguments(arguments) => match tools::headline(arguments.json()?) {
                Some(headline) => out.json_headed(Field::Input, arguments, &headline),
                None => out.json(Field::Input, arguments),
            },
        }
    }

    pub fn diff(&self, out: &mut Sink<'_>) -> Option<Content> {
        match self.input {
            Input::Changes(changes) => tools::diff(changes, out),
            _ => None,
        }
    }

    pub fn printed(&self, out: &mut Sink<'_>) -> Option<Content> {
        match first_text(self.printed).str() {
            Some(headline) => out.json_headed(Field::Output, self.printed, &headline),
            None => out.json(Field::Output, self.printed),
        }
    }

    pub fn error(&self, out: &mut Sink<'_>) -> Option<Content> {
        out.json(Field::Error, self.error)
    }

    fn command(mut self, fields: &Payload<'a>) -> End<'a> {
        self.tool = "exec_command".into();
        self.input = Input::Command(fields.command);
        self.printed = fields.aggregated_output;
        self.exit_code = fields.exit_code.i64();
        self.is_users = fields.source.is("user_shell");
        let had_started = fields.process_id.exists() && self.ran > Some(Duration::ZERO);
        if self.exit_code == Some(KILLED) && had_started {
            self.outcome = self.outcome.max(Some(Outcome::Unfinished));
        } else if output::is_empty_search(fields.command, fields.exit_code, self.printed) {
            self.outcome = Some(Outcome::Completed);
        } else if self.exit_code.is_some_and(|code| code != 0) {
            self.fail();
        }
        self
    }

    fn patch(mut self, fields: &Payload<'a>) -> End<'a> {
        self.tool = "apply_patch".into();
        self.input = Input::Changes(fields.changes);
        if fields.success.bool() == Some(false) {
            self.fail();
        }
        if self.outcome == Some(Outcome::Failed) {
            self.error = fields.stderr;
        }
        self
    }

    fn mcp(
        mut self,
        tool: Raw<'a>,
        arguments: Raw<'a>,
        result: Raw<'a>,
        error: Raw<'a>,
    ) -> End<'a> {
        self.tool = tool.text();
        self.namespace = "mcp";
        self.input = Input::Arguments(arguments);
        self.printed = result;
        if error.exists() {
            self.error = error;
            self.outcome = output::of_item("failed", &error.text());
        } else if result.get("isError").is_true() {
            self.error = first_text(result);
            self.fail();
        }
        self
    }

    /// A tool that the client provides, or one that steers subagents.
    fn dynamic(mut self, fields: &Payload<'a>) -> End<'a> {
        self.tool = fields.tool.text();
        self.input = Input::Arguments(fields.arguments);
        if fields.success.bool() == Some(false) {
            self.error = fields.error;
            self.fail();
        }
        self
    }

    /// Its kind is like `web.search` or `clock.sleep`.
    fn extension(mut self, item: &Payload<'a>) -> End<'a> {
        self.tool = item.subkind.text().replace('.', "_").into();
        self.input = Input::Arguments(item.query);
        self
    }

    fn other(mut self, tool: &'static str, argument: Raw<'a>) -> End<'a> {
        self.tool = tool.into();
        self.input = Input::Arguments(argument);
        self
    }

    /// A refusal stays one.
    fn fail(&mut self) {
        self.outcome = self.outcome.max(Some(Outcome::Failed));
    }
}

fn duration(value: Raw<'_>) -> Option<Duration> {
    let parts = value.object();
    let nanos = Duration::from_nanos(parts.get("nanos").u64().unwrap_or(0));
    Some(Duration::from_secs(parts.get("secs").u64()?).saturating_add(nanos))
}

/// Of an MCP tool's result.
fn first_text(result: Raw<'_>) -> Raw<'_> {
    result.get("content").items().first().map(|part| part.get("text")).unwrap_or_default()
}
