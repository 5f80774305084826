//! The vocabulary of stream version 27: lines of `facts`, and `progress` between them.

use spanwatch_model::{Fact, Field, Key, Kind, Lifetime, Note, Outcome, Purpose, Role};

use super::nodes::{
    Call, DIALECT, compaction, error_of, key, outcome, session_key, subagent, usage,
};
use super::prompts;
use super::stream::{Lineage, Stream};
use crate::api::Sink;
use crate::wire::json::{Object, Raw};

pub fn read(stream: &mut Stream, fact: &Object<'_>, out: &mut Sink<'_>) {
    let kind = fact.get("type").text();
    let data = &fact.get("data").object();
    let scope = &fact.get("scope").object();
    match &*kind {
        "session.started" => session_started(stream, data, out),
        "session.ended" => stream.end(out),
        "turn.started" => turn_started(stream, data, out),
        "turn.settled" => turn_settled(stream, data, out),
        "delivery.consumed" => prompt(stream, data, out),
        "model.started" | "model.retried" | "model.settled" => {
            model(stream, &kind, data, scope, out)
        }
        "content.delta" | "content.completed" => content(stream, data, scope, out),
        "usage.recorded" => usage_recorded(stream, data, out),
        "call.requested" => call_requested(stream, data, out),
        "call.started" => call_started(stream, data, out),
        "call.settled" => {
            let Some(call) = stream.call(data.get("callId")) else { return };
            stream.end_call(call, outcome_of(data), data.get("output"), data.get("error"), out);
        }
        "interaction.opened" => interaction(stream, data, out),
        "interaction.settled" => {
            let wait = prompts::wait(&DIALECT, &data.get("interactionId").text());
            let wait = wait.until(stream.at).ended(prompts::outcome(&data.get("outcome").text()));
            stream.add(wait.with(prompts::answer(data.get("response"), out)), out);
        }
        "child.opened" | "child.sent" => child(stream, data, out),
        "context.started" | "context.settled" => context_change(stream, data, out),
        // These repeat what the facts above say.
        "delivery.admitted" | "delivery.settled" | "turn.paused" | "model.requested"
        | "call.input" | "call.progress" | "response.submitted" | "response.admitted"
        | "response.settled" | "task.started" | "task.ended" => {}
        other => out.unknown("eve fact", other),
    }
}

fn outcome_of(data: &Object<'_>) -> Outcome {
    outcome(&data.get("outcome").text())
}

fn session_started(stream: &mut Stream, data: &Object<'_>, out: &mut Sink<'_>) {
    stream.start(&data.get("runtime").object(), out);
    if stream.lineage == Lineage::Unknown {
        stream.lineage = Lineage::Root;
    }
    let parent = data.get("parent").object();
    stream.descends_from(parent.get("sessionId"), parent.get("callId"), out);
}

fn turn_started(stream: &mut Stream, data: &Object<'_>, out: &mut Sink<'_>) {
    let mut turn = stream.begin_turn(data, out);
    if turn.kind() == Kind::Subagent {
        turn = turn.also(join_delivery(stream, data.get("cause").get("deliveryId"), out));
    } else if stream.lineage == Lineage::Root {
        // A trace's spans come before its root, and until then know their turn only by the trace.
        turn = turn.also(stream.own_trace);
    }
    stream.add(turn, out);
}

fn turn_settled(stream: &mut Stream, data: &Object<'_>, out: &mut Sink<'_>) {
    let outcome = match outcome_of(data) {
        // A model's error ends the session, and eve then calls the turn cancelled.
        Outcome::Unfinished if stream.request_failed => Outcome::Failed,
        stated => stated,
    };
    let error = error_of(data.get("error"), out);
    stream.end_turn(outcome, error, out);
}

fn prompt(stream: &mut Stream, data: &Object<'_>, out: &mut Sink<'_>) {
    let mut texts = Vec::new();
    for part in data.get("parts").items() {
        match part.get("text").str() {
            Some(text) => texts.push(text),
            None => texts.push(format!("[{}]", part.get("kind").text()).into()),
        }
    }
    // An answer to a prompt has no parts.
    if !texts.is_empty() {
        stream.prompt(&texts.join("\n"), out);
    }
}

fn usage_recorded(stream: &mut Stream, data: &Object<'_>, out: &mut Sink<'_>) {
    let owner = data.get("owner").object();
    let spender = if let Some(run) = owner.get("runId").str() {
        stream.request(&run, out)
    } else if let Some(call) = stream.call(owner.get("callId")) {
        // This is a subagent's total, which counts only while its own stream has not been read.
        Fact::new(Kind::Tool, &DIALECT, call)
    } else {
        return out.unknown("owner of eve usage", &data.get("kind").text());
    };
    out.mention(stream.session, spender.used(usage(data.get("usage"))));
}

fn call_requested(stream: &mut Stream, data: &Object<'_>, out: &mut Sink<'_>) {
    let capability = data.get("capability").object();
    let call = Call {
        id: data.get("callId"),
        name: capability.get("name"),
        input: data.get("input"),
        starts_subagent: capability.get("kind").is("agent"),
    };
    let owner = data.get("owner").object();
    let request = owner.get("runId").str().map(|run| stream.request(&run, out).key());
    let call = stream.begin_call(call, request, out).under(stream.call(owner.get("callId")));
    stream.add(call, out);
}

fn call_started(stream: &Stream, data: &Object<'_>, out: &mut Sink<'_>) {
    let Some(call) = stream.call(data.get("callId")) else { return };
    if data.has("taskId") {
        let task = Fact::new(Kind::Tool, &DIALECT, call).lasting(Lifetime::Background);
        out.mention(stream.session, task);
    } else if data.has("clearedBy") {
        // A call that nobody was asked about is all execution, which needs no row of its own.
        let execution = Fact::new(Kind::Execution, &DIALECT, call.as_role(Role::Execution));
        stream.add(execution.under(call).starting(stream.at), out);
    }
}

fn child(stream: &Stream, data: &Object<'_>, out: &mut Sink<'_>) {
    let call_id = data.get("callId").or(data.get("owner").get("callId"));
    let Some(call) = stream.call(call_id) else { return };
    let session = data.get("sessionId").str();
    if let Some(session) = &session {
        stream.is_part_of(session_key(session), out);
    }
    let agent = subagent(call)
        .also(join_delivery(stream, data.get("childDeliveryId"), out))
        .named(data.get("name").text())
        .note("session", session);
    stream.add(agent, out);
}

fn context_change(stream: &mut Stream, data: &Object<'_>, out: &mut Sink<'_>) {
    let turn = stream.turn_key(out);
    let before = data.get("trigger").get("inputTokens");
    let own = turn.and(&*data.get("changeId").text()).as_role(Role::Record);
    let change = compaction(own, &data.get("kind").text(), before).under(turn);
    if data.has("outcome") {
        stream.add(change.until(stream.at).ended(outcome_of(data)), out);
    } else {
        stream.add(change.starting(stream.at), out);
    }
}

/// A message to a subagent has one id in both streams, which may be all that two saved ones have in
/// common.
fn join_delivery(stream: &Stream, id: Raw<'_>, out: &mut Sink<'_>) -> Option<Key> {
    let agent = key(Role::Agent, id)?;
    stream.is_part_of(agent.as_role(Role::Session), out);
    Some(agent)
}

fn model(
    stream: &mut Stream,
    kind: &str,
    data: &Object<'_>,
    scope: &Object<'_>,
    out: &mut Sink<'_>,
) {
    let mut request = stream.request(&data.get("runId").text(), out);
    if scope.has("changeId") {
        request = request.made_for(Purpose::Compaction).note(Note::Purpose, Some("compaction"));
    }
    match kind {
        "model.started" => {
            request = request.retried(data.get("attempt").u64().unwrap_or(0));
            stream.add(request.named(data.get("modelId").text()).starting(stream.at), out);
        }
        "model.retried" => {
            request = request.retried(1);
            stream.add(request.note("retried after", data.get("error").get("message").str()), out);
        }
        _ => {
            let request = request.ended(outcome_of(data)).with(error_of(data.get("error"), out));
            stream.end_request(request, out);
        }
    }
}

fn content(stream: &mut Stream, data: &Object<'_>, scope: &Object<'_>, out: &mut Sink<'_>) {
    let part = data.get("partId").text();
    // Only a part's first delta says whose it is.
    if let Some(run) = data.get("runId").or(scope.get("runId")).str() {
        let field = if data.get("kind").is("reasoning") { Field::Thinking } else { Field::Reply };
        let request = stream.request(&run, out).key();
        stream.begin_part(&part, request, field);
    }
    match data.get("delta").str() {
        Some(delta) => stream.extend_part(&part, &delta, out),
        None => stream.end_part(&part, data.get("value"), out),
    }
}

fn interaction(stream: &mut Stream, data: &Object<'_>, out: &mut Sink<'_>) {
    let request = data.get("request").object();
    let wait = prompts::wait(&DIALECT, &data.get("interactionId").text());
    if request.get("kind").is("sign-in") {
        let challenge = request.get("signIn").or(request.get("link")).object();
        let wait = prompts::sign_in(wait, request.get("prompt"), &challenge, out);
        return stream.hold_up_running_call(wait, out);
    }
    let wait = prompts::asked(wait, &request, prompts::reason(&request), out);
    // A subagent's prompt is repeated here. Its subject is then the call that started the subagent.
    let subject = stream.call(data.get("subject").get("callId"));
    let origin = data.get("origin").get("call").object();
    let asking = stream.call(origin.get("callId")).or(subject);
    if asking != subject
        && let Some(relay) = subject
    {
        let call = Call {
            id: origin.get("callId"),
            name: origin.get("name"),
            input: origin.get("input"),
            starts_subagent: false,
        };
        let call = call.fact(asking, out).under(relay.as_role(Role::Agent));
        out.mention(stream.session, call);
        out.mention(stream.session, subagent(relay));
    }
    let turn = stream.turn_key(out);
    stream.add(wait.under(asking).under(turn).starting(stream.at), out);
}
