//! Which messages changed, and in what order? For consumers that keep a copy and resume where they left off.

use std::{
    collections::BTreeSet,
    ops::ControlFlow::{self, Break, Continue},
};

use annals_proto::{ConversationId, MessageId, MessageRow, Position};

use crate::{Reader, Result};

/// A message, and an event that began or changed it. One audit entry can change many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Touch {
    pub position: Position,
    pub message: MessageId,
}

impl Reader {
    /// The first `limit` touches that are not before `from`, in order.
    pub fn touches(&self, from: Touch, limit: usize) -> Result<Vec<Touch>> {
        let mut touches = self.rows().touched_messages(from, limit)?;
        let wanted = touches.len() + limit;
        self.each_row_from(MessageId(from.position), |message, _| {
            touches.extend(Some(Touch { position: message.0, message }).filter(|first| *first >= from));
            Ok(if touches.len() < wanted { Continue(()) } else { Break(()) })
        })?;
        touches.sort_unstable();
        touches.truncate(limit);
        Ok(touches)
    }

    /// As `each_row`, from the id `from` on.
    pub fn each_row_from(
        &self,
        from: MessageId,
        visit: impl FnMut(MessageId, MessageRow) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.rows().messages(from, visit)
    }

    /// The conversations whose name, members or visibility may have changed from `position` on.
    pub fn conversations_changed_since(&self, position: Position) -> Result<BTreeSet<ConversationId>> {
        Ok(self.rows().touched_since(position)?.conversations)
    }
}
