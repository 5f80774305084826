//! The vocabulary of stream version 27: lines of `facts`, and `progress` between them.

use spanwatch_model::{Fact, Field, Key, Kind, Lifetime, Note, Outcome, Purpose, Role};

use super::stream::{
    Call, DIALECT, Lineage, Stream, compaction, error_of, key, outcome, subagent, usage,
};
use super::{prompts, session_key};
use crate::api::Sink;
use crate::wire::json::{Object, Raw};

pub fn read(stream: &mut Stream, fact: &Object<'_>, out: &mut Sink<'_>) {
    let (kind, data, scope) =
        (fact.get("type").text(), fact.get("data").object(), fact.get("scope").object());
    let ended = outcome(&data.get("outcome").text());
    match &*kind {
        "session.started" => {
            stream.start(&data.get("runtime").object(), out);
            if stream.lineage == Lineage::Unknown {
                stream.lineage = Lineage::Root;
            }
            stream.descends_from(
                data.get("parent").get("sessionId"),
                data.get("parent").get("callId"),
                out,
            );
        }
        "session.ended" => stream.end(out),
        "turn.started" => {
            let mut turn = stream.begin_turn(&data, out);
            if turn.kind() == Kind::Subagent {
                turn = turn.also(join_delivery(stream, data.get("cause").get("deliveryId"), out));
            } else if stream.lineage == Lineage::Root {
                // A trace's spans come before its root, and until then know their turn only by the
                // trace.
                turn = turn.also(stream.span.map(|(trace, _)| trace));
            }
            stream.add(turn, out);
        }
        "turn.settled" => {
            // A model's error ends the session, and eve then calls the turn cancelled.
            let outcome = if ended == Outcome::Unfinished && stream.request_failed {
                Outcome::Failed
            } else {
                ended
            };
            let error = error_of(data.get("error"), out);
            stream.end_turn(outcome, error, out);
        }
        "delivery.consumed" => {
            let parts = data.get("parts").items();
            let texts = parts.iter().map(|part| match part.get("text").str() {
                Some(text) => text,
                None => format!("[{}]", part.get("kind").text()).into(),
            });
            // An answer to a prompt has no parts.
            if !parts.is_empty() {
                stream.prompt(&texts.collect::<Vec<_>>().join("\n"), out);
            }
        }
        "model.started" | "model.retried" | "model.settled" => {
            model(stream, &kind, &data, &scope, out)
        }
        "content.delta" | "content.completed" => content(stream, &data, &scope, out),
        "usage.recorded" => {
            let owner = data.get("owner").object();
            let spender = match (owner.get("runId").str(), stream.call(owner.get("callId"))) {
                (Some(run), _) => stream.request(&run, out),
                // This is a subagent's total, which counts only while its own stream has not been
                // read.
                (None, Some(call)) => Fact::new(Kind::Tool, &DIALECT, call),
                (None, None) => {
                    return out.unknown("owner of eve usage", data.get("kind").text().as_ref());
                }
            };
            out.mention(stream.session, spender.used(usage(data.get("usage"))));
        }
        "call.requested" => {
            let capability = data.get("capability").object();
            let (id, name, input) = (data.get("callId"), capability.get("name"), data.get("input"));
            let call =
                Call { id, name, input, starts_subagent: capability.get("kind").is("agent") };
            let owner = data.get("owner").object();
            let request = owner.get("runId").str().map(|run| stream.request(&run, out).key());
            let call =
                stream.begin_call(call, request, out).under(stream.call(owner.get("callId")));
            stream.add(call, out);
        }
        "call.started" => {
            let Some(call) = stream.call(data.get("callId")) else { return };
            if data.has("taskId") {
                out.mention(
                    stream.session,
                    Fact::new(Kind::Tool, &DIALECT, call).lasting(Lifetime::Background),
                );
            } else if data.has("clearedBy") {
                // A call that nobody was asked about is all execution, which needs no row of its
                // own.
                let execution = Fact::new(Kind::Execution, &DIALECT, call.as_role(Role::Execution));
                stream.add(execution.under(call).starting(stream.at), out);
            }
        }
        "call.settled" => {
            let Some(call) = stream.call(data.get("callId")) else { return };
            stream.end_call(call, ended, data.get("output"), data.get("error"), out);
        }
        "interaction.opened" => interaction(stream, &data, out),
        "interaction.settled" => {
            let wait = prompts::wait(&DIALECT, &data.get("interactionId").text());
            let wait = wait.until(stream.at).ended(prompts::outcome(&data.get("outcome").text()));
            stream.add(wait.with(prompts::answer(data.get("response"), out)), out);
        }
        "child.opened" | "child.sent" => {
            let Some(call) = stream.call(data.get("callId").or(data.get("owner").get("callId")))
            else {
                return;
            };
            data.get("sessionId")
                .str()
                .into_iter()
                .for_each(|child| stream.is_part_of(session_key(&child), out));
            let agent =
                subagent(call).also(join_delivery(stream, data.get("childDeliveryId"), out));
            stream.add(
                agent.named(data.get("name").text()).note("session", data.get("sessionId").str()),
                out,
            );
        }
        "context.started" | "context.settled" => {
            let turn = stream.turn_key(out);
            let before = data.get("trigger").get("inputTokens");
            let own = turn.and(&*data.get("changeId").text()).as_role(Role::Record);
            let change = compaction(own, &data.get("kind").text(), before).under(turn);
            stream.add(
                if data.has("outcome") {
                    change.until(stream.at).ended(ended)
                } else {
                    change.starting(stream.at)
                },
                out,
            );
        }
        // These repeat what the facts above say.
        "delivery.admitted" | "delivery.settled" | "turn.paused" | "model.requested"
        | "call.input" | "call.progress" | "response.submitted" | "response.admitted"
        | "response.settled" | "task.started" | "task.ended" => {}
        other => out.unknown("eve fact", other),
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
            let request = request
                .ended(outcome(&data.get("outcome").text()))
                .with(error_of(data.get("error"), out));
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
    let wait = prompts::asked(wait, &request, prompts::is_question(&request), out);
    // A subagent's prompt is repeated here. Its subject is then the call that started the subagent.
    let (subject, origin) =
        (stream.call(data.get("subject").get("callId")), data.get("origin").get("call").object());
    let asking = stream.call(origin.get("callId")).or(subject);
    if let Some(relay) = subject.filter(|_| asking != subject) {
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
