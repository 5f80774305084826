//! What frames are drawn from.

use std::sync::Arc;

use spanwatch_model::control::Control;
use spanwatch_model::insight::Place;
use spanwatch_model::{Session, Snapshot, Time};

use crate::document::Subject;
use crate::repeats::Repeats;
use crate::tabs::Tabs;
use crate::{Context, Host, Settings};

/// It is apart from the rest of the app, so that a [`Context`] can borrow it while panes change.
pub struct Data {
    pub settings: Settings,
    pub host: Arc<dyn Host>,
    pub snapshot: Snapshot,
    pub control: Control,
    /// The session on screen, whole.
    pub session: Option<Arc<Session>>,
    pub rewound: Option<Rewound>,
    /// What the player shows stands for a live run, so its waits look as live ones do.
    pub is_demo: bool,
    pub real_now: Time,
    /// Whatever is heard after this is news, and not history.
    pub launched: Time,
    pub tabs: Tabs,
    pub repeats: Repeats,
}

/// A session as it was at the player's position.
pub struct Rewound {
    session: Arc<Session>,
    at: Time,
    /// What it was made from.
    whole: Arc<Session>,
}

impl Data {
    pub fn new(settings: Settings, host: Arc<dyn Host>, now: Time) -> Data {
        Data {
            settings,
            launched: now,
            tabs: Tabs::new(host.kept_numbers(), now),
            host,
            snapshot: Snapshot::default(),
            control: Control::default(),
            session: None,
            rewound: None,
            is_demo: false,
            real_now: now,
            repeats: Repeats::default(),
        }
    }

    /// The session on screen, as it is to be drawn.
    pub fn shown(&self) -> Option<&Arc<Session>> {
        match &self.rewound {
            Some(rewound) => Some(&rewound.session),
            None => self.session.as_ref(),
        }
    }

    /// The moment at which it is drawn.
    pub fn now(&self) -> Time {
        self.rewound.as_ref().map_or(self.real_now, |rewound| rewound.at)
    }

    pub fn is_on_screen(&self, session: &Arc<Session>) -> bool {
        self.session.as_ref().is_some_and(|own| Arc::ptr_eq(own, session))
    }

    /// Whether the session on screen is an eval's attempt.
    pub fn shows_attempt(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.about.eval.is_some())
    }

    pub fn rewind(&mut self, whole: &Arc<Session>, at: Time) {
        let is_current = |known: &Rewound| known.at == at && Arc::ptr_eq(&known.whole, whole);
        if !self.rewound.as_ref().is_some_and(is_current) {
            let session = Arc::new(whole.at(at));
            self.rewound = Some(Rewound { session, at, whole: whole.clone() });
        }
    }

    pub fn count_repeats(&mut self) {
        self.repeats.update(&self.snapshot, &self.host, self.real_now, &self.settings.zone);
    }

    /// A node of the session on screen, in a form that a job can take to another thread.
    pub fn subject(&self, place: Place) -> Option<Subject> {
        let session = self.shown()?.clone();
        Some(Subject { turn: session.turns[place.turn].clone(), index: place.node, session })
    }

    pub fn context(&self) -> Context<'_> {
        Context {
            snapshot: &self.snapshot,
            control: &self.control,
            session: self.shown(),
            now: self.now(),
            real_now: self.real_now,
            is_rewound: self.rewound.is_some() && !self.is_demo,
            launched: self.launched,
            tabs: &self.tabs,
            settings: &self.settings,
            theme: &self.settings.theme,
            repeats: &self.repeats,
            host: &self.host,
        }
    }
}
