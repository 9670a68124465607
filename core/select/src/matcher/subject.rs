//! What is a matcher shown of a message? Its row, and its content if that has been opened.

use std::{cell::OnceCell, collections::BTreeSet, rc::Rc};

use annals_proto::{ConversationId, MessageId, MessageKind, MessageRow, Version};
use foldhash::HashMap;

use super::text::Wording;
use crate::parts::unread_original;

/// What only a message's payloads say.
pub trait Content {
    /// Every stored wording, the current one first.
    fn wordings(&self) -> Vec<&Version>;
    fn has_reactions(&self) -> bool;
}

/// The folded names that arriving records give to people and conversations, which no lookup can know yet. By id.
#[derive(Default)]
pub struct Introductions(pub HashMap<u64, BTreeSet<String>>);

/// Show one subject to many matchers, and its text is cut into words only once.
#[derive(Clone)]
pub struct Subject<'a> {
    pub(super) id: MessageId,
    pub(super) row: &'a MessageRow,
    pub(super) content: Option<&'a dyn Content>,
    pub(super) introductions: Option<&'a Introductions>,
    pub(super) seen_in: Option<ConversationId>,
    wordings: Option<Rc<OnceCell<Vec<Wording<'a>>>>>,
}

impl<'a> Subject<'a> {
    pub fn of_row(id: MessageId, row: &'a MessageRow) -> Self {
        Self { id, row, content: None, introductions: None, seen_in: None, wordings: None }
    }

    pub fn with_content(self, content: &'a dyn Content) -> Self {
        Self { content: Some(content), wordings: Some(Rc::default()), ..self }
    }

    pub fn introduced_by(self, introductions: &'a Introductions) -> Self {
        Self { introductions: Some(introductions), ..self }
    }

    /// The same message, as if it were now in that one of its conversations alone.
    pub fn seen_in(&self, conversation: ConversationId) -> Self {
        Self { seen_in: Some(conversation), ..self.clone() }
    }

    pub fn id(&self) -> MessageId {
        self.id
    }

    pub fn row(&self) -> &'a MessageRow {
        self.row
    }

    /// The current one first. The original of a record that we could not read counts as an earlier one.
    pub(super) fn wordings(&self) -> &[Wording<'a>] {
        let (Some(content), Some(wordings)) = (self.content, &self.wordings) else { return &[] };
        wordings.get_or_init(|| {
            let versions = content.wordings();
            let is_unrecognised = self.row.facts().kind() == MessageKind::Unknown;
            let originals = versions
                .iter()
                .filter(|_| is_unrecognised)
                .filter_map(|version| unread_original(version).map(|original| Wording::of_original(version, original)));
            versions.iter().map(|version| Wording::of(version)).chain(originals).collect()
        })
    }
}
