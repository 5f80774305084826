//! Which session is on screen, and which have a tab in the bar.

use std::sync::Arc;

use spanwatch_model::query::{Bookmark, find_node};
use spanwatch_model::{Key, Session, State, Time};

use super::App;
use super::preloading::load_around;
use super::state::Choice;
use crate::job::Job;
use crate::panes::Pane;

/// The result is None if the session has no such node.
pub type NodeSearch = Job<Key, Option<Bookmark>>;

/// A session's claim to the screen. The greatest wins, and earlier fields count for more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_conversation: bool,
    is_news: bool,
    /// It is news, or it ran in the folder that the viewer was started in.
    is_relevant: bool,
    heard: Option<Time>,
}

impl App {
    /// Brings the session on screen and the tabs up to date.
    pub(super) fn choose_session(&mut self) {
        let snapshot = &self.data.snapshot;
        let current = self.data.session.as_ref().and_then(|old| snapshot.session(old.key()));
        self.data.session = current.cloned();
        if let Choice::Awaited { session, node } = self.choice
            && snapshot.session(session).is_some()
        {
            return self.show(session, node);
        }
        self.follow_news();
        self.update_tabs();
    }

    /// Replaces the session on screen with one that has a better claim to it.
    fn follow_news(&mut self) {
        let (snapshot, current) = (&self.data.snapshot, self.data.session.as_ref());
        if self.mode.is_browsing() || current.is_some_and(|current| self.keeps_screen(current)) {
            return;
        }
        // Plain spans are shown unasked only where files were opened for them.
        let shows_noise = snapshot.intake.listening.is_empty();
        let candidates = snapshot.sessions.iter().filter(|session| {
            // An eval's attempts are read for a look at their verdicts, which is no reason to show
            // them.
            session.about.eval.is_none() && (shows_noise || session.is_conversation())
        });
        if let Some(best) = candidates.max_by_key(|session| self.rank(session)) {
            self.switch_to(best.clone());
        }
    }

    fn keeps_screen(&self, session: &Session) -> bool {
        if self.choice != Choice::Automatic {
            return true;
        }
        let rank = self.rank(session);
        let is_busy = matches!(session.state, State::Working | State::Waiting);
        is_busy && rank.is_conversation && rank.is_relevant
    }

    fn rank(&self, session: &Session) -> Rank {
        let is_news = session.heard > Some(self.data.launched);
        let is_local = match (session.about.cwd.get(), &self.data.settings.cwd) {
            (Some(its), Some(ours)) => its == ours,
            _ => true,
        };
        Rank {
            is_conversation: session.is_conversation(),
            is_news,
            is_relevant: is_news || is_local,
            heard: session.heard,
        }
    }

    /// Shows a session at the user's wish, now or once it has loaded.
    pub(super) fn show(&mut self, key: Key, node: Option<Key>) {
        let Some(session) = self.data.snapshot.session(key).cloned() else {
            self.choice = Choice::Awaited { session: key, node };
            return;
        };
        self.choice = Choice::Pinned;
        if node.is_none() {
            self.put_oldest_of_session_on_card(&session);
        }
        self.switch_to(session);
        self.update_tabs();
        if let (Some(shown), Some(node)) = (self.data.shown().cloned(), node) {
            // It may lie in any turn, and most are on the shelf.
            self.node_search.request(node, &self.data.host, move |progress| {
                let place = find_node(&shown, node);
                if let Some(place) = place {
                    load_around(&shown, place.turn);
                }
                progress.publish(place.map(|place| Bookmark::at(place, &shown)));
            });
        }
    }

    pub(super) fn go_to_found_node(&mut self) {
        let Some(found) = self.node_search.take() else { return };
        // The same request can then be made again.
        self.node_search.cancel();
        if let Some(place) = found.zip(self.data.shown()).and_then(|(node, shown)| node.find(shown))
        {
            self.reveal(place);
        }
    }

    /// Shows a node of a session that has loaded. Unlike a key, a bookmark says where to look, and
    /// which part of a turn is meant.
    pub(super) fn show_node(&mut self, key: Key, node: Bookmark) {
        let Some(session) = self.data.snapshot.session(key).cloned() else { return };
        self.choice = Choice::Pinned;
        self.switch_to(session);
        self.update_tabs();
        if let Some(place) = self.data.shown().and_then(|shown| node.find(shown)) {
            self.reveal(place);
        }
    }

    pub(super) fn switch_to_tab(&mut self, index: usize) {
        let tabs = &self.data.tabs;
        let numbered = tabs.shown().iter().find(|session| tabs.number(session) == Some(index + 1));
        if let Some(session) = numbered {
            self.show(session.key(), None);
        }
    }

    /// The screen follows an agent into its next session, as after `/clear`.
    fn update_tabs(&mut self) {
        let data = &mut self.data;
        let before = data.tabs.numbers();
        let on_screen = data.session.as_ref().map(|session| session.key());
        let successor = data.tabs.update(&data.snapshot, on_screen, data.real_now);
        if data.tabs.numbers() != before {
            data.host.keep_numbers(data.tabs.numbers());
        }
        if let Some(next) = successor.and_then(|key| data.snapshot.session(key)).cloned()
            && self.outline.is_following()
            && self.player.is_none()
        {
            self.switch_to(next);
            self.update_tabs();
        }
    }

    fn switch_to(&mut self, session: Arc<Session>) {
        if self.data.is_on_screen(&session) {
            return;
        }
        self.data.host.showing(session.key());
        let outline = self.outlines.remove(&session.key()).unwrap_or_default();
        let previous_outline = std::mem::replace(&mut self.outline, outline);
        if let Some(previous) = self.data.session.replace(session)
            && !previous_outline.is_following()
        {
            self.outlines.insert(previous.key(), previous_outline);
        }
        self.player = None;
        self.data.rewound = None;
        self.search.end();
        self.problem_search.cancel();
        self.node_search.cancel();
        if self.panes.focus == Pane::Verdict {
            self.panes.focus = Pane::Tree;
        }
    }
}
