//! What each action does on the main screen.

use std::sync::Arc;

use spanwatch_model::Session;
use spanwatch_model::query::{Bookmark, Direction};

use super::App;
use super::mode::{QueryField, Question};
use crate::document::Subject;
use crate::keymap::Action;
use crate::pages::board::Board;
use crate::pages::conversation::Conversation;
use crate::pages::doctor::Doctor;
use crate::pages::export::Export;
use crate::pages::help::{Behind, Help};
use crate::pages::inspect::{ChangesView, ContextView, Inspector, RequestView, View};
use crate::pages::permissions::Permissions;
use crate::pages::raw::RawRecords;
use crate::pages::summary::Summary;
use crate::pages::usage::UsagePage;
use crate::panes::{Pane, welcome};
use crate::{Command, list};

impl App {
    pub(super) fn act(&mut self, action: Action) {
        match action {
            Action::Quit => self.commands.push(Command::Quit),
            Action::Suspend => self.commands.push(Command::Suspend),
            Action::Help => self.open_help(),
            Action::Doctor => self.open_page(Box::<Doctor>::default()),
            Action::Permissions => self.open_page(Box::<Permissions>::default()),
            Action::Output => self.open_output(),
            Action::Open => self.open_page(Box::new(Board::new(self.data.host.clone()))),
            Action::Usage => self.open_page(Box::<UsagePage>::default()),
            Action::Runs => self.open_runs(),
            Action::Mouse => self.toggle_mouse(),
            Action::NextPane => self.move_focus(Direction::Forward),
            Action::PreviousPane => self.move_focus(Direction::Backward),
            Action::ZoomPane => self.mode.toggle_zoom(),
            Action::Select => self.enlarge_detail(),
            Action::Back => self.back(),
            Action::Narrower => self.split.widen_tree(-5),
            Action::Wider => self.split.widen_tree(5),
            Action::Shorter => self.split.heighten_events(-10),
            Action::Taller => self.split.heighten_events(10),
            Action::ZoomIn => self.panes.tree.zoom_in(),
            Action::ZoomOut => self.panes.tree.zoom_out(),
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
            _ => match self.data.shown().cloned() {
                Some(session) => self.act_on_session(&session, action),
                None => self.act_on_welcome(action),
            },
        }
    }

    fn act_on_session(&mut self, session: &Arc<Session>, action: Action) {
        let (height, now) = (self.panes.tree.height(), self.data.now());
        self.choice.pin();
        match action {
            Action::Left => self.outline.fold(session, height, now),
            Action::Right => self.outline.unfold(session, height, now),
            Action::Conversation => self.open_conversation(session),
            Action::Summary => self.open_page(Box::<Summary>::default()),
            Action::Request => self.inspect::<RequestView>(session),
            Action::ContextWindow => self.inspect::<ContextView>(session),
            Action::Changes => self.inspect::<ChangesView>(session),
            Action::Save => self.commands.push(Command::Save),
            Action::Export => self.open_page(Box::<Export>::default()),
            Action::Compare => self.compare_attempt(session.key()),
            Action::FoldTurns => self.outline.rows.toggle_turns(),
            Action::Bookkeeping => self.toggle_bookkeeping(),
            Action::NextTurn => self.go_to_turn(Direction::Forward),
            Action::PreviousTurn => self.go_to_turn(Direction::Backward),
            Action::NextProblem => self.go_to_problem(Direction::Forward),
            Action::PreviousProblem => self.go_to_problem(Direction::Backward),
            Action::NextMatch => self.go_to_match(session, Direction::Forward),
            Action::PreviousMatch => self.go_to_match(session, Direction::Backward),
            Action::Search => self.mode.ask(Question::Search(QueryField::default())),
            Action::Filter => self.ask_for_filter(),
            Action::Raw => self.open_raw_records(),
            Action::Copy | Action::Pager | Action::Editor => self.hand_over(action),
            Action::Pause => self.pause_or_play(),
            Action::StepBack => self.step_player(Direction::Backward),
            Action::StepForward => self.step_player(Direction::Forward),
            Action::Slower => self.change_speed(-1),
            Action::Faster => self.change_speed(1),
            Action::SkipIdle => self.toggle_skipping(),
            _ => self.move_in_focus(action),
        }
    }

    fn act_on_welcome(&mut self, action: Action) {
        let welcome = &mut self.panes.welcome;
        if let Some(steps) = list::steps(action, welcome.view.height()) {
            welcome.view.scroll(&welcome.lines, steps);
        } else if action == Action::Copy
            && let Some(exports) = welcome::exports(&self.data.context())
        {
            self.commands.push(Command::Copy(exports));
        }
    }

    fn open_help(&mut self) {
        let behind = match (self.mode.page(), self.data.shown()) {
            (Some(page), _) => Behind::Page(page.hints()),
            (None, Some(_)) => Behind::Panes { has_output: self.output.is_some() },
            (None, None) => Behind::Welcome,
        };
        self.open_page(Box::new(Help::over(behind)));
    }

    fn open_conversation(&mut self, session: &Session) {
        let node = if self.outline.is_following() { None } else { self.selected() };
        self.open_page(Box::new(Conversation::at(node, session)));
    }

    fn open_output(&mut self) {
        if let Some(output) = &self.output {
            self.open_page(Box::new(output.page()));
        } else {
            self.tell("Only a command that `spanwatch run --watch` started has its output here.");
        }
    }

    fn inspect<V: View>(&mut self, session: &Session) {
        if let Some(place) = self.selected() {
            self.open_page(Box::new(Inspector::<V>::at(Bookmark::of(place.within(session)))));
        }
    }

    fn open_raw_records(&mut self) {
        if let Some(subject) = self.subject() {
            self.open_page(Box::new(RawRecords::of(subject, &self.data.context())));
        }
    }

    /// Gives the verdict or the detail to the clipboard, the pager or the editor.
    fn hand_over(&mut self, action: Action) {
        let document = if self.panes.focus == Pane::Verdict {
            self.panes.verdict.document()
        } else {
            if let Some(subject) = self.subject() {
                self.panes.detail.load(&subject, &self.data.context());
            }
            self.panes.detail.document()
        };
        self.commands.extend(document.and_then(|document| document.hand_over(action)));
    }

    fn subject(&mut self) -> Option<Subject> {
        let place = self.selected()?;
        self.data.subject(place)
    }

    fn toggle_mouse(&mut self) {
        let is_on = !self.data.settings.mouse;
        self.data.settings.mouse = is_on;
        self.commands.push(Command::CaptureMouse(is_on));
        self.tell(if is_on { "Mouse on." } else { "Mouse off, so the terminal selects text." });
    }

    fn toggle_bookkeeping(&mut self) {
        if self.outline.rows.toggle_bookkeeping() {
            self.tell("Showing frameworks' own spans.");
        } else {
            self.tell("Hiding frameworks' own spans.");
        }
    }

    fn move_focus(&mut self, direction: Direction) {
        let mut next = self.panes.focus.neighbour(direction);
        if next == Pane::Verdict && !self.data.shows_attempt() {
            next = next.neighbour(direction);
        }
        self.panes.focus = next;
    }

    /// Pressed again, the key goes back.
    fn enlarge_detail(&mut self) {
        match self.panes.focus {
            Pane::Verdict => self.mode.toggle_zoom(),
            Pane::Detail if self.mode.is_zoomed() => self.return_to_tree(),
            _ => self.zoom_on(Pane::Detail),
        }
    }

    pub(super) fn zoom_on(&mut self, pane: Pane) {
        self.panes.focus = pane;
        self.mode.zoom();
    }

    pub(super) fn return_to_tree(&mut self) {
        self.panes.focus = Pane::Tree;
        self.mode.unzoom();
    }

    /// Undoes one thing at a time.
    fn back(&mut self) {
        if self.mode.is_zoomed() || self.panes.focus != Pane::Tree {
            self.return_to_tree();
        } else if self.search.is_active() {
            self.search.end();
        } else if self.outline.rows.filter().is_none() && self.data.shows_attempt() {
            self.open_runs();
        } else {
            self.outline.rows.set_filter(None);
        }
    }
}
