//! The assertions of generations D, E and F, and the verdict that follows from them.

use rustc_hash::FxHashMap;
use spanwatch_model::{Assertion, SourceLine, Verdict};

use super::store::{Owner, Store, objects, pointed_to};
use crate::formats::evals::reason;
use crate::formats::evals::values::{excerpt, shortened, source_line};
use crate::transport::files::Saved;
use crate::wire::json::{self, Nested, Object, Raw, record};

record! {
    /// All of a payload that its verdict rests on. A listing reads thousands, so this takes one
    /// pass.
    struct Decisions<'a> {
        entries: Vec<Nested<Object<'a>>> = "entries-data",
    }
}

pub fn verdict(outcome: &str, payload: Option<&Saved>) -> Option<Verdict> {
    let parsed = payload.and_then(|payload| json::read::<Decisions<'_>>(&payload.text).ok());
    let mut has_failed = false;
    let mut lacks_required = false;
    for entry in parsed.iter().flat_map(|parsed| &parsed.entries) {
        let decision = decision(entry);
        has_failed |= decision.get("gate").is("failed");
        let was_evaluated = !matches!(&*state(&decision).text(), "unavailable" | "errored");
        lacks_required |= !was_evaluated && is_required(entry);
    }
    if matches!(outcome, "errored" | "interrupted") || lacks_required {
        Some(Verdict::Errored)
    } else if has_failed {
        Some(Verdict::Failed)
    } else if outcome == "cancelled" {
        Some(Verdict::Skipped)
    } else if outcome == "completed" && parsed.is_some() {
        Some(Verdict::Passed)
    } else {
        None
    }
}

pub fn read(payload: &Object<'_>, owner: &Owner, store: &dyn Store) -> Vec<Assertion> {
    let mut assertions = Vec::new();
    for entry in objects(payload.get("entries-data")) {
        assertions.push(Assertion { details: details(&entry, owner, store), ..assertion(&entry) });
    }
    assertions
}

/// Gives the assertions that were [`read`] from a payload their lines of source.
pub fn quote_sources(
    assertions: &mut [Assertion],
    payload: &Object<'_>,
    owner: &Owner,
    store: &dyn Store,
) {
    let mut lines = source_lines(payload, owner, store);
    for (assertion, entry) in assertions.iter_mut().zip(objects(payload.get("entries-data"))) {
        assertion.source = lines.remove(&*entry.get("entryId").text());
    }
}

fn details(entry: &Object<'_>, owner: &Owner, store: &dyn Store) -> Vec<(&'static str, String)> {
    let material = |value: Raw<'_>| match pointed_to(value, owner, "assertions", store) {
        Some(saved) => Some(shortened(&saved.text)),
        None => excerpt(value.get("value")),
    };
    let retained = entry.get("explanationRetention").get("value").get("fields").items();
    let explained = |label: &str| {
        let field = retained.iter().find(|field| field.get("label").is(label));
        let retained = field.map(|field| field.get("value").get("value")).unwrap_or_default();
        excerpt(decision(entry).get("diagnostic").get(label).or(retained))
    };
    let materials = entry.get("materials").object();
    let subject = materials.get("source").or(entry.get("subject"));

    let stored = pointed_to(subject, owner, "assertions", store);
    let value = stored.as_ref().map_or(subject.get("value"), Saved::value).object();
    if let Some(exit_code) = value.get("exitCode").i64() {
        return command_details(&value, exit_code, explained("expected"), is_met(entry));
    }

    let mut received = explained("received");
    // Only a value that the eval passed in is what it received. Other subjects are niceeval's own
    // bookkeeping.
    if received.is_none() && criterion(entry).get("subject").is("explicit-value") {
        received = material(subject);
    }
    if received.is_none() {
        let status = excerpt(subject.get("value").get("snapshot").get("status"));
        received = status.map(|status| format!("status: {status}"));
    }

    let mut details = vec![
        ("expected", explained("expected")),
        ("received", received),
        ("detail", explained("message")),
        ("points", excerpt(entry.get("contribution").get("earned"))),
    ];
    for evidence in materials.get("evidence").or(entry.get("evidence")).items() {
        details.push(("evidence", material(evidence)));
    }
    details.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}

fn command_details(
    result: &Object<'_>,
    exit_code: i64,
    expected: Option<String>,
    is_met: Option<bool>,
) -> Vec<(&'static str, String)> {
    let mut details = vec![
        ("expected", expected.unwrap_or("exit 0".into())),
        ("received", format!("exit {exit_code}")),
        ("command", excerpt(result.get("command")).unwrap_or("the command".into())),
    ];
    if is_met != Some(true) {
        let output = [result.get("stdout").text(), result.get("stderr").text()].join("\n");
        details.push((reason::OUTPUT, output));
    }
    details
}

fn is_met(entry: &Object<'_>) -> Option<bool> {
    match &*state(&decision(entry)).text() {
        "matched" => Some(true),
        "mismatched" => Some(false),
        _ => None,
    }
}

fn is_required(entry: &Object<'_>) -> bool {
    let requirement = entry.get("policy").get("requirement").get("value");
    // The first schema has no policy, and shows a required assertion by its gate.
    requirement.is("required")
        || (!requirement.exists() && decision(entry).get("gate").is("unavailable"))
}

fn decision<'a>(entry: &Object<'a>) -> Object<'a> {
    entry.get("decision").or(entry.get("result")).object()
}

fn state<'a>(decision: &Object<'a>) -> Raw<'a> {
    decision.get("result").or(decision.get("state"))
}

fn criterion<'a>(entry: &Object<'a>) -> Object<'a> {
    let criterion = entry.get("criterion");
    criterion.get("value").or(criterion).get("data").object()
}

fn assertion(entry: &Object<'_>) -> Assertion {
    let display = entry.get("display").object();
    let criterion = criterion(entry);
    let decision = decision(entry);
    let matcher = criterion.get("matcher");
    let id = entry.get("criterion").get("value").or(entry.get("criterion")).get("id");
    let own = [
        display.get("label"),
        display.get("key"),
        matcher.get("name"),
        matcher,
        criterion.get("assertion"),
    ];
    let mut names: Vec<_> =
        display.get("groupPath").items().into_iter().filter_map(Raw::str).collect();
    // The first schema names a matcher only in its message: `includes("42") did not find…`.
    let message = decision.get("diagnostic").get("message").text();
    let in_message = message.rfind(") ").map(|end| &message[..=end]);
    let id = id.str().unwrap_or("assertion".into());
    let unversioned = id.split('/').next().unwrap_or_default();
    let fallback = in_message.unwrap_or(unversioned);
    names.push(own.into_iter().find_map(Raw::str).unwrap_or(fallback.into()));
    Assertion {
        name: names.join(" › "),
        passed: is_met(entry),
        gates: !decision.get("gate").is("not-gate"),
        ..Assertion::default()
    }
}

/// Where each entry was declared, by its id. The sources belong to the run.
fn source_lines(
    payload: &Object<'_>,
    owner: &Owner,
    store: &dyn Store,
) -> FxHashMap<String, SourceLine> {
    let run = Owner { run: owner.run.clone(), attempt: None };
    let sources = store.payload(&run, "sources").unwrap_or_default();
    let sources = objects(sources.object().get("items-data"));
    let mut texts: FxHashMap<String, Option<Saved>> = FxHashMap::default();
    let sites = objects(payload.get("source-sites-data"));
    let read = |site: &Object<'_>| {
        let reference = site
            .get("source")
            .get("$niceeval.record.reference")
            .get("value")
            .or(site.get("source"));
        let field = |name| site.get(name).or(reference.get(name));
        let id = field("sourceItemId").str()?;
        let source = sources.iter().find(|source| source.get("sourceItemId").is(&id))?;
        let text = texts
            .entry(id.into())
            .or_insert_with(|| pointed_to(source.get("content"), &run, "sources", store));
        let line = field("start").get("line").u64()?;
        let text = text.as_ref().and_then(|saved| source_line(&saved.text, line));
        Some((
            site.get("entryId").text().into(),
            SourceLine { file: source.get("path").text().into(), line, text },
        ))
    };
    // An entry's first site is its declaration, and it has to win.
    sites.iter().rev().filter_map(read).collect()
}
