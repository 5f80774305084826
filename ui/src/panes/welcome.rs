//! With nothing to show: where spanwatch listens, where it looked, and how to send it something.

use ratatui::style::Style;
use ratatui::text::Span;

use spanwatch_report::text;

use crate::Context;
use crate::document::Document;
use crate::keymap::Action;

/// The variables that make Claude Code, or any OpenTelemetry SDK, export here once a second.
pub fn exports(cx: &Context<'_>) -> Option<[String; 2]> {
    let address = cx.snapshot.intake.listening.first()?;
    let endpoint = format!(
        "export OTEL_EXPORTER_OTLP_ENDPOINT=http://{address}\nexport OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf\n"
    );
    let claude = "export CLAUDE_CODE_ENABLE_TELEMETRY=1 CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1\n\
                  export OTEL_TRACES_EXPORTER=otlp OTEL_LOGS_EXPORTER=otlp\n\
                  export OTEL_TRACES_EXPORT_INTERVAL=1000 OTEL_LOGS_EXPORT_INTERVAL=1000\n";
    Some([
        endpoint + claude,
        "export OTEL_BSP_SCHEDULE_DELAY=1000 OTEL_BLRP_SCHEDULE_DELAY=1000\n".to_owned(),
    ])
}

pub fn document(cx: &Context<'_>) -> Document {
    let (intake, theme) = (&cx.snapshot.intake, cx.theme);
    let mut document = Document::new(*theme, false);
    let waiting = if intake.loading.is_some() {
        "Reading…"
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
    for notice in intake.notices.iter().rev().take(3) {
        document.gap();
        document.plain(&notice.text, theme.waiting);
    }
    if let Some([claude, others]) = exports(cx) {
        document.gap();
        let copy = cx.settings.keymap.key(Action::Copy);
        document.plain(
            &format!("Transcripts need no set-up. For exact times and costs, set these first ({copy} copies them):"),
            Style::new(),
        );
        document.gap();
        document.plain(&claude, theme.code);
        document.gap();
        document
            .plain("An OpenTelemetry SDK takes the first two lines and this one:", Style::new());
        document.gap();
        document.plain(&others, theme.code);
    }
    document
}
