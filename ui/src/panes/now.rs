//! Beneath the tree, what the agent is doing now: its checklist, its background shells, and what
//! its command is printing. It is there only while it has something to show.

use std::sync::Arc;
use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::insight::{Shell, Tasks};
use spanwatch_model::{Key, Kind, Session, State};
use spanwatch_report::{figures, label, text};

use crate::document::Document;
use crate::job::Job;
use crate::{Context, Theme, paint, styles};

/// A quicker command would only make the pane come and go.
const SLOW_COMMAND: Duration = Duration::from_secs(2);
const MOST_SHELLS: usize = 3;
const MOST_OUTPUT: usize = 8;
/// The output keeps this many rows before the checklist gets any.
const LEAST_OUTPUT: usize = 3;
const MOST_TASKS: usize = 8;
/// Less of a checklist says no more than the status line does.
const LEAST_TASKS: usize = 3;

#[derive(Default)]
pub struct NowPane {
    shells: Vec<Shell>,
    printed: Vec<Printed>,
    /// For a session and a second.
    job: Job<(Key, i64), Vec<Printed>>,
    lines: Vec<Line<'static>>,
    title: String,
}

/// The last lines of one command.
struct Printed {
    session: Key,
    call: Key,
    lines: Vec<Line<'static>>,
}

impl NowPane {
    /// Whether it has to be drawn again each second.
    pub fn has_shells(&self) -> bool {
        !self.shells.is_empty()
    }

    /// Returns how many of the tree's rows it takes. Files tell only of the present, so a rewound
    /// session has no output.
    pub fn update(&mut self, is_present: bool, cx: &Context<'_>, tree: Rect) -> u16 {
        let Some(session) = cx.session else { return 0 };
        self.shells = session.shells();
        self.shells.retain(|shell| {
            let began = shell.call.within(session).start();
            shell.is_in_background || cx.now.since(began) >= SLOW_COMMAND
        });
        if is_present && !self.shells.is_empty() {
            self.read_outputs(session, cx);
        } else {
            self.job.cancel();
            self.printed.clear();
        }
        self.lay_out(session, cx, usize::from(tree.height / 3).saturating_sub(2));
        if self.lines.is_empty() { 0 } else { self.lines.len() as u16 + 2 }
    }

    pub fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let inner = paint::frame("now", &self.title, false, cx.theme, area, buffer);
        for (line, row) in self.lines.iter().zip(paint::padded(inner).rows()) {
            paint::put(line.clone(), row, buffer);
        }
    }

    fn read_outputs(&mut self, session: &Arc<Session>, cx: &Context<'_>) {
        // A result is taken before the next request, which would drop it.
        self.take_outputs();
        let (shells, read, theme) = (self.shells.clone(), session.clone(), *cx.theme);
        self.job.request((session.key(), cx.now.millis() / 1000), cx.host, move |progress| {
            let mut all = Vec::new();
            for shell in &shells {
                if let Some(output) = progress.host().running_output(&read, shell) {
                    let lines = last_lines(&output, theme);
                    all.push(Printed { session: read.key(), call: shell.call.key, lines });
                }
            }
            progress.publish(all);
        });
        self.take_outputs();
    }

    fn take_outputs(&mut self) {
        if let Some(printed) = self.job.take() {
            self.printed = printed;
        }
    }

    fn printed_by(&self, shell: &Shell, session: &Session) -> &[Line<'static>] {
        let is_its = |it: &&Printed| it.call == shell.call.key && it.session == session.key();
        self.printed.iter().find(is_its).map_or(&[], |printed| &printed.lines)
    }

    fn lay_out(&mut self, session: &Session, cx: &Context<'_>, rows: usize) {
        let foreground = self.shells.iter().rfind(|shell| !shell.is_in_background);
        let output = foreground.map_or(&[][..], |shell| self.printed_by(shell, session));
        let for_output = if output.is_empty() { 0 } else { (LEAST_OUTPUT + 1).min(rows) };

        let background = self.shells.iter().filter(|shell| shell.is_in_background);
        let mut shells = Vec::new();
        for shell in background.rev().take(MOST_SHELLS.min(rows - for_output)) {
            shells.insert(0, self.background_line(shell, session, cx));
        }

        let mut lines = Vec::new();
        let mut title = String::new();
        let for_tasks = (rows - for_output - shells.len()).min(MOST_TASKS);
        if let Some(tasks) = open_tasks(session)
            && for_tasks >= tasks.total().min(LEAST_TASKS)
        {
            lines = checklist(&tasks, for_tasks, cx.theme);
            title = format!("{} of {} tasks done", tasks.done(), tasks.total());
        }
        lines.extend(shells);

        if let Some(shell) = foreground
            && for_output > 1
        {
            lines.push(command_line(shell, session, cx));
            let shown = output.len().min(rows - lines.len());
            lines.extend_from_slice(&output[output.len() - shown..]);
        }
        self.lines = lines;
        self.title = title;
    }

    fn background_line(&self, shell: &Shell, session: &Session, cx: &Context<'_>) -> Line<'static> {
        let mut line = command_line(shell, session, cx);
        if let Some(last) = self.printed_by(shell, session).last() {
            line.push_span(Span::styled(format!(" · {}", last.to_string().trim()), cx.theme.muted));
        }
        line
    }
}

/// None for a list that is done or forgotten.
fn open_tasks(session: &Session) -> Option<Tasks<'_>> {
    if session.state == State::Ended {
        return None;
    }
    session.tasks().filter(|tasks| tasks.current().is_some() && !tasks.is_stale)
}

/// As much as fits around the current task.
fn checklist(tasks: &Tasks<'_>, rows: usize, theme: &Theme) -> Vec<Line<'static>> {
    let current = tasks.current_index().unwrap_or(0);
    let first = current.saturating_sub(1).min(tasks.total().saturating_sub(rows));
    let shown = tasks.checklist.iter().skip(first).take(rows);
    shown.map(|task| styles::task_line(task.text, task.progress, theme)).collect()
}

/// The age comes first, since a command may fill the row.
fn command_line(shell: &Shell, session: &Session, cx: &Context<'_>) -> Line<'static> {
    let call = shell.call.within(session);
    let place = if shell.is_in_background { "background " } else { "" };
    let waits = call.children().filter(|part| part.kind() == Kind::Wait);
    let began = waits.filter_map(|wait| wait.end()).max().unwrap_or(call.start());
    let age = figures::clock(cx.now.since(began));
    Line::from(vec![
        Span::styled(format!("● {place}{age} "), cx.theme.running),
        Span::styled(label::node(call, session).marked_text(), cx.theme.code),
    ])
}

fn last_lines(output: &str, theme: Theme) -> Vec<Line<'static>> {
    let mut drawn: Vec<&str> = output.lines().map(text::last_drawn).collect();
    drawn.retain(|line| !text::strip_escapes(line).trim().is_empty());
    let mut document = Document::new(theme, false);
    let last = &drawn[drawn.len().saturating_sub(MOST_OUTPUT)..];
    document.terminal_output(&last.join("\n"), Style::new());
    for line in &mut document.lines {
        line.spans.insert(0, "  ".into());
    }
    document.lines
}
