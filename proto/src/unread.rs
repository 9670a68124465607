//! Which parts of a wording could not be read, and which may have been misread by an earlier release?

use crate::{Attachment, Channel, Unread, Version};

impl Attachment {
    /// `None` if all its words are in `text`.
    pub fn why_unread(&self) -> Option<Unread> {
        match self.unread() {
            Unread::None => (self.body.is_none() && self.text.trim().is_empty()).then_some(Unread::NotStored),
            Unread::Masked => None,
            reason => Some(reason),
        }
    }
}

impl Version {
    /// A reason for each part that was not read in full, its own content first.
    pub fn unread_parts(&self) -> impl Iterator<Item = Unread> + '_ {
        let own = Some(self.unread()).filter(|&reason| reason != Unread::None);
        own.into_iter().chain(self.attachments.iter().filter_map(Attachment::why_unread))
    }

    pub fn is_unsearchable(&self) -> bool {
        self.unread_parts().next().is_some()
    }

    /// Whether it holds anything that better readers could get more from.
    pub fn depends_on_readers(&self, channel: Channel) -> bool {
        let is_parsed = channel != Channel::Agent;
        !self.attachments.is_empty() || (is_parsed && self.original.as_ref().is_some_and(|it| !it.bytes.is_empty()))
    }

    /// What the readers made of it, without the bytes that they read.
    pub fn reading(&self) -> Self {
        let read_of = |file: &Attachment| Attachment {
            name: file.name.clone(),
            text: file.text.clone(),
            unread: file.unread,
            ..Attachment::default()
        };
        Self {
            subject: self.subject.clone(),
            text: self.text.clone(),
            spans: self.spans.clone(),
            other_text: self.other_text.clone(),
            unread: if self.unread() == Unread::Outdated { 0 } else { self.unread },
            attachments: self.attachments.iter().map(read_of).collect(),
            ..Self::default()
        }
    }
}
