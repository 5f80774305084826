//! A review of eval runs, in the words that the browser, the plain text and the Markdown share.

mod lines;
pub mod markdown;
mod matrix;
pub mod plain;
mod sections;
pub mod words;

use spanwatch_model::insight::evals::Review;

pub use self::lines::{Lines, counts, state};
pub use self::matrix::Grid;
pub use self::sections::Section;
use crate::export::mask;

/// Masks the secrets in the reasons that are printed, since those quote commands and replies.
pub fn mask_secrets(review: &mut Review) {
    for cause in &mut review.causes {
        cause.line = mask(&cause.line);
    }
    for attempt in review.evals.iter_mut().flat_map(|eval| &mut eval.result.attempts) {
        attempt.reason = attempt.reason.as_deref().map(mask);
    }
}
