//! Brings a session into memory from its files, on a thread that nobody waits for.

mod directory;
mod origins;

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use spanwatch_ingest::api::{Delivery, Inlet};
use spanwatch_ingest::storage::{is_unnamed, lock};
use spanwatch_ingest::transport::files::{
    Backlog, Follower, Order, Version, list_files, read_counted,
};
use spanwatch_model::insight::Whereabouts;
use spanwatch_model::{Key, Time};

pub use self::directory::{Absence, Directory};
pub use self::origins::Origins;
use crate::options::Options;

/// Fewer bytes than this load too fast for a progress figure.
const WORTH_PROGRESS: u64 = 1 << 20;

#[derive(Clone)]
pub struct Recall {
    inlet: Inlet,
    under_way: Arc<Mutex<UnderWay>>,
}

#[derive(Default)]
struct UnderWay {
    started: u64,
    /// By the number of each.
    recalls: FxHashMap<u64, Progress>,
}

struct Progress {
    addresses: Arc<[Key]>,
    bytes_read: u64,
    bytes_in_all: u64,
}

impl Recall {
    pub fn new(inlet: Inlet) -> Recall {
        Recall { inlet, under_way: Arc::default() }
    }

    pub fn start(&self, whereabouts: Whereabouts) {
        let mut under_way = lock(&self.under_way);
        under_way.started += 1;
        let number = under_way.started;
        let addresses = whereabouts.addresses.clone();
        under_way.recalls.insert(number, Progress { addresses, bytes_read: 0, bytes_in_all: 0 });
        drop(under_way);

        let Recall { inlet, under_way } = self.clone();
        std::thread::spawn(move || {
            read(&whereabouts, Order::EndFirst, &inlet, |read, all| {
                if let Some(progress) = lock(&under_way).recalls.get_mut(&number) {
                    progress.bytes_read = read;
                    progress.bytes_in_all = all;
                }
            });
            lock(&under_way).recalls.remove(&number);
            inlet.wake();
        });
    }

    pub fn is_busy(&self) -> bool {
        !lock(&self.under_way).recalls.is_empty()
    }

    /// Whether what is observed of an address is being read just now.
    pub fn is_reading(&self, address: Key) -> bool {
        let under_way = lock(&self.under_way);
        under_way.recalls.values().any(|recall| recall.addresses.binary_search(&address).is_ok())
    }

    /// Bytes read and bytes in all, if it is worth showing.
    pub fn progress(&self) -> Option<(u64, u64)> {
        let under_way = lock(&self.under_way);
        let large = under_way.recalls.values().find(|it| it.bytes_in_all > WORTH_PROGRESS)?;
        Some((large.bytes_read, large.bytes_in_all))
    }
}

/// Follows one session, and leaves out all others. It can go on in any file that is written after
/// its whereabouts were `found`: a new segment, a subagent's file, or the status of a resume.
pub fn follow_session(
    whereabouts: &Whereabouts,
    found: Time,
    options: &Options,
    inlet: &Inlet,
) -> Follower {
    let whole = inlet.clone();
    // On the follower's thread, so that joins that come quickly share one reading.
    let read_again = move |missed: &Whereabouts| read(missed, Order::StartFirst, &whole, |_, _| {});
    let inlet = inlet.only_with_later_parts(whereabouts, read_again);
    let files = whereabouts.files.iter().map(|file| file.to_path_buf()).collect();
    Follower::with_backlog(files, options.homes_to_follow(), Backlog::WrittenSince(found), inlet)
}

/// Reads the newest file first, and then those that the readers ask for. What was skipped in them
/// has often been counted before, so each count is delivered as a total.
pub fn read(
    whereabouts: &Whereabouts,
    order: Order,
    inlet: &Inlet,
    mut progress: impl FnMut(u64, u64),
) {
    let unnamed = inlet.bodies.own_segments();
    let mut files = Vec::new();
    for path in &whereabouts.files {
        // A descriptor that was closed may be in other use by now.
        if (!is_unnamed(path) || unnamed.contains(path))
            && let Some(version) = Version::of(path)
        {
            files.push((version.modified, version.len, path.to_path_buf()));
        }
    }
    files.sort_unstable_by(|a, b| b.cmp(a));
    let all: u64 = files.iter().map(|(_, len, _)| len).sum();
    let mut queue: VecDeque<(u64, PathBuf)> =
        files.into_iter().map(|(_, len, path)| (len, path)).collect();
    let mut seen: BTreeSet<PathBuf> = queue.iter().map(|(_, path)| path.clone()).collect();

    let inlet = inlet.only(whereabouts.addresses.clone());
    let mut done = 0;
    while let Some((len, path)) = queue.pop_front() {
        let report = |unread: u64| progress(done + len.saturating_sub(unread), all);
        for related in read_and_recount(&path, order, &inlet, report) {
            for file in list_files(&related, &inlet) {
                if seen.insert(file.clone()) {
                    queue.push_back((0, file));
                }
            }
        }
        done += len;
    }
}

/// Returns the paths that its reader asks for.
fn read_and_recount(
    path: &Path,
    order: Order,
    inlet: &Inlet,
    progress: impl FnMut(u64),
) -> BTreeSet<PathBuf> {
    let skipped = Arc::new(Mutex::new(Vec::new()));
    let (held_back, pass_on) = (skipped.clone(), inlet.deliver.clone());
    let deliver = move |mut delivery: Delivery| {
        if let Delivery::Reading(reading) = &mut delivery {
            lock(&held_back).append(&mut reading.skipped);
        }
        pass_on(delivery);
    };
    let quiet = inlet.delivering_to(deliver);
    let read = read_counted(path, order, &quiet, progress);
    (inlet.deliver)(Delivery::Recount(std::mem::take(&mut lock(&skipped))));
    read.related
}
