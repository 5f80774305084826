//! The journal and the catalog, and the commands that read them.

mod catalog;
mod faults;
mod forget;
mod ids;
mod journal;
mod numbers;
mod search;
mod status;
mod usage;

use std::path::PathBuf;
use std::process::Output;

use serde_json::{Value, json};
use spanwatch_ingest::api::Places;
use spanwatch_ingest::registry::REGISTRY;
use spanwatch_store::Options;

use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::script::{post_traces, span, traces};
use crate::terminal::Terminal;

pub const JOURNAL: &str = ".local/state/spanwatch/journal";
const CATALOG: &str = ".cache/spanwatch/catalog.sqlite";
const LISTEN: [&str; 2] = ["--listen", "127.0.0.1:0"];

/// What the binary would use in this home.
pub fn options(sandbox: &Sandbox) -> Options {
    Options {
        registry: &REGISTRY,
        places: Places { home: Some(sandbox.home().to_owned()), ..Places::default() },
        prices: Default::default(),
        journal: Some(sandbox.home().join(JOURNAL)),
        catalog: Some(sandbox.home().join(CATALOG)),
    }
}

/// A model call of 5 output tokens, in a trace of this number.
pub fn chat(trace: u8, conversation: &str, prompt: &str) -> Value {
    let messages = json!([{"role": "user", "parts": [{"type": "text", "content": prompt}]}]);
    let attributes = json!({
        "gen_ai.operation.name": "chat", "gen_ai.conversation.id": conversation,
        "gen_ai.request.model": "gpt-4o", "gen_ai.input.messages": messages.to_string(),
        "gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 5,
    });
    let at = 1_750_000_000_000 + i64::from(trace) * 1000;
    span(trace, 1, 0, "chat gpt-4o", at..at + 500, attributes)
}

/// Posts each span by itself to a new viewer, and kills that.
fn receive_and_kill(sandbox: &Sandbox, spans: &[Value]) {
    let terminal = Terminal::start(sandbox, LISTEN);
    let port = terminal.port();
    for span in spans {
        assert_eq!(post_traces(port, traces(std::slice::from_ref(span))), 200);
    }
    kill(terminal);
}

fn kill(mut terminal: Terminal) {
    terminal.kill();
}

/// The ids of all the sessions in a home, oldest first.
fn known(sandbox: &Sandbox) -> Vec<String> {
    let summary = sandbox.json(&["summary", "--json"], &[]);
    let sessions = summary["sessions"].as_array().unwrap();
    sessions.iter().map(|session| session["id"].as_str().unwrap().to_owned()).collect()
}

fn segments(sandbox: &Sandbox) -> Vec<PathBuf> {
    spanwatch_ingest::storage::journal::segments(&sandbox.home().join(JOURNAL)).unwrap()
}

/// Whether any file in the home has this text.
pub fn is_on_disk(text: &str, sandbox: &Sandbox) -> bool {
    let mut files = fixtures::files_under(sandbox.home());
    files.retain(|file| file.is_file());
    files.iter().any(|file| match std::fs::read(file) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).contains(text),
        // A running viewer replaces its files by renaming temporary ones.
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => false,
        Err(error) => panic!("cannot read {}: {error}", file.display()),
    })
}

fn configure(sandbox: &Sandbox, config: &str) {
    sandbox.write(".config/spanwatch/config.toml", config);
}

fn stdout(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}
