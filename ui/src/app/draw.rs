//! The second step of a frame, which only reads the state.

use ratatui::buffer::Buffer;
use ratatui::layout::Margin;
use ratatui::text::Line;
use spanwatch_model::Session;

use super::App;
use crate::keymap::Action;
use crate::panes::{Pane, prompts, status};
use crate::{Context, paint, theme};

impl App {
    pub(super) fn draw_frame(&self, buffer: &mut Buffer) {
        let cx = self.data.context();
        self.panes.sessions.draw(&cx, buffer);
        if let Some(session) = cx.session {
            status::draw(session, &cx, self.areas.status, buffer);
        }
        if let (Some(player), Some(session)) = (&self.player, &self.data.session) {
            self.panes.scrub.draw(player, session, &cx, buffer);
        }
        if let (Some(output), Some(area)) = (&self.output, self.areas.output) {
            output.draw_pane(&cx, area, buffer);
        }
        if let Some(page) = self.mode.page() {
            page.draw(&cx, self.areas.body, buffer);
            if let Some(regex) = self.search.regex().filter(|_| self.is_page_searched()) {
                paint::mark_matches(
                    regex,
                    cx.theme.matched,
                    paint::inside(self.areas.body),
                    buffer,
                );
            }
        } else if let Some(session) = cx.session {
            self.draw_panes(session, &cx, buffer);
        } else {
            self.draw_welcome(&cx, buffer);
        }
        if !self.areas.banner.is_empty() {
            let has_key = self.mode.page().is_none_or(|page| !page.takes_letters());
            prompts::draw_banner(
                has_key.then_some(Action::Waiting),
                &cx,
                self.areas.banner,
                buffer,
            );
        }
        self.draw_footer(&cx, buffer);

        if !cx.settings.colour {
            theme::remove_colour(buffer, cx.theme.base);
        }
        if cx.settings.ascii {
            theme::replace_symbols(buffer);
        }
    }

    fn draw_welcome(&self, cx: &Context<'_>, buffer: &mut Buffer) {
        let welcome = &self.panes.welcome;
        let reached = welcome.view.draw(&welcome.lines, buffer);
        if reached.is_some_and(|percent| percent < 100)
            && let Some(last_row) = self.areas.body.rows().next_back()
        {
            paint::put(Line::styled(" ↓ more", cx.theme.muted), last_row, buffer);
        }
    }

    fn draw_panes(&self, session: &Session, cx: &Context<'_>, buffer: &mut Buffer) {
        let panes = &self.panes;
        if let Some(area) = self.areas.now {
            panes.now.draw(cx, area, buffer);
        }
        for &(pane, area) in &self.areas.panes {
            let focused = pane == panes.focus;
            match pane {
                Pane::Tree => panes.tree.draw(&self.outline, session, focused, cx, area, buffer),
                Pane::Events => panes.events.draw(session, focused, cx, area, buffer),
                Pane::Verdict => panes.verdict.draw(focused, cx, area, buffer),
                Pane::Detail => {
                    let subject = panes.selected.and_then(|place| self.data.subject(place));
                    panes.detail.draw(subject.as_ref(), focused, cx, area, buffer);
                }
                Pane::Prompts => {
                    let prompts = prompts::list(cx, self.prompt_scope(), panes.focus);
                    panes.prompts.draw(&prompts, focused, cx, self.areas.prompt_list, buffer);
                    if let (Some(card), Some(area)) = (&self.answering.card, self.areas.card) {
                        card.draw(focused, cx, area, buffer);
                    }
                }
            }
            if let Some(regex) = self.search.regex() {
                paint::mark_matches(regex, cx.theme.matched, area.inner(Margin::new(1, 1)), buffer);
            }
        }
    }
}
