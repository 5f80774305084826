//! eve's trees, and attaching to a server that drops connections, refuses and redirects.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use spanwatch_model::{BodyStore, Field, World};

use crate::sandbox::Sandbox;
use crate::terminal::{Terminal, eventually};
use crate::{fixtures, outline};

const CHILD: &str = "session_01MBB6J9GZCC2GSA9Y49Q63T0G";

#[test]
fn trees_have_the_expected_shape() {
    for (name, inputs) in [
        ("1.9.0-tools", &["stream.jsonl", "child-1.stream.jsonl"][..]),
        ("1.9.0-hitl", &["stream.jsonl", "home"]),
        ("1.9.0-compaction", &["stream.jsonl"]),
        ("0.80.1-sign-in", &["stream.jsonl"]),
        ("0.17.2-tools", &["child-1.stream.jsonl", "stream.jsonl"]),
        ("0.17.2-hitl", &["stream.jsonl"]),
    ] {
        insta::assert_snapshot!(name, outline::of(fixtures::observe_paths(&paths(name, inputs)).0));
    }
}

#[test]
fn traces_and_streams_of_one_session_count_once() {
    let sandbox = Sandbox::new();
    let traces = sandbox.summary(&paths("1.9.0-tools", &["home"]));
    let both =
        sandbox.summary(&paths("1.9.0-tools", &["home", "stream.jsonl", "child-1.stream.jsonl"]));
    assert_eq!(both["sessions"].as_array().unwrap().len(), 1);
    for figure in [
        "/llm_requests",
        "/llm_errors",
        "/tool_calls",
        "/subagents",
        "/tokens/input",
        "/tokens/output",
    ] {
        assert_eq!(
            both["totals"].pointer(figure).unwrap(),
            traces["totals"].pointer(figure).unwrap(),
            "{figure}"
        );
    }
}

#[test]
fn an_apps_traces_are_found_from_its_folder() {
    let sandbox = Sandbox::new();
    let output = sandbox
        .command(["summary"])
        .current_dir(fixtures::path("eve/1.9.0-hitl/home/app"))
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("Refund order 1881."));
}

#[test]
fn a_call_id_that_is_used_again_is_another_call() {
    for name in ["1.9.0-hitl", "0.80.1-hitl", "0.17.2-hitl"] {
        let sandbox = Sandbox::new();
        let path = sandbox.home().join("stream.jsonl");
        std::fs::write(&path, lines(name, "stream.jsonl").concat().replace("call_rf3", "call_rf1"))
            .unwrap();
        let session = &sandbox.summary(&[path])["sessions"][0];
        assert_eq!(session["tool_calls"].as_array().unwrap().len(), 5, "{name}");
        assert_ne!(session["human_prompts"][4]["outcome"], "approved", "{name}");
    }
}

#[test]
fn a_subagents_saved_stream_alone_is_a_session_of_its_own() {
    let summary = Sandbox::new().summary(&paths("0.17.2-tools", &["child-1.stream.jsonl"]));
    assert_eq!(
        (&summary["totals"]["llm_requests"], &summary["totals"]["subagents"]),
        (&json!(2), &json!(0))
    );
}

#[test]
fn a_prompt_keeps_its_id_and_its_options() {
    let (batch, bodies) = fixtures::observe_paths(&paths("1.9.0-hitl", &["stream.jsonl"]));
    let mut world = World::default();
    world.add(batch, None);
    let session = world.sessions(fixtures::much_later())[0].clone();
    let wait = session.nodes().find(|node| node.human_prompt().is_some()).unwrap();
    let input: Value =
        serde_json::from_str(&bodies.text(&wait.content(Field::Input).unwrap().1[0]).unwrap())
            .unwrap();
    assert_eq!(
        (wait.entity().id(), &input["options"][1]["id"]),
        (Some("ocEH8a04flx814TU"), &json!("deny"))
    );
}

#[test]
fn a_sign_ins_link_is_only_in_its_raw_record() {
    for name in ["1.9.0-sign-in", "0.80.1-sign-in", "0.17.2-sign-in"] {
        let (batch, bodies) = fixtures::observe_paths(&paths(name, &["stream.jsonl"]));
        let mut world = World::default();
        world.add(batch, None);
        let session = world.sessions(fixtures::much_later())[0].clone();
        let facts = || session.nodes().flat_map(|node| node.get().entity().facts());
        let texts =
            facts().flat_map(|fact| fact.contents()).map(|content| bodies.text(content).unwrap());
        let shown: String = texts
            .chain(facts().flat_map(|fact| fact.notes()).map(|(_, note)| note.into()))
            .collect();
        assert!(shown.contains("WXYZ-1234") && !shown.contains("callback"), "{name}: {shown}");
    }
}

#[test]
fn a_dropped_connection_is_resumed_and_its_recording_reads_the_same() {
    let server = Server::start(|request| {
        let root = lines("1.9.0-tools", "stream.jsonl");
        let child = lines("1.9.0-tools", "child-1.stream.jsonl");
        let from: usize = request
            .split("startIndex=")
            .nth(1)
            .unwrap()
            .split([' ', '&'])
            .next()
            .unwrap()
            .parse()
            .unwrap();
        let (all, upto) =
            if request.contains(CHILD) { (child, usize::MAX) } else { (root, from + 20) };
        let ending = match all.get(upto) {
            Some(cut) if from == 0 => cut[..20].to_owned(),
            Some(_) => "{\"$eve\":\"stream.lease-ended\"}\n".into(),
            None => "{\"$eve\":\"stream.ended\"}\n".into(),
        };
        stream(
            27,
            &format!(
                "{{\"$eve\":\"heartbeat\"}}\n\n{}{ending}",
                all[from..upto.min(all.len())].concat()
            ),
        )
    });
    let sandbox = Sandbox::new();
    let mut viewer = Terminal::start(&sandbox, ["--record", "saved.spanwatch", &server.url("s1")]);
    viewer.wait_for("That worked on the second try.");
    let saved = sandbox.summary(&paths("1.9.0-tools", &["stream.jsonl", "child-1.stream.jsonl"]));
    let recorded = || sandbox.summary(&[sandbox.home().join("saved.spanwatch")]);
    eventually(
        || recorded().to_string(),
        || (recorded()["totals"] == saved["totals"]).then_some(()),
    );
    viewer.press("q");
    assert_eq!(viewer.wait_for_exit(), 0);

    let recorded = recorded();
    assert_eq!(recorded["sessions"][0]["tool_calls"], saved["sessions"][0]["tool_calls"]);
    assert_eq!((&recorded["sessions"][0]["id"], &recorded["skipped"]), (&json!("s1"), &json!([])));
    let asked = server.requests().concat();
    assert!(
        ["s1/stream?startIndex=20 ", "s1/stream?startIndex=40 "]
            .iter()
            .all(|path| asked.contains(path)),
        "{asked}"
    );
}

#[test]
fn the_token_goes_only_to_the_server_that_was_named() {
    let elsewhere = Server::start(|_| stream(27, ""));
    let lure = elsewhere.url("other");
    let server = Server::start(move |request| {
        if request.contains(CHILD) {
            return format!("HTTP/1.1 307 Temporary Redirect\r\nlocation: {lure}\r\n\r\n");
        }
        let own_path = format!("/eve/v1/session/{CHILD}/stream");
        stream(27, &lines("1.9.0-tools", "stream.jsonl").concat().replace(&own_path, &lure))
    });
    let mut command = Sandbox::new().command(["summary", "--json", &server.url("s1")]);
    command
        .env("SPANWATCH_EVE_TOKEN", "secret")
        .env("http_proxy", &elsewhere.origin)
        .current_dir("/");
    let summary: Value = serde_json::from_slice(&command.output().unwrap().stdout).unwrap();
    assert!(summary["skipped"][0]["reason"].as_str().unwrap().contains("redirects"), "{summary}");
    // Without the subagent's stream, its tokens come from the total that the parent's has.
    assert_eq!(summary["totals"]["tokens"]["output"], 688);
    assert_eq!(
        server.requests().iter().filter(|request| request.contains("Bearer secret")).count(),
        2
    );
    assert_eq!(elsewhere.requests(), Vec::<String>::new());
}

#[test]
fn a_refusal_names_its_cause() {
    for (status, cause) in [
        (401, "set SPANWATCH_EVE_TOKEN"),
        (404, "does not know this session"),
        (503, "does not know this session"),
        (410, "expired"),
        (200, "not an eve stream"),
    ] {
        let server =
            Server::start(move |_| format!("HTTP/1.1 {status} \r\ncontent-length: 0\r\n\r\n"));
        let output = Sandbox::new().run(["summary", &server.url("s1")]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains(cause), "{status}: {said}");
    }
}

#[test]
fn a_url_that_no_agent_takes_is_not_requested_and_the_error_shows_a_good_one() {
    let server = Server::start(|_| stream(27, ""));
    let output = Sandbox::new().run(["summary", &server.origin]);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.contains(&server.url("SESSION_ID")), "{said}");
    assert_eq!((output.status.code(), server.requests().len()), (Some(1), 0));
}

#[test]
fn a_session_that_is_not_ready_is_asked_again() {
    let start = || {
        let asked = AtomicUsize::new(0);
        Server::start(move |_| match asked.fetch_add(1, Ordering::Relaxed) {
            0 => refusal(409, "session_not_active"),
            1 => refusal(425, ""),
            _ => stream(
                27,
                &(lines("1.9.0-failure", "stream.jsonl").concat()
                    + "{\"$eve\":\"stream.ended\"}\n"),
            ),
        })
    };
    let sandbox = Sandbox::new();
    let summary = sandbox.summary(&[start().url("s1").into()]);
    assert_eq!(summary["sessions"][0]["user_prompts"], json!(["Break the model."]));
    Terminal::start(&sandbox, [start().url("s1")]).wait_for("Break the model.");
}

#[test]
fn a_stranded_session_is_not_asked_again() {
    let server = Server::start(|_| refusal(409, "session_stranded"));
    let output = Sandbox::new().run(["summary", &server.url("s1")]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("another version of eve"));
    assert_eq!((output.status.code(), server.requests().len()), (Some(1), 1));
}

#[test]
fn the_viewer_tries_again_while_other_sources_go_on() {
    let is_ready = Arc::new(Mutex::new(false));
    let ready = is_ready.clone();
    let server = Server::start(move |request| {
        if !*ready.lock().unwrap() {
            "HTTP/1.1 503 \r\ncontent-length: 0\r\n\r\n".into()
        } else if request.contains("startIndex=0") {
            stream(99, &lines("1.9.0-failure", "stream.jsonl").concat())
        } else {
            stream(99, "{\"$eve\":\"stream.ended\"}\n")
        }
    });
    let sandbox = Sandbox::new();
    // The notice of a new journal would take the place of the one that is awaited.
    std::fs::create_dir_all(sandbox.home().join(crate::history::JOURNAL)).unwrap();
    let file = fixtures::path("eve/1.9.0-sign-in/stream.jsonl");
    let viewer = Terminal::start(&sandbox, [server.url("s1").as_str(), file.to_str().unwrap()]);
    viewer.wait_for("does not know this session");
    viewer.wait_for("Read the ledger.");
    *is_ready.lock().unwrap() = true;
    viewer.wait_for("stream version 99");
}

#[test]
fn an_unknown_version_is_named_and_read_as_far_as_possible() {
    let novel =
        "{\"at\":\"2027-01-02T12:40:08Z\",\"facts\":[{\"type\":\"dream.started\",\"data\":{}}]}\n";
    let server = Server::start(move |_| {
        stream(28, &(lines("1.9.0-failure", "stream.jsonl").concat() + novel))
    });
    let summary = Sandbox::new().summary(&[server.url("s1").into()]);
    let skipped = summary["skipped"].to_string();
    assert!(skipped.contains("version `28`") && skipped.contains("dream.started"), "{skipped}");
    assert_eq!(summary["sessions"][0]["user_prompts"], json!(["Break the model."]));
}

fn paths(recording: &str, inputs: &[&str]) -> Vec<PathBuf> {
    inputs.iter().map(|input| fixtures::path(&format!("eve/{recording}/{input}"))).collect()
}

/// The lines that a server stores.
fn lines(recording: &str, file: &str) -> Vec<String> {
    let text = std::fs::read_to_string(&paths(recording, &[file])[0]).unwrap();
    text.lines()
        .filter(|line| !line.is_empty() && !line.contains("\"$eve\""))
        .map(|line| format!("{line}\n"))
        .collect()
}

fn stream(version: u32, body: &str) -> String {
    format!("HTTP/1.1 200 OK\r\nx-eve-stream-version: {version}\r\nconnection: close\r\n\r\n{body}")
}

fn refusal(status: u16, code: &str) -> String {
    format!("HTTP/1.1 {status} \r\nconnection: close\r\n\r\n{}", json!({"ok": false, "code": code}))
}

/// Answers each request's head with a whole response, and closes the connection.
struct Server {
    origin: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn start(respond: impl Fn(&str) -> String + Send + 'static) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Server {
            origin: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                let head = BufReader::new(&connection).lines().map_while(Result::ok);
                let head = head.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                requests.lock().unwrap().push(head.clone());
                connection.write_all(respond(&head).as_bytes()).ok();
            }
        });
        server
    }

    fn url(&self, session: &str) -> String {
        format!("{}/eve/v1/session/{session}", self.origin)
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
