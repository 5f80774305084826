//! What spanwatch says about sessions, for the screen and the commands alike: text, figures,
//! labels, JSON and exports. Nothing here knows ratatui.

pub mod changes;
pub mod comparison;
pub mod difference;
pub mod doctor;
pub mod evals;
pub mod events;
pub mod export;
pub mod figures;
pub mod finding;
pub mod json;
pub mod label;
pub mod notices;
pub mod period;
pub mod permissions;
pub mod request;
pub mod search;
pub mod sheet;
pub mod short_ids;
pub mod status;
pub mod summary;
pub mod text;
pub mod usage;
