//! The few words of a tool's output that say what came of the call.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{figures, text};

/// Of a long output, only this many bytes at each end are looked through.
const END_BYTES: usize = 32 << 10;
/// A tally of tests or changes is among this many last lines.
const LAST_LINES: usize = 12;
/// More would not fit a row.
const LONGEST: usize = 200;

/// Which of the lines that fit a pattern says most.
#[derive(Clone, Copy)]
enum Pick {
    /// Later errors often only follow from it.
    First,
    /// A traceback ends with its cause.
    Last,
}

/// The most telling first.
static ERRORS: LazyLock<Vec<(Regex, Pick)>> = LazyLock::new(|| {
    let patterns = [
        (r"^E {2,}\S", Pick::First),
        (r"^[\w.$]*(?:Error|Exception)(?: \[\w+\])?: \S", Pick::Last),
        (r"^assertion .*failed|^panic: ", Pick::First),
        (r"(?i)(?:^|: | - )(?:error|fatal)(?: ?\[?[a-z]*\d+\]?)?: \S", Pick::First),
        (r"^(?:--- FAIL|FAILED|not ok|✗|✘|×) ?\S|^\S+\.\w+:\d+:\d+: \S", Pick::First),
        (
            r"(?i)not found|no such file|unbound variable|parameter not set|permission denied|timed out|^FAIL\b",
            Pick::First,
        ),
        (r"(?i)\b(?:errors?|failed|failure|cannot|could not|unable to|invalid)\b", Pick::Last),
    ];
    patterns.into_iter().map(|(pattern, pick)| (regex(pattern), pick)).collect()
});
/// What an agent or a task runner says of any command, such as its exit code.
static ROUTINE: LazyLock<Regex> = LazyLock::new(|| {
    let lines = [
        r"(?:error:? )?(?:exit code:? -?\d+|task failed)",
        r"make\S*: \*{3} .*Error \d+",
        r"Finished in \S+",
        r"Shell cwd was reset to .*",
    ];
    regex(&format!("(?i)^(?:{})$", lines.join("|")))
});
static TALLY: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\b\d+ (?:passed|passing|failed|failing|files? changed)\b|^Ran \d+ tests?")
});
static NOTHING: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^(?:\(.*\bno output\)|no (?:files?|matches|results?)\b.*|\[\]|\{\}|null|\[\w+_\w+\])$",
    )
});
static FOUND: LazyLock<Regex> = LazyLock::new(|| regex(r"^Found (\d+ (?:total )?\w+)"));
static TAG: LazyLock<Regex> = LazyLock::new(|| regex(r"</?[a-z]+_[a-z_]+>"));
/// Task runners put the task's name before each line.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| regex(r"^\[[\w:./-]+\] +"));
/// The name of a flag that is news only when it is set.
static MISHAP: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)timed_?out|error|truncated|interrupted|cancel"));
/// Node's own test runner gives each count a line.
static NODE_TALLY: LazyLock<Regex> = LazyLock::new(|| regex(r"^[#ℹ] pass (\d+)$"));
static ANSWER: LazyLock<Regex> = LazyLock::new(|| regex(r#""="([^"]+)""#));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// What the tool printed, without what its agent put around that. A reader takes an output's
/// `preview` from where the printing begins.
pub fn printed<'a>(output: &'a str, preview: &str) -> Cow<'a, str> {
    if let Some(inside) = inside_tag(output) {
        return inside.into();
    }
    if output.starts_with(preview) && !preview.is_empty() {
        return output.into();
    }
    if output.starts_with(['{', '[']) {
        return unwrapped(output).map_or(output.into(), Cow::Owned);
    }
    let preview = preview.trim_end();
    if preview.is_empty() {
        return "".into();
    }
    for (at, _) in output.match_indices(preview) {
        let line_start = output[..at].rfind('\n').map_or(0, |end| end + 1);
        if output[line_start..at].trim().is_empty() {
            return output[line_start..].into();
        }
    }
    output.into()
}

/// The line of a failure's text that best says what went wrong.
pub fn telling_line(failure: &str) -> Option<String> {
    let failure = unwrapped(failure).map_or(failure.into(), Cow::Owned);
    let mut lines = lines_at_ends(&failure);
    if lines.iter().any(|line| !ROUTINE.is_match(line)) {
        lines.retain(|line| !ROUTINE.is_match(line));
    }
    for (pattern, pick) in ERRORS.iter() {
        // A word that only heads the message says nothing by itself.
        let mut fitting = lines.iter().filter(|line| has_words(line) && pattern.is_match(line));
        let line = match pick {
            Pick::First => fitting.next(),
            Pick::Last => fitting.next_back(),
        };
        if let Some(line) = line {
            return Some(shortened(line.strip_prefix("E  ").unwrap_or(line)));
        }
    }
    lines.iter().rfind(|line| has_words(line)).or(lines.last()).map(|line| shortened(line))
}

/// `src/shop/tax.go:7: unused` gives `tax.go:7: unused`, so that a row has room for the message.
pub(super) fn without_folder(error: &str) -> String {
    static FOLDER: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^[\w./@-]*/([\w.-]+(?:[:(]|: line )\d)"));
    FOLDER.replace(error, "$1").into_owned()
}

/// A command's tally of tests or changes, its only line, or else how much it printed.
pub(super) fn of_command(output: &str) -> Option<String> {
    let lines = lines_at_ends(output);
    if let Some(line) = lines.iter().rev().take(LAST_LINES).find(|line| TALLY.is_match(line)) {
        let counts = TALLY.find_iter(line).map(|count| count.as_str());
        let counts: Vec<&str> = counts.filter(|count| !count.starts_with("0 fail")).collect();
        return Some(counts.join(", "));
    }
    if let Some(passed) = lines.iter().rev().take(LAST_LINES).find_map(|it| NODE_TALLY.captures(it))
    {
        return Some(format!("{} passed", &passed[1]));
    }
    match (lines.first()?, output.trim().lines().count()) {
        (only, 1) if NOTHING.is_match(only) || ROUTINE.is_match(only) => None,
        (only, 1) => match structure(only) {
            Some(json) => of_json(&json),
            None => Some(shortened(only)),
        },
        (_, count) => Some(figures::plural(count as u64, "line")),
    }
}

/// The search's own count, or else that of the lines which it gave.
pub(super) fn of_search(output: &str) -> String {
    let output = output.trim();
    let first = output.lines().next().unwrap_or_default();
    if first.is_empty() || NOTHING.is_match(first) {
        return "no hits".to_owned();
    }
    if let Some(found) = FOUND.captures(first) {
        return found[1].to_owned();
    }
    // Lines of context stand between the hits, as `12-text` between `11:text` and `13:text`.
    static CONTEXT: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:--$|(?:[^:\s]+-)?\d+-)"));
    let has_context = output.lines().any(|line| line == "--") || output.contains(':');
    let is_hit = |line: &&str| !(line.trim().is_empty() || (has_context && CONTEXT.is_match(line)));
    figures::plural(output.lines().filter(is_hit).count() as u64, "hit")
}

/// The answers in `"Which one?"="That one"` or under `answers`, or else as for any tool.
pub(super) fn of_question(output: &str) -> Option<String> {
    let mut answers: Vec<String> =
        ANSWER.captures_iter(output).map(|answer| shortened(&answer[1])).collect();
    if let Ok(json) = serde_json::from_str::<Value>(output)
        && let Some(by_question) = json["answers"].as_object()
    {
        // An answer is its text, or holds a list of them.
        let texts = by_question.values().filter_map(|it| it.as_str().or(it["answers"][0].as_str()));
        answers.extend(texts.map(shortened));
    }
    if answers.is_empty() { of_anything(output) } else { Some(answers.join(", ")) }
}

/// The first line that is more than a heading, or what a JSON value holds.
pub(super) fn of_anything(output: &str) -> Option<String> {
    if let Some(json) = structure(output) {
        return of_json(&json);
    }
    let lines = lines_at_ends(output);
    let is_text = |line: &&String| !line.starts_with(['#', '`']) && !NOTHING.is_match(line);
    lines.iter().find(is_text).map(|line| super::prose(&shortened(line)))
}

/// The JSON object or list that is all of the output.
fn structure(output: &str) -> Option<Value> {
    if output.trim_start().starts_with(['{', '[']) {
        serde_json::from_str(output).ok()
    } else {
        None
    }
}

fn of_json(json: &Value) -> Option<String> {
    if let Some(text) = text_in(json) {
        return of_command(text);
    }
    let members = match json {
        Value::Object(members) => members,
        Value::Array(items) => return Some(figures::plural(items.len() as u64, "result")),
        _ => return None,
    };
    // Flags beside a message only repeat it.
    if let Some(message) = json["message"].as_str()
        && members.values().filter(|value| !value.is_boolean()).count() == 1
    {
        return Some(shortened(message));
    }
    let mut pairs = Vec::new();
    for (name, value) in members {
        match value {
            Value::Bool(true) => pairs.push(name.replace('_', " ")),
            Value::Bool(false) if MISHAP.is_match(name) => {}
            Value::String(text) if !text.is_empty() => pairs.push(format!("{name}: {text}")),
            Value::Number(_) | Value::Bool(_) => pairs.push(format!("{name}: {value}")),
            Value::Array(items) => pairs.push(format!("{name} ×{}", items.len())),
            _ => {}
        }
    }
    if pairs.is_empty() { None } else { Some(shortened(&pairs.join(", "))) }
}

/// The text of `<tool_use_error>…</tool_use_error>`.
fn inside_tag(output: &str) -> Option<&str> {
    let (name, rest) = output.strip_prefix('<')?.split_once('>')?;
    rest.strip_suffix(&format!("</{name}>")).filter(|_| name.ends_with("_error"))
}

/// The text in JSON that only carries it.
fn unwrapped(output: &str) -> Option<String> {
    if !output.starts_with('{') || output.len() > 32 * END_BYTES {
        return None;
    }
    text_in(&serde_json::from_str(output).ok()?).map(str::to_owned)
}

fn text_in(json: &Value) -> Option<&str> {
    let places = ["/error/message", "/error", "/output", "/stdout", "/content/0/text", "/0/text"];
    places.into_iter().find_map(|place| json.pointer(place)?.as_str())
}

/// Cleaned, and without the blank ones.
fn lines_at_ends(output: &str) -> Vec<String> {
    let mut ends = vec![output];
    if output.len() > 2 * END_BYTES {
        let start = &output[..output.floor_char_boundary(END_BYTES)];
        let end = &output[output.floor_char_boundary(output.len() - END_BYTES)..];
        ends = vec![start, end.split_once('\n').map_or(end, |(_, whole_lines)| whole_lines)];
    }
    let mut lines = Vec::new();
    for end in ends {
        for line in text::block(&TAG.replace_all(end, "")).lines() {
            if !line.trim().is_empty() {
                lines.push(PREFIX.replace(line.trim(), "").into_owned());
            }
        }
    }
    lines
}

fn has_words(line: &str) -> bool {
    line.split_whitespace().filter(|word| word.contains(char::is_alphanumeric)).nth(1).is_some()
}

fn shortened(line: &str) -> String {
    text::line(&text::fit(line, LONGEST))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_told_by_its_cause() {
        for (failure, expected) in [
            ("Exit code 1\nF.\nE   assert 1 == 2\nE    +  where\n1 failed", "assert 1 == 2"),
            ("Traceback:\n  raise KeyError(x)\nKeyError: 'x'\nmake: Error 1", "KeyError: 'x'"),
            ("error[E0425]: no `x`\nerror: could not compile", "error[E0425]: no `x`"),
            ("a.ts(1,2): error TS2304: no y\nFound 1 error.", "a.ts(1,2): error TS2304: no y"),
            ("ok a\n--- FAIL: TestTax (0s)\nFAIL\nFAIL shop 1s", "--- FAIL: TestTax (0s)"),
            ("Exit code 127\n\x1b[1msh: x: not found\x1b[0m\n", "sh: x: not found"),
            ("<tool_use_error>Read it first.</tool_use_error>", "Read it first."),
            ("### Error\nThe page is closed", "The page is closed"),
            (r#"{"error": {"message": "no such city"}}"#, "no such city"),
            ("Exit code 2", "Exit code 2"),
            ("go.mod is not tidy\nFinished in 9ms\n[lint] ERROR task failed", "go.mod is not tidy"),
            ("go.mod is not tidy\nmake: *** [lint] Error 1", "go.mod is not tidy"),
        ] {
            assert_eq!(telling_line(failure).as_deref(), Some(expected));
        }
    }

    #[test]
    fn an_error_keeps_its_file_and_loses_the_folder() {
        assert_eq!(without_folder("src/shop/tax.go:7:2: unused"), "tax.go:7:2: unused");
        assert_eq!(without_folder("/shop/lint: line 3: oops"), "lint: line 3: oops");
        assert_eq!(without_folder("src/shop: no such file"), "src/shop: no such file");
    }

    #[test]
    fn a_result_is_told_in_a_few_words() {
        assert_eq!(of_command("a\nb\n=== 3 passed in 1s ===\n").unwrap(), "3 passed");
        assert_eq!(of_command("a\n\nb\n").unwrap(), "3 lines");
        assert_eq!(of_command("(Bash completed with no output)"), None);
        assert_eq!(of_command("Shell cwd was reset to /shop"), None);
        assert_eq!(of_command(r#"{"version": "1.1"}"#).unwrap(), "version: 1.1");
        assert_eq!(of_search("1-a\n2:b\n3-c\n--\n9:d"), "2 hits");
        assert_eq!(of_search("2024-01-a.md\n2024-02-b.md"), "2 hits");
        assert_eq!(of_search("Found 2 files\na\nb"), "2 files");
        assert_eq!(of_search("No files found"), "no hits");
        assert_eq!(
            of_anything(r#"{"sky": "clear", "days": [1, 2]}"#).unwrap(),
            "sky: clear, days ×2"
        );
        assert_eq!(of_command("ℹ tests 2\nℹ pass 2\nℹ fail 0").unwrap(), "2 passed");
        assert_eq!(of_anything(r#"{"status": {}, "timed_out": true}"#).unwrap(), "timed out");
        assert_eq!(of_anything(r#"{"status": {}, "timed_out": false}"#), None);
        assert_eq!(of_anything(r#"{"message": "Over.", "timed_out": true}"#).unwrap(), "Over.");
        assert_eq!(of_anything(r#"{"saved": false}"#).unwrap(), "saved: false");
        assert_eq!(of_question(r#"Answered: "Which?"="SQLite"."#).unwrap(), "SQLite");
        assert_eq!(of_question(r#"{"answers": {"db": {"answers": ["Redis"]}}}"#).unwrap(), "Redis");
    }

    #[test]
    fn an_agents_header_is_no_part_of_what_was_printed() {
        assert_eq!(printed("Exit code: 0\nOutput:\n  0\n", "0\n"), "  0\n");
        assert_eq!(printed("Exit code: 0\nOutput:\n", ""), "");
        assert_eq!(printed(r#"{"output": "a\nb", "metadata": {}}"#, "a\nb"), "a\nb");
        assert_eq!(printed(r#"{"output": 1}"#, r#"{"output": 1}"#), r#"{"output": 1}"#);
    }
}
