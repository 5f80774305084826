//! The exports that people read: HTML, Markdown and the brief, and ranges of turns.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::json;

use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::script::Script;

const FORMATS: [&str; 5] = ["markdown", "html", "brief", "otlp", "perfetto"];

const HOSTILE: &str = "\"'></title></style></pre><script>alert(1)</script><img src=//localhost/a>\n\n\
    [link](javascript:alert(1)) ![image](http://localhost/b.png) <http://localhost/c>\n\n\
    <iframe src=\"http://localhost/d\"></iframe>\n\n```\" onload=\"x\n&#27;[2J\n```\n&#27;[2J \x1b[2J";

fn export(sandbox: &Sandbox, flags: &[&str], path: &Path) -> String {
    let output = sandbox.command(["export"]).args(flags).arg(path).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn refusal(sandbox: &Sandbox, flags: &[&str], path: &Path) -> String {
    let output = sandbox.command(["export"]).args(flags).arg(path).output().unwrap();
    assert!(!output.status.success() && output.stdout.is_empty(), "{flags:?}");
    String::from_utf8(output.stderr).unwrap()
}

fn numbered_turns(sandbox: &Sandbox, count: usize, padding: &str) -> PathBuf {
    let mut session = Script::old();
    for number in 1..=count {
        session.prompt(&format!("question-{number}.{padding}"));
        session.ran("ls", &format!("output-{number}.{padding}"));
        session.reply(&format!("answer-{number}.{padding}"));
    }
    session.save_in(sandbox)
}

#[test]
fn content_never_becomes_an_element_an_attribute_or_a_link() {
    let sandbox = Sandbox::new();
    let edit = json!({"file_path": HOSTILE, "old_string": "a", "new_string": HOSTILE, HOSTILE: 1});
    let mut session = Script::old();
    session.prompt(HOSTILE).ran(HOSTILE, HOSTILE).used("Edit", edit, HOSTILE);
    session.used(HOSTILE, json!({}), HOSTILE).reply(HOSTILE);
    session.prompt("again").reply(&"> - ".repeat(5000));
    let page = export(&sandbox, &["--format", "html"], &session.save_in(&sandbox));

    let names = |pattern: &str, text: &str| -> BTreeSet<String> {
        Regex::new(pattern).unwrap().captures_iter(text).map(|name| name[1].to_owned()).collect()
    };
    let elements = names(r"<(\w+)", &page);
    for forbidden in ["script", "img", "iframe", "link", "form", "object", "svg", "base"] {
        assert!(!elements.contains(forbidden), "{forbidden}");
    }
    let tags = Vec::from_iter(names(r"(<\w[^>]*>)", &page)).concat();
    let attributes = names(r#" ([\w-]+)="[^"]*""#, &tags);
    let expected = "charset class content dir href http-equiv id lang name style title";
    assert_eq!(Vec::from_iter(attributes).join(" "), expected);
    assert_eq!(Vec::from_iter(names(r#"href="(.)"#, &tags)), ["#"]);
    assert!(!tags.contains("localhost") && !page.contains("url(") && !page.contains('\x1b'));
    assert!(page.contains("&lt;script&gt;alert(1)") && page.contains("(javascript:alert(1))"));
    assert!(
        page.contains(r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none';"#)
    );
}

#[test]
fn a_page_has_the_replys_structure_the_changed_words_and_a_bar_for_each_step() {
    let sandbox = Sandbox::new();
    let edit =
        json!({"file_path": "/work/api/tax.py", "old_string": "a - b", "new_string": "a + b"});
    let mut session = Script::old();
    session.prompt("fix it").used("Edit", edit, "ok").reply("It is **fixed**:\n\n- in `tax.py`");
    let page = export(&sandbox, &["--format", "html"], &session.save_in(&sandbox));
    for expected in [
        "<p>It is <strong>fixed</strong>:</p><ul><li>in <code>tax.py</code></li></ul>",
        "<del>a <mark>-</mark> b</del><ins>a <mark>+</mark> b</ins>",
        r#"<span class="words code">tax.py</span>"#,
    ] {
        assert!(page.contains(expected), "{expected}\n{page}");
    }
    assert_eq!(page.matches(r#"<div class="row">"#).count(), 3, "two requests and a call");
}

#[test]
fn markdown_has_the_whole_conversation_before_any_output() {
    let sandbox = Sandbox::new();
    let markdown = export(&sandbox, &[], &numbered_turns(&sandbox, 4, ""));
    let position = |text: &str| markdown.find(text).unwrap();
    assert!(position("answer-1.") < position("question-2."));
    assert!(position("answer-4.") < position("output-1."));
    assert_eq!(markdown.matches("answer-1.").count(), 1);
}

#[test]
fn the_brief_of_a_long_session_fits_a_pull_request() {
    let sandbox = Sandbox::new();
    let path = numbered_turns(&sandbox, 40, &" word".repeat(1000));
    let brief = export(&sandbox, &["--brief"], &path);
    assert!(brief.chars().count() < 65_536, "{}", brief.len());
    for kept in ["question-1.", "answer-1.", "28 turns left out", "answer-40."] {
        assert!(brief.contains(kept), "{kept}");
    }
    assert!(!brief.contains("output-"));
    assert!(refusal(&sandbox, &["--brief", "--format", "html"], &path).contains("Markdown"));
}

#[test]
fn a_range_lets_out_only_its_turns_and_counts_only_them() {
    let sandbox = Sandbox::new();
    let path = numbered_turns(&sandbox, 6, "");
    let ranges: [(&str, &[usize]); 4] =
        [("3..5", &[3, 4, 5]), ("2", &[2]), ("5..", &[5, 6]), ("..2", &[1, 2])];
    for format in FORMATS {
        for (range, expected) in ranges {
            let text = export(&sandbox, &["--format", format, "--turns", range], &path);
            let is_there = |number: &usize| text.contains(&format!("question-{number}."));
            assert_eq!(Vec::from_iter((1..=6).filter(is_there)), expected, "{format} {range}");
        }
    }
    let markdown = export(&sandbox, &["--turns", "3..5"], &path);
    assert!(markdown.contains("turns 3–5 of 6") && markdown.contains("6 requests, 3 calls"));
}

#[test]
fn a_range_that_does_not_exist_names_the_last_turn_and_writes_no_file() {
    let sandbox = Sandbox::new();
    let path = numbered_turns(&sandbox, 4, "");
    for range in ["5", "3..9", "7..", "0..2"] {
        let said = refusal(&sandbox, &["--turns", range, "-o", "out.md"], &path);
        assert!(said.contains("the last is 4"), "{said}");
    }
    assert!(!sandbox.home().join("out.md").exists());
    assert!(refusal(&sandbox, &["--turns", "3..2"], &path).contains("comes after"));
    assert!(refusal(&sandbox, &["--turns", "3-4"], &path).contains("`3..5`"));

    Script { session: "other".into(), ..Script::old() }
        .pause(3600)
        .prompt("hello")
        .save_in(&sandbox);
    assert!(refusal(&sandbox, &["--turns", "1"], path.parent().unwrap()).contains("--session"));
}

#[test]
fn the_users_home_and_the_sessions_become_a_tilde() {
    let sandbox = Sandbox::new();
    let own = sandbox.home().display().to_string();
    let mut session = Script::old();
    session.prompt(&format!("see {own}/notes and /Users/dev/plans"));
    session.amend("/cwd", "/Users/dev/shop".into()).reply("Done.");
    let path = session.save_in(&sandbox);
    for format in FORMATS {
        let text = export(&sandbox, &["--format", format], &path);
        assert!(
            text.contains("see ~/notes and ~/plans") && !text.contains("/Users/dev"),
            "{format}"
        );
        assert!(export(&sandbox, &["--format", format, "--no-mask"], &path).contains(&own));
    }
}

#[test]
fn a_title_or_a_row_that_is_cut_short_shows_no_part_of_a_secret() {
    let sandbox = Sandbox::new();
    let secret = format!("{:016x}", spanwatch_model::hash(b"one")).repeat(2);
    let url = |padding: usize| format!("{} postgres://app:{secret}@db", "x".repeat(padding));
    let edit = json!({"file_path": "/work/api/.env", "old_string": "", "new_string": url(1)});
    let mut session = Script::old();
    session.prompt(&url(55)).ran(&url(135), "ok").used("Edit", edit, "ok").reply(&url(1));
    let path = session.save_in(&sandbox);
    for format in ["markdown", "html", "brief"] {
        let text = export(&sandbox, &["--format", format], &path);
        assert!(text.contains("app:[masked]@db") && !text.contains(&secret[..5]), "{format}");
    }
}

#[test]
fn an_attempt_opens_with_its_verdict() {
    let sandbox = Sandbox::new();
    let run = fixtures::path("niceeval/0.13.3-mixed");
    let page = export(&sandbox, &["--format", "html"], &run);
    assert!(
        page.contains(r#"<span class="badge failed">failed</span>"#) && page.contains("not met")
    );
    let markdown = export(&sandbox, &[], &run);
    assert!(markdown.contains("**Verdict: failed**") && markdown.contains(": not met"));
    let bare = export(&sandbox, &["--format", "html", "--no-content"], &run);
    assert!(bare.contains("badge failed") && !bare.contains("not met"));
}
