//! Tool calls. The model's call and its output are response items, and most calls also leave an
//! item with true times. A call that a script made leaves only the item.

use std::time::Duration;

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use spanwatch_model::{Content, Fact, Field, Key, Kind, Outcome, Precision, Role, Time, ToolClass};

use super::context::{Context, DIALECT};
use super::line::{Item, Part, Payload, parts, texts};
use crate::agents::codex::read::nodes::{SCRIPT, classed, headline, is_nested, question, wait};
use crate::agents::codex::read::output;
use crate::api::Sink;
use crate::formats::run::{CallIds, Unseen};
use crate::wire::json::{Raw, decode_string_start};

/// Starting a command takes less than this, and a person takes more.
const SHORTEST_ANSWER: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Calls {
    pub approvals: Approvals,
    ids: CallIds,
    /// Those of this turn that have no output yet.
    open: FxHashMap<Key, Open>,
    latest_script: Option<Script>,
}

/// What a call's output says.
pub struct Answer {
    pub call: Key,
    pub outcome: Outcome,
    pub started_thread: Option<String>,
}

/// Which commands a person is asked about.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Approvals {
    Nobody,
    #[default]
    Escalated,
    Any,
}

#[derive(Clone, Copy)]
struct Script {
    key: Key,
    sandbox: Sandbox,
}

/// Where a call asks to run.
#[derive(Clone, Copy, Default, PartialEq)]
enum Sandbox {
    #[default]
    Inside,
    Outside,
}

#[derive(Default)]
struct Open {
    name: CompactString,
    sandbox: Sandbox,
    /// Its item has said how it ended.
    ended: bool,
    has_output: bool,
}

impl Approvals {
    pub fn of(turn_context: &Payload<'_>) -> Approvals {
        if turn_context.approvals_reviewer.str().is_some_and(|reviewer| reviewer != "user") {
            return Approvals::Nobody;
        }
        match &*turn_context.approval_policy.text() {
            "never" => Approvals::Nobody,
            "untrusted" => Approvals::Any,
            _ => Approvals::Escalated,
        }
    }

    fn may_ask_about(self, item: &Item<'_>, sandbox: Sandbox) -> bool {
        let declined = item.status.is("declined");
        match self {
            Approvals::Nobody => false,
            Approvals::Escalated => {
                declined || (item.duration.exists() && sandbox == Sandbox::Outside)
            }
            Approvals::Any => declined || item.duration.exists(),
        }
    }
}

impl Calls {
    pub fn new(unseen: Unseen) -> Calls {
        Calls { ids: CallIds::new(unseen), ..Calls::default() }
    }

    pub fn begin_turn(&mut self) {
        self.open.clear();
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    /// The call that an event means. One can come after the call's output.
    pub fn key_of(&self, id: &str) -> Key {
        self.ids.running(id).unwrap_or_else(|| self.ids.latest(id))
    }

    pub fn asked(
        &mut self,
        payload: &Payload<'_>,
        line: &str,
        request: Key,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        let kind = payload.kind.text();
        let name = payload.name.str().unwrap_or(kind.trim_end_matches("_call").into());
        let made_up = || format!("{name}@{}", out.offset()).into();
        let id = payload.call_id.or(payload.id).str().unwrap_or_else(made_up);
        // The provider runs some calls itself, such as a web search. No output follows those.
        let is_local = payload.call_id.exists();
        let key = if is_local {
            self.ids.begin(&id, Key::new(Role::Tool, line), request)
        } else {
            Key::new(Role::Tool, &*id)
        };
        let arguments = payload.arguments.or(payload.input).or(payload.action);
        let mut call = call(key, &id, &name, &payload.namespace.text(), out)
            .under(request)
            .starting(context.at)
            .with(input(&name, arguments, out).map(|input| input.at(Some(context.at))))
            .timed(context.precision);
        let mut sandbox = Sandbox::Inside;
        if arguments.json().is_some_and(|json| json.contains("require_escalated")) {
            sandbox = Sandbox::Outside;
            call =
                call.note("sandbox", Some("asks to run outside it, which may need your approval"));
        }
        if is_local {
            self.open.insert(key, Open { name: call.name().into(), sandbox, ..Open::default() });
        } else {
            call = call.until(context.at).ended(output::of_status(&payload.status.text()));
        }
        if name == SCRIPT {
            self.latest_script = Some(Script { key, sandbox });
        }
        if let Some(wait) = question(&call) {
            out.fact(context.session, wait);
        }
        out.fact(context.session, call);
    }

    pub fn answered(
        &mut self,
        payload: &Payload<'_>,
        context: Context,
        out: &mut Sink<'_>,
    ) -> Answer {
        let id = payload.call_id.text();
        let key = self.ids.end(&id);
        let open = self.open.remove(&key).unwrap_or_default();
        let parts = parts(payload.output);
        let start = start_of_output(&parts);
        let outcome = output::outcome(&open.name, &start);

        let mut call = Fact::new(Kind::Tool, &DIALECT, key).with_id(&id).timed(context.precision);
        if !open.has_output {
            for (slot, piece) in (0..).zip(printed(&parts, &start, out)) {
                call = call.with([piece.in_slot(slot).at(Some(context.at))]);
            }
        }
        if !open.ended {
            call = exited(call.until(context.at).ended(outcome), output::exit_code(&start));
        }
        out.fact(context.session, call);

        let mut started_thread = None;
        if out.tools().class(&open.name) == Some(ToolClass::Subagent) {
            started_thread = Raw::of(&start).get("agent_id").str().map(Into::into);
        }
        Answer { call: key, outcome, started_thread }
    }

    pub fn patched(&self, payload: &Payload<'_>, context: Context, out: &mut Sink<'_>) {
        let call = Fact::new(Kind::Tool, &DIALECT, self.key_of(&payload.call_id.text()));
        out.mention(context.session, call.ended(output::of_status(&payload.status.text())));
    }

    /// Reads a call's item. Any other item is counted as unknown.
    pub fn finished(&mut self, payload: &Payload<'_>, context: Context, out: &mut Sink<'_>) {
        let item = &*payload.item;
        let (name, namespace) = match &*item.kind.text() {
            "CommandExecution" => ("exec_command".into(), ""),
            "FileChange" => ("apply_patch".into(), ""),
            "McpToolCall" => (item.tool.text(), "mcp"),
            "CollabAgentToolCall" | "DynamicToolCall" => (item.tool.text(), ""),
            "WebSearch" => ("web_search".into(), ""),
            "ImageView" => ("view_image".into(), ""),
            other => return out.unknown("item", other),
        };
        let id = item.id.text();
        let key = self.key_of(&id);
        let start = payload.started_at_ms.time();
        let end = payload.completed_at_ms.time().unwrap_or(context.at);
        let printed = out.json(Field::Output, item.aggregated_output.or(item.result));
        let (call, sandbox) = if let Some(open) = self.open.get_mut(&key) {
            open.ended = true;
            open.has_output = printed.is_some();
            (Fact::new(Kind::Tool, &DIALECT, key), open.sandbox)
        } else {
            let call =
                call(key, &id, &name, namespace, out).starting(start).with(item_input(item, out));
            match self.latest_script {
                Some(script) if is_nested(&id) => (call.under(script.key), script.sandbox),
                _ => (call, Sandbox::Inside),
            }
        };
        let error = item.error.get("message");
        let call = call
            .until(end)
            .ended(output::of_item(&item.status.text(), &error.text()))
            .with(printed.map(|printed| printed.at(Some(context.at))))
            .with(out.json(Field::Error, error));
        out.fact(context.session, exited(call, item.exit_code.i64()));
        if self.approvals.may_ask_about(item, sandbox)
            && let Some(wait) = start.and_then(|start| approval(key, item, start, end))
        {
            out.fact(context.session, wait);
        }
    }
}

fn call(key: Key, id: &str, name: &str, namespace: &str, out: &Sink<'_>) -> Fact {
    classed(out.tools().named(Fact::new(Kind::Tool, &DIALECT, key).with_id(id), name), namespace)
}

/// Approvals are not written down, but they show as time in which the command did not run.
fn approval(call: Key, item: &Item<'_>, start: Time, end: Time) -> Option<Fact> {
    let part = |name| item.duration.get(name).u64().unwrap_or(0);
    let ran = Duration::from_secs(part("secs")).saturating_add(Duration::from_nanos(part("nanos")));
    let answered = end - ran;
    if answered.since(start) < SHORTEST_ANSWER {
        return None;
    }
    let wait = wait(&DIALECT, call).starting(start).until(answered);
    if item.status.is("declined") {
        return Some(wait.ended(Outcome::Rejected));
    }
    let guessed = wait.ended(Outcome::Completed).timed(Precision::Estimated);
    Some(guessed.note("evidence", Some("a pause before the command ran")))
}

/// Enough of an output to tell how its call ended.
fn start_of_output(parts: &[Part<'_>]) -> String {
    let first = parts.first().map(|part| part.text).unwrap_or_default();
    let start = first.json().and_then(|json| decode_string_start(json, output::HEADER));
    match start {
        Some(start) if output::is_wrapped(&start) => first.text().into(),
        start => start.unwrap_or_default(),
    }
}

/// An output's pieces. Its row shows what the tool printed, and not Codex's header.
fn printed(parts: &[Part<'_>], start: &str, out: &mut Sink<'_>) -> Vec<Content> {
    let headline = if output::is_wrapped(start) {
        Raw::of(start).get("output").text()
    } else {
        output::split(start).1.into()
    };
    if headline.len() < start.len()
        && let Some((first, rest)) = parts.split_first()
        && let Some(headed) = out.json_headed(Field::Output, first.text, &headline)
    {
        let mut pieces = vec![headed];
        pieces.extend(texts(Field::Output, rest, out));
        return pieces;
    }
    texts(Field::Output, parts, out)
}

fn exited(call: Fact, code: Option<i64>) -> Fact {
    call.note("exit code", code.filter(|&code| code != 0).map(|code| code.to_string()))
}

fn input(tool: &str, arguments: Raw<'_>, out: &mut Sink<'_>) -> Option<Content> {
    let json = arguments.json()?;
    // Only arguments in JSON have to be read to their end. A script or a patch can be long.
    let text = if json.starts_with("\"{") {
        arguments.text()
    } else if json.starts_with('"') {
        decode_string_start(json, output::HEADER).unwrap_or_default().into()
    } else {
        json.into()
    };
    match headline(tool, &text) {
        Some(headline) => out.json_headed(Field::Input, arguments, &headline),
        None => out.json(Field::Input, arguments),
    }
}

fn item_input(item: &Item<'_>, out: &mut Sink<'_>) -> Option<Content> {
    if let Some((path, _)) = item.changes.object().0.first() {
        return out.json_headed(Field::Input, item.changes, path);
    }
    match item.command.items()[..] {
        [_shell, flag, command] if flag.is("-lc") || flag.is("-c") => {
            out.json(Field::Input, command)
        }
        _ => input("", item.command.or(item.arguments).or(item.query).or(item.path), out),
    }
}
