//! The OTLP receiver and `spanwatch record`, from the network's side.

mod limits;
mod recording;

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use rustix::process::Signal;
use serde_json::{Value, json};
use spanwatch_ingest::api::Inlet;
use spanwatch_ingest::registry::REGISTRY;
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::transport::otlp::{Limits, Receiver, ReceiverOptions};
use tokio::net::TcpSocket;

use crate::sandbox::Sandbox;
use crate::terminal::{Terminal, eventually};
use crate::wire::*;

const TRACES: &str = "/v1/traces";
const GZIP: (&str, &str) = ("content-encoding", "gzip");
const ZSTD: (&str, &str) = ("content-encoding", "zstd");
const TOKEN: &str = "s3cret-0123456789abcdef";

fn request(number: u8) -> Vec<u8> {
    protobuf(&[span(number)])
}

fn tools(numbers: impl IntoIterator<Item = u8>) -> Vec<String> {
    numbers.into_iter().map(|number| format!("Tool{number}")).collect()
}

fn head(length: usize) -> Vec<u8> {
    format!(
        "POST {TRACES} HTTP/1.1\r\nhost: x\r\n\
         content-type: application/json\r\ncontent-length: {length}\r\n\r\n"
    )
    .into()
}

fn nowhere() -> Inlet {
    Inlet::new(&REGISTRY, Arc::new(Bodies::new(None, None)), drop)
}

/// The receiver in this process, with limits small enough to reach.
fn limited(limits: Limits) -> (Receiver, SocketAddr) {
    let options = ReceiverOptions { limits, ..ReceiverOptions::default() };
    let receiver = Receiver::start(&[([127, 0, 0, 1], 0).into()], options, nowhere()).unwrap();
    let address = receiver.listening[0];
    (receiver, address)
}

#[test]
fn every_encoding_is_accepted_and_answered_in_kind() {
    let recorder = Recorder::start();
    let to = recorder.address;
    let mut deflated = Vec::new();
    flate2::read::ZlibEncoder::new(&request(4)[..], flate2::Compression::default())
        .read_to_end(&mut deflated)
        .unwrap();
    let (grpc_gzip, charset) =
        (("grpc-encoding", "gzip"), ("content-type", "application/json; charset=utf-8"));

    for (path, headers, body, kind, empty) in [
        (TRACES, &[PROTOBUF][..], request(1), PROTOBUF, &b""[..]),
        (TRACES, &[JSON], json_request(2), JSON, b"{}"),
        (TRACES, &[PROTOBUF, GZIP], gzip(&request(3)), PROTOBUF, b""),
        (TRACES, &[PROTOBUF, ("content-encoding", "deflate")], deflated, PROTOBUF, b""),
        (TRACES, &[charset, GZIP], gzip(&json_request(5)), JSON, b"{}"),
        (GRPC_TRACES, &[GRPC], grpc_frame(false, &request(6)), GRPC, &[0; 5]),
        (GRPC_TRACES, &[GRPC, grpc_gzip], grpc_frame(true, &gzip(&request(7))), GRPC, &[0; 5]),
        ("/v1/traces/v1/traces", &[PROTOBUF], request(8), PROTOBUF, b""),
        ("/api/public/otel/v1/traces", &[PROTOBUF], request(9), PROTOBUF, b""),
        ("/v1/logs", &[PROTOBUF], Vec::new(), PROTOBUF, b""),
        ("/v1/metrics", &[JSON], b"{}".into(), JSON, b"{}"),
        (
            "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
            &[GRPC],
            vec![0; 5],
            GRPC,
            &[0; 5],
        ),
        (
            "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
            &[GRPC],
            vec![0; 5],
            GRPC,
            &[0; 5],
        ),
    ] {
        let answer = post(to, path, headers, &body);
        assert_eq!(
            (answer.status, answer.header("content-type"), &answer.body[..]),
            (200, kind.1, empty),
            "{answer:?}"
        );
        assert_eq!(answer.header("grpc-status"), if kind == GRPC { "0" } else { "" });
    }
    assert_eq!(recorder.calls(), tools(1..=9));
}

#[test]
fn zstd_is_read_to_its_last_frame_and_checked() {
    let recorder = Recorder::start();
    let skippable = b"\x50\x2a\x4d\x18\x02\0\0\0hi".to_vec();
    let frames = [zstd(&request(1)), skippable, zstd(&request(2))].concat();
    assert_eq!(post(recorder.address, TRACES, &[PROTOBUF, ZSTD], &frames).status, 200);
    let framed = grpc_frame(true, &zstd(&request(3)));
    let answer = post(recorder.address, GRPC_TRACES, &[GRPC, ("grpc-encoding", "zstd")], &framed);
    assert_eq!(answer.header("grpc-status"), "0");

    let mut altered = zstd(&request(4));
    *altered.last_mut().unwrap() ^= 1;
    assert!(
        post(recorder.address, TRACES, &[PROTOBUF, ZSTD], &altered).text().contains("checksum")
    );
    assert_eq!(recorder.calls(), tools(1..=3));
}

#[test]
fn a_chunked_body_is_put_together() {
    let recorder = Recorder::start();
    let head = "POST /v1/traces HTTP/1.1\r\nhost: x\r\n\
                content-type: application/json\r\ntransfer-encoding: chunked\r\n\r\n";
    let mut stream = send_raw(recorder.address, head.as_bytes());
    for chunk in json_request(1).chunks(7).chain([&[][..]]) {
        stream
            .write_all(&[format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat())
            .unwrap();
    }
    assert_eq!(status_line(&stream), "HTTP/1.1 200 OK");
    assert_eq!(recorder.calls(), tools([1]));
}

#[test]
fn ipv6_loopback_works() {
    if TcpListener::bind("[::1]:0").is_err() {
        return eprintln!("skipped: this machine has no IPv6");
    }
    let recorder = Recorder::start_with(Sandbox::new(), "[::1]:0", &[], &[]);
    assert!(recorder.address.is_ipv6());
    post(recorder.address, TRACES, &[PROTOBUF], &request(1));
    post(recorder.address, GRPC_TRACES, &[GRPC], &grpc_frame(false, &request(2)));
    assert_eq!(recorder.calls(), tools([1, 2]));
}

#[test]
fn a_repeated_request_counts_once() {
    let recorder = Recorder::start();
    post(recorder.address, TRACES, &[PROTOBUF], &request(1));
    post(recorder.address, TRACES, &[JSON], &json_request(1));
    assert_eq!(recorder.calls(), tools([1]));
}

#[test]
fn a_bad_record_is_a_partial_success() {
    let recorder = Recorder::start();
    let mixed = |number| protobuf(&[span(number), vec![0xff; 3]]);
    let one_rejected =
        field(1, &[&[8, 1][..], &field(2, b"some records could not be decoded")].concat());
    let answer = post(recorder.address, TRACES, &[PROTOBUF], &mixed(1));
    assert_eq!((answer.status, &answer.body), (200, &one_rejected));
    let answer = post(recorder.address, GRPC_TRACES, &[GRPC], &grpc_frame(false, &mixed(2)));
    assert_eq!(
        (answer.header("grpc-status"), &answer.body),
        ("0", &grpc_frame(false, &one_rejected))
    );

    for (path, body, counter) in [
        (TRACES, json!({"resourceSpans": [{"scopeSpans": [{"spans": [7]}]}]}), "rejectedSpans"),
        (
            "/v1/logs",
            json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [7]}]}]}),
            "rejectedLogRecords",
        ),
        (
            "/v1/metrics",
            json!({"resourceMetrics": [{"scopeMetrics": [{"metrics": [7]}]}]}),
            "rejectedDataPoints",
        ),
    ] {
        let answer = post(recorder.address, path, &[JSON], body.to_string().as_bytes());
        let body: Value = serde_json::from_slice(&answer.body).unwrap();
        assert_eq!((answer.status, &body["partialSuccess"][counter]), (200, &json!("1")), "{body}");
    }
    assert_eq!(recorder.calls(), tools([1, 2]));
}

#[test]
fn each_mistake_is_refused_with_its_fix() {
    let recorder = Recorder::start();
    for (path, headers, body, status, fix) in [
        ("/", &[JSON][..], json_request(1), 404, "must end in /v1/traces"),
        ("/", &[JSON], vec![b' '; 3 << 20], 404, "must end in /v1/traces"),
        (
            TRACES,
            &[("content-type", "text/plain")],
            json_request(1),
            415,
            "OTEL_EXPORTER_OTLP_PROTOCOL",
        ),
        (
            TRACES,
            &[JSON, ("content-encoding", "br")],
            json_request(1),
            415,
            "OTEL_EXPORTER_OTLP_COMPRESSION",
        ),
        (TRACES, &[JSON], b"{\"resourceSpans\": [".into(), 400, "not OTLP JSON"),
        (TRACES, &[PROTOBUF], vec![0xff; 9], 400, "not an OTLP protobuf"),
        (TRACES, &[PROTOBUF], json_request(1), 400, "content type says protobuf"),
        (TRACES, &[PROTOBUF], gzip(&request(1)), 400, "no Content-Encoding"),
        (TRACES, &[PROTOBUF, GZIP], request(1), 400, "cannot be inflated"),
        (TRACES, &[PROTOBUF], zstd(&request(1)), 400, "no Content-Encoding: zstd"),
        (TRACES, &[PROTOBUF, ZSTD], request(1), 400, "cannot be inflated"),
        (TRACES, &[PROTOBUF, ZSTD], zstd(&request(1))[..20].to_vec(), 400, "cannot be inflated"),
        (TRACES, &[JSON, ("origin", "https://example.com")], json_request(1), 403, "web pages"),
        (TRACES, &[JSON, ("origin", "null")], json_request(1), 403, "web pages"),
        (TRACES, &[JSON, ("sec-fetch-site", "same-origin")], json_request(1), 403, "web pages"),
    ] {
        let answer = post(recorder.address, path, headers, &body);
        assert!(
            answer.status == status && answer.text().contains(fix),
            "{headers:?}: {}",
            answer.text()
        );
        // The body is a google.rpc.Status, whose first field is its code.
        let (kind, start) =
            if headers[0] == PROTOBUF { (PROTOBUF, &[8][..]) } else { (JSON, &b"{\"code\":"[..]) };
        assert!(
            answer.header("content-type") == kind.1 && answer.body.starts_with(start),
            "{answer:?}"
        );
        recorder.wait_for(fix);
    }
    let get = send_raw(recorder.address, b"GET /v1/traces HTTP/1.1\r\nhost: x\r\n\r\n");
    assert_eq!(status_line(&get), "HTTP/1.1 405 Method Not Allowed");
    let preflight =
        b"OPTIONS /v1/traces HTTP/1.1\r\nhost: x\r\norigin: https://example.com\r\n\r\n";
    assert_eq!(status_line(&send_raw(recorder.address, preflight)), "HTTP/1.1 403 Forbidden");

    for (path, body, code) in [
        (GRPC_TRACES, grpc_frame(false, &[0xff; 9]), "3"),
        (GRPC_TRACES, request(1), "3"),
        (GRPC_TRACES, grpc_frame(true, &request(1)), "3"),
        ("/other.Service/Export", vec![0; 5], "12"),
    ] {
        let answer = post(recorder.address, path, &[GRPC], &body);
        assert_eq!((answer.status, answer.header("grpc-status")), (200, code));
        assert_ne!(answer.header("grpc-message"), "");
    }
    assert_eq!(recorder.calls(), tools([]));
}

#[test]
fn a_token_is_required_over_http_and_grpc_and_never_printed() {
    let from_file = Sandbox::new();
    std::fs::write(from_file.home().join("token"), format!("{TOKEN}\r\n")).unwrap();
    for mut recorder in [
        Recorder::start_with(Sandbox::new(), "127.0.0.1:0", &[], &[("SPANWATCH_TOKEN", TOKEN)]),
        Recorder::start_with(
            from_file,
            "127.0.0.1:0",
            &["--token-file", "token"],
            &[("SPANWATCH_TOKEN", "other")],
        ),
    ] {
        let send = |number, value: &str| {
            let header = (if value.is_empty() { "x-other" } else { "authorization" }, value);
            let http = post(recorder.address, TRACES, &[PROTOBUF, header], &request(number));
            let grpc = post(
                recorder.address,
                GRPC_TRACES,
                &[GRPC, header],
                &grpc_frame(false, &request(number + 1)),
            );
            assert_eq!(http.header("www-authenticate") == "Bearer", http.status == 401);
            (http.status, grpc.header("grpc-status").to_owned())
        };
        let (longer, shorter) = (format!("Bearer {TOKEN}0"), format!("Bearer {}", &TOKEN[..9]));
        for wrong in
            ["", "Bearer", "Bearer other", &longer, &shorter, TOKEN, &format!("Basic {TOKEN}")]
        {
            assert_eq!(send(9, wrong), (401, "16".into()), "{wrong}");
        }
        assert_eq!(send(1, &format!("Bearer {TOKEN}")), (200, "0".into()));
        assert_eq!(send(3, &format!("bearer%20{TOKEN}")), (200, "0".into()));
        recorder.stop(Signal::INT);
        assert_eq!(recorder.calls(), tools(1..=4));
        let everything =
            recorder.said() + &String::from_utf8_lossy(&std::fs::read(recorder.file()).unwrap());
        assert!(
            everything.contains("with 401") && !everything.contains(&TOKEN[..9]),
            "{everything}"
        );
    }
}

#[test]
fn a_token_that_cannot_work_is_refused_without_quoting_it() {
    let sandbox = Sandbox::new();
    for (token, why) in [("\n", "is empty"), ("two words", "may hold only")] {
        std::fs::write(sandbox.home().join("token"), token).unwrap();
        let output =
            sandbox.run(["record", "new", "--listen", "127.0.0.1:0", "--token-file", "token"]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && said.contains(why) && !said.contains("words"),
            "{said}"
        );
    }
}

#[test]
fn a_taken_port_fails_a_recording_and_leaves_a_viewer_its_files() {
    let (sandbox, taken) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap().to_string();
    let output = sandbox.run(["record", "new", "--listen", &address]);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && said.contains(&address) && said.contains("--listen"),
        "{said}"
    );
    assert!(!sandbox.home().join("new").exists());
    Terminal::start(&sandbox, ["--listen", &address])
        .wait_for("another collector or viewer has it");
}

#[test]
fn a_port_that_is_held_on_any_address_is_left_whole() {
    let mut holders = vec!["127.0.0.1:0", "[::1]:0", "0.0.0.0:0", "[::]:0"];
    if cfg!(target_os = "linux") {
        holders.push("127.0.0.2:0");
    }
    for holder in holders {
        let holder: SocketAddr = holder.parse().unwrap();
        // It never listens, so the test opens nothing to the network.
        let socket = if holder.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() };
        let Ok(socket) = socket.and_then(|socket| socket.bind(holder).map(|()| socket)) else {
            assert!(holder.is_ipv6(), "only IPv6 may be missing");
            continue;
        };
        let port = socket.local_addr().unwrap().port();
        let asked = [
            (Ipv4Addr::LOCALHOST, port).into(),
            (Ipv6Addr::LOCALHOST, port).into(),
            ([127, 0, 0, 1], 0).into(),
        ];
        let receiver = Receiver::start(&asked, ReceiverOptions::default(), nowhere()).unwrap();
        assert!(
            matches!(receiver.listening[..], [only] if only.port() != port),
            "{holder}: {:?}",
            receiver.listening
        );
        assert_eq!(receiver.failed.len(), 1, "{holder}");
    }
}

#[test]
fn a_port_can_be_taken_again_right_after_its_last_use() {
    let (first, address) = limited(Limits::default());
    let connection = send_raw(address, &[head(2), b"{}".to_vec()].concat());
    assert_eq!(status_line(&connection), "HTTP/1.1 200 OK");
    drop(first);
    drop(connection);
    // A process that another test is starting holds a copy of the old listener for a moment.
    let start =
        || Receiver::start(&[address, address], ReceiverOptions::default(), nowhere()).unwrap();
    eventually(|| "the port".into(), || (start().listening == [address]).then_some(()));
}
