//! Lays out the summary's headings, sentences and tables for one width.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::insight::Place;
use spanwatch_model::query::Bookmark;
use spanwatch_model::{Kind, NodeRef, Session, Time};
use spanwatch_report::{label, text};

use crate::{Theme, paint, styles};

/// Each with the node that it is about.
pub type Rows = Vec<(Line<'static>, Option<Bookmark>)>;

/// A table's first column keeps at least this much room, at the cost of its later ones.
const NARROWEST_LABEL: usize = 20;

pub struct Sheet<'a> {
    pub session: &'a Session,
    pub now: Time,
    pub theme: Theme,
    pub width: usize,
    rows: Rows,
}

/// A row of a table. Its label takes the room that the figures leave.
pub struct Entry {
    pub label: Line<'static>,
    pub figures: Vec<Line<'static>>,
    pub node: Option<Place>,
}

/// A column of figures that a table has room for.
struct Column {
    /// Among an entry's figures.
    index: usize,
    width: usize,
}

impl<'a> Sheet<'a> {
    pub fn new(session: &'a Session, now: Time, theme: Theme, width: usize) -> Sheet<'a> {
        Sheet { session, now, theme, width, rows: Rows::new() }
    }

    pub fn into_rows(self) -> Rows {
        self.rows
    }

    pub fn line(&mut self, line: impl Into<Line<'static>>) {
        self.rows.push((line.into(), None));
    }

    pub fn heading(&mut self, title: &str, figure: &str) {
        if !self.rows.is_empty() {
            self.line("");
        }
        let title = Span::styled(text::line(title), self.theme.heading);
        self.line(vec![title, Span::styled(format!("  {figure}"), self.theme.strong)]);
    }

    pub fn say(&mut self, mark: Span<'static>, sentence: &str, node: Option<Place>) {
        let indent = Span::raw(" ".repeat(mark.width()));
        let sentence = text::line(sentence);
        let rows = text::wrap(&sentence, self.width.max(20).saturating_sub(mark.width()));
        for (index, row) in rows.into_iter().enumerate() {
            // A sentence is one stop for the cursor, however many rows it takes.
            let (lead, node) = if index == 0 { (&mark, node) } else { (&indent, None) };
            self.add_row(vec![lead.clone(), Span::raw(row.to_owned())].into(), node);
        }
    }

    pub fn remark(&mut self, sentence: &str) {
        for row in text::wrap(&text::line(sentence), self.width.max(20)) {
            self.line(Span::styled(row.to_owned(), self.theme.muted));
        }
    }

    pub fn spaced_table(&mut self, titles: &[&str], entries: Vec<Entry>) {
        if !entries.is_empty() {
            self.line("");
        }
        self.table(titles, entries);
    }

    /// `titles` has one for the labels and one for each figure. Figures that do not fit are dropped
    /// from the right.
    pub fn table(&mut self, titles: &[&str], entries: Vec<Entry>) {
        if entries.is_empty() {
            return;
        }
        let title = |title: &&str| Line::from(Span::styled(title.to_string(), self.theme.muted));
        let header = Entry {
            label: title(&titles[0]),
            figures: titles[1..].iter().map(title).collect(),
            node: None,
        };
        let columns = self.columns(&header, &entries);
        let room = self.width.saturating_sub(total_width(&columns));
        for mut entry in [header].into_iter().chain(entries) {
            let mut line = paint::fit(entry.label, room);
            line.push_span(" ".repeat(room.saturating_sub(line.width())));
            for column in &columns {
                let figure = std::mem::take(&mut entry.figures[column.index]);
                line.push_span(" ".repeat(column.width - figure.width()));
                line.extend(figure);
            }
            self.add_row(line, entry.node);
        }
    }

    fn add_row(&mut self, line: Line<'static>, node: Option<Place>) {
        self.rows.push((line, node.map(|place| Bookmark::at(place, self.session))));
    }

    fn columns(&self, header: &Entry, entries: &[Entry]) -> Vec<Column> {
        let mut columns = Vec::new();
        for (index, title) in header.figures.iter().enumerate() {
            let widest =
                entries.iter().map(|entry| entry.figures[index].width()).max().unwrap_or(0);
            if widest > 0 {
                columns.push(Column { index, width: widest.max(title.width()) + 2 });
            }
        }
        while columns.len() > 1 && total_width(&columns) + NARROWEST_LABEL > self.width {
            columns.pop();
        }
        columns
    }

    /// A node as the tree shows it, after the number of its turn. A root stands for all parts of
    /// its turn.
    pub fn entry(&self, place: Place, figures: Vec<Line<'static>>) -> Entry {
        let node = spokesman(place.within(self.session));
        let mut label = label::node(node, self.session);
        match node.kind() {
            Kind::Tool => label.name = label::short_name(node),
            Kind::Request => label.text = label::prose(&label.text),
            _ => {}
        }
        let digits = self.session.turn_number(self.session.turns.len() - 1).to_string().len();
        let mut number = self.session.turn_number(place.turn);
        if place.node == 0 {
            number.part = None;
        }
        let mut line = Line::from(Span::styled(format!("#{number:<digits$} "), self.theme.muted));
        if !label.name.is_empty() && node.kind() != Kind::Request {
            line.push_span(Span::styled(
                format!("{} ", label.name),
                styles::name_style(node, &self.theme),
            ));
        }
        let style = if label.is_remark { self.theme.muted } else { Style::new() };
        line.push_span(Span::styled(
            text::fit(&label.marked_text(), self.width).into_owned(),
            style,
        ));
        Entry { label: line, figures, node: Some(place) }
    }
}

/// A request that said nothing goes by its first call.
fn spokesman(node: NodeRef<'_>) -> NodeRef<'_> {
    let mut calls = node.children().filter(|child| child.kind() == Kind::Tool);
    if node.is_silent_request() { calls.next().unwrap_or(node) } else { node }
}

fn total_width(columns: &[Column]) -> usize {
    columns.iter().map(|column| column.width).sum()
}
