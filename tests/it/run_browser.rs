//! The run browser: its screens, and the way from a run to a failed assertion on a real terminal.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use spanwatch_ingest::api::{Delivery, Inlet};
use spanwatch_ingest::registry::REGISTRY;
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::control::{Control, Offer, OfferKind};
use spanwatch_model::{Batch, Intake, Key, Role, Snapshot};

use crate::evals::{TRACED_RUN, copy, results, synthetic_database};
use crate::evals_command::{NEW_RUN, run_in_progress, unpacked};
use crate::fixtures::much_later;
use crate::sandbox::Sandbox;
use crate::screens::{Stage, snapshot_of};
use crate::terminal::Terminal;

/// With every attempt loaded.
fn stage(paths: &[PathBuf]) -> Stage {
    let read = Arc::new(Mutex::new((Batch::new(), Intake::default())));
    let (shared, bodies) = (read.clone(), Arc::new(Bodies::new(Some(Bodies::DEFAULT_CAP), None)));
    let deliver = move |delivery: Delivery| {
        let (batch, intake) = &mut *shared.lock().unwrap();
        batch.extend(delivery.report_to(intake));
    };
    spanwatch_ingest::transport::files::read_paths(
        paths,
        &Inlet::new(&REGISTRY, bodies.clone(), deliver),
    )
    .unwrap();
    let (batch, intake) = std::mem::take(&mut *read.lock().unwrap());
    Stage::new(
        Snapshot { intake: Arc::new(intake), ..snapshot_of(batch, much_later()) },
        bodies,
        much_later(),
    )
}

#[test]
fn screens() {
    let mixed = || stage(&[results("0.12.1-mixed")]);
    insta::assert_snapshot!("run", mixed().press("[").screen(100, 30));
    insta::assert_snapshot!("first-failure", mixed().press("[e").screen(140, 18));
    insta::assert_snapshot!("small", mixed().screen(60, 20));
    insta::assert_snapshot!("filter", mixed().press("[fflaky passed\n").screen(100, 16));
    insta::assert_snapshot!("attempt", mixed().press("[ee\n").screen(140, 30));
    insta::assert_snapshot!("compare", mixed().press("[eeV").screen(120, 20));
    let several =
        ["0.13.3-rerun", "0.13.3-killed", "0.1.2-killed", "0.12.1-interrupted"].map(results);
    insta::assert_snapshot!("several-runs", stage(&several).press("[").screen(140, 14));
}

#[test]
fn regressions_and_the_commonest_cause_take_no_key_and_the_divergence_one() {
    let home = unpacked("niceeval-54");
    let mut stage = stage(&[home.home().join(".niceeval")]);
    insta::assert_snapshot!("changes-80x24", stage.screen(80, 24));
    insta::assert_snapshot!("regression-80x24", stage.press("V").screen(80, 24));
}

#[test]
fn the_browser_keeps_its_cursor_while_a_card_is_shown() {
    let mut stage = stage(&[results("0.12.1-mixed")]);
    let before = stage.press("[ej").screen(140, 30);
    let session = stage.app.snapshot().sessions[0].key();
    let offer = Offer::new(session, Key::new(Role::Wait, "w"), stage.now, OfferKind::Permission);
    stage.app.set_control(Control { offers: vec![offer.into()], ..Control::default() }, stage.now);
    assert_ne!(stage.press("w").screen(140, 30), before);
    assert_eq!(stage.press("R").screen(140, 30), before);
}

#[test]
fn screens_of_several_experiments() {
    let home = unpacked("niceeval-history");
    let history = || stage(&[home.home().join(".niceeval")]);
    insta::assert_snapshot!("changes-120x35", history().press("jjjj\n").screen(120, 35));
    insta::assert_snapshot!("changes-60x16", history().screen(60, 16));
    insta::assert_snapshot!("matrix", history().press("]e").screen(140, 22));
    // No size is too small.
    let mut stage = history();
    for size in 1..12 {
        for _ in 0..3 {
            let screen = stage.press("]").screen(size * 3 + 1, size);
            assert_eq!(screen.lines().count(), usize::from(size));
        }
    }
}

#[test]
fn agent_evals_failure_shows_its_output_and_its_files() {
    let home = unpacked("agent-eval");
    insta::assert_snapshot!("agent-eval", stage(&[home.home().join("results")]).screen(140, 32));
}

#[test]
fn replay_finds_agent_evals_results_and_reads_their_tokens() {
    let sandbox = unpacked("agent-eval");
    let mut terminal = Terminal::start(&sandbox, ["replay"]);
    terminal.wait_for("1 regressed");
    terminal.press("[");
    terminal.wait_for("3.6k");
}

#[test]
fn one_run_is_compared_with_its_sibling() {
    let sandbox = unpacked("agent-eval");
    let mut terminal = Terminal::start(&sandbox, [NEW_RUN]);
    terminal.wait_for("1 regressed");
    terminal.press("V");
    terminal.wait_for("Bash has another input");
}

#[test]
fn a_half_written_file_leaves_no_mark() {
    let sandbox = unpacked("agent-eval");
    let name = format!("{NEW_RUN}/sum/run-1/result.json");
    let whole = std::fs::read_to_string(sandbox.home().join(&name)).unwrap();
    sandbox.write(&name, &whole[..40]);
    let mut terminal = Terminal::start(&sandbox, [NEW_RUN]);
    terminal.wait_for("□1");
    terminal.press("d");
    terminal.wait_for("not valid JSON");
    sandbox.write(&name, &whole);
    terminal.wait_until_gone("not valid JSON");
}

#[test]
fn an_attempt_that_saved_nothing_still_shows_its_verdict() {
    let mut stage = stage(&[results("0.12.1-mixed")]);
    let screen = stage.press("fpayments\nG\n").press(" ,.e]gjlr\t\t\t\t\t").screen(140, 20);
    assert!(
        screen.contains("no payment sandbox is configured") && !screen.contains("eval runs"),
        "{screen}"
    );
}

#[test]
fn from_a_run_to_its_failed_assertion_and_through_that_attempt() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, [results("0.13.3-mixed")]);
    terminal.wait_for("flaky");
    terminal.press("[ee");
    terminal.wait_for("received  I could not check.");
    terminal.wait_for("evals/stock-lookup.eval.ts:9");
    terminal.press("\r");
    terminal.wait_for("get_stock SKU-17");

    terminal.press(",,,,,,,,");
    terminal.wait_until_gone("get_stock SKU-17");
    terminal.press(".");
    let screen = terminal.wait_for("● get_stock SKU-17");
    assert!(!screen.contains("llm I could not check."), "{screen}");
    terminal.press("......");
    terminal.wait_for("✗ get_stock SKU-17");
    terminal.wait_for("llm I could not check.");

    terminal.press("R");
    assert!(
        terminal.wait_for("eval runs").contains("stock-lookup #2"),
        "the cursor stays on the attempt"
    );
    terminal.press("V");
    terminal.wait_for("passed stock-lookup #1");
}

#[test]
fn replay_takes_the_local_results_and_a_run_in_progress_gains_attempts() {
    let sandbox = Sandbox::new();
    let refusal = sandbox.run(["replay"]);
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("no .niceeval folder"));

    let folder = run_in_progress(&sandbox);
    let terminal = Terminal::start(&sandbox, ["replay"]);
    terminal.wait_for("1/3 · 1 running");
    let finished = results("0.12.1-mixed").join(TRACED_RUN).join("errors");
    copy(&finished, &folder.join("shop_traced/2027-01-02T12-37-31-783Z-x3rn/errors"));
    terminal.wait_for("shop-bot exited with code 137");
    terminal.wait_for("3 attempts");
}

#[test]
fn a_database_gains_attempts_while_its_writer_has_it_open() {
    let sandbox = Sandbox::new();
    let (folder, writer) = synthetic_database(&sandbox, "ne19_");
    let mut terminal = Terminal::start(&sandbox, [folder]);
    terminal.wait_for("eval runs");
    terminal.press("[");
    terminal.wait_for("3 attempts");
    writer
        .execute(
            "INSERT INTO ne19_run_slot_bindings VALUES ('new', 's3', 'new', 'unbound', 'executed')",
            [],
        )
        .unwrap();
    terminal.wait_for("⚠ late");
}

#[test]
fn a_run_that_begins_while_the_browser_is_open_has_its_cost_and_says_what_is_to_come() {
    let sandbox = unpacked("agent-eval");
    let (run, aside) = (sandbox.home().join(NEW_RUN), sandbox.home().join("aside"));
    std::fs::rename(&run, &aside).unwrap();
    std::fs::create_dir(&run).unwrap();
    let terminal = Terminal::start(&sandbox, ["replay"]);
    terminal.wait_for("4 new");
    for eval in ["sum", "regress"] {
        std::fs::rename(aside.join(eval), run.join(eval)).unwrap();
    }
    terminal.wait_for("3 not run this time");
    terminal.wait_for("≈$0.02  ✗2 ✓2");
}

#[test]
fn an_attempt_that_lost_its_transcript_makes_the_cost_a_lower_bound() {
    let sandbox = unpacked("agent-eval");
    for name in ["transcript-raw.jsonl", "transcript.json"] {
        std::fs::remove_file(sandbox.home().join(NEW_RUN).join("sum/run-1").join(name)).unwrap();
    }
    let report = sandbox.json(&["evals", "--json"], &[]);
    assert_eq!(report["matrix"][0]["cost_standing"], "at_least");
}
