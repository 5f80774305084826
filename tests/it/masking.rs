//! Secrets on every way out that is meant to be shared.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::script::rollout;

const WAYS_OUT: [&[&str]; 6] = [
    &["export", "--format", "html"],
    &["export", "--format", "markdown"],
    &["export", "--format", "otlp"],
    &["export", "--format", "perfetto"],
    &["events"],
    &["events", "--json"],
];

/// Made as the test runs, so that no scanner takes this file for a leak.
fn secret() -> String {
    format!("{:016x}{:016X}", spanwatch_model::hash(b"one"), spanwatch_model::hash(b"two"))
}

/// A Claude Code transcript of a prompt and these lines.
fn transcript(sandbox: &Sandbox, prompt: &str, lines: Vec<Value>) -> PathBuf {
    let mut text = String::new();
    let prompt = json!({"type": "user", "message": {"role": "user", "content": prompt}});
    for (index, mut line) in [prompt].into_iter().chain(lines).enumerate() {
        line["uuid"] = format!("u{index}").into();
        line["parentUuid"] = index.checked_sub(1).map(|parent| format!("u{parent}")).into();
        line["timestamp"] = format!("2026-11-05T09:00:{index:02}.000Z").into();
        line["sessionId"] = "masking".into();
        line["cwd"] = "/shop".into();
        line["isSidechain"] = false.into();
        text += &format!("{line}\n");
    }
    sandbox.write("run.jsonl", &text)
}

fn call(id: &str, tool: &str, input: Value, output: &str) -> Vec<Value> {
    let asked = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
    let reply = json!({"id": id, "role": "assistant", "model": "claude", "content": [asked]});
    let result = json!({"type": "tool_result", "tool_use_id": id, "content": output});
    vec![
        json!({"type": "assistant", "message": reply}),
        json!({"type": "user", "message": {"role": "user", "content": [result]}}),
    ]
}

fn printed(sandbox: &Sandbox, way: &[&str], flags: &[&str], path: &Path) -> String {
    let output = sandbox.command(way).args(flags).arg(path).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn no_way_out_has_a_secret_unless_asked() {
    let sandbox = Sandbox::new();
    let secret = secret();
    let setting = format!("AZURE_OPENAI_KEY={secret}");
    let lines = [
        call(
            "t1",
            "Bash",
            json!({"command": format!("echo \"x\"\n{setting} make")}),
            &format!("password: |\n  {secret}"),
        ),
        call("t2", "login", json!({"password": secret}), "ok"),
        call("t3", "Task", json!({"description": setting, "prompt": setting}), "ok"),
        vec![json!({"type": "custom-title", "customTitle": setting})],
        vec![json!({"type": "system", "subtype": "api_error", "error": {"message": setting}})],
    ];
    let path = transcript(&sandbox, &setting, lines.concat());
    for way in WAYS_OUT {
        let masked = printed(&sandbox, way, &[], &path);
        assert!(
            masked.contains("AZURE_OPENAI_KEY=[masked]") && !masked.contains(&secret[..6]),
            "{way:?}: {masked}"
        );
        assert!(printed(&sandbox, way, &["--no-mask"], &path).contains(&secret), "{way:?}");
    }
}

#[test]
fn events_mask_a_secret_that_their_first_words_cut_in_two() {
    let sandbox = Sandbox::new();
    let secret = secret();
    let text = format!("{} \"postgres://app:{secret}@db\"", "x".repeat(62));
    let path = transcript(&sandbox, &text, call("t1", "Bash", json!({"command": text}), &text));
    assert_eq!(
        printed(&sandbox, &["events"], &["--no-mask"], &path).matches(&secret[..6]).count(),
        3
    );
    let from_file = printed(&sandbox, &["events"], &[], &path);
    assert_eq!(from_file.matches("postgres://app:[masked]").count(), 3, "{from_file}");

    let mut piped = sandbox
        .command(["events", "--follow", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    piped.stdin.take().unwrap().write_all(&std::fs::read(&path).unwrap()).unwrap();
    let from_pipe = String::from_utf8(piped.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(from_pipe.matches("postgres://app:[masked]").count(), 3, "{from_pipe}");
}

#[test]
fn a_title_or_a_polls_words_do_not_end_in_half_a_secret() {
    let sandbox = Sandbox::new();
    let secret = secret();
    let text = format!("{} postgres://app:{secret}@db", "x".repeat(56));
    let running = "Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\n";
    let command = json!({"cmd": text}).to_string();
    let calls = [("exec_command", &*command, running), ("write_stdin", r#"{"session_id":7}"#, "")];
    let codex = sandbox.write("rollout.jsonl", &rollout(&text, &calls));
    let title = json!({"type": "custom-title", "customTitle": format!("{}...", &text[..80])});
    let claude = transcript(&sandbox, &text, vec![title]);
    for path in [codex, claude] {
        for way in WAYS_OUT.into_iter().chain([&["search", "postgres"][..]]) {
            let masked = printed(&sandbox, way, &[], &path);
            assert!(masked.contains("xxx") && !masked.contains(&secret[..5]), "{way:?}: {masked}");
        }
    }
}

/// On macOS it would write to the real clipboard.
#[cfg(not(target_os = "macos"))]
#[test]
fn a_copy_is_not_masked_and_says_so() {
    let sandbox = Sandbox::new();
    let prompt = format!("AZURE_OPENAI_KEY={}", secret());
    let path = transcript(&sandbox, &prompt, Vec::new());
    let mut terminal = crate::terminal::Terminal::start(&sandbox, [path]);
    terminal.wait_for("spans");
    terminal.press("y");
    terminal.wait_for(&format!("a secret, which is not masked. Sent {} B", prompt.len()));
}

#[test]
fn text_with_no_secret_is_the_same_masked_or_not() {
    let sandbox = Sandbox::new();
    let json =
        "{\r\n\t\"id\": 123456789012345678901234567890,\n  \"price\": 1.10, \"a\": 1, \"a\": 2\n}";
    let mut lines = call("t1", "Bash", json!({"command": "token=$(cat file)"}), json);
    lines.push(json!({"type": "system", "subtype": "turn_duration"}));
    let path = transcript(&sandbox, "for _, token := range tokens {", lines);
    for way in WAYS_OUT {
        assert_eq!(
            printed(&sandbox, way, &[], &path),
            printed(&sandbox, way, &["--no-mask"], &path),
            "{way:?}"
        );
    }
}

#[test]
fn an_api_error_is_its_message_without_the_responses_headers() {
    let sandbox = Sandbox::new();
    let headers = json!({"x-visitor": "plain-words"});
    let body = json!({"type": "error", "error": {"message": "Invalid credentials"}});
    let errors = [
        json!({"status": 401, "headers": headers, "error": body}),
        json!({"headers": headers, "odd": 1}),
    ];
    let lines =
        errors.map(|error| json!({"type": "system", "subtype": "api_error", "error": error}));
    let path = transcript(&sandbox, "hello", lines.into());
    for way in WAYS_OUT {
        let text = printed(&sandbox, way, &["--no-mask"], &path);
        assert!(
            text.contains("401 Invalid credentials") && !text.contains("plain-words"),
            "{way:?}: {text}"
        );
    }
}

#[test]
fn the_environment_in_old_codex_telemetry_reaches_no_way_out() {
    let sandbox = Sandbox::new();
    let path = fixtures::path("codex/old-0.77-exec/otlp.spanwatch.gz");
    let mut recorded = Vec::new();
    flate2::read::MultiGzDecoder::new(std::fs::File::open(&path).unwrap())
        .read_to_end(&mut recorded)
        .unwrap();
    assert!(String::from_utf8_lossy(&recorded).contains("MOCK_API_KEY"));
    for way in WAYS_OUT {
        let text = printed(&sandbox, way, &["--no-mask"], &path);
        assert!(text.contains("test_calc.py") && !text.contains("MOCK_API_KEY"), "{way:?}");
    }
}
