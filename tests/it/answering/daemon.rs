//! Codex, through a stand-in for its daemon that says what the real one said.

use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use super::{Hook, records, viewer};
use crate::sandbox::Sandbox;
use crate::terminal::{Terminal, eventually};
use crate::viewers::Service;

const RECORDING: &str = "run.spanwatch";

struct Daemon {
    socket: WebSocket<UnixStream>,
    records: std::vec::IntoIter<Value>,
    thread: Value,
}

fn listen(sandbox: &Sandbox) -> UnixListener {
    let folder = sandbox.home().join(".codex/app-server-control");
    std::fs::create_dir_all(&folder).unwrap();
    let listener = UnixListener::bind(sandbox.home().join("s")).unwrap();
    std::os::unix::fs::symlink(sandbox.home().join("s"), folder.join("app-server-control.sock"))
        .unwrap();
    listener.set_nonblocking(true).unwrap();
    listener
}

impl Daemon {
    /// Starts a viewer too, and talks to it until it subscribes to the thread.
    fn start(sandbox: &Sandbox, recording: &str) -> (Daemon, Terminal) {
        let listener = listen(sandbox);
        let screen = viewer(sandbox, &["--record", RECORDING]);
        (Daemon::accept(&listener, recording, &["waitingOnApproval"]), screen)
    }

    /// `flags` say what the thread waits for.
    fn accept(listener: &UnixListener, recording: &str, flags: &[&str]) -> Daemon {
        let (stream, _) = eventually(|| "a client to connect".into(), || listener.accept().ok());
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        let records = records(recording);
        let thread = records[0]["message"]["params"]["threadId"].clone();
        let socket = tungstenite::accept(stream).unwrap();
        let mut daemon = Daemon { socket, records: records.into_iter(), thread: thread.clone() };

        let client = daemon.serve("initialize", json!({}))["clientInfo"].take();
        assert_eq!(
            client["name"], "codex_app_server_daemon",
            "another name would relabel Codex's requests"
        );
        assert_eq!(client["title"], "spanwatch");
        daemon.serve("initialized", json!({}));
        daemon.serve("thread/loaded/list", json!({"data": [thread]}));
        let status = json!({"type": "active", "activeFlags": flags});
        daemon.serve("thread/read", json!({"thread": {"id": thread, "status": status}}));
        daemon
    }

    fn send(&mut self, message: &Value) {
        self.socket.send(Message::text(message.to_string())).unwrap();
    }

    fn receive(&mut self) -> Value {
        serde_json::from_str(self.socket.read().unwrap().to_text().unwrap()).unwrap()
    }

    fn serve(&mut self, method: &str, result: Value) -> Value {
        let call = self.receive();
        assert_eq!(call["method"], method);
        if let Some(id) = call.get("id") {
            self.send(&json!({"id": id, "result": result}));
        }
        call["params"].clone()
    }

    /// Says what the daemon said, up to its next request.
    fn ask(&mut self) {
        while let Some(record) = self.records.next() {
            assert_eq!(record["direction"], "received");
            self.send(&record["message"]);
            if record["message"].get("id").is_some() {
                return;
            }
        }
    }

    /// Makes a request that is not in the recording.
    fn request(&mut self, method: &str, mut params: Value) {
        params["threadId"] = self.thread.clone();
        self.send(&json!({"id": 99, "method": method, "params": params}));
    }

    fn expect_recorded_answer(&mut self) {
        assert_eq!(self.receive(), self.records.next().unwrap()["message"]);
    }
}

#[test]
fn codex_is_answered_through_its_daemon() {
    let sandbox = Sandbox::new();
    let (mut daemon, mut screen) = Daemon::start(&sandbox, "codex-daemon");
    let thread = daemon.thread.clone();
    daemon.serve("thread/resume", json!({}));

    daemon.ask();
    screen.wait_for_card("mkdir one");
    screen.press("A");
    daemon.expect_recorded_answer();

    daemon.ask();
    screen.wait_for_card("mkdir two");
    screen.deny("Not that one.");
    assert_eq!(daemon.serve("turn/steer", json!({}))["input"][0]["text"], "Not that one.");
    daemon.expect_recorded_answer();

    // This one is answered in Codex's own terminal.
    daemon.ask();
    screen.wait_for_card("mkdir three");
    daemon.ask();
    screen.wait_for_card("+second");
    screen.press("A");
    daemon.expect_recorded_answer();

    daemon.ask();
    screen.wait_for_card("Which database?");
    screen.steps(&[("A", "▸ 1."), ("j", "▸ 2.")]);
    screen.press("\r");
    daemon.expect_recorded_answer();

    // A held hook would only hide the dialog that the daemon lets us share.
    let asking = json!({
        "session_id": thread,
        "turn_id": "t",
        "hook_event_name": "PermissionRequest",
        "tool_name": "Bash",
        "tool_input": {"command": "true"},
    });
    assert_eq!(Hook::fire(&sandbox, &asking.to_string()).reply(), Value::Null);
    assert!(!screen.raw().contains("hands back"));

    let idle = json!({"threadId": thread, "status": {"type": "idle"}});
    daemon.send(&json!({"method": "thread/status/changed", "params": idle}));
    daemon.serve("thread/unsubscribe", json!({}));
}

#[test]
fn a_prompt_closes_when_its_daemon_goes() {
    let sandbox = Sandbox::new();
    let (mut daemon, screen) = Daemon::start(&sandbox, "codex-daemon");
    daemon.serve("thread/resume", json!({}));
    daemon.ask();
    screen.wait_for_card("mkdir one");
    drop(daemon);
    screen.wait_for("daemon has gone");
}

#[test]
fn mcp_approvals_and_forms_are_answered() {
    let sandbox = Sandbox::new();
    let (mut daemon, mut screen) = Daemon::start(&sandbox, "codex-daemon-mcp");
    daemon.serve("thread/resume", json!({}));

    daemon.ask();
    screen.wait_for_card("T-1");
    screen.wait_for("WAITING FOR YOU");
    screen.press("A");
    daemon.expect_recorded_answer();

    daemon.ask();
    screen.wait_for_card("T-2");
    screen.steps(&[("D", "Enter deny")]);
    screen.press("\r");
    daemon.expect_recorded_answer();

    daemon.ask();
    fill_in_form(&mut screen, "two");
    screen.wait_for("\"Hours spent\" must be a whole number");
    fill_in_form(&mut screen, "2");
    daemon.expect_recorded_answer();

    daemon.ask();
    screen.wait_for_card("T-4");
    screen.press("L");
    daemon.expect_recorded_answer();
    daemon.ask();
    screen.wait_until_gone("WAITING FOR YOU");
}

fn fill_in_form(screen: &mut Terminal, hours: &str) {
    screen.wait_for_card("MCP server tracker: How was it resolved?");
    screen
        .steps(&[("A", "▸ 1."), (&format!("\x1b[200~{hours}\x1b[201~"), &format!("▸ 1. {hours}"))]);
    screen.steps(&[("\r", "▸ 1. leave empty"), ("\r", "▸ 1. yes"), ("\r", "▸ 1. fixed")]);
    screen.press("\r");
}

#[test]
fn an_mcp_prompt_is_under_its_call_even_if_the_calls_start_was_missed() {
    let sandbox = Sandbox::new();
    let all = records("codex-daemon-mcp");
    let is_missed = |record: &Value| {
        let message = &record["message"];
        message["method"] == "item/started" && message["params"]["item"]["tool"] == "lookup_ticket"
    };
    let late: Vec<Value> = all.iter().filter(|record| !is_missed(record)).cloned().collect();
    for records in [all, late] {
        let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
        let summary = sandbox.summary(&[sandbox.write("daemon.jsonl", &lines)]);
        let session = &summary["sessions"][0];
        let calls = session["tool_calls"].as_array().unwrap();
        let mut prompts = Vec::new();
        for prompt in session["human_prompts"].as_array().unwrap() {
            let call = calls.iter().find(|call| call["id"] == prompt["tool_call_id"]).unwrap();
            prompts.push(json!([call["name"], prompt["outcome"]]));
        }
        let expected = [
            json!(["lookup_ticket", "approved"]),
            json!(["lookup_ticket", "denied"]),
            json!(["close_ticket", "answered"]),
            json!(["lookup_ticket", "approved"]),
        ];
        assert_eq!(prompts, expected, "{summary}");
    }
}

#[test]
fn an_mcp_servers_link_waits_and_is_left_to_the_browser() {
    let sandbox = Sandbox::new();
    let (mut daemon, screen) = Daemon::start(&sandbox, "codex-daemon-mcp");
    daemon.serve("thread/resume", json!({}));
    let link = json!({
        "serverName": "tracker",
        "mode": "url",
        "message": "Sign in.",
        "url": "https://sign-in.invalid",
    });
    daemon.request("mcpServer/elicitation/request", link);
    screen.wait_for("WAITING FOR YOU");
    screen.wait_for("it is done in a browser");
}

#[test]
fn a_secret_answer_is_neither_shown_nor_recorded() {
    let question = json!({"id": "key", "question": "Which key?", "isSecret": true});
    let schema =
        json!({"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]});
    let form = json!({
        "serverName": "tracker",
        "mode": "form",
        "message": "Which key?",
        "requestedSchema": schema,
    });
    for (method, params, shown) in [
        (
            "item/tool/requestUserInput",
            json!({"itemId": "call_ask", "questions": [question]}),
            "▸ 1. •••••••",
        ),
        ("mcpServer/elicitation/request", form, "▸ 1. hunter2"),
    ] {
        let sandbox = Sandbox::new();
        let (mut daemon, mut screen) = Daemon::start(&sandbox, "codex-daemon");
        daemon.serve("thread/resume", json!({}));
        daemon.request(method, params);
        screen.wait_for_card("Which key?");
        screen.steps(&[("A", "▸ 1."), ("\x1b[200~hunter2\x1b[201~", shown)]);
        screen.press("\r");
        assert!(daemon.receive().to_string().contains("hunter2"));
        let recorded = || {
            String::from_utf8_lossy(&std::fs::read(sandbox.home().join(RECORDING)).unwrap())
                .into_owned()
        };
        eventually(recorded, || recorded().contains("[withheld]").then_some(()));
        assert!(!recorded().contains("hunter2"));
    }
}

#[test]
fn a_history_of_over_16_mib_is_read() {
    let sandbox = Sandbox::new();
    let (mut daemon, screen) = Daemon::start(&sandbox, "codex-daemon");
    let change =
        json!({"path": "notes.txt", "kind": {"type": "add"}, "diff": "from the history\n"});
    let pending = json!({
        "type": "fileChange",
        "id": "call_patch",
        "status": "inProgress",
        "changes": [change],
    });
    let earlier = json!({"type": "agentMessage", "text": "x".repeat(17 << 20)});
    daemon.serve(
        "thread/resume",
        json!({"thread": {"turns": [{"items": [earlier]}, {"items": [pending]}]}}),
    );
    daemon.request("item/fileChange/requestApproval", json!({"itemId": "call_patch"}));
    screen.wait_for_card("+from the history");
}

#[test]
fn a_recorder_keeps_a_prompt_and_a_later_viewer_ends_it_if_the_answer_was_missed() {
    let sandbox = Sandbox::new();
    let listener = listen(&sandbox);
    let recorder = Service::start(&sandbox, "127.0.0.1:0");
    let mut daemon = Daemon::accept(&listener, "codex-daemon", &["waitingOnApproval"]);
    daemon.serve("thread/resume", json!({}));
    daemon.request(
        "item/commandExecution/requestApproval",
        json!({"itemId": "c", "command": "make"}),
    );
    let wait_until = |state: &str| {
        let status = || sandbox.json(&["status", "--json"], &[]);
        eventually(
            || format!("{state} in {:#}", status()),
            || (status()[state] == 1).then_some(()),
        );
    };
    wait_until("waiting");
    drop(recorder);

    let _screen = viewer(&sandbox, &[]);
    let mut daemon = Daemon::accept(&listener, "codex-daemon", &[]);
    daemon.serve("thread/resume", json!({}));
    wait_until("working");
    let prompt = &sandbox.summary(&[])["sessions"][0]["human_prompts"][0];
    assert_eq!(prompt["waited_standing"], "estimated");
}
