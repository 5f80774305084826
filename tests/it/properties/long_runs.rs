//! Long turns of each shape, as they arrive.

use std::io::Cursor;
use std::ops::Range;
use std::time::Duration;

use proptest::test_runner::TestRng;
use serde_json::{Value, json};
use spanwatch_ingest::api::Age;
use spanwatch_ingest::transport::stream::read_stream;
use spanwatch_model::{
    Activity, Batch, Channel, Counted, Dialect, Key, Observation, Presence, Role, Time,
};

use super::below;
use crate::fixtures;
use crate::script::{Script, span, traces};

const START: i64 = 1_750_000_000_000;

static STATUS: Dialect =
    Dialect { name: "status", channel: Channel::Status, counts: Counted::empty(), expects: &[] };

/// What arrives, in order.
pub type Arrivals = Vec<Batch>;

/// As from a source that goes on.
pub fn read(text: String) -> Batch {
    let read = |inlet: &_| read_stream(Cursor::new(text), "test", Some(0), Age::History, inlet);
    let (mut batch, _) = fixtures::observe(|inlet| read(inlet).unwrap());
    batch.retain(|(_, seen)| !matches!(seen, Observation::Over(_)));
    batch
}

fn in_chunks(batch: Batch, rng: &mut TestRng) -> Arrivals {
    let mut chunks = Vec::new();
    let mut rest = &batch[..];
    while !rest.is_empty() {
        let (chunk, later) = rest.split_at((1 + below(24, rng)).min(rest.len()));
        chunks.push(chunk.to_vec());
        rest = later;
    }
    chunks
}

/// One Claude Code turn with failures, subagents, results that come late or never, and dialogs. A
/// short one follows it.
pub fn transcript(rng: &mut TestRng) -> Arrivals {
    let mut script = Script::old();
    let dialogs = work(&mut script, 120, rng);
    script.reply("Done.").prompt("thanks").reply("Glad to.");
    in_chunks(with_dialogs(read(script.take()), dialogs), rng)
}

/// Such a turn with no last reply, and the prompt that interrupts it.
pub fn turn_and_next(rng: &mut TestRng) -> (Arrivals, Batch) {
    let mut script = Script::old();
    let dialogs = work(&mut script, 120, rng);
    script.ran("make all", "ok");
    let turn = with_dialogs(read(script.take()), dialogs);
    (in_chunks(turn, rng), read(script.pause(10).prompt("stop").take()))
}

/// A turn whose first step is a subagent of several parts' size.
pub fn huge_subagent(rng: &mut TestRng) -> Arrivals {
    let mut script = Script::old();
    delegate(script.prompt("work until it is done"), "explore", 40);
    for step in 0..50 {
        script.ran(&format!("make {step}"), "ok");
    }
    in_chunks(read(script.take()), rng)
}

/// A turn in which one reply starts two such subagents, which work side by side.
pub fn two_huge_subagents(rng: &mut TestRng) -> Arrivals {
    let mut script = Script::old();
    script.prompt("work until it is done");
    let agents = ["left", "right"];
    let first = script.asking("Task", json!({"prompt": agents[0]}));
    let reply = script.lines[script.lines.len() - 1]["message"]["id"].clone();
    let second = script.asking("Task", json!({"prompt": agents[1]}));
    script.amend("/message/id", reply);
    for step in 0..40 {
        for agent in agents {
            let from = script.lines.len();
            let said = if step == 0 { script.prompt(agent) } else { script.ran("ls", "a") };
            give_lines_to(agent, from, said);
        }
    }
    for (agent, call) in agents.into_iter().zip([first, second]) {
        script.result(&call, "found").amend("/toolUseResult", json!({"agentId": agent}));
    }
    for step in 0..50 {
        script.ran(&format!("make {step}"), "ok");
    }
    in_chunks(read(script.take()), rng)
}

/// Where a subagent works.
#[derive(Clone, Copy, Debug)]
pub enum Delegated {
    WithinItsCall,
    /// It goes on after its turn, and beside the next ones.
    InTheBackground,
}

/// A turn that has nearly all of its work in one subagent.
pub fn endless_subagent(delegated: Delegated, rng: &mut TestRng) -> Arrivals {
    let mut script = Script::old();
    let call = script.prompt("have it done").asking("Task", json!({"prompt": "do it"}));
    let mut result = json!({"agentId": "worker"});
    if matches!(delegated, Delegated::InTheBackground) {
        result["isAsync"] = true.into();
        result["status"] = "async_launched".into();
        script.result(&call, "launched").amend("/toolUseResult", result.clone());
        script.reply("It is on its way.");
    }
    let mut dialogs = Vec::new();
    for _ in 0..2 {
        let from = script.lines.len();
        dialogs.extend(work(&mut script, 60, rng));
        give_lines_to("worker", from, &mut script);
        if matches!(delegated, Delegated::InTheBackground) {
            script.prompt("how is it going?").ran("ps", "busy").reply("Well.");
        }
    }
    let from = script.lines.len();
    give_lines_to("worker", from, script.reply("done"));
    if matches!(delegated, Delegated::WithinItsCall) {
        script.result(&call, "done").amend("/toolUseResult", result).reply("Done.");
    }
    in_chunks(with_dialogs(read(script.take()), dialogs), rng)
}

/// Returns when a dialog was open.
fn work(script: &mut Script, steps: usize, rng: &mut TestRng) -> Vec<Range<i64>> {
    let mut unanswered = Vec::new();
    let mut dialogs = Vec::new();
    script.prompt("work until it is done");
    for _ in 0..steps {
        let command = format!("make {}", script.lines.len());
        match below(15, rng) {
            0 => unanswered.push(script.asking("Bash", json!({"command": command}))),
            1 if !unanswered.is_empty() => {
                script.result(&unanswered.remove(0), "late");
            }
            2 => {
                script.ran(&command, "no").amend("/message/content/0/is_error", true.into());
            }
            3 => dialogs.push(run_if_allowed(script, &command)),
            4 => {
                delegate(script, &command, 1);
            }
            5 => {
                script.reply("That should be all.");
            }
            6 => {
                let rendered = json!([{"content": format!("Remember to {command}.")}]);
                let attachment = json!({"type": "todo_reminder"});
                script.line("attachment", json!({"attachment": attachment, "rendered": rendered}));
            }
            _ => {
                script.ran(&command, "ok");
            }
        }
    }
    dialogs
}

/// Returns when its dialog was open.
fn run_if_allowed(script: &mut Script, command: &str) -> Range<i64> {
    let call = script.asking("Bash", json!({"command": command}));
    let dialog = script.clock + 100..script.clock + 5_900;
    script.pause(5).result(&call, "allowed");
    dialog
}

fn delegate(script: &mut Script, task: &str, calls: usize) {
    let call = script.asking("Task", json!({"prompt": task}));
    let agent = task.replace(' ', "-");
    let from = script.lines.len();
    script.prompt(task);
    for _ in 0..calls {
        script.ran("ls", "a");
    }
    give_lines_to(&agent, from, script.reply("found"));
    script.result(&call, "found").amend("/toolUseResult", json!({"agentId": agent}));
}

fn give_lines_to(agent: &str, from: usize, script: &mut Script) {
    for line in script.lines[from..].iter_mut().filter(|line| line["agentId"].is_null()) {
        line["agentId"] = agent.into();
        line["isSidechain"] = true.into();
    }
}

fn with_dialogs(mut batch: Batch, dialogs: Vec<Range<i64>>) -> Batch {
    for dialog in dialogs {
        let waiting = Activity::Waiting { question: false, tool: Default::default() };
        add_status(&mut batch, dialog.start, waiting);
        add_status(&mut batch, dialog.end, Activity::Busy);
    }
    batch
}

/// Puts it before the first fact that begins later.
fn add_status(batch: &mut Batch, millis: i64, activity: Activity) {
    let at = Time::from_millis(millis).unwrap();
    let is_later =
        |seen: &Observation| matches!(seen, Observation::Fact(it) if it.start() > Some(at));
    let position = batch.iter().position(|(_, seen)| is_later(seen)).unwrap();
    batch.insert(position, (batch[position].0, status(at, activity)));
}

pub fn status_after(arrivals: &[Batch], activity: Activity) -> Batch {
    let ends = arrivals.iter().flatten().filter_map(|(session, seen)| match seen {
        Observation::Fact(fact) => Some((fact.end()?, *session)),
        _ => None,
    });
    let (last, session) = ends.max().unwrap();
    vec![(session, status(last + Duration::from_secs(1), activity))]
}

fn status(at: Time, activity: Activity) -> Observation {
    let process = Key::new(Role::Record, "process");
    let status = Presence { process, at, activity, started: None, watched: true, dialect: &STATUS };
    Observation::Presence(status)
}

/// What a long trace has besides its steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trace {
    PlainRoot,
    /// It has a prompt, and the sum of all tokens.
    AgentRoot,
    /// The same, with a second question that is a prompt only until the root has come.
    AgentAskedAgain,
    FailedRoot,
    /// A few steps lie in a span that never comes.
    LostSpan,
    /// It comes first and is soon over, as that of a request which only starts a job.
    EarlyRoot,
}

/// One trace with call ids that repeat and spans that come late or never.
pub fn trace(kind: Trace, rng: &mut TestRng) -> Arrivals {
    let mut spans = Vec::new();
    let mut question = 0;
    for step in 1..120 {
        let at = START + i64::from(step) * 1000;
        let is_new_question = match kind {
            Trace::AgentRoot => false,
            Trace::AgentAskedAgain => step == 70,
            _ => below(6, rng) == 0,
        };
        if is_new_question {
            question = step;
        }
        let parent = if kind == Trace::LostSpan && (60..63).contains(&step) { 255 } else { 1 };
        let is_never_run = step == 80;
        let call = if is_never_run { "call_lost".into() } else { format!("call_{}", step % 2) };
        let mut request = chat(question, &call);
        if step == 50 {
            request.as_object_mut().unwrap().retain(|key, _| !key.starts_with("gen_ai.usage"));
        }
        spans.push(span(1, step * 2, parent, "chat gpt-4o", at..at + 400, request));
        let tool = lookup(&call);
        if !is_never_run {
            spans.push(span(1, step * 2 + 1, parent, "execute_tool", at + 500..at + 900, tool));
        }
    }
    for _ in 0..4 {
        let late = spans.remove(below(spans.len(), rng));
        spans.push(late);
    }
    let mut chunks: Vec<&[Value]> = spans.chunks(3).collect();
    let root = [root(kind)];
    chunks.insert(if kind == Trace::EarlyRoot { 0 } else { chunks.len() }, &root);
    chunks.into_iter().map(|some| read(traces(some).to_string())).collect()
}

fn root(kind: Trace) -> Value {
    let mut attributes = json!({});
    if matches!(kind, Trace::AgentRoot | Trace::AgentAskedAgain) {
        attributes = json!({
            "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "clerk",
            "gen_ai.input.messages": said("user", &text("look it all up")),
            "gen_ai.usage.input_tokens": 1190, "gen_ai.usage.output_tokens": 595,
        });
    }
    let took = if kind == Trace::EarlyRoot { 500 } else { 121_000 };
    let mut root = span(1, 1, 0, "job", START..START + took, attributes);
    if kind == Trace::FailedRoot {
        root["status"] = json!({"code": 2, "message": "out of time"});
    }
    root
}

/// A job whose workers each take the next item as they finish one, so that there is never a moment
/// between items. Spans come as they end, and a second library reports some requests again.
pub fn pool(rng: &mut TestRng) -> Arrivals {
    let mut free_at = [START; 3];
    let mut ids = 2..=u8::MAX;
    let mut ended = Vec::new();
    while ids.len() > 16 {
        let worker = free_at.iter_mut().min().unwrap();
        let (item, began) = (ids.next().unwrap(), *worker + below(9, rng) as i64);
        let mut at = began + 10;
        for _ in 0..=below(4, rng) {
            let (request, call) = (ids.next().unwrap(), ids.next().unwrap());
            let (answered, done) = (at + 400, at + 500 + below(900, rng) as i64);
            let call_id = format!("call_{call}");
            let mut asked = chat(0, &call_id);
            asked["gen_ai.usage.input_tokens"] = request.into();
            let mut add = |id, name, during: Range<i64>, attributes, library: &str| {
                let mut export = traces(&[span(1, id, item, name, during.clone(), attributes)]);
                export["resourceSpans"][0]["scopeSpans"][0]["scope"] = json!({"name": library});
                ended.push((during.end, export));
            };
            add(request, "chat", at..answered, asked.clone(), "framework");
            if below(4, rng) == 0 {
                add(ids.next().unwrap(), "chat", at + 1..answered - 1, asked, "client");
            }
            add(call, "execute_tool", answered + 10..done, lookup(&call_id), "framework");
            at = done + 10;
        }
        ended.push((at, traces(&[span(1, item, 1, "item", began..at, json!({}))])));
        *worker = at;
    }
    ended.sort_by_key(|(end, _)| *end);
    ended.push((0, traces(&[root(Trace::PlainRoot)])));
    let lines: Vec<String> = ended.iter().map(|(_, export)| format!("{export}\n")).collect();
    lines.chunks(3).map(|some| read(some.concat())).collect()
}

/// A Claude Code turn that always has subagents at work in the background.
pub fn background_subagents(rng: &mut TestRng) -> Arrivals {
    let mut script = Script::old();
    let mut working: Vec<String> = Vec::new();
    let mut dialogs = Vec::new();
    script.prompt("keep everyone busy");
    for step in 0..150 {
        let from = script.lines.len();
        let chosen = below(5, rng);
        if working.len() < 3 {
            let agent = format!("agent-{step}");
            let launched = json!({"agentId": agent, "isAsync": true, "status": "async_launched"});
            script.used("Task", json!({"prompt": agent, "run_in_background": true}), "launched");
            script.amend("/toolUseResult", launched);
            let from = script.lines.len();
            give_lines_to(&agent, from, script.prompt(&agent));
            working.push(agent);
        } else if chosen >= working.len() {
            script.ran(&format!("make {step}"), "ok");
        } else if below(8, rng) == 0 {
            give_lines_to(&working.remove(0), from, script.reply("found"));
        } else if below(3, rng) == 0 {
            dialogs.push(run_if_allowed(&mut script, "rm a"));
            give_lines_to(&working[chosen], from, &mut script);
        } else {
            give_lines_to(&working[chosen], from, script.ran("ls", "a"));
        }
    }
    in_chunks(with_dialogs(read(script.ran("make all", "ok").take()), dialogs), rng)
}

/// A model client's loop, with a trace for each request. Only the calls' ids link them.
pub fn bare_requests() -> Arrivals {
    let request = |step: u8| {
        let at = START + i64::from(step) * 1000;
        let mut request = chat(0, &format!("call_{step}"));
        if step > 1 {
            let id = format!("call_{}", step - 1);
            let history = json!([
                {"role": "user", "parts": [text("question 0")]},
                {"role": "assistant", "parts": [call_of_lookup(&id)]},
                {"role": "tool", "parts": [{"type": "tool_call_response", "id": id, "response": "7"}]},
            ]);
            request["gen_ai.input.messages"] = history.to_string().into();
        }
        read(traces(&[span(step, 1, 0, "chat gpt-4o", at..at + 400, request)]).to_string())
    };
    (1..120).map(request).collect()
}

/// A conversation whose server numbers the calls anew in each reply, with a trace for each turn.
/// Some turns have no call, some calls are never run, and some spans come late.
pub fn conversation(rng: &mut TestRng) -> Arrivals {
    let mut spans = Vec::new();
    for turn in 1..90 {
        let began = START + i64::from(turn) * 20_000;
        let mut at = began + 10;
        let mut history =
            vec![json!({"role": "user", "parts": [text(&format!("question {turn}"))]})];
        let calls = below(4, rng) as u8;
        for step in 0..=calls {
            let id = if below(20, rng) == 0 { "call_rare" } else { "call_0" };
            let mut request = chat(turn, id);
            request["gen_ai.conversation.id"] = "conversation".into();
            request["gen_ai.input.messages"] = json!(history).to_string().into();
            let is_last = step == calls;
            if is_last && below(8, rng) > 0 {
                request["gen_ai.output.messages"] = said("assistant", &text("That is all.")).into();
            }
            spans.push(span(turn, 2 + step * 2, 1, "chat gpt-4o", at..at + 400, request));
            if !is_last {
                let during = at + 500..at + 900;
                spans.push(span(turn, 3 + step * 2, 1, "execute_tool", during, lookup(id)));
                let result = json!({"type": "tool_call_response", "id": id, "response": step});
                history.push(json!({"role": "assistant", "parts": [call_of_lookup(id)]}));
                history.push(json!({"role": "tool", "parts": [result]}));
            }
            at += 1000;
        }
        spans.push(span(turn, 1, 0, "turn", began..at, json!({})));
    }
    for _ in 0..8 {
        let late = spans.remove(below(spans.len(), rng));
        spans.push(late);
    }
    spans.chunks(3).map(|some| read(traces(some).to_string())).collect()
}

fn chat(question: u8, call: &str) -> Value {
    json!({
        "gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o",
        "gen_ai.input.messages": said("user", &text(&format!("question {question}"))),
        "gen_ai.output.messages": said("assistant", &call_of_lookup(call)),
        "gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 5,
    })
}

fn lookup(call: &str) -> Value {
    json!({
        "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "lookup",
        "gen_ai.tool.call.id": call,
    })
}

fn said(role: &str, part: &Value) -> String {
    json!([{"role": role, "parts": [part]}]).to_string()
}

fn text(content: &str) -> Value {
    json!({"type": "text", "content": content})
}

fn call_of_lookup(id: &str) -> Value {
    json!({"type": "tool_call", "id": id, "name": "lookup", "arguments": {}})
}
