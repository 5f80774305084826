//! Findings and time splits on every recording, and the screens that show them.

use std::collections::BTreeSet;

use spanwatch_model::Snapshot;
use spanwatch_model::insight::Rule;
use spanwatch_report::comparison::Side;
use spanwatch_report::export::ExportFormat;
use spanwatch_ui::Command;
use spanwatch_ui::pages::diff::Diff;

use crate::fixtures::{self, much_later};
use crate::screens::{Stage, snapshot_of};

const STUCK: &str = "synthetic-insight/stuck.jsonl";

#[test]
fn ordinary_recordings_raise_no_alarm_and_their_time_adds_up() {
    let mut alarms = BTreeSet::new();
    for view in fixtures::views() {
        for session in snapshot_of(fixtures::observe_paths(&view.inputs).0, much_later()).sessions {
            for turn in &session.turns {
                let length = turn.root().end().unwrap_or(much_later()).since(turn.start());
                assert_eq!(
                    turn.time_split(much_later()).total().value(),
                    Some(length),
                    "{}",
                    view.name
                );
            }
            for finding in session.findings(much_later()) {
                let is_true =
                    matches!(finding.rule, Rule::Retries { .. }) && session.totals.llm_errors > 0;
                if !is_true {
                    alarms.insert(format!("{}: {:?}", view.name, finding.rule));
                }
            }
        }
    }
    assert_eq!(alarms, BTreeSet::new());
}

#[test]
fn the_summary_at_three_sizes() {
    let mut stage = Stage::of(&["claude-code/subagents-nested"]);
    insta::assert_snapshot!("summary-200x50", stage.press("s").screen(200, 50));
    let mut stage = Stage::of(&[STUCK]);
    insta::assert_snapshot!("summary-100x60", stage.press("s").screen(100, 60));
    insta::assert_snapshot!("summary-60x20", stage.screen(60, 20));
}

#[test]
fn a_finding_leads_to_its_loop_which_is_folded_until_opened() {
    let mut stage = Stage::of(&[STUCK]);
    let runs = |stage: &mut Stage| {
        stage.screen(100, 50).lines().filter(|row| row.contains("✗ Bash")).count()
    };
    insta::assert_snapshot!(stage.press("sj\n").screen(140, 30));
    assert_eq!((runs(&mut stage), runs(stage.press("l"))), (1, 8));
}

#[test]
fn the_status_line_says_looping_with_no_key() {
    let (batch, bodies) = fixtures::observe_paths(&[fixtures::path(STUCK)]);
    let whole = snapshot_of(batch, much_later()).sessions[0].clone();
    let now = whole.turns[0].node(whole.turns[0].loops()[0].latest).start();
    let snapshot = Snapshot {
        sessions: [std::sync::Arc::new(whole.at(now))].into_iter().collect(),
        ..Snapshot::default()
    };
    let screen = Stage::new(snapshot, bodies, now).screen(60, 20);
    let status_line = screen.lines().nth(1).unwrap();
    assert!(status_line.contains("looping ×7"), "{screen}");
}

#[test]
fn the_diff_opens_at_the_first_divergence() {
    let side = |name: &str| {
        let (batch, bodies) =
            fixtures::observe_paths(&[fixtures::path(&format!("synthetic-insight/{name}.jsonl"))]);
        Side {
            name: name.into(),
            session: snapshot_of(batch, much_later()).sessions[0].clone(),
            bodies,
        }
    };
    let mut stage = Stage::of(&[]);
    stage.app.open_page(Box::new(Diff::alone([side("smooth"), side("stuck")])));
    insta::assert_snapshot!("diff-60x20", stage.screen(60, 20));
    insta::assert_snapshot!("diff-140x40", stage.press("e").screen(140, 40));
}

#[test]
fn the_export_key_asks_for_a_format() {
    let mut stage = Stage::of(&[STUCK]);
    insta::assert_snapshot!(stage.press("xj\t").screen(60, 14));
    let export = Command::Export { format: ExportFormat::Html, with_content: false };
    assert_eq!(stage.press("\n").app.take_commands(), [export]);
}

#[test]
fn the_pages_fit_any_size() {
    for keys in ["s", "x"] {
        let mut stage = Stage::of(&[STUCK]);
        stage.press(keys);
        for (width, height) in [(1, 1), (3, 4), (12, 5), (30, 8), (139, 3), (140, 4)] {
            assert_eq!(stage.screen(width, height).lines().count(), usize::from(height));
        }
    }
}
