//! Reports to read as Markdown. Outside text appears only in code spans and fences, so that it
//! never becomes a link, an image or a mention of someone.

pub(super) mod brief;
pub(super) mod full;
mod writer;

pub(crate) use self::writer::code as code_span;
