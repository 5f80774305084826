//! Reads all of an attempt's files, and emits it as a session.

use std::path::Path;

use spanwatch_model::{Evaluation, Field, Time};

use super::layout::{Artifact, run_folder_above};
use super::listed::{Listed, ResultSource};
use super::{events, result};
use crate::api::{Inlet, Sink};
use crate::formats::evals::attempt::{self, AttemptLog, report_gap};
use crate::formats::evals::niceeval::run::about;
use crate::formats::evals::niceeval::{changes, gaps, trace};
use crate::formats::evals::values::{source_line, time_in_name};
use crate::transport::files::{Confined, Saved, name_of};
use crate::wire::json::{Object, Raw};

pub fn load(listed: &Listed, files: &Confined, inlet: &Inlet, out: &mut Sink<'_>) {
    let session = listed.attempt.session;
    let mut folder = AttemptFolder { files, path: &listed.path, inlet, is_whole: true };
    let saved = folder.result(&listed.result).unwrap_or_default();
    let result = saved.object();
    let steps = folder.artifact(Artifact::Events, &result);
    let spans = folder.artifact(Artifact::Trace, &result);

    let mut evaluation =
        result::evaluation(listed.attempt.clone(), &listed.path, &result, files, inlet);
    folder.quote_sources(&mut evaluation);
    if let Some(diff) = folder.optional("diff.json") {
        evaluation.changes = changes::from_diff(diff.value());
    }

    let mut log = AttemptLog {
        steps_file: steps.as_ref(),
        spans_file: spans.as_ref(),
        fallback_start: folder.rough_time(),
        ..AttemptLog::default()
    };
    if let Some(steps) = &steps {
        events::read(steps.value(), &mut log, out);
    }
    if let Some(spans) = &spans {
        log.spans = trace::spans(spans.value());
    }
    result::time_rounds(&result, &mut log.rounds);

    if folder.is_whole {
        if steps.is_none() && evaluation.error.is_some() {
            report_gap(session, Field::Records, &gaps::NOTHING_SAVED, out);
        }
        if steps.is_some() && spans.is_none() {
            report_gap(session, Field::Spans, &gaps::UNTRACED, out);
        }
        if evaluation.attempt.verdict.is_none() && !saved.text.is_empty() {
            report_gap(session, Field::Records, &gaps::NO_VERDICT, out);
        }
    } else {
        report_gap(session, Field::Records, &gaps::UNREADABLE, out);
    }
    for field in result::uncaptured(&result) {
        report_gap(session, field, &gaps::NOT_CAPTURED, out);
    }

    attempt::emit(log, &evaluation, out);
    let about = about(listed.agent.as_deref(), result.get("locator").str().as_deref());
    attempt::conclude(evaluation, about, result.get("usage").get("requests").u64(), out);
}

struct AttemptFolder<'a> {
    files: &'a Confined,
    /// The folder, or a lone file that stands for it.
    path: &'a Path,
    inlet: &'a Inlet,
    /// Whether every file that should be there could be read.
    is_whole: bool,
}

impl AttemptFolder<'_> {
    fn optional(&self, name: &str) -> Option<Saved> {
        self.files.json(&self.path.join(name), self.inlet)
    }

    fn required(&mut self, path: &Path) -> Option<Saved> {
        let saved = self.files.required_json(path, self.inlet);
        self.is_whole &= saved.is_some();
        saved
    }

    fn result(&mut self, source: &ResultSource) -> Option<Saved> {
        match source {
            ResultSource::Entry(json) => Some(json.clone().into()),
            ResultSource::File(path) => self.required(path),
            ResultSource::Missing => self.optional("o11y.json"),
        }
    }

    fn artifact(&mut self, artifact: Artifact, result: &Object<'_>) -> Option<Saved> {
        if self.path.is_file() {
            // A lone file can have any name, so its content says which of the two it is.
            let saved = self.required(self.path)?;
            let own =
                if events::is_events(&saved.text) { Artifact::Events } else { Artifact::Trace };
            return (own == artifact).then_some(saved);
        }
        let path = self.path.join(artifact.file_name());
        let is_due = result::promises(result, artifact) || path.symlink_metadata().is_ok();
        if is_due { self.required(&path) } else { None }
    }

    /// When its run began, or else when it was written.
    fn rough_time(&self) -> Option<Time> {
        let by_name = run_folder_above(self.path).and_then(|run| time_in_name(name_of(run)));
        by_name.or_else(|| Some(self.path.metadata().ok()?.modified().ok()?.into()))
    }

    /// Generation A keeps the eval's source beside the attempt, and B and C keep it once in the
    /// run, by its hash.
    fn quote_sources(&self, evaluation: &mut Evaluation) {
        let Some(sources) = self.optional("sources.json") else { return };
        for source in sources.value().items().into_iter().map(Raw::object) {
            let path = source.get("path").text();
            let lines: Vec<_> = evaluation
                .assertions
                .iter_mut()
                .filter_map(|assertion| assertion.source.as_mut())
                .filter(|line| line.file == path)
                .collect();
            if lines.is_empty() {
                continue;
            }
            let shared = self.shared_source(&source).unwrap_or_default();
            let text = source.get("content").or(shared.value().get("content")).text();
            for line in lines {
                line.text = source_line(&text, line.line);
            }
        }
    }

    fn shared_source(&self, source: &Object<'_>) -> Option<Saved> {
        let name = format!("sources/{}.json", source.get("sha256").str()?);
        self.files.json(&run_folder_above(self.path)?.join(name), self.inlet)
    }
}
