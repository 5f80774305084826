//! Finds what went wrong in the output of a test runner or another command.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use spanwatch_model::CommandOutput;

use crate::formats::evals::values::shortened;

/// How far below a failed test's name its error is looked for.
const REPORT_LINES: usize = 60;
/// How many lines are shown above an error, or in all where none is found.
const LINES_ABOVE: usize = 4;
const TAIL_LINES: usize = 40;

/// A command, and its output without colours.
pub struct Printed {
    pub command: String,
    text: String,
}

pub struct Fault {
    pub kind: FaultKind,
    pub line: String,
    /// The index of the line from which the output is worth showing.
    shown_from: usize,
}

/// The most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    FailedTest,
    /// An exception, or a compiler's or tool's own error line.
    Error,
    /// A phrase that is seldom harmless, such as `command not found`.
    Complaint,
    /// A line that only has a word such as `failed` in it.
    Mention,
}

impl Printed {
    pub fn new(command: &str, text: &str) -> Printed {
        Printed { command: command.to_owned(), text: without_colours(text).into_owned() }
    }

    /// The order in which the two were written is not saved.
    pub fn of_streams(command: &str, stdout: &str, stderr: &str) -> Printed {
        let gap = if stdout.is_empty() || stdout.ends_with('\n') { "" } else { "\n" };
        Printed::new(command, &format!("{stdout}{gap}{stderr}"))
    }

    pub fn contains(&self, text: &str) -> bool {
        self.text.contains(&*without_colours(text))
    }

    pub fn last_line(&self) -> Option<&str> {
        self.text.lines().map(str::trim).rfind(|line| !line.is_empty())
    }

    /// The first test that failed, or else the first error.
    pub fn fault(&self) -> Option<Fault> {
        let lines: Vec<&str> = self.text.lines().map(str::trim).collect();
        failed_test(&lines).or_else(|| first_error(&lines))
    }

    /// From the fault on, or else the end.
    pub fn excerpt(&self, fault: Option<&Fault>) -> CommandOutput {
        let lines: Vec<&str> = self.text.trim_end().lines().collect();
        let tail = lines.len().saturating_sub(TAIL_LINES);
        let mut from = fault.map_or(tail, |fault| fault.shown_from);
        while lines.get(from).is_some_and(|line| line.trim().is_empty()) {
            from += 1;
        }
        let text = shortened(&lines[from.min(lines.len())..].join("\n"));
        CommandOutput { command: self.command.clone(), lines_before: from, text }
    }
}

fn without_colours(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]").expect("the pattern is valid"));
    if text.contains('\x1b') { ESCAPE.replace_all(text, "") } else { text.into() }
}

/// Runners list their tests first and report on the failed ones later. The report says more.
fn failed_test(lines: &[&str]) -> Option<Fault> {
    let find = |name_in: fn(&str) -> Option<&str>| {
        lines.iter().enumerate().find_map(|(index, line)| Some((index, name_in(line)?)))
    };
    let (index, name, problem) = match find(reported_test) {
        Some((index, name)) => {
            let below = lines[index + 1..].iter().copied().take(REPORT_LINES);
            // Tests that failed in the same way share one report.
            let report: Vec<&str> = below
                .skip_while(|line| reported_test(line).is_some())
                .take_while(|line| reported_test(line).is_none())
                .collect();
            (index, name, problem_in(&report))
        }
        None => {
            let (index, name) = find(listed_test)?;
            let note = lines.get(index + 1).and_then(|line| line.strip_prefix("→ "));
            (index, name, note.map(str::to_owned))
        }
    };
    let line = match problem {
        Some(problem) => format!("{name}: {problem}"),
        None => format!("{name} failed"),
    };
    Some(Fault { kind: FaultKind::FailedTest, line, shown_from: index })
}

/// The test whose report a line begins.
fn reported_test(line: &str) -> Option<&str> {
    // Jest.
    if let Some(name) = line.strip_prefix("● ") {
        // Next.js has the same mark in the legend of its build, before two spaces.
        let is_aside = name == "Console" || name.ends_with("Warning:") || name.starts_with(' ');
        return if is_aside { None } else { name.rsplit(" › ").next() };
    }
    // Vitest: `FAIL  file > suite > test`, or `FAIL  file [ file ]` if it could not be loaded.
    if let Some(rest) = line.strip_prefix("FAIL ") {
        let test = rest.rsplit_once(" > ").map(|(_, test)| test);
        return test.or(rest.split_once(" [ ").map(|(file, _)| file.trim()));
    }
    // pytest.
    if line.starts_with("___") && line.ends_with("___") {
        return Some(line.trim_matches(['_', ' '])).filter(|name| !name.is_empty());
    }
    // Cargo.
    if let Some(rest) = line.strip_prefix("---- ") {
        return rest.strip_suffix(" stdout ----");
    }
    // Go, and Python's unittest.
    let rest = line.strip_prefix("--- FAIL: ").or(line.strip_prefix("FAIL: "))?;
    rest.split(" (").next()
}

/// The test that a line of a list marks as failed.
fn listed_test(line: &str) -> Option<&str> {
    let marks = ["✕ ", "× ", "✖ ", "FAILED ", "not ok "];
    let name = marks.iter().find_map(|mark| line.strip_prefix(mark))?;
    // ESLint ends with `✖ 3 problems`.
    if name.contains(" problem") {
        return None;
    }
    if !name.ends_with("ms") && !name.ends_with("ms)") {
        return Some(name);
    }
    let untimed = name.rsplit_once(" (").or(name.rsplit_once(' '));
    Some(untimed.map_or(name, |(name, _)| name))
}

/// What a failed test's report says is wrong.
fn problem_in(report: &[&str]) -> Option<String> {
    let value = |labels: [&str; 2]| {
        report.iter().enumerate().find_map(|(index, line)| {
            let (label, value) = line.split_once(':')?;
            if !labels.iter().any(|known| label.starts_with(known)) {
                return None;
            }
            // Some matchers put the value on a line of its own.
            let value = if value.is_empty() { report.get(index + 1)? } else { value.trim() };
            Some(value).filter(|value| !value.is_empty())
        })
    };
    let received = value(["Received", "left"]);
    if let (Some(expected), Some(received)) = (value(["Expected", "right"]), received) {
        return Some(format!("expected {expected}, received {received}"));
    }
    let thrown = report.iter().find(|line| kind_of(line) == Some(FaultKind::Error));
    let is_words = |line: &&&str| !is_noise(line) && !line.starts_with("thread '");
    let problem = tidied(thrown.or(report.iter().find(is_words))?);
    match received {
        Some(received) => Some(format!("{problem}, received {received}")),
        None => Some(problem.to_owned()),
    }
}

fn first_error(lines: &[&str]) -> Option<Fault> {
    let kinds = lines.iter().enumerate().filter_map(|(index, line)| Some((kind_of(line)?, index)));
    let (kind, index) = kinds.min()?;
    let line = tidied(lines[index]).to_owned();
    Some(Fault { kind, line, shown_from: index.saturating_sub(LINES_ABOVE) })
}

fn kind_of(line: &str) -> Option<FaultKind> {
    const STARTS: [&str; 6] = ["error: ", "error[", "ERROR: ", "fatal: ", "panic: ", "E   "];
    const PARTS: [&str; 5] = ["Error: ", "Error [", "Exception: ", ": error", " error TS"];
    const COMPLAINTS: [&str; 7] = [
        "not found",
        "permission denied",
        "no such file",
        "timed out",
        "no test files found",
        "npm error code",
        "npm err! code",
    ];
    if is_noise(line) {
        return None;
    }
    if STARTS.iter().any(|start| line.starts_with(start))
        || PARTS.iter().any(|part| line.contains(part))
        || system_error(line).is_some()
    {
        return Some(FaultKind::Error);
    }
    let line = line.to_ascii_lowercase();
    if COMPLAINTS.iter().any(|complaint| line.contains(complaint)) {
        Some(FaultKind::Complaint)
    } else if line.contains("error") || line.contains("failed") {
        Some(FaultKind::Mention)
    } else {
        None
    }
}

/// Blank lines, passed tests, warnings, stack frames and quoted source code.
fn is_noise(line: &str) -> bool {
    const STARTS: [&str; 9] = ["✓", "✔", "at ", "warn", "npm warn", "throw ", "raise ", "> ", "|"];
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ');
    !line.contains(char::is_alphanumeric)
        || STARTS.iter().any(|start| line.starts_with(start))
        || after_number.starts_with('|')
}

/// Without the words that every error has.
fn tidied(mut line: &str) -> &str {
    for start in
        ["npm error ", "npm ERR! ", "E   ", "error ", "error: ", "AssertionError: ", "Error: "]
    {
        line = line.strip_prefix(start).unwrap_or(line).trim_start();
    }
    line.strip_suffix(" // Object.is equality").unwrap_or(line)
}

/// An error of the system as Node words it, without the call that met it.
///
/// ```text
/// Error: EACCES: permission denied, mkdir '/usr'    →    EACCES: permission denied
/// ```
pub fn system_error(line: &str) -> Option<&str> {
    for (start, _) in line.match_indices('E') {
        let rest = &line[start..];
        let after_code = rest.trim_start_matches(|c: char| c.is_ascii_uppercase());
        let code = &rest[..rest.len() - after_code.len()];
        let begins_word = start == 0 || line[..start].ends_with(' ');
        if begins_word && code.len() > 3 && code != "ERROR" && after_code.starts_with(": ") {
            return rest.split(',').next();
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(output: &str, expected: &str) {
        assert_eq!(Printed::new("test", output).fault().unwrap().line, expected);
    }

    #[test]
    fn the_first_failed_test_of_each_runner() {
        check(
            "FAIL a.js\n ✓ shows an Error: ok\n ✕ adds (4 ms)\n ● cart › adds\n\n expect(a).toBe(b)\n\
             Expected: 2\n Received: 3\n ● cart › sums\n Expected: 9",
            "adds: expected 2, received 3",
        );
        check(
            "● Test suite failed to run\n Jest met a token\n SyntaxError: Unexpected token 'export'",
            "Test suite failed to run: SyntaxError: Unexpected token 'export'",
        );
        check(
            "\x1b[31m FAIL \x1b[0m a.ts > adds\nAssertionError: expected 6 to be 5",
            "adds: expected 6 to be 5",
        );
        check(
            "____ test_tax ____\n\n    def test_tax():\nE   assert 1 == 2",
            "test_tax: assert 1 == 2",
        );
        check(
            "---- tax stdout ----\nthread 'tax' panicked at a.rs\n  left: 1\n right: 2",
            "tax: expected 2, received 1",
        );
        check(
            "● opens\n Expected the element to have class:\n  shown\n Received:\n  hidden",
            "opens: expected shown, received hidden",
        );
        check("--- FAIL: TestTax (0.00s)\n    a.go:9: got 1", "TestTax: a.go:9: got 1");
        check("✓ sums (1 ms)\n✕ adds (4 ms)", "adds failed");
    }

    #[test]
    fn the_first_error_of_another_command() {
        check(
            "npm warn failed\nnpm error code EACCES\nnpm error Error: EACCES: permission denied, mkdir",
            "EACCES: permission denied, mkdir",
        );
        check(
            "throw new Error: x\nTypeError: g is not a function",
            "TypeError: g is not a function",
        );
        check(
            "●  (SSG)     prerendered as static HTML\nTypeError: g is not a function",
            "TypeError: g is not a function",
        );
        check("0 errors\nsh: tsc: command not found", "sh: tsc: command not found");
    }
}
