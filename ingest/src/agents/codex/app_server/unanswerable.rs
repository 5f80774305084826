//! Why a request cannot be answered from the viewer. The user reads these in the request's row.

#[derive(Debug, thiserror::Error)]
pub enum Unanswerable {
    #[error("the agent has not said what it would do")]
    Unclear,
    #[error("it is done in a browser")]
    InBrowser,
    #[error("its form has a field that cannot be filled in here")]
    UnknownField,
    #[error("it does not take that answer")]
    NotOffered,
    #[error("\"{field}\" must be {wanted}")]
    WrongType { field: String, wanted: &'static str },
}
