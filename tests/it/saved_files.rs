//! Files as people really save them give the same result as clean ones, or a message that names the
//! cause.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::script::{Script, append, span, summary_of, traces};
use crate::wire::gzip;

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
}

fn variants(clean: &str) -> Vec<(&'static str, Vec<u8>)> {
    let records: Vec<Value> =
        clean.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let (crlf, middle) = (clean.replace('\n', "\r\n"), clean.len() / 2);
    let pretty: String = records.iter().map(|record| format!("{record:#}\n")).collect();
    vec![
        ("a BOM", format!("\u{feff}{clean}").into()),
        ("CRLF", crlf.clone().into()),
        ("UTF-16 from PowerShell", utf16(&crlf, u16::to_le_bytes)),
        ("big-endian UTF-16", utf16(clean, u16::to_be_bytes)),
        ("blank lines", format!("\n\n{}", clean.replace('\n', "\n  \n")).into()),
        ("no last newline", clean.trim_end().into()),
        ("NUL after a crash", clean.replace('\n', "\n\0\0\0").into()),
        ("log lines above", format!("npm warn deprecated\n[INFO] starting\n{clean}").into()),
        ("pretty-printed", pretty.clone().into()),
        (
            "pretty-printed with CRLF and a BOM",
            format!("\u{feff}{}", pretty.replace('\n', "\r\n")).into(),
        ),
        ("one array", Value::from(records.clone()).to_string().into()),
        ("one pretty-printed array", format!("{:#}", Value::from(records)).into()),
        ("gzip", gzip(clean.as_bytes())),
        (
            "gzip in two members",
            [gzip(&clean.as_bytes()[..middle]), gzip(&clean.as_bytes()[middle..])].concat(),
        ),
    ]
}

#[test]
fn every_variant_of_every_line_format_reads_the_same() {
    let views = fixtures::views();
    let mut samples: Vec<_> = views
        .iter()
        .flat_map(|view| &view.inputs)
        .filter(|path| path.ends_with("stream.jsonl"))
        .collect();
    samples.dedup_by_key(|path| path.ancestors().nth(2).map(ToOwned::to_owned));
    let mut texts: Vec<String> =
        samples.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    texts.push(
        Script::old().prompt("café ☕").call("c", "ls").result("c", "a\nb").reply("done").take(),
    );
    let request = json!({"session.id": "s", "input_tokens": 7, "request_id": "r"});
    texts.push(format!(
        "{}\n",
        traces(&[span(
            1,
            2,
            1,
            "claude_code.llm_request",
            1_750_000_000_000..1_750_000_000_500,
            request
        )])
    ));

    // Undated records take their time from the file, and unnamed sessions their id.
    let essence = |summary: Value| {
        (
            summary["totals"].clone(),
            summary["sessions"][0]["user_prompts"].clone(),
            summary["sessions"][0]["tool_calls"].clone(),
        )
    };
    for text in texts {
        let lines = text.lines().filter(|line| !line.is_empty());
        let clean: String = lines.map(|line| format!("{line}\n")).collect();
        let expected = essence(summary_of(&clean));
        assert!(expected.2.is_array());
        for (name, bytes) in variants(&clean) {
            assert_eq!(
                essence(summary_of(bytes)),
                expected,
                "{name}: {}",
                &clean[..clean.floor_char_boundary(80)]
            );
        }
    }
}

#[test]
fn stdin_and_paths_with_spaces_and_accents_read_the_same() {
    let (sandbox, text) = (Sandbox::new(), Script::old().prompt("hello").reply("hi").take());
    let folder = sandbox.home().join("mes données 2");
    std::fs::create_dir(&folder).unwrap();
    append(&folder.join("été copy.txt"), &text);
    let mut piped = sandbox
        .command(["summary", "--json", "--steps", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    piped.stdin.take().unwrap().write_all(&gzip(&utf16(&text, u16::to_le_bytes))).unwrap();
    let piped: Value = serde_json::from_slice(&piped.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(piped["sessions"][0]["user_prompts"], json!(["hello"]));
    assert_eq!(sandbox.summary(&[folder]), piped);
}

#[test]
fn what_cannot_be_read_is_named() {
    let sandbox = Sandbox::new();
    append(&sandbox.home().join("notes.txt"), "just some words\n");
    append(&sandbox.home().join("future.spanwatch"), "spanwatch-recording 9\n");
    sandbox
        .write("mac.jsonl", &Script::old().prompt("hello").reply("hi").take().replace('\n', "\r"));
    std::fs::create_dir(sandbox.home().join("empty")).unwrap();
    let cases = [
        ("mac.jsonl", "mac.jsonl is saved with lines that end in a lone CR"),
        ("missing.jsonl", "cannot read missing.jsonl: No such file"),
        ("notes.txt", "notes.txt is not in a format that spanwatch knows"),
        ("future.spanwatch", "future.spanwatch is a recording of format version 9"),
        ("empty", "empty is a folder with nothing in a format"),
    ];
    for (path, message) in cases {
        let output = sandbox.run(["summary", path]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains(message), "{path}: {said}");
    }
    assert!(
        String::from_utf8_lossy(&sandbox.run(["notes.txt"]).stderr)
            .contains("notes.txt is not in a format")
    );
    assert_eq!(sandbox.run(["summary", "--no-such-option"]).status.code(), Some(2));
}

#[test]
fn a_config_or_theme_is_read_however_it_was_saved_and_a_mistake_is_located() {
    let sandbox = Sandbox::new();
    let folder = sandbox.home().join(".config/spanwatch");
    std::fs::create_dir_all(folder.join("themes")).unwrap();
    let complaint = |config: &str, theme: &str| {
        std::fs::write(
            folder.join("config.toml"),
            utf16(&config.replace('\n', "\r\n"), u16::to_le_bytes),
        )
        .unwrap();
        std::fs::write(folder.join("themes/mine.toml"), format!("\u{feff}{theme}")).unwrap();
        String::from_utf8(sandbox.run(["demo"]).stderr).unwrap()
    };
    let cases = [
        (
            "theme = 'mine'\n[keys]\nquit = ['ctrl-q']\n",
            "tool = 'bold #ff8800'\n",
            &["needs a terminal"][..],
        ),
        ("\nthem = 'dark'\n", "", &["config.toml", "line 2", "unknown field `them`"]),
        (
            "[keys]\n\nquit = ['kontrol-q']\n",
            "",
            &["config.toml", "line 3", "quit = ", "`kontrol-q` is no key"],
        ),
        (
            "theme = 'mine'\n",
            "ok = 'green'\nerror = 'rouge'\n",
            &["mine.toml", "line 2", "error = ", "`rouge` is no colour"],
        ),
        ("theme = 'solar'\n", "", &["no theme `solar`", "gruvbox"]),
    ];
    for (config, theme, words) in cases {
        let said = complaint(config, theme);
        assert!(words.iter().all(|word| said.contains(word)), "{config}: {said}");
    }
    std::fs::remove_file(folder.join("config.toml")).unwrap();
    for theme in fixtures::path("../themes").read_dir().unwrap() {
        let name = theme.unwrap().path().file_stem().unwrap().to_owned();
        assert!(
            String::from_utf8_lossy(&sandbox.run(["demo".into(), "--theme".into(), name]).stderr)
                .contains("needs a terminal")
        );
    }
}
