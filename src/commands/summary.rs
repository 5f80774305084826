//! `spanwatch summary`: totals by session, as a table or as JSON.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};
use spanwatch_ingest::api::now;
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::{
    BodyStore, Channel, Counted, Field, Kind, NodeRef, Session, Status, Time, Totals,
};
use spanwatch_report::{figures, text};
use spanwatch_store::{Engine, Memory};

use super::{conversations, verdicts};
use crate::cli::SummaryArgs;
use crate::load::load_into;
use crate::output;
use crate::registry::registry;

pub fn run(args: &SummaryArgs) -> Result<()> {
    let engine =
        Engine::new(registry(), Bodies::new(args.steps.then_some(Bodies::DEFAULT_CAP), None));
    if !args.steps {
        engine.limit_memory(Memory::for_totals());
    }
    let engine = load_into(engine, &args.paths)?;
    let snapshot = engine.snapshot();
    let sessions = conversations(&snapshot);
    let mut totals = Totals::default();
    sessions.iter().for_each(|session| totals += &session.totals);
    let bodies = args.steps.then_some(&*engine.bodies);
    if args.json {
        output::print_json(&json!({
            "version": 1,
            "totals": totals_json(&totals),
            "sessions": sessions.iter().map(|session| session_json(session, bodies)).collect::<Value>(),
            "skipped": output::skipped_json(&snapshot.intake),
        }))?;
    } else {
        let mut out = output::stdout();
        print_table(&mut out, &sessions, &totals)?;
        print_unpriced(&mut out, &sessions)?;
        verdicts::print(&mut out, &snapshot.intake.eval_runs())?;
        sessions
            .iter()
            .filter(|_| args.steps)
            .try_for_each(|session| print_steps(&mut out, session))?;
        output::print_skipped(&mut out, &snapshot.intake)?;
        out.flush()?;
    }
    // The process is about to end, and freeing a large model node by node takes longer than
    // printing it.
    std::mem::forget((engine, snapshot));
    Ok(())
}

fn totals_json(totals: &Totals) -> Value {
    json!({
        "llm_requests": totals.known(Counted::REQUESTS),
        "llm_errors": totals.known(Counted::ERRORS),
        "tool_calls": totals.known(Counted::TOOL_CALLS),
        "subagents": totals.known(Counted::SUBAGENTS),
        "cost_usd": totals.cost.map(|cost| cost.usd()),
        "unpriced_requests": totals.unpriced,
        "estimated_requests": totals.estimated,
        "tokens": output::tokens_json(&totals.tokens),
    })
}

/// With `bodies`, the steps are listed too.
fn session_json(session: &Session, bodies: Option<&Bodies>) -> Value {
    let channels = session.channels.iter().filter(|&channel| channel != Channel::Messages);
    let mut json = json!({
        "id": session.id(),
        "agent": session.about.agent.get(),
        "title": session.title(),
        "cwd": session.about.cwd.get(),
        "state": session.state.name(),
        "started": session.start().map(figures::timestamp),
        "channels": channels.map(Channel::name).collect::<Value>(),
        "totals": totals_json(&session.totals),
        "unpriced_models": session.unpriced_models(),
        "eval": session.about.eval.as_deref().map(verdicts::eval_json),
    });
    if let Some(bodies) = bodies {
        json["user_prompts"] = steps(session)
            .filter(|node| node.is_user_prompt())
            .map(|node| prompt_json(node, bodies))
            .collect();
        json["tool_calls"] =
            steps(session).filter(|node| node.kind() == Kind::Tool).map(call_json).collect();
        json["human_prompts"] = steps(session).filter_map(human_prompt_json).collect();
    }
    json
}

fn steps(session: &Session) -> impl Iterator<Item = NodeRef<'_>> {
    session.nodes().filter(|node| !node.is_copy())
}

fn prompt_json(node: NodeRef<'_>, bodies: &Bodies) -> Value {
    let pieces = node.content(Field::Prompt).map_or(&[][..], |(_, pieces)| pieces);
    let texts: Option<Vec<String>> = pieces
        .iter()
        .map(|piece| bodies.text(piece).ok().filter(|_| !piece.is_withheld()))
        .collect();
    texts.map(|texts| texts.join("\n")).into()
}

fn call_json(call: NodeRef<'_>) -> Value {
    let status = if call.status() == Status::Waiting { Status::Running } else { call.status() };
    json!({"id": call.entity().id(), "name": call.name(), "class": call.entity().class().map(|class| class.name()), "status": status.name()})
}

fn human_prompt_json(wait: NodeRef<'_>) -> Option<Value> {
    Some(json!({
        "kind": wait.human_prompt()?.name(),
        "tool_call_id": wait.call().and_then(|call| call.get().entity().id()),
        "waited_ms": wait.duration(now()).map(|waited| waited.as_millis() as u64),
        "outcome": wait.answer(),
    }))
}

fn print_table(
    out: &mut impl Write,
    sessions: &[&Arc<Session>],
    totals: &Totals,
) -> std::io::Result<()> {
    if sessions.is_empty() {
        return writeln!(out, "No sessions.");
    }
    let figures = |totals: &Totals| {
        let counts = [Counted::REQUESTS, Counted::ERRORS, Counted::TOOL_CALLS]
            .map(|what| totals.known(what));
        let tokens = [
            totals.tokens.input,
            totals.tokens.output,
            totals.tokens.cache_read,
            totals.tokens.cache_write,
        ];
        counts
            .into_iter()
            .chain(tokens)
            .map(figures::exact)
            .chain([figures::cost(totals)])
            .collect::<Vec<_>>()
    };
    let header = [
        "SESSION",
        "AGENT",
        "STARTED",
        "STATE",
        "TITLE",
        "REQUESTS",
        "ERRORS",
        "CALLS",
        "INPUT",
        "OUTPUT",
        "CACHE READ",
        "CACHE WRITE",
        "COST",
    ];
    let mut rows = vec![header.map(String::from).to_vec()];
    let zone = jiff::tz::TimeZone::system();
    for session in sessions {
        let started =
            session.start().map(|start: Time| figures::local(start, &zone, "%Y-%m-%d %H:%M"));
        let verdict = session.about.eval.as_ref().and_then(|eval| eval.attempt.verdict);
        let labels = [
            text::start_within(&session.id(), 8).to_owned(),
            session.about.agent.get().unwrap_or("?").to_owned(),
            started.unwrap_or("?".into()),
            verdict.map_or(session.state.name(), |verdict| verdict.name()).to_owned(),
            text::fit(&text::line(session.title().unwrap_or_default()), 32).into_owned(),
        ];
        rows.push([labels.to_vec(), figures(&session.totals)].concat());
    }
    if sessions.len() > 1 {
        rows.push([["total", "", "", "", ""].map(String::from).to_vec(), figures(totals)].concat());
    }
    output::table(out, &rows, 5)
}

fn print_unpriced(out: &mut impl Write, sessions: &[&Arc<Session>]) -> std::io::Result<()> {
    let models: BTreeSet<&str> =
        sessions.iter().flat_map(|session| session.unpriced_models()).collect();
    if models.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n{}", figures::unpriced(&Vec::from_iter(models)))
}

fn print_steps(out: &mut impl Write, session: &Session) -> std::io::Result<()> {
    writeln!(out, "\n{}", text::line(&session.id()))?;
    for node in steps(session) {
        let said = |field| {
            node.preview(field).unwrap_or(if node.gap(field).is_some() { "(withheld)" } else { "" })
        };
        let (indent, line) = match node.human_prompt() {
            _ if node.is_user_prompt() => (2, format!("> {}", said(Field::Prompt))),
            _ if node.kind() == Kind::Tool => {
                (4, format!("{}: {} {}", node.status().name(), node.name(), said(Field::Input)))
            }
            Some(kind) => {
                let waited = node
                    .duration(now())
                    .map(|waited| format!(" after {}", figures::duration(waited)));
                (6, format!("{} {}{}", kind.name(), node.answer(), waited.unwrap_or_default()))
            }
            None => continue,
        };
        writeln!(out, "{:indent$}{}", "", text::line(&line))?;
    }
    Ok(())
}
