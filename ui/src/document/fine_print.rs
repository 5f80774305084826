//! Where a node's content and timing came from, and what about it is a guess.

use ratatui::text::Span;
use spanwatch_model::{Channel, Field, NodeRef, Note, UnmarkedWait};
use spanwatch_report::{label, text};

use super::lines::Document;

/// These are shown with the raw records, and not in the detail.
pub const ORIGIN_NOTES: [Note; 3] = [Note::Library, Note::Span, Note::Category];

impl Document {
    pub(super) fn origins(&mut self, node: NodeRef<'_>) {
        if let Some(id) = node.entity().id() {
            self.muted_pair("id", id);
        }
        self.muted_pair("source", &sources(node).join(" · "));
        let dialects: Vec<&str> =
            node.entity().facts().iter().map(|fact| fact.dialect().name).collect();
        self.muted_pair("read as", &dialects.join(", "));
        for note in ORIGIN_NOTES {
            if let Some(value) = node.entity().note(note) {
                self.muted_pair(note.name(), value);
            }
        }
    }

    pub(super) fn caveats(&mut self, node: NodeRef<'_>) {
        for caveat in caveats(node) {
            self.plain(caveat, self.theme.muted);
        }
    }

    fn muted_pair(&mut self, label: &str, value: &str) {
        self.line([
            Span::styled(format!("{label:<11} "), self.theme.muted),
            Span::styled(text::line(value), self.theme.muted),
        ]);
    }
}

fn sources(node: NodeRef<'_>) -> Vec<String> {
    let mut sources = Vec::new();
    if node.entity().facts().len() > 1 {
        for field in Field::ALL {
            if let Some((channel, _)) = node.content(field)
                && node.gap(field).is_none()
            {
                sources.push(format!("{}: {}", label::field_name(field), channel.name()));
            }
        }
    }
    sources.push(format!("timing: {}", timed_by(node).map_or("estimated", Channel::name)));
    sources
}

/// None if its times are estimated.
fn timed_by(node: NodeRef<'_>) -> Option<Channel> {
    if node.provenance().has_estimated_time() {
        return None;
    }
    node.entity().timed_start().map(|fact| fact.channel())
}

fn caveats(node: NodeRef<'_>) -> Vec<&'static str> {
    let mut caveats = Vec::new();
    match node.end().and_then(|end| node.unmarked_wait(end)) {
        Some(UnmarkedWait::Probable) => {
            caveats.push("≈ This tool is quick, so most of its time was probably a wait for you.");
        }
        Some(UnmarkedWait::Possible) => {
            caveats.push("Its time may include a wait for you, which nothing here marks.");
        }
        None => {}
    }
    let provenance = node.provenance();
    if provenance.is_copy {
        caveats.push("Copied from another session, and counted there.");
    }
    if provenance.is_joined_by_guess {
        caveats.push("≈ Its records share no id. They were paired by name and time.");
    }
    if provenance.is_placed_by_guess {
        caveats.push("≈ Its place in the tree was chosen by time.");
    }
    if provenance.is_implied {
        caveats.push("Known only because its children name it.");
    }
    if provenance.is_untimed {
        caveats.push("Nothing says how long it took.");
    }
    caveats
}
