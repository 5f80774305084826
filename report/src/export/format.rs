//! The formats that a session can be exported in.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportFormat {
    Markdown,
    Otlp,
    Perfetto,
}

impl ExportFormat {
    pub const ALL: [ExportFormat; 3] =
        [ExportFormat::Markdown, ExportFormat::Otlp, ExportFormat::Perfetto];

    pub fn name(self) -> &'static str {
        match self {
            ExportFormat::Markdown => "markdown",
            ExportFormat::Otlp => "otlp",
            ExportFormat::Perfetto => "perfetto",
        }
    }

    pub fn purpose(self) -> &'static str {
        match self {
            ExportFormat::Markdown => "A report to read",
            ExportFormat::Otlp => "OTLP/JSON spans in the GenAI conventions",
            ExportFormat::Perfetto => "A Chrome trace, for ui.perfetto.dev",
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            ExportFormat::Markdown => "md",
            ExportFormat::Otlp => "otlp.json",
            ExportFormat::Perfetto => "trace.json",
        }
    }
}
