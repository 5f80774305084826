//! The main figures, in a few lines that fit any screen, and the agent's checklist.

use ratatui::text::{Line, Span};
use spanwatch_model::Counted;
use spanwatch_model::insight::TimeSplit;
use spanwatch_report::{figures, text};

use super::sheet::Sheet;
use crate::{paint, styles};

const LABEL_WIDTH: usize = 9;

impl Sheet<'_> {
    pub(super) fn overview(&mut self, split: &TimeSplit) {
        self.work();
        let (session, theme) = (self.session, self.theme);

        let took = format!("{}  ", figures::took(split.total()));
        let room = self.width.saturating_sub(LABEL_WIDTH + text::width(&took));
        let mut time = vec![Span::styled(took, theme.strong)];
        time.extend(styles::share_spans(split, room, &theme));
        self.figure("time", time);

        let totals = &session.totals;
        if totals.tokens.total().is_some() || totals.cost().is_known() {
            let cost = Span::styled(format!("{}  ", figures::cost(totals)), theme.strong);
            let mut rest = format!("{} tokens", figures::all_tokens(totals));
            if let Some(context) = session.context() {
                rest += &format!(" · {}", figures::context(context, false));
            }
            self.figure("cost", vec![cost, rest.into()]);
        }
        if let Some(tasks) = session.tasks() {
            let done = format!("{}/{}  ", tasks.done(), tasks.total());
            let current = text::line(tasks.current().unwrap_or("all done"));
            self.figure("tasks", vec![Span::styled(done, theme.strong), current.into()]);
        }
        if session.has_dropped_turns() {
            self.remark(
                "Its oldest turns have left memory (max_nodes). They are in the counts above and \
                 in the cost, but not in the turns, the time or the lists below.",
            );
        }
    }

    pub(super) fn tasks(&mut self) {
        let Some(tasks) = self.session.tasks() else { return };
        self.heading("Tasks", &format!("{} of {} done", tasks.done(), tasks.total()));
        for task in &tasks.checklist {
            self.line(styles::task_line(task.text, task.progress, &self.theme));
        }
    }

    fn work(&mut self) {
        let totals = &self.session.totals;
        let mut counts = vec![figures::plural(self.session.turn_count() as u64, "turn")];
        let kinds = [
            (Counted::REQUESTS, "request"),
            (Counted::TOOL_CALLS, "call"),
            (Counted::SUBAGENTS, "subagent"),
        ];
        for (what, noun) in kinds {
            if let Some(count @ 1..) = totals.known(what) {
                counts.push(figures::plural(count, noun));
            }
        }
        self.figure("work", vec![counts.join(" · ").into()]);

        let failures = [(totals.failed_calls, "call"), (totals.llm_errors, "request")];
        let failed = failures.into_iter().filter(|(count, _)| *count > 0);
        let failed: Vec<String> =
            failed.map(|(count, noun)| figures::plural(count, noun)).collect();
        if failed.is_empty() {
            return;
        }
        let mut spans = vec![Span::raw(failed.join(" · "))];
        let unresolved = self.session.unresolved_failures();
        if unresolved > 0 {
            let words = format!("  ✗ {unresolved} still wrong in the latest turn");
            spans.push(Span::styled(words, self.theme.error));
        }
        self.figure("failed", spans);
    }

    fn figure(&mut self, label: &str, spans: Vec<Span<'static>>) {
        let mut line = Line::from(Span::styled(text::pad(label, LABEL_WIDTH), self.theme.muted));
        line.extend(spans);
        self.line(paint::fit(line, self.width));
    }
}
