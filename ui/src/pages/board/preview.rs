//! The session under the board's cursor: what it is, how to resume it, and its hits or last words.

use std::sync::Arc;

use pulldown_cmark::{Event, Parser, Tag};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::{Author, BodyStore, Field, Key, NodeRef, Session, Time};
use spanwatch_report::search::{Hit, Query};
use spanwatch_report::{figures, label, text};

use super::entry::{Catalog, Entry};
use crate::job::Job;
use crate::{Context, Host, paint};

const MOST_TURNS: usize = 12;
/// Of one prompt or reply.
const MOST_BYTES: usize = 2000;
const PROMPT_ROWS: usize = 2;
const REPLY_ROWS: usize = 3;

#[derive(Default)]
pub struct Preview {
    job: Job<Version, Vec<Exchange>>,
    session: Option<Key>,
    /// The latest first.
    exchanges: Vec<Exchange>,
}

#[derive(PartialEq)]
struct Version {
    session: Key,
    heard: Option<Time>,
    archived: Option<usize>,
}

struct Exchange {
    prompt: String,
    reply: String,
}

/// What is under the cursor.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub entry: &'a Arc<Entry>,
    pub hits: &'a [Hit],
}

impl Preview {
    pub fn update(&mut self, entry: &Arc<Entry>, catalog: Option<Arc<Catalog>>, cx: &Context<'_>) {
        if self.session.replace(entry.session) != Some(entry.session) {
            self.exchanges.clear();
        }
        let loaded = cx.snapshot.session(entry.session).filter(|it| !it.turns.is_empty()).cloned();
        let heard = loaded.as_ref().and_then(|session| session.heard);
        let version = Version { session: entry.session, heard, archived: entry.archived };
        let entry = entry.clone();
        self.job.request(version, cx.host, move |progress| {
            if let Some(session) = loaded {
                progress.publish(exchanges(&session, progress.host().bodies()));
            } else if let Some(catalog) = catalog
                && let Some(archived) = catalog.archived(&entry)
            {
                let show = |session: &Session, bodies: &dyn BodyStore| {
                    progress.publish(exchanges(session, bodies));
                };
                catalog.archive.visit(archived, &show);
            }
        });
        if let Some(exchanges) = self.job.take() {
            self.exchanges = exchanges;
        }
    }

    pub fn draw(
        &self,
        Subject { entry, hits }: Subject<'_>,
        query: Option<&Query>,
        cx: &Context<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let title = text::fit(&entry.title, usize::from(area.width).saturating_sub(6));
        let inside = paint::padded(paint::frame(&title, "", false, cx.theme, area, buffer));
        let (width, height) = (usize::from(inside.width), usize::from(inside.height));
        let mut lines = heading(entry, width, cx);
        if height > lines.len() + 4 {
            lines.push(Line::default());
        }
        let top = lines.len().min(height) as u16;
        if hits.is_empty() {
            lines.extend(self.last_words(width, height.saturating_sub(lines.len()), cx));
        } else {
            lines.extend(hits.iter().map(|hit| hit_line(hit, query, width, cx)));
        }
        for (line, row) in lines.into_iter().zip(inside.rows()) {
            paint::put(line, row, buffer);
        }
        if let Some(pattern) = query.and_then(|query| query.pattern.as_ref()) {
            let below = Rect { y: inside.y + top, height: inside.height - top, ..inside };
            paint::mark_matches(pattern.regex(), cx.theme.matched, below, buffer);
        }
    }

    /// As many of the last exchanges as fit whole. The very last reply may take all the room.
    fn last_words(&self, width: usize, height: usize, cx: &Context<'_>) -> Vec<Line<'static>> {
        let mut lines = Vec::new();
        for Exchange { prompt, reply } in &self.exchanges {
            let mut own =
                wrapped("› ", prompt, width, PROMPT_ROWS.min(height.div_ceil(2)), cx.theme.user);
            let most = if lines.is_empty() { height - own.len() } else { REPLY_ROWS };
            own.extend(wrapped("  ", reply, width, most, Style::new()));
            if !lines.is_empty() {
                own.push(Line::default());
            }
            if own.len() + lines.len() > height {
                break;
            }
            lines.splice(..0, own);
        }
        lines
    }
}

/// What to type to go on with a session in its agent.
pub fn resume_command(entry: &Entry, host: &dyn Host) -> Option<String> {
    host.resume_command(&entry.agent, &entry.id, entry.cwd.as_deref())
}

fn heading(entry: &Entry, width: usize, cx: &Context<'_>) -> Vec<Line<'static>> {
    let mut facts = vec![entry.agent.clone()];
    let totals = &entry.totals;
    facts.extend(figures::plurals(&[(totals.user_prompts, "prompt"), (totals.tool_calls, "call")]));
    facts.extend(entry.last.map(|last| figures::local(last, &cx.settings.zone, "%Y-%m-%d %H:%M")));
    facts.push(entry.branch.clone());
    let command = resume_command(entry, &**cx.host);
    if command.is_none() {
        facts.extend(entry.cwd.as_deref().map(|cwd| text::line(&cx.settings.shorten(cwd))));
    }
    facts.retain(|fact| !fact.is_empty());
    let mut lines = vec![Line::styled(facts.join(" · "), cx.theme.muted)];
    let command = command.unwrap_or_default();
    match command.rsplit_once(" && ") {
        Some((first, second)) if text::width(&command) + 2 > width => {
            lines.extend(wrapped("$ ", &format!("{first} &&"), width, 1, cx.theme.code));
            lines.extend(wrapped("  ", second, width, 2, cx.theme.code));
        }
        _ => lines.extend(wrapped("$ ", &command, width, 1, cx.theme.code)),
    }
    lines
}

fn hit_line(hit: &Hit, query: Option<&Query>, width: usize, cx: &Context<'_>) -> Line<'static> {
    const SPEAKER: usize = 8;
    let when = figures::local(hit.time, &cx.settings.zone, "%H:%M ");
    let room = width.saturating_sub(when.len() + SPEAKER + 1);
    let words = text::line(&hit.text);
    let found = query.and_then(|query| query.pattern.as_ref()?.regex().find(&words));
    let excerpt = match found {
        Some(found) => {
            let (before, rest) = words.split_at(found.start());
            text::fit_end(before, room.saturating_sub(text::width(rest)).max(room / 3)) + rest
        }
        None => text::fit_end(&cx.settings.shorten(&words), room),
    };
    Line::from(vec![
        Span::styled(when, cx.theme.muted),
        Span::styled(text::pad(&text::line(hit.speaker()), SPEAKER) + " ", cx.theme.tool),
        Span::raw(excerpt),
    ])
}

/// At most `most` rows, of which the first starts with `lead`. None for no words.
fn wrapped(lead: &str, words: &str, width: usize, most: usize, style: Style) -> Vec<Line<'static>> {
    let room = width.saturating_sub(2);
    let mut lines = Vec::new();
    let mut rest = words;
    while !rest.is_empty() && lines.len() < most {
        // The last row gets all the rest, so that it ends in an ellipsis.
        let end = if lines.len() + 1 == most { rest.len() } else { text::wrap_point(rest, room) };
        let lead = if lines.is_empty() { lead } else { "  " };
        lines.push(Line::styled(format!("{lead}{}", text::fit(&rest[..end], room)), style));
        rest = &rest[end..];
    }
    lines
}

fn exchanges(session: &Session, bodies: &dyn BodyStore) -> Vec<Exchange> {
    let words = |node: NodeRef<'_>, field: Field| {
        let Some(piece) = node.get().pieces(field).first() else { return String::new() };
        let Ok(whole) = bodies.text(piece) else { return label::opening(piece) };
        let start = plain(&whole[..whole.floor_char_boundary(MOST_BYTES)]);
        if whole.len() > MOST_BYTES { start + "…" } else { start }
    };
    let mut exchanges = Vec::new();
    let has_last_word = |&position: &usize| {
        !session.turns[position].has_only_legs()
            && session.later_parts(position).all(|part| part.has_only_legs())
    };
    let positions = (0..session.turns.len()).rev().filter(has_last_word);
    let roots = positions.map(|position| session.turns[position].root());
    for root in roots.filter(|root| root.has_children() || root.is_user_prompt()).take(MOST_TURNS) {
        let reply = label::last_reply(root).map(|reply| words(reply, Field::Reply));
        let reply = reply.unwrap_or_default();
        // The whole text of another agent's report is markup for the model.
        let prompt = if root.author() == Some(Author::Agent) || root.turn.is_continued() {
            label::prose(&label::node(root, session).marked_text())
        } else {
            words(root, Field::Prompt)
        };
        if !prompt.is_empty() || !reply.is_empty() {
            exchanges.push(Exchange { prompt, reply });
        }
    }
    exchanges
}

/// Markdown's words on one line, without its marks and the targets of its links.
fn plain(markdown: &str) -> String {
    // A line such as `::git-push{cwd="/shop"}` tells the agent's own app to draw a button.
    let is_directive = |line: &str| line.starts_with("::") && line.contains('{');
    let lines: Vec<&str> = markdown.lines().filter(|line| !is_directive(line)).collect();
    let mut words = String::new();
    for event in Parser::new(&lines.join("\n")) {
        match event {
            Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) => {
                words += &text;
            }
            Event::Start(Tag::Item) => words += " · ",
            Event::Start(Tag::Paragraph | Tag::Heading { .. } | Tag::CodeBlock(_))
            | Event::SoftBreak
            | Event::HardBreak => words += " ",
            _ => {}
        }
    }
    text::line(&words)
}
