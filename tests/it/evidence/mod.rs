//! Figures and states say only what the evidence shows.
