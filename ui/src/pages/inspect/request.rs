//! What the model was sent, with the part that it shares with the request before folded.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::insight::{History, Place};
use spanwatch_model::request::{Basis, Part, PartKind, Request};
use spanwatch_model::{Kind, NodeRef};
use spanwatch_report::{figures, request, text};

use super::{Listing, Query, Row, Target, View, part};
use crate::Host;
use crate::document::Document;
use crate::keymap::Action;

/// No model takes a request this large, and no clipboard does either.
const LARGEST_COPY: u64 = 16 << 20;

pub struct RequestView;

pub enum Subject {
    Parameters(Vec<(String, String)>),
    Part(Part),
    /// A line for each part that is folded.
    Fold(Vec<String>),
}

impl View for RequestView {
    type Subject = Subject;

    const ACTION: Action = Action::Request;
    const ROWS: &'static str = "sent";
    const STEP: &'static str = "request";
    const HINTS: &'static [(Action, &'static str)] =
        &[(Action::Right, "unfold"), (Action::Copy, "copy as JSON")];

    fn list(query: &Query, host: &dyn Host) -> Listing<Subject> {
        let node = query.place.within(&query.session);
        if node.kind() == Kind::Request && node.is_side_call() {
            return side_call(node, query, host);
        }
        let history = query.session.history(query.place);
        let Some(position) = history.position_of(query.place) else {
            return no_request("request", query);
        };
        let mut listing = of_request("request", &history, position, query);
        let sent = history.request(position, host.requests());
        let before = history.previous(position).map(|at| history.request(at, host.requests()));
        // A rebuilt request differs from a recorded one in ways that the model never saw.
        let is_rebuilt = |request: &Request| request.basis == Basis::Rebuilt;
        let before = before.filter(|before| is_rebuilt(before) == is_rebuilt(&sent));

        let node = history.place(position).within(&query.session);
        listing.head.push(measures(node, query));
        say_basis(&mut listing, &sent, query);
        let comparable =
            before.as_ref().filter(|before| ![before.basis, sent.basis].contains(&Basis::Cut));
        let departure = comparable.and_then(|before| sent.departure(before, host.bodies()));
        if let Some(miss) = history.cache_miss(position) {
            let sentence = request::cache_miss(miss, departure.as_ref());
            listing.say(&format!("⚠ {sentence}"), query.theme.waiting, query);
        } else if history.follows_compaction(position) {
            let lacks_summary =
                sent.basis == Basis::Rebuilt && sent.of_kind(PartKind::Summary).next().is_none();
            let remark = if lacks_summary { ", whose summary is not recorded" } else { "" };
            let sentence = format!("It is the first request after a compaction{remark}.");
            listing.say(&sentence, Style::new(), query);
        } else if let Some(departure) = &departure {
            let sentence = format!("Since the request before, {}.", request::departure(departure));
            listing.say(&sentence, Style::new(), query);
        }
        let origins = history.origins(position, &sent);
        add_rows(&mut listing, &sent, before.as_ref(), &origins, query, host);
        let is_summary = |row: &Row<Subject>| matches!(&*row.subject, Subject::Part(part) if part.kind == PartKind::Summary);
        if history.follows_compaction(position) {
            listing.first = listing.rows.iter().position(is_summary).unwrap_or(listing.first);
        }
        listing
    }

    fn describe(subject: &Subject, host: &dyn Host, document: &mut Document) {
        match subject {
            Subject::Part(shown) => part::describe(shown, host, document),
            Subject::Parameters(parameters) => {
                for (name, value) in parameters {
                    let name = Span::styled(format!("{} ", text::line(name)), document.theme.name);
                    document.line([name, text::line(value).into()]);
                }
            }
            Subject::Fold(lines) => document.plain(&lines.join("\n"), document.theme.muted),
        }
    }
}

/// An empty listing about one request, which knows its neighbours.
pub fn of_request<T>(
    name: &str,
    history: &History<'_>,
    position: usize,
    query: &Query,
) -> Listing<T> {
    let count = history.request_count();
    let place = history.place(position);
    let whose =
        if place.within(&query.session).agent().index == 0 { "" } else { ", in a subagent" };
    let mut listing = Listing::new(format!(
        "{name} {} of {count} · turn {}{whose}",
        position + 1,
        query.session.turn_number(place.turn)
    ));
    if position > 0 {
        listing.previous = Some(query.bookmark(history.place(position - 1)));
    }
    if position + 1 < count {
        listing.next = Some(query.bookmark(history.place(position + 1)));
    }
    listing
}

pub fn no_request<T>(title: &str, query: &Query) -> Listing<T> {
    let mut listing = Listing::new(title);
    listing.say("No request of this agent's is recorded.", query.theme.gap, query);
    listing
}

fn side_call(node: NodeRef<'_>, query: &Query, host: &dyn Host) -> Listing<Subject> {
    let turn = query.session.turn_number(query.place.turn);
    let mut listing = Listing::new(format!("side call · turn {turn}"));
    listing.head.push(measures(node, query));
    if let Some(sent) = node.recorded_request(host.requests()) {
        say_basis(&mut listing, &sent, query);
        add_rows(&mut listing, &sent, None, &vec![None; sent.parts.len()], query, host);
    } else {
        let sentence = "This request is outside the conversation, and its body is not recorded.";
        listing.say(sentence, query.theme.gap, query);
    }
    listing
}

fn measures(request: NodeRef<'_>, query: &Query) -> Line<'static> {
    let mut line = Line::from(Span::styled(text::line(request.name()), query.theme.model));
    let tokens = request.usage().unwrap_or_default().tokens;
    let counts = [
        (tokens.prompt(), "tokens sent"),
        (tokens.cache_read, "read from the cache"),
        (tokens.cache_write, "written to it"),
    ];
    for (count, words) in counts {
        if let Some(count) = count {
            line.push_span(format!(" · {} {words}", figures::count(count)));
        }
    }
    line
}

fn say_basis(listing: &mut Listing<Subject>, sent: &Request, query: &Query) {
    let style = if sent.basis == Basis::Recorded { query.theme.muted } else { query.theme.gap };
    listing.say(&request::basis(sent), style, query);
}

fn add_rows(
    listing: &mut Listing<Subject>,
    sent: &Request,
    before: Option<&Request>,
    origins: &[Option<Place>],
    query: &Query,
    host: &dyn Host,
) {
    let muted = query.theme.muted;
    let size = |bytes: u64| {
        let words = if bytes == 0 { String::new() } else { figures::bytes(bytes) };
        Span::styled(format!("{words:>7}"), muted)
    };
    let is_found = |(name, value): &(String, String)| {
        query.pattern.as_ref().is_none_or(|pattern| pattern.is_match(&format!("{name} {value}")))
    };
    if sent.parameters.iter().any(is_found) {
        let names: Vec<&str> = sent.parameters.iter().map(|(name, _)| name.as_str()).collect();
        let label =
            vec![Span::styled("parameters   ", muted), text::line(&names.join(", ")).into()];
        listing.rows.push(Row::new(label, "", Subject::Parameters(sent.parameters.clone())));
    }

    let folds =
        if query.is_unfolded || query.pattern.is_some() { Vec::new() } else { folds(sent, before) };
    let mut index = 0;
    while let Some(shown) = sent.parts.get(index) {
        if let Some(fold) = folds.iter().find(|fold| fold.start == index) {
            let indexes = fold.start..fold.start + fold.len;
            let bytes = sent.parts[indexes.clone()].iter().map(Part::size).sum();
            let line = |index: usize| part::label(&sent.parts[index], origins[index], query);
            let lines = indexes.map(|index| line(index).to_string()).collect();
            let label = Span::styled(format!("▸ {}", fold.words), muted);
            let row = Row::new(label, size(bytes), Subject::Fold(lines));
            listing.rows.push(Row { target: Target::Unfold, ..row });
            index += fold.len;
            continue;
        }
        if part::is_found(shown, query, host) {
            let label = part::label(shown, origins[index], query);
            let row = Row::new(label, size(shown.size()), Subject::Part(shown.clone()));
            listing.rows.push(row.leading_to(origins[index]));
        }
        index += 1;
    }
    if query.pattern.is_none() {
        listing.first = listing.rows.len().saturating_sub(1);
    }
    if sent.parts.iter().map(Part::size).sum::<u64>() <= LARGEST_COPY {
        listing.copy = Some(request::json(sent, host.bodies()));
    } else {
        listing.say(
            "It is too large to copy whole, so copying gives one row's text.",
            muted,
            query,
        );
    }
}

/// Parts that share a row.
struct Fold {
    start: usize,
    len: usize,
    words: String,
}

/// The tools, and the messages that the request before began with too. One part needs no fold.
fn folds(sent: &Request, before: Option<&Request>) -> Vec<Fold> {
    let schemas = sent.of_kind(PartKind::Schema).count();
    let mut folds = vec![Fold { start: 0, len: schemas, words: format!("{schemas} tools") }];
    if let Some(before) = before {
        let len = sent.shared_messages(before);
        folds.push(Fold { start: sent.first_message(), len, words: format!("{len} unchanged") });
    }
    folds.retain(|fold| fold.len > 1);
    folds
}
