//! Markdown as styled lines. Links are shown with their target and are never made clickable.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::style::{Modifier, Style};
use ratatui::text::Span;
use spanwatch_report::text;

use super::lines::Document;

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
    code: Option<CodeBlock>,
    /// Row by row.
    table: Vec<Vec<Cell>>,
}

struct CodeBlock {
    language: String,
    text: String,
}

type Cell = Vec<Span<'static>>;

impl Document {
    pub fn markdown(&mut self, markdown: &str, style: Style) {
        if self.add_if_long(markdown, style) {
            return;
        }
        let mut writer = Writer { styles: vec![style], ..Writer::default() };
        let options =
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        for event in Parser::new_ext(&text::block(markdown), options) {
            writer.event(event, self);
        }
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
                self.text(&words, document)
            }
            Event::Code(code) => self.write(&code, theme.code),
            // People break their prompts' lines on purpose.
            Event::SoftBreak | Event::HardBreak => self.end_line(document),
            Event::Rule => document.line([Span::styled("────────", theme.border)]),
            Event::TaskListMarker(done) => self.write(if done { "☑ " } else { "☐ " }, Style::new()),
            _ => {}
        }
    }

    fn text(&mut self, words: &str, document: &mut Document) {
        if let Some(code) = &mut self.code {
            code.text.push_str(words);
            return;
        }
        for part in words.split_inclusive('\n') {
            self.write(part.trim_end_matches('\n'), Style::new());
            if part.ends_with('\n') {
                self.end_line(document);
            }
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
            Tag::Item => self.bullet = Some(self.next_bullet()),
            Tag::CodeBlock(kind) => {
                self.end_line(document);
                let language = match kind {
                    CodeBlockKind::Fenced(info) => info.to_string(),
                    CodeBlockKind::Indented => String::new(),
                };
                self.code = Some(CodeBlock { language, text: String::new() });
            }
            _ => {}
        }
        self.styles.push(self.style().patch(style));
    }

    fn next_bullet(&mut self) -> String {
        let Some(Some(number)) = self.lists.last_mut() else { return "• ".into() };
        let bullet = format!("{number}. ");
        *number = number.saturating_add(1);
        bullet
    }

    fn end(&mut self, tag: TagEnd, document: &mut Document) {
        self.styles.pop();
        match tag {
            TagEnd::Link | TagEnd::Image => self.end_link(document),
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.line);
                match self.table.last_mut() {
                    Some(row) => row.push(cell),
                    None => self.table.push(vec![cell]),
                }
            }
            TagEnd::TableHead | TagEnd::TableRow => self.table.push(Vec::new()),
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => {}
            TagEnd::Item => self.end_line(document),
            block => self.end_block(block, document),
        }
    }

    fn end_link(&mut self, document: &Document) {
        let Some(target) = self.link.take() else { return };
        let shows_target = self.line.last().is_some_and(|words| words.content == target);
        if !shows_target {
            self.write(&format!(" ({})", text::fit(&target, 200)), document.theme.muted);
        }
    }

    fn end_block(&mut self, block: TagEnd, document: &mut Document) {
        self.end_line(document);
        match block {
            TagEnd::List(_) => {
                self.lists.pop();
            }
            TagEnd::BlockQuote(_) => self.quotes = self.quotes.saturating_sub(1),
            TagEnd::Table => self.write_table(document),
            _ => {
                if let Some(code) = self.code.take() {
                    document.code(&code.text, &code.language, |_| "  ".into());
                }
            }
        }
        if self.lists.is_empty() {
            document.gap();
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
        let width = |cell: &Cell| cell.iter().map(Span::width).sum::<usize>();
        let rows = std::mem::take(&mut self.table);
        let widths: Vec<usize> = (0..)
            .map_while(|column| rows.iter().filter_map(|row| row.get(column)).map(width).max())
            .collect();
        for row in rows.into_iter().filter(|row| !row.is_empty()) {
            let mut line = Vec::new();
            for (cell, &widest) in row.into_iter().zip(&widths) {
                let padding = widest.min(40).saturating_sub(width(&cell)) + 2;
                line.extend(cell);
                line.push(" ".repeat(padding).into());
            }
            document.line(line);
        }
    }
}
