//! One eval run against those before it.
