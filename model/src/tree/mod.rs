//! What comes out of derivation: turns, each an immutable tree of nodes.

mod detail;
mod figure;
mod fullness;
mod legs;
mod node;
mod parts;
mod price;
mod rollup;
mod shelf;
mod totals;
mod turn;

pub use detail::{Detail, Provenance, Step};
pub use figure::Figure;
pub(crate) use fullness::Latest;
pub use node::{Node, PromptKind, Status, UnmarkedWait};
pub(crate) use parts::Cutter;
pub use parts::PartSizes;
pub use price::{PriceList, Prices, Purchase, SpecialRate, Unpriced};
pub(crate) use rollup::Rollup;
pub(crate) use shelf::Bundle;
pub use shelf::{Pin, Shelf, Shelved};
pub use totals::Totals;
pub use turn::{NodeRef, Turn, Version};
