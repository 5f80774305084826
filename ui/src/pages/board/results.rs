//! The board's sessions as far as they are known. Three jobs follow one another: one reads the
//! history, one lists and ranks it, and one searches the content of what is left.

use std::sync::Arc;

use spanwatch_model::{Key, Time};
use spanwatch_report::figures;

use super::entry::{Catalog, Entry};
use super::listing::{Contents, Extent, Listing, Request};
use super::preview::Subject;
use crate::Context;
use crate::job::{Job, Same};
use crate::pages::rereading::Rereading;

#[derive(Default)]
pub struct Results {
    reading: Job<Time, Reading>,
    rereading: Rereading,
    percent_read: usize,
    /// The latest. The listing may still be of the one before.
    catalog: Option<Arc<Catalog>>,
    catalogs_read: usize,
    ranking: Job<Request, Listing>,
    pub listing: Arc<Listing>,
    searching: Job<Same<Listing>, Contents>,
    contents: Contents,
}

enum Reading {
    Percent(usize),
    Done(Catalog),
}

impl Results {
    pub fn update(&mut self, typed: String, cx: &Context<'_>) {
        self.read(cx);
        self.rank(typed, cx);
        self.search(cx);
    }

    /// The live sessions come first.
    pub fn len(&self) -> usize {
        let Listing { live, named, .. } = &*self.listing;
        live.len() + named.len() + self.contents.found.len() + self.loose().len()
    }

    pub fn get(&self, mut index: usize) -> Option<Subject<'_>> {
        for entries in [&self.listing.live, &self.listing.named] {
            if let Some(entry) = entries.get(index) {
                return Some(Subject { entry, hits: &[] });
            }
            index -= entries.len();
        }
        if let Some(found) = self.contents.found.get(index) {
            return Some(Subject { entry: &found.entry, hits: &found.hits });
        }
        let entry = self.loose().get(index - self.contents.found.len())?;
        Some(Subject { entry, hits: &[] })
    }

    pub fn position(&self, session: Key) -> Option<usize> {
        (0..self.len()).find(|&index| self.get(index).is_some_and(|it| it.entry.session == session))
    }

    /// Whether the first row is the best that there will be for this text.
    pub fn has_best_for(&self, typed: &str) -> bool {
        let Listing { request, named, .. } = &*self.listing;
        let is_found = !named.is_empty() || !self.contents.found.is_empty();
        request.typed == typed && request.has_history() && (is_found || !self.is_searching())
    }

    /// How many there are below the live ones, and what is still going on.
    pub fn note(&self) -> String {
        let count = figures::plural((self.len() - self.listing.live.len()) as u64, "session");
        if !self.listing.request.has_history() {
            return format!("{count}, reading {}%", self.percent_read);
        }
        match self.contents.extent {
            Extent::Searching { percent } => format!("{count}, searching {percent}%"),
            Extent::Latest => format!("the latest {count}"),
            Extent::All => count,
        }
    }

    pub fn is_searching(&self) -> bool {
        matches!(self.contents.extent, Extent::Searching { .. })
    }

    /// Letters that are spread out match by chance, so they count only if nothing else does.
    fn loose(&self) -> &[Arc<Entry>] {
        let has_better = !self.listing.named.is_empty() || !self.contents.found.is_empty();
        if has_better || self.is_searching() { &[] } else { &self.listing.loose }
    }

    fn read(&mut self, cx: &Context<'_>) {
        self.reading.request(self.rereading.wanted(cx), cx.host, |progress| {
            let archive =
                progress.host().archive(&|percent| progress.publish(Reading::Percent(percent)));
            progress.publish(Reading::Done(Catalog::new(archive)));
        });
        match self.reading.take() {
            Some(Reading::Percent(percent)) => self.percent_read = percent,
            Some(Reading::Done(catalog)) => {
                self.rereading.end(cx.real_now);
                self.catalog = Some(Arc::new(catalog));
                self.catalogs_read += 1;
            }
            None => {}
        }
    }

    fn rank(&mut self, typed: String, cx: &Context<'_>) {
        let request = self.request(typed, cx);
        let (snapshot, catalog) = (cx.snapshot.clone(), self.catalog.clone());
        let cwd = cx.settings.cwd.clone();
        self.ranking.request(request.clone(), cx.host, move |progress| {
            let host = progress.host();
            progress.publish(Listing::new(request, &snapshot, catalog, cwd.as_deref(), host));
        });
        let Some(listing) = self.ranking.take() else { return };
        self.searching.cancel();
        self.contents = Contents::default();
        if listing.query.is_some() {
            self.contents.extent = Extent::Searching { percent: 0 };
        }
        // It may be the last to hold a long history, and freeing that would hold up the frame.
        let before = std::mem::replace(&mut self.listing, Arc::new(listing));
        cx.host.spawn(Box::new(move || drop(before)));
    }

    /// Sessions that come and go do not start a search of the content all over.
    fn request(&self, typed: String, cx: &Context<'_>) -> Request {
        let listed = &self.listing.request;
        let has_work_to_lose = self.is_searching() || !self.contents.found.is_empty();
        if listed.typed == typed && listed.has_history() && has_work_to_lose {
            return listed.clone();
        }
        Request {
            typed,
            live: cx.tabs.live(cx.snapshot).iter().map(|session| session.key()).collect(),
            sessions_in_memory: cx.snapshot.sessions.len(),
            catalogs_read: self.catalogs_read,
        }
    }

    fn search(&mut self, cx: &Context<'_>) {
        let Some(catalog) = self.listing.catalog.clone() else { return };
        if self.listing.query.is_none() {
            return;
        }
        let (listing, snapshot) = (self.listing.clone(), cx.snapshot.clone());
        self.searching.request(Same(listing.clone()), cx.host, move |progress| {
            listing.search(&snapshot, &catalog, progress);
        });
        if let Some(contents) = self.searching.take() {
            self.contents = contents;
        }
    }
}
