//! The formats that a session can be exported in.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportFormat {
    Markdown,
    Html,
    /// Markdown, cut down.
    Brief,
    Otlp,
    Perfetto,
}

impl ExportFormat {
    pub const ALL: [ExportFormat; 5] = [
        ExportFormat::Markdown,
        ExportFormat::Html,
        ExportFormat::Brief,
        ExportFormat::Otlp,
        ExportFormat::Perfetto,
    ];

    pub fn name(self) -> &'static str {
        match self {
            ExportFormat::Markdown => "markdown",
            ExportFormat::Html => "html",
            ExportFormat::Brief => "brief",
            ExportFormat::Otlp => "otlp",
            ExportFormat::Perfetto => "perfetto",
        }
    }

    pub fn purpose(self) -> &'static str {
        match self {
            ExportFormat::Markdown => "The conversation, then every step in full",
            ExportFormat::Html => "One page for a colleague's browser",
            ExportFormat::Brief => "Short Markdown, for a pull request",
            ExportFormat::Otlp => "OTLP/JSON spans in the GenAI conventions",
            ExportFormat::Perfetto => "A Chrome trace, for ui.perfetto.dev",
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            ExportFormat::Markdown | ExportFormat::Brief => "md",
            ExportFormat::Html => "html",
            ExportFormat::Otlp => "otlp.json",
            ExportFormat::Perfetto => "trace.json",
        }
    }
}
