//! A number together with how far it can be trusted.

use std::ops::Add;

use crate::fact::Precision;

/// A time, count or cost on its way to a view or an export, which must pass its standing on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure<T> {
    /// The producer's own.
    Measured(T),
    /// Worked out from something else, such as a price list or the records around it.
    Estimated(T),
    /// A part of it is known to be missing.
    AtLeast(T),
    Unknown,
}

impl<T> Figure<T> {
    pub fn new(value: T, precision: Precision) -> Figure<T> {
        match precision {
            Precision::Measured => Figure::Measured(value),
            Precision::Estimated => Figure::Estimated(value),
        }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Figure<U> {
        match self {
            Figure::Measured(value) => Figure::Measured(change(value)),
            Figure::Estimated(value) => Figure::Estimated(change(value)),
            Figure::AtLeast(value) => Figure::AtLeast(change(value)),
            Figure::Unknown => Figure::Unknown,
        }
    }

    /// The bare number, to sort or scale by, or to write beside [`Figure::standing`].
    pub fn value(self) -> Option<T> {
        match self {
            Figure::Measured(value) | Figure::Estimated(value) | Figure::AtLeast(value) => {
                Some(value)
            }
            Figure::Unknown => None,
        }
    }

    pub fn is_known(&self) -> bool {
        !matches!(self, Figure::Unknown)
    }

    /// The word for it in JSON.
    pub fn standing(&self) -> &'static str {
        match self {
            Figure::Measured(_) => "measured",
            Figure::Estimated(_) => "estimated",
            Figure::AtLeast(_) => "at_least",
            Figure::Unknown => "unknown",
        }
    }
}

/// A sum stands no better than its weakest part, and an unknown part makes it a lower bound.
impl<T: Add<Output = T>> Add for Figure<T> {
    type Output = Figure<T>;

    fn add(self, other: Figure<T>) -> Figure<T> {
        use Figure::{AtLeast, Estimated, Measured, Unknown};
        match (self, other) {
            (Measured(a), Measured(b)) => Measured(a + b),
            (Measured(a) | Estimated(a), Measured(b) | Estimated(b)) => Estimated(a + b),
            (a, b) => match (a.value(), b.value()) {
                (Some(a), Some(b)) => AtLeast(a + b),
                (Some(known), None) | (None, Some(known)) => AtLeast(known),
                (None, None) => Unknown,
            },
        }
    }
}
