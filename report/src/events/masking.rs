//! Whether secrets are masked in the stream.

use spanwatch_model::{BodyStore, NodeRef, Session};

use crate::export;

#[derive(Clone, Copy)]
pub enum Masking<'a> {
    /// A label is masked by the whole text that it was cut from, which is read from here.
    On(&'a dyn BodyStore),
    Off,
}

impl Masking<'_> {
    pub(crate) fn name(self, name: &str) -> String {
        match self {
            Masking::On(_) => export::mask(name),
            Masking::Off => name.to_owned(),
        }
    }

    pub(crate) fn title(self, title: &str, session: &Session) -> String {
        match self {
            Masking::On(bodies) => export::mask_title(title, session, bodies),
            Masking::Off => title.to_owned(),
        }
    }

    pub(crate) fn label(self, label: &str, node: NodeRef<'_>) -> String {
        match self {
            Masking::On(bodies) => export::mask_label(label, node, bodies),
            Masking::Off => label.to_owned(),
        }
    }
}
