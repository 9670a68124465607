//! What did a compile do, and what became of every message?

use std::{collections::BTreeMap, fmt, path::PathBuf};

use annals_proto::StoreTotals;
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::{
    ledger::{Found, Ledger},
    markdown::{count, number},
};

const PATHS_SHOWN_MAX: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiled {
    pub wiki: String,
    /// The page to start reading at. Absent if the wiki has no Markdown folder.
    pub index: Option<PathBuf>,
    pub pages: u64,
    pub pages_by_folder: BTreeMap<String, u64>,
    pub written: u64,
    pub removed: u64,
    /// Pages that had been edited by hand, and were replaced.
    pub edited: Vec<String>,
    /// The messages that the pages were made from. With `left_out`, every message in the archive.
    pub messages: u64,
    /// Of `messages`, in transcripts. The rest are of days too busy to quote in full.
    pub quoted: u64,
    pub left_out: LeftOut,
    pub found: Found,
    /// Some that only the limit on topics kept out, each with its number of threads.
    pub topics_without_page: BTreeMap<String, u32>,
    /// With the main wiki's account, those of the other wikis.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<Compiled>,
}

#[derive(Clone, Copy, PartialEq, Eq, Message, Serialize, Deserialize)]
pub struct LeftOut {
    /// Live messages of private and direct conversations.
    #[prost(uint64, tag = 1)]
    pub private: u64,
    /// How many conversations those are in.
    #[prost(uint64, tag = 2)]
    pub private_conversations: u64,
    /// Live messages of conversations, sources or authors that the schema does not list.
    #[prost(uint64, tag = 3)]
    pub outside_scope: u64,
    #[prost(uint64, tag = 4)]
    pub system: u64,
    #[prost(uint64, tag = 5)]
    pub tombstoned: u64,
    #[prost(uint64, tag = 6)]
    pub purged: u64,
}

/// What a save has left, for readers and for the account of a compile.
#[derive(Clone, Message)]
pub(crate) struct Manifest {
    /// The conversations that the pages were made from.
    #[prost(uint64, repeated, tag = 1)]
    pub audience: Vec<u64>,
    /// The root's are under the empty name.
    #[prost(btree_map = "string, uint64", tag = 2)]
    pages_by_folder: BTreeMap<String, u64>,
    #[prost(uint64, tag = 3)]
    messages: u64,
    #[prost(uint64, tag = 4)]
    quoted: u64,
    #[prost(message, required, tag = 5)]
    left_out: LeftOut,
    #[prost(message, required, tag = 6)]
    found: Found,
    #[prost(btree_map = "string, uint32", tag = 7)]
    pub topics_without_page: BTreeMap<String, u32>,
}

impl Manifest {
    pub fn of(ledger: &Ledger, pages_by_folder: BTreeMap<String, u64>) -> Self {
        let missed = ledger.subjects.topics.iter().filter(|topic| !topic.has_page);
        let topics_without_page = missed.map(|topic| (topic.title.clone(), topic.count.threads)).collect();
        let mut manifest =
            Self { pages_by_folder, topics_without_page, found: ledger.subjects.found, ..Self::default() };
        for (&id, volume) in &ledger.volumes {
            manifest.audience.extend((!volume.chapters.is_empty()).then_some(id));
            manifest.quoted += volume.chapters.iter().map(|chapter| chapter.quoted).sum::<u64>();
            manifest.left_out.system += volume.system;
            manifest.left_out.outside_scope += volume.outside;
            if volume.label != 0 {
                manifest.messages += volume.messages;
            } else if volume.is_outside {
                manifest.left_out.outside_scope += volume.messages;
            } else if volume.messages > 0 {
                manifest.left_out.private += volume.messages;
                manifest.left_out.private_conversations += 1;
            }
        }
        manifest
    }

    pub fn pages(&self) -> u64 {
        self.pages_by_folder.values().sum()
    }

    /// Of a compile that changed nothing.
    pub fn account(self, wiki: &str, totals: &StoreTotals) -> Compiled {
        let pages = self.pages();
        let Self { mut pages_by_folder, messages, quoted, left_out, found, topics_without_page, .. } = self;
        pages_by_folder.remove("");
        let left_out = LeftOut { tombstoned: totals.tombstoned, purged: totals.purged, ..left_out };
        Compiled {
            wiki: wiki.into(),
            pages,
            pages_by_folder,
            messages,
            quoted,
            left_out,
            found,
            topics_without_page,
            ..Compiled::default()
        }
    }
}

impl fmt::Display for Compiled {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { written, removed, left_out, .. } = self;
        let (messages, pages) = (count(self.messages, "message"), count(self.pages, "page"));
        writeln!(out, "Compiled {messages} into {pages} ({written} written, {removed} removed).")?;
        if !self.pages_by_folder.is_empty() {
            let folders = self.pages_by_folder.iter().map(|(folder, pages)| format!("{folder} {}", number(*pages)));
            writeln!(out, "Pages by folder: {}.", Vec::from_iter(folders).join(", "))?;
        }
        let found = [
            (self.found.decisions, "decision"),
            (self.found.commitments, "commitment"),
            (self.found.answered_questions, "answered question"),
            (self.found.open_questions, "open question"),
            (self.found.superseded, "superseded statement"),
            (self.found.disputed, "disputed statement"),
        ];
        let found: Vec<_> = found
            .into_iter()
            .filter(|(how_many, _)| *how_many > 0)
            .map(|(how_many, noun)| count(how_many, noun))
            .collect();
        if !found.is_empty() {
            writeln!(out, "Found {}.", found.join(", "))?;
        }
        if self.quoted < self.messages {
            let unquoted = count(self.messages - self.quoted, "message");
            writeln!(out, "Read, but in no transcript: {unquoted} of days too busy for one page.")?;
        }
        if left_out.private > 0 {
            let messages = count(left_out.private, "message");
            let conversations = count(left_out.private_conversations, "private or direct conversation");
            writeln!(out, "Left out: {messages} in {conversations}. To include one, run")?;
            writeln!(out, "  `annals conversations set-visibility NAME open --reason TEXT`,")?;
            writeln!(out, "  or `annals import --visibility open` for an export that states no visibility.")?;
            writeln!(
                out,
                "  To keep it private, give it a wiki whose schema has `private = true`: see `annals help wiki`."
            )?;
        }
        if left_out.outside_scope > 0 {
            writeln!(out, "Left out: {} outside the schema's scope.", count(left_out.outside_scope, "message"))?;
        }
        let others = [
            (left_out.system, "system line"),
            (left_out.tombstoned, "tombstoned message"),
            (left_out.purged, "purged message"),
        ];
        for (number, noun) in others.into_iter().filter(|(number, _)| *number > 0) {
            writeln!(out, "Left out: {}.", count(number, noun))?;
        }
        if !self.edited.is_empty() {
            writeln!(out, "Replaced {} edited by hand:", count(self.edited.len() as u64, "page"))?;
            self.edited.iter().take(PATHS_SHOWN_MAX).try_for_each(|path| writeln!(out, "  {path}"))?;
            if self.edited.len() > PATHS_SHOWN_MAX {
                writeln!(out, "  and {} more", self.edited.len() - PATHS_SHOWN_MAX)?;
            }
        }
        match &self.index {
            Some(index) => write!(out, "Start at {}", index.display()),
            None => write!(out, "It has no Markdown folder. Start with `annals wiki read index --wiki {}`.", self.wiki),
        }
    }
}
