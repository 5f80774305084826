//! `spanwatch record` with no file.

use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::answering::viewer;
use crate::sandbox::BINARY;
use crate::script::Script;

#[test]
fn it_keeps_otlp_and_hooks_and_holds_no_prompt() {
    let sandbox = Sandbox::new();
    let mut service = Service::start(&sandbox, "127.0.0.1:0");
    assert_eq!(chat(service.port(), 1, "talk", "while nobody looks"), 200);
    assert_eq!(ask(&sandbox, "touch one").reply(), Value::Null);
    let fired: Vec<Hook> = (0..50).map(|number| call(&sandbox, &format!("job {number}"))).collect();
    for hook in fired {
        assert_eq!(hook.reply(), Value::Null);
    }
    assert_eq!(service.stop(), Some(0));
    let totals = &sandbox.summary(&[])["totals"];
    assert_eq!((&totals["llm_requests"], &totals["tool_calls"]), (&json!(1), &json!(51)));
}

#[test]
fn a_viewer_beside_it_answers_and_run_finds_its_port() {
    let sandbox = Sandbox::new();
    let service = Service::start(&sandbox, "127.0.0.1:0");
    let wired = sandbox.run(["run", "--", "/usr/bin/env"]);
    assert!(String::from_utf8_lossy(&wired.stdout).contains(&format!(":{}", service.port())));

    let mut screen = viewer_on(&sandbox, service.port(), &[]);
    let hook = ask(&sandbox, "touch one");
    screen.wait_for_card("$ touch one");
    screen.press("A");
    assert_eq!(hook.decision(), json!({"behavior": "allow"}));
    screen.wait_for("approved");
}

#[test]
fn it_takes_over_from_a_viewer() {
    let sandbox = Sandbox::new();
    let mut screen = viewer(&sandbox, &[]);
    let port = screen.port();
    let mut service = Service::start(&sandbox, &format!("127.0.0.1:{port}"));
    screen.press("q");
    screen.wait_for_exit();
    eventually(|| "the port".into(), || TcpStream::connect(("127.0.0.1", port)).ok());
    assert_eq!(chat(port, 1, "talk", "afterwards"), 200);
    call(&sandbox, "ls").reply();
    assert_eq!(service.stop(), Some(0));
    let totals = &sandbox.summary(&[])["totals"];
    assert_eq!((&totals["llm_requests"], &totals["tool_calls"]), (&json!(1), &json!(1)));
}

#[test]
fn it_keeps_the_statuses() {
    let (sandbox, mut script) = (Sandbox::new(), Script::recent());
    let transcript = script.path_in(&sandbox);
    let asked = script.prompt("tidy up").call("toolu_rm", "rm old.log").clock;
    script.pause(9).result("toolu_rm", "").reply("Done.").append_to(&transcript);
    let _service = Service::start(&sandbox, "127.0.0.1:0");
    let journal = || {
        let folder = sandbox.home().join(".local/state/spanwatch/journal");
        let segments = folder.read_dir().into_iter().flatten();
        let bytes: Vec<u8> =
            segments.flat_map(|it| std::fs::read(it.unwrap().path()).unwrap()).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    };
    // Nothing shows that a first status has been read, so they change until one is written.
    let mut at = asked - 900;
    eventually(journal, || {
        at += 1;
        set_status(&sandbox, "busy", at);
        std::thread::sleep(std::time::Duration::from_millis(50));
        journal().contains("busy").then_some(())
    });
    let wait_for_end_at = |millis: i64| {
        let end = format!("\"until_unix_ns\":{millis}000000");
        eventually(journal, || journal().contains(&end).then_some(()));
    };
    set_status(&sandbox, "waiting", asked);
    wait_for_end_at(asked);
    let status = set_status(&sandbox, "busy", asked + 7000);
    wait_for_end_at(asked + 7000);
    std::fs::remove_file(status).unwrap();

    let session = wait_for_outcomes(&sandbox, &["approved"]);
    assert_eq!(session["human_prompts"][0]["waited_ms"], 7000);
    assert!(!journal().contains("tidy up"), "the transcript is not copied");
}

#[test]
fn it_refuses_to_keep_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/spanwatch/config.toml", "keep_days = 0");
    let output = sandbox.run(["record", "--listen", "127.0.0.1:0"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("keep_days = 0"));
}

#[test]
fn run_in_tmux_still_opens_a_viewer() {
    let sandbox = Sandbox::new();
    let service = Service::start(&sandbox, "127.0.0.1:0");
    let tmux = sandbox.write("tmux", "#!/bin/sh\n: > asked\n");
    std::fs::set_permissions(tmux, PermissionsExt::from_mode(0o700)).unwrap();
    let line = format!(
        "PATH=$HOME:/usr/bin:/bin TMUX=x '{BINARY}' run -- printenv OTEL_EXPORTER_OTLP_ENDPOINT"
    );
    let shell = Terminal::start_program(&sandbox, "/bin/sh", ["-c", &line]);
    eventually(|| shell.screen(), || sandbox.home().join("asked").exists().then_some(()));
    let _screen = viewer_on(&sandbox, service.port(), &[]);
    shell.wait_for(&format!("http://127.0.0.1:{}", service.port()));
}
