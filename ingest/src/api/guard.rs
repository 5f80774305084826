//! Catches a panic in a reader, so that it costs one source and not the program.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// A reader panicked. Its message is not kept, since that can quote the input.
pub(crate) struct Panicked;

/// What is given up after a reader's panic.
#[derive(Clone, Copy)]
pub(crate) enum Loss {
    Record,
    Source,
}

/// Runs a reader's code. After a panic its state may be half changed, so the caller must drop it.
pub(crate) fn guard<T>(read: impl FnOnce() -> T) -> Result<T, Panicked> {
    let outer = IS_GUARDED.replace(true);
    let result = catch_unwind(AssertUnwindSafe(read));
    match result {
        Err(panic) if !is_guarded() => resume_unwind(panic),
        result => {
            IS_GUARDED.set(outer);
            result.map_err(|_| Panicked)
        }
    }
}

/// Runs code that a reader calls but that is not its own. A panic in it passes every [`guard`].
pub(crate) fn unguarded(run: impl FnOnce()) {
    let outer = IS_GUARDED.replace(false);
    run();
    IS_GUARDED.set(outer);
}

/// Whether a panic on this thread would now be caught and shown, so that a panic hook should let
/// the program go on.
pub fn is_guarded() -> bool {
    IS_GUARDED.get()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inner_guard_leaves_the_outer_one_in_place() {
        let outer = guard(|| guard(|| panic!("a reader")).is_err() && is_guarded());
        assert_eq!(outer.ok(), Some(true));
        assert!(!is_guarded());
    }

    #[test]
    fn a_panic_in_unguarded_code_is_not_caught() {
        let escaped = catch_unwind(|| guard(|| guard(|| unguarded(|| panic!("the model")))));
        assert!(escaped.is_err());
        assert!(!is_guarded());
    }
}
