//! A session's id goes wherever a path does, and pathless `doctor` looks at the newest sessions.

use std::collections::BTreeSet;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

use super::{chat, receive_and_kill, stderr, stdout};
use crate::sandbox::Sandbox;
use crate::script::Script;
use crate::terminal::Terminal;

/// One session in the journal, a transcript, and a fork of that.
fn home() -> Sandbox {
    let sandbox = Sandbox::new();
    receive_and_kill(&sandbox, &[chat(1, "medlar", "ask the network"), chat(2, "sloe", "other")]);
    let mut script = Script { session: "quince-1".into(), ..Script::old() };
    let shared = script.prompt("the shared start").reply("Done.").take();
    std::fs::write(script.path_in(&sandbox), &shared).unwrap();
    script.session = "quince-2".into();
    let own = script.prompt("only in the fork").reply("Done.").take();
    std::fs::write(script.path_in(&sandbox), shared.replace("quince-1", "quince-2") + &own)
        .unwrap();
    sandbox
}

#[test]
fn every_command_that_prints_takes_an_id_and_reads_only_that_session() {
    let sandbox = home();
    for command in ["export", "events", "doctor", "summary"] {
        let printed = stdout(sandbox.run([command, "med"]));
        assert!(printed.contains("medlar") && !printed.contains("sloe"), "{command}: {printed}");
        let printed = stdout(sandbox.run([command, "quince-1"]));
        assert!(
            printed.contains("quince-1") && !printed.contains("quince-2"),
            "{command}: {printed}"
        );
    }
    assert!(stdout(sandbox.run(["export", "med"])).contains("ask the network"));
    let comparison = stdout(sandbox.run(["diff", "quince-1", "quince-2"]));
    assert!(comparison.contains("only in the fork"), "{comparison}");
    let requests =
        |id| sandbox.json(&["summary", "--json", id], &[])["totals"]["llm_requests"].take();
    assert_eq!((requests("quince-1"), requests("quince-2")), (json!(1), json!(1)));
}

#[test]
fn events_with_no_path_are_those_of_all_sessions_in_order() {
    let sandbox = home();
    let named = stdout(sandbox.run(["events", ".claude", super::JOURNAL]));
    let all = stdout(sandbox.run(["events"]));
    assert!(all.lines().map(|line| &line[..19]).is_sorted(), "{all}");
    assert_eq!(BTreeSet::from_iter(all.lines()), BTreeSet::from_iter(named.lines()));
    assert!(all.contains("medlar") && all.contains("only in the fork"), "{all}");
}

#[test]
fn the_viewer_and_replay_open_a_session_by_its_id() {
    let sandbox = home();
    Terminal::start(&sandbox, ["med"]).wait_for("ask the network");
    let screen = Terminal::start(&sandbox, ["quince-1"]).wait_for("Done.");
    assert!(screen.contains("the shared start"), "{screen}");
    let mut replay = Terminal::start(&sandbox, ["replay", "quince-2"]);
    replay.wait_for("the shared start");
    replay.press("G");
    replay.wait_for("only in the fork");
}

#[test]
fn an_id_that_fits_none_or_several_is_said() {
    let sandbox = home();
    let several = stderr(&sandbox.run(["export", "quince"]));
    assert!(several.contains("2 sessions' ids start with quince"), "{several}");
    assert!(stderr(&sandbox.run(["summary", "damson"])).contains("no session's id starts with"));
}

#[test]
fn doctor_with_no_path_examines_the_newest_sessions_and_names_the_folders() {
    let sandbox = Sandbox::new();
    let mut script = Script::old();
    for number in 0..20 {
        script.session = format!("session-{number}");
        let path = script.path_in(&sandbox);
        script.prompt("go").reply("Done.").append_to(&path);
        let written = UNIX_EPOCH + Duration::from_millis(script.clock as u64);
        std::fs::File::open(path).unwrap().set_modified(written).unwrap();
    }
    let port = crate::wire::Vacant::new();
    let address = port.address.to_string();
    let doctor = sandbox.json(&["doctor", "--json", "--listen", &address], &[]);
    let ids = Vec::from_iter(doctor["sessions"].as_array().unwrap().iter().map(|it| &it["id"]));
    assert_eq!(ids, ["session-17", "session-18", "session-19"]);
    let text = stdout(sandbox.run(["doctor", "--listen", &address]));
    assert!(text.contains("~/.claude/projects") && text.contains(super::JOURNAL), "{text}");
}
