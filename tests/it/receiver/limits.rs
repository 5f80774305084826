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
