//! A call's input and output, in the form that suits what the tool does.

use std::borrow::Cow;

use ratatui::style::Style;
use ratatui::text::Span;
use spanwatch_model::ToolClass;
use spanwatch_model::tool_input::{
    Argument, ArgumentValue, List, ListedChoice, Operation, Task, ToolInput,
};
use spanwatch_report::text;

use super::lines::Document;
use crate::styles;

/// JSON shorter than this stays on the line of its name.
const SHORT_JSON: usize = 60;

/// Why a call's input is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Reading,
    /// Hidden characters are spelled out, and a list that would leave something out stays JSON.
    Approving,
}

impl Purpose {
    fn show(self, outside: &str) -> Cow<'_, str> {
        match self {
            Purpose::Reading => outside.into(),
            Purpose::Approving => text::revealed(outside).into(),
        }
    }
}

impl Document {
    /// For an approval, every argument is shown.
    pub(crate) fn tool_input(&mut self, input: &ToolInput, purpose: Purpose) {
        if let Some(path) = &input.path {
            self.plain(&purpose.show(path), self.theme.strong);
        }
        self.operation(input, purpose);
        for argument in &input.arguments {
            match &argument.list {
                Some(list)
                    if purpose == Purpose::Reading || suits_approval(list, &input.operation) =>
                {
                    self.list(list, purpose);
                }
                _ if purpose == Purpose::Reading && is_switched_off(argument) => {}
                _ => self.argument(argument, purpose),
            }
        }
    }

    /// `path` is that of the call's input.
    pub(super) fn tool_output(
        &mut self,
        class: Option<ToolClass>,
        path: Option<&str>,
        output: &str,
    ) {
        if self.add_if_long(output, Style::new()) {
            return;
        }
        match class {
            Some(ToolClass::Shell) => self.terminal_output(output, Style::new()),
            Some(ToolClass::Subagent | ToolClass::WebFetch | ToolClass::WebSearch) => {
                self.markdown(output, Style::new())
            }
            Some(ToolClass::FileRead) => self.file(output, language(path)),
            _ => self.data(output, Style::new()),
        }
    }

    fn operation(&mut self, input: &ToolInput, purpose: Purpose) {
        match &input.operation {
            Operation::Shell { command, argument } => {
                let command = purpose.show(command);
                self.command(&command);
                if argument.is_some() {
                    // Copying gives the command, and not the JSON around it.
                    self.content.push(command.into_owned());
                }
            }
            Operation::Edit(edit) => {
                self.difference(&purpose.show(&edit.old), &purpose.show(&edit.new));
            }
            Operation::Patch(patch) if purpose == Purpose::Reading => self.numbered_patch(patch),
            Operation::Patch(patch) => self.patch(&purpose.show(patch)),
            Operation::Write { content } => {
                let added = Span::styled("+ ", self.theme.added);
                let language = language(input.path.as_deref());
                self.code(&purpose.show(content), language, |_| added.clone());
            }
            Operation::Delegate { task } => self.markdown(&purpose.show(task), Style::new()),
            Operation::Plan(plan) => self.markdown(&purpose.show(plan), Style::new()),
            Operation::Text(text) => self.data(&purpose.show(text), Style::new()),
            // The path and the other arguments say it all.
            Operation::Read
            | Operation::Search
            | Operation::Tasks
            | Operation::Question
            | Operation::Other => {}
        }
    }

    fn argument(&mut self, argument: &Argument, purpose: Purpose) {
        let name = &argument.name;
        match &argument.value {
            ArgumentValue::Text(text) if !text.contains('\n') => {
                self.pair(name, &purpose.show(text));
            }
            ArgumentValue::Text(text) => {
                self.pair(name, "");
                self.plain(&purpose.show(text), Style::new());
            }
            ArgumentValue::Json { compact, .. } if compact.len() < SHORT_JSON => {
                self.pair(name, &purpose.show(compact));
            }
            ArgumentValue::Json { indented, .. } => {
                self.pair(name, "");
                self.code(&purpose.show(indented), "json", |_| Span::default());
            }
        }
    }

    fn list(&mut self, list: &List, purpose: Purpose) {
        match list {
            List::Edits { edits, .. } => {
                for edit in edits {
                    self.difference(&purpose.show(&edit.old), &purpose.show(&edit.new));
                    self.gap();
                }
            }
            List::Choices { choices, .. } => self.choices(choices),
            List::Tasks { tasks, .. } => {
                for task in tasks {
                    self.task(task);
                }
            }
            List::Questions { questions, .. } => {
                for question in questions {
                    self.line([Span::styled(text::line(&question.text), self.theme.strong)]);
                    self.choices(&question.choices);
                }
            }
        }
    }

    fn task(&mut self, task: &Task) {
        self.line(styles::task_line(&task.text, task.progress, &self.theme));
    }

    fn choices(&mut self, choices: &[ListedChoice]) {
        for (number, choice) in (1..).zip(choices) {
            let description = match &choice.description {
                Some(description) => format!("  {}", text::line(description)),
                None => String::new(),
            };
            self.line([
                format!("  {number}. ").into(),
                text::line(&choice.label).into(),
                Span::styled(description, self.theme.muted),
            ]);
        }
    }

    fn command(&mut self, command: &str) {
        let muted = self.theme.muted;
        self.code(command, "bash", |line| Span::styled(if line == 0 { "$ " } else { "  " }, muted));
    }

    /// Agents number the lines of a file that they read, which would confuse a highlighter.
    fn file(&mut self, output: &str, language: &str) {
        let (numbers, code): (Vec<&str>, Vec<&str>) = output.lines().map(split_number).unzip();
        let width = numbers.iter().map(|number| number.len()).max().unwrap_or(0);
        let muted = self.theme.muted;
        let gutter = |line: usize| match numbers.get(line) {
            Some(number) if width > 0 => Span::styled(format!("{number:>width$} "), muted),
            _ => Span::default(),
        };
        self.code(&code.join("\n"), language, gutter);
    }
}

/// Tasks and questions are cut down to their words, which is safe only if the tool does nothing
/// but show them, and they have no other members.
fn suits_approval(list: &List, operation: &Operation) -> bool {
    match list {
        List::Edits { is_complete, .. } | List::Choices { is_complete, .. } => *is_complete,
        List::Tasks { is_complete, .. } => *is_complete && *operation == Operation::Tasks,
        List::Questions { is_complete, .. } => *is_complete && *operation == Operation::Question,
    }
}

fn is_switched_off(argument: &Argument) -> bool {
    matches!(&argument.value, ArgumentValue::Json { compact, .. } if compact == "false")
}

/// A line's number, which may be empty, and the rest of it.
fn split_number(line: &str) -> (&str, &str) {
    match line.trim_start().split_once(['\t', '→']) {
        Some((number, code)) if number.parse::<u32>().is_ok() => (number, code),
        _ => ("", line),
    }
}

/// A file's extension, or its name if it has none, as `Makefile` has.
fn language(path: Option<&str>) -> &str {
    path.and_then(|path| path.rsplit(['.', '/']).next()).unwrap_or_default()
}
