//! Asks in which format to export the session on screen.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use spanwatch_report::export::ExportFormat;
use spanwatch_report::text;

use super::{Input, Page, Reaction};
use crate::keymap::Action;
use crate::list::List;
use crate::panes::footer::Hints;
use crate::{Command, Context, paint};

const WITH_CONTENT: &str =
    "With prompts, replies, inputs and outputs. Secrets are masked, but patterns can miss one.";
const WITHOUT_CONTENT: &str =
    "Without content: only structure, figures, ids and the names of tools and models.";

#[derive(Default)]
pub struct Export {
    list: List,
    drops_content: bool,
}

impl Page for Export {
    fn update(&mut self, _: &Context<'_>, area: Rect) {
        let (formats, inner) = (ExportFormat::ALL.len(), text_area(area));
        self.list.update(formats, Rect { height: inner.height.min(formats as u16), ..inner });
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        paint::frame("export", "to a new file in the current folder", true, cx.theme, area, buffer);
        let line = |index: usize| {
            let format = ExportFormat::ALL[index];
            Line::from(vec![
                Span::styled(format!(" {:<10}", format.name()), cx.theme.strong),
                format.purpose().into(),
            ])
        };
        self.list.draw(line, cx.theme, buffer);

        let inner = text_area(area);
        let disclosure = if self.drops_content { WITHOUT_CONTENT } else { WITH_CONTENT };
        let wrapped = text::wrap(disclosure, inner.width.saturating_sub(1).into());
        for (text, row) in wrapped.into_iter().zip(inner.rows().skip(ExportFormat::ALL.len() + 1)) {
            paint::put(Line::styled(format!(" {text}"), cx.theme.muted), row, buffer);
        }
    }

    fn handle(&mut self, input: Input, cx: &Context<'_>) -> Reaction {
        match input {
            Input::Key(_, Some(Action::NextPane)) => self.drops_content = !self.drops_content,
            Input::Key(_, Some(Action::Select)) => {
                let Some(session) = cx.session else { return Reaction::Ignored };
                let export = Command::Export {
                    format: ExportFormat::ALL[self.list.selected],
                    with_content: !self.drops_content,
                };
                return Reaction::Show {
                    session: session.key(),
                    node: None,
                    command: Some(export),
                };
            }
            Input::Key(_, Some(action)) => {
                return Reaction::handled_if(self.list.handle(action, ExportFormat::ALL.len()));
            }
            Input::Click { y, .. } => self.list.click(y),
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

fn text_area(page: Rect) -> Rect {
    paint::inside(page).inner(Margin::new(1, 1))
}
