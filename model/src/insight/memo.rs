//! What is worked out about a turn once, on first use. A turn never changes, so nothing here goes
//! stale.

use std::sync::OnceLock;

use super::events::{self, Event};
use super::loops::{self, Loop};
use super::rules::{self, Examined};
use super::time_split::{self, Measured};
use crate::tree::Turn;

#[derive(Debug, Default)]
struct Memo {
    events: OnceLock<Box<[Event]>>,
    loops: OnceLock<Box<[Loop]>>,
    measured: OnceLock<Box<Measured>>,
    examined: OnceLock<Box<Examined>>,
}

impl Turn {
    /// Works out now what its rows will ask for later.
    pub fn prepare(&self) {
        self.measured();
        self.examined();
    }

    /// In order of time.
    pub fn events(&self) -> &[Event] {
        self.memo::<Memo>().events.get_or_init(|| events::in_turn(self).into())
    }

    /// In order of their first call.
    pub fn loops(&self) -> &[Loop] {
        self.memo::<Memo>().loops.get_or_init(|| loops::in_turn(self).into())
    }

    pub(super) fn measured(&self) -> &Measured {
        self.memo::<Memo>().measured.get_or_init(|| Box::new(time_split::measure(self)))
    }

    pub(super) fn examined(&self) -> &Examined {
        self.memo::<Memo>().examined.get_or_init(|| Box::new(rules::examine(self)))
    }
}
