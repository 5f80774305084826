//! OTLP sent to the viewer: from the first request until the last record is on screen.

use std::ops::Range;
use std::time::Instant;

use crate::measure::Figures;
use crate::sandbox::Sandbox;
use crate::terminal::Terminal;
use crate::viewer::FREE_PORT;
use crate::wire::{GRPC, GRPC_TRACES, PROTOBUF, field};
use crate::{measure, wire};

pub const TRACES: &str = "/v1/traces";
const BATCH: usize = 512;
pub const LAST: &str = "the-last-one";

pub type Pairs<'a> = &'a [(&'a str, &'a str)];

fn attributes(number: u8, pairs: Pairs<'_>) -> Vec<u8> {
    let pair = |(key, value): &(&str, &str)| {
        [field(1, key.as_bytes()), field(2, &field(1, value.as_bytes()))].concat()
    };
    pairs.iter().flat_map(|each| field(number, &pair(each))).collect()
}

fn time(number: u8, millis: usize) -> Vec<u8> {
    [&[number << 3 | 1][..], &((1_750_000_000_000 + millis as u64) * 1_000_000).to_le_bytes()]
        .concat()
}

/// Its number is also its start in milliseconds. The parent of a root is 0.
pub fn span(
    trace: usize,
    number: usize,
    parent: usize,
    end: usize,
    name: &str,
    pairs: Pairs<'_>,
) -> Vec<u8> {
    let parent = if parent == 0 { Vec::new() } else { field(4, &parent.to_be_bytes()) };
    let ids = [field(1, &(trace as u128).to_be_bytes()), field(2, &number.to_be_bytes()), parent]
        .concat();
    [ids, field(5, name.as_bytes()), time(7, number), time(8, end), attributes(9, pairs)].concat()
}

fn claude_code_spans(count: usize) -> Vec<Vec<u8>> {
    session_spans("wide", 0, count)
}

/// Turns of ten spans, with the numbers after `first` up to `count`.
pub fn session_spans(session: &str, first: usize, count: usize) -> Vec<Vec<u8>> {
    let record = |number: usize| {
        let (root, id, session) =
            (number - (number - 1) % 10, number.to_string(), ("session.id", session));
        let prompt = if root + 10 > count { LAST } else { "build a part" };
        let request = [
            session,
            ("request_id", &id),
            ("model", "claude-haiku-4-5"),
            ("input_tokens", "10"),
            ("output_tokens", "5"),
        ];
        match (number - root, number % 2) {
            (0, _) => span(
                root,
                number,
                0,
                root + 10,
                "claude_code.interaction",
                &[session, ("user_prompt", prompt)],
            ),
            (_, 0) => span(root, number, root, number + 1, "claude_code.llm_request", &request),
            _ => span(
                root,
                number,
                root,
                number + 1,
                "claude_code.tool",
                &[session, ("tool_name", "Bash"), ("tool_use_id", &id)],
            ),
        }
    };
    (first + 1..=count).map(record).collect()
}

pub fn requests(records: &[Vec<u8>], batch: usize, resource: Pairs<'_>) -> Vec<Vec<u8>> {
    let request = |records: &[Vec<u8>]| {
        let records: Vec<u8> = records.iter().flat_map(|record| field(2, record)).collect();
        field(1, &[field(1, &attributes(1, resource)), field(2, &records)].concat())
    };
    records.chunks(batch).map(request).collect()
}

pub fn claude_code(records: &[Vec<u8>]) -> Vec<Vec<u8>> {
    requests(records, BATCH, &[("service.name", "claude-code")])
}

fn send(path: &str, headers: Pairs<'_>, bodies: &[Vec<u8>]) -> Figures {
    let sandbox = Sandbox::new();
    let terminal = Terminal::start(&sandbox, FREE_PORT);
    let (address, started) = (([127, 0, 0, 1], terminal.port()).into(), Instant::now());
    for body in bodies {
        assert_eq!(wire::post(address, path, headers, body).status, 200);
    }
    measure::screen(&terminal, started, bodies.iter().map(Vec::len).sum(), |screen| {
        screen.contains(LAST)
    })
}

pub fn protobuf(count: usize) -> Figures {
    send(TRACES, &[PROTOBUF], &claude_code(&claude_code_spans(count)))
}

pub fn gzip(count: usize) -> Figures {
    let bodies: Vec<_> =
        claude_code(&claude_code_spans(count)).iter().map(|body| wire::gzip(body)).collect();
    send(TRACES, &[PROTOBUF, ("content-encoding", "gzip")], &bodies)
}

pub fn grpc(count: usize) -> Figures {
    let bodies: Vec<_> = claude_code(&claude_code_spans(count))
        .iter()
        .map(|body| wire::grpc_frame(false, body))
        .collect();
    send(GRPC_TRACES, &[GRPC], &bodies)
}

pub fn logs(count: usize) -> Figures {
    send("/v1/logs", &[PROTOBUF], &claude_code(&log_records("wide", 0..count)))
}

pub fn log_records(session: &str, numbers: Range<usize>) -> Vec<Vec<u8>> {
    let count = numbers.end;
    let record = |number: usize| {
        let (id, turn) = (number.to_string(), (number / 10).to_string());
        let (name, own) = match (number % 10, number % 2) {
            (0, _) => (
                "user_prompt",
                [
                    ("prompt", if number + 10 >= count { LAST } else { "build a part" }),
                    ("prompt_length", "12"),
                ],
            ),
            (_, 1) => ("api_request", [("request_id", &*id), ("output_tokens", "5")]),
            _ => ("tool_result", [("tool_use_id", &*id), ("tool_name", "Bash")]),
        };
        let common = [
            ("session.id", session),
            ("event.name", name),
            ("event.sequence", &id),
            ("prompt.id", &turn),
        ];
        let body = field(5, &field(1, format!("claude_code.{name}").as_bytes()));
        [time(1, number), body, attributes(6, &[&common[..], &own].concat())].concat()
    };
    numbers.map(record).collect()
}

pub fn codex_noise(count: usize) -> Figures {
    let mut bodies = noise_requests(2..count);
    bodies.extend(claude_code(&claude_code_spans(10)));
    send(TRACES, &[PROTOBUF], &bodies)
}

pub fn noise_requests(numbers: Range<usize>) -> Vec<Vec<u8>> {
    let pairs = [
        ("code.file.path", "core/src/client.rs"),
        ("thread.name", "tokio-rt-worker"),
        ("busy_ns", "4100"),
    ];
    let noise: Vec<_> = numbers
        .map(|number| span(1, number, number / 2, number + 1, "receiving", &pairs))
        .collect();
    requests(&noise, BATCH, &[("service.name", "codex_exec"), ("telemetry.sdk.language", "rust")])
}

/// Each request carries every earlier message, so the input grows with the square of their number.
pub fn repeated_history(count: usize) -> Figures {
    let message = |role: &str, text: &str| {
        format!(r#"{{"role":"{role}","parts":[{{"type":"text","content":"{text}"}}]}}"#)
    };
    let mut history = Vec::new();
    let record = |number: usize| {
        history.push(message(
            "user",
            &if number == count { LAST.into() } else { format!("question {number}") },
        ));
        let (input, reply) =
            (format!("[{}]", history.join(",")), message("assistant", &format!("answer {number}")));
        let output = format!("[{reply}]");
        history.push(reply);
        let call = [
            ("gen_ai.operation.name", "chat"),
            ("gen_ai.conversation.id", "wide"),
            ("gen_ai.request.model", "gpt-5"),
        ];
        let content = [("gen_ai.input.messages", &*input), ("gen_ai.output.messages", &output)];
        span(number, number, 0, number + 1, "chat gpt-5", &[&call[..], &content].concat())
    };
    send(
        TRACES,
        &[PROTOBUF],
        &requests(&(1..=count).map(record).collect::<Vec<_>>(), 8, &[("service.name", "shop")]),
    )
}

/// Each agent makes 200 calls, and the last of them starts the next agent.
pub fn nested_subagents(depth: usize) -> Figures {
    const SPANS_EACH: usize = 201;
    let count = depth * SPANS_EACH;
    let record = |number: usize| {
        let (agent, id) = (number - (number - 1) % SPANS_EACH, number.to_string());
        if number == agent {
            let pairs = [("gen_ai.operation.name", "invoke_agent"), ("gen_ai.agent.name", &*id)];
            return span(1, number, number - 1, count + 1, "invoke_agent", &pairs);
        }
        // Finished subagents fold, so the call that is waited for is the outermost agent's.
        let (name, agent) = if number == count { (LAST, 1) } else { ("work", agent) };
        let end = if number.is_multiple_of(SPANS_EACH) { count } else { number };
        let pairs = [
            ("gen_ai.operation.name", "execute_tool"),
            ("gen_ai.tool.name", name),
            ("gen_ai.tool.call.id", &id),
        ];
        span(1, number, agent, end + 1, "execute_tool", &pairs)
    };
    send(
        TRACES,
        &[PROTOBUF],
        &requests(&(1..=count).map(record).collect::<Vec<_>>(), BATCH, &[("service.name", "shop")]),
    )
}

/// A batch job, whose root span comes after all of its requests.
pub fn one_trace(count: usize) -> Figures {
    let record = |number: usize| {
        let pairs = [
            ("gen_ai.operation.name", "chat"),
            ("gen_ai.request.model", "gpt-5"),
            ("gen_ai.usage.input_tokens", "100"),
            ("gen_ai.usage.output_tokens", "10"),
        ];
        span(1, number, 1, number + 1, "chat gpt-5", &pairs)
    };
    let mut records: Vec<_> = (2..count + 2).map(record).collect();
    records.push(span(1, 1, 0, count + 2, LAST, &[]));
    send(TRACES, &[PROTOBUF], &requests(&records, BATCH, &[("service.name", "shop")]))
}
