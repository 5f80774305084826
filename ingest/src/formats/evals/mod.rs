//! The results that eval frameworks save.

pub mod agent_eval;
mod attempt;
pub mod niceeval;
mod reason;
mod values;
