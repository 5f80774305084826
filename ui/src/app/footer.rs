//! What the footer shows: a question, or else a message, or else the keys that matter now.

use ratatui::buffer::Buffer;
use ratatui::text::{Line, Span};
use spanwatch_report::{figures, text};

use super::App;
use super::areas::WIDE;
use super::mode::{Mode, Question};
use crate::field::TextField;
use crate::keymap::Action;
use crate::panes::Pane;
use crate::panes::footer::{self, Hints};
use crate::{Context, paint};

const FILTER_EXAMPLES: &str = "kind:tool  tool:bash  status:failed  agent:explore  >2s  <1m  words";
const SEARCH_HINTS: [(Action, &str); 3] = [
    (Action::NextMatch, "next"),
    (Action::PreviousMatch, "previous"),
    (Action::Back, "end search"),
];

impl App {
    pub(super) fn draw_footer(&self, cx: &Context<'_>, buffer: &mut Buffer) {
        let area = self.areas.footer;
        if let Mode::Question { question, .. } = &self.mode {
            let asked = question_line(question, area.width.into(), cx);
            paint::put_apart(asked, self.beside_question(question, cx), area, buffer);
        } else if let Some(message) = &self.messages.shown {
            let style = if message.is_warning { cx.theme.waiting } else { cx.theme.strong };
            let line = Line::styled(format!(" {}", text::line(&message.text)), style);
            paint::put(line, area, buffer);
        } else {
            let progress = self.progress(cx);
            let room = usize::from(area.width).saturating_sub(progress.width() + 1);
            paint::put_apart(footer::hints(&self.hints(), room, cx), progress, area, buffer);
        }
    }

    /// What is wrong with the answer so far, or else some help with it.
    fn beside_question(&self, question: &Question, cx: &Context<'_>) -> Line<'static> {
        let width = usize::from(self.areas.footer.width);
        let error = |error: &str| {
            Line::styled(text::fit(&text::line(error), width * 2 / 3).into_owned(), cx.theme.error)
        };
        let help =
            |help: &str| Line::styled(text::fit(help, width / 2).into_owned(), cx.theme.muted);
        match question {
            Question::Search(query) => match &query.error {
                Some(problem) => error(problem),
                None => self.progress(cx),
            },
            Question::Filter(query) => match &query.error {
                Some(problem) => error(problem),
                None => help(FILTER_EXAMPLES),
            },
            Question::Breakpoint(field) => match &self.messages.shown {
                Some(message) if message.is_warning => error(&message.text),
                _ => help(&breakpoint_help(field, &cx.control.breakpoints)),
            },
        }
    }

    /// How many matches there are, or else how far the view is from the present.
    fn progress(&self, cx: &Context<'_>) -> Line<'static> {
        let (Some(session), false) = (cx.session, self.has_page_footer()) else {
            return Line::default();
        };
        let end = cx.settings.keymap.key(Action::Bottom);
        let text = if self.search.is_active() {
            let matches = self.search.matches();
            let more = if matches.is_complete { "" } else { "…" };
            match matches.nodes.len() {
                1 => format!("1 match{more}"),
                count => format!("{} matches{more}", figures::exact(Some(count as u64))),
            }
        } else if self.player.is_some() {
            format!("{end} to now")
        } else if self.outline.is_following() {
            return Line::styled("following ", cx.theme.ok);
        } else {
            let selected = self.panes.selected.map(|place| session.turn_number(place.turn).turn);
            match selected.map_or(0, |turn| session.turn_count() - turn) {
                0 => format!("{end} follows"),
                later => format!("↓ {} · {end} follows", figures::plural(later as u64, "turn")),
            }
        };
        Line::styled(text + " ", cx.theme.muted)
    }

    /// A search that goes on in a page has the footer, as it does beneath the panes.
    fn has_page_footer(&self) -> bool {
        self.mode.page().is_some() && !(self.search.is_active() && self.is_page_searched())
    }

    fn hints(&self) -> Hints {
        if let Some(page) = self.mode.page() {
            return if self.has_page_footer() { page.hints() } else { SEARCH_HINTS.to_vec() };
        }
        let mut hints = self.main_hints();
        if self.areas.footer.width < WIDE && self.data.session.is_some() {
            hints.insert(1, (Action::NextPane, "pane"));
        }
        if self.data.shows_attempt() && self.panes.focus == Pane::Tree && !self.search.is_active() {
            hints.insert(2, (Action::Back, "runs"));
        }
        hints.push((Action::Help, "keys"));
        hints
    }

    fn main_hints(&self) -> Hints {
        use Action::*;
        if self.data.session.is_none() {
            vec![(Copy, "copy"), (Open, "older sessions"), (Doctor, "doctor"), (Quit, "quit")]
        } else if self.is_card_zoomed() {
            vec![(Back, "back"), (Up, "scroll"), (Bottom, "the end")]
        } else if matches!(self.panes.focus, Pane::Detail | Pane::Verdict) {
            vec![(Back, "back"), (Up, "scroll"), (Copy, "copy"), (Raw, "raw"), (Pager, "pager")]
        } else if self.search.is_active() {
            SEARCH_HINTS.to_vec()
        } else if let Some(player) = &self.player {
            vec![
                (Pause, if player.is_playing() { "pause" } else { "play" }),
                (StepBack, "step"),
                (Slower, "speed"),
                (NextProblem, "problem"),
                (NextTurn, "turn"),
                (Up, "move"),
            ]
        } else {
            vec![
                (Up, "move"),
                (Select, "detail"),
                (Conversation, "conversation"),
                (NextProblem, "problem"),
                (Search, "search"),
                (Waiting, "waiting"),
                (Summary, "summary"),
                (Open, "board"),
                (Doctor, "doctor"),
                (Pause, "pause"),
            ]
        }
    }
}

fn question_line(question: &Question, width: usize, cx: &Context<'_>) -> Line<'static> {
    let typing = |lead: &'static str, field: &TextField| {
        let mut line = Line::from(Span::styled(lead, cx.theme.focus));
        line.extend(field.spans(width / 2));
        line
    };
    match question {
        Question::Search(query) => typing(" / ", &query.field),
        Question::Filter(query) => typing(" filter: ", &query.field),
        Question::Breakpoint(field) => typing(" break at: ", field),
    }
}

fn breakpoint_help(field: &TextField, breakpoints: &[String]) -> String {
    if breakpoints.contains(&field.text()) {
        "Enter removes it ".to_owned()
    } else if breakpoints.is_empty() {
        "like Edit, or Bash:rm * ".to_owned()
    } else {
        format!("Tab picks one to remove: {} ", text::line(&breakpoints.join(", ")))
    }
}
