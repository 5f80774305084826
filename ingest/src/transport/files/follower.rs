//! Follows files and folders on a thread of its own: when to look, and when to read.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use spanwatch_model::Key;

use super::followed::{Backlog, Followed};
use super::roots::{RootKind, Roots};
use super::watcher::{Event, Watcher};
use crate::api::{Home, Inlet};

// macOS reports no change while the writer keeps the file open, nor do network mounts, so files are
// polled too.
const POLL: Duration = Duration::from_millis(100);
/// Every so many polls take in the recent files, and not only the hot ones.
const POLLS_PER_WIDE_POLL: u64 = 5;
const RESCAN: Duration = Duration::from_secs(2);
/// Rescans wait this many times as long as the last one took, which holds them to 0.1% of a core.
const RESCAN_REST: u32 = 1000;
const LONGEST_REST: Duration = Duration::from_secs(60);
/// A flood of events must not keep files from being read.
const MESSAGES_AT_ONCE: usize = 256;

/// Following ends when this is dropped.
pub struct Follower(Sender<Message>);

enum Message {
    Event(Event),
    Load(Key),
    Stop,
}

impl Follower {
    /// Follows all that is at or under `paths`, and what is new in `homes`.
    pub fn start(paths: Vec<PathBuf>, homes: Vec<Home>, inlet: Inlet) -> Follower {
        Follower::with_backlog(paths, homes, Backlog::Recent, inlet)
    }

    pub fn with_backlog(
        paths: Vec<PathBuf>,
        homes: Vec<Home>,
        backlog: Backlog,
        inlet: Inlet,
    ) -> Follower {
        let (sender, messages) = mpsc::channel();
        let events = sender.clone();
        std::thread::spawn(move || {
            let mut roots = Roots::default();
            for home in homes {
                roots.add(home.folder.clone(), RootKind::Home(home));
            }
            for path in paths {
                roots.add(path, RootKind::Named);
            }
            // The first frame's data comes before the watcher, which takes a while to start.
            let mut followed = Followed::new(roots, backlog, inlet.clone());
            followed.show_local_session();
            followed.rescan();
            followed.step();
            followed.report_status();
            let report = move |event| send(&events, Message::Event(event));
            followed.set_watcher(Watcher::new(report, std::env::home_dir(), &inlet));
            run(followed, &messages);
        });
        Follower(sender)
    }

    /// Reads an attempt that an eval run lists.
    pub fn load(&self, attempt: Key) {
        send(&self.0, Message::Load(attempt));
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        send(&self.0, Message::Stop);
    }
}

fn send(sender: &Sender<Message>, message: Message) {
    // It fails only once following has ended.
    sender.send(message).ok();
}

fn run(mut followed: Followed, messages: &Receiver<Message>) {
    let mut next_poll = Instant::now();
    let mut next_rescan = Instant::now() + RESCAN;
    let mut polls = 0u64;
    loop {
        followed.watch_new_folders();
        followed.report_status();
        let wait = if followed.has_unread() {
            Duration::ZERO
        } else {
            next_poll.saturating_duration_since(Instant::now())
        };
        let first = match messages.recv_timeout(wait) {
            Ok(message) => Some(message),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        for message in first.into_iter().chain(messages.try_iter().take(MESSAGES_AT_ONCE)) {
            match message {
                Message::Event(Event::Changed(paths)) => {
                    for path in paths {
                        followed.changed(&path);
                    }
                }
                Message::Event(Event::Missed) => next_rescan = Instant::now(),
                Message::Load(attempt) => followed.load(attempt),
                Message::Stop => return,
            }
        }
        followed.step();
        let started = Instant::now();
        if started >= next_rescan {
            followed.rescan();
            let rest = (started.elapsed() * RESCAN_REST).clamp(RESCAN, LONGEST_REST);
            next_rescan = Instant::now() + rest;
        } else if started >= next_poll {
            polls += 1;
            if polls.is_multiple_of(POLLS_PER_WIDE_POLL) {
                followed.poll_recent();
            } else {
                followed.poll_hot();
            }
            followed.refresh_results();
            next_poll = started + POLL;
        }
    }
}
