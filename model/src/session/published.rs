//! The latest view of each session, and the list of them that snapshots share.

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::Vector;

use super::ledgers::LedgerId;
use super::view::Session;

#[derive(Default)]
pub(super) struct Published {
    views: BTreeMap<LedgerId, Arc<Session>>,
    /// The same views, in the same order. None once a session has come or gone.
    list: Option<Vector<Arc<Session>>>,
}

impl Published {
    pub fn get(&self, id: LedgerId) -> Option<&Arc<Session>> {
        self.views.get(&id)
    }

    pub fn ids(&self) -> impl Iterator<Item = LedgerId> {
        self.views.keys().copied()
    }

    /// A session with nothing to show is left out, or taken out.
    pub fn update(&mut self, id: LedgerId, session: Session) {
        if !session.is_worth_showing() {
            return self.remove(id);
        }
        let session = Arc::new(session);
        if let Some(old) = self.views.insert(id, session.clone())
            && let Some(list) = &mut self.list
            && let Some(position) = list.iter().rposition(|listed| Arc::ptr_eq(listed, &old))
        {
            list.set(position, session);
        } else {
            self.list = None;
        }
    }

    pub fn remove(&mut self, id: LedgerId) {
        if self.views.remove(&id).is_some() {
            self.list = None;
        }
    }

    pub fn list(&mut self) -> Vector<Arc<Session>> {
        self.list.get_or_insert_with(|| self.views.values().cloned().collect()).clone()
    }
}
