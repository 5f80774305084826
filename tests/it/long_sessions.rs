//! The screen with a turn that comes in parts, and with turns that are on the shelf.

use std::sync::atomic::Ordering;

use serde_json::json;
use spanwatch_model::query::find_node;
use spanwatch_model::{PartSizes, Snapshot, World};
use spanwatch_ui::Command;

use crate::claude_code::Lines;
use crate::fixtures::{self, much_later};
use crate::properties::account;
use crate::properties::shelving::{CountingShelf, shelve_all};
use crate::sandbox::Sandbox;
use crate::screens::{JOBS, Stage};
use crate::script::Script;

const TURNS: usize = 60;

/// `arrange` gets the world that has read the script.
fn stage(script: &mut Script, sandbox: &Sandbox, arrange: impl FnOnce(&mut World)) -> Stage {
    let (batch, bodies) = fixtures::observe_paths(&[script.save_in(sandbox)]);
    let mut world = account::priced_world();
    world.part_long_turns(PartSizes { first: 8, later: 8, context: 8, whole_at_end: 0 });
    world.add(batch, None);
    world.sessions(much_later());
    arrange(&mut world);
    let snapshot = Snapshot { sessions: world.sessions(much_later()), ..Snapshot::default() };
    Stage::new(snapshot, bodies, much_later())
}

/// Three turns, of which the second has three parts.
fn in_parts(sandbox: &Sandbox) -> Stage {
    let mut script = Script::old();
    script.prompt("Say hello").reply("Hello.");
    script.prompt(&"Build it all.\n\n".repeat(30));
    for step in 0..11 {
        script.ran(&format!("step-{step:02}"), "ok");
    }
    script.reply("Built.").prompt("Say goodbye").reply("Goodbye.");
    let stage = stage(&mut script, sandbox, |_| {});
    assert_eq!(stage.app.shown().unwrap().0.turns.len(), 5);
    stage
}

/// Every turn has an answered prompt, and only the second a failure.
fn on_shelf(sandbox: &Sandbox, shelf: &mut CountingShelf) -> Stage {
    let mut script = Script::old();
    for turn in 1..=TURNS {
        script.prompt(&format!("Task {turn}")).ran(&format!("job-{turn:02}"), "done");
        script.amend("/message/content/0/is_error", json!(turn == 2));
        script.used("AskUserQuestion", json!({"questions": [{"question": "More?"}]}), "yes");
        script.reply("Done.");
    }
    stage(&mut script, sandbox, |world| shelve_all(world, shelf))
}

/// Tells the turns and parts apart by the time in the detail's heading.
fn selected_root(stage: &mut Stage) -> String {
    let screen = stage.screen(140, 40);
    let (session, _) = stage.app.shown().unwrap();
    let heading = screen.lines().find(|line| line.contains("interaction  ")).unwrap();
    let position = session.turns.iter().position(|turn| {
        let start = jiff::Timestamp::from_millisecond(turn.start().millis()).unwrap();
        heading.ends_with(&start.strftime("%H:%M:%S │").to_string())
    });
    session.turn_number(position.unwrap()).to_string()
}

/// The rows of one of the summary's tables, with single spaces.
fn table(screen: &str, title: &str) -> Vec<String> {
    let rows = screen.lines().skip_while(|line| !line.contains(title)).skip(1);
    let words = |row: &str| row.replace('│', "").split_whitespace().collect::<Vec<_>>().join(" ");
    rows.map(words).take_while(|row| !row.is_empty()).collect()
}

fn loaded_turns(stage: &Stage) -> usize {
    stage.app.shown().unwrap().0.turns.iter().filter(|turn| !turn.is_on_shelf()).count()
}

#[test]
fn the_keys_for_turns_stop_at_every_part() {
    let sandbox = Sandbox::new();
    let mut stage = in_parts(&sandbox);
    stage.press("g");
    let stops: Vec<String> =
        "]]]][[[[".chars().map(|key| selected_root(stage.press(&key.to_string()))).collect();
    assert_eq!(stops, ["2.1", "2.2", "2.3", "3", "2.3", "2.2", "2.1", "1"]);
}

#[test]
fn each_part_has_its_own_text_in_the_conversation() {
    let sandbox = Sandbox::new();
    let screen = in_parts(&sandbox).press("t").screen(80, 120);
    assert_eq!(screen.matches("┃ Build it all.").count(), 30, "{screen}");
    assert_eq!(screen.matches("The turn goes on.").count(), 2, "{screen}");
}

#[test]
fn a_part_folds_alone() {
    let sandbox = Sandbox::new();
    let mut stage = in_parts(&sandbox);
    for (keys, rows) in
        [("g]h", ["▸ #2.1", "▾ #2.2", "▾ #2.3"]), ("l]h", ["▾ #2.1", "▸ #2.2", "▾ #2.3"])]
    {
        let screen = stage.press(keys).screen(140, 40);
        assert!(rows.iter().all(|row| screen.contains(row)), "{screen}");
    }
}

#[test]
fn a_turn_that_a_page_leads_to_opens_at_its_first_part() {
    let sandbox = Sandbox::new();
    let mut stage = in_parts(&sandbox);
    let (session, _) = stage.app.shown().unwrap();
    assert_eq!(find_node(&session, session.turns[3].root().key()).unwrap().turn, 1);
    assert_eq!(selected_root(stage.press("sgj\n")), "2.1");
}

#[test]
fn the_detail_starts_afresh_at_another_part() {
    let sandbox = Sandbox::new();
    let mut stage = in_parts(&sandbox);
    let unscrolled = stage.press("g]]z\t\t").screen(80, 7);
    stage.press("[jjj").screen(80, 7);
    assert_eq!(stage.press("]").screen(80, 7), unscrolled);
    stage.press("[y");
    let commands = stage.app.take_commands();
    assert!(matches!(&commands[..], [Command::Copy(text)] if text.contains("Build it all.")));
}

#[test]
fn the_summary_lists_a_turn_once_with_the_sum_of_its_parts() {
    let sandbox = Sandbox::new();
    let screen = in_parts(&sandbox).press("s").screen(100, 120);
    let slowest = table(&screen, "slowest turns");
    assert_eq!(slowest.len(), 3, "{screen}");
    assert!(slowest[0].starts_with("#2 Build") && slowest[0].ends_with("23.0s"), "{screen}");
    // Twelve requests of fifteen tokens.
    let costliest = table(&screen, "costliest turns");
    assert_eq!(costliest.len(), 3, "{screen}");
    assert!(costliest[0].starts_with("#2 Build") && costliest[0].contains(" 180 "), "{screen}");
}

#[test]
fn what_goes_through_the_whole_session_leaves_it_on_the_shelf() {
    for (keys, expected) in [
        ("", "60 so far"),
        ("e", "✗ Bash  failed"),
        ("fjob-03\n", "Task 3"),
        (" ", "✗─◆"),
        ("d", "transcript"),
        ("s", "slowest turns"),
        ("F", "changes in the session"),
    ] {
        let sandbox = Sandbox::new();
        let mut shelf = CountingShelf::default();
        let mut stage = on_shelf(&sandbox, &mut shelf);
        let screen = stage.press(keys).screen(140, 40);
        assert!(screen.contains(expected), "{screen}");
        assert!(loaded_turns(&stage) < TURNS * 2 / 3, "{keys}: {}", loaded_turns(&stage));

        let reads = shelf.reads.all.load(Ordering::Relaxed);
        stage.now = stage.now + std::time::Duration::from_secs(3);
        stage.screen(140, 40);
        assert_eq!(shelf.reads.all.load(Ordering::Relaxed), reads, "{keys}");
    }
}

#[test]
fn moving_about_folding_and_the_list_of_prompts_read_the_shelf_only_in_jobs() {
    for (keys, expected) in [
        ("[[[[[[[[[[[[", "Task 49"),
        ("c", "Task 30"),
        ("\t\t\t", "│✓ answered after"),
        ("e", "✗ Bash  failed"),
    ] {
        let sandbox = Sandbox::new();
        let mut shelf = CountingShelf::default();
        let mut stage = on_shelf(&sandbox, &mut shelf);
        // In a viewer the latest turns are never shelved.
        stage.screen(140, 40);
        let before = shelf.reads.outside_jobs.load(Ordering::Relaxed);
        stage.press(keys).screen(140, 40);
        let screen = stage.screen(140, 40);
        assert!(screen.contains(expected), "{screen}");
        assert_eq!(shelf.reads.outside_jobs.load(Ordering::Relaxed), before, "{keys}");
        assert!(loaded_turns(&stage) < TURNS * 2 / 3, "{keys}: {}", loaded_turns(&stage));
    }
}

#[test]
fn long_turns_in_a_few_rows_are_read_by_jobs_and_stay_while_they_are_in_view() {
    let sandbox = Sandbox::new();
    let mut script = Script::old();
    for turn in 1..=8 {
        script.prompt(&format!("Task {turn}"));
        for _ in 0..520 {
            script.ran("make", "ok");
        }
        script.reply("Done.");
    }
    let (batch, bodies) = fixtures::observe_paths(&[script.save_in(&sandbox)]);
    let (mut world, mut shelf) = (World::default(), CountingShelf::default());
    world.add(batch, None);
    world.sessions(much_later());
    let mut shelved = |shelf: &mut CountingShelf| {
        shelve_all(&mut world, shelf);
        Snapshot { sessions: world.sessions(much_later()), ..Snapshot::default() }
    };
    let mut stage = Stage::new(shelved(&mut shelf), bodies, much_later());

    assert!(!stage.screen(140, 40).contains("#1 "));
    for _ in 0..8 {
        stage.screen(140, 40);
    }
    let screen = stage.screen(140, 40);
    assert_eq!(screen.matches("×520 make").count(), 8, "{screen}");
    assert_eq!(shelf.reads.outside_jobs.load(Ordering::Relaxed), 1, "the cursor's turn");

    let reads = shelf.reads.all.load(Ordering::Relaxed);
    stage.app.update(shelved(&mut shelf), much_later());
    assert_eq!(stage.screen(140, 40), screen);
    assert_eq!(shelf.reads.all.load(Ordering::Relaxed), reads);
}

#[test]
fn a_subagent_in_legs_says_so_and_its_screen_comes_to_rest() {
    let sandbox = Sandbox::new();
    let mut script = Script::old();
    let call = script.prompt("Have it done").asking("Task", json!({"prompt": "Build it"}));
    script.prompt("Build it").by("worker");
    for step in 0..14 {
        let call = script.asking("Bash", json!({"command": format!("step-{step:02}")}));
        script.by("worker").result(&call, "ok").by("worker");
    }
    script.reply("All built.").by("worker");
    script.result(&call, "All built.").amend("/toolUseResult", json!({"agentId": "worker"}));
    let mut stage = stage(script.reply("Done."), &sandbox, |_| {});

    let screen = stage.screen(160, 40);
    assert_eq!(screen.matches("first part").count(), 1, "{screen}");
    assert_eq!(screen.matches("▸ continued: subagent Build it").count(), 3, "{screen}");
    let jobs = JOBS.get();
    stage.screen(160, 40);
    assert_eq!(JOBS.get(), jobs);

    assert!(screen.contains("← subagent Build it · All built."), "{screen}");
    let screen = stage.press("gjj").screen(160, 40);
    assert!(screen.contains("… subagent  goes on after"), "{screen}");
    let screen = stage.press("fkind:subagent status:completed\n").screen(160, 40);
    assert_eq!(screen.matches("continued: subagent").count(), 1, "{screen}");
}

/// A subagent works for a minute after its turn has ended, and another turn comes meanwhile.
fn with_late_parts(sandbox: &Sandbox) -> Stage {
    let mut script = Script::old();
    let launched = json!({"agentId": "worker", "isAsync": true, "status": "async_launched"});
    script.prompt("Have it done");
    script.used("Task", json!({"prompt": "Build it", "run_in_background": true}), "launched");
    script.amend("/toolUseResult", launched).prompt("Build it").by("worker").reply("Started.");
    script.line("system", json!({"subtype": "turn_duration", "durationMs": 4000}));
    for step in 0..14 {
        let call = script.pause(2).asking("Bash", json!({"command": format!("step-{step:02}")}));
        script.by("worker").result(&call, "ok").by("worker");
        if step == 5 {
            script.prompt("Say hello").reply("Hello.");
        }
    }
    stage(script.reply("All built.").by("worker"), sandbox, |_| {})
}

#[test]
fn a_late_part_claims_no_outcome_or_time_and_leads_to_its_own_events() {
    let sandbox = Sandbox::new();
    let mut stage = with_late_parts(&sandbox);
    let screen = stage.press("cgjjj").screen(160, 16);
    assert!(screen.contains("… part of an interaction  after its end"), "{screen}");
    assert!(screen.contains("step-11") && !screen.contains("step-00"), "{screen}");
    let screen = stage.press("fkind:turn <1ms\n").screen(160, 40);
    assert!(!screen.contains("#1."), "{screen}");
}

#[test]
fn a_replay_shows_a_late_part_from_its_first_step() {
    let sandbox = Sandbox::new();
    let mut stage = with_late_parts(&sandbox);
    assert!(stage.screen(160, 60).contains("#1.4"));
    // From the start to the second part, and on to the second turn.
    stage.press(" ]]");
    for keys in ["", "t"] {
        let screen = stage.press(keys).screen(160, 60);
        assert!(screen.contains("#1.2") && screen.contains("#2 "), "{screen}");
        assert!(!screen.contains("#1.3") && !screen.contains("#1.4"), "{screen}");
    }
}
