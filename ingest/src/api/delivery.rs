//! What transports hand to their owner.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustc_hash::FxHashMap;
use spanwatch_model::{
    Batch, EvalRun, Forwarding, Intake, Key, Observation, Signal, Skipped, Time, Watched,
};

use super::process::{Identity, Life};

#[derive(Debug)]
pub enum Delivery {
    Reading(Reading),
    /// What was skipped in all or part of a file that may have been read before. The higher count
    /// stands.
    Recount(Vec<Skip>),
    Notice(String),
    Files(FileStatus),
    /// A results folder is being listed for the first time, which can take a while.
    ListingBegun {
        folder: String,
    },
    /// A results folder, and all its runs.
    Listing {
        folder: String,
        runs: Arc<[EvalRun]>,
    },
    /// A file that was counted as damaged has been read whole since.
    Mended {
        source: String,
    },
    Forwarding(Forwarding),
    /// Something changed by another way, and whoever shows the model should look again.
    Wake,
}

/// Observations, and how reading them went.
#[derive(Debug, Default)]
pub struct Reading {
    pub batch: Batch,
    /// Set for data that came in just now, and not for history.
    pub arrived: Option<Time>,
    /// The file that the batch was read from, which could give it again.
    pub file: Option<Arc<Path>>,
    /// Other files that hold text of the batch's.
    pub side_files: Vec<PathBuf>,
    /// Other files that its facts rest on, each with the hash of its text if it could be read.
    pub consulted: Vec<(PathBuf, Option<u64>)>,
    pub skipped: Vec<Skip>,
    pub notices: Vec<String>,
    pub received: Option<Received>,
    /// The requests that another process has received, and written to the journal.
    pub relayed: Vec<Received>,
    /// The traces whose commands still run.
    pub launched: Vec<Launched>,
}

/// A trace from a command that `spanwatch run` started.
#[derive(Debug)]
pub struct Launched {
    pub process: Identity,
    pub trace: Key,
    pub arrived: Time,
}

/// Records of one source that were passed over for one reason.
#[derive(Debug)]
pub struct Skip {
    pub source: String,
    pub reason: String,
    pub records: Skipped,
}

/// The OTLP request that a reading came from.
#[derive(Clone, Copy, Debug)]
pub struct Received {
    pub signal: Signal,
    pub records: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileStatus {
    pub watched: Vec<Watched>,
    pub followed: usize,
    /// Bytes read and bytes in all, while history is loading.
    pub loading: Option<(u64, u64)>,
}

/// Whether records came in just now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Age {
    Live,
    History,
}

impl Delivery {
    /// Set for data that came in just now.
    pub fn arrived(&self) -> Option<Time> {
        match self {
            Delivery::Reading(reading) => reading.arrived,
            _ => None,
        }
    }

    pub fn notices(&self) -> &[String] {
        match self {
            Delivery::Reading(reading) => &reading.notices,
            Delivery::Notice(text) => std::slice::from_ref(text),
            _ => &[],
        }
    }

    pub fn into_batch(self) -> Batch {
        match self {
            Delivery::Reading(reading) => reading.batch,
            _ => Batch::new(),
        }
    }

    /// Enters the news in `intake`, and returns the observations.
    pub fn report_to(self, intake: &mut Intake) -> Batch {
        match self {
            Delivery::Reading(reading) => return reading.report_to(intake),
            Delivery::Recount(mut skipped) => {
                let mut counted = BTreeMap::new();
                for skip in &mut skipped {
                    let key = (skip.source.clone(), skip.reason.clone());
                    let known = intake.skipped.get(&key).map_or(0, |known| known.count);
                    let left = counted.entry(key).or_insert(known);
                    let repeated = skip.records.count.min(*left);
                    skip.records.count -= repeated;
                    *left -= repeated;
                }
                return Reading { skipped, ..Reading::default() }.report_to(intake);
            }
            Delivery::Notice(text) => intake.notify(text, now()),
            Delivery::Files(files) => {
                intake.watched = files.watched;
                intake.files = files.followed;
                intake.loading = files.loading;
            }
            Delivery::ListingBegun { folder } => intake.being_listed = Some(folder),
            Delivery::Listing { folder, runs } => {
                intake.being_listed = None;
                intake.listings.insert(folder, runs);
            }
            Delivery::Mended { source } => intake.skipped.retain(|(own, _), _| *own != source),
            Delivery::Forwarding(forwarding) => intake.forwarding = Some(forwarding),
            Delivery::Wake => {}
        }
        Batch::new()
    }
}

impl Reading {
    pub(crate) fn is_empty(&self) -> bool {
        self.batch.is_empty() && self.skipped.is_empty() && self.notices.is_empty()
    }

    /// Live data from a command that has gone comes from a child that outlived it, as under
    /// `docker compose up -d`. That ends nothing.
    pub(super) fn end_dead_commands(&mut self, age: Age) {
        let mut lives = FxHashMap::default();
        for launched in std::mem::take(&mut self.launched) {
            match lives.entry(launched.process.clone()).or_insert_with_key(Identity::life) {
                Life::Alive => self.launched.push(launched),
                Life::Dead if age == Age::History => {
                    self.batch.push((launched.trace, Observation::Over(launched.arrived)));
                }
                Life::Dead | Life::Unknown => {}
            }
        }
    }

    fn report_to(self, intake: &mut Intake) -> Batch {
        for skip in self.skipped {
            intake.skip(skip.source, skip.reason, skip.records);
        }
        for text in self.notices {
            intake.notify(text, now());
        }
        if let Some(arrived) = self.arrived {
            for Received { signal, records } in self.relayed {
                intake.count(signal, records, arrived);
            }
        }
        if let Some(Received { signal, records }) = self.received {
            intake.count(signal, records, self.arrived.unwrap_or_else(now));
        } else if !self.batch.is_empty() {
            intake.last_file_news = intake.last_file_news.max(self.arrived);
        }
        self.batch
    }
}

pub fn now() -> Time {
    SystemTime::now().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recount_stands_if_its_sum_is_higher() {
        let skip = |count| Skip {
            source: "file".into(),
            reason: "broken".into(),
            records: Skipped { count, first_at: None, damaged: true },
        };
        let mut intake = Intake::default();
        for (counts, total) in [(&[10][..], 10), (&[3], 10), (&[5, 5, 5], 15)] {
            Delivery::Recount(counts.iter().copied().map(skip).collect()).report_to(&mut intake);
            assert_eq!(intake.skipped.values().map(|it| it.count).sum::<u64>(), total);
        }
    }
}
