//! With nothing to show: where spanwatch listens, where it looked, and how to send it something.

use ratatui::style::Style;
use ratatui::text::Span;

use spanwatch_report::{figures, text};

use crate::Context;
use crate::document::Document;
use crate::keymap::Action;

/// A line of variables fits a screen of 80 columns.
const LINE_WIDTH: usize = 77;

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
        document.plain(&format!("{} {open} lists them.", figures::noise(noise)), theme.muted);
    }
    for notice in intake.notices.iter().rev().take(3) {
        document.gap();
        document.plain(&notice.text, theme.waiting);
    }
    if let Some(exports) = exports(cx) {
        document.gap();
        let copy = cx.settings.keymap.key(Action::Copy);
        let advice = format!(
            "Transcripts need no set-up. For exact times and costs, and for an OpenTelemetry SDK, \
             set these first ({copy} copies them):"
        );
        document.plain(&advice, Style::new());
        document.gap();
        document.plain(&exports, theme.code);
    }
    document
}
