//! OTLP/JSON into the same structs as protobuf. It takes what real exporters write, legal or not:
//! numbers as strings, enum names, base64 ids, `null`, snake case and Tempo's older key names.

mod records;
mod request;
mod values;

pub use self::request::{is_request, request};
pub use self::values::Source;
