//! The doctor's findings in words and tables, the same on screen and on stdout.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::{Channel, Coverage, Diagnosis, Gap, Intake, Key, Session, Switch};
use spanwatch_report::{figures, label, text};

use crate::{Settings, Theme};

pub struct Report {
    /// Each with the node that it is about.
    pub rows: Vec<(Line<'static>, Option<Key>)>,
    theme: Theme,
    width: usize,
}

/// The switches that close the open gaps, ready to copy: shell commands, or the agent's own
/// settings format.
pub fn fixes(session: &Session, diagnosis: &Diagnosis, as_settings: bool) -> String {
    let switches = diagnosis.switches();
    let variables: Vec<(&str, &str)> =
        switches.iter().filter_map(|switch| switch.variable()).collect();
    if let Some(file) = session
        .about
        .settings_file
        .filter(|_| as_settings && variables.len() == switches.len() && !variables.is_empty())
    {
        let env: serde_json::Map<_, _> =
            variables.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect();
        return format!("{:#}\n", serde_json::json!({file.key: env}));
    }
    let line = |switch: &&Switch| match switch.setting {
        setting if switch.variable().is_some() => format!("export {setting}\n"),
        setting if setting.starts_with("unset ") => format!("{setting}\n"),
        setting => format!("# {setting}\n"),
    };
    switches.iter().map(line).collect()
}

impl Report {
    pub fn new(theme: Theme, width: usize) -> Report {
        Report { rows: Vec::new(), theme, width: width.max(20) }
    }

    pub fn to_text(&self) -> String {
        self.rows.iter().map(|(line, _)| format!("{}\n", line.to_string().trim_end())).collect()
    }

    pub fn heading(&mut self, title: &str) {
        if !self.rows.is_empty() {
            self.rows.push(Default::default());
        }
        self.rows.push((Span::styled(text::line(title), self.theme.heading).into(), None));
    }

    /// A sentence, wrapped under its mark.
    pub fn say(&mut self, mark: Span<'static>, sentence: &str, style: Style, node: Option<Key>) {
        let indent = Span::raw(" ".repeat(mark.width()));
        for (index, row) in
            text::wrap(&text::line(sentence), self.width.saturating_sub(mark.width()))
                .into_iter()
                .enumerate()
        {
            let lead = if index == 0 { mark.clone() } else { indent.clone() };
            self.rows.push((vec![lead, Span::styled(row.to_owned(), style)].into(), node));
        }
    }

    pub fn session(&mut self, session: &Session, diagnosis: &Diagnosis, fixes: &str) {
        let theme = self.theme;
        self.heading("What to turn on");
        if fixes.is_empty() && session.closable_gaps() > 0 {
            self.say(
                "  ".into(),
                "Too early to say: the next export may bring what is missing.",
                theme.muted,
                None,
            );
        } else if fixes.is_empty() {
            let is_filled =
                diagnosis.gaps.iter().any(|gap| gap.filled_from == Some(Channel::Transcript));
            let why = match diagnosis.open_gaps().next() {
                Some(_) => "No switch would close the gaps below.",
                None if is_filled => {
                    "The transcript has filled everything that the telemetry withheld."
                }
                None => "Nothing is missing.",
            };
            self.say(
                Span::styled("✓ ", theme.ok),
                &format!("Nothing needs turning on. {why}"),
                Style::new(),
                None,
            );
        } else {
            fixes.lines().for_each(|line| {
                self.rows.push((Span::styled(format!("  {line}"), theme.code).into(), None))
            });
            let mut exposed: Vec<&str> =
                diagnosis.switches().iter().map(|switch| switch.exposes).collect();
            exposed.dedup();
            let file = session
                .about
                .settings_file
                .filter(|_| fixes.starts_with('{'))
                .map(|file| format!("Add it to {}. ", file.path));
            let warning = format!(
                "{}This exports, to every collector that the agent sends to: {}.",
                file.unwrap_or_default(),
                exposed.join("; ")
            );
            self.say("  ".into(), &warning, theme.muted, None);
        }
        if !diagnosis.gaps.is_empty() {
            self.heading("Gaps");
            diagnosis.gaps.iter().for_each(|gap| self.gap(gap));
        }
        self.coverage(diagnosis);
        self.channels(diagnosis);
    }

    pub fn gap(&mut self, gap: &Gap) {
        let what = format!(
            "{} {} ×{}",
            label::field_name(gap.field),
            gap.cause.name().replace('_', " "),
            gap.count
        );
        match gap.filled_from {
            Some(channel) => self.say(
                Span::styled("✓ ", self.theme.ok),
                &format!("{what}, filled from the {}", channel.name()),
                self.theme.muted,
                gap.node,
            ),
            None => self.say(
                Span::styled("◌ ", self.theme.gap),
                &format!("{what}. {}", gap.explanation),
                Style::new(),
                gap.node,
            ),
        }
    }

    fn coverage(&mut self, diagnosis: &Diagnosis) {
        let row = |(&(field, channel), cell): (&(_, Channel), &Coverage)| {
            let counts = [cell.present, cell.filled, cell.truncated, cell.redacted, cell.absent];
            let counts = counts
                .map(|count| if count == 0 { "·".to_owned() } else { figures::exact(Some(count)) });
            (
                [
                    vec![label::field_name(field).to_owned(), channel.name().to_owned()],
                    counts.to_vec(),
                ]
                .concat(),
                cell.node,
            )
        };
        let header = ["field", "channel", "present", "filled", "cut", "redacted", "absent"];
        self.table("Coverage", &header, 2, diagnosis.coverage.iter().map(row).collect());
    }

    fn channels(&mut self, diagnosis: &Diagnosis) {
        let row = |total: &spanwatch_model::ChannelTotals| {
            let counts = [total.requests, total.calls, total.tokens.prompt(), total.tokens.output]
                .map(figures::exact);
            ([vec![total.channel.name().to_owned()], counts.to_vec()].concat(), None)
        };
        self.table(
            "Totals by channel",
            &["channel", "requests", "calls", "tokens in", "tokens out"],
            1,
            diagnosis.totals.iter().map(row).collect(),
        );
        for difference in diagnosis.totals.iter().flat_map(|total| &total.differences) {
            self.say("  ".into(), &difference.sentence, self.theme.muted, difference.node);
        }
    }

    fn table(
        &mut self,
        title: &str,
        header: &[&str],
        left: usize,
        rows: Vec<(Vec<String>, Option<Key>)>,
    ) {
        if rows.is_empty() {
            return;
        }
        self.heading(title);
        let header = header.iter().map(|name| (*name).to_owned()).collect();
        let (cells, nodes): (Vec<Vec<String>>, Vec<Option<Key>>) =
            [(header, None)].into_iter().chain(rows).unzip();
        for (index, (row, node)) in text::columns(&cells, left).into_iter().zip(nodes).enumerate() {
            self.rows.push((
                Span::styled(
                    format!("  {row}"),
                    if index == 0 { self.theme.muted } else { Style::new() },
                )
                .into(),
                node,
            ));
        }
    }

    /// How data is arriving, and what was refused or skipped.
    pub fn intake(&mut self, intake: &Intake, settings: &Settings) {
        let theme = self.theme;
        self.heading("Sources");
        let light = |on: bool| {
            if on { Span::styled("● ", theme.ok) } else { Span::styled("○ ", theme.muted) }
        };
        let listening = match intake.listening.join(", ") {
            addresses if addresses.is_empty() => {
                "Not listening for OTLP. --listen turns that on.".to_owned()
            }
            addresses if intake.signals.is_empty() => {
                format!(
                    "Listening on {addresses}, and nothing has come. `spanwatch doctor` checks the set-up."
                )
            }
            addresses => format!("Listening on {addresses}"),
        };
        self.say(light(!intake.signals.is_empty()), &listening, Style::new(), None);
        if let Some(forwarding) = &intake.forwarding {
            self.say(
                light(forwarding.sent > 0),
                &figures::forwarding(forwarding),
                Style::new(),
                None,
            );
        }
        for watched in &intake.watched {
            let state = if watched.exists { "" } else { ": not there" };
            self.say(
                light(watched.exists),
                &format!("{}{state}", settings.shorten(&watched.path)),
                Style::new(),
                None,
            );
        }
        if let Some(last) = intake.last_file_news {
            let when = figures::local(last, &settings.zone, "%H:%M:%S");
            self.say(
                "  ".into(),
                &format!(
                    "Following {}; the last change came at {when}.",
                    figures::plural(intake.files as u64, "file")
                ),
                theme.muted,
                None,
            );
        }
        let signals = intake.signals.iter().map(|(signal, count)| {
            let [requests, records] =
                [count.requests, count.records].map(|count| figures::exact(Some(count)));
            let (last, interval) = (
                figures::local(count.last, &settings.zone, "%H:%M:%S"),
                count.interval.map_or("?".into(), figures::duration),
            );
            (vec![signal.name().to_owned(), requests, records, last, interval], None)
        });
        self.table(
            "Received",
            &["signal", "requests", "records", "last", "interval"],
            1,
            signals.collect(),
        );
        self.problems(intake);
    }

    pub fn problems(&mut self, intake: &Intake) {
        let theme = self.theme;
        for (run, gap) in intake.eval_runs().iter().filter_map(|run| Some((run, run.gap()?))) {
            self.heading(&format!("Eval run {}", run.name));
            self.gap(&gap);
        }
        if !intake.notices.is_empty() || !intake.skipped.is_empty() {
            self.heading("Refused and skipped");
        }
        for notice in intake.notices.iter().rev() {
            let times =
                if notice.count > 1 { format!("{}× ", notice.count) } else { String::new() };
            self.say(
                Span::styled("⚠ ", theme.waiting),
                &format!("{times}{}", notice.text),
                Style::new(),
                None,
            );
        }
        for ((source, reason), skipped) in intake.skipped.iter().take(200) {
            let mark = if skipped.damaged {
                Span::styled("✗ ", theme.error)
            } else {
                Span::styled("· ", theme.muted)
            };
            self.say(mark, &figures::skipped(source, reason, skipped), Style::new(), None);
        }
    }
}
