//! What is a wiki made from, and which pages does it have?
//!
//! A schema takes effect by being logged. It names people and conversations by id, so that it outlives a renaming
//! and keeps no name after an erasure.

mod file;
mod logged;
mod page;
mod scope;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{ConversationId, PersonId};
use annals_select::{Predicate, words::Words};
use serde::{Deserialize, Serialize};

pub use file::{FILE_BYTES_MAX, OnLine, SchemaFile, is_wiki_name};
pub(crate) use logged::was_ever_set;
pub use logged::{InForce, Setting, in_force, remove, set};
pub use page::{PAGE_PATH, page};
pub use scope::Scope;

/// The wiki that exists without any schema being set.
pub const MAIN: &str = "main";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    /// Of its folder under `wiki/`.
    pub name: String,
    /// Plain text on one line each, and perhaps empty.
    pub title: String,
    pub description: String,
    /// What matters to its team, which goes into the Librarian's instructions.
    pub focus: String,
    /// A message must meet every one of these three lists that is not empty, and the query.
    pub conversations: BTreeSet<ConversationId>,
    /// A source's name, or a channel's.
    pub sources: BTreeSet<String>,
    /// Authors.
    pub people: BTreeSet<PersonId>,
    /// Its `where`, with ids for names.
    pub query: Predicate,
    pub private: bool,
    pub direct: bool,
    /// Whether it gets a Markdown folder, if the schema says.
    pub files: Option<bool>,
    pub pages: BTreeSet<PageType>,
    pub thresholds: Thresholds,
    /// Each tag, and the phrases that earn it for a page whose title has one.
    pub tags: BTreeMap<String, Vec<String>>,
    /// The name to use, and the other names of the same subject.
    pub aliases: BTreeMap<String, Vec<String>>,
    /// Names that get no topic, entity or ticket page.
    pub ignore: Vec<String>,
}

/// The pages that a schema can turn off. The index, the log and the conversations' pages are always there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PageType {
    Person,
    Topic,
    Thread,
    Document,
    Question,
    Decision,
    Commitment,
    Digest,
    Ticket,
}

/// What it takes to get a page. `None` leaves it to the page builder, which may go by the size of the wiki.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Thresholds {
    /// A topic comes up in this many threads, and from this many people.
    pub topic_threads: Option<u32>,
    pub topic_people: Option<u32>,
    /// The most topics that get a page.
    pub topics: Option<u32>,
    pub person_messages: Option<u32>,
    pub thread_messages: Option<u32>,
}

impl Thresholds {
    /// Each by its key in a schema file.
    pub(crate) fn named_mut(&mut self) -> [(&'static str, &mut Option<u32>); 5] {
        [
            ("topic_threads", &mut self.topic_threads),
            ("topic_people", &mut self.topic_people),
            ("topics", &mut self.topics),
            ("person_messages", &mut self.person_messages),
            ("thread_messages", &mut self.thread_messages),
        ]
    }

    pub fn named(mut self) -> [(&'static str, Option<u32>); 5] {
        self.named_mut().map(|(key, value)| (key, *value))
    }
}

impl PageType {
    pub const ALL: [Self; 9] = [
        Self::Person,
        Self::Topic,
        Self::Thread,
        Self::Document,
        Self::Question,
        Self::Decision,
        Self::Commitment,
        Self::Digest,
        Self::Ticket,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Person => "person",
            Self::Topic => "topic",
            Self::Thread => "thread",
            Self::Document => "document",
            Self::Question => "question",
            Self::Decision => "decision",
            Self::Commitment => "commitment",
            Self::Digest => "digest",
            Self::Ticket => "ticket",
        }
    }
}

/// Without case, accents or punctuation, and with one space between words.
pub fn plain(name: &str) -> String {
    Words::of(name).collect::<Vec<_>>().join(" ")
}

impl Schema {
    /// Every type of page, from every open conversation.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            title: String::new(),
            description: String::new(),
            focus: String::new(),
            conversations: BTreeSet::new(),
            sources: BTreeSet::new(),
            people: BTreeSet::new(),
            query: Predicate::EVERYTHING,
            private: false,
            direct: false,
            files: None,
            pages: PageType::ALL.into(),
            thresholds: Thresholds::default(),
            tags: BTreeMap::new(),
            aliases: BTreeMap::new(),
            ignore: Vec::new(),
        }
    }

    /// A folder is in clear, so private talk gets one only by being asked for.
    pub fn wants_files(&self) -> bool {
        self.files.unwrap_or(!self.private && !self.direct)
    }

    pub fn has(&self, pages: PageType) -> bool {
        self.pages.contains(&pages)
    }

    /// The tags of a page with this title, in order.
    pub(crate) fn tags_for(&self, title: &str) -> Vec<&str> {
        let title = if self.tags.is_empty() { String::new() } else { format!(" {} ", plain(title)) };
        let is_earned =
            |phrases: &[String]| phrases.iter().any(|phrase| title.contains(&format!(" {} ", plain(phrase))));
        self.tags.iter().filter(|(_, phrases)| is_earned(phrases)).map(|(tag, _)| tag.as_str()).collect()
    }
}

impl Default for Schema {
    fn default() -> Self {
        Self::named(MAIN)
    }
}
