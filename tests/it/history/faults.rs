//! A kill, damage, or a home that cannot be written costs at most the record being written. And the
//! journal keeps to its limits.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::storage::journal::{Journal, Retention};
use spanwatch_ingest::transport::feed::Feed;
use spanwatch_store::{Engine, History};

use super::{
    CATALOG, JOURNAL, LISTEN, chat, configure, is_on_disk, kill, known, options, receive_and_kill,
    segments, stderr, stdout,
};
use crate::fixtures::{self, HEADER, much_later};
use crate::sandbox::{BINARY, Sandbox};
use crate::script::{Script, post_traces, traces};
use crate::terminal::Terminal;

const FIRST_LINE: usize = "spanwatch-recording 1\n".len();
const DAY: Duration = Duration::from_secs(86_400);

fn three() -> [Value; 3] {
    [chat(1, "one", "a"), chat(2, "two", "b"), chat(3, "six", "c")]
}

/// The sessions that a survey finds, and how many records it calls damaged.
fn survey(history: &History) -> (Vec<String>, u64) {
    let survey = history.survey(&[], much_later(), &|_| {});
    (survey.sessions.into_iter().map(|it| it.digest.id).collect(), survey.intake.damaged_records())
}

/// A segment of its notes and three requests, where each of those frames ends, and a history that
/// keeps its catalog in memory.
fn segment_of_three(sandbox: &Sandbox) -> (Vec<u8>, [usize; 4], History) {
    receive_and_kill(sandbox, &three());
    let bytes = fs::read(&segments(sandbox)[0]).unwrap();
    let mut end = FIRST_LINE;
    let ends = fixtures::frames_in(&bytes).1.into_iter().map(|frame| {
        end += frame.len();
        end
    });
    let ends = Vec::from_iter(ends).try_into().unwrap();
    let options = spanwatch_store::Options { catalog: None, ..options(sandbox) };
    (bytes, ends, History::of_homes(&options))
}

#[test]
fn a_kill_at_any_byte_costs_only_the_frame_being_written() {
    let sandbox = Sandbox::new();
    let (bytes, ends, history) = segment_of_three(&sandbox);
    let path = &segments(&sandbox)[0];
    for len in 0..=ends[1] + HEADER + 1 {
        fs::write(path, &bytes[..len]).unwrap();
        let is_inside_a_frame = len > FIRST_LINE && !ends.contains(&len);
        let (ids, damaged) = survey(&history);
        assert_eq!(ids, ["one"][..usize::from(len >= ends[1])], "after {len} bytes");
        assert_eq!(damaged, u64::from(is_inside_a_frame), "after {len} bytes");
    }
    // The next viewer shows what is left, and writes a segment of its own.
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let terminal = Terminal::start(&sandbox, ["--listen", &address.to_string()]);
    terminal.wait_for("1 ■ a");
    assert_eq!(post_traces(address.port(), traces(&[chat(4, "ten", "d")])), 200);
    assert_eq!(known(&sandbox), ["one", "ten"]);
}

#[test]
fn damage_to_a_segment_costs_only_the_frame_that_it_hits_and_is_counted() {
    let sandbox = Sandbox::new();
    let (bytes, [_, second, ..], history) = segment_of_three(&sandbox);
    let path = &segments(&sandbox)[0];
    for at in (0..FIRST_LINE + HEADER + 2).chain(second..second + HEADER + 2) {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x80;
        // A new file each time, since the clock may not tell two writes of one length apart.
        let other = path.with_file_name(format!("{at}.journal"));
        fs::remove_file(&segments(&sandbox)[0]).unwrap();
        fs::write(other, damaged).unwrap();
        let left: &[&str] = if at < second { &["one", "two", "six"] } else { &["one", "six"] };
        let (ids, damaged) = survey(&history);
        assert!(ids == left && damaged == 1, "byte {at}: {ids:?}, {damaged} damaged");
    }

    let mut zeroed = bytes.repeat(3);
    zeroed[..second].fill(0);
    fs::write(&segments(&sandbox)[0], zeroed).unwrap();
    let usage = sandbox.run(["usage", "--by", "session"]);
    assert!(stderr(&usage).contains("could not be read"));
    assert!(stdout(usage).contains("six"));
}

#[test]
fn a_damaged_catalog_never_changes_an_answer() {
    let sandbox = Sandbox::new();
    receive_and_kill(&sandbox, &three());
    let history = History::of_homes(&options(&sandbox));
    let expected = survey(&history);
    let path = sandbox.home().join(CATALOG);
    let sound = fs::read(&path).unwrap();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let titles = sound.windows(3).enumerate().filter(|(_, word)| word == b"two").map(|(at, _)| at);
    for at in (0..sound.len()).step_by(397).chain(0..120).chain(titles) {
        let mut damaged = sound.clone();
        damaged[at] ^= 0x11;
        fs::write(&path, damaged).unwrap();
        assert_eq!(survey(&History::of_homes(&options(&sandbox))), expected, "byte {at}");
    }
    for damaged in [&sound[..sound.len() / 2], b"", &[b'x'; 5000]] {
        fs::write(&path, damaged).unwrap();
        assert_eq!(survey(&history), expected);
        assert_eq!(path.metadata().unwrap().len(), sound.len() as u64, "it is made again");
    }
}

/// A file stands where each folder should be, since permissions do not hold for root.
#[test]
fn a_home_that_cannot_be_written_is_said_and_everything_still_works() {
    let sandbox = Sandbox::new();
    sandbox.write(".local", "");
    sandbox.write(".cache", "");
    let mut terminal = Terminal::start(&sandbox, LISTEN);
    assert_eq!(post_traces(terminal.port(), traces(&[chat(1, "one", "a quince")])), 200);
    terminal.wait_for("Cannot write to the journal");
    terminal.wait_for("a quince");
    terminal.press("S");
    terminal.wait_for("Saved. Open it with");

    let mut script = Script::old();
    script.prompt("go").reply("Done.").save_in(&sandbox);
    let options = options(&sandbox);
    let survey = History::of_homes(&options).survey(&[], much_later(), &|_| {});
    assert_eq!(survey.sessions.len(), 1);
    assert!(survey.intake.notices[0].text.contains("Cannot use the catalog"));
    assert!(stdout(sandbox.run(["usage"])).contains("1 session"));
}

#[test]
fn a_missing_home_has_no_sessions() {
    let sandbox = Sandbox::new();
    let missing = sandbox.home().join("missing");
    for (command, expected) in [("usage", "No usage.\n"), ("status", "\n")] {
        let output = sandbox.command([command]).env("HOME", &missing).output().unwrap();
        assert_eq!(stdout(output), expected);
    }
    stdout(sandbox.command(["forget", "--all", "--yes"]).env("HOME", &missing).output().unwrap());
    assert!(!missing.exists());
}

#[test]
fn a_full_disk_is_said_and_what_was_kept_before_stays() {
    let sandbox = Sandbox::new();
    let script = r#"ulimit -f 64; exec "$0" --listen 127.0.0.1:0"#;
    let terminal = Terminal::start_program(&sandbox, "/bin/sh", ["-c", script, BINARY]);
    let port = terminal.port();
    post_traces(port, traces(&[chat(1, "one", "small")]));
    post_traces(port, traces(&[chat(2, "two", &"large ".repeat(20_000))]));
    terminal.wait_for("Cannot write");
    kill(terminal);
    let summary = sandbox.json(&["summary", "--json"], &[]);
    assert_eq!(
        (known(&sandbox), &summary["skipped"]),
        (vec!["one".into()], &serde_json::json!([]))
    );
}

#[test]
fn what_is_older_than_keep_days_goes_and_with_zero_nothing_stays() {
    let sandbox = Sandbox::new();
    receive_and_kill(&sandbox, &[chat(1, "quince", "a quince")]);
    let old = SystemTime::now() - DAY * 29;
    File::open(&segments(&sandbox)[0]).unwrap().set_modified(old).unwrap();
    let terminal = Terminal::start(&sandbox, LISTEN);
    terminal.wait_for("quince");
    kill(terminal);
    assert_eq!(known(&sandbox), ["quince"]);
    assert_eq!(sandbox.home().join(JOURNAL).metadata().unwrap().permissions().mode() & 0o77, 0);

    configure(&sandbox, "keep_days = 28\n");
    assert!(known(&sandbox).is_empty() && !is_on_disk("quince", &sandbox));

    receive_and_kill(&sandbox, &[chat(2, "medlar", "b")]);
    assert_eq!(known(&sandbox), ["medlar"]);
    configure(&sandbox, "keep_days = 0\n");
    receive_and_kill(&sandbox, &[chat(3, "damson", "c")]);
    assert!(!is_on_disk("medlar", &sandbox) && !is_on_disk("damson", &sandbox));
}

#[test]
fn past_spool_mb_the_oldest_part_goes_and_the_screen_says_so() {
    let sandbox = Sandbox::new();
    configure(&sandbox, "spool_mb = 1\n");
    let terminal = Terminal::start(&sandbox, LISTEN);
    let port = terminal.port();
    for number in 1..=40 {
        let span = chat(number, &format!("session-{number}"), &"word ".repeat(8000));
        assert_eq!(post_traces(port, traces(&[span])), 200);
    }
    terminal.wait_for("is at its cap");
    kill(terminal);
    let size: u64 = segments(&sandbox).iter().map(|it| it.metadata().unwrap().len()).sum();
    assert!((800_000..1_050_000).contains(&size), "{size}");
    let known = known(&sandbox);
    assert_eq!(known.last().unwrap(), "session-40");
    assert!(known.len() > 15 && known[0] != "session-1", "{known:?}");
}

#[test]
fn without_a_folder_any_number_of_pauses_drops_nothing() {
    let sandbox = Sandbox::new();
    let retention = Retention { age: DAY, bytes: Bodies::DEFAULT_CAP };
    for folder in [None, Some(sandbox.write("file", "").join("journal"))] {
        let bodies = Bodies::new(None, None).with_journal(Journal::new(folder, retention));
        let engine = Engine::new(options(&sandbox).registry, bodies);
        let mut feed = Feed::new("test", engine.inlet(|_| {}));
        let mut script = Script::old();
        for _ in 0..100 {
            feed.allow_split(Duration::ZERO);
            feed.add(script.prompt("go").take().trim());
        }
        let notices = &engine.snapshot().intake.notices;
        assert!(!notices.iter().any(|notice| notice.text.contains("dropped")), "{notices:?}");
    }
}
