//! Tool calls. The model's call and its output are response items, and most calls also leave an
//! item with true times. A call that a script made leaves only the item.

use std::time::Duration;

use rustc_hash::FxHashMap;
use spanwatch_model::{Content, Fact, Field, Key, Kind, Outcome, Precision, Role, Time, ToolClass};

use super::line::{Item, Payload, parts};
use super::{DIALECT, Place, texts};
use crate::agents::codex::read::{SCRIPT, call, headline, is_nested, output, question, wait};
use crate::api::Sink;
use crate::wire::json::{Raw, decode_string_start};

/// Starting a command takes less than this, and a person takes more.
const SHORTEST_ANSWER: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Calls {
    pub approvals: Approvals,
    /// Those of this turn that have no output yet.
    open: FxHashMap<Key, Open>,
    /// The latest script, and whether it asks to leave the sandbox.
    script: Option<(Key, bool)>,
}

/// Which commands a person is asked about.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Approvals {
    Nobody,
    #[default]
    Escalated,
    Any,
}

struct Open {
    name: compact_str::CompactString,
    escalated: bool,
    /// Its item has said how it ended.
    ended: bool,
    has_output: bool,
}

impl Calls {
    pub fn begin_turn(&mut self) {
        self.open.clear();
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    pub fn asked(&mut self, payload: &Payload<'_>, request: Key, place: Place, out: &mut Sink<'_>) {
        let kind = payload.kind.text();
        let name = payload.name.str().unwrap_or(kind.trim_end_matches("_call").into());
        let id = payload
            .call_id
            .or(payload.id)
            .str()
            .unwrap_or_else(|| format!("{name}@{}", out.offset()).into());
        let arguments = payload.arguments.or(payload.input).or(payload.action);
        let escalated = arguments.json().is_some_and(|json| json.contains("require_escalated"));
        let mut call = call(out.tools(), &DIALECT, &id, &name, &payload.namespace.text())
            .under(request)
            .starting(place.at)
            .with(input(&name, arguments, out).map(|input| input.at(Some(place.at))))
            .note(
                "sandbox",
                escalated.then_some("asks to run outside it, which may need your approval"),
            )
            .timed(place.precision);
        let key = call.key();
        if payload.call_id.exists() {
            self.open.insert(
                key,
                Open { name: call.name().into(), escalated, ended: false, has_output: false },
            );
        } else {
            // The provider ran it, as it does a web search, so no output follows.
            call = call.until(place.at).ended(output::of_status(&payload.status.text()));
        }
        if name == SCRIPT {
            self.script = Some((key, escalated));
        }
        question(&call).into_iter().for_each(|wait| out.fact(place.session, wait));
        out.fact(place.session, call);
    }

    /// Returns how the output says that the call ended, and the thread that it started, if it names
    /// one.
    pub fn answered(
        &mut self,
        payload: &Payload<'_>,
        place: Place,
        out: &mut Sink<'_>,
    ) -> (Outcome, Option<String>) {
        let id = payload.call_id.text();
        let mut call =
            Fact::new(Kind::Tool, &DIALECT, Key::new(Role::Tool, id.as_bytes())).with_id(&id);
        let open = self.open.remove(&call.key());
        let name = open.as_ref().map_or("", |open| &open.name);
        let parts = parts(payload.output);
        let first = parts.first().map(|part| part.text).unwrap_or_default();
        let mut start = first
            .json()
            .and_then(|json| decode_string_start(json, output::HEADER))
            .unwrap_or_default();
        if output::is_wrapped(&start) {
            start = first.text().into();
        }
        let outcome = output::outcome(name, &start);
        if !open.as_ref().is_some_and(|open| open.has_output) {
            let printed = if output::is_wrapped(&start) {
                Raw::of(&start).get("output").text()
            } else {
                output::split(&start).1.into()
            };
            // A row shows what the tool printed, and not Codex's header.
            let has_header = printed.len() < start.len();
            let mut contents = Vec::from_iter(
                has_header.then(|| out.json_headed(Field::Output, first, &printed)).flatten(),
            );
            let skipped = contents.len();
            contents.extend(texts(Field::Output, &parts[skipped..], out));
            call = call.with(
                (0..).zip(contents).map(|(slot, content)| content.in_slot(slot).at(Some(place.at))),
            );
        }
        if !open.as_ref().is_some_and(|open| open.ended) {
            call = exited(call.until(place.at).ended(outcome), output::exit_code(&start));
        }
        out.fact(place.session, call.timed(place.precision));
        let starts_one = out.tools().class(name) == Some(ToolClass::Subagent);
        (
            outcome,
            starts_one.then(|| Raw::of(&start).get("agent_id").str().map(Into::into)).flatten(),
        )
    }

    /// Returns false for an item that is no call.
    pub fn finished(&mut self, payload: &Payload<'_>, place: Place, out: &mut Sink<'_>) -> bool {
        let (item, id) = (&*payload.item, payload.item.id.text());
        let (name, namespace) = match &*item.kind.text() {
            "CommandExecution" => ("exec_command".into(), ""),
            "FileChange" => ("apply_patch".into(), ""),
            "McpToolCall" => (item.tool.text(), "mcp"),
            "CollabAgentToolCall" | "DynamicToolCall" => (item.tool.text(), ""),
            "WebSearch" => ("web_search".into(), ""),
            "ImageView" => ("view_image".into(), ""),
            _ => return false,
        };
        let key = Key::new(Role::Tool, id.as_bytes());
        let script = self.script.filter(|_| is_nested(&id));
        let (start, end) =
            (payload.started_at_ms.time(), payload.completed_at_ms.time().unwrap_or(place.at));
        let outcome = output::of_item(&item.status.text(), &item.error.get("message").text());
        let printed = out.json(Field::Output, item.aggregated_output.or(item.result));
        let (call, escalated) = match self.open.get_mut(&key) {
            Some(open) => {
                (open.ended, open.has_output) = (true, printed.is_some());
                (Fact::new(Kind::Tool, &DIALECT, key), open.escalated)
            }
            None => {
                let call = call(out.tools(), &DIALECT, &id, &name, namespace)
                    .starting(start)
                    .with(item_input(item, out));
                (
                    call.under(script.map(|(script, _)| script)),
                    script.is_some_and(|(_, escalated)| escalated),
                )
            }
        };
        let error = out.json(Field::Error, item.error.get("message"));
        let call = call
            .until(end)
            .ended(outcome)
            .with(printed.map(|printed| printed.at(Some(place.at))))
            .with(error);
        out.fact(place.session, exited(call, item.exit_code.i64()));
        if let Some(start) = start {
            self.approval(key, item, escalated, start..end, place, out);
        }
        true
    }

    /// Approvals are not written down, but they show as time in which the command did not run.
    fn approval(
        &self,
        call: Key,
        item: &Item<'_>,
        escalated: bool,
        span: std::ops::Range<Time>,
        place: Place,
        out: &mut Sink<'_>,
    ) {
        let declined = item.status.is("declined");
        let may_ask =
            declined || (item.duration.exists() && (escalated || self.approvals == Approvals::Any));
        if !may_ask || self.approvals == Approvals::Nobody {
            return;
        }
        let part = |name| item.duration.get(name).u64().unwrap_or(0);
        let answered = span.end
            - Duration::from_secs(part("secs")).saturating_add(Duration::from_nanos(part("nanos")));
        if answered.since(span.start) < SHORTEST_ANSWER {
            return;
        }
        let wait = wait(&DIALECT, call).starting(span.start).until(answered);
        if declined {
            return out.fact(place.session, wait.ended(Outcome::Rejected));
        }
        let guessed =
            wait.ended(Outcome::Completed).note("evidence", Some("a pause before the command ran"));
        out.fact(place.session, guessed.timed(Precision::Estimated));
    }
}

fn exited(call: Fact, code: Option<i64>) -> Fact {
    call.note("exit code", code.filter(|&code| code != 0).map(|code| code.to_string()))
}

fn input(tool: &str, arguments: Raw<'_>, out: &mut Sink<'_>) -> Option<Content> {
    let json = arguments.json()?;
    // Only arguments in JSON have to be read to their end. A script or a patch can be long.
    let text = match json {
        _ if json.starts_with("\"{") => arguments.text(),
        _ if json.starts_with('"') => {
            decode_string_start(json, output::HEADER).unwrap_or_default().into()
        }
        _ => json.into(),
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
