//! What the rows in view say that has to be read from the disk. It is read off the drawing thread.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use spanwatch_model::insight::Place;
use spanwatch_model::{Field, Key, NodeRef, Session, ToolClass};
use spanwatch_report::label::Gist;

use crate::Host;
use crate::job::Job;

/// Past this many, those that are out of view are dropped.
const MOST_KEPT: usize = 2000;

#[derive(Default)]
pub struct Gists {
    /// The session that they belong to, since two can use the same ids.
    session: Option<Key>,
    known: HashMap<Key, Known>,
    job: Job<(), Vec<(Key, Known)>>,
    is_reading: bool,
}

struct Known {
    /// A hash of all that it was made from.
    version: u64,
    gist: Gist,
}

impl Gists {
    /// None until it has been read. One that is out of date stands until the new one comes.
    pub fn get(&self, node: NodeRef<'_>) -> Option<&Gist> {
        self.known.get(&node.distinct_key()).map(|known| &known.gist)
    }

    pub fn update(&mut self, in_view: &[Place], session: &Arc<Session>, host: &Arc<dyn Host>) {
        if self.session != Some(session.key()) {
            *self = Gists { session: Some(session.key()), ..Gists::default() };
        }
        self.take_results();
        if self.known.len() > MOST_KEPT {
            let keys: HashSet<Key> =
                in_view.iter().map(|place| place.within(session).distinct_key()).collect();
            self.known.retain(|key, _| keys.contains(key));
        }
        // A reading is never cut short, or while the rows keep moving none would end.
        if self.is_reading {
            return;
        }
        let is_missing = |place: &Place| {
            let node = place.within(session);
            let known = self.known.get(&node.distinct_key());
            Gist::is_possible(node)
                && known.is_none_or(|known| known.version != version(node, session))
        };
        let missing: Vec<Place> = in_view.iter().copied().filter(is_missing).collect();
        if !missing.is_empty() {
            self.read(missing, session.clone(), host);
            self.take_results();
        }
    }

    fn read(&mut self, places: Vec<Place>, session: Arc<Session>, host: &Arc<dyn Host>) {
        self.is_reading = true;
        self.job.cancel();
        self.job.request((), host, move |progress| {
            let host = progress.host();
            let mut results = Vec::new();
            for place in places {
                let node = place.within(&session);
                let parse = |class, arguments: &str| host.tool_input(class, arguments);
                let gist = Gist::of(node, &session, host.bodies(), parse);
                results
                    .push((node.distinct_key(), Known { version: version(node, &session), gist }));
            }
            progress.publish(results);
        });
    }

    fn take_results(&mut self) {
        if let Some(results) = self.job.take() {
            self.known.extend(results);
            self.is_reading = false;
        }
    }
}

fn version(node: NodeRef<'_>, session: &Session) -> u64 {
    let mut hasher = DefaultHasher::new();
    (node.status(), node.class(), node.after() - node.index).hash(&mut hasher);
    // A task's words come from an earlier call, and a long file is read from its end first.
    if node.class() == Some(ToolClass::Todo) {
        session.totals.tool_calls.hash(&mut hasher);
    }
    for source in [Some(node), node.call()].into_iter().flatten() {
        for field in [Field::Input, Field::Output, Field::Error] {
            for piece in source.pieces(field) {
                piece.hash().hash(&mut hasher);
            }
        }
    }
    hasher.finish()
}
