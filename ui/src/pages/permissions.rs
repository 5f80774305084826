//! The prompts that keep interrupting, by the rule that would end them. It only ever copies a rule.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use spanwatch_model::Time;
use spanwatch_model::permissions::{Extent, Group, Interruptions};
use spanwatch_report::period::start_of_day;
use spanwatch_report::permissions;
use spanwatch_report::sheet::Row;
use spanwatch_report::text;

use super::{Input, Page, Reaction};
use crate::job::Job;
use crate::keymap::Action;
use crate::list::List;
use crate::panes::footer::Hints;
use crate::{Command, Context, paint, styles};

const AGENT_CELLS: usize = 11;

#[derive(Default)]
pub struct Permissions {
    list: List,
    /// The history is read once, when the page opens.
    job: Job<(), ByPeriod>,
    by_period: Option<ByPeriod>,
    period: Period,
}

type ByPeriod = [Interruptions; Period::ALL.len()];

#[derive(Clone, Copy, Default)]
enum Period {
    #[default]
    Ever,
    Week,
    Today,
}

impl Page for Permissions {
    fn update(&mut self, cx: &Context<'_>, area: Rect) {
        let (snapshot, now) = (cx.snapshot.clone(), cx.real_now);
        let starts = Period::ALL.map(|period| period.start(cx));
        self.job.request((), cx.host, move |progress| {
            let logs = progress.host().permission_logs(&snapshot, Extent::Everything, now);
            progress.publish(starts.map(|start| Interruptions::new(&logs, &(start..))));
        });
        if let Some(by_period) = self.job.take() {
            self.by_period = Some(by_period);
        }
        let [list, _] = self.split(area);
        self.list.update(self.groups().len(), paint::below_first_row(paint::inside(list)));
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let [list, details] = self.split(area);
        let inside = paint::frame("permissions", self.period.name(), true, cx.theme, list, buffer);
        let total = self.interruptions().map_or("Reading the history…".into(), permissions::total);
        paint::put(
            Line::styled(format!(" {total}"), cx.theme.muted),
            paint::row(inside, 0),
            buffer,
        );
        let line = |index: usize| {
            let group = &self.groups()[index];
            let mut spans = styles::row_spans(&permissions::row(group), cx.theme);
            let agent = text::pad(&text::line(&group.agent), AGENT_CELLS);
            spans.insert(0, Span::styled(format!(" {agent}"), cx.theme.muted));
            Line::from(spans)
        };
        self.list.draw(line, cx.theme, buffer);

        let inside = paint::padded(paint::frame("detail", "", false, cx.theme, details, buffer));
        for (row, area) in self.detail_rows(cx, inside).iter().zip(inside.rows()) {
            paint::put(styles::row_spans(row, cx.theme).into(), area, buffer);
        }
    }

    fn handle(&mut self, input: Input, _: &Context<'_>) -> Reaction {
        match input {
            Input::Key(_, Some(Action::Copy)) => {
                return match self.selected().and_then(permissions::rule_lines) {
                    Some(rules) => Reaction::Command(Command::Copy(rules)),
                    None => Reaction::Tell("There is no rule to copy.".into()),
                };
            }
            Input::Key(_, Some(Action::NextPane)) => {
                self.period = self.period.next();
                self.list.selected = 0;
            }
            Input::Key(_, Some(action)) => {
                return Reaction::handled_if(self.list.handle(action, self.groups().len()));
            }
            Input::Click { y, .. } => self.list.click(y),
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    fn hints(&self) -> Hints {
        vec![
            (Action::Copy, "copy the rule"),
            (Action::NextPane, self.period.next().name()),
            (Action::Up, "move"),
            (Action::Back, "back"),
        ]
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Permissions)
    }
}

impl Permissions {
    fn interruptions(&self) -> Option<&Interruptions> {
        Some(&self.by_period.as_ref()?[self.period as usize])
    }

    fn groups(&self) -> &[Group] {
        self.interruptions().map_or(&[], |interruptions| &interruptions.groups)
    }

    fn selected(&self) -> Option<&Group> {
        self.groups().get(self.list.selected)
    }

    /// The list has the rows that it needs, up to half of the page.
    fn split(&self, area: Rect) -> [Rect; 2] {
        let needed = u16::try_from(self.groups().len() + 3).unwrap_or(u16::MAX);
        let list = Constraint::Length(needed.min(area.height.div_ceil(2)));
        Layout::vertical([list, Constraint::Fill(1)]).areas(area)
    }

    fn detail_rows(&self, cx: &Context<'_>, area: Rect) -> Vec<Row> {
        let Some(interruptions) = self.interruptions() else { return Vec::new() };
        let sheet = |most_calls| {
            let zone = &cx.settings.zone;
            permissions::details(
                interruptions,
                self.selected(),
                most_calls,
                zone,
                area.width.into(),
            )
        };
        // The two lists of calls share the rows that the rest leaves.
        let spare = usize::from(area.height).saturating_sub(sheet(0).rows.len());
        sheet((spare / 2).max(1)).rows
    }
}

impl Period {
    const ALL: [Period; 3] = [Period::Ever, Period::Week, Period::Today];

    fn name(self) -> &'static str {
        match self {
            Period::Ever => "all history",
            Period::Week => "last 7 days",
            Period::Today => "today",
        }
    }

    fn next(self) -> Period {
        Period::ALL[(self as usize + 1) % Period::ALL.len()]
    }

    fn start(self, cx: &Context<'_>) -> Time {
        match self {
            Period::Ever => Time::MIN,
            Period::Week => start_of_day(cx.real_now, 6, &cx.settings.zone),
            Period::Today => start_of_day(cx.real_now, 0, &cx.settings.zone),
        }
    }
}
