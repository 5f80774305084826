//! The doctor's findings in words and tables, the same on screen and on stdout.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use serde_json::{Map, Value};
use spanwatch_model::{Channel, Diagnosis, Gap, Intake, Key, Session, Skipped, State, Switch};

use crate::sheet::{Piece, Row, Sheet, Tone};
use crate::{figures, label, notices, text};

const PRINTED_WIDTH: usize = 100;
const MOST_SKIPPED: usize = 200;
/// What was skipped for one reason in more sources than this is said once.
const MOST_SOURCES: usize = 3;

/// The switches that close the open gaps, ready to copy: shell commands, or the agent's own
/// settings format.
pub fn fixes(session: &Session, diagnosis: &Diagnosis, as_settings: bool) -> String {
    let switches = diagnosis.switches();
    if as_settings
        && let Some(file) = session.about.settings_file
        && let Some(settings) = settings_json(file.key, &switches)
    {
        return settings;
    }
    switches.into_iter().map(shell_line).collect()
}

/// None unless there are switches, and each is a variable.
fn settings_json(key: &str, switches: &[&'static Switch]) -> Option<String> {
    if switches.is_empty() {
        return None;
    }
    let mut variables = Map::new();
    for switch in switches {
        let (name, value) = switch.variable()?;
        variables.insert(name.to_owned(), value.into());
    }
    let settings = Value::from_iter([(key, variables)]);
    Some(format!("{settings:#}\n"))
}

fn shell_line(switch: &'static Switch) -> String {
    let setting = switch.setting;
    if switch.variable().is_some() {
        format!("export {setting}\n")
    } else if setting.starts_with("unset ") {
        format!("{setting}\n")
    } else {
        format!("# {setting}\n")
    }
}

/// What `spanwatch doctor` prints about these sessions: one report for each agent. `as_settings` is
/// that of [`fixes`].
pub fn sheet(diagnoses: &[(&Session, Diagnosis)], intake: &Intake, as_settings: bool) -> Sheet {
    let mut by_agent: BTreeMap<&str, Vec<&(&Session, Diagnosis)>> = BTreeMap::new();
    for examined in diagnoses {
        by_agent.entry(examined.0.about.agent.get().unwrap_or("?")).or_default().push(examined);
    }
    let mut sheet = Sheet::new(PRINTED_WIDTH);
    for (agent, examined) in by_agent {
        if let [(session, diagnosis)] = examined[..] {
            // A title is often a prompt, and this goes into CI logs and bug reports.
            sheet.heading(&format!("== {agent} {}", session.id()));
            sheet.session(session, diagnosis, &fixes(session, diagnosis, as_settings));
        } else {
            sheet.heading(&format!("== {agent}, {} sessions", examined.len()));
            sheet.sessions(&examined, as_settings);
        }
    }
    if diagnoses.is_empty() {
        sheet.heading("No sessions.");
    }
    sheet.problems(intake);
    sheet
}

struct TableRow {
    cells: Vec<String>,
    node: Option<Key>,
}

impl Sheet {
    pub fn session(&mut self, session: &Session, diagnosis: &Diagnosis, fixes: &str) {
        self.advice(session, diagnosis, fixes);
        for gap in &diagnosis.gaps {
            self.gap(gap, "");
        }
        self.coverage(diagnosis);
        self.channels(diagnosis);
    }

    /// Several sessions of one agent. Each thing is said once, with its count.
    fn sessions(&mut self, examined: &[&(&Session, Diagnosis)], as_settings: bool) {
        let mut all = Diagnosis::default();
        for (_, diagnosis) in examined {
            all.absorb(diagnosis);
        }
        let count = |has: &dyn Fn(&Diagnosis) -> bool| {
            let count = examined.iter().filter(|(_, diagnosis)| has(diagnosis)).count();
            figures::plural(count as u64, "session")
        };
        let (latest, _) = examined[examined.len() - 1];
        self.advice(latest, &all, &fixes(latest, &all, as_settings));
        for gap in &all.gaps {
            let sessions = count(&|one| one.gaps.iter().any(|own| own.is_like(gap)));
            self.gap(gap, &format!(" in {sessions}"));
        }
        self.coverage(&all);
        self.channels(&all);
        let differs = |one: &Diagnosis| one.totals.iter().any(|it| !it.differences.is_empty());
        if examined.iter().any(|(_, diagnosis)| differs(diagnosis)) {
            let sessions = count(&differs);
            self.aside(&format!("Channels differ in {sessions}. --json has each reason."), None);
        }
    }

    /// What to turn on, and the heading of the gaps that follow.
    fn advice(&mut self, session: &Session, diagnosis: &Diagnosis, fixes: &str) {
        self.heading("What to turn on");
        let is_too_early = session.state != State::Ended
            && session.closable_gaps() > 0
            && diagnosis.open_gaps().next().is_none();
        if !fixes.is_empty() {
            self.fixes(session, diagnosis, fixes);
        } else if is_too_early {
            self.aside("Too early to say: the next export may bring what is missing.", None);
        } else {
            let sentence = format!("Nothing needs turning on. {}", why_no_fix(diagnosis));
            self.item(Piece::new("✓ ", Tone::Good), &sentence);
        }
        if !diagnosis.gaps.is_empty() {
            self.heading("Gaps");
        }
    }

    fn fixes(&mut self, session: &Session, diagnosis: &Diagnosis, fixes: &str) {
        for line in fixes.lines() {
            self.unwrapped(line, Tone::Code, None);
        }
        let mut exposed: Vec<&str> =
            diagnosis.switches().iter().map(|switch| switch.exposes).collect();
        exposed.dedup();
        let exposed = exposed.join("; ");
        let mut warning =
            format!("This exports, to every collector that the agent sends to: {exposed}.");
        let is_settings = fixes.starts_with('{');
        if is_settings && let Some(file) = session.about.settings_file {
            warning = format!("Add it to {}. {warning}", file.path);
        }
        self.aside(&warning, None);
    }

    /// `extent` follows the count.
    fn gap(&mut self, gap: &Gap, extent: &str) {
        let cause = gap.cause.name().replace('_', " ");
        let what = format!("{} {cause} ×{}{extent}", label::field_name(gap.field), gap.count);
        if let Some(channel) = gap.filled_from {
            let sentence = format!("{what}, filled from the {}", channel.name());
            self.say(Piece::new("✓ ", Tone::Good), &sentence, Tone::Muted, gap.node);
        } else {
            let sentence = format!("{what}. {}", gap.explanation);
            self.say(Piece::new("◌ ", Tone::Gap), &sentence, Tone::Plain, gap.node);
        }
    }

    fn coverage(&mut self, diagnosis: &Diagnosis) {
        let mut rows = Vec::new();
        for (&(field, channel), cell) in &diagnosis.coverage {
            let mut cells = vec![label::field_name(field).to_owned(), channel.name().to_owned()];
            for count in [cell.present, cell.filled, cell.truncated, cell.redacted, cell.absent] {
                cells.push(if count == 0 { "·".to_owned() } else { figures::exact(Some(count)) });
            }
            rows.push(TableRow { cells, node: cell.node });
        }
        let header = ["field", "channel", "present", "filled", "cut", "redacted", "absent"];
        self.table("Coverage", &header, 2, rows);
    }

    fn channels(&mut self, diagnosis: &Diagnosis) {
        let mut rows = Vec::new();
        for total in &diagnosis.totals {
            let cells = vec![
                total.channel.name().to_owned(),
                figures::exact(total.requests),
                figures::exact(total.calls),
                figures::exact(total.tokens.prompt()),
                figures::exact(total.tokens.output),
            ];
            rows.push(TableRow { cells, node: None });
        }
        let header = ["channel", "requests", "calls", "tokens in", "tokens out"];
        self.table("Totals by channel", &header, 1, rows);
        for difference in diagnosis.totals.iter().flat_map(|total| &total.differences) {
            self.aside(&difference.sentence, difference.node);
        }
    }

    /// How data is arriving, and what was refused or skipped.
    pub fn intake(&mut self, intake: &Intake, zone: &TimeZone, home: Option<&str>) {
        self.heading("Sources");
        self.item(light(!intake.signals.is_empty()), &listening(intake));
        if let Some(forwarding) = &intake.forwarding {
            self.item(light(forwarding.sent > 0), &notices::forwarding(forwarding));
        }
        for watched in &intake.watched {
            let path = text::shorten_path(&watched.path, home);
            let state = if watched.exists { "" } else { ": not there" };
            self.item(light(watched.exists), &format!("{path}{state}"));
        }
        if let Some(last) = intake.last_file_news {
            let files = figures::plural(intake.files as u64, "file");
            let when = figures::local(last, zone, "%H:%M:%S");
            self.aside(&format!("Following {files}; the last change came at {when}."), None);
        }
        if let Some(keeping) = &intake.keeping {
            self.aside(&notices::keeping(keeping, home), None);
        }
        self.signals(intake, zone);
        self.problems(intake);
    }

    fn signals(&mut self, intake: &Intake, zone: &TimeZone) {
        let mut rows = Vec::new();
        for (signal, count) in &intake.signals {
            let cells = vec![
                signal.name().to_owned(),
                figures::exact(Some(count.requests)),
                figures::exact(Some(count.records)),
                figures::local(count.last, zone, "%H:%M:%S"),
                count.interval.map_or("?".into(), figures::duration),
            ];
            rows.push(TableRow { cells, node: None });
        }
        self.table("Received", &["signal", "requests", "records", "last", "interval"], 1, rows);
    }

    pub fn problems(&mut self, intake: &Intake) {
        for run in intake.eval_runs() {
            if let Some(gap) = run.gap() {
                self.heading(&format!("Eval run {}", run.name));
                self.gap(&gap, "");
            }
        }
        if !intake.notices.is_empty() || !intake.skipped.is_empty() {
            self.heading("Refused and skipped");
        }
        for notice in intake.notices.iter().rev() {
            let times =
                if notice.count > 1 { format!("{}× ", notice.count) } else { String::new() };
            self.item(Piece::new("⚠ ", Tone::Warning), &format!("{times}{}", notice.text));
        }
        let mut by_reason: BTreeMap<&str, Vec<(&str, &Skipped)>> = BTreeMap::new();
        for ((source, reason), skipped) in &intake.skipped {
            by_reason.entry(reason).or_default().push((source, skipped));
        }
        // Damage goes first, so that it is never among what is left out.
        let mut reasons = Vec::from_iter(by_reason);
        reasons.sort_by_key(|(_, sources)| !sources[0].1.damaged);
        for (reason, sources) in reasons.iter().take(MOST_SKIPPED) {
            self.skipped(reason, sources);
        }
        if reasons.len() > MOST_SKIPPED {
            let rest = figures::plural((reasons.len() - MOST_SKIPPED) as u64, "more reason");
            self.aside(&format!("{rest}; --json has them all."), None);
        }
    }

    fn skipped(&mut self, reason: &str, sources: &[(&str, &Skipped)]) {
        let (first_source, first) = sources[0];
        let mark = if first.damaged {
            Piece::new("✗ ", Tone::Error)
        } else {
            Piece::new("· ", Tone::Muted)
        };
        if sources.len() <= MOST_SOURCES {
            for (source, skipped) in sources {
                self.item(mark.clone(), &notices::skipped(source, reason, skipped));
            }
            return;
        }
        let all = Skipped { count: sources.iter().map(|(_, one)| one.count).sum(), ..*first };
        let place = format!("in {} sources, such as {first_source}", sources.len());
        self.item(mark, &notices::skipped(&place, reason, &all));
    }

    /// The first `left` columns are aligned left, and the rest right.
    fn table(&mut self, title: &str, header: &[&str], left: usize, rows: Vec<TableRow>) {
        if rows.is_empty() {
            return;
        }
        self.heading(title);
        let mut cells = vec![header.iter().map(|name| (*name).to_owned()).collect()];
        cells.extend(rows.iter().map(|row| row.cells.clone()));
        let lines = text::columns(&cells, left);
        self.unwrapped(&lines[0], Tone::Muted, None);
        for (line, row) in lines[1..].iter().zip(rows) {
            self.unwrapped(line, Tone::Plain, row.node);
        }
    }

    fn item(&mut self, mark: Piece, sentence: &str) {
        self.say(mark, sentence, Tone::Plain, None);
    }

    fn aside(&mut self, sentence: &str, node: Option<Key>) {
        self.say("  ".into(), sentence, Tone::Muted, node);
    }

    fn unwrapped(&mut self, line: &str, tone: Tone, node: Option<Key>) {
        self.rows.push(Row { pieces: vec![Piece::new(format!("  {line}"), tone)], node });
    }
}

fn why_no_fix(diagnosis: &Diagnosis) -> &'static str {
    if diagnosis.open_gaps().next().is_some() {
        "No known switch would close the gaps below."
    } else if diagnosis.gaps.iter().any(|gap| gap.filled_from == Some(Channel::Transcript)) {
        "The transcript has filled everything that the telemetry withheld."
    } else {
        "Nothing is missing."
    }
}

fn listening(intake: &Intake) -> String {
    let addresses = intake.listening.join(", ");
    if addresses.is_empty() {
        "Not listening for OTLP. --listen turns that on.".to_owned()
    } else if intake.signals.is_empty() {
        format!(
            "Listening on {addresses}, and nothing has come. `spanwatch doctor` checks the set-up."
        )
    } else {
        format!("Listening on {addresses}")
    }
}

fn light(is_on: bool) -> Piece {
    if is_on { Piece::new("● ", Tone::Good) } else { Piece::new("○ ", Tone::Muted) }
}
