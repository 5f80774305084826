//! One part of a request, as a row's label and as a text.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::insight::Place;
use spanwatch_model::request::{Part, PartKind};
use spanwatch_report::request;

use super::Query;
use crate::document::Document;
use crate::{Host, Theme};

pub fn label(part: &Part, origin: Option<Place>, query: &Query) -> Line<'static> {
    let headline = request::headline(part, origin, &query.session);
    tagged(part.kind, headline.into(), &query.theme)
}

/// Words after the name of a kind of part.
pub fn tagged(kind: PartKind, words: Span<'static>, theme: &Theme) -> Line<'static> {
    let style = match kind {
        PartKind::Schema | PartKind::System => theme.subagent,
        PartKind::Instructions | PartKind::Summary => theme.step,
        PartKind::Reminder | PartKind::Thinking => theme.muted,
        PartKind::User => theme.user,
        PartKind::Assistant => theme.model,
        PartKind::Call | PartKind::Result => theme.tool,
    };
    vec![Span::styled(format!("{:<13}", kind.name()), style), words].into()
}

/// Whether the search, if there is one, finds the part.
pub fn is_found(part: &Part, query: &Query, host: &dyn Host) -> bool {
    let Some(pattern) = &query.pattern else { return true };
    pattern.is_match(&part.tool)
        || request::text_of(part, host.bodies()).is_ok_and(|text| pattern.is_match(&text))
}

pub fn describe(part: &Part, host: &dyn Host, document: &mut Document) {
    let gap = document.theme.gap;
    match request::text_of(part, host.bodies()) {
        Ok(text) => {
            // A result is shown as the model read it, even if it is JSON.
            if matches!(part.kind, PartKind::Schema | PartKind::Call) {
                document.data(&text, Style::new());
            } else {
                document.plain(&text, Style::new());
            }
            document.content.push(text);
        }
        Err(reason) => document.plain(&reason.to_string(), gap),
    }
    if part.is_saved_apart() {
        document.gap();
        document.plain("The agent saved this result in a file, and sent only its start.", gap);
    }
    if let Some(remedy) = part.content.gap() {
        document.gap();
        document.plain(&format!("◌ {}", remedy.explanation), gap);
        for switch in remedy.fix {
            document.plain(switch.setting, document.theme.code);
        }
    }
}
