//! What each action does on the main screen.

use std::sync::Arc;

use spanwatch_model::{Kind, NodeRef, Session};
use spanwatch_report::finding;

use super::{App, Question};
use crate::field::TextField;
use crate::keymap::Action;
use crate::outline::Spot;
use crate::pages::doctor::Doctor;
use crate::pages::export::Export;
use crate::pages::help::Help;
use crate::pages::picker::Picker;
use crate::pages::raw::RawRecords;
use crate::pages::summary::Summary;
use crate::panes::{Pane, prompts, welcome};
use crate::player::Player;
use crate::search::Search;
use crate::{Command, list};

const MOST_ZOOM: u32 = 12;

impl App {
    pub(super) fn act(&mut self, action: Action) {
        let has_verdict = self.shows_attempt();
        let has_unsaved = self.has_unsaved();
        let panes = &mut self.panes;
        match action {
            Action::Quit => self.quit(),
            Action::Suspend => self.commands.push(Command::Suspend),
            Action::Save if has_unsaved => self.commands.push(Command::Save { then_quit: false }),
            Action::Save => {
                self.tell("Nothing to save: all that has arrived is in a file already.")
            }
            Action::Help => self.open_page(Box::<Help>::default()),
            Action::Doctor => self.open_page(Box::<Doctor>::default()),
            Action::Output => match &self.output {
                Some(output) => self.open_page(Box::new(output.page())),
                None => self.tell(
                    "Only a command that `spanwatch run --watch` started has its output here.",
                ),
            },
            Action::Open => self.open_page(Box::new(Picker::new(&self.scene.context()))),
            Action::Runs => self.open_runs(),
            Action::Mouse => {
                self.scene.settings.mouse ^= true;
                self.commands.push(Command::CaptureMouse(self.scene.settings.mouse));
                self.tell(if self.scene.settings.mouse {
                    "Mouse on."
                } else {
                    "Mouse off, so the terminal selects text."
                });
            }
            Action::NextPane => panes.focus = panes.focus.next(true, has_verdict),
            Action::PreviousPane => panes.focus = panes.focus.next(false, has_verdict),
            Action::ZoomPane => panes.zoomed ^= true,
            Action::Select if panes.focus == Pane::Verdict => panes.zoomed ^= true,
            Action::Select if panes.zoomed && panes.focus == Pane::Detail => self.back(),
            Action::Select => (panes.focus, panes.zoomed) = (Pane::Detail, true),
            Action::Back => self.back(),
            Action::Narrower => panes.split.0 = panes.split.0.saturating_sub(5).max(20),
            Action::Wider => panes.split.0 = (panes.split.0 + 5).min(85),
            Action::Shorter => panes.split.1 = panes.split.1.saturating_sub(10).max(10),
            Action::Taller => panes.split.1 = (panes.split.1 + 10).min(90),
            Action::ZoomIn => panes.tree.zoom = (panes.tree.zoom + 1).min(MOST_ZOOM),
            Action::ZoomOut => panes.tree.zoom = panes.tree.zoom.saturating_sub(1),
            Action::Waiting => self.show_longest_wait(),
            Action::Allow
            | Action::AllowForSession
            | Action::Deny
            | Action::EditInput
            | Action::HandBack
            | Action::Jump
            | Action::Breakpoint
            | Action::PauseAgent
            | Action::Step
            | Action::Continue => self.act_if_alone(action),
            _ => match self.scene.shown().cloned() {
                Some(session) => self.act_on(&session, action),
                None => self.act_on_welcome(action),
            },
        }
    }

    pub(super) fn quit(&mut self) {
        if self.has_unsaved() {
            self.question = Some(Question::SaveBeforeQuitting);
        } else {
            self.commands.push(Command::Quit);
        }
    }

    fn has_unsaved(&self) -> bool {
        self.scene.snapshot.intake.unsaved && !self.scene.snapshot.sessions.is_empty()
    }

    fn act_on_welcome(&mut self, action: Action) {
        let cx = self.scene.context();
        if let Some(steps) = list::steps(action, self.panes.welcome.area.height) {
            self.panes.welcome.scroll(&welcome::document(&cx).lines, steps);
        } else if action == Action::Copy {
            self.commands
                .extend(welcome::exports(&cx).map(|exports| Command::Copy(exports.concat())));
        }
    }

    fn act_on(&mut self, session: &Arc<Session>, action: Action) {
        let (height, now) = (self.panes.tree.height(), self.scene.now());
        self.choice.pin();
        match action {
            Action::Left | Action::Right => {
                self.outline.fold(session, action == Action::Right, height, now)
            }
            Action::Summary => self.open_page(Box::<Summary>::default()),
            Action::Export => self.open_page(Box::<Export>::default()),
            Action::Compare => self.compare_attempt(session.key()),
            Action::FoldTurns => self.outline.toggle_turns(),
            Action::Bookkeeping => {
                let shown = self.outline.toggle_bookkeeping();
                self.tell(if shown {
                    "Showing frameworks' own spans."
                } else {
                    "Hiding frameworks' own spans."
                });
            }
            Action::NextTurn | Action::PreviousTurn => {
                self.jump(action == Action::NextTurn, false, "turn", |_, _| vec![0])
            }
            Action::NextProblem | Action::PreviousProblem => {
                self.jump(action == Action::NextProblem, true, "problem", problems)
            }
            Action::Search => {
                self.question = Some(Question::Search { field: TextField::default(), error: None })
            }
            Action::Filter => {
                let field = TextField::new(self.outline.filter().map_or("", |filter| &filter.text));
                self.question = Some(Question::Filter { field, error: None });
            }
            Action::NextMatch | Action::PreviousMatch => {
                let from = self.outline.selected(session, now);
                match from
                    .and_then(|from| self.search.next(session, from, action == Action::NextMatch))
                {
                    Some(spot) => self.outline.reveal(session, spot, height, now),
                    None => self.tell("No match."),
                }
            }
            Action::Raw => self.subject().into_iter().for_each(|subject| {
                self.open_page(Box::new(RawRecords::of(subject, &self.scene.context())))
            }),
            Action::Copy | Action::Pager | Action::Editor if self.panes.focus == Pane::Verdict => {
                self.commands.extend(
                    self.panes.verdict.document().and_then(|document| document.hand_over(action)),
                )
            }
            Action::Copy | Action::Pager | Action::Editor => {
                self.subject()
                    .into_iter()
                    .for_each(|subject| self.panes.detail.prepare(&subject, &self.scene.context()));
                self.commands.extend(
                    self.panes.detail.document().and_then(|document| document.hand_over(action)),
                );
            }
            Action::Pause
            | Action::StepBack
            | Action::StepForward
            | Action::Slower
            | Action::Faster
            | Action::SkipIdle => self.play(action),
            _ => {
                let page = match self.panes.focus {
                    Pane::Events => self.panes.events.height(),
                    Pane::Detail => self.panes.detail.height(),
                    Pane::Verdict => self.panes.verdict.height(),
                    Pane::Tree | Pane::Prompts => height as u16,
                };
                list::steps(action, page)
                    .into_iter()
                    .for_each(|steps| self.scroll(self.panes.focus, steps));
            }
        }
    }

    /// The extremes of `steps` mean the start and the end.
    pub(super) fn scroll(&mut self, pane: Pane, steps: isize) {
        let Some(session) = self.scene.shown().cloned() else { return };
        let (height, now) = (self.panes.tree.height(), self.scene.now());
        self.choice.pin();
        match (pane, steps) {
            (Pane::Detail, _) => self.panes.detail.scroll(steps),
            (Pane::Verdict, _) => self.panes.verdict.scroll(steps),
            (_, isize::MAX) => {
                self.player = None;
                self.outline.follow();
            }
            (Pane::Prompts, _) => {
                let last = prompts::list(&self.scene.context(), self.player.is_some())
                    .len()
                    .saturating_sub(1);
                let next = self
                    .selected_prompt()
                    .map_or(0, |selected| selected.saturating_add_signed(steps).min(last));
                self.show_prompt(next);
            }
            (_, isize::MIN) => self.outline.go_to_start(&session, now),
            (Pane::Tree, _) => self.outline.step(&session, steps, height, now),
            (Pane::Events, _) => {
                let cursor =
                    self.outline.selected(&session, now).filter(|_| !self.outline.is_following());
                match self.panes.events.step(&session, cursor, steps) {
                    Some(spot) => self.outline.reveal(&session, spot, height, now),
                    None if steps > 0 => self.outline.follow(),
                    None => {}
                }
            }
        }
    }

    /// Undoes one thing at a time.
    fn back(&mut self) {
        if self.panes.zoomed || self.panes.focus != Pane::Tree {
            (self.panes.zoomed, self.panes.focus) = (false, Pane::Tree);
        } else if self.search.pattern.is_some() {
            self.search = Search::default();
        } else if self.outline.filter().is_none() && self.shows_attempt() {
            self.open_runs();
        } else {
            self.outline.set_filter(None);
        }
    }

    /// Goes to the next or previous node of those that `wanted` gives for each turn.
    /// The player seeks to it, since it may lie in the future.
    fn jump(
        &mut self,
        forward: bool,
        wraps: bool,
        what: &str,
        wanted: fn(&Session, usize) -> Vec<usize>,
    ) {
        let Some((whole, shown)) = self.scene.session.clone().zip(self.scene.shown().cloned())
        else {
            return;
        };
        let wanted_in =
            |turn: usize| wanted(&whole, turn).into_iter().map(move |node| Spot { turn, node });
        let moment = |spot: Spot| {
            Some(spot.get(&whole)).map(|node| {
                if node.kind() == Kind::Turn && !wraps {
                    node.start()
                } else {
                    node.end().unwrap_or(node.start())
                }
            })
        };
        let all = || (0..whole.turns.len()).flat_map(wanted_in);
        let found = match (&self.player, self.outline.selected(&shown, self.scene.now())) {
            (Some(player), _) if forward => all()
                .filter(|&spot| moment(spot) > Some(player.position))
                .min_by_key(|&spot| moment(spot)),
            (Some(player), _) => all()
                .filter(|&spot| moment(spot) < Some(player.position))
                .max_by_key(|&spot| moment(spot)),
            // From the end, the nearest problem is the latest one.
            (None, Some(_)) if wraps && self.outline.is_following() => all().next_back(),
            (None, Some(from)) if forward => {
                (from.turn..whole.turns.len()).flat_map(wanted_in).find(|&spot| spot > from)
            }
            (None, Some(from)) => (0..=from.turn).flat_map(wanted_in).rfind(|&spot| spot < from),
            (None, None) => None,
        };
        let around = || {
            if forward == self.player.is_none() { all().next() } else { all().next_back() }
                .filter(|_| wraps)
        };
        let Some(spot) = found.or_else(around) else {
            return self.tell(
                format!(
                    "No {} {what}.",
                    if wraps {
                        ""
                    } else if forward {
                        "later"
                    } else {
                        "earlier"
                    }
                )
                .replace("  ", " "),
            );
        };
        if let Some((player, moment)) = self.player.as_mut().zip(moment(spot)) {
            player.position = moment;
            self.tick(self.scene.real_now);
            if !wraps {
                return self.outline.follow();
            }
        }
        self.show(whole.key(), Some(spot.get(&whole).key()));
        let found =
            whole.findings_in(spot.turn).into_iter().find(|found| found.place.node == spot.node);
        found.into_iter().for_each(|found| self.tell(finding::sentence(&found, &whole)));
    }

    fn play(&mut self, action: Action) {
        let Some(session) = self.scene.session.clone() else { return };
        let (now, is_live) = (self.scene.real_now, self.player.is_none());
        let end =
            if session.has_open_nodes() { session.last().max(Some(now)) } else { session.last() };
        let player = self.player.get_or_insert(Player::paused_at(end.unwrap_or(now)));
        match action {
            Action::Pause if is_live && session.state != spanwatch_model::State::Ended => {}
            Action::Pause => player.toggle(&session, now),
            Action::StepBack | Action::StepForward => {
                player.step(&session, action == Action::StepForward)
            }
            Action::Slower => return player.change_speed(-1),
            Action::Faster => return player.change_speed(1),
            _ => {
                player.skips_idle ^= true;
                let text = if player.skips_idle {
                    "Skipping idle stretches."
                } else {
                    "Playing idle stretches in full."
                };
                return self.tell(text);
            }
        }
        if action != Action::Pause || player.is_playing() {
            self.outline.follow();
        }
    }

    fn show_longest_wait(&mut self) {
        self.reveal_card();
        let prompts = prompts::list(&self.scene.context(), self.player.is_some());
        if prompts.first().is_some_and(|prompt| prompt.wait.is_open()) {
            self.close_pages();
            self.show_prompt(0);
        } else {
            self.tell("Nothing is waiting for you.");
        }
    }

    pub(super) fn show_prompt(&mut self, index: usize) {
        let prompts = prompts::list(&self.scene.context(), self.player.is_some());
        let offer =
            prompts.get(index).and_then(|prompt| self.scene.control.offer_for(&prompt.wait));
        let offer = offer.map(|offer| offer.id);
        if let Some((session, wait)) =
            prompts.get(index).map(|prompt| (prompt.session.key(), prompt.wait.key()))
        {
            self.show(session, Some(wait));
        }
        if let Some(offer) = offer {
            self.put_on_card(offer);
            self.reveal_card();
        }
    }

    /// The prompt that the cursor is on, or on whose call it is.
    pub(super) fn selected_prompt(&mut self) -> Option<usize> {
        let subject = self.subject()?;
        let is_selected = |node: NodeRef<'_>| std::ptr::eq(node.get(), subject.node().get());
        let prompts = prompts::list(&self.scene.context(), self.player.is_some());
        prompts.iter().position(|prompt| {
            is_selected(prompt.wait) || prompt.wait.call().is_some_and(is_selected)
        })
    }
}

/// The nodes of a turn that went wrong or have a finding, in order. A loop is one problem, however
/// often it failed.
fn problems(session: &Session, turn: usize) -> Vec<usize> {
    let wrong =
        session.turns[turn].nodes().filter(|node| node.is_problem() && node.repeat_of().is_none());
    let found = session.findings_in(turn).into_iter().map(|found| found.place.node);
    Vec::from_iter(
        wrong.map(|node| node.index).chain(found).collect::<std::collections::BTreeSet<_>>(),
    )
}
