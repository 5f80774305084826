//! How the conventions describe themselves to the model.
//!
//! Where two facts of one channel are about the same node, the model keeps one dialect: one that
//! counts something, and between equals **the one whose name sorts first**. Between two conventions
//! either will do. Only [`NO_ROOT_YET`] relies on that order.

use spanwatch_model::{Channel, Counted, Dialect};

/// Holds a turn's place until its root span comes, and has to give way to that span's dialect. It
/// loses to a convention's because it counts nothing, and to a plain span's, which counts nothing
/// either, only by its name.
pub static NO_ROOT_YET: Dialect =
    Dialect { counts: Counted::empty(), ..dialect("trace with no root span", Channel::Spans) };

pub const fn dialect(name: &'static str, channel: Channel) -> Dialect {
    Dialect { name, channel, counts: Counted::all(), expects: &[] }
}

/// For the spans that are no requests. Many instrumentations have only those, so they do not show
/// that no request was made.
pub const fn without_requests(dialect: &Dialect) -> Dialect {
    let counts = dialect.counts.difference(Counted::REQUESTS.union(Counted::ERRORS));
    Dialect { counts, ..*dialect }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::plain;

    #[test]
    fn a_plain_root_span_replaces_the_placeholder() {
        assert!(plain::SPANS < NO_ROOT_YET);
    }
}
