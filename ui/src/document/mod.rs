//! Styled text of any length: built once, off the drawing thread when it is large, and wrapped only
//! where it is in view. A very long text is also styled only there.

mod ansi;
mod edits;
mod fine_print;
mod highlight;
mod lines;
mod long;
mod markdown;
mod measures;
mod node;
mod subject;
mod tool;
mod view;

pub use self::lines::Document;
pub use self::node::{describe, raw_records};
pub use self::subject::Subject;
pub use self::tool::Purpose;
pub use self::view::DocumentView;
