//! `summary` and `doctor` against what really happened in each recorded run. `fixtures/README.md`
//! has the format.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::{fixtures, outline};

#[test]
fn summary_tells_what_happened() {
    let sandbox = Sandbox::new();
    let mut faults = Vec::new();
    for view in fixtures::views().iter().filter(|view| view.expected["summary"].is_object()) {
        let found = figures(&sandbox.summary(&view.inputs));
        for (name, want) in view.expected["summary"].as_object().unwrap() {
            let got = &found[name];
            if !fits(want, got) {
                faults.push(format!("{} {name}: expected {want}, got {got}", view.name));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn doctor_finds_the_gaps_and_no_others() {
    let sandbox = Sandbox::new();
    let mut faults = Vec::new();
    for view in fixtures::views().iter().filter(|view| view.expected["doctor"].is_object()) {
        let report = sandbox.json(&["doctor", "--json"], &view.inputs);
        let (open, filled): (Vec<&Value>, Vec<&Value>) =
            list(&report["gaps"]).partition(|gap| gap["filled_from"].is_null());
        let advice = open
            .iter()
            .flat_map(|gap| list(&gap["fix"]))
            .map(Value::to_string)
            .collect::<String>()
            .to_lowercase();
        let advised = |words: &Value| advice.contains(&words.as_str().unwrap().to_lowercase());
        let is_open = |gap: &Value| open.iter().any(|found| fits(gap, found));
        let mut check = |name: &str, holds: &dyn Fn(&Value) -> bool| {
            let broken = list(&view.expected["doctor"][name]).filter(|item| !holds(item));
            faults.extend(broken.map(|item| format!("{} {name}: {item}", view.name)));
        };
        check("gaps", &is_open);
        check("no_gaps", &|gap| !is_open(gap));
        check("filled", &|gap| filled.iter().any(|found| fits(gap, found)));
        check("fixes", &advised);
        check("no_fixes", &|words| !advised(words));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn claude_code_trees_have_the_expected_shape() {
    for name in [
        "api-retry",
        "interactive-permission",
        "old-2.0",
        "old-2.1.119-subagents",
        "subagent-background",
        "compaction",
    ] {
        let inputs = ["home", "otlp.spanwatch.gz"]
            .map(|input| fixtures::path(&format!("claude-code/{name}/{input}")));
        insta::assert_snapshot!(name, outline::of(fixtures::observe_paths(&inputs).0));
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A summary in the words of `expect.json`.
fn figures(summary: &Value) -> Value {
    let (sessions, totals) = (&summary["sessions"], &summary["totals"]);
    let all = |name: &str| {
        list(sessions).flat_map(|session| list(&session[name])).cloned().collect::<Value>()
    };
    let evals = list(sessions).filter(|session| session["eval"].is_object()).map(|session| {
        let mut eval = session["eval"].clone();
        eval["tokens"] = session["totals"]["tokens"].clone();
        eval
    });
    let mut figures = totals.clone();
    figures["sessions"] = json!(list(sessions).count());
    figures["evals"] = evals.collect();
    for name in ["user_prompts", "tool_calls", "human_prompts"] {
        // A recording is over, so what was open in it never finished.
        let saved =
            all(name).to_string().replace(r#""status":"running""#, r#""status":"unfinished""#);
        figures[name] = serde_json::from_str(
            &saved.replace(r#""outcome":"pending""#, r#""outcome":"unanswered""#),
        )
        .unwrap();
    }
    for (bucket, count) in totals["tokens"].as_object().unwrap() {
        figures[format!("tokens.{bucket}")] = count.clone();
    }
    let prompt = ["input", "cache_read", "cache_write"]
        .map(|bucket| totals["tokens"][bucket].as_u64().unwrap_or(0));
    figures["tokens.prompt"] = json!(prompt.iter().sum::<u64>());
    figures
}

fn fits(want: &Value, got: &Value) -> bool {
    match want {
        Value::Array(wanted) => {
            got.as_array().is_some_and(|found| pair_up(wanted, found.iter().collect()))
        }
        Value::Object(_) if want["any"].is_array() => {
            list(&want["any"]).any(|option| fits(option, got))
        }
        Value::Object(_) if want["min"].is_number() => {
            got.is_number() && (want["min"].as_f64()..=want["max"].as_f64()).contains(&got.as_f64())
        }
        Value::Object(fields) => {
            got.is_object() && fields.iter().all(|(name, want)| fits(want, &got[name]))
        }
        _ => want == got,
    }
}

/// Whether the lists pair one to one, in any order.
fn pair_up(wanted: &[Value], found: Vec<&Value>) -> bool {
    let Some((first, rest)) = wanted.split_first() else { return found.is_empty() };
    if wanted.len() != found.len() {
        return false;
    }
    for (index, candidate) in found.iter().enumerate() {
        let was_tried = found[..index].contains(candidate);
        if !was_tried && fits(first, candidate) {
            let mut others = found.clone();
            others.remove(index);
            if pair_up(rest, others) {
                return true;
            }
        }
    }
    false
}
