//! Markdown as styled lines. Links are shown with their target and are never made clickable.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::style::{Modifier, Style};
use ratatui::text::Span;

use spanwatch_report::text;

use super::Document;

#[derive(Default)]
struct Writer {
    line: Vec<Span<'static>>,
    styles: Vec<Style>,
    /// For each open list, its next number.
    lists: Vec<Option<u64>>,
    /// A list item's bullet, until its first line has been written.
    bullet: Option<String>,
    quotes: usize,
    link: Option<String>,
    code: Option<(String, String)>,
    table: Vec<Vec<Vec<Span<'static>>>>,
}

impl Document {
    pub fn markdown(&mut self, markdown: &str, style: Style) {
        let mut writer = Writer { styles: vec![style], ..Writer::default() };
        let options =
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        Parser::new_ext(&text::block(markdown), options)
            .for_each(|event| writer.event(event, self));
        writer.end_line(self);
    }
}

impl Writer {
    fn event(&mut self, event: Event<'_>, document: &mut Document) {
        let theme = document.theme;
        match event {
            Event::Start(tag) => self.start(tag, document),
            Event::End(tag) => self.end(tag, document),
            Event::Text(words) | Event::Html(words) | Event::InlineHtml(words) => {
                match &mut self.code {
                    Some((_, code)) => code.push_str(&words),
                    None => words.split_inclusive('\n').for_each(|part| {
                        self.write(part.trim_end_matches('\n'), Style::new());
                        if part.ends_with('\n') {
                            self.end_line(document);
                        }
                    }),
                }
            }
            Event::Code(code) => self.write(&code, theme.code),
            // People break their prompts' lines on purpose.
            Event::SoftBreak | Event::HardBreak => self.end_line(document),
            Event::Rule => document.line([Span::styled("────────", theme.border)]),
            Event::TaskListMarker(done) => self.write(if done { "☑ " } else { "☐ " }, Style::new()),
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>, document: &mut Document) {
        let mut style = Style::new();
        match tag {
            Tag::Emphasis => style = style.add_modifier(Modifier::ITALIC),
            Tag::Strong | Tag::TableHead => style = document.theme.strong,
            Tag::Strikethrough => style = style.add_modifier(Modifier::CROSSED_OUT),
            Tag::Heading { .. } => style = document.theme.heading,
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.link = Some(dest_url.to_string())
            }
            Tag::BlockQuote(_) => self.quotes += 1,
            Tag::List(first) => {
                self.end_line(document);
                self.lists.push(first);
            }
            Tag::Item => {
                let number = self
                    .lists
                    .last_mut()
                    .and_then(Option::as_mut)
                    .map(|next| std::mem::replace(next, next.saturating_add(1)));
                self.bullet = Some(number.map_or("• ".into(), |number| format!("{number}. ")));
            }
            Tag::CodeBlock(kind) => {
                self.end_line(document);
                let language = if let CodeBlockKind::Fenced(info) = kind {
                    info.to_string()
                } else {
                    String::new()
                };
                self.code = Some((language, String::new()));
            }
            _ => {}
        }
        self.styles.push(self.style().patch(style));
    }

    fn end(&mut self, tag: TagEnd, document: &mut Document) {
        self.styles.pop();
        match tag {
            TagEnd::Link | TagEnd::Image => {
                let target = self
                    .link
                    .take()
                    .filter(|target| self.line.last().is_none_or(|words| words.content != *target));
                target.into_iter().for_each(|target| {
                    self.write(&format!(" ({})", text::fit(&target, 200)), document.theme.muted)
                });
            }
            TagEnd::TableCell => {
                if self.table.is_empty() {
                    self.table.push(Vec::new());
                }
                self.table
                    .last_mut()
                    .into_iter()
                    .for_each(|row| row.push(std::mem::take(&mut self.line)));
            }
            TagEnd::TableHead | TagEnd::TableRow => self.table.push(Vec::new()),
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => {}
            TagEnd::Item => self.end_line(document),
            block => {
                self.end_line(document);
                match block {
                    TagEnd::List(_) => drop(self.lists.pop()),
                    TagEnd::BlockQuote(_) => self.quotes = self.quotes.saturating_sub(1),
                    TagEnd::Table => self.write_table(document),
                    _ => self.code.take().into_iter().for_each(|(language, code)| {
                        document.code(&code, &language, |_| "  ".into())
                    }),
                }
                if self.lists.is_empty() {
                    document.gap();
                }
            }
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    /// Cleans again, since an entity such as `&#27;` becomes a character only now.
    fn write(&mut self, words: &str, style: Style) {
        self.line
            .push(Span::styled(text::block(words).replace('\n', " "), self.style().patch(style)));
    }

    fn end_line(&mut self, document: &mut Document) {
        if self.line.is_empty() {
            return;
        }
        let bullet = self.bullet.take().unwrap_or_else(|| "  ".repeat(self.lists.len().min(1)));
        let lead = format!(
            "{}{}{bullet}",
            "│ ".repeat(self.quotes.min(6)),
            "  ".repeat(self.lists.len().saturating_sub(1).min(6))
        );
        document.line(
            [Span::styled(lead, document.theme.muted)].into_iter().chain(self.line.drain(..)),
        );
    }

    fn write_table(&mut self, document: &mut Document) {
        let width = |cell: &Vec<Span<'_>>| cell.iter().map(Span::width).sum::<usize>();
        let rows = std::mem::take(&mut self.table);
        let widths: Vec<usize> = (0..)
            .map_while(|column| rows.iter().filter_map(|row| row.get(column)).map(width).max())
            .collect();
        for row in rows.into_iter().filter(|row| !row.is_empty()) {
            document.line(row.into_iter().zip(&widths).flat_map(|(cell, widest)| {
                let padding = " ".repeat((*widest).min(40).saturating_sub(width(&cell)) + 2);
                cell.into_iter().chain([padding.into()])
            }));
        }
    }
}
