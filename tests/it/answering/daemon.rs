//! Codex, through a stand-in for its daemon that says what the real one said.

use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use super::{Hook, records, viewer};
use crate::sandbox::Sandbox;
use crate::terminal::eventually;

struct Daemon {
    socket: WebSocket<UnixStream>,
    records: std::vec::IntoIter<Value>,
}

impl Daemon {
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

    fn expect_recorded_answer(&mut self) {
        assert_eq!(self.receive(), self.records.next().unwrap()["message"]);
    }
}

#[test]
fn codex_is_answered_through_its_daemon() {
    let sandbox = Sandbox::new();
    let folder = sandbox.home().join(".codex/app-server-control");
    std::fs::create_dir_all(&folder).unwrap();
    let listener = UnixListener::bind(sandbox.home().join("s")).unwrap();
    std::os::unix::fs::symlink(sandbox.home().join("s"), folder.join("app-server-control.sock")).unwrap();
    listener.set_nonblocking(true).unwrap();
    let mut screen = viewer(&sandbox, &[]);
    let (stream, _) = eventually(|| "the viewer to connect".into(), || listener.accept().ok());
    stream.set_nonblocking(false).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    let records = records("codex-daemon");
    let thread = records[0]["message"]["params"]["threadId"].clone();
    let mut daemon = Daemon { socket: tungstenite::accept(stream).unwrap(), records: records.into_iter() };
    daemon.serve("initialize", json!({}));
    daemon.serve("initialized", json!({}));
    daemon.serve("thread/loaded/list", json!({"data": [thread]}));
    let status = json!({"type": "active", "activeFlags": ["waitingOnApproval"]});
    daemon.serve("thread/read", json!({"thread": {"id": thread, "status": status}}));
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
    let asking = json!({"session_id": thread, "turn_id": "t", "hook_event_name": "PermissionRequest",
        "tool_name": "Bash", "tool_input": {"command": "true"}});
    assert_eq!(Hook::fire(&sandbox, &asking.to_string()).reply(), Value::Null);
    assert!(!screen.raw().contains("hands back"));

    let idle = json!({"threadId": thread, "status": {"type": "idle"}});
    daemon.send(&json!({"method": "thread/status/changed", "params": idle}));
    daemon.serve("thread/unsubscribe", json!({}));
}
