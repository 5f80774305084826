//! Whether secrets are masked in the stream.

use spanwatch_model::{BodyStore, NodeRef};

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

    pub(crate) fn label(self, label: &str, node: NodeRef<'_>) -> String {
        match self {
            Masking::On(bodies) => export::mask_label(label, node, bodies),
            Masking::Off => label.to_owned(),
        }
    }
}
