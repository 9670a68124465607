//! Is this question new, when its message can also arrive by a route that does not mark it as one?
//!
//! The receipt cannot say: the other route may have come first. So the latest questions are remembered.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::{Context, Question, Stored};

const REMEMBERED_MAX: usize = 1000;

#[derive(Default)]
pub(crate) struct Questions(Mutex<VecDeque<blake3::Hash>>);

impl Questions {
    pub fn ask(&self, context: &Context, question: Question, receipt: &Stored) {
        let to = &question.reply_to;
        let (id, counts) = (blake3::hash(format!("{} {}", to.conversation, to.origin_id).as_bytes()), receipt.counts());
        let mut asked = self.0.lock();
        if counts.suppressed + counts.excluded > 0 || asked.contains(&id) {
            return;
        }
        asked.truncate(REMEMBERED_MAX - 1);
        asked.push_front(id);
        context.host.sink.asked(question);
    }
}
