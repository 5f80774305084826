//! The parts of a review, in the order in which they are read.

use spanwatch_model::Stage;
use spanwatch_model::insight::evals::{Change, ComparedEval, Review, SharedCause};

use super::words;
use crate::sheet::Tone;

const FEW_EVALS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Evals(Change),
    Causes(Stage),
}

impl Section {
    pub const ALL: [Section; 8] = [
        Section::Evals(Change::Regressed),
        Section::Causes(Stage::Work),
        Section::Causes(Stage::Setup),
        Section::Evals(Change::New),
        Section::Evals(Change::StillFailing),
        Section::Evals(Change::Unknown),
        Section::Evals(Change::Fixed),
        Section::Evals(Change::StillPassing),
    ];

    pub fn title(self) -> &'static str {
        match self {
            Section::Evals(change) => words::change(change),
            Section::Causes(Stage::Work) => "causes",
            Section::Causes(Stage::Setup) => "errors in set-up",
        }
    }

    pub fn tone(self) -> Tone {
        match self {
            Section::Evals(Change::Regressed) => Tone::Error,
            Section::Evals(Change::Fixed) => Tone::Good,
            Section::Evals(Change::Unknown) => Tone::Warning,
            Section::Evals(Change::StillPassing) => Tone::Muted,
            Section::Evals(Change::New | Change::StillFailing) | Section::Causes(_) => Tone::Plain,
        }
    }

    pub fn evals(self, review: &Review) -> impl Iterator<Item = &ComparedEval> {
        review.evals.iter().filter(move |eval| self == Section::Evals(eval.change))
    }

    pub fn causes(self, review: &Review) -> impl Iterator<Item = &SharedCause> {
        review.causes.iter().filter(move |cause| self == Section::Causes(cause.stage))
    }

    /// Whether its rows would only repeat what is said elsewhere: that all is well, or the errors
    /// that the causes have summed up.
    pub fn is_routine(self, review: &Review) -> bool {
        match self {
            Section::Evals(Change::StillPassing) => true,
            Section::Evals(Change::Unknown) => self.len(review) > FEW_EVALS,
            _ => false,
        }
    }

    pub fn len(self, review: &Review) -> usize {
        self.evals(review).count() + self.causes(review).count()
    }
}
