//! Brings bytes in, cuts them into records, and hands those to the registry's readers. Nothing here
//! knows a format.

pub(crate) mod decoder;
mod error;
pub mod feed;
pub mod files;
pub mod http;
pub(crate) mod lines;
mod number_stub;
pub mod otlp;
mod otlp_frames;
pub(crate) mod otlp_records;
pub mod sieve;
pub mod sqlite;
pub mod stream;
