//! What a set of eval runs shows: which evals regressed, and which failures share a cause.
//!
//! All of it comes from listings, so no attempt has to be loaded.

mod causes;
mod history;
mod listed;
mod matrix;
mod opposites;
mod review;
mod spread;
mod tally;
#[cfg(test)]
mod tests;

pub use causes::SharedCause;
pub use history::{Change, EvalResult};
pub use matrix::{Matrix, MatrixRow};
pub use opposites::{Witness, opposites};
pub use review::{Baseline, ComparedEval, Review};
pub use tally::{Tally, most_telling, totals};
