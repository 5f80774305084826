//! Two runs compared, in the words that the diff page and its plain text share.

mod table;

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use spanwatch_model::insight::{Alignment, Difference, Pair, Run};
use spanwatch_model::{BodyStore, Field, Kind, NodeRef, Session, Time};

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
        let figures = table::rows(&sides[0].session, &sides[1].session, now);
        Comparison { divergence: alignment.divergence(), sides, alignment, figures }
    }

    pub fn node(&self, pair: &Pair, side: usize) -> Option<NodeRef<'_>> {
        Some(pair.places[side]?.within(&self.sides[side].session))
    }

    pub fn label(&self, pair: &Pair, side: usize) -> Option<label::Label> {
        let node = self.node(pair, side)?;
        let mut label = label::node(node, &self.sides[side].session);
        match node.kind() {
            // Two runs can differ in just what a row would leave out.
            Kind::Tool => label = label::verbatim(node, &self.sides[side].session),
            Kind::Request => label.name = "reply".into(),
            _ => label.name = "you".into(),
        }
        Some(label)
    }

    /// The fields that both runs have whole and that differ, what was given first.
    pub fn differing_texts(&self, pair: &Pair) -> impl Iterator<Item = (Field, [String; 2])> {
        let fields: &[Field] = match self.node(pair, 0).map(|node| node.kind()) {
            Some(Kind::Tool) => &[Field::Input, Field::Output, Field::Error],
            Some(Kind::Request) => &[Field::Reply],
            _ => &[Field::Prompt],
        };
        fields.iter().filter_map(move |&field| {
            let a = self.whole_text(pair, 0, field)?;
            let b = self.whole_text(pair, 1, field)?;
            if a == b { None } else { Some((field, [a, b])) }
        })
    }

    fn whole_text(&self, pair: &Pair, side: usize, field: Field) -> Option<String> {
        let text = self.sides[side].run().whole_text(self.node(pair, side)?, field)?;
        Some(readable(&text))
    }

    /// For two steps whose labels are alike, the first line of each that the other lacks.
    fn first_changed_lines(&self, pair: &Pair) -> Option<[String; 2]> {
        let label = |side| self.label(pair, side).map(|label| label.plain());
        if pair.difference != Difference::Input || label(0) != label(1) {
            return None;
        }
        let (_, [a, b]) = self.differing_texts(pair).next()?;
        let same = a.lines().zip(b.lines()).take_while(|(a, b)| a == b).count();
        let first_changed = |whole: &str| {
            let line = text::line(whole.lines().nth(same).unwrap_or_default());
            text::fit(&line, 200).into_owned()
        };
        Some([first_changed(&a), first_changed(&b)])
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
        let is_call = node.kind() == Kind::Tool;
        let is_reply = node.kind() == Kind::Request;
        match pair.difference {
            Difference::None => "the same in both".into(),
            Difference::Missing if is_reply => format!("only {} replies", LETTERS[side]),
            Difference::Output if is_reply => "the replies differ".into(),
            Difference::Missing if is_call => format!("only {} calls {name}", LETTERS[side]),
            Difference::Missing => format!("only {} has this prompt", LETTERS[side]),
            Difference::Input if is_call => format!("{name} has another input"),
            Difference::Input => "the prompts differ".into(),
            Difference::Outcome => {
                let what = if is_call { &name } else { "the turn" };
                format!("{what} {} in A and {} in B", status(0), status(1))
            }
            Difference::Output => format!("{name} has another output"),
        }
    }

    /// With one step under the other, so that nothing is cut to fit a column.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for (letter, side) in LETTERS.iter().zip(&self.sides) {
            writeln!(out, "{letter}  {}", text::line(&side.name))?;
        }
        writeln!(out)?;
        let mut table = vec![["", "A", "B", "change"].map(String::from).to_vec()];
        table.extend(self.figures.iter().map(|row| row.to_vec()));
        for row in text::columns(&table, 1) {
            writeln!(out, "{row}")?;
        }
        writeln!(out, "\n{}", self.verdict())?;
        writeln!(out, "- in A   + in B   ~ same call, another output\n")?;
        for (pair, step) in self.alignment.pairs.iter().zip(1..) {
            self.write_step(pair, step, out)?;
        }
        Ok(())
    }

    fn write_step(&self, pair: &Pair, step: usize, out: &mut dyn Write) -> io::Result<()> {
        let digits = self.alignment.pairs.len().to_string().len();
        let changed_lines = self.first_changed_lines(pair);
        let is_reply = self.node(pair, 0).is_some_and(|node| node.kind() == Kind::Request);
        // A's sign, and B's if it has a line of its own.
        let signs: &[char] = match pair.difference {
            Difference::None => &[' '],
            Difference::Output if !is_reply => &['~'],
            _ => &['-', '+'],
        };
        for (side, sign) in signs.iter().enumerate() {
            let (Some(node), Some(label)) = (self.node(pair, side), self.label(pair, side)) else {
                continue;
            };
            write!(out, "{sign} {step:>digits$}  {:<10}  {}", node.status().name(), label.plain())?;
            if let Some(lines) = &changed_lines {
                write!(out, "  [{}]", lines[side])?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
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
