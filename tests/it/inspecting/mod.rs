//! The views of a request, of the context and of the changes.

mod changes;
mod context;
mod request;

use std::sync::Arc;

use serde_json::{Value, json};
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::{Snapshot, Time, World};
use spanwatch_store::prices;

use crate::fixtures::{much_later, observe_paths};
use crate::sandbox::Sandbox;
use crate::screens::Stage;
use crate::script::Script;

/// Files that have been read, and stay on disk for their bodies.
struct Loaded {
    snapshot: Snapshot,
    bodies: Arc<Bodies>,
    now: Time,
    _sandbox: Sandbox,
}

impl Loaded {
    fn new(text: &str) -> Loaded {
        let sandbox = Sandbox::new();
        let (batch, bodies) = observe_paths(&[sandbox.write("input.jsonl", text)]);
        let mut world = World::with_prices(prices::all(&Default::default()));
        world.add(batch, None);
        let now = much_later();
        let snapshot = Snapshot { sessions: world.sessions(now), ..Snapshot::default() };
        Loaded { snapshot, bodies, now, _sandbox: sandbox }
    }

    fn stage(&self) -> Stage {
        Stage::new(self.snapshot.clone(), self.bodies.clone(), self.now)
    }

    /// The screen after these keys, wide enough for any sentence.
    #[track_caller]
    fn check(&self, keys: &str, expected: &str) {
        let screen = self.stage().press(keys).screen(180, 40);
        assert!(screen.contains(expected), "no {expected:?} in\n{screen}");
    }
}

/// Starts a request with this system prompt and these tools.
fn send(script: &mut Script, system: &str, tools: &[&str]) {
    let hash = format!("{system} {tools:?}");
    let tools: Vec<Value> = tools
        .iter()
        .map(|name| json!({"name": name, "description": "It works. ".repeat(400)}))
        .collect();
    let shape = json!({"system": [{"type": "text", "text": system}], "tools": tools});
    script.line("api-request-shape", json!({"shapeHash": hash, "shape": shape}));
    let params = json!({"model": "claude-haiku-4-5", "max_tokens": 1000});
    let id = format!("start-{}", script.clock);
    script.line("api-request", json!({"id": id, "shapeHash": hash, "params": params}));
}

/// Makes the last line the reply to the latest request, which read and wrote this much cache.
fn bill(script: &mut Script, read: u64, written: u64) {
    let start = script.lines.iter().rfind(|line| line["type"] == "api-request");
    let id = start.map_or(Value::Null, |start| start["id"].clone());
    script.amend("/requestRef", id);
    script.amend("/message/usage/cache_read_input_tokens", read.into());
    script.amend("/message/usage/cache_creation_input_tokens", written.into());
}

/// Instructions, a large result that is carried along, and a compaction at the end.
fn long_day() -> Script {
    const SYSTEM: &str = "You fix bugs.\nBe brief.";
    const TOOLS: [&str; 2] = ["Read", "Bash"];
    let mut script = Script::old();
    script.prompt("Why does checkout fail?");
    let attachment = json!({"type": "instructions", "files": [{"path": "/work/api/CLAUDE.md"}]});
    let rendered = json!([{"content": "Keep money in integer cents.\n".repeat(200)}]);
    script.line("attachment", json!({"attachment": attachment, "rendered": rendered}));
    send(&mut script, SYSTEM, &TOOLS);
    let call = script.asking("Read", json!({"file_path": "/work/api/logs/prod.log"}));
    bill(&mut script, 0, 3_500);
    script.result(&call, "GET /checkout 500\n".repeat(3_800));
    send(&mut script, SYSTEM, &TOOLS);
    script.reply("The tax is rounded down.");
    bill(&mut script, 3_500, 17_000);
    script.prompt("Where?");
    send(&mut script, SYSTEM, &TOOLS);
    script.reply("In tax.py.");
    bill(&mut script, 20_500, 20);
    script
}

fn compact(script: &mut Script) {
    let details = json!({"trigger": "auto", "preTokens": 20_530});
    script.line("system", json!({"subtype": "compact_boundary", "compactMetadata": details}));
    script.prompt("Summary: the rounding in tax.py is at fault.");
    script.amend("/isCompactSummary", true.into());
}
