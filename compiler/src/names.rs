//! What is a person or a conversation called, and where is its page?
//!
//! A file name is lower-case ASCII and ends in its subject's id, so it is unique, and legal on every system.

use std::sync::Arc;

use annals_archive::{Access, Reader, Result};
use annals_proto::{Channel, ConversationId, PersonId, Visibility};
use foldhash::HashMap;
use parking_lot::RwLock;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::{
    folder::{CONVERSATIONS, PEOPLE},
    markdown::{inline, one_line},
    period::Period,
    short_hash,
};

const NAME_CHARS_MAX: usize = 100;
const TOPIC_CHARS_MAX: usize = 500;
const SLUG_BYTES_MAX: usize = 40;

pub(crate) struct Label {
    /// On one line, and not yet escaped.
    pub name: String,
    /// The name as Markdown.
    pub shown: String,
    pub channel: Channel,
    /// A conversation's topic as Markdown.
    pub topic: String,
    pub bot: bool,
    /// The path of its page, without the ending.
    stem: String,
}

impl Label {
    fn new(folder: &str, id: &str, name: &str, channel: Channel) -> Self {
        let stem = format!("{folder}/{}{id}", slug(name));
        let name = Some(one_line(name, NAME_CHARS_MAX)).filter(|name| !name.is_empty()).unwrap_or_else(|| id.into());
        Self { shown: inline(&name), name, channel, topic: String::new(), bot: false, stem }
    }

    pub fn path(&self) -> String {
        format!("{}.md", self.stem)
    }

    pub fn chapter_path(&self, period: Period) -> String {
        format!("{}{}.md", self.stem, period.suffix())
    }

    /// Changes whenever a page that shows this label would.
    pub fn hash(&self) -> u64 {
        short_hash(format!("{}\n{}\n{}\n{}\n{}", self.stem, self.name, self.topic, self.channel, self.bot))
    }

    /// For people to read. `None` where the source names no platform.
    pub fn platform(&self) -> Option<&'static str> {
        Some(match self.channel {
            Channel::Other => return None,
            Channel::Slack => "Slack",
            Channel::Teams => "Teams",
            Channel::Whatsapp => "WhatsApp",
            Channel::Telegram => "Telegram",
            Channel::GoogleChat => "Google Chat",
            Channel::Email => "Mail",
            Channel::Document => "Documents",
        })
    }
}

/// Empty, or words that each end in a hyphen.
fn slug(name: &str) -> String {
    let mut slug = String::new();
    for letter in name.chars().take(NAME_CHARS_MAX).nfkd().filter(|&letter| !is_combining_mark(letter)) {
        if letter.is_ascii_alphanumeric() {
            slug.push(letter.to_ascii_lowercase());
        } else if !slug.is_empty() && !slug.ends_with('-') {
            slug.push('-');
        }
    }
    slug.truncate(SLUG_BYTES_MAX);
    if !slug.is_empty() && !slug.ends_with('-') {
        slug.push('-');
    }
    slug
}

/// As of one position, for one build.
pub(crate) struct Names<'a> {
    reader: &'a Reader,
    /// Only those that are open.
    conversations: HashMap<u64, Label>,
    people: RwLock<HashMap<u64, Option<Arc<Label>>>>,
    /// What the wiki may read.
    pub access: Access,
}

impl<'a> Names<'a> {
    pub fn new(reader: &'a Reader) -> Result<Self> {
        let mut conversations = HashMap::default();
        for info in reader.conversations()?.into_iter().filter(|info| info.visibility == Visibility::Open) {
            let label = Label::new(CONVERSATIONS, &info.id.to_string(), &info.name, info.channel);
            conversations.insert(info.id.0, Label { topic: inline(&one_line(&info.topic, TOPIC_CHARS_MAX)), ..label });
        }
        let access =
            Access { conversations: Some(conversations.keys().copied().map(ConversationId).collect()), hidden: false };
        Ok(Self { reader, conversations, people: RwLock::default(), access })
    }

    /// `None` unless it is open.
    pub fn conversation(&self, id: u64) -> Option<&Label> {
        self.conversations.get(&id)
    }

    /// `None` if nothing is known of them, as after an erasure.
    pub fn person(&self, id: u64) -> Result<Option<Arc<Label>>> {
        if let Some(known) = self.people.read().get(&id) {
            return Ok(known.clone());
        }
        let label = self.reader.person(PersonId(id))?.map(|info| {
            Arc::new(Label { bot: info.bot, ..Label::new(PEOPLE, &info.id.to_string(), &info.name, info.channel) })
        });
        self.people.write().insert(id, label.clone());
        Ok(label)
    }

    pub fn person_hash(&self, id: u64) -> Result<u64> {
        Ok(self.person(id)?.map_or(0, |label| label.hash()))
    }
}
