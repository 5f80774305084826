//! The screen's state. Snapshots and input come in, and frames and commands go out.

mod actions;
mod answering;
mod evals;
mod frame;
mod input;
mod mouse;
mod sessions;
mod typing;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use ratatui::layout::Rect;
use spanwatch_model::control::Control;
use spanwatch_model::{Key, Session, Snapshot, Time};

use crate::document::{DocumentView, Subject};
use crate::field::TextField;
use crate::outline::Outline;
use crate::pages::Page;
use crate::pages::output::Output;
use crate::panes::Pane;
use crate::panes::detail::DetailPane;
use crate::panes::events::EventsPane;
use crate::panes::prompts::PromptsPane;
use crate::panes::scrub::ScrubBar;
use crate::panes::tree::TreePane;
use crate::panes::verdict::VerdictPane;
use crate::player::Player;
use crate::search::Search;
use crate::{Command, Context, Host, Settings};

const MESSAGE_TIME: Duration = Duration::from_secs(6);
const PLAYING_FRAME: Duration = Duration::from_millis(50);

pub struct App {
    scene: Scene,
    choice: sessions::Choice,
    evals: evals::Evals,
    player: Option<Player>,
    /// Whether to play the session from its start as soon as it has loaded.
    wants_replay: bool,
    outline: Outline,
    /// The cursors and folds of the sessions that are not on screen.
    outlines: HashMap<Key, Outline>,
    search: Search,
    panes: Panes,
    pages: Vec<Box<dyn Page>>,
    answering: answering::Answering,
    typing: typing::Typing,
    output: Option<Output>,
    question: Option<Question>,
    message: Option<Message>,
    commands: Vec<Command>,
}

/// What frames are drawn from. It is apart from the rest so that a [`Context`] can borrow it alone.
struct Scene {
    settings: Settings,
    host: Arc<dyn Host>,
    snapshot: Snapshot,
    control: Control,
    /// The session on screen, whole.
    session: Option<Arc<Session>>,
    /// That session at the player's position, and the session that this was made from.
    rewound: Option<(Arc<Session>, Time, Arc<Session>)>,
    real_now: Time,
}

struct Panes {
    focus: Pane,
    zoomed: bool,
    /// The tree's share of the width, and the events' of the height, in percent.
    split: (u16, u16),
    tree: TreePane,
    events: EventsPane,
    detail: DetailPane,
    verdict: VerdictPane,
    prompts: PromptsPane,
    scrub: ScrubBar,
    welcome: DocumentView,
    /// Where the last frame put things, for the mouse.
    areas: Vec<(Pane, Rect)>,
    tabs: Vec<(u16, Key)>,
    dragging: bool,
}

/// What the footer is asking. It owns the keyboard meanwhile.
enum Question {
    Search { field: TextField, error: Option<String> },
    Filter { field: TextField, error: Option<String> },
    Breakpoint(TextField),
    SaveBeforeQuitting,
}

struct Message {
    text: String,
    is_warning: bool,
    until: Time,
}

impl App {
    pub fn new(settings: Settings, host: Arc<dyn Host>, now: Time) -> App {
        let (tree, events, detail, prompts, scrub, welcome, areas, tabs) = Default::default();
        let (focus, split) = (Pane::Tree, (58, 40));
        App {
            scene: Scene {
                settings,
                host,
                snapshot: Snapshot::default(),
                control: Control::default(),
                session: None,
                rewound: None,
                real_now: now,
            },
            choice: sessions::Choice::new(now),
            evals: evals::Evals::default(),
            player: None,
            wants_replay: false,
            outline: Outline::default(),
            outlines: HashMap::new(),
            search: Search::default(),
            panes: Panes {
                focus,
                zoomed: false,
                split,
                tree,
                events,
                detail,
                verdict: VerdictPane::default(),
                prompts,
                scrub,
                welcome,
                areas,
                tabs,
                dragging: false,
            },
            pages: Vec::new(),
            answering: Default::default(),
            typing: Default::default(),
            output: None,
            question: None,
            message: None,
            commands: Vec::new(),
        }
    }

    /// Plays the session on screen from its start, once there is one and it has loaded.
    pub fn replay(&mut self) {
        self.wants_replay = true;
    }

    /// Adds a pane for what a command prints.
    pub fn show_output(&mut self, command: &str) -> Output {
        self.output.insert(Output::new(command, self.scene.host.clone())).clone()
    }

    pub fn open_page(&mut self, page: Box<dyn Page>) {
        self.pages.push(page);
    }

    pub fn update(&mut self, snapshot: Snapshot, now: Time) {
        let (before, after) =
            (self.scene.snapshot.intake.notices.last(), snapshot.intake.notices.last());
        let news = after.filter(|_| after != before).map(|notice| notice.text.clone());
        (self.scene.snapshot, self.scene.real_now) = (snapshot, now);
        news.into_iter().for_each(|text| self.warn(text));
        self.notice_results();
        self.open_awaited_comparison();
        self.choose_session();
        self.tick(now);
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.scene.snapshot
    }

    /// What the user has asked for since the last call.
    pub fn take_commands(&mut self) -> Vec<Command> {
        std::mem::take(&mut self.commands)
    }

    /// The session on screen, and the moment at which it is shown.
    pub fn shown(&self) -> Option<(Arc<Session>, Time)> {
        Some((self.scene.shown()?.clone(), self.scene.now()))
    }

    pub fn tell(&mut self, text: impl Into<String>) {
        self.message = Some(Message {
            text: text.into(),
            is_warning: false,
            until: self.scene.real_now + MESSAGE_TIME,
        });
    }

    pub fn warn(&mut self, text: impl Into<String>) {
        self.message = Some(Message {
            text: text.into(),
            is_warning: true,
            until: self.scene.real_now + 2 * MESSAGE_TIME,
        });
    }

    /// How long until the frame changes by itself. None for a screen that is at rest.
    pub fn next_change(&self) -> Option<Duration> {
        let now = self.scene.real_now;
        let has_clocks = |session: &Arc<Session>| {
            session.has_open_nodes()
                && (self.is_shown(session) || session.state == spanwatch_model::State::Waiting)
        };
        let clocks = match &self.player {
            Some(player) => player.is_playing().then_some(PLAYING_FRAME),
            None => self
                .scene
                .snapshot
                .sessions
                .iter()
                .any(has_clocks)
                .then(|| Duration::from_millis(1000 - now.millis() as u64 % 1000)),
        };
        let arming = self.answering.card.as_ref().and_then(|card| card.until_armed(now));
        let message = self.message.as_ref().map(|message| message.until.since(now));
        [clocks, arming, message, self.typing.until_held_key_acts(now)].into_iter().flatten().min()
    }

    fn is_shown(&self, session: &Arc<Session>) -> bool {
        self.scene.session.as_ref().is_some_and(|shown| Arc::ptr_eq(shown, session))
    }

    /// Moves the clocks on, and rewinds the session to the player's position.
    fn tick(&mut self, now: Time) {
        self.scene.real_now = now;
        self.message = self.message.take().filter(|message| now < message.until);
        self.start_awaited_attempt();
        let Some(session) = self.scene.session.clone() else { return };
        if let Some(start) = session
            .start()
            .filter(|_| self.wants_replay && self.scene.snapshot.intake.loading.is_none())
        {
            self.wants_replay = false;
            self.choice.pin();
            self.player.insert(Player::paused_at(start)).toggle(&session, now);
        }
        let caught_up = self.player.as_mut().is_some_and(|player| !player.advance(&session, now));
        if caught_up && session.state != spanwatch_model::State::Ended {
            self.player = None;
        }
        let known = self.scene.rewound.take();
        self.scene.rewound = self.player.as_ref().map(|player| {
            let is_current = |(_, at, whole): &(_, Time, Arc<Session>)| {
                *at == player.position && Arc::ptr_eq(whole, &session)
            };
            known.filter(is_current).unwrap_or_else(|| {
                (Arc::new(session.at(player.position)), player.position, session.clone())
            })
        });
    }

    fn subject(&mut self) -> Option<Subject> {
        let session = self.scene.shown()?.clone();
        let spot = self.outline.selected(&session, self.scene.now())?;
        Some(Subject { turn: session.turns[spot.turn].clone(), index: spot.node, session })
    }
}

impl Scene {
    /// The session on screen, as it is to be drawn.
    fn shown(&self) -> Option<&Arc<Session>> {
        self.rewound.as_ref().map(|(rewound, ..)| rewound).or(self.session.as_ref())
    }

    fn now(&self) -> Time {
        self.rewound.as_ref().map_or(self.real_now, |(_, at, _)| *at)
    }

    fn context(&self) -> Context<'_> {
        let Scene { snapshot, settings, host, .. } = self;
        Context {
            snapshot,
            control: &self.control,
            session: self.shown(),
            now: self.now(),
            settings,
            theme: &settings.theme,
            host,
        }
    }
}
