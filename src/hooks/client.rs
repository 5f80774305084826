//! `spanwatch hook`: hands one payload to the viewer, and prints the answer if the agent awaits one.
//!
//! It always exits with 0, and prints nothing when there is no viewer. It does not trust the viewer to stay alive:
//! whenever it gives up, it prints what hands the prompt or the stopped call to the agent's own dialog.

use std::io::{self, BufReader, Read, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use serde_json::json;
use spanwatch_ingest::Hook;
use spanwatch_model::control::Answer;

use super::breakpoints::Breakpoints;
use super::socket::{self, Arrival, Reply, Request};
use crate::control::jump::Pane;
use crate::engine::now;

/// Writing waits only for a payload that is larger than the socket's buffer, and a viewer that does not read.
const WRITING: Duration = Duration::from_millis(250);
/// A viewer that holds a hook says so several times a second.
const SILENCE: Duration = Duration::from_secs(2);
/// After 600 s, unless told otherwise, an agent kills its hook and runs the call.
pub const LONGEST_STOP: Duration = Duration::from_secs(570);

pub fn run() {
    let mut payload = Vec::new();
    if io::stdin().read_to_end(&mut payload).is_ok() {
        let output = exchange(&String::from_utf8_lossy(&payload)).unwrap_or_default();
        io::stdout().write_all(output.as_bytes()).and_then(|()| io::stdout().flush()).ok();
    }
}

fn exchange(payload: &str) -> Option<String> {
    if !socket::is_claimed() {
        return None;
    }
    let started = now();
    let id = format!("{}-{}", started.millis(), std::process::id());
    let mut record = Hook::record(payload, started, json!({"id": id}));
    let call = Hook::parse(&record)?.next_call();
    if let Some(breakpoint) = call.and_then(|call| Some(Breakpoints::published()?.stopping(&call)?.to_owned())) {
        record = Hook::record(payload, started, json!({"id": id, "stopped": breakpoint}));
    }
    let hook = Hook::parse(&record)?;
    let is_scripted = std::env::var("CLAUDE_CODE_ENTRYPOINT").is_ok_and(|entry| entry.starts_with("sdk"));
    let replies = send(Arrival { record: record.clone(), pane: Pane::own(), is_scripted }, hook.awaits_answer());
    if !hook.awaits_answer() {
        replies.recv_timeout(WRITING).ok();
        return None;
    }
    loop {
        match replies.recv_timeout(SILENCE) {
            Ok(Reply::Print(output)) => return Some(output),
            Ok(Reply::Hold) if !hook.is_stopped() || now().since(started) < LONGEST_STOP => {}
            _ => return Some(hook.reply(&Answer::HandBack)),
        }
    }
}

/// Talks on another thread, since connecting, writing and reading can each hang on a viewer that is suspended.
fn send(arrival: Arrival, awaits_answer: bool) -> Receiver<Reply> {
    let (sender, replies) = mpsc::channel();
    let talk = move |sender: Sender<Reply>| -> io::Result<()> {
        let stream = socket::connect()?;
        socket::send(&stream, &Request::Hook(arrival))?;
        let mut reader = BufReader::new(stream);
        while awaits_answer && sender.send(socket::receive(&mut reader)?).is_ok() {}
        Ok(())
    };
    std::thread::Builder::new().spawn(move || talk(sender)).ok();
    replies
}
