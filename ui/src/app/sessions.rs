//! Which session is on screen, and which have a place in the bar.

use std::sync::Arc;

use spanwatch_model::{Key, Session, State, Time};

use super::App;
use crate::outline::Spot;
use crate::panes::Pane;
use crate::panes::header::MOST_TABS;
use crate::search::Search;

/// Ended sessions fill the bar only up to this many tabs.
const FEW_TABS: usize = 3;

pub struct Choice {
    /// Once the user has picked a session or moved the cursor, the screen stays with it.
    pinned: bool,
    /// A session that was asked for and has not loaded yet, and the node to show in it.
    awaited: Option<(Key, Option<Key>)>,
    /// Whatever is heard after this is news, and not history.
    started: Time,
}

impl Choice {
    pub fn new(started: Time) -> Choice {
        Choice { pinned: false, awaited: None, started }
    }

    pub fn pin(&mut self) {
        self.pinned = true;
    }
}

impl App {
    /// Brings the session on screen up to date, or replaces it with a newer one.
    pub(super) fn choose_session(&mut self) {
        let snapshot = self.scene.snapshot.clone();
        let current =
            self.scene.session.as_ref().and_then(|session| snapshot.session(session.key()));
        self.scene.session = current.cloned();
        if let Some((session, node)) =
            self.choice.awaited.filter(|(session, _)| snapshot.session(*session).is_some())
        {
            return self.show(session, node);
        }
        let is_busy =
            |session: &Arc<Session>| matches!(session.state, State::Working | State::Waiting);
        let is_local = |session: &Session| {
            session
                .about
                .cwd
                .get()
                .zip(self.scene.settings.cwd.as_deref())
                .is_none_or(|(its, ours)| its == ours)
        };
        let rank = |session: &&Arc<Session>| {
            let is_news = session.heard > Some(self.choice.started);
            (session.is_conversation(), is_news, is_news || is_local(session), session.heard)
        };
        let stays = current.is_some_and(|current| {
            self.choice.pinned
                || (is_busy(current) && current.is_conversation() && rank(&current).2)
        });
        // An eval's attempts are read for a look at their verdicts, which is no reason to show
        // them.
        let candidates = snapshot.sessions.iter().filter(|session| session.about.eval.is_none());
        if let Some(newest) = candidates.max_by_key(rank).filter(|_| !stays && !self.is_browsing())
        {
            self.switch_to(newest.clone());
        }
    }

    /// Shows a session at the user's wish, now or once it has loaded.
    pub(super) fn show(&mut self, key: Key, node: Option<Key>) {
        self.choice.pin();
        let Some(session) = self.scene.snapshot.session(key).cloned() else {
            self.choice.awaited = Some((key, node));
            return;
        };
        self.choice.awaited = None;
        self.switch_to(session);
        let Some(shown) = self.scene.shown().cloned() else { return };
        if let Some(spot) =
            node.and_then(|node| Spot::search(&shown, node, (0..shown.turns.len()).rev()))
        {
            self.outline.reveal(&shown, spot, self.panes.tree.height(), self.scene.now());
        }
    }

    fn switch_to(&mut self, session: Arc<Session>) {
        if self.is_shown(&session) {
            return;
        }
        self.scene.host.showing(session.key());
        let outline = std::mem::replace(
            &mut self.outline,
            self.outlines.remove(&session.key()).unwrap_or_default(),
        );
        if let Some(previous) =
            self.scene.session.replace(session).filter(|_| !outline.is_following())
        {
            self.outlines.insert(previous.key(), outline);
        }
        (self.player, self.scene.rewound, self.search) = (None, None, Search::default());
        if self.panes.focus == Pane::Verdict {
            self.panes.focus = Pane::Tree;
        }
    }

    /// The most urgent sessions, in the order in which they were first seen, so that their numbers
    /// hold still.
    pub(super) fn tabs(&self) -> Vec<&Arc<Session>> {
        let mut tabs: Vec<(usize, &Arc<Session>)> =
            self.scene.snapshot.sessions.iter().enumerate().collect();
        tabs.retain(|(_, session)| {
            !self.is_browsing() && (session.about.eval.is_none() || self.is_shown(session))
        });
        tabs.sort_by_key(|(_, session)| {
            (!self.is_shown(session), session.state, std::cmp::Reverse(session.heard))
        });
        let alive = tabs
            .iter()
            .filter(|(_, session)| session.state != State::Ended || self.is_shown(session))
            .count();
        tabs.truncate(alive.clamp(FEW_TABS, MOST_TABS));
        tabs.sort_by_key(|(position, _)| *position);
        tabs.into_iter().map(|(_, session)| session).collect()
    }
}
