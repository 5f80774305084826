//! What comes out of derivation: turns, each an immutable tree of nodes.

mod detail;
mod figure;
mod fullness;
mod node;
mod parts;
mod price;
mod shelf;
mod totals;
mod turn;

pub use detail::{Detail, Provenance, Step};
pub use figure::Figure;
pub(crate) use fullness::Latest;
pub use node::{Node, PromptKind, Status, UnmarkedWait};
pub use parts::PartSizes;
pub use price::{PriceList, Prices, Purchase, SpecialRate, Unpriced};
pub(crate) use shelf::Bundle;
pub use shelf::{Shelf, Shelved};
pub use totals::Totals;
pub(crate) use turn::Rollup;
pub use turn::{NodeRef, Turn, Version};
