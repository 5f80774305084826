//! A turn as a conversation, with its work folded.

use maud::{Markup, html};
use spanwatch_model::tool_input::PatchLine;
use spanwatch_model::{Field, Kind, NodeRef, Status};

use super::{Chapter, blocks, prose};
use crate::difference::DiffLine;
use crate::export::conversation::{self, Entry, Message};
use crate::export::overview::moment;
use crate::export::step::{self, Part, Step};
use crate::{figures, label};

/// A longer run of steps folds into one line.
const MOST_UNFOLDED: usize = 4;

impl Chapter<'_> {
    pub(super) fn turn(&self, position: usize) -> Markup {
        let turn = &self.session.turns[position];
        let root = turn.root();
        let mut measures = step::turn_measures(self.session, position, self.now);
        measures.insert(0, moment(turn.start()));
        html! {
            section.turn #(self.anchor(position + 1)) {
                div.head {
                    h2 { (blocks::status_mark(root.status())) " Turn " (position + 1) }
                    span.note { (measures.join(" · ")) }
                }
                @if conversation::is_report(root) {
                    (self.work(&[root]))
                    (self.entries(root))
                } @else {
                    (self.entries(root))
                    div.parts { (parts(&Step::new(root, self.texts).parts())) }
                }
                (self.waterfall(turn))
            }
        }
    }

    fn entries(&self, top: NodeRef<'_>) -> Markup {
        html! {
            @for entry in conversation::entries(top, self.texts) {
                @match entry {
                    Entry::Prompt(message) => (prompt(&message)),
                    Entry::Reply(message) => (reply(&message)),
                    Entry::Work(steps) => (self.work(&steps)),
                }
            }
        }
    }

    fn work(&self, steps: &[NodeRef<'_>]) -> Markup {
        let rows = html! { @for &node in steps { (self.step(node)) } };
        if steps.len() <= MOST_UNFOLDED {
            return html! { div.work { (rows) } };
        }
        let tally = conversation::tally(steps, self.texts, str::to_owned)
            .unwrap_or_else(|| figures::plural(steps.len() as u64, "step"));
        let problem = steps.iter().find(|step| step.is_problem());
        let status = problem.or(steps.last()).map_or(Status::Completed, |step| step.status());
        html! {
            details.work {
                summary { (blocks::status_mark(status)) span.words { (tally) } }
                (rows)
            }
        }
    }

    fn step(&self, node: NodeRef<'_>) -> Markup {
        let step = Step::new(node, self.texts);
        let is_thought = conversation::is_in_conversation(node) && !node.is_problem();
        let asked = node.children().find(|child| child.human_prompt().is_some());
        let name = if is_thought {
            "Thinking".to_owned()
        } else if conversation::is_report(node) {
            conversation::speaker(node).to_owned()
        } else {
            self.texts.name(node)
        };
        let mut measures = step::measures(node, self.now);
        if let Some(wait) = asked.or(node.human_prompt().map(|_| node)) {
            measures.push(format!("asked, {}", label::answer(wait, self.now)));
        }
        let took = node.duration(self.now);
        html! {
            details.step.thought[is_thought] {
                summary {
                    @if is_thought { span.status {} } @else { (blocks::status_mark(node.status())) }
                    b { (name) }
                    span.words.code[node.kind() == Kind::Tool] { (step.headline(self.session)) }
                    @if let Some(counts) = step.line_counts() { (blocks::line_counts(counts)) }
                    @if asked.is_some() { span.asked { "asked" } }
                    @if node.status() != Status::Completed {
                        span.(node.status().name()) { (node.status().name()) }
                    }
                    @if took.is_known() && !conversation::is_report(node) { span.took { (figures::took(took)) } }
                }
                div.parts {
                    (parts(&step.parts()))
                    @if conversation::folds_its_work(node) { (self.entries(node)) }
                    p.note { (measures.join(" · ")) }
                }
            }
        }
    }
}

/// People paste logs and code into prompts, so these are shown as they were typed.
fn prompt(message: &Message<'_>) -> Markup {
    html! {
        div.prompt {
            div.label {
                (conversation::speaker(message.node))
                @if let Some(remark) = message.passage.remark() { " · " (remark) }
            }
            div.typed dir="auto" { (message.passage.text) }
        }
    }
}

fn reply(message: &Message<'_>) -> Markup {
    html! {
        div.reply dir="auto" {
            (prose::render(&message.passage.text))
            @if let Some(remark) = message.passage.remark() { p.note { "Reply " (remark) "." } }
        }
    }
}

fn parts(parts: &[Part]) -> Markup {
    html! { @for each in parts { (part(each)) } }
}

fn part(part: &Part) -> Markup {
    match part {
        Part::Argument { name, value } => blocks::pair(name, value),
        Part::Command(command) => html! { div.command { (blocks::preformatted(command)) } },
        Part::Diff(lines) => blocks::diff(lines),
        Part::Written(content) => {
            let lines: Vec<DiffLine> =
                content.lines().map(|line| DiffLine::plain(PatchLine::Added, line)).collect();
            blocks::diff(&lines)
        }
        Part::Field(field, passage) => {
            let mut label = label::field_name(*field).to_owned();
            if let Some(remark) = passage.remark() {
                label += &format!(" · {remark}");
            }
            match field {
                Field::Thinking | Field::Reply => html! {
                    div.label { (label) }
                    div.reply { (prose::render(&passage.text)) }
                },
                _ => blocks::labelled(&label, &passage.text),
            }
        }
    }
}
