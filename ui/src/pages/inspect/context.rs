//! What fills the context at a request: by source, over time, and the largest items.

use ratatui::text::{Line, Span};
use spanwatch_model::Figure;
use spanwatch_model::insight::{Carried, Composition, History, Item, Source};
use spanwatch_model::request::{Part, PartKind};
use spanwatch_report::{figures, request, text};

use super::chart::{self, Chart};
use super::request::{no_request, of_request};
use super::{Listing, Query, Row, View, part};
use crate::Host;
use crate::document::Document;
use crate::keymap::Action;

const MOST_ITEMS: usize = 40;
const LEGEND_WIDTH: usize = 36;
/// A narrower page has only the legend.
const NARROWEST_CHART: usize = 30;

pub struct ContextView;

pub struct Subject {
    part: Part,
    /// About what it has cost.
    sentence: String,
}

impl View for ContextView {
    type Subject = Subject;

    const ACTION: Action = Action::ContextWindow;
    const ROWS: &'static str = "largest · tokens, requests, cost";
    const STEP: &'static str = "request";
    const HINTS: &'static [(Action, &'static str)] = &[];

    fn list(query: &Query, host: &dyn Host) -> Listing<Subject> {
        let history = query.session.history(query.place);
        let Some(mut position) = history.position_of(query.place) else {
            return no_request("context", query);
        };
        // A request that is in flight has no count yet.
        if history.prompt_size(position).is_none() && !query.has_stepped {
            position = history.previous(position).unwrap_or(position);
        }
        let mut listing = of_request("context at request", &history, position, query);
        let Some(composition) = history.composition(position, MOST_ITEMS, host.requests()) else {
            let sentence = "This request has no token count, so there is nothing to share out.";
            listing.say(sentence, query.theme.gap, query);
            return listing;
        };
        listing.head.push(total(&history, position, &composition, query));
        listing.head.extend(chart_and_legend(&history, position, &composition, query, host));
        if position + 1 == history.request_count()
            && let Some((place, summary)) = history.unsent_summary()
        {
            let sentence = "It has been compacted since. The next request will show what is left.";
            listing.say(sentence, query.theme.waiting, query);
            let label = part::label(&summary, None, query);
            let subject = Subject { part: summary, sentence: "Not sent yet.".into() };
            listing.rows.push(Row::new(label, "", subject).leading_to(Some(place)));
        }
        for item in composition.largest {
            if part::is_found(&item.part, query, host) {
                if item.part.kind == PartKind::Summary && history.follows_compaction(position) {
                    listing.first = listing.rows.len();
                }
                listing.rows.push(row(item, query));
            }
        }
        listing
    }

    fn describe(subject: &Subject, host: &dyn Host, document: &mut Document) {
        document.plain(&subject.sentence, document.theme.strong);
        document.gap();
        part::describe(&subject.part, host, document);
    }
}

fn total(
    history: &History<'_>,
    position: usize,
    composition: &Composition,
    query: &Query,
) -> Line<'static> {
    let mut words = format!("{} tokens", figures::count(composition.total));
    let request = history.place(position).within(&query.session);
    if let Some(context) = query.session.context_at(request)
        && context.window.is_known()
    {
        let percent = figures::marked(context.percent(), |percent| format!("{percent}%"));
        words += &format!(", {percent} of {}", figures::marked(context.window, figures::count));
    }
    let remark = "  The total is measured, and shared out by size.";
    vec![Span::styled(words, query.theme.strong), Span::styled(remark, query.theme.muted)].into()
}

fn chart_and_legend(
    history: &History<'_>,
    position: usize,
    composition: &Composition,
    query: &Query,
    host: &dyn Host,
) -> Vec<Line<'static>> {
    let height = (query.height / 3).clamp(7, 14);
    let mut legend = legend(composition, height, query);
    let width = query.width.saturating_sub(LEGEND_WIDTH + 2);
    if width < NARROWEST_CHART {
        return legend;
    }
    let chart = Chart { history, selected: position, width, height, theme: query.theme };
    let bars = chart.lines(host.requests());
    legend.resize(bars.len(), Line::from(" ".repeat(LEGEND_WIDTH)));
    for (line, bars) in legend.iter_mut().zip(bars) {
        line.push_span("  ");
        line.extend(bars);
    }
    legend
}

/// Top down as the chart is stacked. The tools with the least results share a line.
fn legend(composition: &Composition, most_lines: usize, query: &Query) -> Vec<Line<'static>> {
    let all = composition.sources.iter().rev().map(|(source, tokens)| (source.clone(), *tokens));
    let (mut sources, others): (Vec<_>, Vec<_>) =
        all.partition(|(source, _)| matches!(source, Source::Results(_)));
    sources.sort_by_key(|(_, tokens)| std::cmp::Reverse(*tokens));
    let room = most_lines.saturating_sub(others.len()).max(1);
    if sources.len() > room {
        let rest = sources.drain(room - 1..).map(|(_, tokens)| tokens).sum();
        sources.push((Source::Results("other".into()), rest));
    }
    sources.extend(others);
    let line = |(source, tokens): (Source, u64)| {
        let name = text::pad(&text::fit(&request::source(&source), 21), 21);
        let percent = (tokens as f64 * 100.0 / composition.total as f64).round();
        let figures = format!(" {name}{:>8}{percent:>4}%", estimate(tokens));
        Line::from(vec![chart::swatch(&source, &query.theme), figures.into()])
    };
    sources.into_iter().map(line).collect()
}

fn row(item: Item, query: &Query) -> Row<Subject> {
    let mut sentence = format!("{} tokens", estimate(item.tokens));
    let mut requests = String::new();
    let mut dollars = String::new();
    if let Some(Carried { requests: count, cost }) = item.carried {
        requests = format!("×{count}");
        sentence += &format!(", carried for {}", figures::plural(count as u64, "request"));
        if let Some(cost) = cost {
            dollars = figures::dollars(Figure::Estimated(cost), 2);
            sentence += &format!(", {dollars}");
        }
    }
    let figures = vec![
        format!("{:>7}", estimate(item.tokens)).into(),
        Span::styled(format!("{requests:>5}{dollars:>8}"), query.theme.muted),
    ];
    let label = part::label(&item.part, item.place, query);
    let subject = Subject { part: item.part, sentence: sentence + "." };
    Row::new(label, figures, subject).leading_to(item.place)
}

fn estimate(tokens: u64) -> String {
    figures::marked(Figure::Estimated(tokens), figures::count)
}
