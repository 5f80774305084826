//! Bodies that are too large, too many or too slow.

use std::time::Duration;

use super::*;

#[test]
fn a_zstd_window_counts_against_the_limits() {
    let (_receiver, to) = limited(Limits { memory: 4 << 20, ..Limits::default() });
    for (window_log, status) in [(20, 200), (23, 503), (31, 413)] {
        // A frame that asks for this window, and has one empty block.
        let frame = [0x28, 0xb5, 0x2f, 0xfd, 0, (window_log - 10) << 3, 1, 0, 0];
        assert_eq!(post(to, TRACES, &[PROTOBUF, ZSTD], &frame).status, status, "{window_log}");
    }
}

#[test]
fn the_size_limit_holds_before_and_after_inflating() {
    let recorder = Recorder::start();
    assert_eq!(
        status_line(&send_raw(recorder.address, &head((128 << 20) + 1))),
        "HTTP/1.1 413 Payload Too Large"
    );
    let padded = [request(1), field(15, &vec![0; 5 << 20])].concat();
    assert_eq!(post(recorder.address, TRACES, &[PROTOBUF], &padded).status, 200);

    let (_receiver, to) = limited(Limits { body: 100_000, ..Limits::default() });
    let large = vec![0; 100_001];
    assert_eq!(post(to, TRACES, &[PROTOBUF], &large).status, 413);
    assert_eq!(post(to, TRACES, &[PROTOBUF, ("transfer-encoding", "chunked")], &large).status, 413);
    assert_eq!(post(to, TRACES, &[PROTOBUF, GZIP], &gzip(&large)).status, 413);
    assert_eq!(post(to, TRACES, &[PROTOBUF, ZSTD], &zstd(&large)).status, 413);
    assert_eq!(post(to, TRACES, &[PROTOBUF, ZSTD], &zstd(&large[..60_000]).repeat(2)).status, 413);
    assert_eq!(
        post(to, GRPC_TRACES, &[GRPC], &grpc_frame(false, &large)).header("grpc-status"),
        "8"
    );
}

#[test]
fn a_record_that_decodes_to_too_much_costs_only_itself() {
    let recorder = Recorder::start();
    let many = 600_000;
    let with = |more: Vec<u8>| protobuf(&[[span(1), more].concat(), span(2)]);
    let list = field(5, &field(1, &[]).repeat(many));
    let items_in_text = field(1, "{},".repeat(4 * many).as_bytes());
    for more in [
        field(11, &[]).repeat(many),
        field(9, &field(2, &list)),
        field(9, &field(2, &items_in_text)),
    ] {
        let answer = post(recorder.address, TRACES, &[PROTOBUF, GZIP], &gzip(&with(more)));
        assert!(answer.status == 200 && answer.text().contains("could not be decoded"));
    }
    let json = String::from_utf8(json_request(3)).unwrap();
    let events = format!(r#""spans":[{{"spanId":"01","events":[{}{{}}]}},"#, "{},".repeat(many));
    let body = json.replace(r#""spans":["#, &events);
    let answer = post(recorder.address, TRACES, &[JSON], body.as_bytes());
    assert!(answer.text().contains(r#""rejectedSpans":"1""#), "{answer:?}");

    // Commas in a text are no values.
    let prose = format!(r#""spans":[{{"note":"\"{}","#, "a, ".repeat(many));
    let body = String::from_utf8(json_request(4)).unwrap().replace(r#""spans":[{"#, &prose);
    assert_eq!(post(recorder.address, TRACES, &[JSON], body.as_bytes()).text(), "{}");

    assert_eq!(recorder.calls(), tools(2..=4));
    let skipped = &recorder.sandbox.summary(&[recorder.file()])["skipped"][0];
    assert_eq!(skipped["reason"], "a record has more than 500000 values");
    assert_eq!(skipped["count"], 4);
}

#[test]
fn a_request_that_decodes_to_too_much_is_refused() {
    let (_receiver, to) = limited(Limits::default());
    let many = 1_100_000;
    let objects = "{},".repeat(many) + "{}";
    let list =
        format!(r#"{{"attributes":[{{"value":{{"arrayValue":{{"values":[{objects}]}}}}}}]}}"#);
    for (kind, body) in [
        (PROTOBUF, field(1, &[]).repeat(many)),
        (PROTOBUF, field(1, &field(1, &field(1, &[]).repeat(many)))),
        (PROTOBUF, field(1, &field(2, &field(2, &[]).repeat(200_001)))),
        (JSON, format!(r#"{{"resourceSpans":[{objects}]}}"#).into()),
        (
            JSON,
            format!(r#"{{"resourceSpans":[{{"scopeSpans":[{{"spans":[{objects}]}}]}}]}}"#).into(),
        ),
        (JSON, format!(r#"{{"resourceSpans":[{{"resource":{list}}}]}}"#).into()),
    ] {
        let answer = post(to, TRACES, &[kind], &body);
        assert!(answer.status == 413 && answer.text().contains("more than"), "{answer:?}");
    }
}

#[test]
fn overload_is_answered_with_a_retry_and_spares_small_requests() {
    let (_receiver, to) = limited(Limits { memory: 800_000, ..Limits::default() });
    let padded = |size| [request(1), field(15, &vec![0; size])].concat();
    // Only the inflated size is past the limit.
    assert_eq!(post(to, TRACES, &[PROTOBUF, GZIP], &gzip(&padded(900_000))).status, 503);

    // A stalled request may itself lose the race for memory, so more of them come until one has
    // won.
    let mut stalled = Vec::new();
    let overloaded = || {
        stalled.push(send_raw(to, &[head(700_000), vec![b' '; 400_000]].concat()));
        Some(post(to, TRACES, &[PROTOBUF], &padded(400_000))).filter(|answer| answer.status == 503)
    };
    let answer = eventually(|| "an overload".into(), overloaded);
    assert_eq!(answer.header("retry-after"), "1");
    assert_eq!(
        post(to, GRPC_TRACES, &[GRPC], &grpc_frame(false, &padded(750_000))).header("grpc-status"),
        "14"
    );
    assert_eq!(post(to, TRACES, &[PROTOBUF], &request(2)).status, 200);

    drop(stalled);
    let is_taken = || (post(to, TRACES, &[PROTOBUF], &padded(600_000)).status == 200).then_some(());
    eventually(|| "the memory to come back".into(), is_taken);
}

#[test]
fn stalled_clients_hold_nobody_up() {
    let (_receiver, to) = limited(Limits { connections: 4, ..Limits::default() });
    let stalls = [
        Vec::new(),
        b"POST /v1/tr".to_vec(),
        head(10),
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec(),
    ];
    let stalled: Vec<_> = stalls.iter().cycle().take(12).map(|bytes| send_raw(to, bytes)).collect();
    assert_eq!(post(to, TRACES, &[PROTOBUF], &request(1)).status, 200);
    assert_eq!(status_line(&stalled[0]), "", "the quietest connection gives way");
}

#[test]
fn stalled_clients_are_timed_out() {
    let brief = Duration::from_millis(300);
    let (_receiver, to) = limited(Limits { patience: brief, ..Limits::default() });
    let [silent, in_head, in_body] =
        [&b""[..], b"POST /v1/tr", &head(10)].map(|bytes| send_raw(to, bytes));
    assert_eq!(status_line(&silent), "");
    assert_eq!(status_line(&in_head), "");
    assert_eq!(status_line(&in_body), "HTTP/1.1 408 Request Timeout");

    let (_receiver, to) = limited(Limits { idle: brief, ..Limits::default() });
    let (mut idle, mut answers) =
        (send_raw(to, &[head(2), b"{}POST /v1/tr".to_vec()].concat()), String::new());
    idle.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    idle.read_to_string(&mut answers).unwrap();
    assert!(answers.starts_with("HTTP/1.1 200"), "{answers}");
}
