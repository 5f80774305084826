//! What transports hand to their owner.

use std::sync::Arc;
use std::time::SystemTime;

use spanwatch_model::{Batch, Forwarding, Intake, Signal, Skipped, Time, Watched};

use crate::api::Registry;
use crate::storage::Bodies;

/// The way in that every transport shares.
#[derive(Clone)]
pub struct Inlet {
    pub registry: &'static Registry,
    pub bodies: Arc<Bodies>,
    /// Called on the transport's thread. Once it returns, the data counts as kept.
    pub deliver: Arc<dyn Fn(Delivery) + Send + Sync>,
}

/// Observations, and news of how reading them went.
#[derive(Debug, Default)]
pub struct Delivery {
    pub batch: Batch,
    /// Set for data that came in just now, and not for history.
    pub arrived: Option<Time>,
    /// The file that the batch was read from, which could give it again.
    pub file: Option<Arc<std::path::Path>>,
    /// Source, reason and extent.
    pub skipped: Vec<(String, String, Skipped)>,
    pub notices: Vec<String>,
    pub received: Option<(Signal, u64)>,
    pub files: Option<FileStatus>,
    /// A results folder, and all its runs.
    pub listing: Option<(String, Arc<[spanwatch_model::EvalRun]>)>,
    pub forwarding: Option<Forwarding>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileStatus {
    pub watched: Vec<Watched>,
    pub followed: usize,
    pub loading: Option<(u64, u64)>,
}

impl Inlet {
    pub fn notify(&self, text: String) {
        (self.deliver)(Delivery { notices: vec![text], ..Delivery::default() });
    }
}

impl Delivery {
    /// Enters the news in `intake`, and returns the observations.
    pub fn report_to(self, intake: &mut Intake) -> Batch {
        for (source, reason, skipped) in self.skipped {
            intake.skip(source, reason, skipped);
        }
        for text in self.notices {
            intake.notify(text, now());
        }
        if let Some((signal, records)) = self.received {
            intake.count(signal, records, self.arrived.unwrap_or_else(now));
        }
        if self.received.is_none() && !self.batch.is_empty() {
            intake.last_file_news = intake.last_file_news.max(self.arrived);
        }
        if let Some(files) = self.files {
            (intake.watched, intake.files, intake.loading) =
                (files.watched, files.followed, files.loading);
        }
        intake.listings.extend(self.listing);
        if self.forwarding.is_some() {
            intake.forwarding = self.forwarding;
        }
        self.batch
    }
}

pub fn now() -> Time {
    SystemTime::now().into()
}
