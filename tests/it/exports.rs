//! `export`, `events` and `diff`, run as a user would.

use std::io::{BufRead, BufReader, Write};
use std::process::{Output, Stdio};

use serde_json::{Value, json};

use crate::fixtures;
use crate::sandbox::Sandbox;

const FORMATS: [&str; 4] = ["markdown", "html", "otlp", "perfetto"];

fn synthetic(name: &str) -> String {
    fixtures::path(&format!("synthetic-insight/{name}.jsonl")).display().to_string()
}

fn stdout(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A sorted line for each session, with what an export must keep of it.
fn digest(summary: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for session in summary["sessions"].as_array().unwrap() {
        let count = |list: &str| session[list].as_array().unwrap().len();
        let totals = &session["totals"];
        let figures = [&totals["llm_requests"], &totals["llm_errors"], &totals["tokens"]["input"]];
        // An eval attempt in which nothing ran is a session only by its verdict, which an export
        // leaves out.
        let has_work = count("user_prompts") + count("tool_calls") > 0
            || figures.iter().any(|figure| figure.as_u64() > Some(0));
        if has_work {
            let kept =
                json!([session["id"], totals, count("user_prompts"), count("human_prompts")]);
            lines.push(kept.to_string());
        }
    }
    lines.sort();
    lines
}

#[test]
fn recordings_read_back_from_otlp_to_the_same_totals() {
    let sandbox = Sandbox::new();
    let exported = sandbox.home().join("exported.json");
    let mut faults = Vec::new();
    let views = fixtures::views();
    let by_recording = views.chunk_by(|a, b| a.name.split(' ').next() == b.name.split(' ').next());
    // Each takes three runs of the program, so a third of them stands for all.
    for view in by_recording
        .step_by(3)
        .filter_map(|views| views.iter().max_by_key(|view| view.inputs.len()))
    {
        let before = digest(&sandbox.summary(&view.inputs));
        if before.is_empty() {
            continue;
        }
        let mut export = sandbox.command(["export", "--format", "otlp", "--force", "-o"]);
        stdout(export.arg(&exported).args(&view.inputs).output().unwrap());
        let after = digest(&sandbox.summary(std::slice::from_ref(&exported)));
        let only = |these: &[String], those: &[String]| {
            these.iter().find(|one| !those.contains(one)).cloned()
        };
        if before != after {
            let lost = only(&before, &after);
            let gained = only(&after, &before);
            faults.push(format!("{}\n{lost:?}\n{gained:?}", view.name));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n").replace('\\', ""));
}

#[test]
fn the_conventions_alone_carry_the_requests_calls_and_tokens() {
    let sandbox = Sandbox::new();
    let source = [fixtures::path("claude-code/subagents-nested/home")];
    let otlp =
        stdout(sandbox.command(["export", "--format", "otlp"]).args(&source).output().unwrap());
    let foreign = sandbox.home().join("foreign.json");
    std::fs::write(&foreign, otlp.replace("spanwatch", "other")).unwrap();
    let before = sandbox.summary(&source);
    let after = sandbox.summary(&[foreign]);
    for figure in ["llm_requests", "tool_calls", "subagents", "tokens"] {
        assert_eq!(before["totals"][figure], after["totals"][figure], "{figure}");
    }
}

#[test]
fn secrets_are_masked_unless_asked_for_and_no_content_drops_all_text() {
    let sandbox = Sandbox::new();
    for format in FORMATS {
        let export = |flags: &[&str]| {
            stdout(
                sandbox.run([&["export", "--format", format, &synthetic("stuck")], flags].concat()),
            )
        };
        let masked = export(&[]);
        assert!(
            masked.contains("API_TOKEN=[masked] pytest") && !masked.contains("hunter2"),
            "{format}"
        );
        assert!(export(&["--no-mask"]).contains("hunter2"), "{format}");
        assert!(!export(&["--no-mask"]).contains('\x1b'), "{format}");
        let bare = export(&["--no-content"]);
        let leaked = ["pytest", "cart", "shop", "测试", "Fixed", "passed"]
            .into_iter()
            .find(|word| bare.contains(word));
        assert_eq!((leaked, bare.contains("Bash")), (None, true), "{format}");
    }
}

#[test]
fn markdown_keeps_content_inside_its_fences() {
    let sandbox = Sandbox::new();
    let markdown = stdout(sandbox.run(["export", &synthetic("stuck")]));
    assert!(
        markdown.contains("````text\n```\n![x](http://localhost/x.png) 1 passed\n````\n"),
        "{markdown}"
    );
    let recording = ["home", "otlp.spanwatch.gz"]
        .map(|i| fixtures::path(&format!("claude-code/interactive-permission/{i}")));
    insta::assert_snapshot!(stdout(sandbox.command(["export"]).args(recording).output().unwrap()));
}

#[test]
fn slices_on_one_thread_of_a_trace_nest() {
    let sandbox = Sandbox::new();
    let trace = sandbox.json(
        &["export", "--format", "perfetto"],
        &[fixtures::path("claude-code/subagent-background")],
    );
    let slices = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X");
    let start = |slice: &Value| slice["ts"].as_u64().unwrap();
    let length = |slice: &Value| slice["dur"].as_u64().unwrap();
    let slices: Vec<_> =
        slices.map(|s| ((&s["pid"], &s["tid"]), start(s), start(s) + length(s))).collect();
    assert!(slices.len() > 15);
    for (thread, start, end) in &slices {
        let straddles = slices.iter().find(|(other, from, until)| {
            other == thread && start < from && from < end && end < until
        });
        assert_eq!(straddles, None);
    }
}

#[test]
fn an_export_overwrites_only_by_force_and_never_its_input() {
    let sandbox = Sandbox::new();
    let (kept, source) = (sandbox.home().join("kept.md"), synthetic("smooth"));
    std::fs::write(&kept, "mine").unwrap();
    let refused = sandbox.run(["export", "-o", "kept.md", &source]);
    assert!(
        !refused.status.success() && String::from_utf8_lossy(&refused.stderr).contains("--force")
    );
    assert_eq!(std::fs::read_to_string(&kept).unwrap(), "mine");
    stdout(sandbox.run(["export", "-o", "kept.md", "--force", &source]));
    assert!(std::fs::read_to_string(&kept).unwrap().starts_with("# Session"));

    std::fs::copy(&source, sandbox.home().join("run.jsonl")).unwrap();
    assert!(!sandbox.run(["export", "-o", "./run.jsonl", "--force", "run.jsonl"]).status.success());
    assert_eq!(
        std::fs::read(sandbox.home().join("run.jsonl")).unwrap(),
        std::fs::read(&source).unwrap()
    );
}

#[test]
fn events_are_lines_of_words_or_of_json() {
    let sandbox = Sandbox::new();
    let recording = fixtures::path("claude-code/subagent-background");
    let events = |flags: &[&str]| {
        stdout(sandbox.command([&["events"], flags].concat()).arg(&recording).output().unwrap())
    };
    insta::assert_snapshot!(events(&[]));
    let objects: Vec<Value> =
        events(&["--json"]).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(objects.len(), events(&[]).lines().count());
    let answer = objects.iter().find(|event| event["event"] == "answered").unwrap();
    assert_eq!([&answer["status"], &answer["subagent"]], ["approved", "general-purpose"]);
}

#[test]
fn following_prints_each_event_once_as_the_file_grows() {
    let sandbox = Sandbox::new();
    let whole = std::fs::read_to_string(synthetic("stuck")).unwrap();
    let expected = stdout(sandbox.run(["events", &synthetic("stuck")]));
    let (first, rest) =
        whole.split_at(whole[..whole.find("try another way").unwrap()].rfind('\n').unwrap() + 1);
    let mut file = std::fs::File::create(sandbox.home().join("run.jsonl")).unwrap();
    file.write_all(first.as_bytes()).unwrap();

    let mut child = sandbox
        .command(["events", "--follow", "run.jsonl"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut printed = vec![lines.next().unwrap()];
    file.write_all(rest.as_bytes()).unwrap();
    printed.extend(lines.take(expected.lines().count() - 1));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(printed, Vec::from_iter(expected.lines()));

    let piped = sandbox
        .command(["events", "--follow", "-"])
        .stdin(std::fs::File::open(synthetic("stuck")).unwrap())
        .output();
    assert_eq!(stdout(piped.unwrap()), expected);
}

#[test]
fn a_piped_diff_is_plain_text() {
    let sandbox = Sandbox::new();
    let diff = |a, b| {
        stdout(
            sandbox
                .command(["diff", a, b])
                .current_dir(fixtures::path("synthetic-insight"))
                .output()
                .unwrap(),
        )
    };
    insta::assert_snapshot!(diff("smooth.jsonl", "stuck.jsonl"));
    assert!(diff("stuck.jsonl", "stuck.jsonl").contains("No divergence in 17 steps"));
}

#[test]
fn the_config_prices_a_model_that_the_table_lacks() {
    let sandbox = Sandbox::new();
    let renamed = std::fs::read_to_string(synthetic("smooth"))
        .unwrap()
        .replace("claude-sonnet-4-6", "house-model");
    std::fs::write(sandbox.home().join("run.jsonl"), renamed).unwrap();
    let unknown = stdout(sandbox.run(["summary", "run.jsonl"]));
    assert!(unknown.contains("$?") && unknown.contains("No price for house-model"), "{unknown}");

    let folder = sandbox.home().join(".config/spanwatch");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("config.toml"), "[prices.house-model]\ninput = 0\noutput = 1000")
        .unwrap();
    assert!(stdout(sandbox.run(["summary", "run.jsonl"])).contains("≈$0.90"));
}
