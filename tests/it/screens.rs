//! Golden screens, drawn in this process with a fixed clock. Background work runs at once.

use std::cell::Cell;
use std::net::SocketAddr;
use std::sync::Arc;

use crossterm::event::{Event, KeyCode};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use spanwatch_ingest::api::tools;
use spanwatch_ingest::registry::REGISTRY;
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::insight::Archived;
use spanwatch_model::permissions::{Extent, Log};
use spanwatch_model::request::RequestReader;
use spanwatch_model::tool_input::ToolInput;
use spanwatch_model::{
    Batch, BodyStore, Intake, Key, Session, Snapshot, Time, ToolClass, Watched, World,
};
use spanwatch_report::search::{Hit, Query};
use spanwatch_report::text;
use spanwatch_store::permissions;
use spanwatch_ui::{App, Archive, Host, Settings, Theme};

use crate::fixtures;
use crate::fixtures::much_later;
use crate::sandbox::Sandbox;
use crate::script::Script;

thread_local! {
    /// Whether what runs now would be off the drawing thread.
    pub static IS_IN_JOB: Cell<bool> = const { Cell::new(false) };
    /// How many have been started.
    pub static JOBS: Cell<usize> = const { Cell::new(0) };
}

pub struct Stage {
    pub app: App,
    pub now: Time,
}

struct Immediate(Arc<Bodies>);

impl Host for Immediate {
    fn bodies(&self) -> &dyn BodyStore {
        &*self.0
    }

    fn requests(&self) -> &dyn RequestReader {
        &*self.0
    }

    fn input_parser(&self) -> fn(Option<ToolClass>, &str) -> ToolInput {
        tools::parse
    }

    fn variables(&self, address: SocketAddr) -> Vec<(String, String)> {
        REGISTRY.variables(address)
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) {
        JOBS.set(JOBS.get() + 1);
        let was_in_job = IS_IN_JOB.replace(true);
        work();
        IS_IN_JOB.set(was_in_job);
    }

    fn wake(&self) {}

    fn archive(&self, _: &(dyn Fn(usize) + Sync)) -> Box<dyn Archive> {
        Box::new(NoHistory)
    }

    fn resume_command(&self, agent: &str, id: &str, cwd: Option<&str>) -> Option<String> {
        REGISTRY.resume_command(agent, id, cwd)
    }

    fn permission_logs(&self, open: &Snapshot, extent: Extent, now: Time) -> Vec<Log> {
        let sessions = open.sessions.iter();
        sessions
            .map(|session| permissions::log(session, &*self.0, &REGISTRY, extent, now))
            .collect()
    }
}

struct NoHistory;

impl Archive for NoHistory {
    fn sessions(&self) -> &[Archived] {
        &[]
    }

    fn project_of(&self, cwd: &str) -> String {
        cwd.to_owned()
    }

    fn search(&self, _: Vec<&Archived>, _: &Query) -> Vec<(Key, Vec<Hit>)> {
        Vec::new()
    }

    fn visit(&self, _: &Archived, _: &(dyn Fn(&Session, &dyn BodyStore) + Sync)) {}
}

pub fn snapshot_of(batch: Batch, now: Time) -> Snapshot {
    let mut world = World::default();
    world.add(batch, None);
    Snapshot { sessions: world.sessions(now), ..Snapshot::default() }
}

impl Stage {
    pub fn new(snapshot: Snapshot, bodies: Arc<Bodies>, now: Time) -> Stage {
        let theme = Theme::default().patched(include_str!("../../themes/default.toml")).unwrap();
        let settings = Settings {
            theme,
            keymap: Default::default(),
            zone: jiff::tz::TimeZone::UTC,
            colour: true,
            ascii: false,
            mouse: true,
            cwd: None,
            home: Some("/home/dev".to_owned()),
        };
        let mut app = App::new(settings, Arc::new(Immediate(bodies)), now);
        app.update(snapshot, now);
        Stage { app, now }
    }

    /// Paths are under `fixtures/`.
    pub fn of(paths: &[&str]) -> Stage {
        let (batch, bodies) = fixtures::observe_paths(
            &paths.iter().map(|path| fixtures::path(path)).collect::<Vec<_>>(),
        );
        Stage::new(snapshot_of(batch, much_later()), bodies, much_later())
    }

    /// Adds the script's new lines to its file in the sandbox, and reads all of that.
    pub fn of_script(script: &mut Script, sandbox: &Sandbox) -> Stage {
        let (batch, bodies) = fixtures::observe_paths(&[script.save_in(sandbox)]);
        Stage::new(snapshot_of(batch, much_later()), bodies, much_later())
    }

    /// One key for each character. A frame is drawn before each, as it would be.
    pub fn press(&mut self, keys: &str) -> &mut Stage {
        for key in keys.chars() {
            self.screen(140, 40);
            let code = match key {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                key => KeyCode::Char(key),
            };
            self.app.handle(Event::Key(code.into()), self.now);
        }
        self
    }

    pub fn screen(&mut self, width: u16, height: u16) -> String {
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
        self.app.draw(buffer.area, &mut buffer, self.now);
        let mut screen = String::new();
        for row in buffer.content.chunks(width.into()) {
            let mut line = String::new();
            let mut x = 0;
            while let Some(cell) = row.get(x) {
                line += cell.symbol();
                x += if cell.symbol().len() == 1 { 1 } else { text::width(cell.symbol()).max(1) };
            }
            screen += &format!("{}\n", line.trim_end());
        }
        screen
    }
}

fn both_channels(scenario: &str) -> Stage {
    Stage::of(&[
        &format!("claude-code/{scenario}/home"),
        &format!("claude-code/{scenario}/otlp.spanwatch.gz"),
    ])
}

#[test]
fn main_screen_at_three_sizes() {
    let mut stage = both_channels("subagent-background");
    stage.press("gjjljjl");
    for (width, height) in [(160, 36), (100, 30), (60, 20)] {
        insta::assert_snapshot!(format!("main-{width}x{height}"), stage.screen(width, height));
    }
}

#[test]
fn a_pending_prompt_in_the_player() {
    let mut stage = both_channels("interactive-permission");
    stage.app.replay();
    stage.screen(140, 30);
    stage.now = stage.now + std::time::Duration::from_secs(3);
    insta::assert_snapshot!(stage.screen(140, 30));
}

#[test]
fn one_key_finds_the_failed_call_and_its_input() {
    insta::assert_snapshot!(both_channels("content-all").press("e").screen(140, 36));
}

#[test]
fn an_edit_is_a_diff() {
    insta::assert_snapshot!(
        both_channels("content-all").press("/has been updated\n\n").screen(80, 24)
    );
}

#[test]
fn withheld_content_says_why_in_place() {
    insta::assert_snapshot!(
        Stage::of(&["claude-code/kill-9/otlp.spanwatch.gz"]).press("gj").screen(140, 36)
    );
}

#[test]
fn pages() {
    let redacted = || Stage::of(&["claude-code/interactive-permission/otlp.spanwatch.gz"]);
    insta::assert_snapshot!("doctor", redacted().press("d").screen(110, 44));
    insta::assert_snapshot!("help", redacted().press("?").screen(100, 30));
    insta::assert_snapshot!("help-over-a-page", redacted().press("t?").screen(100, 14));
    insta::assert_snapshot!("raw", redacted().press("gjr").screen(80, 20));
    insta::assert_snapshot!("events", both_channels("hook-answers").press("\t").screen(70, 24));
    insta::assert_snapshot!(
        "filter",
        both_channels("tool-failures").press("fstatus:failed\n").screen(100, 16)
    );
}

#[test]
fn all_the_keys_fit_a_screen_of_100_by_30_with_no_word_cut() {
    let screen = both_channels("content-all").press("?\t").screen(100, 30);
    assert!(
        !screen.contains("scroll") && !screen.lines().skip(2).any(|row| row.contains('…')),
        "{screen}"
    );
    assert!(screen.contains("Breakpoints") && screen.contains("Symbols"), "{screen}");
}

#[test]
fn the_empty_screen_says_where_it_listens_and_looks() {
    let watched = vec![Watched { path: "/home/dev/.claude/projects".into(), exists: false }];
    let intake = Intake {
        listening: vec!["127.0.0.1:4318".into(), "127.0.0.1:4317".into()],
        watched,
        ..Intake::default()
    };
    let snapshot = Snapshot { intake: Arc::new(intake), ..Snapshot::default() };
    insta::assert_snapshot!(
        Stage::new(snapshot, Arc::new(Bodies::new(None, None)), much_later()).screen(100, 24)
    );
}

#[test]
fn a_bad_regex_is_explained_in_the_search_line() {
    let screen = both_channels("content-all").press("/a(").screen(100, 20);
    assert!(screen.lines().last().unwrap().contains("unclosed group"), "{screen}");
}

#[test]
fn the_filter_line_reads_times_and_explains_a_bad_one() {
    let slow = both_channels("content-all").press("f>1h30m\n").screen(100, 20);
    assert!(slow.contains("Nothing matches the filter."), "{slow}");
    let bad = both_channels("content-all").press("f>soon\n").screen(100, 20);
    assert!(bad.lines().last().unwrap().contains("write a time like"), "{bad}");
}

#[test]
fn the_cursor_holds_its_row_while_data_arrives() {
    let (batch, bodies) =
        fixtures::observe_paths(&[fixtures::path("claude-code/hook-answers/home")]);
    let mut stage = Stage::new(
        snapshot_of(batch[..batch.len() / 2].to_vec(), much_later()),
        bodies,
        much_later(),
    );
    let row_of_first_call = |stage: &mut Stage| {
        stage.screen(100, 12).lines().position(|line| line.contains("touch one"))
    };
    let before = row_of_first_call(stage.press("gjj"));
    let (spans, _) =
        fixtures::observe_paths(&[fixtures::path("claude-code/hook-answers/otlp.spanwatch.gz")]);
    stage.app.update(snapshot_of([batch, spans].concat(), much_later()), much_later());
    assert!(before.is_some());
    assert_eq!(row_of_first_call(&mut stage), before);
}

#[test]
fn notices_that_come_together_are_shown_one_after_the_other() {
    let mut stage = Stage::of(&[]);
    let mut intake = Intake::default();
    intake.notify("The port is taken.".to_owned(), stage.now);
    intake.notify("What arrives is kept.".to_owned(), stage.now);
    stage.app.update(Snapshot { intake: Arc::new(intake), ..Snapshot::default() }, stage.now);
    assert!(stage.screen(80, 24).ends_with("The port is taken.\n"));
    assert!(stage.press("j").screen(80, 24).ends_with("What arrives is kept.\n"));
}
