//! A session's hits as people read them: a heading, and a line for each that keeps the match in view.

use std::ops::Range;

use jiff::tz::TimeZone;
use spanwatch_model::Session;
use spanwatch_model::insight::Digest;
use spanwatch_model::query::Search;

use super::Hit;
use crate::events::Masking;
use crate::short_ids::ShortIds;
use crate::{figures, text};

const SPEAKER_WIDTH: usize = 12;
const LEAST_ROOM: usize = 30;
const BOLD: &str = "1";
const FAINT: &str = "2";
const BOLD_RED: &str = "1;31";

pub struct Listing<'a> {
    pub pattern: Option<&'a Search>,
    pub ids: ShortIds<'a>,
    pub zone: &'a TimeZone,
    pub home: Option<&'a str>,
    pub width: usize,
    pub emphasis: Emphasis,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Emphasis {
    Colour,
    None,
}

impl Listing<'_> {
    /// The digest can have a title that the session's own files lack.
    pub fn of(
        &self,
        digest: &Digest,
        session: &Session,
        hits: &[Hit],
        masking: Masking<'_>,
    ) -> String {
        let mut listing = self.heading(digest, session, masking) + "\n";
        for hit in hits {
            let time = figures::local(hit.time, self.zone, "%Y-%m-%d %H:%M");
            let speaker = text::pad(&text::line(hit.speaker()), SPEAKER_WIDTH);
            let room = self.width.saturating_sub(time.len() + SPEAKER_WIDTH + 6).max(LEAST_ROOM);
            let excerpt = self.excerpt(&text::line(&hit.text), room);
            listing += &format!("  {}  {speaker}  {excerpt}\n", self.styled(&time, FAINT));
        }
        listing
    }

    fn heading(&self, digest: &Digest, session: &Session, masking: Masking<'_>) -> String {
        let id = masking.name(&self.ids.of(&digest.id));
        let mut parts = Vec::from_iter(digest.agent.clone());
        parts.extend(digest.cwd.as_deref().map(|cwd| text::shorten_path(cwd, self.home)));
        parts.extend(digest.title().map(|title| masking.title(title, session)));
        let about = text::line(&masking.name(&parts.join(" · ")));
        let room = self.width.saturating_sub(text::width(&id) + 2).max(LEAST_ROOM);
        format!("{}  {}", self.styled(&id, BOLD), text::fit(&about, room))
    }

    fn excerpt(&self, line: &str, room: usize) -> String {
        let Some(found) = self.match_in(line) else {
            return match self.pattern {
                Some(_) => text::fit(line, room).into_owned(),
                None => text::fit_end(&text::shorten_path(line, self.home), room),
            };
        };
        let rest_width = text::width(&line[found.start..]);
        let before =
            text::fit_end(&line[..found.start], room.saturating_sub(rest_width).max(room / 3));
        let room = room - text::width(&before);
        let matched = text::fit(&line[found.clone()], room);
        let after = text::fit(&line[found.end..], room.saturating_sub(text::width(&matched)));
        format!("{before}{}{after}", self.styled(&matched, BOLD_RED))
    }

    fn match_in(&self, line: &str) -> Option<Range<usize>> {
        Some(self.pattern?.regex().find(line)?.range())
    }

    fn styled(&self, text: &str, style: &str) -> String {
        match self.emphasis {
            Emphasis::Colour => format!("\x1b[{style}m{text}\x1b[0m"),
            Emphasis::None => text.to_owned(),
        }
    }
}
