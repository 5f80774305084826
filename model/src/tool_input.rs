//! What a call was asked to do.

pub enum ToolInput {
    Other,
}
