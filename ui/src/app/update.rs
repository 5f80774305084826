//! The first step of a frame. It makes every change of state that the area and the time call for,
//! so that drawing makes none.

use ratatui::layout::{Constraint, Layout, Margin, Rect};
use spanwatch_model::Time;

use super::App;
use super::areas::{Areas, Wanted};
use super::mode::Mode;
use crate::Command;
use crate::panes::scrub::ScrubBar;
use crate::panes::{Pane, prompts, welcome};

impl App {
    pub(super) fn update_frame(&mut self, area: Rect, now: Time) {
        self.tick(now);
        self.data.count_repeats();
        if let Some(session) = self.data.shown() {
            self.outline.rows.update_filter(session, self.data.now(), &self.data.host);
        }
        self.go_to_first_match();
        self.go_to_found_problem();
        self.go_to_found_node();
        self.put_chosen_on_card();
        self.areas = self.arrange_screen(area);
        self.update_bars();
        self.update_body();
        self.preload();
        if let Some(reaction) = self.mode.page_mut().and_then(|page| page.take_late_reaction()) {
            self.react(reaction);
            return self.update_frame(area, now);
        }
        if self.areas.card.is_none() {
            self.disarm();
        }
    }

    fn arrange_screen(&self, area: Rect) -> Areas {
        let is_about_all = self.mode.page().is_some_and(|page| page.is_about_all_sessions());
        let has_status = self.data.session.is_some() && !self.mode.is_browsing() && !is_about_all;
        let heights = [
            Constraint::Length(1),
            Constraint::Length(has_status.into()),
            Constraint::Fill(1),
            Constraint::Length(self.player.is_some().into()),
            Constraint::Length(self.hides_live_prompt().into()),
            Constraint::Length(1),
        ];
        let [sessions, status, body, scrub, banner, footer] = Layout::vertical(heights).areas(area);
        let mut areas = Areas { sessions, status, body, scrub, banner, footer, ..Areas::default() };
        if self.output.is_some() && matches!(self.mode.screen(), Mode::Panes) {
            let [rest, output] =
                Layout::vertical([Constraint::Fill(1), Constraint::Percentage(25)]).areas(body);
            areas.body = rest;
            areas.output = Some(output);
        }
        areas
    }

    fn update_bars(&mut self) {
        let tabs = if self.mode.is_browsing() { &[] } else { self.data.tabs.shown() };
        self.panes.sessions.update(tabs, &self.data.context(), self.areas.sessions);
        if let (Some(player), Some(session)) = (&self.player, &self.data.session) {
            self.panes.scrub.update(player, session, &self.data.host, self.areas.scrub);
        } else {
            self.panes.scrub = ScrubBar::default();
        }
        if let (Some(output), Some(_)) = (&self.output, self.areas.output) {
            output.update();
        }
    }

    fn update_body(&mut self) {
        let cx = self.data.context();
        if let Some(page) = self.mode.page_mut() {
            page.update(&cx, self.areas.body);
        } else if cx.session.is_none() {
            let welcome = &mut self.panes.welcome;
            welcome.lines = welcome::document(&cx).lines;
            welcome.view.update(&welcome.lines, self.areas.body.inner(Margin::new(1, 1)));
        } else {
            self.panes.selected = self.selected();
            self.arrange_panes();
            self.arrange_now();
            self.update_panes();
        }
        if let Mode::Runs { browser, .. } = self.mode.screen_mut() {
            self.commands.extend(browser.take_attempts_to_load().into_iter().map(Command::Load));
        }
    }

    /// The list of prompts decides how much room is left for the others, so it is updated here.
    fn arrange_panes(&mut self) {
        let (shows_card, meant) = (self.shows_card(), self.prompt_for_keys());
        let (cx, body) = (self.data.context(), self.areas.body);
        let prompts = prompts::list(&cx, self.prompt_scope(), self.panes.focus);
        let card = if shows_card { self.answering.card.as_ref() } else { None };
        let card_height =
            card.map_or(0, |card| card.height(body.width, (body.height / 2).max(8), &cx));
        // Beside a card, the list is worth its rows only for other prompts that wait.
        let is_listed = card.is_none() || prompts::count_pending(&prompts) > 1;
        let (focus, is_zoomed) = (self.panes.focus, self.mode.is_zoomed());
        let needed = prompts::height(&prompts, focus == Pane::Prompts, body.height);
        let list_height = if is_listed { needed } else { 0 };

        self.areas.panes = if is_zoomed {
            vec![(focus, body)]
        } else {
            let has_verdict = self.data.shows_attempt();
            let prompts_height = list_height + card_height;
            self.split.arrange(body, Wanted { focus, has_verdict, prompts_height })
        };

        let Some(area) = self.areas.of(Pane::Prompts) else { return };
        self.areas.prompt_list = area;
        if card.is_some() {
            let list_height = Constraint::Length(if is_zoomed { 0 } else { list_height });
            let [list, card] = Layout::vertical([list_height, Constraint::Fill(1)]).areas(area);
            self.areas.prompt_list = list;
            self.areas.card = Some(card);
        }
        let selected = match (self.panes.selected, cx.session) {
            (Some(place), Some(session)) => prompts::position(&prompts, place.within(session)),
            _ => None,
        };
        // Scrolling to an answered prompt would push one that waits out of view.
        let selected =
            selected.filter(|index| focus == Pane::Prompts || prompts[*index].wait.is_open());
        self.panes.prompts.update(selected, meant, self.areas.prompt_list);
    }

    fn arrange_now(&mut self) {
        let mut panes = self.areas.panes.iter_mut();
        let Some((_, tree)) = panes.find(|(pane, _)| *pane == Pane::Tree) else { return };
        let height = self.panes.now.update(self.player.is_none(), &self.data.context(), *tree);
        if height > 0 {
            tree.height -= height;
            self.areas.now = Some(Rect { y: tree.bottom(), height, ..*tree });
        }
    }

    fn update_panes(&mut self) {
        let (cx, panes) = (self.data.context(), &mut self.panes);
        if let (Some(card), Some(area)) = (&mut self.answering.card, self.areas.card) {
            card.update(&cx, area);
        }
        let Some(session) = cx.session else { return };
        if let Some(area) = self.areas.of(Pane::Tree) {
            panes.tree.update(&mut self.outline, &cx, area);
        }
        if let Some(area) = self.areas.of(Pane::Events) {
            let cursor = if self.outline.is_following() { None } else { panes.selected };
            panes.events.update(cursor, panes.focus == Pane::Events, &cx, area);
        }
        if let Some(area) = self.areas.of(Pane::Verdict) {
            panes.verdict.update(session.about.eval.as_ref(), &cx, area);
        }
        if let Some(area) = self.areas.of(Pane::Detail)
            && let Some(subject) = panes.selected.and_then(|place| self.data.subject(place))
        {
            panes.detail.update(&subject, self.search.regex(), &cx, area);
        }
    }
}
