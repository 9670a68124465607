//! How is one task told of work for it, without being told twice?

use std::collections::BTreeSet;

use parking_lot::Mutex;
use tokio::sync::Notify;

/// A set with one consumer.
#[derive(Default)]
pub(super) struct Queue<T> {
    waiting: Mutex<BTreeSet<T>>,
    added: Notify,
}

impl<T: Ord> Queue<T> {
    pub fn add(&self, work: T) {
        self.waiting.lock().insert(work);
        self.added.notify_one();
    }

    pub fn pop(&self) -> Option<T> {
        self.waiting.lock().pop_first()
    }

    pub async fn next(&self) -> T {
        loop {
            if let Some(work) = self.pop() {
                return work;
            }
            self.added.notified().await;
        }
    }
}
