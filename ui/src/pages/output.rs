//! What a command that was started beside the viewer prints: its last lines in a pane, or all of
//! them as a page.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;
use spanwatch_report::text;

use super::{Input, Page, Reaction};
use crate::keymap::Action;
use crate::panes::footer::Hints;
use crate::{Command, Context, Host, list, paint};

const BYTES_KEPT: usize = 16 << 20;
/// What a line costs beyond its text, so that empty ones are bounded too.
const LINE_COST: usize = 64;
/// Only the start of a longer line is drawn.
const CELLS_DRAWN: usize = 2000;

/// A handle that any thread can add to.
#[derive(Clone)]
pub struct Output {
    state: Arc<Mutex<State>>,
    host: Arc<dyn Host>,
}

#[derive(Default)]
struct State {
    command: String,
    lines: VecDeque<String>,
    bytes: usize,
    dropped: usize,
    ending: Option<String>,
    /// Whether a frame has been asked for and not drawn yet. A flood asks for one at a time.
    is_due: bool,
}

#[derive(Clone, Copy)]
enum Size {
    Pane,
    Page,
}

pub struct OutputPage {
    output: Output,
    /// The number of the line after the last in view. None follows the end.
    end: Option<usize>,
    height: u16,
}

impl Output {
    pub(crate) fn new(command: &str, host: Arc<dyn Host>) -> Output {
        Output {
            state: Arc::new(Mutex::new(State { command: text::line(command), ..State::default() })),
            host,
        }
    }

    /// Whole lines.
    pub fn add(&self, lines: &str) {
        let cleaned = text::block(lines);
        self.change(|state| {
            for line in cleaned.split('\n') {
                state.bytes += line.len() + LINE_COST;
                state.lines.push_back(line.to_owned());
            }
            while state.bytes > BYTES_KEPT {
                state.bytes -= state.lines.pop_front().map_or(0, |line| line.len()) + LINE_COST;
                state.dropped += 1;
            }
        });
    }

    pub fn end(&self, how: String) {
        self.change(|state| state.ending = Some(how));
    }

    /// How many lines were dropped, and the rest.
    pub fn kept(&self) -> (usize, String) {
        let state = self.lock();
        (state.dropped, state.lines.iter().flat_map(|line| [line.as_str(), "\n"]).collect())
    }

    /// Says that a frame will show what there is so far, so that more has to ask for another.
    pub(crate) fn update(&self) {
        self.lock().is_due = false;
    }

    pub(crate) fn draw_pane(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        self.draw(None, Size::Pane, cx, area, buffer);
    }

    pub(crate) fn page(&self) -> OutputPage {
        OutputPage { output: self.clone(), end: None, height: 0 }
    }

    fn draw(
        &self,
        end: Option<usize>,
        size: Size,
        cx: &Context<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let state = self.lock();
        let status = state.ending.as_deref().unwrap_or("running");
        let title = text::fit(&state.command, usize::from(area.width / 2));
        let inner = match size {
            Size::Page => paint::frame(&title, status, true, cx.theme, area, buffer),
            Size::Pane => {
                let key = cx.settings.keymap.key(Action::Output);
                let note = format!("{status} · {key} enlarges");
                paint::frame(&title, &note, false, cx.theme, area, buffer)
            }
        };
        let shown = end.map_or(state.lines.len(), |end| {
            end.saturating_sub(state.dropped).min(state.lines.len())
        });
        let width = usize::from(inner.width).max(2);
        let cells = match size {
            Size::Page => CELLS_DRAWN,
            Size::Pane => width,
        };
        let upwards = state.lines.range(..shown).rev().flat_map(|line| {
            let mut rows = text::wrap(text::start_within(line, cells), width);
            if rows.is_empty() {
                rows.push("");
            }
            rows.into_iter().rev()
        });
        let upwards: Vec<&str> = upwards.take(inner.height.into()).collect();
        for (text, row) in upwards.into_iter().rev().zip(inner.rows()) {
            paint::put(Line::raw(text), row, buffer);
        }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.lock();
        change(&mut state);
        if !state.is_due {
            state.is_due = true;
            self.host.wake();
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Page for OutputPage {
    fn update(&mut self, _: &Context<'_>, area: Rect) {
        self.height = paint::inside(area).height;
        self.output.update();
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        self.output.draw(self.end, Size::Page, cx, area, buffer);
    }

    fn handle(&mut self, input: Input, _: &Context<'_>) -> Reaction {
        let Input::Key(_, Some(action)) = input else { return Reaction::Ignored };
        if let Some(steps) = list::steps(action, self.height) {
            let state = self.output.lock();
            let last = state.dropped + state.lines.len();
            let end = self.end.unwrap_or(last).saturating_add_signed(steps).max(state.dropped + 1);
            self.end = if end < last { Some(end) } else { None };
            return Reaction::Handled;
        }
        match action {
            Action::Copy => Reaction::Command(Command::Copy(self.output.kept().1)),
            Action::Pager => Reaction::Command(Command::Page(self.output.kept().1)),
            _ => Reaction::Ignored,
        }
    }

    fn hints(&self) -> Hints {
        vec![
            (Action::Up, "scroll"),
            (Action::Copy, "copy"),
            (Action::Pager, "pager"),
            (Action::Back, "back"),
        ]
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Output)
    }
}
