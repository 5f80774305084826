//! Over every fixture: the catalog gives what reading everything at once gives, whatever has
//! happened to the files since it was filled.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use proptest::test_runner::{RngAlgorithm, TestRng};
use spanwatch_ingest::registry::REGISTRY;
use spanwatch_ingest::transport::files::{Version, is_read_file_by_file, read_files};
use spanwatch_model::insight::Digest;
use spanwatch_model::{Totals, World};
use spanwatch_store::{Collection, History, prices};

use super::{CATALOG, options};
use crate::fixtures::{self, much_later};
use crate::properties::below;
use crate::sandbox::Sandbox;

/// Files that change as agents and people change them.
struct Folder {
    /// Each with all that it will ever hold.
    files: Vec<(PathBuf, Vec<u8>)>,
    rng: TestRng,
}

impl Folder {
    fn new() -> Folder {
        Folder { files: Vec::new(), rng: TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]) }
    }

    fn copy(&mut self, from: &Path, to: &Path) {
        for file in fixtures::files_under(from) {
            let path = to.join(file.strip_prefix(from).unwrap());
            if !path.ends_with("expect.json") && !path.exists() {
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::copy(&file, &path).unwrap();
                self.files.push((path, fs::read(file).unwrap()));
            }
        }
    }

    fn change_one(&mut self) {
        let (path, whole) = &self.files[below(self.files.len(), &mut self.rng)];
        let Ok(present) = fs::read(path) else { return fs::write(path, whole).unwrap() };
        if present.len() < whole.len() {
            return crate::script::append(path, &whole[present.len()..]);
        }
        match below(4, &mut self.rng) {
            0 => fs::remove_file(path).unwrap(),
            1 => rewrite_counts(path, present),
            _ => fs::write(path, &whole[..below(whole.len() + 1, &mut self.rng)]).unwrap(),
        }
    }
}

/// Keeps the size and the date.
fn rewrite_counts(path: &Path, mut bytes: Vec<u8>) {
    for at in 8..bytes.len() {
        if bytes[..at].ends_with(b"tokens\":") && bytes[at].is_ascii_digit() {
            bytes[at] = if bytes[at] == b'7' { b'3' } else { b'7' };
        }
    }
    let before = Version::of(path).unwrap();
    let modified = path.metadata().unwrap().modified().unwrap();
    // The catalog trusts no file that has just changed, but these tests put its clock forward.
    while Version::of(path).unwrap().changed == before.changed {
        fs::write(path, &bytes).unwrap();
        fs::File::open(path).unwrap().set_modified(modified).unwrap();
    }
}

fn surveyed(history: &History) -> Vec<Digest> {
    let survey = history.survey(&[], much_later(), &|_| {});
    survey.sessions.into_iter().map(|session| session.digest).collect()
}

fn read_at_once(folder: &Path) -> Vec<Digest> {
    let (batch, _) = fixtures::observe(|inlet| read_files(fixtures::files_under(folder), inlet));
    let mut world = World::with_prices(prices::all(&Default::default()));
    world.add(batch, None);
    let sessions = world.sessions(much_later());
    let mut digests: Vec<Digest> =
        sessions.iter().filter(|it| it.is_conversation()).map(|it| it.digest()).collect();
    digests.sort_by_key(|digest| (digest.start, digest.key()));
    digests
}

#[track_caller]
fn assert_same(expected: &[Digest], actual: &[Digest], context: &str) {
    let shown = |digest: &Digest| {
        let Digest { id, totals, portions, state, last_turn, cwd, branch, .. } = digest;
        format!(
            "{id} {:?} {cwd:?} {branch:?} {state:?} {last_turn:?} {totals:?} {portions:?}",
            digest.title()
        )
    };
    let all = |digests: &[Digest]| digests.iter().map(shown).collect::<Vec<_>>();
    assert_eq!(all(actual), all(expected), "{context}");
}

/// The folders of the recordings that a catalog can take.
fn recordings() -> BTreeSet<PathBuf> {
    let mut files = fixtures::files_under(&fixtures::path(""));
    files.retain(|file| file.ends_with("expect.json"));
    let folders = files.iter().map(|file| file.parent().unwrap().to_owned());
    folders.filter(|folder| is_read_file_by_file(folder, &REGISTRY)).collect()
}

#[test]
fn a_warm_catalog_equals_reading_everything_after_any_changes() {
    let mut folder = Folder::new();
    for recording in recordings() {
        let sandbox = Sandbox::new();
        folder.files.clear();
        folder.copy(&recording, sandbox.home());
        let warm = History::of_paths(vec![sandbox.home().into()], &options(&sandbox));
        for step in 0..folder.files.len().min(3) + 1 {
            let context = format!("{} after {step} changes", recording.display());
            let expected = read_at_once(sandbox.home());
            assert_same(&expected, &surveyed(&warm), &context);
            assert_same(&expected, &surveyed(&warm), &context);
            folder.change_one();
        }
    }
}

#[test]
fn a_catalog_on_disk_equals_a_cold_one_in_a_home_of_many_sessions() {
    let sandbox = Sandbox::new();
    let mut folder = Folder::new();
    for home in recordings().iter().map(|recording| recording.join("home")) {
        if home.exists() {
            folder.copy(&home, sandbox.home());
        }
    }
    let options = options(&sandbox);
    let without_catalog = spanwatch_store::Options { catalog: None, ..options.clone() };
    for step in 0..6 {
        let cold = surveyed(&History::of_homes(&without_catalog));
        assert!(cold.len() > 10);
        assert_same(&cold, &surveyed(&History::of_homes(&options)), &format!("step {step}"));
        for _ in 0..25 {
            folder.change_one();
        }
    }
    assert!(sandbox.home().join(CATALOG).exists());
}

#[test]
fn a_sessions_portions_add_up_to_its_totals() {
    let sandbox = Sandbox::new();
    for view in fixtures::views() {
        let collection = Collection::open(&view.inputs, &options(&sandbox), &|_| {}).unwrap();
        for session in &collection.sessions {
            let Digest { totals, portions, .. } = &session.digest;
            let mut sum = Totals::default();
            for portion in portions {
                sum += &portion.totals;
            }
            assert_eq!(figures(&sum), figures(totals), "{}", view.name);
        }
    }
}

/// All that `usage` shows. A cost that was shared out is right to a millionth of a dollar.
fn figures(totals: &Totals) -> String {
    let Totals { llm_requests, llm_errors, tool_calls, failed_calls, subagents, .. } = totals;
    let counts = [llm_requests, llm_errors, tool_calls, failed_calls, subagents];
    let cost = totals.cost().map(|cost| format!("{:.6}", cost.usd() + 1e-7 / 3.0));
    format!("{counts:?} {} {:?} {cost:?}", totals.user_prompts, totals.buckets())
}
