//! A report for a pull request: what was asked, the answers, and what changed.
//!
//! The limits keep a session well under the 65,536 characters that GitHub allows a description.

use std::io::{self, Write};

use spanwatch_model::{Kind, NodeRef, Session, Time};

use super::writer::{self, Writer, code};
use crate::export::conversation::{self, Entry};
use crate::export::excerpt::Excerpt;
use crate::export::overview::Overview;
use crate::export::step;
use crate::export::texts::{Passage, Texts};
use crate::{figures, text};

/// Of a longer session, half of these are from its start and half from its end.
const MOST_TURNS: usize = 12;
const MOST_ITEMS: usize = 20;
const PROMPT_ROWS: usize = 6;
const ANSWER_ROWS: usize = 14;
/// A fence does not wrap, so its text is wrapped to what a pull request shows.
const ROW_CELLS: usize = 100;

pub(in crate::export) fn write(
    excerpts: &[Excerpt<'_>],
    texts: &Texts<'_>,
    now: Time,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut writer = Writer { texts, now, out };
    for excerpt in excerpts {
        let overview = Overview::new(excerpt, texts, now);
        writer.opening("###", &overview)?;
        if let Some(judgement) = &overview.judgement {
            writer.verdict(judgement)?;
        }
        writer.exchanges(excerpt)?;
        writer.list("**Files changed**", &first_items(writer::changed_files(&overview)))?;
        writer.list("**Findings**", &first_items(writer::findings(&overview)))?;
    }
    Ok(())
}

impl Writer<'_> {
    fn exchanges(&mut self, excerpt: &Excerpt<'_>) -> io::Result<()> {
        let session = excerpt.session;
        let mut positions: Vec<usize> = excerpt.positions.clone().collect();
        positions.retain(|&position| !session.turns[position].is_bare_command());
        let left_out = positions.len().saturating_sub(MOST_TURNS);
        let middle = MOST_TURNS / 2..MOST_TURNS / 2 + left_out;
        for (index, &position) in positions.iter().enumerate() {
            if !middle.contains(&index) {
                self.exchange(session, position)?;
            } else if index == middle.start {
                self.paragraph(&format!(
                    "*{} left out*",
                    figures::plural(left_out as u64, "turn")
                ))?;
            }
        }
        Ok(())
    }

    /// The first prompt, a line on the work, and the last reply.
    fn exchange(&mut self, session: &Session, position: usize) -> io::Result<()> {
        let root = session.turns[position].root();
        let measures = step::turn_measures(session, position, self.now).join(" · ");
        self.paragraph(&format!("**Turn {}** · {measures}", position + 1))?;

        let mut prompt = None;
        let mut answer = None;
        let mut steps: Vec<NodeRef<'_>> = Vec::new();
        for entry in conversation::entries(root, self.texts) {
            match entry {
                Entry::Prompt(message) if message.node.kind() == Kind::Turn => {
                    prompt = Some(message.passage);
                }
                Entry::Prompt(_) => {}
                Entry::Reply(message) => answer = Some(message.passage),
                Entry::Work(work) => steps.extend(work),
            }
        }
        if let Some(prompt) = prompt {
            self.passage(conversation::speaker(root), &start_of(prompt, PROMPT_ROWS))?;
        }
        if let Some(tally) = conversation::tally(&steps, self.texts, short_code) {
            self.paragraph(&tally)?;
        }
        if let Some(answer) = answer {
            self.passage("Agent", &start_of(answer, ANSWER_ROWS))?;
        }
        Ok(())
    }
}

fn start_of(passage: Passage, most_rows: usize) -> Passage {
    let wrapped = passage.text.lines().flat_map(|line| text::wrap(line, ROW_CELLS));
    let mut rows: Vec<&str> = wrapped.take(most_rows + 1).map(str::trim_end).collect();
    if rows.len() > most_rows {
        rows[most_rows] = "…";
    }
    Passage { text: rows.join("\n"), ..passage }
}

fn short_code(name: &str) -> String {
    code(&text::fit(name, 60))
}

fn first_items(mut items: Vec<String>) -> Vec<String> {
    if items.len() > MOST_ITEMS {
        let more = items.len() - MOST_ITEMS;
        items.truncate(MOST_ITEMS);
        items.push(format!("and {more} more"));
    }
    items
}
