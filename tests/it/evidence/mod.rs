//! Figures and states say only what the evidence shows.

mod figures;
mod states;
