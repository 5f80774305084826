//! Lays out and draws one frame.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use spanwatch_model::Time;
use spanwatch_report::{figures, text};

use super::{App, Question};
use crate::keymap::Action;
use crate::panes::footer::Hints;
use crate::panes::{Pane, footer, header, prompts, welcome};
use crate::{filter, paint, theme};

/// Under this many columns, one pane shows at a time.
const WIDE: u16 = 110;

impl App {
    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, now: Time) {
        self.tick(now);
        self.go_to_first_match();
        buffer.set_style(area, self.scene.settings.theme.base);
        let has_status = u16::from(self.scene.session.is_some() && !self.is_browsing());
        let rows = [
            Constraint::Length(1),
            Constraint::Length(has_status),
            Constraint::Fill(1),
            Constraint::Length(self.player.is_some().into()),
            Constraint::Length(1),
        ];
        let [bar, status, body, scrub, bottom] = Layout::vertical(rows).areas(area);

        let (tabs, cx) = (self.tabs(), self.scene.context());
        let ends = header::draw_sessions(&tabs, &cx, bar, buffer);
        self.panes.tabs = ends.into_iter().zip(tabs.iter().map(|session| session.key())).collect();
        cx.session
            .into_iter()
            .for_each(|session| header::draw_status(session, &cx, status, buffer));
        if let Some((player, session)) = self.player.as_ref().zip(self.scene.session.as_ref()) {
            self.panes.scrub.draw(player, session, &cx, scrub, buffer);
        }
        let output = self.output.as_ref().filter(|_| self.pages.is_empty() && !self.panes.zoomed);
        let body = output.map_or(body, |output| output.draw_pane(&cx, body, buffer));
        self.panes.areas.clear();
        match (self.pages.last_mut(), cx.session) {
            (Some(page), _) => page.draw(&cx, body, buffer),
            (None, None) => {
                let text = welcome::document(&cx).lines;
                let reached = self.panes.welcome.draw(&text, body.inner(Margin::new(1, 1)), buffer);
                if let Some(last_row) =
                    body.rows().next_back().filter(|_| reached.is_some_and(|percent| percent < 100))
                {
                    paint::put(Line::styled(" ↓ more", cx.theme.muted), last_row, buffer);
                }
            }
            (None, Some(_)) => self.draw_panes(body, buffer),
        }
        self.commands.extend(self.pages.last_mut().and_then(|page| page.needs()));
        if !self.panes.areas.iter().any(|(pane, _)| *pane == Pane::Prompts) || self.player.is_some()
        {
            self.disarm();
        }
        self.draw_footer(bottom, buffer);

        if !self.scene.settings.colour {
            theme::remove_colour(buffer, self.scene.settings.theme.base);
        }
        if self.scene.settings.ascii {
            theme::replace_symbols(buffer);
        }
    }

    fn go_to_first_match(&mut self) {
        let Some((first, session)) = self.search.poll().zip(self.scene.shown()) else { return };
        if let Some(spot) = first.find(session) {
            self.outline.reveal(session, spot, self.panes.tree.height(), self.scene.now());
        }
    }

    fn arrange(&self, area: Rect, prompts_height: u16) -> Vec<(Pane, Rect)> {
        let focus = self.panes.focus;
        if self.panes.zoomed {
            return vec![(focus, area)];
        }
        let [above, below] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(prompts_height)]).areas(area);
        if area.width < WIDE && self.shows_attempt() && focus == Pane::Tree {
            let [tree, verdict] =
                Layout::vertical([Constraint::Fill(1), Constraint::Percentage(42)]).areas(above);
            return vec![(Pane::Tree, tree), (Pane::Verdict, verdict), (Pane::Prompts, below)];
        }
        if area.width < WIDE {
            return vec![
                (if focus == Pane::Prompts { Pane::Detail } else { focus }, above),
                (Pane::Prompts, below),
            ];
        }
        let [tree, right] =
            Layout::horizontal([Constraint::Percentage(self.panes.split.0), Constraint::Fill(1)])
                .areas(above);
        let [events, detail] =
            Layout::vertical([Constraint::Percentage(self.panes.split.1), Constraint::Fill(1)])
                .areas(right);
        // An attempt's verdict shares its place with the events, which show while they have the
        // focus.
        let upper = if self.shows_attempt() && focus != Pane::Events {
            Pane::Verdict
        } else {
            Pane::Events
        };
        vec![(Pane::Tree, tree), (upper, events), (Pane::Detail, detail), (Pane::Prompts, below)]
    }

    fn draw_panes(&mut self, area: Rect, buffer: &mut Buffer) {
        let (subject, selected_prompt) = (self.subject(), self.selected_prompt());
        let cx = self.scene.context();
        let Some(session) = cx.session else { return };
        let prompts = prompts::list(&cx, self.player.is_some());
        let cursor =
            self.outline.selected(session, cx.now).filter(|_| !self.outline.is_following());
        let card = self.answering.card.as_ref().filter(|_| self.player.is_none());
        let card_height =
            card.map_or(0, |card| card.height(area.width, (area.height / 2).max(8), &cx));
        // Beside a card, the list is worth its rows only for other prompts that wait.
        let is_listed =
            card.is_none() || prompts.iter().filter(|prompt| prompt.wait.is_open()).count() > 1;
        let list_height = if is_listed { prompts::height(&prompts, area.height) } else { 0 };
        self.panes.areas = self.arrange(area, list_height + card_height);
        let panes = &mut self.panes;
        for &(pane, area) in &panes.areas {
            let focused = pane == panes.focus;
            match pane {
                Pane::Tree => {
                    panes.tree.draw(&mut self.outline, session, focused, &cx, area, buffer)
                }
                Pane::Events => panes.events.draw(session, cursor, focused, &cx, area, buffer),
                Pane::Verdict => {
                    panes.verdict.draw(session.about.eval.as_ref(), focused, &cx, area, buffer)
                }
                Pane::Prompts => match self.answering.card.as_mut().filter(|_| card_height > 0) {
                    Some(card) => {
                        let rows = [
                            Constraint::Length(if panes.zoomed { 0 } else { list_height }),
                            Constraint::Fill(1),
                        ];
                        let [list, below] = Layout::vertical(rows).areas(area);
                        panes.prompts.draw(&prompts, selected_prompt, focused, &cx, list, buffer);
                        card.draw(focused, &cx, below, buffer);
                    }
                    None => {
                        panes.prompts.draw(&prompts, selected_prompt, focused, &cx, area, buffer)
                    }
                },
                Pane::Detail => {
                    subject.iter().for_each(|subject| panes.detail.prepare(subject, &cx));
                    panes.detail.draw(
                        subject.as_ref(),
                        self.search.pattern.as_ref(),
                        focused,
                        &cx,
                        area,
                        buffer,
                    );
                }
            }
            if let Some(pattern) = &self.search.pattern {
                paint::mark_matches(
                    pattern,
                    cx.theme.matched,
                    area.inner(Margin::new(1, 1)),
                    buffer,
                );
            }
        }
    }

    fn draw_footer(&mut self, area: Rect, buffer: &mut Buffer) {
        let place = self.place();
        let (cx, width) = (self.scene.context(), usize::from(area.width));
        let theme = cx.theme;
        let typing = |lead: &'static str, field: &crate::field::TextField| -> Line<'static> {
            [vec![Span::styled(lead, theme.focus)], field.spans(width / 2)].concat().into()
        };
        let aside = |error: &Option<String>, otherwise: Line<'static>| match error {
            Some(error) => {
                Line::styled(text::fit(&text::line(error), width * 2 / 3).into_owned(), theme.error)
            }
            None => otherwise,
        };
        let (left, right) = match (&self.question, &self.message) {
            (Some(Question::Search { field, error }), _) => {
                (typing(" / ", field), aside(error, place))
            }
            (Some(Question::Filter { field, error }), _) => (
                typing(" filter: ", field),
                aside(error, Line::styled(text::fit(filter::EXAMPLES, width / 2), theme.muted)),
            ),
            (Some(Question::Breakpoint(field)), Some(message)) if message.is_warning => {
                (typing(" break at: ", field), aside(&Some(message.text.clone()), Line::default()))
            }
            (Some(Question::Breakpoint(field)), _) => {
                let set = &cx.control.breakpoints;
                let hint = match set.len() {
                    _ if set.contains(&field.text()) => "Enter removes it ".to_owned(),
                    0 => "like Edit, or Bash:rm * ".to_owned(),
                    _ => format!("Tab picks one to remove: {} ", text::line(&set.join(", "))),
                };
                (
                    typing(" break at: ", field),
                    Line::styled(text::fit(&hint, width / 2).into_owned(), theme.muted),
                )
            }
            (Some(Question::SaveBeforeQuitting), _) => {
                let question = if width < 100 {
                    " Save what arrived? "
                } else {
                    " What came over the network exists nowhere else. Save it? "
                };
                (
                    vec![
                        Span::styled(question, theme.alert),
                        "  y save   n quit   Esc stay".into(),
                    ]
                    .into(),
                    Line::default(),
                )
            }
            (None, Some(message)) => (
                Line::styled(
                    format!(" {}", text::line(&message.text)),
                    if message.is_warning { theme.waiting } else { theme.strong },
                ),
                Line::default(),
            ),
            (None, None) => (
                footer::hints(
                    &self.hints(area.width),
                    width.saturating_sub(place.width() + 1),
                    &cx,
                ),
                place,
            ),
        };
        paint::put_apart(left, right, area, buffer);
    }

    /// Where the view is: among the matches, in time, or behind the end.
    fn place(&mut self) -> Line<'static> {
        let (theme, keymap) = (self.scene.settings.theme, &self.scene.settings.keymap);
        let Some(session) = self.scene.shown().filter(|_| self.pages.is_empty()) else {
            return Line::default();
        };
        let (end, found) = (keymap.key(Action::Bottom), &self.search.found);
        let text = if self.search.pattern.is_some() {
            let count = if found.matches.len() == 1 {
                "1 match".into()
            } else {
                format!("{} matches", figures::exact(Some(found.matches.len() as u64)))
            };
            format!("{count}{}", if found.finished { "" } else { "…" })
        } else if self.player.is_some() {
            format!("{end} to now")
        } else if self.outline.is_following() {
            return Line::styled("following ", theme.ok);
        } else {
            match self
                .outline
                .selected(session, self.scene.now())
                .map_or(0, |spot| session.turns.len() - spot.turn - 1)
            {
                0 => format!("{end} follows"),
                later => format!("↓ {} · {end} follows", figures::plural(later as u64, "turn")),
            }
        };
        Line::styled(text + " ", theme.muted)
    }

    fn hints(&self, width: u16) -> Hints {
        use Action::*;
        if let Some(page) = self.pages.last() {
            return page.hints();
        }
        let mut hints = match &self.player {
            _ if self.scene.session.is_none() => {
                vec![(Copy, "copy"), (Open, "older sessions"), (Doctor, "doctor"), (Quit, "quit")]
            }
            _ if self.is_card_zoomed() => vec![(Back, "back"), (Up, "scroll"), (Bottom, "the end")],
            _ if matches!(self.panes.focus, Pane::Detail | Pane::Verdict) => {
                vec![(Back, "back"), (Up, "scroll"), (Copy, "copy"), (Raw, "raw"), (Pager, "pager")]
            }
            _ if self.search.pattern.is_some() => {
                vec![(NextMatch, "next"), (PreviousMatch, "previous"), (Back, "end search")]
            }
            Some(player) => {
                let toggle = if player.is_playing() { "pause" } else { "play" };
                vec![
                    (Pause, toggle),
                    (StepBack, "step"),
                    (Slower, "speed"),
                    (NextProblem, "problem"),
                    (NextTurn, "turn"),
                    (Up, "move"),
                ]
            }
            None => vec![
                (Up, "move"),
                (Select, "detail"),
                (NextProblem, "problem"),
                (Search, "search"),
                (Waiting, "waiting"),
                (Summary, "summary"),
                (Doctor, "doctor"),
                (Pause, "pause"),
                (Open, "open"),
            ],
        };
        if width < WIDE && self.scene.session.is_some() {
            hints.insert(1, (NextPane, "pane"));
        }
        if self.shows_attempt() && self.panes.focus == Pane::Tree && self.search.pattern.is_none() {
            hints.insert(2, (Back, "runs"));
        }
        hints.push((Help, "keys"));
        hints
    }
}
