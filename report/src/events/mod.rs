//! The events of all sessions as one stream, a line each, for pipes and screen readers.

mod entry;
mod feed;
mod masking;

pub use self::entry::Entry;
pub use self::feed::Feed;
pub use self::masking::Masking;
