//! What is a matcher shown of a message? Its row, and its content if that has been opened.

use std::{cell::OnceCell, collections::BTreeSet, rc::Rc};

use annals_proto::{Channel, ConversationId, MessageId, MessageKind, MessageRow, Version};
use foldhash::HashMap;

use super::text::Wording;
use crate::parts::unread_original;

/// What only a message's payloads say.
pub trait Content {
    /// Every stored wording, the current one first.
    fn wordings(&self) -> Vec<&Version>;
    /// Whether any of them has a part that was not read in full.
    fn may_hide_words(&self) -> bool;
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
    /// What was not read of it is taken to hold no words.
    is_as_read: bool,
    wordings: Option<Rc<OnceCell<Vec<Wording<'a>>>>>,
}

impl<'a> Subject<'a> {
    pub fn of_row(id: MessageId, row: &'a MessageRow) -> Self {
        Self { id, row, content: None, introductions: None, seen_in: None, is_as_read: false, wordings: None }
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

    /// The same message, as if it held no words but those that were read.
    pub fn as_read(&self) -> Self {
        Self { is_as_read: true, ..self.clone() }
    }

    /// Whether it may hold words that were not read.
    pub fn has_unread_part(&self) -> bool {
        self.hides_any_word() || self.outdated_rows().next().is_some()
    }

    pub(super) fn hides_any_word(&self) -> bool {
        !self.is_as_read && self.content.is_some_and(Content::may_hide_words)
    }

    /// Format 1 did not read a row's other fields, but their words are in its original.
    pub(super) fn outdated_rows(&self) -> impl Iterator<Item = Wording<'a>> {
        let facts = self.row.facts();
        let content = self.content.filter(|_| !self.is_as_read && facts.outdated && facts.channel() == Channel::Other);
        content.into_iter().flat_map(Content::wordings).map(|version| Wording::of(version, Channel::Other))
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
            let channel = self.row.facts().channel();
            let is_unrecognised = self.row.facts().kind() == MessageKind::Unknown;
            let originals = versions.iter().filter(|_| is_unrecognised).filter_map(|version| {
                unread_original(version).map(|original| Wording::of_original(version, channel, original))
            });
            versions.iter().map(|version| Wording::of(version, channel)).chain(originals).collect()
        })
    }
}
