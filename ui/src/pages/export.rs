//! Asks in which format to export the session on screen.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use super::{Input, Page, Reaction};
use crate::keymap::Action;
use crate::list::List;
use crate::panes::footer::Hints;
use crate::{Command, Context, paint};
use spanwatch_report::export::ExportFormat;
use spanwatch_report::text;

#[derive(Default)]
pub struct Export {
    list: List,
    drops_content: bool,
}

impl Page for Export {
    fn draw(&mut self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let inner = paint::frame(
            "export",
            "to a new file in the current folder",
            true,
            cx.theme,
            area,
            buffer,
        );
        let inner = inner.inner(Margin::new(1, 1));
        let line = |index: usize| {
            let format = ExportFormat::ALL[index];
            Line::from(vec![
                Span::styled(format!(" {:<10}", format.name()), cx.theme.strong),
                format.purpose().into(),
            ])
        };
        let formats = ExportFormat::ALL.len();
        self.list.draw(
            formats,
            line,
            cx.theme,
            Rect { height: inner.height.min(formats as u16), ..inner },
            buffer,
        );
        let disclosure = match self.drops_content {
            true => {
                "Without content: only structure, figures, ids and the names of tools and models."
            }
            false => {
                "With prompts, replies, inputs and outputs. Secrets are masked, but patterns can miss one."
            }
        };
        for (index, row) in
            text::wrap(disclosure, inner.width.saturating_sub(1).into()).into_iter().enumerate()
        {
            paint::put(
                Line::styled(format!(" {row}"), cx.theme.muted),
                paint::row(inner, formats + 1 + index),
                buffer,
            );
        }
    }

    fn handle(&mut self, input: Input, cx: &Context<'_>) -> Reaction {
        match (input, cx.session) {
            (Input::Key(_, Some(action)), _)
                if self.list.handle(action, ExportFormat::ALL.len()) => {}
            (Input::Key(_, Some(Action::NextPane)), _) => self.drops_content ^= true,
            (Input::Key(_, Some(Action::Select)), Some(session)) => {
                let (format, with_content) =
                    (ExportFormat::ALL[self.list.selected], !self.drops_content);
                let load = Some(Command::Export { format, with_content });
                return Reaction::Show { session: session.key(), node: None, load };
            }
            (Input::Click { y, .. }, _) => {
                self.list.selected = self.list.at(y).unwrap_or(self.list.selected)
            }
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    fn hints(&self) -> Hints {
        let content = if self.drops_content { "with content" } else { "without content" };
        vec![
            (Action::Select, "export"),
            (Action::NextPane, content),
            (Action::Up, "format"),
            (Action::Back, "back"),
        ]
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Export)
    }
}
