//! A stand-in for OpenCode 2's background server, which plays the events of the real one.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use super::viewer;
use crate::fixtures;
use crate::sandbox::Sandbox;

const PASSWORD: &str = "open-sesame-0123";
/// `opencode:` and the password.
const CREDENTIALS: &str = "b3BlbmNvZGU6b3Blbi1zZXNhbWUtMDEyMw==";
const PATIENCE: Duration = Duration::from_secs(30);

struct Server {
    events: std::vec::IntoIter<Value>,
    /// The `data` for each path that can be got.
    pages: Arc<Mutex<HashMap<String, Value>>>,
    requests: Receiver<Request>,
    stream: Option<TcpStream>,
}

struct Request {
    /// The method and the path.
    line: String,
    body: Value,
    stream: TcpStream,
}

impl Server {
    /// It is registered as the process with this id.
    fn start(sandbox: &Sandbox, pid: u32) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let registration =
            json!({"url": url, "pid": pid, "version": "2.2.5", "password": PASSWORD});
        sandbox.write(".local/state/opencode/service.json", &registration.to_string());

        let pages = HashMap::from([("/api/session/active".to_owned(), json!({}))]);
        let pages = Arc::new(Mutex::new(pages));
        let (sender, requests) = mpsc::channel();
        let served = pages.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                serve(stream.unwrap(), &served, &sender);
            }
        });
        Server { events: recorded_events().into_iter(), pages, requests, stream: None }
    }

    fn accept(&mut self) {
        let mut request = self.requests.recv_timeout(PATIENCE).unwrap();
        assert_eq!(request.line, "GET /api/event");
        write!(request.stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n").unwrap();
        self.stream = Some(request.stream);
        self.send(&json!({"id": "evt_1", "type": "server.connected", "data": {}}));
    }

    fn send(&mut self, event: &Value) {
        write!(self.stream.as_ref().unwrap(), "data: {event}\n\n").unwrap();
    }

    /// Sends the events up to the next of this type, and returns its data.
    fn play_to(&mut self, kind: &str) -> Value {
        loop {
            let event = self.events.next().expect("the recording has it");
            let data = &event["data"];
            if event["type"] == "session.tool.called" {
                let text = |name: &str| data[name].as_str().unwrap();
                let call =
                    json!({"id": data["id"], "name": "shell", "state": {"input": data["input"]}});
                let path = format!("{}/message/{}", text("sessionID"), text("assistantMessageID"));
                self.publish(&path, json!({"content": [call]}));
            }
            self.send(&event);
            if event["type"] == kind {
                return data.clone();
            }
        }
    }

    fn publish(&self, path: &str, data: Value) {
        self.pages.lock().unwrap().insert(format!("/api/session/{path}"), data);
    }

    /// Takes the next request that is no look, and gives it this status.
    fn take_answer(&self, status: u16) -> (String, Value) {
        let mut request = self.requests.recv_timeout(PATIENCE).unwrap();
        respond(&mut request.stream, status, "");
        (request.line, request.body)
    }
}

/// Those after `server.connected`, moved to the present.
fn recorded_events() -> Vec<Value> {
    let text = std::fs::read_to_string(fixtures::path("opencode/permissions/server-events.jsonl"));
    let mut events = Vec::new();
    let start = jiff::Timestamp::now().as_millisecond();
    for line in text.unwrap().lines().skip(1) {
        let mut event = serde_json::from_str::<Value>(line).unwrap()["event"].take();
        if event.is_object() {
            event["created"] = json!(start + events.len() as i64);
            event["data"].as_object_mut().unwrap().remove("started");
            events.push(event);
        }
    }
    events
}

fn serve(mut stream: TcpStream, pages: &Mutex<HashMap<String, Value>>, others: &Sender<Request>) {
    let mut reader = BufReader::new(stream.try_clone().unwrap());
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    assert!(head.contains(&format!("authorization: Basic {CREDENTIALS}")), "{head:?}");
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();

    let line = head[0].trim_end_matches(" HTTP/1.1").to_owned();
    match line.strip_prefix("GET ").filter(|path| *path != "/api/event") {
        Some(path) => match pages.lock().unwrap().get(path) {
            Some(data) => respond(&mut stream, 200, &json!({"data": data}).to_string()),
            None => respond(&mut stream, 404, ""),
        },
        None => {
            let body = serde_json::from_slice(&body).unwrap_or_default();
            others.send(Request { line, body, stream }).ok();
        }
    }
}

fn respond(stream: &mut TcpStream, status: u16, body: &str) {
    let length = body.len();
    let head = format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {length}");
    write!(stream, "{head}\r\n\r\n{body}").unwrap();
}

fn reply_to(prompt: &Value, kind: &str) -> String {
    let text = |name: &str| prompt[name].as_str().unwrap();
    format!("POST /api/session/{}/{kind}/{}/reply", text("sessionID"), text("id"))
}

#[test]
fn permissions_and_questions_are_answered_and_the_password_is_kept() {
    let sandbox = Sandbox::new();
    let mut server = Server::start(&sandbox, std::process::id());
    let mut screen = viewer(&sandbox, &["--record", "run.spanwatch"]);
    server.accept();

    let asked = server.play_to("permission.asked");
    screen.wait_for_card("$ rm -rf build && sleep 2");
    screen.press("A");
    let once = json!({"decision": "once"});
    assert_eq!(server.take_answer(204), (reply_to(&asked, "permission"), once));

    let asked = server.play_to("form.created");
    screen.wait_for_card("Which format next?");
    screen.steps(&[("A", "▸ 1. wheel"), ("2", "▸ 2. sdist")]);
    screen.press("\r");
    let answer = json!({"answer": {"q0": "sdist"}});
    assert_eq!(server.take_answer(204), (reply_to(&asked["form"], "form"), answer));

    let asked = server.play_to("permission.asked");
    screen.wait_for_card("$ rm -rf docs");
    screen.deny("Keep the docs");
    let denial = json!({"decision": "reject", "message": "Keep the docs"});
    assert_eq!(server.take_answer(204), (reply_to(&asked, "permission"), denial));
    server.play_to("session.execution.interrupted");
    screen.wait_for("denied");

    let shown = screen.raw();
    drop(screen);
    assert!(server.requests.try_recv().is_err(), "nothing else was sent");
    let recording = std::fs::read(sandbox.home().join("run.spanwatch")).unwrap();
    let kept = String::from_utf8_lossy(&recording) + shown.as_str();
    assert!(kept.contains("permission.asked"));
    assert!(!kept.contains(PASSWORD) && !kept.contains(CREDENTIALS));
}

#[test]
fn a_prompt_that_is_answered_in_opencode_closes_here() {
    let sandbox = Sandbox::new();
    let mut server = Server::start(&sandbox, std::process::id());
    let screen = viewer(&sandbox, &[]);
    server.accept();
    server.play_to("permission.asked");
    screen.wait_for_card("$ rm -rf build");
    server.play_to("permission.replied");
    screen.wait_until_gone("A allow");
    screen.wait_for("approved");
    assert!(server.requests.try_recv().is_err());
}

#[test]
fn a_prompt_from_before_the_viewer_is_found_and_a_refused_answer_is_not_sent_again() {
    let sandbox = Sandbox::new();
    let mut server = Server::start(&sandbox, std::process::id());
    let asked = server.events.find(|event| event["type"] == "permission.asked").unwrap();
    let asked = &asked["data"];
    let session = asked["sessionID"].as_str().unwrap();
    server.publish("active", json!({session: {"type": "running"}}));
    server.publish(&format!("{session}/permission"), json!([asked]));
    server.publish(&format!("{session}/form"), json!([]));

    let mut screen = viewer(&sandbox, &[]);
    server.accept();
    screen.wait_for_card("rm -rf build");
    screen.press("A");
    assert_eq!(server.take_answer(404).0, reply_to(asked, "permission"));
    screen.wait_for("did not take your answer");
    assert!(server.requests.try_recv().is_err());
}

#[test]
fn the_port_of_a_server_that_has_died_gets_no_password() {
    let sandbox = Sandbox::new();
    let mut ended =
        sandbox.command(["--version"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    ended.wait().unwrap();
    let stale = Server::start(&sandbox, ended.id());
    let _screen = viewer(&sandbox, &[]);

    // By the time that a later server is found, the stale file has been looked at too.
    let folder = sandbox.home().join(".local/state/opencode");
    let other = Sandbox::new();
    let mut living = Server::start(&other, std::process::id());
    let registered = other.home().join(".local/state/opencode/service.json");
    std::fs::copy(registered, folder.join("service-beta.json")).unwrap();
    living.accept();
    assert!(stale.requests.try_recv().is_err());
}
