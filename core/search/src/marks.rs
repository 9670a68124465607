//! What is known of a message without opening it? A few bits, kept in a column.

use annals_archive::Message;
use annals_proto::{Channel, MessageKind, SpanKind, State, Version};
use annals_select::{
    Feature,
    parts::{has, has_code, has_link, parts_of},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Marks(pub u64);

impl Marks {
    pub const REACTION: Self = Self(1);
    /// Written by the platform, or not understood.
    pub const SYSTEM: Self = Self(1 << 1);
    pub const ASKS: Self = Self(1 << 2);
    /// It names the message that it answers.
    pub const REPLY: Self = Self(1 << 3);
    /// It is read after whatever was sent before it in its conversation, and not only within a thread.
    pub const FLOWS: Self = Self(1 << 4);
    /// It flows in a topic, apart from the rest of its conversation.
    pub const IN_TOPIC: Self = Self(1 << 5);
    pub const LINK: Self = Self(1 << 6);
    pub const CODE: Self = Self(1 << 7);
    pub const FILE: Self = Self(1 << 8);
    pub const IMAGE: Self = Self(1 << 9);
    /// Four bits from this one on hold the channel's number. Agents' memos, whose number is larger, are in no index.
    const CHANNEL_BIT: u32 = 10;
    pub const UNSEARCHABLE: Self = Self(1 << 14);
    /// There is more to it than is shown: another wording, or a former author, date or conversation.
    pub const REVISED: Self = Self(1 << 15);
    /// It may hold words that the index does not have, and a guard may go by: they were cut, or have not been read.
    pub const DOUBTFUL: Self = Self(1 << 16);
    pub const MASKED: Self = Self(1 << 17);
    /// It quotes or forwards something. Otherwise what it borrows is only a signature, or is not shown.
    pub const QUOTES: Self = Self(1 << 18);
    /// The highest, so that a column's least value shows whether all its messages are live.
    pub const LIVE: Self = Self(1 << 19);
    pub const BITS: usize = Self::LIVE.0.ilog2() as usize + 1;

    pub fn of(message: &Message, version: Option<&Version>) -> Self {
        let facts = message.row.facts();
        let mut marks = Self((facts.channel() as u64 & 0xf) << Self::CHANNEL_BIT);
        let (is_live, is_said) = (message.row.state() == State::Live, facts.kind() == MessageKind::Message);
        let flows = match facts.channel() {
            _ if marks.is_written() => false,
            Channel::Slack | Channel::Teams | Channel::GoogleChat => facts.parent.is_empty(),
            _ => true,
        };
        marks.set(Self::LIVE, is_live);
        marks.set(Self::MASKED, message.is_masked());
        marks.set(Self::SYSTEM, !is_said);
        marks.set(Self::REPLY, !facts.parent.is_empty());
        marks.set(Self::FLOWS, flows && is_live && is_said && facts.sent_at.is_some());
        marks.set(Self::IN_TOPIC, flows && !facts.thread.is_empty());
        marks.set(Self::REACTION, !message.reactions.is_empty());
        let history = facts.history.as_deref();
        let has_other_wording = message.earlier().next().is_some() || message.is_unrecognised();
        marks.set(Self::REVISED, has_other_wording || history.is_some() || !facts.former_conversations.is_empty());
        marks.set(Self::DOUBTFUL, history.is_some_and(|history| !history.matched.is_empty()));
        marks.set(Self::DOUBTFUL, message.may_hide_words() || (facts.outdated && facts.channel() == Channel::Other));
        let Some(version) = version else { return marks };
        for part in parts_of(version).into_iter().filter(|part| part.is_own) {
            marks.set(Self::ASKS, asks(part.text));
            marks.set(Self::LINK, has_link(part.text));
            marks.set(Self::CODE, has_code(part.text));
        }
        marks.set(Self::QUOTES, version.spans.iter().any(|span| span.kind() != SpanKind::Signature));
        marks.set(Self::UNSEARCHABLE, message.is_unsearchable());
        marks.set(Self::FILE, has(version, Feature::File));
        marks.set(Self::IMAGE, has(version, Feature::Image));
        marks
    }

    pub fn for_feature(feature: Feature) -> Self {
        match feature {
            Feature::Link => Self::LINK,
            Feature::Code => Self::CODE,
            Feature::File => Self::FILE,
            Feature::Image => Self::IMAGE,
            Feature::Reaction => Self::REACTION,
        }
    }

    pub fn channel(self) -> Channel {
        Channel::try_from((self.0 >> Self::CHANNEL_BIT & 0xf) as i32).unwrap_or_default()
    }

    /// It is a mail or a document, and no turn in a chat.
    pub fn is_written(self) -> bool {
        matches!(self.channel(), Channel::Email | Channel::Document)
    }

    pub fn set(&mut self, mark: Self, holds: bool) {
        self.0 |= if holds { mark.0 } else { 0 };
    }

    /// All of them.
    pub fn has(self, marks: Self) -> bool {
        self.0 & marks.0 == marks.0
    }
}

/// The question mark in a link does not count.
pub(crate) fn asks(text: &str) -> bool {
    memchr::memchr_iter(b'?', text.as_bytes())
        .any(|at| !text.as_bytes().get(at + 1).is_some_and(u8::is_ascii_alphanumeric))
        || (!text.is_ascii() && text.contains(['？', '؟']))
}
