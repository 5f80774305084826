//! Which traces are one conversation.

use serde_json::json;
use spanwatch_model::{Time, World};

use super::spans::{and, chat, from_library, from_service, live, observe, span};
use super::{check_sessions, prompts, recorded};

#[test]
fn two_users_who_both_say_hello_are_two() {
    let sessions = live(recorded("openinference-openai/web-same-greeting"));
    let mut found: Vec<_> = sessions.iter().map(|session| prompts(session)).collect();
    found.retain(|prompts| !prompts.is_empty());
    found.sort();
    let of_order = |question| ["Hello", question, "Thanks, and the carrier?"];
    assert_eq!(found, [of_order("Where is order A1?"), of_order("Where is order B2?")]);
}

#[test]
fn two_users_who_say_hello_at_once_are_not_twins() {
    let hello = |id, at| span("a", (id, id, 0), (at, at + 100), chat(&["Hello", "Hi!"]));
    check_sessions(vec![hello(1, 0), hello(2, 1)], &[&["Hello"], &["Hello"]]);
}

#[test]
fn two_users_stay_apart_when_each_request_has_a_twin() {
    let mut lines = Vec::new();
    let conversations: [&[&str]; 4] = [
        &["Hello", "Hi!"],
        &["Hello", "Hi!"],
        &["Hello", "Hi!", "tea?", "Yes."],
        &["Hello", "Hi!", "rain?", "No."],
    ];
    for (number, texts) in (1..).zip(conversations) {
        let (at, twin) = (u64::from(number) * 5000, number + 10);
        lines.push(span("a", (number, number, 0), (at, at + 100), chat(texts)));
        lines.push(from_library(
            "client",
            span("a", (twin, twin, 0), (at + 1, at + 99), chat(texts)),
        ));
    }
    check_sessions(lines, &[&["Hello", "rain?"], &["Hello", "tea?"]]);
}

#[test]
fn twins_are_one_request_wherever_they_fall_and_whichever_comes_first() {
    for at in [1000, 1999, 3999] {
        let hello = |ids, times| span("a", ids, times, chat(&["Hello", "Hi!"]));
        let mut lines = vec![
            hello((1, 2, 1), (at, at + 100)),
            from_library("client", hello((2, 3, 0), (at + 1, at + 99))),
        ];
        for _ in 0..2 {
            let sessions = live(observe(&lines).0);
            let requests: Vec<u64> = sessions.iter().map(|it| it.totals.llm_requests).collect();
            assert_eq!(requests, [1], "at {at}");
            lines.reverse();
        }
    }
}

#[test]
fn a_steady_run_of_requests_with_equal_tokens_can_lose_its_oldest_turns() {
    let request = |number: u32| {
        let at = u64::from(number) * 500;
        let texts = chat(&[format!("question {number}"), format!("answer {number}")]);
        let attributes = and(texts, json!({"gen_ai.conversation.id": "poll"}));
        span("a", (number, number, 0), (at, at + 100), attributes)
    };
    let mut world = World::default();
    world.add(observe(&Vec::from_iter((1..=40).map(request))).0, None);
    let key = *world.sessions(Time::MIN)[0].keys.get_min().unwrap();

    assert!(world.drop_oldest_turns(key, 10));
    let session = &world.sessions(Time::MIN)[0];
    assert_eq!((session.turns.len(), session.totals.llm_requests), (5, 40));

    let forgotten = world.forget_dropped_traces(key);
    assert!(forgotten.len() >= 34 && !forgotten.iter().any(|&trace| world.knows(trace)));
    let session = &world.sessions(Time::MIN)[0];
    assert_eq!((session.key(), session.keys.len() + forgotten.len()), (key, 41));
}

#[test]
fn a_reply_that_is_asked_for_again_stays_in_its_conversation() {
    let lines = vec![
        span("a", (1, 1, 0), (0, 100), chat(&["tea?", "Yes."])),
        span("a", (2, 2, 0), (200, 300), chat(&["tea?", "Yes.", "milk?", "No."])),
        span("a", (3, 3, 0), (400, 500), chat(&["tea?", "Yes.", "milk?", "A little."])),
    ];
    check_sessions(lines, &[&["tea?", "milk?", "milk?"]]);
}

#[test]
fn a_conversation_goes_on_in_another_worker_of_its_service() {
    let reply = "Order A1 left the warehouse this morning, and should be with you by Monday noon.";
    let lines = vec![
        span("a", (1, 1, 0), (0, 100), chat(&["Where is A1?", reply])),
        span("b", (2, 2, 0), (200, 300), chat(&["Where is A1?", reply, "Thanks", "Bye."])),
    ];
    check_sessions(lines, &[&["Where is A1?", "Thanks"]]);
}

#[test]
fn a_request_continues_the_response_that_it_names() {
    let response = |id: &str| json!({"gen_ai.response.id": id});
    let previous = json!({"gen_ai.request.previous_response.id": "resp_1"});
    let lines = vec![
        span("a", (1, 1, 0), (0, 100), and(chat(&["tea?", "Yes."]), response("resp_1"))),
        span("a", (2, 2, 0), (200, 300), and(chat(&["rain?", "No."]), response("resp_2"))),
        span("b", (3, 3, 0), (400, 500), and(chat(&["milk?", "No."]), previous)),
    ];
    check_sessions(lines, &[&["tea?", "milk?"], &["rain?"]]);
}

#[test]
fn only_a_random_id_is_shared_between_services() {
    let lines = |id: &str| {
        let request = |service, number: u32, text| {
            let at = u64::from(number) * 1000;
            let attributes = and(chat(&[text, "Yes."]), json!({"gen_ai.conversation.id": id}));
            from_service(service, span("a", (number, number, 0), (at, at + 100), attributes))
        };
        vec![request("billing", 1, "tea?"), request("support", 2, "milk?")]
    };
    for id in ["1", "default", "conversation-of-the-user-0001"] {
        check_sessions(lines(id), &[&["tea?"], &["milk?"]]);
    }
    for id in ["4a8f63f6-7626-4416-a874-fc7bd2c3f005", "conv_01JB2X7K9Q4M8ZP3T6V5W0YRCD"] {
        check_sessions(lines(id), &[&["tea?", "milk?"]]);
    }
}
