//! Does this message meet that selector?
//!
//! Indexes only propose candidates. This decides, from the message alone.

use annals_proto::{Channel, MessageId, MessageRow, Selector, Version};
use annals_select::{
    parts::{texts_of, unread_original},
    words::Words,
};

use crate::{Import, Message};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The message as it now stands: for reading.
    Current,
    /// Also its earlier wordings and former conversations: for guarding and forgetting.
    Ever,
}

#[derive(Clone)]
pub struct Matcher {
    selector: Selector,
    reach: Reach,
    /// A source is named by its own name or by its channel's.
    sources: Vec<u64>,
    channels: Vec<Channel>,
    /// Each must occur, with its words side by side: `OPS-12` does not match "ops" here and "12" there.
    phrases: Vec<Vec<String>>,
}

fn meets(wanted: &[u64], found: impl IntoIterator<Item = u64>) -> bool {
    wanted.is_empty() || found.into_iter().any(|id| wanted.binary_search(&id).is_ok())
}

impl Matcher {
    pub fn new(selector: &Selector, reach: Reach, imports: &[Import]) -> Self {
        let mut selector = selector.clone();
        let Selector { messages, imports: import_ids, conversations, authors, involving, .. } = &mut selector;
        [messages, import_ids, conversations, authors, involving].into_iter().for_each(|ids| ids.sort_unstable());
        let is_named =
            |import: &&Import| selector.sources.iter().any(|name| name.to_lowercase() == import.source.to_lowercase());
        Self {
            sources: imports.iter().filter(is_named).map(|import| import.id.0).collect(),
            channels: selector.sources.iter().filter_map(|name| Channel::named(name)).collect(),
            phrases: selector
                .words
                .iter()
                .flat_map(|words| words.split_whitespace())
                .map(|word| Words::of(word).collect())
                .collect(),
            selector,
            reach,
        }
    }

    pub fn selector(&self) -> &Selector {
        &self.selector
    }

    pub fn reach(&self) -> Reach {
        self.reach
    }

    /// Every word that a matching message must hold.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.phrases.iter().flatten().map(String::as_str)
    }

    /// Whether `matches` may say no where `matches_row` says yes.
    pub fn needs_text(&self) -> bool {
        !self.phrases.is_empty()
    }

    /// Whether it matches just what the store lists under its authors, or under its conversations.
    pub(crate) fn needs_only_timelines(&self) -> bool {
        let Selector { authors, conversations, .. } = &self.selector;
        let lists = Selector { authors: authors.clone(), conversations: conversations.clone(), ..Selector::default() };
        self.reach == Reach::Ever && self.selector == lists && authors.is_empty() != conversations.is_empty()
    }

    pub fn matches(&self, message: &Message) -> bool {
        let has_words = |version: &Version| {
            let unread = unread_original(version).filter(|_| self.reach == Reach::Ever && message.is_unrecognised());
            self.phrases.iter().all(|phrase| texts_of(version).chain(unread).any(|text| holds(text, phrase)))
        };
        self.matches_row(message.id, &message.row)
            && (!self.needs_text()
                || message.current().is_some_and(has_words)
                || (self.reach == Reach::Ever && message.earlier().any(has_words)))
    }

    /// All of the selector but its words.
    pub fn matches_row(&self, id: MessageId, row: &MessageRow) -> bool {
        let (selector, facts) = (&self.selector, row.facts());
        let sources = || row.events.iter().map(|event| event.source);
        let former = facts.former_conversations.iter().filter(|_| self.reach == Reach::Ever);
        meets(&selector.messages, [id.0])
            && meets(&selector.imports, sources())
            && meets(&selector.conversations, facts.conversations.iter().chain(former).copied())
            && meets(&selector.authors, [facts.author])
            && meets(&selector.involving, facts.recipients.iter().copied().chain([facts.author]))
            && selector.since.is_none_or(|since| facts.sent_at.is_some_and(|sent| sent >= since))
            && selector.until.is_none_or(|until| facts.sent_at.is_some_and(|sent| sent < until))
            && (selector.sources.is_empty()
                || self.channels.contains(&facts.channel())
                || sources().any(|source| self.sources.contains(&source)))
    }
}

/// A phrase of no words, such as "!!!", occurs nowhere.
fn holds(text: &str, phrase: &[String]) -> bool {
    if let [only] = phrase {
        let (mut words, mut word) = (Words::of(text), String::new());
        return std::iter::from_fn(|| words.next_into(&mut word).map(|_| word == *only)).any(|found| found);
    }
    !phrase.is_empty() && Words::of(text).collect::<Vec<_>>().windows(phrase.len()).any(|window| window == phrase)
}
