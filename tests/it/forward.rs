//! `--forward`, between a client and a mock back end.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use base64::Engine;
use rustix::process::Signal;
use spanwatch_ingest::api::{Delivery, Inlet};
use spanwatch_ingest::registry::REGISTRY;
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::transport::otlp::{Destination, Limits, Receiver, ReceiverOptions};
use spanwatch_model::{Forwarding, Intake};

use crate::sandbox::Sandbox;
use crate::terminal::{Terminal, eventually};
use crate::wire::*;

const ANY_PORT: &str = "127.0.0.1:0";

fn forwarding(url: &str, variables: &[(&str, &str)]) -> Recorder {
    Recorder::start_with(Sandbox::new(), ANY_PORT, &["--forward", url], variables)
}

fn send(to: SocketAddr) {
    assert_eq!(post(to, "/v1/traces", &[JSON], &json_request(1)).status, 200);
}

/// Stops the recorder, and returns what it said.
fn check_counts(mut recorder: Recorder, counts: &str) -> String {
    assert_eq!(recorder.stop(Signal::INT), Some(0), "{}", recorder.said());
    assert!(recorder.said().contains(counts), "{}", recorder.said());
    recorder.said()
}

/// Stops a recorder that cannot forward this many requests.
fn check_dropped(mut recorder: Recorder, dropped: usize) {
    assert_eq!(recorder.stop(Signal::INT), Some(1));
    let said = recorder.said();
    assert!(
        said.contains(&format!("0 refused, {dropped} dropped"))
            && said.contains("could not be forwarded"),
        "{said}"
    );
}

/// The headers of a gRPC failure whose `RetryInfo` asks for this many seconds.
fn retry_info(code: &str, seconds: u8) -> Vec<(&'static str, String)> {
    let detail =
        [field(1, b"type.googleapis.com/google.rpc.RetryInfo"), field(2, &field(1, &[8, seconds]))]
            .concat();
    let details = base64::prelude::BASE64_STANDARD.encode(field(3, &detail));
    vec![("grpc-status", code.into()), ("grpc-status-details-bin", details)]
}

#[test]
fn requests_arrive_unchanged() {
    let backend = Backend::accepting();
    let recorder = forwarding(&format!("{}/otel/?key=hidden", backend.url()), &[]);
    let (zipped, key) = (gzip(&protobuf(&[span(2)])), ("authorization", "Bearer theirs"));
    let requests = [
        ("/v1/traces", "/otel/v1/traces?key=hidden", vec![JSON, key], json_request(1)),
        (
            "/v1/traces",
            "/otel/v1/traces?key=hidden",
            vec![PROTOBUF, ("content-encoding", "gzip")],
            zipped.clone(),
        ),
        ("/v1/logs", "/otel/v1/logs?key=hidden", vec![PROTOBUF, ("x-team", "a")], Vec::new()),
        (
            GRPC_TRACES,
            GRPC_TRACES,
            vec![GRPC, ("grpc-encoding", "gzip"), key],
            grpc_frame(true, &zipped),
        ),
    ];
    assert_eq!(post(recorder.address, "/v1/traces", &[JSON], b"refused here").status, 400);
    for (index, (path, onward, headers, body)) in requests.iter().enumerate() {
        post(recorder.address, path, headers, body);
        let arrived = &backend.wait_for(index + 1)[index];
        assert_eq!((arrived.path.as_str(), &arrived.body), (*onward, body));
        for (name, value) in headers {
            assert_eq!(arrived.header(name), *value);
        }
    }
    assert_eq!(recorder.calls(), ["Tool1", "Tool2"]);
    assert!(
        !check_counts(recorder, "4 sent, 0 waiting, 0 retried, 0 refused, 0 dropped")
            .contains("hidden")
    );
}

#[test]
fn our_token_is_never_passed_on() {
    for (own_headers, expected) in
        [("", ""), ("Authorization=Basic%20a2V5, x-team=a", "Basic a2V5")]
    {
        let backend = Backend::accepting();
        let variables =
            [("SPANWATCH_TOKEN", "our-token"), ("SPANWATCH_FORWARD_HEADERS", own_headers)];
        let recorder = forwarding(&backend.url(), &variables);
        let (bearer, copy) = (("authorization", "Bearer our-token"), ("x-api-key", "our-token"));
        assert_eq!(post(recorder.address, "/v1/traces", &[JSON], &json_request(1)).status, 401);
        post(recorder.address, "/v1/traces", &[JSON, bearer, copy], &json_request(1));
        post(recorder.address, GRPC_TRACES, &[GRPC, bearer, copy], &[0; 5]);
        assert!(!check_counts(recorder, "2 sent").contains("a2V5"));
        for arrived in backend.wait_for(2) {
            assert!(!format!("{arrived:?}").contains("our-token"), "{arrived:?}");
            assert_eq!(arrived.header("authorization"), expected);
        }
    }
}

#[test]
fn an_endpoint_of_one_signal_gets_only_that_signal() {
    let backend = Backend::accepting();
    let recorder = forwarding(&format!("{}/v1/traces", backend.url()), &[]);
    post(recorder.address, "/v1/logs", &[JSON], b"{}");
    send(recorder.address);
    check_counts(recorder, "1 sent, 0 waiting, 0 retried, 0 refused");
    assert_eq!(
        backend.received().iter().map(|arrived| &arrived.path).collect::<Vec<_>>(),
        ["/v1/traces"]
    );
}

#[test]
fn a_busy_back_end_is_tried_again() {
    let backend = Backend::answering(|before| ([503, 429, 200][before], Vec::new()));
    let recorder = forwarding(&backend.url(), &[]);
    send(recorder.address);
    assert!(backend.wait_for(3).iter().all(|arrived| arrived.body == json_request(1)));
    check_counts(recorder, "1 sent, 0 waiting, 2 retried");

    let backend =
        Backend::answering(|before| (200, vec![("grpc-status", ["14", "3"][before].into())]));
    let recorder = forwarding(&backend.url(), &[]);
    post(recorder.address, GRPC_TRACES, &[GRPC], &[0; 5]);
    recorder.wait_for("refused: gRPC status 3");
    check_counts(recorder, "0 sent, 0 waiting, 1 retried, 1 refused");
}

#[test]
fn an_exhausted_back_end_is_tried_again_only_if_it_says_when() {
    let backend = Backend::answering(|before| match before {
        0 => (200, retry_info("8", 0)),
        _ => (200, vec![("grpc-status", "8".into())]),
    });
    let recorder = forwarding(&backend.url(), &[]);
    post(recorder.address, GRPC_TRACES, &[GRPC], &[0; 5]);
    recorder.wait_for("refused: gRPC status 8");
    check_counts(recorder, "0 sent, 0 waiting, 1 retried, 1 refused");
}

#[test]
fn nothing_is_sent_during_a_pause_that_the_back_end_asked_for() {
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(600));
    std::thread::scope(|scope| {
        for (path, kind, body, answer) in [
            ("/v1/logs", JSON, &b"{}"[..], (429, vec![("retry-after", "600".to_owned())])),
            ("/v1/logs", JSON, b"{}", (503, vec![("retry-after", date)])),
            (GRPC_TRACES, GRPC, &[0; 5], (200, retry_info("14", 120))),
            (GRPC_TRACES, GRPC, &[0; 5], (200, retry_info("8", 120))),
        ] {
            scope.spawn(move || {
                let backend = Backend::answering(move |_| answer.clone());
                let recorder = forwarding(&backend.url(), &[]);
                post(recorder.address, path, &[kind], body);
                recorder.wait_for("Cannot forward yet");
                post(recorder.address, path, &[kind], body);
                check_dropped(recorder, 2);
                assert_eq!(backend.received().len(), 1);
            });
        }
    });
}

#[test]
fn a_partial_success_is_reported_and_not_sent_again() {
    let reason = "too old for key their-own-key";
    let partial = field(1, &[&[8, 7][..], &field(2, reason.as_bytes())].concat());
    let json =
        serde_json::json!({"partialSuccess": {"rejectedLogRecords": "7", "errorMessage": reason}})
            .to_string();
    for (path, kind, body, answer_headers, answer) in [
        ("/v1/logs", PROTOBUF, &b""[..], vec![PROTOBUF], partial.clone()),
        ("/v1/logs", JSON, b"{}", vec![JSON], json.clone().into()),
        ("/v1/logs", JSON, b"{}", vec![JSON, ("content-encoding", "gzip")], gzip(json.as_bytes())),
        (GRPC_TRACES, GRPC, &[0; 5], vec![("grpc-status", "0")], grpc_frame(false, &partial)),
        (
            GRPC_TRACES,
            GRPC,
            &[0; 5],
            vec![("grpc-status", "0"), ("grpc-encoding", "zstd")],
            grpc_frame(true, &zstd(&partial)),
        ),
    ] {
        let headers: Vec<_> =
            answer_headers.into_iter().map(|(name, value)| (name, value.to_owned())).collect();
        let backend = Backend::answering_with_body(answer, move |_| (200, headers.clone()));
        let recorder = forwarding(&backend.url(), &[]);
        post(recorder.address, path, &[kind, ("authorization", "Bearer their-own-key")], body);
        let said = check_counts(
            recorder,
            "1 sent, 0 waiting, 0 retried, 0 refused, 0 dropped. The back end rejected 7",
        );
        assert!(said.contains("were rejected: too old for key (hidden)"), "{said}");
    }
}

#[test]
fn a_proxy_in_the_environment_is_not_used() {
    let (proxy, backend) = (Backend::accepting(), Backend::accepting());
    let url = proxy.url();
    let variables = ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY", "all_proxy"]
        .map(|name| (name, &*url));
    let recorder = forwarding(&backend.url(), &variables);
    send(recorder.address);
    post(recorder.address, GRPC_TRACES, &[GRPC], &[0; 5]);
    let mut doctor =
        recorder.sandbox.command(["doctor", "--json", "--listen", &recorder.address.to_string()]);
    let report: serde_json::Value =
        serde_json::from_slice(&doctor.envs(variables).output().unwrap().stdout).unwrap();
    assert_eq!(report["setup"]["listeners"][0]["held_by"], "spanwatch");
    check_counts(recorder, "2 sent");
    assert_eq!((backend.received().len(), proxy.received().len()), (2, 0));
}

#[test]
fn a_viewer_that_dropped_requests_fails_unless_its_command_failed() {
    std::thread::scope(|scope| {
        for (script, status) in [(None, 1), (Some("exit 0"), 1), (Some("exit 7"), 7)] {
            scope.spawn(move || {
                let (sandbox, down) = (Sandbox::new(), Vacant::new());
                let url = format!("http://{}", down.address);
                let mut args = vec!["--listen", ANY_PORT, "--forward", &url];
                if let Some(script) = script {
                    args =
                        [&["run", "--watch"], &args[..], &["--", "/bin/sh", "-c", script]].concat();
                }
                let mut viewer = Terminal::start(&sandbox, args);
                if script.is_some() {
                    viewer.wait_for("exited with");
                }
                post(([127, 0, 0, 1], viewer.port()).into(), "/v1/logs", &[JSON], b"{}");
                viewer.signal(Signal::TERM);
                assert_eq!(viewer.wait_for_exit(), status, "{script:?}");
                viewer.wait_for("1 request could not be forwarded");
            });
        }
    });
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = Backend::accepting();
    let location = elsewhere.url();
    let backend = Backend::answering(move |_| (307, vec![("location", location.clone())]));
    let recorder = forwarding(&backend.url(), &[]);
    send(recorder.address);
    recorder.wait_for("redirects are not followed");
    check_counts(recorder, "0 sent, 0 waiting, 0 retried, 1 refused");
    assert!(elsewhere.received().is_empty());
}

#[test]
fn https_never_falls_back_to_plain_text() {
    let plain = std::net::TcpListener::bind(ANY_PORT).unwrap();
    let recorder = forwarding(&format!("https://{}", plain.local_addr().unwrap()), &[]);
    send(recorder.address);
    for _attempt in 0..2 {
        let mut first = [0];
        std::io::Read::read_exact(&mut plain.accept().unwrap().0, &mut first).unwrap();
        assert_eq!(first, [0x16], "a TLS handshake");
    }
    check_dropped(recorder, 1);
}

#[test]
fn a_back_end_that_is_down_costs_nothing_here() {
    let down = Vacant::new();
    let recorder = forwarding(&format!("http://{}", down.address), &[]);
    send(recorder.address);
    recorder.wait_for("Cannot forward yet");
    assert_eq!(recorder.calls(), ["Tool1"]);
    check_dropped(recorder, 1);
}

#[test]
fn the_queue_is_bounded_in_size_and_time() {
    let check = |limits: Limits, holds: fn(&Forwarding) -> bool| {
        let (down, intake) = (Vacant::new(), Arc::new(Mutex::new(Intake::default())));
        let counts = intake.clone();
        let deliver =
            move |delivery: Delivery| drop(delivery.report_to(&mut counts.lock().unwrap()));
        let inlet = Inlet::new(&REGISTRY, Arc::new(Bodies::new(None, None)), deliver);
        let forward = Destination::new(&format!("http://{}", down.address), "").ok();
        let options = ReceiverOptions { forward, limits, token: None };
        let receiver = Receiver::start(&[ANY_PORT.parse().unwrap()], options, inlet).unwrap();
        for _ in 0..5 {
            send(receiver.listening[0]);
        }
        let counts = || intake.lock().unwrap().forwarding.clone();
        eventually(|| format!("other counts than {:?}", counts()), || counts().filter(holds));
    };
    check(Limits { forward_queue: 6000, ..Limits::default() }, |counts| {
        (counts.waiting, counts.dropped) == (2, 3)
    });
    let impatient = Limits { forward_patience: Duration::ZERO, ..Limits::default() };
    check(impatient, |counts| (counts.waiting, counts.dropped) == (0, 5));
}

#[test]
fn a_request_that_comes_round_again_is_refused() {
    let backend = Backend::accepting();
    let recorder = forwarding(&backend.url(), &[]);
    send(recorder.address);
    let onward = backend.wait_for(1).remove(0);
    let again =
        post(recorder.address, "/v1/traces", &[JSON, ("via", onward.header("via"))], &onward.body);
    assert!(again.status == 508 && again.text().contains("leads back"));
}

#[test]
fn a_bad_url_is_refused_without_quoting_it() {
    let sandbox = Sandbox::new();
    for (url, why) in
        [("localhost:1", "must look like"), ("http://me:hunter2@localhost:1", "holds credentials")]
    {
        let output = sandbox.run(["record", "new", "--listen", ANY_PORT, "--forward", url]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && said.contains(why) && !said.contains("hunter2"),
            "{said}"
        );
        assert!(!sandbox.home().join("new").exists());
    }
}

#[test]
fn the_doctor_view_shows_the_counts() {
    let (sandbox, backend) = (Sandbox::new(), Backend::accepting());
    let mut viewer = Terminal::start(&sandbox, ["--listen", ANY_PORT, "--forward", &backend.url()]);
    post(([127, 0, 0, 1], viewer.port()).into(), "/v1/logs", &[JSON], b"{}");
    viewer.press("d");
    viewer.wait_for(&format!("Forwarding to {}: 1 sent, 0 waiting", backend.url()));
}
