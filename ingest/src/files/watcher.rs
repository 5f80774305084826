//! Change events. They only mean "look now": polling finds whatever they miss.

use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use rustc_hash::FxHashSet;

use super::follower::Message;
use crate::Inlet;

/// Watches are shared with the user's editor and agents, and Linux may allow as few as 8,192.
const MOST_WATCHES: usize = 1024;

pub struct Watcher {
    inner: Option<RecommendedWatcher>,
    watched: FxHashSet<PathBuf>,
}

impl Watcher {
    pub fn new(messages: Sender<Message>, inlet: &Inlet) -> Watcher {
        let handler = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => drop(messages.send(Message::Changed(event.paths))),
            _ => drop(messages.send(Message::Rescan)),
        };
        // By default our own reads are events too, which would be a loop.
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let inner = RecommendedWatcher::new(handler, config).map_err(|error| inlet.notify(polling_only(&error))).ok();
        Watcher { inner, watched: FxHashSet::default() }
    }

    /// Returns whether the watch is new.
    pub fn watch(&mut self, folder: &Path, inlet: &Inlet) -> bool {
        let has_room = self.watched.len() < MOST_WATCHES && !self.watched.contains(folder);
        let Some(inner) = self.inner.as_mut().filter(|_| has_room) else { return false };
        match inner.watch(folder, RecursiveMode::NonRecursive) {
            Ok(()) => return self.watched.insert(folder.to_owned()),
            Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                inlet.notify(polling_only(&error));
                self.inner = None;
            }
            Err(_) => {}
        }
        false
    }

    /// A folder that was removed or replaced has lost its watch.
    pub fn forget(&mut self, folder: &Path) {
        self.watched.remove(folder);
    }
}

fn polling_only(error: &notify::Error) -> String {
    format!("Files are polled, so changes show a little later. Their events are not available: {error}")
}
