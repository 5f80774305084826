//! JSON and OTLP as they are written, before anyone says what they mean.

pub mod json;
pub mod otlp;
pub(crate) mod unfinished_json;
