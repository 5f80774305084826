//! Holds the nodes of turns that are out of view, in private files that have no name.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use spanwatch_model::{Reloaded, Shelf, Shelved};

/// A file goes when nothing in it is needed any more, so none should be very large.
const FILE_SIZE: u64 = 16 << 20;
/// What was loaded again stays until there are this many bytes of it, and for at least this long.
/// A page that goes through the whole session thus seldom has to load it anew.
const RELOADED_BYTES: usize = 1 << 20;
const RELOADED_TIME: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(60);

pub struct FileShelf {
    file: Option<Arc<Shared>>,
    /// Where the next bytes go in `file`.
    end: u64,
    bytes_read: Arc<AtomicUsize>,
    /// When `bytes_read` was last seen to be small.
    level_at: Instant,
    failed_at: Option<Instant>,
    /// The first failure since one that worked, until it has been told.
    untold: Option<io::Error>,
}

struct Shared {
    file: File,
    bytes_read: Arc<AtomicUsize>,
}

struct Place {
    shared: Arc<Shared>,
    offset: u64,
    len: usize,
}

impl FileShelf {
    pub fn new() -> FileShelf {
        FileShelf {
            file: None,
            end: 0,
            bytes_read: Arc::default(),
            level_at: Instant::now(),
            failed_at: None,
            untold: None,
        }
    }

    /// It says [`Reloaded::Go`] only once each time that this is due.
    pub fn take_reloaded(&mut self) -> Reloaded {
        if self.bytes_read.load(Ordering::Relaxed) < RELOADED_BYTES {
            self.level_at = Instant::now();
        }
        if self.level_at.elapsed() < RELOADED_TIME {
            return Reloaded::Stay;
        }
        self.bytes_read.store(0, Ordering::Relaxed);
        self.level_at = Instant::now();
        Reloaded::Go
    }

    pub fn take_failure(&mut self) -> Option<io::Error> {
        self.untold.take()
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<Place> {
        let shared = match &self.file {
            Some(shared) if self.end < FILE_SIZE => shared.clone(),
            _ => {
                let file = tempfile::tempfile()?;
                self.end = 0;
                let shared = Shared { file, bytes_read: self.bytes_read.clone() };
                self.file.insert(Arc::new(shared)).clone()
            }
        };
        let offset = self.end;
        shared.file.write_all_at(bytes, offset)?;
        self.end += bytes.len() as u64;
        Ok(Place { shared, offset, len: bytes.len() })
    }
}

impl Shelf for FileShelf {
    fn put(&mut self, bytes: &[u8]) -> Option<Arc<dyn Shelved>> {
        match self.append(bytes) {
            Ok(place) => {
                self.failed_at = None;
                Some(Arc::new(place))
            }
            Err(error) => {
                if self.failed_at.is_none() {
                    self.untold = Some(error);
                }
                self.failed_at = Some(Instant::now());
                None
            }
        }
    }

    fn has_room(&self) -> bool {
        self.failed_at.is_none_or(|at| at.elapsed() > RETRY)
    }
}

impl Shelved for Place {
    fn read(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len];
        // Nobody else can reach the file, so only a failing disk gets here, as it would with swap.
        self.shared.file.read_exact_at(&mut bytes, self.offset).expect("TMPDIR can be read");
        self.shared.bytes_read.fetch_add(self.len, Ordering::Relaxed);
        bytes
    }
}
