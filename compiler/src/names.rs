//! What is a person or a conversation called, and where is its page?
//!
//! A file name is lower-case ASCII, and ends in its subject's id where it has one. It is legal on every system.

use std::sync::Arc;

use annals_archive::{Access, ErasedNames, Reader, Result};
use annals_proto::{Channel, ConversationId, PersonId};
use foldhash::{HashMap, HashSet};
use parking_lot::RwLock;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::{
    analysis::Vocabulary,
    markdown::{inline, one_line},
    paths::{CONVERSATIONS, PEOPLE, TRANSCRIPTS},
    period::Period,
    reading::is_directory,
    schema::Scope,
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
    folder: &'static str,
    /// The name of its page, without the ending.
    stem: String,
}

impl Label {
    fn new(folder: &'static str, id: &str, name: &str, channel: Channel) -> Self {
        let stem = format!("{}{id}", slug(name));
        let name = Some(one_line(name, NAME_CHARS_MAX)).filter(|name| !name.is_empty()).unwrap_or_else(|| id.into());
        Self { shown: inline(&name), name, channel, topic: String::new(), bot: false, folder, stem }
    }

    pub fn path(&self) -> String {
        format!("{}/{}.md", self.folder, self.stem)
    }

    pub fn transcript_path(&self, period: Period) -> String {
        format!("{TRANSCRIPTS}/{}{}.md", self.stem, period.suffix())
    }

    /// Also one that only its name gives away, since many sources do not say.
    pub fn is_machine(&self) -> bool {
        self.bot || ["Bot", "-bot", "_bot", " bot", "[bot]"].iter().any(|ending| self.name.ends_with(ending))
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
            Channel::Agent => "Agents",
        })
    }
}

/// Empty, or words that each end in a hyphen.
pub(crate) fn slug(name: &str) -> String {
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

/// Gives out the paths in one folder of pages whose subjects have no id.
pub(crate) struct Paths {
    folder: &'static str,
    taken: HashSet<String>,
}

impl Paths {
    pub fn under(folder: &'static str) -> Self {
        Self { folder, taken: HashSet::default() }
    }

    /// A hash of the title is added where its letters alone would not do.
    pub fn take(&mut self, title: &str) -> String {
        self.take_as(title, slug(title))
    }

    /// For a title that may hold a person's name.
    pub fn take_without(&mut self, title: &str, erased: &ErasedNames) -> String {
        let mut slug = slug(title);
        erased.cut_from(&mut slug);
        self.take_as(title, slug)
    }

    fn take_as(&mut self, title: &str, slug: String) -> String {
        let mut stem = slug.trim_end_matches('-').to_owned();
        let is_device = matches!(
            stem.trim_end_matches(|letter: char| letter.is_ascii_digit()),
            "con" | "prn" | "aux" | "nul" | "com" | "lpt"
        );
        let (mut is_fit, mut hash) =
            (!stem.is_empty() && !is_device && !is_directory(&format!("/{stem}.md")), short_hash(title));
        while !is_fit || !self.taken.insert(stem.clone()) {
            (stem, is_fit, hash) = (format!("{slug}x{:08x}", hash as u32), true, hash.wrapping_add(1));
        }
        format!("{}/{stem}.md", self.folder)
    }
}

/// As of one position, for one build.
pub(crate) struct Names<'a> {
    pub reader: &'a Reader,
    pub scope: &'a Scope,
    pub vocabulary: Vocabulary,
    pub erased: ErasedNames,
    /// Only those that the wiki covers.
    conversations: HashMap<u64, Label>,
    /// Those that the schema does not list.
    outside: HashSet<u64>,
    people: RwLock<HashMap<u64, Option<Arc<Label>>>>,
    /// What the wiki may read.
    pub access: Access,
}

impl<'a> Names<'a> {
    pub fn new(reader: &'a Reader, scope: &'a Scope) -> Result<Self> {
        let (mut conversations, mut outside) = (HashMap::default(), HashSet::default());
        for info in reader.conversations()? {
            if scope.covers(&info) {
                let label = Label::new(CONVERSATIONS, &info.id.to_string(), &info.name, info.channel);
                conversations
                    .insert(info.id.0, Label { topic: inline(&one_line(&info.topic, TOPIC_CHARS_MAX)), ..label });
            } else if !scope.names(&info) {
                outside.insert(info.id.0);
            }
        }
        let access = Access::to(conversations.keys().copied().map(ConversationId));
        let vocabulary = Vocabulary::new(&scope.schema);
        Ok(Self {
            reader,
            scope,
            vocabulary,
            erased: reader.erased_names()?,
            conversations,
            outside,
            people: RwLock::default(),
            access,
        })
    }

    pub fn is_outside(&self, conversation: u64) -> bool {
        self.outside.contains(&conversation)
    }

    /// `None` unless the wiki covers it.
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
