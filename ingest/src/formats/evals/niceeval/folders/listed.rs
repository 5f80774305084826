//! What is known of an attempt before it is loaded, and where the rest of it lies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use spanwatch_model::Attempt;

use super::layout::{RESULT, attempt_number};
use super::result;
use crate::api::Inlet;
use crate::transport::files::{Confined, Saved};
use crate::wire::json::Object;

pub struct Listed {
    pub attempt: Attempt,
    /// The folder of its files, or a lone file.
    pub path: PathBuf,
    pub result: ResultSource,
    pub agent: Option<Arc<str>>,
}

pub enum ResultSource {
    /// Its entry in generation A's `summary.json`.
    Entry(String),
    File(PathBuf),
    Missing,
}

impl Listed {
    /// An attempt of generation B or C, or one of A whose run has no summary.
    pub fn in_folder(
        files: &Confined,
        run_folder: &Path,
        folder: &Path,
        run: &Object<'_>,
        inlet: &Inlet,
    ) -> Listed {
        let result_file = folder.join(RESULT);
        let saved = files.read(&result_file, inlet);
        let parsed = saved.as_ref().and_then(|saved| files.parse(saved, &result_file, inlet));
        let is_generation_a = parsed.is_none() && run.0.is_empty() && !result_file.exists();
        let mut totals = Saved::default();
        if parsed.is_none() {
            totals = files.json(&folder.join("o11y.json"), inlet).unwrap_or_default();
            if run.has("completedAt") {
                files.required_json(&result_file, inlet);
            }
        }
        let result: Object<'_> = parsed.unwrap_or_else(|| totals.object());

        let original =
            result.get("artifactBase").str().map(|base| reused_folder(run_folder, &base));
        let reused = original.is_some();
        let path = original.unwrap_or_else(|| folder.to_owned());
        let mut listed = Listed {
            attempt: Attempt { reused, ..result::attempt(&path, &result, run, files, inlet) },
            path,
            result: if is_generation_a {
                ResultSource::Missing
            } else {
                ResultSource::File(result_file)
            },
            agent: run.get("agent").str().map(Arc::from),
        };
        if listed.attempt.eval.is_none() {
            listed.name_by_folder(files, run_folder, folder, inlet);
        }
        listed
    }

    /// Without a result, only the folder's path says which attempt this is:
    ///
    /// ```text
    /// <eval>/a<number>                                 generations B and C
    /// <eval>/<agent>/<model>/a<number>                 generation A
    /// <eval>/<agent>/<model>/<experiment>/a<number>    generation A, from release 0.5
    /// ```
    fn name_by_folder(
        &mut self,
        files: &Confined,
        run_folder: &Path,
        folder: &Path,
        inlet: &Inlet,
    ) {
        let in_run = folder.strip_prefix(run_folder).unwrap_or(Path::new(""));
        let mut parts: Vec<_> = in_run.iter().map(|part| part.to_string_lossy()).collect();
        self.attempt.number = parts.pop().and_then(|last| attempt_number(&last));
        let is_generation_a = matches!(self.result, ResultSource::Missing);
        if is_generation_a && parts.len() > 2 {
            // An eval's id can have slashes too. The name of its source file shows where it ends.
            let sources = files.json(&folder.join("sources.json"), inlet).unwrap_or_default();
            let eval_ends_at =
                |end: usize| sources.text.contains(&format!("/{}.eval.", parts[..end].join("/")));
            let has_experiment = !eval_ends_at(parts.len() - 2) && eval_ends_at(parts.len() - 3);
            self.attempt.experiment =
                if has_experiment { parts.pop().map(String::from) } else { None };
            self.attempt.model = parts.pop().map(String::from);
            self.agent = parts.pop().map(Arc::from);
        }
        self.attempt.eval = Some(parts.join("/"));
    }
}

/// `artifactBase` starts two levels above the run. Reading it is confined like any other path.
fn reused_folder(run_folder: &Path, base: &str) -> PathBuf {
    run_folder.ancestors().nth(2).unwrap_or(run_folder).join(base)
}
