//! The doctor's findings in words and tables, the same on screen and on stdout.

use jiff::tz::TimeZone;
use spanwatch_model::{Channel, Coverage, Diagnosis, Gap, Intake, Key, Session, Switch};

use crate::sheet::{Piece, Row, Sheet, Tone};
use crate::{figures, label, text};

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

impl Sheet {
    pub fn session(&mut self, session: &Session, diagnosis: &Diagnosis, fixes: &str) {
        self.heading("What to turn on");
        if fixes.is_empty() && session.closable_gaps() > 0 {
            self.say(
                "  ".into(),
                "Too early to say: the next export may bring what is missing.",
                Tone::Muted,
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
                Piece::new("✓ ", Tone::Good),
                &format!("Nothing needs turning on. {why}"),
                Tone::Plain,
                None,
            );
        } else {
            fixes.lines().for_each(|line| {
                self.rows.push(Row {
                    pieces: vec![Piece::new(format!("  {line}"), Tone::Code)],
                    node: None,
                })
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
            self.say("  ".into(), &warning, Tone::Muted, None);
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
                Piece::new("✓ ", Tone::Good),
                &format!("{what}, filled from the {}", channel.name()),
                Tone::Muted,
                gap.node,
            ),
            None => self.say(
                Piece::new("◌ ", Tone::Gap),
                &format!("{what}. {}", gap.explanation),
                Tone::Plain,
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
            self.say("  ".into(), &difference.sentence, Tone::Muted, difference.node);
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
            let tone = if index == 0 { Tone::Muted } else { Tone::Plain };
            self.rows.push(Row { pieces: vec![Piece::new(format!("  {row}"), tone)], node });
        }
    }

    /// How data is arriving, and what was refused or skipped.
    pub fn intake(&mut self, intake: &Intake, zone: &TimeZone, home: Option<&str>) {
        self.heading("Sources");
        let light = |on: bool| {
            if on { Piece::new("● ", Tone::Good) } else { Piece::new("○ ", Tone::Muted) }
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
        self.say(light(!intake.signals.is_empty()), &listening, Tone::Plain, None);
        if let Some(forwarding) = &intake.forwarding {
            self.say(
                light(forwarding.sent > 0),
                &figures::forwarding(forwarding),
                Tone::Plain,
                None,
            );
        }
        for watched in &intake.watched {
            let state = if watched.exists { "" } else { ": not there" };
            self.say(
                light(watched.exists),
                &format!("{}{state}", text::shorten_path(&watched.path, home)),
                Tone::Plain,
                None,
            );
        }
        if let Some(last) = intake.last_file_news {
            let when = figures::local(last, zone, "%H:%M:%S");
            self.say(
                "  ".into(),
                &format!(
                    "Following {}; the last change came at {when}.",
                    figures::plural(intake.files as u64, "file")
                ),
                Tone::Muted,
                None,
            );
        }
        let signals = intake.signals.iter().map(|(signal, count)| {
            let [requests, records] =
                [count.requests, count.records].map(|count| figures::exact(Some(count)));
            let (last, interval) = (
                figures::local(count.last, zone, "%H:%M:%S"),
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
                Piece::new("⚠ ", Tone::Warning),
                &format!("{times}{}", notice.text),
                Tone::Plain,
                None,
            );
        }
        for ((source, reason), skipped) in intake.skipped.iter().take(200) {
            let mark = if skipped.damaged {
                Piece::new("✗ ", Tone::Error)
            } else {
                Piece::new("· ", Tone::Muted)
            };
            self.say(mark, &figures::skipped(source, reason, skipped), Tone::Plain, None);
        }
    }
}
