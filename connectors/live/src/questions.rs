//! Is this question new?
//!
//! The receipt cannot say: its message may have come first by a route that does not mark questions, or just before a
//! crash. So the latest are remembered. After a restart, the sink must know which it has answered.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::{Context, Question, Stored};

const REMEMBERED_MAX: usize = 1000;

#[derive(Default)]
pub(crate) struct Asked(Mutex<VecDeque<blake3::Hash>>);

impl Context {
    /// Passes each question on once. `receipt` is for a commit that held their messages.
    pub fn ask(&self, questions: impl IntoIterator<Item = Question>, receipt: &Stored) {
        let counts = receipt.counts();
        for question in questions.into_iter().filter(|_| counts.added + counts.updated + counts.duplicate > 0) {
            let (id, mut asked) = (blake3::hash(question.key.as_bytes()), self.asked.0.lock());
            if !asked.contains(&id) {
                asked.truncate(REMEMBERED_MAX - 1);
                asked.push_front(id);
                self.host.sink.asked(question);
            }
        }
    }
}
