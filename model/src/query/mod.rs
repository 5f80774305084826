//! Finding nodes: a [`Filter`] looks at what a node is, and a [`Search`] at all that it says.

mod bookmark;
mod filter;
mod search;

pub use bookmark::{Bookmark, find_node};
pub use filter::{Filter, FilterError};
pub use search::{Direction, Matches, PatternError, Search, Searched};
