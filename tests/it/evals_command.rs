//! `spanwatch evals`, and `diff` of two runs, on what the real frameworks saved.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::evals::{copy, results};
use crate::fixtures;
use crate::sandbox::Sandbox;

pub const OLD_RUN: &str = "results/cc/2027-01-02T16-39-37.440Z";
pub const NEW_RUN: &str = "results/cc/2027-01-02T16-41-29.893Z";
const SMALL_RUNS: [&str; 3] = [
    ".niceeval/small/2027-01-02T17-18-48-479Z-yjr2",
    ".niceeval/small/2027-01-02T17-18-59-786Z-pe9j",
    ".niceeval/small/2027-01-02T17-19-15-076Z-36fp",
];

/// A home with an archive of `fixtures/eval-runs` unpacked in it.
pub fn unpacked(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let archive = fixtures::path(&format!("eval-runs/{name}.tar.gz"));
    let mut tar = Command::new("tar");
    assert!(tar.arg("-xzf").arg(archive).current_dir(sandbox.home()).status().unwrap().success());
    sandbox
}

/// Makes the killed run of niceeval 0.12 look as if this process were running it.
pub fn run_in_progress(sandbox: &Sandbox) -> PathBuf {
    let folder = copy(&results("0.12.1-killed"), &sandbox.home().join(".niceeval"));
    let session = folder.join("sessions").read_dir().unwrap().next().unwrap().unwrap().path();
    edit(&session, |session| {
        session["pid"] = std::process::id().into();
        session["heartbeatAt"] = jiff::Timestamp::now().to_string().into();
    });
    folder
}

fn edit(path: &Path, change: impl FnOnce(&mut Value)) {
    let mut value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    change(&mut value);
    std::fs::write(path, value.to_string()).unwrap();
}

fn printed(sandbox: &Sandbox, args: &[&str]) -> String {
    let output = sandbox.run(args);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn report(sandbox: &Sandbox, args: &[&str]) -> Value {
    sandbox.json(&[&["evals", "--json"], args].concat(), &[])
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn eval<'a>(report: &'a Value, id: &str) -> &'a Value {
    list(&report["evals"]).iter().find(|eval| eval["id"] == id).unwrap()
}

#[track_caller]
fn check_fails(sandbox: &Sandbox, args: &[&str], words: &str) {
    let output = sandbox.run([&["evals"], args].concat());
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains(words), "{said}");
}

#[test]
fn every_scripted_outcome_is_found() {
    let expected = std::fs::read(fixtures::path("eval-runs/expected.json")).unwrap();
    let expected: Value = serde_json::from_slice(&expected).unwrap();
    for (name, case) in expected.as_object().unwrap() {
        let report = report(&unpacked(name), &[]);
        assert_eq!(list(&report["evals"]).len(), list(&case["evals"]).len(), "{name}");
        for wanted in list(&case["evals"]) {
            let keys = wanted.as_object().unwrap();
            let is_it = |eval: &Value| keys.iter().all(|(key, value)| eval[key] == *value);
            assert!(list(&report["evals"]).iter().any(is_it), "{wanted} is not in {report:#}");
        }
        for (words, attempts) in case["together"].as_object().unwrap() {
            let is_it = |cause: &&Value| {
                let line = cause["cause"].as_str().unwrap().to_lowercase();
                words.to_lowercase().split('|').any(|word| line.contains(word))
            };
            let cause = list(&report["causes"]).iter().find(is_it).unwrap();
            let label = |attempt: &Value| {
                let [experiment, id] =
                    ["experiment", "id"].map(|key| attempt[key].as_str().unwrap());
                json!(format!("{experiment}:{id}#{}", attempt["attempt"]))
            };
            let mut found: Vec<Value> = list(&cause["attempts"]).iter().map(label).collect();
            found.retain(|label| {
                case.get("unjudged").is_none_or(|free| !list(free).contains(label))
            });
            found.sort_by_key(Value::to_string);
            assert_eq!(found, list(attempts), "{name}: {words}");
        }
    }
}

#[test]
fn for_people_and_for_a_pull_request() {
    let history = unpacked("niceeval-history");
    insta::assert_snapshot!("text", printed(&history, &["evals"]));
    insta::assert_snapshot!("markdown", printed(&history, &["evals", "--markdown"]));
    insta::assert_snapshot!("agent-eval", printed(&unpacked("agent-eval"), &["evals"]));
}

#[test]
fn a_run_is_compared_with_its_siblings_or_with_a_baseline() {
    let sandbox = unpacked("agent-eval");
    let change = |args: &[&str]| eval(&report(&sandbox, args), "regress")["change"].clone();
    assert_eq!(change(&[NEW_RUN]), "regressed");
    assert_eq!(change(&[OLD_RUN]), "new");
    assert_eq!(change(&[OLD_RUN, "--baseline", NEW_RUN]), "fixed");
    assert!(printed(&sandbox, &["diff", OLD_RUN, NEW_RUN]).contains("\n1 regressed"));

    // As agent-eval's housekeeping leaves it.
    copy(&sandbox.home().join(OLD_RUN), &sandbox.home().join("kept/2027-01-02T16-39-37.440Z"));
    std::fs::remove_dir_all(sandbox.home().join(OLD_RUN)).unwrap();
    assert_eq!(change(&[]), "new");
    assert_eq!(change(&["--baseline", "kept"]), "regressed");
    check_fails(&sandbox, &["--fail-on", "regression"], "no earlier run");

    let middle = report(&unpacked("niceeval-history"), &[SMALL_RUNS[1]]);
    assert!(SMALL_RUNS[0].ends_with(eval(&middle, "tone")["baseline"]["run"].as_str().unwrap()));
}

#[test]
fn fail_on_sets_the_status() {
    let sandbox = unpacked("niceeval-54");
    check_fails(&sandbox, &["--fail-on", "regression"], "1 eval regressed");
    check_fails(&sandbox, &["--fail-on", "failure,error"], "6 attempts failed, 3 attempts errored");
    printed(&sandbox, &["evals", "--fail-on", "regression", "--baseline", ".niceeval"]);
    let passing = unpacked("agent-eval-other-agents");
    printed(&passing, &["evals", "--fail-on", "regression,failure,error"]);

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let closed = sandbox.command(["evals", "--fail-on", "regression"]).stdout(writer).output();
    assert_eq!(closed.unwrap().status.code(), Some(1));
}

#[test]
fn fail_on_never_passes_for_want_of_data() {
    let sandbox = unpacked("agent-eval");
    sandbox.write("empty/notes.txt", "");
    check_fails(&sandbox, &["--fail-on", "error", "empty"], "holds no results");
    check_fails(&sandbox, &["--fail-on", "error", "--baseline", "gone"], "baseline cannot be read");
    let only_errors = format!("{NEW_RUN}/apidown");
    check_fails(&sandbox, &["--fail-on", "failure", &only_errors], "passed or failed");
    for (recording, state) in [("0.12.1-killed", "killed"), ("0.13.3-killed", "killed")]
        .into_iter()
        .chain([("0.12.1-interrupted", "interrupted"), ("0.1.2-killed", "did not finish")])
    {
        let path = results(recording);
        check_fails(&sandbox, &["--fail-on", "regression", path.to_str().unwrap()], state);
    }
    for number in [1, 2] {
        sandbox.write(&format!("{OLD_RUN}/regress/run-{number}/result.json"), "{");
    }
    check_fails(&sandbox, &["--fail-on", "regression"], "earlier verdict");
}

#[test]
fn a_damaged_or_missing_file_costs_only_its_attempt_and_is_named() {
    let sandbox = unpacked("agent-eval");
    sandbox.write(&format!("{NEW_RUN}/sum/run-1/result.json"), "{\"status\":");
    std::fs::remove_dir_all(sandbox.home().join(NEW_RUN).join("regress/run-2")).unwrap();
    let found = report(&sandbox, &[]);
    assert_eq!([&eval(&found, "sum")["passed"], &eval(&found, "sum")["without_verdict"]], [1, 1]);
    assert_eq!(eval(&found, "regress")["change"], "regressed");
    let named = found["skipped"].to_string();
    assert!(named.contains("sum/run-1/result.json") && named.contains("regress/run-2/result.json"));
    check_fails(&sandbox, &["--fail-on", "error"], "2 attempts without a verdict");

    let sandbox = unpacked("niceeval-history");
    sandbox.write(&format!("{}/run.json", SMALL_RUNS[2]), "{");
    assert_eq!(eval(&report(&sandbox, &[]), "totals")["change"], "regressed");
    check_fails(&sandbox, &["--fail-on", "error"], "the run of small did not finish");

    let sandbox = Sandbox::new();
    let folder = copy(&results("0.13.3-mixed"), &sandbox.home().join(".niceeval"));
    let members = folder.join("record/runs/038b7550-bb68-4378-925f-1bdae5a82c5e/members");
    std::fs::write(members.read_dir().unwrap().next().unwrap().unwrap().path(), "{").unwrap();
    check_fails(&sandbox, &["--fail-on", "error"], "1 attempt without a verdict");
}

#[test]
fn a_run_in_progress_says_how_far_it_is() {
    let sandbox = Sandbox::new();
    run_in_progress(&sandbox);
    assert!(printed(&sandbox, &["evals"]).contains("1/3 · 1 running"));
}

#[test]
fn a_failed_command_is_explained_by_its_output() {
    let sandbox = unpacked("niceeval-history");
    let attempt = |name: &str| sandbox.home().join(SMALL_RUNS[2]).join(name);
    let commands = |name: &str, display: &str, stderr: &str| {
        let ran = json!([{"display": display, "exitCode": 1, "stdout": "", "stderr": stderr}]);
        std::fs::write(attempt(name).join("commands.json"), ran.to_string()).unwrap();
    };
    commands(
        "dates/a0",
        "npm test",
        "FAIL a.js\n ● dates › parses\n Expected: 5\n Received: 6\nDone",
    );
    edit(&attempt("dates/a0/result.json"), |result| {
        result["assertions"] = json!([{
            "name": "commandSucceeded()", "outcome": "failed", "evidence": "npm test",
            "expected": "exit 0", "received": "exit 1 · \"Done\"\noutput tail:\nDone",
        }]);
    });
    for (name, tool, call) in [("search/a0", "yarn", "mkdir"), ("search/a1", "pnpm", "symlink")] {
        commands(
            name,
            tool,
            &format!("Error: EACCES: permission denied, {call} '/usr/x'\nSee the log"),
        );
        edit(&attempt(name).join("result.json"), |result| {
            let message = format!("{tool} install failed: ee the log");
            result["error"] = json!({"message": message, "origin": {"phase": "eval.run"}});
            result["phases"] = json!([]);
            result["artifacts"] = json!(["commands"]);
        });
    }
    let found = report(&sandbox, &[]);
    assert_eq!(eval(&found, "dates")["reason"], "parses: expected 5, received 6");
    let setup = list(&found["causes"]).last().unwrap();
    assert_eq!(setup["cause"], "EACCES: permission denied");
    assert_eq!((&setup["setup"], list(&setup["attempts"]).len()), (&json!(true), 2));
}

#[test]
fn what_agent_eval_classified_as_infrastructure_is_no_evidence() {
    let sandbox = unpacked("agent-eval");
    let classification = json!({"failureType": "infra", "failureReason": "The sandbox lost DNS"});
    sandbox.write(&format!("{NEW_RUN}/regress/classification.json"), &classification.to_string());
    let found = report(&sandbox, &[]);
    assert_eq!(eval(&found, "regress")["change"], "unknown");
    assert_eq!(eval(&found, "regress")["reason"], "classified as infra: The sandbox lost DNS");
}

#[test]
fn markdown_keeps_content_as_text_and_masks_secrets() {
    let sandbox = unpacked("niceeval-history");
    let secret = format!("sk-ant-api03-{}", "Zx9Qm2Lp7Rt4Vb8Nc1Hs".repeat(3));
    edit(&sandbox.home().join(SMALL_RUNS[2]).join("search/a0/result.json"), |result| {
        result["id"] = "a|b\n# <img>".into();
        result["error"]["message"] = format!("`` @all [x](y) \u{1b}[2J{secret}").into();
    });
    let markdown = printed(&sandbox, &["evals", "--markdown"]);
    assert!(markdown.contains("- `a|b # <img>` in `small` ⚠: ``` `` @all [x](y) "), "{markdown}");
    assert!(markdown.contains("| `a¦b # <img>` | · | ⚠ |"), "{markdown}");
    assert!(!markdown.contains('\u{1b}') && !markdown.contains(&secret), "{markdown}");
}

#[test]
fn times_that_were_spread_evenly_give_no_split_and_no_percent() {
    let sandbox = unpacked("niceeval-history");
    let [a, b] = [SMALL_RUNS[0], SMALL_RUNS[2]].map(|run| format!("{run}/refund/full/a0"));
    let difference = printed(&sandbox, &["diff", &a, &b]);
    let time = difference.lines().find(|line| line.starts_with("time")).unwrap();
    assert!(!time.contains('%') && !difference.contains("· model"), "{difference}");
    assert!(difference.contains("the replies differ"), "{difference}");
}
