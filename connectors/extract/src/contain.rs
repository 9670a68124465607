//! What if another crate's parser panics on a damaged file?
//!
//! Then that one file is unreadable, and the import goes on. The panic's message is not printed, since it
//! can quote the file.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

thread_local! {
    static CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// `None` if `parse` panicked. Panics elsewhere, and on other threads, are reported as before.
pub fn contain<T>(parse: impl FnOnce() -> T) -> Option<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !CONTAINED.get() {
                report(info);
            }
        }));
    });
    let outer = CONTAINED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(parse));
    CONTAINED.set(outer);
    outcome.ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_contained_and_later_ones_are_reported_again() {
        assert_eq!(contain(|| contain(|| -> u8 { panic!("content") })), Some(None));
        assert!(!CONTAINED.get());
    }
}
