//! One port for several processes.

use std::net::{TcpListener, TcpStream};

use super::*;
use crate::answering::viewer;

#[test]
fn a_second_viewer_shows_what_the_first_receives_and_takes_its_port_over() {
    for signal in [Signal::TERM, Signal::KILL] {
        let sandbox = Sandbox::new();
        let mut first = viewer(&sandbox, &[]);
        let port = first.port();
        let second = viewer_on(&sandbox, port, &[]);
        assert_eq!(second.port(), port);
        assert_eq!(chat(port, 1, "talk", "for the first"), 200);
        second.wait_for("for the first");
        second.wait_for("otlp ●");

        first.signal(signal);
        first.wait_for_exit();
        eventually(|| "the port".into(), || TcpStream::connect(("127.0.0.1", port)).ok());
        assert_eq!(chat(port, 2, "talk", "for the second"), 200);
        second.wait_for("for the second");
        assert!(!second.raw().contains("OTLP:"));
        assert_eq!(sandbox.summary(&[])["totals"]["llm_requests"], 2);
    }
}

#[test]
fn options_that_need_the_port_are_not_dropped_in_silence() {
    let sandbox = Sandbox::new();
    let first = viewer(&sandbox, &[]);
    viewer_on(&sandbox, first.port(), &["--record", "saved"]).wait_for("--record does not save");
    sandbox.write("token", "s3cret-0123456789abcdef");
    viewer_on(&sandbox, first.port(), &["--token-file", "token"]).wait_for("only once it ends");
}

#[test]
fn another_programs_port_is_never_waited_for() {
    let (sandbox, collector) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = collector.local_addr().unwrap();
    let start = || Terminal::start(&sandbox, ["--listen", &address.to_string()]);
    let (mut first, second) = (start(), start());
    first.wait_for("another collector or viewer has it");
    second.wait_for("another collector or viewer has it");

    drop(collector);
    first.kill();
    fire(&sandbox, "UserPromptSubmit", json!({"prompt": "after the takeover"})).reply();
    second.wait_for("after the takeover");
    eventually(|| "the port to be free".into(), || TcpListener::bind(address).ok());
}
