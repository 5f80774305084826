//! One event of the stream, and its line of text.

use jiff::tz::TimeZone;
use spanwatch_model::{Event, EventKind, Kind, NodeRef, Session};

use super::masking::Masking;
use crate::{figures, label, text};

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub event: Event,
    pub node: NodeRef<'a>,
    pub session: &'a Session,
}

impl Entry<'_> {
    /// Words and no symbols, so that it reads aloud.
    pub fn line(self, masking: Masking<'_>, zone: &TimeZone) -> String {
        let time = figures::local(self.event.at, zone, "%Y-%m-%d %H:%M:%S");
        let id = text::line(&masking.name(&self.session.id()));
        let id = text::start_within(&id, 8);
        let words = self.words(masking);
        match self.subagent(masking) {
            Some(subagent) => format!("{time} {id} in {subagent}: {words}"),
            None => format!("{time} {id} {words}"),
        }
    }

    /// The name of the subagent that it happened in.
    pub(crate) fn subagent(self, masking: Masking<'_>) -> Option<String> {
        let agent = self.node.agent();
        if agent.kind() != Kind::Subagent {
            return None;
        }
        Some(masking.name(&label::node(agent, self.session).name))
    }

    /// `Bash failed: no such file`.
    fn words(self, masking: Masking<'_>) -> String {
        let label = label::event(self.node, self.event, self.session);
        let status = self.node.status().name();
        let mut speaker = masking.name(&label.name);
        if self.event.kind == EventKind::Ended && label.text != status {
            speaker = format!("{speaker} {status}");
        }
        let words = format!("{speaker}: {}", masking.label(&label.text, self.node));
        words.trim_matches([':', ' ']).to_owned()
    }
}
