//! With nothing to show: how to send spanwatch something, where it listens, and where it looked.

use ratatui::text::Span;

use spanwatch_report::{notices, text};

use crate::Context;
use crate::document::Document;
use crate::keymap::Action;

/// A line of variables fits a screen of 80 columns.
const LINE_WIDTH: usize = 77;
const COMMANDS: [(&str, &str); 3] = [
    ("spanwatch run -- COMMAND", "start an agent that reports all it does here"),
    ("spanwatch setup AGENT", "make an agent do so every time"),
    ("spanwatch demo", "play a recorded run"),
];
const COMMAND_WIDTH: usize = 27;

/// Shell commands that make agents, and any OpenTelemetry SDK, export here once a second.
pub fn exports(cx: &Context<'_>) -> Option<String> {
    let address = cx.snapshot.intake.listening.first()?.parse().ok()?;
    let mut lines: Vec<String> = Vec::new();
    for (name, value) in cx.host.variables(address) {
        let assignment = format!(" {name}={value}");
        match lines.last_mut() {
            Some(line) if line.len() + assignment.len() <= LINE_WIDTH => *line += &assignment,
            _ => lines.push(format!("export{assignment}")),
        }
    }
    Some(lines.join("\n") + "\n")
}

pub fn document(cx: &Context<'_>) -> Document {
    let (intake, theme) = (&cx.snapshot.intake, cx.theme);
    let mut document = Document::new(*theme, false);
    let waiting = if intake.loading.is_some() {
        "Reading…"
    } else if intake.being_listed.is_some() {
        "Reading eval results…"
    } else {
        "Waiting for an agent. Start one in another terminal, and it shows up here."
    };
    document.plain(waiting, theme.strong);
    document.gap();
    for (command, purpose) in COMMANDS {
        let command = Span::styled(format!("  {}", text::pad(command, COMMAND_WIDTH)), theme.code);
        document.line([command, Span::raw(purpose)]);
    }
    document.gap();
    if !intake.listening.is_empty() {
        document.pair(
            "listening",
            &format!("{} (OTLP over HTTP and gRPC)", intake.listening.join(", ")),
        );
    }
    for (index, watched) in intake.watched.iter().enumerate() {
        let label =
            Span::styled(if index == 0 { "looking in  " } else { "            " }, theme.muted);
        let missing =
            Span::styled(if watched.exists { "" } else { "  not there yet" }, theme.muted);
        document.line([label, text::line(&cx.settings.shorten(&watched.path)).into(), missing]);
    }
    if let Some(noise) = cx.snapshot.noise() {
        let open = cx.settings.keymap.key(Action::Open);
        document.gap();
        document.plain(&format!("{} {open} lists them.", notices::noise(noise)), theme.muted);
    }
    for notice in intake.notices.iter().rev().take(3) {
        document.gap();
        document.plain(&notice.text, theme.waiting);
    }
    if let Some(exports) = exports(cx) {
        document.gap();
        let copy = cx.settings.keymap.key(Action::Copy);
        let advice =
            format!("For an OpenTelemetry SDK, or to do it by hand ({copy} copies these):");
        document.plain(&advice, theme.muted);
        document.plain(&exports, theme.muted);
    }
    document
}
