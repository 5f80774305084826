//! The board, the usage page, the tabs, and prompts behind what is on screen.

use std::path::PathBuf;

use serde_json::json;
use spanwatch_ingest::registry::REGISTRY;
use spanwatch_model::control::{Control, Hooks, Offer, OfferId, OfferKind};
use spanwatch_model::{Key, Role, Time};
use spanwatch_report::text;
use spanwatch_ui::Command;

use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::screens::{Stage, snapshot_of};
use crate::script::Script;
use crate::terminal::{Terminal, eventually};

const LISTEN: [&str; 2] = ["--listen", "127.0.0.1:0"];
const DAY: i64 = 86_400;

/// The status file of an agent that lives as long as this test. Each `process` is another one.
fn set_status(sandbox: &Sandbox, process: i64, script: &Script, status: &str) {
    let file = json!({
        "pid": std::process::id(), "startedAt": 1_700_000_000_000 + process,
        "sessionId": script.session, "cwd": "/work/api", "status": status,
        "waitingFor": "permission prompt", "statusUpdatedAt": script.clock,
    });
    sandbox.write(&format!(".claude/sessions/{process}.json"), &file.to_string());
}

fn script(id: &str, start: Script) -> Script {
    Script { session: id.into(), ..start }
}

/// Three sessions of earlier days.
fn write_history(sandbox: &Sandbox) {
    let mut builds = script("builds", Script::old());
    builds.pause(-3 * DAY).prompt("Run the tests").ran("make", "error: no quince rate");
    builds.reply("The **rate** is [missing](https://example.com).").save_in(sandbox);

    let edit = json!({"file_path": "src/tax.py", "old_string": "int", "new_string": "round"});
    let mut edits = script("edits", Script::old());
    edits.pause(-2 * DAY).prompt("Round the total").used("Edit", edit, "ok");
    edits.reply("Rounded.").save_in(sandbox);

    let mut asks = script("asks", Script::old());
    asks.pause(-DAY).prompt("What is in tax.py?").reply("Nothing.").save_in(sandbox);
}

/// The history, and one live session each that waits, is idle and works.
fn day() -> Stage {
    let sandbox = Sandbox::new();
    write_history(&sandbox);
    let mut waits = script("live-1", Script::old());
    let tasks = [("Write it", "completed"), ("Push it", "in_progress")]
        .map(|(task, status)| json!({"content": task, "status": status}));
    waits.prompt("Partial refunds").used("TodoWrite", json!({"todos": tasks}), "ok");
    waits.lines.iter_mut().for_each(|line| line["gitBranch"] = "fix/refunds".into());
    waits.call("push", "git push").save_in(&sandbox);
    set_status(&sandbox, 1, &waits, "waiting");

    let mut idle = script("live-2", Script::old());
    idle.pause(10).prompt("Bump the image").reply("Deployed `shop:1.5`.").save_in(&sandbox);
    set_status(&sandbox, 2, &idle, "idle");

    let mut works = script("live-3", Script::old());
    works.pause(20).prompt("Remove dead code").ran("ls", "a.py").call("test", "pytest -x");
    works.save_in(&sandbox);
    set_status(&sandbox, 3, &works, "busy");

    stage_of(&sandbox, &works)
}

/// Every session of the sandbox, a little after the latest one's last line.
fn stage_of(sandbox: &Sandbox, latest: &Script) -> Stage {
    let mut files: Vec<PathBuf> = fixtures::files_under(&sandbox.home().join(".claude"));
    files.retain(|file| file.is_file());
    let (batch, bodies) = fixtures::observe_paths(&files);
    let now = Time::from_millis(latest.clock + 40_000).unwrap();
    Stage::new(snapshot_of(batch, now), bodies, now)
}

fn first_line(screen: &str) -> &str {
    screen.lines().next().unwrap_or_default()
}

fn wait_for_tabs(terminal: &Terminal, tabs: &[&str]) {
    let has_all = || tabs.iter().all(|tab| first_line(&terminal.screen()).contains(tab));
    eventually(|| format!("{tabs:?} in:\n{}", terminal.screen()), || has_all().then_some(()));
}

#[test]
fn live_sessions_are_above_the_history() {
    insta::assert_snapshot!("wide", day().press("o\tjjjjj").screen(130, 20));
    insta::assert_snapshot!("narrow", day().press("o").screen(80, 24));
}

#[test]
fn a_session_that_is_found_by_its_content_shows_the_hits() {
    insta::assert_snapshot!(day().press("oquince").screen(130, 12));
}

#[test]
fn such_a_session_opens_at_its_first_hit() {
    let mut stage = day();
    stage.press("oquince\ny");
    assert_eq!(stage.app.take_commands(), [Command::Copy("error: no quince rate".into())]);
}

#[test]
fn usage_has_a_bar_for_each_day() {
    insta::assert_snapshot!(day().press("u").screen(90, 28));
}

#[test]
fn letters_are_text_until_the_cursor_has_moved() {
    let mut stage = day();
    assert!(stage.press("oyu").screen(100, 20).contains("› yu"));
    assert_eq!(stage.app.take_commands(), []);

    let mut stage = day();
    stage.press("ototal\ty");
    let command = "cd /work/api && claude --resume edits".to_owned();
    assert_eq!(stage.app.take_commands(), [Command::Copy(command)]);
}

#[test]
fn a_resume_command_runs_nothing_that_a_session_says() {
    let command = |id, cwd| REGISTRY.resume_command("codex", id, Some(cwd));
    assert_eq!(command("a-1", "/x; rm $y").unwrap(), "cd '/x; rm $y' && codex resume a-1");
    for (id, cwd) in [("a; rm", "/x"), ("--yolo", "/x"), ("a", "/x\nrm"), ("", "/x")] {
        assert_eq!(command(id, cwd), None, "{id} in {cwd}");
    }
}

#[test]
fn a_session_on_disk_opens_by_title_content_or_file() {
    let sandbox = Sandbox::new();
    write_history(&sandbox);
    for number in 0..12 {
        let mut newer = script(&format!("newer-{number}"), Script::recent());
        newer.pause(number - 7200).prompt("newer").reply("Fine.").save_in(&sandbox);
    }
    let mut terminal = Terminal::start(&sandbox, LISTEN);
    terminal.wait_for("Fine.");
    let queries = [("quince", "Run the tests"), ("file:tax.py", "Round"), ("what tax", "What is")];
    for (query, title) in queries {
        // Enter comes before any match has.
        terminal.press(&format!("o{query}\r"));
        wait_for_tabs(&terminal, &[title]);
    }
}

#[test]
fn a_narrow_bar_keeps_the_waiting_tab_and_the_current_one() {
    let mut stage = day();
    assert_eq!(
        first_line(&stage.screen(50, 10)),
        " 1 ◆ Partial refunds  2 ✓  3 ● Remove dead code"
    );
    assert_eq!(first_line(&stage.screen(12, 10)), " 1 ◆  3 ●");
}

#[test]
fn a_live_prompt_shows_behind_a_page_a_zoomed_pane_and_the_player() {
    for keys in ["s", "z", ",,"] {
        let mut stage = day();
        let screen = stage.press(keys).screen(100, 20);
        let banner = screen.lines().nth(18).unwrap();
        assert!(banner.contains("WAITING FOR YOU") && banner.contains("git push"), "{screen}");
        let screen = stage.press("w").screen(100, 20);
        assert!(screen.contains("prompts (1 waiting)"), "{screen}");
    }
}

#[test]
fn an_answered_prompt_neither_hides_one_that_waits_nor_counts_as_more() {
    let sandbox = Sandbox::new();
    let mut waits = script("waits", Script::old());
    waits.prompt("Push it").call("push", "git push").save_in(&sandbox);
    set_status(&sandbox, 1, &waits, "waiting");
    let mut asked = script("asked", Script::old());
    let question = json!({"questions": [{"question": "Which one?"}]});
    asked.pause(10).prompt("Ask me").used("AskUserQuestion", question, "That one.");
    asked.reply("Fine.").save_in(&sandbox);
    set_status(&sandbox, 2, &asked, "idle");
    let mut stage = stage_of(&sandbox, &asked);

    for keys in ["2", "k", "k"] {
        let screen = stage.press(keys).screen(120, 24);
        let mut pane = screen.lines().skip_while(|line| !line.contains("prompts (1 waiting)"));
        assert!(!pane.next().unwrap().contains("more"), "{screen}");
        assert!(pane.next().unwrap().contains("git push"), "{screen}");
    }
}

#[test]
fn the_preview_has_a_reports_words_and_not_its_markup() {
    let sandbox = Sandbox::new();
    let report = "<task-notification>\n<task-id>b4</task-id>\n<summary>Build done</summary>\n\
                  </task-notification>";
    let mut builds = script("builds", Script::old());
    builds.prompt("Build it").reply("Started.").prompt(report).reply("Built.").save_in(&sandbox);
    let screen = stage_of(&sandbox, &builds).press("o").screen(130, 20);
    assert!(screen.contains("› Build done") && !screen.contains("<task"), "{screen}");
}

#[test]
fn a_session_that_the_user_has_cleared_is_no_news() {
    let sandbox = Sandbox::new();
    let mut shown = script("shown", Script::recent());
    shown.prompt("Alpha").reply("Done.").save_in(&sandbox);
    set_status(&sandbox, 1, &shown, "idle");
    let mut terminal = Terminal::start(&sandbox, LISTEN);
    wait_for_tabs(&terminal, &["1 ✓ Alpha"]);
    terminal.press("1");

    let mut left = script("left", Script::recent());
    left.pause(10).prompt("Beta").call("make", "make").save_in(&sandbox);
    set_status(&sandbox, 2, &left, "busy");
    wait_for_tabs(&terminal, &["2 ● Beta"]);
    left.result("make", "ok").reply("Made.").save_in(&sandbox);
    set_status(&sandbox, 2, &left, "idle");
    wait_for_tabs(&terminal, &["2 ✓ Beta •"]);

    let mut next = script("next", Script::recent());
    set_status(&sandbox, 2, next.pause(20), "idle");
    wait_for_tabs(&terminal, &["2 ■ Beta •"]);
    next.prompt("Gamma").reply("Afresh.").save_in(&sandbox);
    wait_for_tabs(&terminal, &["2 ✓ Gamma"]);
    terminal.wait_until_gone("Beta •");
}

#[test]
fn another_prompts_keys_are_not_offered_beside_the_chosen_one() {
    let mut stage = day();
    let session = stage.app.shown().unwrap().0.key();
    let offer =
        Offer::new(session, Key::new(Role::Wait, "other"), stage.now, OfferKind::Permission);
    let offer = Offer { tool: "Deploy".into(), input: r#"{"to": "prod"}"#.into(), ..offer };
    let control = Control { offers: vec![offer.into()], hooks: Hooks::Heard, ..Control::default() };
    stage.app.set_control(control, stage.now);
    let screen = stage.screen(120, 24);
    assert!(screen.contains("◆ Remove dead code asks"), "{screen}");

    let screen = stage.press("w").screen(120, 24);
    assert!(!screen.contains("◆ Remove dead code asks"), "{screen}");
    assert!(screen.contains("it asked before this viewer started  J its pane"), "{screen}");
}

#[test]
fn a_tab_keeps_its_number_through_clear_and_a_restart_and_is_marked_until_seen() {
    let sandbox = Sandbox::new();
    let mut first = script("first", Script::recent());
    first.prompt("Alpha").reply("Done.").save_in(&sandbox);
    set_status(&sandbox, 1, &first, "idle");
    let mut terminal = Terminal::start(&sandbox, LISTEN);
    wait_for_tabs(&terminal, &["1 ✓ Alpha"]);
    terminal.press("1");

    let mut second = script("second", Script::recent());
    second.pause(10).prompt("Beta").call("make", "make").save_in(&sandbox);
    set_status(&sandbox, 2, &second, "busy");
    wait_for_tabs(&terminal, &["2 ● Beta"]);
    second.result("make", "ok").reply("Made.").save_in(&sandbox);
    set_status(&sandbox, 2, &second, "idle");
    wait_for_tabs(&terminal, &["2 ✓ Beta •"]);

    let mut cleared = script("third", Script::recent());
    set_status(&sandbox, 1, cleared.pause(20), "idle");
    wait_for_tabs(&terminal, &["1 ■ Alpha"]);
    cleared.prompt("Gamma").reply("Afresh.").save_in(&sandbox);
    wait_for_tabs(&terminal, &["1 ✓ Gamma", "2 ✓ Beta •"]);
    terminal.wait_for("Afresh.");
    terminal.press("2");
    terminal.wait_until_gone("Beta •");

    // The newest session loads first, and is not the first by number.
    second.pause(30).prompt("Again").reply("Made again.").save_in(&sandbox);
    terminal.press("\x03");
    terminal.wait_for_exit();
    wait_for_tabs(&Terminal::start(&sandbox, LISTEN), &["1 ✓ Gamma", "2 ✓ Beta"]);
}

#[test]
fn the_card_is_that_of_the_session_that_the_user_turns_to() {
    let mut stage = day();
    let mut offers = Vec::new();
    for (id, session) in (0..).zip(&stage.app.snapshot().sessions) {
        let wait = Key::new(Role::Wait, "other");
        let offer = Offer::new(session.key(), wait, stage.now, OfferKind::Permission);
        offers.push(Offer { id: OfferId(id), tool: "Deploy".into(), ..offer }.into());
    }
    stage.app.set_control(Control { offers, hooks: Hooks::Heard, ..Control::default() }, stage.now);
    for (tab, title) in [("2", "Bump the image"), ("1", "Partial refunds")] {
        let screen = stage.press(tab).screen(120, 30);
        assert!(screen.contains(&format!("◆ {title} asks: Deploy")), "{screen}");
        assert!(screen.contains("(no arguments)"), "{screen}");
    }
}

#[test]
fn the_board_and_usage_keep_up_with_a_session() {
    let sandbox = Sandbox::new();
    let mut works = script("works", Script::old());
    works.prompt("Remove dead code").reply("Done.").save_in(&sandbox);
    let mut stages = ["o", "u"].map(|key| (key, stage_of(&sandbox, &works)));
    let before = stages.each_mut().map(|(key, stage)| stage.press(key).screen(120, 24));

    works.pause(60).prompt("And the tests").reply("Done too.");
    works.append_to(&works.path_in(&sandbox));
    let later = stage_of(&sandbox, &works);
    for ((key, stage), before) in stages.iter_mut().zip(before) {
        let figures = if *key == "o" { ["1 prompt", "2 prompts"] } else { ["api 1", "api 2"] };
        stage.now = later.now;
        stage.app.update(later.app.snapshot().clone(), later.now);
        for (screen, figure) in [before, stage.screen(120, 24)].iter().zip(figures) {
            assert!(text::line(screen).contains(figure), "{screen}");
        }
    }
}

#[test]
fn the_tree_follows_again_once_the_prompt_that_it_was_sent_to_is_over() {
    let sandbox = Sandbox::new();
    let mut waits = script("waits", Script::old());
    let path = waits.prompt("Partial refunds").call("push", "git push").save_in(&sandbox);
    set_status(&sandbox, 1, &waits, "waiting");
    let mut stage = stage_of(&sandbox, &waits);
    assert!(stage.press("w").screen(120, 24).contains("G follows"));

    waits.result("push", "ok").reply("Pushed.").append_to(&path);
    set_status(&sandbox, 1, &waits, "idle");
    stage.app.update(stage_of(&sandbox, &waits).app.snapshot().clone(), stage.now);
    let screen = stage.screen(120, 24);
    assert!(screen.contains("following") && !screen.contains("blocked on user"), "{screen}");
}
