//! A command's output in its own colours. They become styles, so no escape code is passed on.

use ansi_to_tui::IntoText;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use spanwatch_report::text;

/// Cleaned.
pub fn lines(output: &str, style: Style) -> Vec<Line<'static>> {
    let plain = || {
        let cleaned = text::block(output);
        cleaned.lines().map(|line| Span::styled(line.to_owned(), style).into()).collect()
    };
    if !output.contains("\x1b[") {
        return plain();
    }
    let drawn: Vec<&str> = output.lines().map(text::last_drawn).collect();
    let Ok(parsed) = drawn.join("\n").into_text() else { return plain() };
    let clean =
        |span: Span<'_>| Span::styled(text::block(&span.content), style.patch(legible(span.style)));
    parsed.lines.into_iter().map(|line| line.spans.into_iter().map(clean).collect()).collect()
}

/// The part of a command's own style that can be read on any background.
fn legible(style: Style) -> Style {
    let kept = Modifier::BOLD | Modifier::DIM | Modifier::ITALIC | Modifier::UNDERLINED;
    let fg = match style.fg {
        Some(Color::Reset | Color::White | Color::Black | Color::Gray) => None,
        colour => colour,
    };
    Style { fg, add_modifier: style.add_modifier & kept, ..Style::new() }
}
