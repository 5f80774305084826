//! Formats that belong to no one agent.

mod ag_ui;
mod categories;
pub(crate) mod ending;
mod evals;
pub(crate) mod genai;
pub mod hooks;
pub(crate) mod plain;
pub(crate) mod run;
pub(crate) mod session_file;
pub(crate) mod session_tree;
mod span_dumps;
pub mod statuses;

use crate::api::Formats;
use crate::transport::otlp_records;

pub(crate) const OTLP_FILES: Formats = Formats { records: &[&otlp_records::FILE], ..Formats::NONE };
pub(crate) const SPAN_DUMPS: Formats = Formats { records: &[&span_dumps::DUMPS], ..Formats::NONE };
pub(crate) const HOOKS: Formats = Formats { records: &[&hooks::HOOKS], ..Formats::NONE };
pub(crate) const STATUSES: Formats = Formats { records: &[&statuses::STATUSES], ..Formats::NONE };
pub(crate) const AG_UI: Formats = Formats { records: &[&ag_ui::EVENTS], ..Formats::NONE };
pub(crate) const EVALS: Formats =
    Formats { results: &[evals::niceeval::open, evals::agent_eval::open], ..Formats::NONE };
pub(crate) const GENAI: Formats = Formats { otlp: &[genai::telemetry], ..Formats::NONE };
pub(crate) const PLAIN_SPANS: Formats = Formats { otlp: &[plain::producer], ..Formats::NONE };
