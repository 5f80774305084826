//! Transports bring bytes in, and formats turn their records into facts. Nothing here merges: that
//! is the model's job.
//!
//! A format is one module under `formats` and one line in `registry`.

mod attach;
mod bodies;
mod clock;
mod daemon;
mod decoder;
mod delivery;
mod feed;
mod files;
mod formats;
mod json;
mod otlp;
mod process;
mod receiver;
mod recording;
mod registry;
mod sink;
mod spool;
mod sqlite;
mod stream;
mod tls;
mod tools;

pub use attach::{
    Address, AnswerError, Answerer, Attachment, Interaction, TOKEN_VARIABLE, is_url, read_session,
};
pub use bodies::Bodies;
pub use daemon::{Daemon, News};
pub use delivery::{Delivery, Inlet, now};
pub use feed::Feed;
pub use files::{
    Follower, OpenError, Places, check_path, list_archived, read_alone, read_document, read_paths,
};
pub use formats::hooks::{Hook, NextCall};
pub use receiver::{
    DEFAULT_ADDRESSES, Destination, Identity, Limits, Receiver, ReceiverOptions, Token,
    is_port_taken,
};
pub use recording::Recording;
pub use stream::read_stream;
