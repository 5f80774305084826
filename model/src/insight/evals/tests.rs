use super::{Baseline, Change, Review, opposites};
use crate::fact::{Attempt, EvalRun, Key, Role, RunState, Time, Verdict};

/// Runs of one eval, oldest first. An attempt is `p`assed, `f`ailed or `e`rrored, and a digit
/// reuses the first attempt of the run with that index.
fn runs(script: &str) -> Vec<EvalRun> {
    let mut runs: Vec<EvalRun> = Vec::new();
    for (index, letters) in script.split(' ').enumerate() {
        let mut attempts = Vec::new();
        for (number, letter) in letters.chars().enumerate() {
            if let Some(earlier) = letter.to_digit(10) {
                let original = runs[earlier as usize].attempts[0].clone();
                attempts.push(Attempt { reused: true, ..original });
                continue;
            }
            attempts.push(Attempt {
                experiment: Some("x".into()),
                eval: Some("q".into()),
                verdict: Verdict::ALL.into_iter().find(|known| known.name().starts_with(letter)),
                ..Attempt::new(Key::new(Role::Session, format!("{index}/{number}")))
            });
        }
        let started = Time::from_millis(1_800_000_000_000 + index as i64);
        runs.push(EvalRun::new(index.to_string(), started, RunState::Finished, attempts));
    }
    runs
}

#[track_caller]
fn check(script: &str, change: Change, history: &str) {
    let review = Review::of(&runs(script), Baseline::EarlierRuns);
    let eval = &review.evals[0];
    let letters: String =
        eval.history.iter().map(|verdict| verdict.map_or("?", |v| &v.name()[..1])).collect();
    assert_eq!((eval.change, letters.as_str()), (change, history));
}

#[test]
fn an_error_is_no_evidence() {
    check("pp ee ff", Change::Regressed, "pef");
    check("pp pe", Change::StillPassing, "pp");
    check("ff ee", Change::Unknown, "fe");
    check("ee fp", Change::New, "ef");
}

#[test]
fn a_reused_attempt_is_no_new_execution() {
    check("p f 1", Change::StillFailing, "pf");
    check("f p 0 p", Change::StillPassing, "fpp");
    check("f p 0e p", Change::StillPassing, "fpfp");
}

#[test]
fn only_earlier_siblings_are_history() {
    let mut runs = runs("p f f");
    runs[0].is_sibling = true;
    runs[2].is_sibling = true;
    assert_eq!(Review::of(&runs, Baseline::EarlierRuns).evals[0].change, Change::Regressed);
}

#[test]
fn a_failure_is_compared_with_the_last_pass_before_it() {
    let runs = runs("p p e f p");
    let [passing, failing] = opposites(&runs, runs[3].attempts[0].session).unwrap();
    assert_eq!([passing.run_started, failing.run_started], [runs[1].started, runs[3].started]);
}

#[test]
fn causes_ignore_numbers_ids_and_paths() {
    let reasons = [
        "429 limit, request req_41 in /tmp/a/x.js",
        "429 limit, request req_9b in /var/b/y.js",
        "includes(/refund/)",
        "includes(/total/)",
    ];
    let mut runs = runs("ffff");
    for (attempt, reason) in runs[0].attempts.iter_mut().zip(reasons) {
        attempt.reason = Some(reason.into());
    }
    let review = Review::of(&runs, Baseline::EarlierRuns);
    let lines: Vec<&str> = review.causes.iter().map(|cause| cause.line.as_str()).collect();
    assert_eq!(lines, ["429 limit, request … in …", reasons[2], reasons[3]]);
}
