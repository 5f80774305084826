//! Two runs compared, in the words that the diff page and its plain text share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use spanwatch_model::insight::{Alignment, Difference, Pair, Phase, Run};
use spanwatch_model::{BodyStore, Cost, Counted, Field, Kind, NodeRef, Session, Time, Totals};

use crate::{figures, label, text};

/// After this long, what is left of two long and very different runs is aligned coarsely.
const PATIENCE: Duration = Duration::from_secs(5);
pub const LETTERS: [&str; 2] = ["A", "B"];

/// One of the two runs.
#[derive(Clone)]
pub struct Side {
    pub name: String,
    pub session: Arc<Session>,
    pub bodies: Arc<dyn BodyStore>,
}

pub struct Comparison {
    pub sides: [Side; 2],
    pub alignment: Alignment,
    pub divergence: Option<usize>,
    /// A name, the figure of each run, and the change from the first to the second.
    pub figures: Vec<[String; 4]>,
}

impl Side {
    pub fn run(&self) -> Run<'_> {
        Run { session: &self.session, bodies: &*self.bodies }
    }
}

impl Comparison {
    /// Takes time in proportion to the runs, and reads the texts that may differ.
    pub fn of(sides: [Side; 2], now: Time) -> Comparison {
        let alignment =
            Alignment::of(sides.each_ref().map(Side::run), Some(Instant::now() + PATIENCE));
        let figures = changes(sides.each_ref().map(|side| &*side.session), now);
        Comparison { divergence: alignment.divergence(), sides, alignment, figures }
    }

    pub fn node(&self, pair: &Pair, side: usize) -> Option<NodeRef<'_>> {
        Some(pair.places[side]?.within(&self.sides[side].session))
    }

    pub fn label(&self, pair: &Pair, side: usize) -> Option<label::Label> {
        let node = self.node(pair, side)?;
        let label = label::node(node, &self.sides[side].session);
        Some(if node.kind() == Kind::Tool {
            label
        } else {
            label::Label { name: "you".into(), ..label }
        })
    }

    /// The fields that both runs have whole and that differ, what was given first.
    pub fn differing_texts(&self, pair: &Pair) -> impl Iterator<Item = (Field, [String; 2])> {
        let is_call = self.node(pair, 0).is_some_and(|node| node.kind() == Kind::Tool);
        let fields: &[Field] =
            if is_call { &[Field::Input, Field::Output, Field::Error] } else { &[Field::Prompt] };
        fields.iter().filter_map(move |&field| {
            let whole = |side: usize| {
                Some(readable(&self.sides[side].run().whole_text(self.node(pair, side)?, field)?))
            };
            Some((field, [whole(0)?, whole(1)?])).filter(|(_, [a, b])| a != b)
        })
    }

    /// For two steps whose labels are alike, the first line of each that the other lacks.
    fn first_changed_lines(&self, pair: &Pair) -> Option<[String; 2]> {
        let [a, b] = [0, 1].map(|side| self.label(pair, side).map(|label| label.plain()));
        let (_, texts) = (pair.difference == Difference::Input && a == b)
            .then(|| self.differing_texts(pair).next())??;
        let same = texts[0].lines().zip(texts[1].lines()).take_while(|(a, b)| a == b).count();
        Some(texts.map(|whole| {
            text::fit(&text::line(whole.lines().nth(same).unwrap_or_default()), 200).into_owned()
        }))
    }

    /// One sentence on where the runs part ways.
    pub fn verdict(&self) -> String {
        let Some(step) = self.divergence else {
            let steps = figures::plural(self.alignment.pairs.len() as u64, "step");
            return format!("No divergence in {steps}, as far as their content is known.");
        };
        format!(
            "First divergence at step {}: {}.",
            step + 1,
            self.explain(&self.alignment.pairs[step])
        )
    }

    pub fn explain(&self, pair: &Pair) -> String {
        let side = usize::from(pair.places[0].is_none());
        let Some(node) = self.node(pair, side) else { return String::new() };
        let name = self.label(pair, side).map(|label| label.name).unwrap_or_default();
        let status = |side| self.node(pair, side).map_or("", |node| node.status().name());
        match (pair.difference, node.kind() == Kind::Tool) {
            (Difference::None, _) => "the same in both".into(),
            (Difference::Missing, true) => format!("only {} calls {name}", LETTERS[side]),
            (Difference::Missing, false) => format!("only {} has this prompt", LETTERS[side]),
            (Difference::Input, true) => format!("{name} has another input"),
            (Difference::Input, false) => "the prompts differ".into(),
            (Difference::Outcome, true) => {
                format!("{name} {} in A and {} in B", status(0), status(1))
            }
            (Difference::Outcome, false) => {
                format!("the turn {} in A and {} in B", status(0), status(1))
            }
            (Difference::Output, _) => format!("{name} has another output"),
        }
    }

    /// With one step under the other, so that nothing is cut to fit a column.
    pub fn plain_lines(&self) -> impl Iterator<Item = String> {
        let names =
            [0, 1].map(|side| format!("{}  {}", LETTERS[side], text::line(&self.sides[side].name)));
        let header = ["", "A", "B", "change"].map(String::from);
        let table: Vec<Vec<String>> =
            [&header].into_iter().chain(&self.figures).map(|row| row.to_vec()).collect();
        let digits = self.alignment.pairs.len().to_string().len();
        let steps = self.alignment.pairs.iter().zip(1..).flat_map(move |(pair, step)| {
            let changed = self.first_changed_lines(pair);
            let line = move |(sign, side): (char, usize)| {
                let changed = changed
                    .as_ref()
                    .map(|lines| format!("  [{}]", lines[side]))
                    .unwrap_or_default();
                let (label, status) =
                    (self.label(pair, side)?.plain(), self.node(pair, side)?.status().name());
                Some(format!("{sign} {step:>digits$}  {status:<10}  {label}{changed}"))
            };
            let sides: &[(char, usize)] = match pair.difference {
                Difference::None => &[(' ', 0)],
                Difference::Output => &[('~', 0)],
                _ => &[('-', 0), ('+', 1)],
            };
            sides.iter().copied().filter_map(line)
        });
        let legend = "- in A   + in B   ~ same call, another output".to_owned();
        let middle = [String::new(), self.verdict(), legend, String::new()];
        names
            .into_iter()
            .chain([String::new()])
            .chain(text::columns(&table, 1))
            .chain(middle)
            .chain(steps)
    }
}

fn changes(sessions: [&Session; 2], now: Time) -> Vec<[String; 4]> {
    let (splits, totals) =
        (sessions.map(|session| session.time_split(now)), sessions.map(|session| session.totals));
    let time = |name: &str, times: [Duration; 2]| {
        let millis = times.map(|time| Some(time.as_millis() as u64));
        change(name, millis, |millis| figures::duration(Duration::from_millis(millis)))
    };
    let count = |name, of: fn(&Totals) -> Option<u64>| {
        change(name, totals.each_ref().map(of), figures::count)
    };
    let mut rows = vec![time("time", splits.map(|split| split.total()))];
    let phases = Phase::ALL
        .into_iter()
        .filter(|&phase| splits.iter().any(|s| s.shares().any(|(p, _)| p == phase)));
    rows.extend(
        phases.map(|phase| time(&format!("· {}", phase.name()), splits.map(|split| split[phase]))),
    );
    rows.extend([
        count("requests", |totals| totals.known(Counted::REQUESTS)),
        count("calls", |totals| totals.known(Counted::TOOL_CALLS)),
        count("· failed", |totals| totals.known(Counted::TOOL_CALLS).map(|_| totals.failed_calls)),
        count("tokens in", |totals| totals.tokens.prompt()),
        count("tokens out", |totals| totals.tokens.output),
    ]);
    // The difference between two lower bounds says nothing.
    let micros = totals.map(|totals| {
        totals.cost.filter(|_| totals.unpriced == 0).map(|cost| (cost.usd() * 1e6) as u64)
    });
    let dollars = |micros| {
        figures::fine_cost(&Totals {
            cost: Cost::from_usd(micros as f64 / 1e6),
            ..Totals::default()
        })
    };
    let [name, _, _, difference] = change("cost", micros, dollars);
    let is_guess = totals.iter().any(|totals| totals.estimated > 0) && difference.contains('$');
    let difference = if is_guess { format!("≈{difference}") } else { difference };
    rows.push([name, figures::fine_cost(&totals[0]), figures::fine_cost(&totals[1]), difference]);
    rows
}

fn change(name: &str, values: [Option<u64>; 2], show: impl Fn(u64) -> String) -> [String; 4] {
    let difference = match values {
        [Some(a), Some(b)] if a == b => "=".into(),
        [Some(a), Some(b)] => {
            let sign = if b > a { '+' } else { '-' };
            let percent = (a > 0)
                .then(|| format!(" ({sign}{:.0}%)", a.abs_diff(b) as f64 * 100.0 / a as f64));
            format!("{sign}{}{}", show(a.abs_diff(b)), percent.unwrap_or_default())
        }
        _ => "?".into(),
    };
    let [a, b] = values.map(|value| value.map_or("?".into(), &show));
    [name.to_owned(), a, b, difference]
}

/// Arguments in JSON are one line, so they are spread over as many as they have.
fn readable(content: &str) -> String {
    let Ok(arguments) = serde_json::from_str::<serde_json::Map<_, _>>(content) else {
        return content.to_owned();
    };
    let lines = arguments.iter().map(|(name, value)| match value.as_str() {
        Some(words) => format!("{name}: {words}"),
        None => format!("{name}: {value:#}"),
    });
    lines.collect::<Vec<_>>().join("\n")
}
