//! Generations A, B and C: a folder for each run, and in it a folder for each attempt.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spanwatch_model::{Attempt, EvalRun, Evaluation, Field, Key, Role, RunState, Time};

use super::{
    ATTEMPT_FILES, Run, about, changes, events, gaps, holds_steps_or_spans, result, trace,
};
use crate::api::{Inlet, Sink};
use crate::formats::evals::attempt::{Script, conclude, lacks, source_line, time_in_name};
use crate::transport::files::{Confined, Saved, head, name_of};
use crate::wire::json::{Object, Raw};

const SUMMARY: &str = "summary.json";
const RUN_FILES: [&str; 3] = ["run.json", "snapshot.json", SUMMARY];
const NEWEST_SCHEMA: u64 = 15;

#[derive(Default)]
pub struct Folders {
    finished: FxHashMap<PathBuf, Run>,
    stored: FxHashMap<Key, Stored>,
    /// Where generation A's attempts have their files, by what a later run repeats of them when it
    /// reuses one.
    originals: Option<FxHashMap<Key, PathBuf>>,
}

/// Where a listed attempt is.
struct Stored {
    attempt: Attempt,
    /// The folder of its files, or a lone file.
    place: PathBuf,
    result: Source,
    agent: Option<Arc<str>>,
}

enum Source {
    Entry(String),
    File(PathBuf),
    Missing,
}

/// Other programs use these file names too, and so does generation D.
pub fn is_run(folder: &Path) -> bool {
    let is_ours = |name: &str| {
        let head = head(&folder.join(name));
        let is_unversioned =
            ["\"skipped\"", "\"errored\"", "\"results\""].iter().all(|key| head.contains(key));
        head.contains("\"niceeval.results\"") || (name == SUMMARY && is_unversioned)
    };
    RUN_FILES.into_iter().any(is_ours)
}

impl Folders {
    pub fn list(&mut self, files: &Confined, scope: &Path, inlet: &Inlet) -> Vec<Run> {
        let is_run = |folder: &Path| time_in_name(name_of(folder)).is_some() || is_run(folder);
        let inside = scope.ancestors().take_while(|above| above.starts_with(&files.root));
        let mut folders: Vec<PathBuf> =
            inside.filter(|above| is_run(above)).take(1).map(Path::to_owned).collect();
        if !scope.is_dir() || (folders.is_empty() && has_attempt_files(scope)) {
            return self.lone(scope).into_iter().collect();
        }
        for entry in if folders.is_empty() { files.entries(scope) } else { Vec::new() } {
            if is_run(&entry) {
                folders.push(entry);
            } else if !["sessions", "locks", "record", "coordination"].contains(&name_of(&entry)) {
                folders.extend(files.entries(&entry).into_iter().filter(|folder| is_run(folder)));
            }
        }
        let mut runs = Vec::new();
        for folder in folders {
            let run = self
                .finished
                .get(&folder)
                .cloned()
                .unwrap_or_else(|| self.run(files, &folder, scope, inlet));
            if run.listed.state == RunState::Finished {
                self.finished.entry(folder).or_insert_with(|| run.clone());
            }
            runs.push(run);
        }
        runs
    }

    fn lone(&mut self, place: &Path) -> Option<Run> {
        if !place.is_dir() && !holds_steps_or_spans(place) {
            return None;
        }
        let attempt = Attempt::new(Key::new(Role::Session, place.as_os_str().as_encoded_bytes()));
        let attempts = vec![self.keep(Stored {
            attempt,
            place: place.into(),
            result: Source::Missing,
            agent: None,
        })];
        let listed = EvalRun {
            name: place.display().to_string(),
            started: None,
            state: RunState::Finished,
            attempts,
        };
        Some(Run { id: String::new(), listed })
    }

    fn run(&mut self, files: &Confined, folder: &Path, scope: &Path, inlet: &Inlet) -> Run {
        let saved = RUN_FILES
            .iter()
            .find_map(|name| files.json(&folder.join(name), inlet))
            .unwrap_or_default();
        let run = saved.object();
        if let Some(schema) =
            run.get("schemaVersion").u64().filter(|&schema| schema > NEWEST_SCHEMA)
        {
            let reason = format!(
                "niceeval.results schema {schema} is newer than known, and is read as far as possible"
            );
            files.damaged(folder, &reason, inlet);
        }
        let within = if scope.starts_with(folder) { scope } else { folder };
        let found = match run.get("results").exists() {
            true => self.summarised(files, folder, within, &run, inlet),
            false => attempt_folders(within)
                .into_iter()
                .map(|at| stored(files, folder, at, &run, inlet))
                .collect(),
        };
        let listed = EvalRun {
            name: name_of(folder).into(),
            started: run.get("startedAt").time().or(time_in_name(name_of(folder))),
            state: if run.has("completedAt") { RunState::Finished } else { RunState::Unfinished },
            attempts: found.into_iter().map(|stored| self.keep(stored)).collect(),
        };
        Run { id: run.get("runId").text().into(), listed }
    }

    fn keep(&mut self, stored: Stored) -> Attempt {
        let attempt = stored.attempt.clone();
        if !(attempt.reused && self.stored.contains_key(&attempt.session)) {
            self.stored.insert(attempt.session, stored);
        }
        attempt
    }

    /// The attempts in generation A's `summary.json`.
    fn summarised(
        &mut self,
        files: &Confined,
        folder: &Path,
        within: &Path,
        run: &Object<'_>,
        inlet: &Inlet,
    ) -> Vec<Stored> {
        let mut found = Vec::new();
        for (index, entry) in run.get("results").items().into_iter().enumerate() {
            let result = entry.object();
            let own = folder.join(
                result
                    .get("artifactsDir")
                    .str()
                    .unwrap_or(format!("attempt {index}").into())
                    .as_ref(),
            );
            if !own.starts_with(within) && within != folder {
                continue;
            }
            let originals = || originals(files, folder.parent().unwrap_or(folder), inlet);
            let original = match own.exists() {
                true => None,
                false => {
                    self.originals.get_or_insert_with(originals).get(&identity(&result)).cloned()
                }
            };
            let (reused, place) = (original.is_some(), original.unwrap_or(own));
            let attempt =
                Attempt { reused, ..result::evaluation(session_key(&place), &result, run).attempt };
            let agent = result.get("agent").or(run.get("agent")).str().map(Arc::from);
            found.push(Stored {
                attempt,
                place,
                result: Source::Entry(entry.json().unwrap_or_default().into()),
                agent,
            });
        }
        found
    }

    pub fn load(&self, files: &Confined, session: Key, out: &mut Sink<'_>) {
        let Some(stored) = self.stored.get(&session) else { return };
        let (inlet, place) = (out.inlet(), &stored.place);
        let saved = match &stored.result {
            Source::Entry(json) => Some(json.clone().into()),
            Source::File(path) => files.required_json(path, inlet),
            Source::Missing => files.json(&place.join("o11y.json"), inlet),
        };
        let mut is_whole = saved.is_some() || matches!(stored.result, Source::Missing);
        let saved = saved.unwrap_or_default();
        let result = saved.object();
        let [steps, spans] = ["events", "trace"].map(|artifact| {
            let path = if place.is_file() {
                place.clone()
            } else {
                place.join(format!("{artifact}.json"))
            };
            let is_due = result::promises(&result, artifact) || path.symlink_metadata().is_ok();
            let saved = is_due.then(|| files.required_json(&path, inlet)).flatten();
            is_whole &= saved.is_some() || !is_due;
            saved.filter(|saved| {
                !place.is_file() || events::is_events(&saved.text) == (artifact == "events")
            })
        });

        let read = result::evaluation(session, &result, &Object::default());
        let mut evaluation = Evaluation { attempt: stored.attempt.clone(), ..read };
        quote_sources(files, place, &mut evaluation, inlet);
        let diff = files.json(&place.join("diff.json"), inlet);
        evaluation.changes = diff.map(|diff| changes::from_diff(diff.value())).unwrap_or_default();

        let written =
            || place.metadata().and_then(|metadata| metadata.modified()).ok().map(Time::from);
        let near = run_folder(place).and_then(|run| time_in_name(name_of(run))).or_else(written);
        let mut script = Script {
            steps_file: steps.as_ref(),
            spans_file: spans.as_ref(),
            near,
            ..Script::default()
        };
        steps.iter().for_each(|steps| events::read(steps.value(), &mut script, out));
        script.spans =
            spans.iter().flat_map(|spans| spans.value().items()).filter_map(trace::span).collect();
        result::time_sends(&result, &mut script.sends);

        let lacking = [
            (!is_whole, Field::Records, &gaps::UNREADABLE),
            (
                is_whole && steps.is_none() && evaluation.error.is_some(),
                Field::Records,
                &gaps::NOTHING_SAVED,
            ),
            (is_whole && steps.is_some() && spans.is_none(), Field::Spans, &gaps::UNTRACED),
            (
                is_whole && evaluation.attempt.verdict.is_none() && !saved.text.is_empty(),
                Field::Records,
                &gaps::NO_VERDICT,
            ),
        ];
        lacking
            .into_iter()
            .filter(|gap| gap.0)
            .for_each(|(_, field, remedy)| lacks(session, field, remedy, out));
        result::uncaptured(&result)
            .for_each(|field| lacks(session, field, &gaps::NOT_CAPTURED, out));
        script.tell(&evaluation, out);
        let about = about(stored.agent.as_deref(), result.get("locator").str().as_deref());
        conclude(evaluation, about, result.get("usage").get("requests").u64(), out);
    }
}

fn has_attempt_files(folder: &Path) -> bool {
    ATTEMPT_FILES.iter().any(|name| holds_steps_or_spans(&folder.join(name)))
}

/// An eval's id keeps its slashes, so attempts lie at any depth and are known by their files.
fn attempt_folders(within: &Path) -> Vec<PathBuf> {
    let marks = |entry: &walkdir::DirEntry| {
        ["result.json", "o11y.json", "events.json", "trace.json"]
            .iter()
            .any(|name| entry.file_name() == *name)
    };
    let entries = walkdir::WalkDir::new(within).into_iter().flatten().filter(marks);
    let mut folders: Vec<PathBuf> =
        entries.filter_map(|entry| entry.path().parent().map(Path::to_owned)).collect();
    folders.sort_unstable();
    folders.dedup();
    folders
}

/// An attempt of generation B or C, or one of A whose run has no summary.
fn stored(
    files: &Confined,
    run_folder: &Path,
    folder: PathBuf,
    run: &Object<'_>,
    inlet: &Inlet,
) -> Stored {
    let path = folder.join("result.json");
    let saved = files.json(&path, inlet);
    let is_generation_a = saved.is_none() && run.0.is_empty() && !path.exists();
    let saved = saved.or_else(|| files.json(&folder.join("o11y.json"), inlet)).unwrap_or_default();
    let result = saved.object();
    let original = result.get("artifactBase").str().map(|base| reused_folder(run_folder, &base));
    let (reused, place) = (original.is_some(), original.unwrap_or(folder.clone()));
    let mut attempt =
        Attempt { reused, ..result::evaluation(session_key(&place), &result, run).attempt };
    let mut agent = run.get("agent").str().map(Arc::from);

    if attempt.eval.is_none() {
        let mut parts: Vec<_> = folder
            .strip_prefix(run_folder)
            .into_iter()
            .flatten()
            .map(|p| p.to_string_lossy())
            .collect();
        attempt.number = parts.pop().and_then(|last| last.strip_prefix('a')?.parse().ok());
        if is_generation_a && parts.len() > 2 {
            // `<eval>/<agent>/<model>`. Release 0.5 adds the experiment, which the eval's own file
            // name gives away.
            let sources = files.json(&folder.join("sources.json"), inlet).unwrap_or_default();
            let ends_at =
                |end: usize| sources.text.contains(&format!("/{}.eval.", parts[..end].join("/")));
            let has_experiment = !ends_at(parts.len() - 2) && ends_at(parts.len() - 3);
            attempt.experiment = parts.pop_if(|_| has_experiment).map(String::from);
            attempt.model = parts.pop().map(String::from);
            agent = parts.pop().map(Arc::from);
        }
        attempt.eval = Some(parts.join("/"));
    }
    Stored {
        attempt,
        place,
        result: if is_generation_a { Source::Missing } else { Source::File(path) },
        agent,
    }
}

/// `artifactBase` starts two levels above the run. Reading it is confined like any other path.
fn reused_folder(run_folder: &Path, base: &str) -> PathBuf {
    run_folder.ancestors().nth(2).unwrap_or(run_folder).join(base)
}

fn run_folder(place: &Path) -> Option<&Path> {
    place.ancestors().find(|above| time_in_name(name_of(above)).is_some())
}

/// An attempt is the folder of its files. The path is taken from its run on, so that a copy is the
/// same attempt.
fn session_key(place: &Path) -> Key {
    let above_run = run_folder(place).and_then(Path::parent);
    let own = above_run.and_then(|above| place.strip_prefix(above).ok()).unwrap_or(place);
    let parts = own.components().map(Component::as_os_str);
    parts.fold(Key::new(Role::Session, "niceeval"), |key, part| key.and(part.as_encoded_bytes()))
}

fn identity(result: &Object<'_>) -> Key {
    let parts = ["artifactsDir", "fingerprint", "startedAt"].map(|name| result.get(name).text());
    Key::new(Role::Record, parts.join("\n"))
}

fn originals(files: &Confined, all_runs: &Path, inlet: &Inlet) -> FxHashMap<Key, PathBuf> {
    let mut originals = FxHashMap::default();
    for run in files.entries(all_runs) {
        let summary = files.json(&run.join(SUMMARY), inlet).unwrap_or_default();
        for result in summary.object().get("results").items().into_iter().map(Raw::object) {
            let folder = result.get("artifactsDir").str().map(|folder| run.join(&*folder));
            originals.extend(
                folder.filter(|folder| folder.exists()).map(|folder| (identity(&result), folder)),
            );
        }
    }
    originals
}

/// Generation A keeps the eval's source beside the attempt, and B and C keep it once in the run, by
/// its hash.
fn quote_sources(files: &Confined, place: &Path, evaluation: &mut Evaluation, inlet: &Inlet) {
    let Some(sources) = files.json(&place.join("sources.json"), inlet) else { return };
    for source in sources.value().items().into_iter().map(Raw::object) {
        let path = source.get("path").text();
        let quoted =
            evaluation.assertions.iter_mut().filter_map(|assertion| assertion.source.as_mut());
        let mut quoted = quoted.filter(|line| line.file == path).peekable();
        let by_hash = || -> Option<Saved> {
            files.json(
                &run_folder(place)?.join(format!("sources/{}.json", source.get("sha256").str()?)),
                inlet,
            )
        };
        let shared = quoted.peek().and_then(|_| by_hash()).unwrap_or_default();
        let text = source.get("content").or(shared.value().get("content")).text();
        quoted.for_each(|line| line.text = source_line(&text, line.line));
    }
}
