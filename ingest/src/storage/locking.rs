//! The one way to take a lock.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Takes a poisoned lock like any other. A reader's panic is caught before it can poison one, and
/// any other panic is reported where it happens, so failing here would only hide its cause.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
