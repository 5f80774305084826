//! What can be taken out of a settings file.

#[derive(Clone, Copy)]
pub enum Part<'a> {
    Section { section: &'a str },
    Key { section: &'a str, key: &'a str },
    Element { section: &'a str, key: &'a str, index: usize },
}

impl<'a> Part<'a> {
    pub fn section(self) -> &'a str {
        match self {
            Part::Section { section }
            | Part::Key { section, .. }
            | Part::Element { section, .. } => section,
        }
    }
}
