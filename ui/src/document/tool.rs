//! A call's input and output, in the form that suits what the tool does.

use ratatui::style::Style;
use ratatui::text::Span;
use serde_json::{Map, Value};
use spanwatch_model::ToolClass;
use spanwatch_report::text;

use super::Document;

type Arguments = Map<String, Value>;

impl Document {
    /// With `reveals`, for a call that awaits approval, hidden characters are spelled out. Every
    /// argument is shown.
    pub(crate) fn tool_input(&mut self, class: Option<ToolClass>, input: &str, reveals: bool) {
        let shown = |text: &str| if reveals { text::revealed(text) } else { text.to_owned() };
        let Ok(mut arguments) = serde_json::from_str::<Arguments>(input) else {
            return match class {
                Some(ToolClass::Shell) => self.command(&shown(input)),
                Some(ToolClass::FileEdit) => self.patch(&shown(input)),
                _ => self.data(&shown(input), Style::new()),
            };
        };
        let language = language(&arguments);
        let mut take = |keys: &[&str]| {
            let key = keys.iter().find(|key| arguments.get(**key).is_some_and(Value::is_string))?;
            arguments.shift_remove(*key)?.as_str().map(shown)
        };
        if let Some(path) = take(&["file_path", "path"]) {
            self.plain(&path, self.theme.strong);
        }
        match class {
            Some(ToolClass::Shell) => take(&["command", "cmd"]).into_iter().for_each(|command| {
                self.command(&command);
                self.content.pop();
                self.content.push(command);
            }),
            Some(ToolClass::FileEdit) => {
                match (
                    take(&["old_string", "oldText", "old"]),
                    take(&["new_string", "newText", "new"]),
                ) {
                    (None, None) => take(&["patch", "input", "diff", "command"])
                        .into_iter()
                        .for_each(|patch| self.patch(&patch)),
                    (old, new) => {
                        self.difference(&old.unwrap_or_default(), &new.unwrap_or_default())
                    }
                }
            }
            Some(ToolClass::FileWrite) => {
                let added = Span::styled("+ ", self.theme.added);
                take(&["content"])
                    .into_iter()
                    .for_each(|content| self.code(&content, &language, |_| added.clone()));
            }
            Some(ToolClass::Subagent) => take(&["prompt", "task"])
                .into_iter()
                .for_each(|task| self.markdown(&task, Style::new())),
            _ => {}
        }
        // The short forms leave out members that they do not know, which will not do for an
        // approval.
        let fits = |items: &[Value], known: &[&str]| {
            let is_known =
                |members: &Arguments| members.keys().all(|name| known.contains(&name.as_str()));
            !reveals || items.iter().all(|item| item.as_object().is_none_or(is_known))
        };
        for (name, value) in arguments {
            match (name.as_str(), &value) {
                ("edits", Value::Array(edits))
                    if edits.iter().all(|edit| edit["old_string"].is_string())
                        && fits(edits, &["old_string", "new_string"]) =>
                {
                    edits.iter().for_each(|edit| {
                        let [old, new] = ["old_string", "new_string"]
                            .map(|key| shown(edit[key].as_str().unwrap_or_default()));
                        self.difference(&old, &new);
                        self.gap();
                    })
                }
                ("todos" | "plan", Value::Array(items))
                    if !reveals || class == Some(ToolClass::Todo) =>
                {
                    items.iter().for_each(|item| self.todo(item))
                }
                ("questions", Value::Array(questions))
                    if !reveals || class == Some(ToolClass::Question) =>
                {
                    questions.iter().for_each(|question| self.question(question))
                }
                ("options", Value::Array(options))
                    if fits(options, &["id", "label", "description", "style"]) =>
                {
                    self.options(options)
                }
                (_, Value::String(words)) if !words.contains('\n') => {
                    self.pair(&name, &shown(words))
                }
                (_, Value::String(words)) => {
                    self.pair(&name, "");
                    self.plain(&shown(words), Style::new());
                }
                _ if value.to_string().len() < 60 => self.pair(&name, &shown(&value.to_string())),
                _ => {
                    self.pair(&name, "");
                    self.code(&shown(&format!("{value:#}")), "json", |_| Span::default());
                }
            }
        }
    }

    pub(super) fn tool_output(&mut self, class: Option<ToolClass>, input: &str, output: &str) {
        match class {
            Some(ToolClass::Shell) => self.terminal_output(output, Style::new()),
            Some(ToolClass::Subagent | ToolClass::WebFetch | ToolClass::WebSearch) => {
                self.markdown(output, Style::new())
            }
            Some(ToolClass::FileRead) => {
                self.file(output, &language(&serde_json::from_str(input).unwrap_or_default()))
            }
            _ => self.data(output, Style::new()),
        }
    }

    fn command(&mut self, command: &str) {
        let muted = self.theme.muted;
        self.code(command, "bash", |line| Span::styled(if line == 0 { "$ " } else { "  " }, muted));
    }

    /// Agents number the lines of a file that they read, which would confuse a highlighter.
    fn file(&mut self, output: &str, language: &str) {
        fn split(line: &str) -> Option<(&str, &str)> {
            line.trim_start()
                .split_once(['\t', '→'])
                .filter(|(number, _)| number.parse::<u32>().is_ok())
        }
        let (numbers, code): (Vec<&str>, Vec<&str>) =
            output.lines().map(|line| split(line).unwrap_or(("", line))).unzip();
        let (width, muted) =
            (numbers.iter().map(|number| number.len()).max().unwrap_or(0), self.theme.muted);
        let gutter = |line: usize| match numbers.get(line).filter(|_| width > 0) {
            Some(number) => Span::styled(format!("{number:>width$} "), muted),
            None => Span::default(),
        };
        self.code(&code.join("\n"), language, gutter);
    }

    fn todo(&mut self, item: &Value) {
        let (mark, style) = match item["status"].as_str() {
            Some("completed") => ("☑ ", self.theme.muted),
            Some("in_progress") => ("▶ ", self.theme.strong),
            _ => ("☐ ", Style::new()),
        };
        self.line([
            Span::styled(mark, style),
            Span::styled(words(item, &["content", "step", "text"]), style),
        ]);
    }

    fn question(&mut self, question: &Value) {
        self.line([Span::styled(words(question, &["question"]), self.theme.strong)]);
        self.options(question["options"].as_array().map_or(&[], Vec::as_slice));
    }

    fn options(&mut self, options: &[Value]) {
        for (number, option) in (1..).zip(options) {
            let description = option["description"]
                .as_str()
                .map(|description| format!("  {}", text::line(description)));
            let label = words(option, &["label", "id"]);
            self.line([
                format!("  {number}. ").into(),
                label.into(),
                Span::styled(description.unwrap_or_default(), self.theme.muted),
            ]);
        }
    }
}

/// The first of these members that is text, or else the whole value.
fn words(value: &Value, keys: &[&str]) -> String {
    text::line(
        &keys
            .iter()
            .find_map(|key| value[key].as_str())
            .or(value.as_str())
            .map_or_else(|| value.to_string(), str::to_owned),
    )
}

fn language(arguments: &Arguments) -> String {
    let path = ["file_path", "path"].iter().find_map(|key| arguments.get(*key)?.as_str());
    path.and_then(|path| path.rsplit(['.', '/']).next()).unwrap_or_default().to_owned()
}
