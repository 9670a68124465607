//! What did a compile do, and what became of every message?

use std::{collections::BTreeMap, fmt, path::PathBuf};

use annals_proto::StoreTotals;
use serde::{Deserialize, Serialize};

use crate::{
    folder::Work,
    ledger::{Found, Ledger},
    markdown::{count, number},
};

const PATHS_SHOWN_MAX: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiled {
    pub wiki: String,
    /// The page to start reading at.
    pub index: PathBuf,
    pub pages: u64,
    pub pages_by_folder: BTreeMap<String, u64>,
    pub written: u64,
    pub removed: u64,
    /// Pages that had been edited by hand, and were replaced.
    pub edited: Vec<String>,
    /// The messages that the pages were made from. With `left_out`, every message in the archive.
    pub messages: u64,
    /// Of `messages`, in transcripts. The rest are in months too busy to quote in full.
    pub quoted: u64,
    pub left_out: LeftOut,
    pub found: Found,
    /// Some that only the limit on topics kept out, each with its number of threads.
    pub topics_without_page: BTreeMap<String, u32>,
    /// With the main wiki's account, those of the other wikis.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<Compiled>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    /// Live messages of private and direct conversations.
    pub private: u64,
    /// How many conversations those are in.
    pub private_conversations: u64,
    /// Live messages of conversations, sources or authors that the schema does not list.
    pub outside_scope: u64,
    pub system: u64,
    pub tombstoned: u64,
    pub purged: u64,
}

impl Compiled {
    pub(crate) fn new(index: PathBuf, ledger: &Ledger, totals: &StoreTotals, mut work: Work) -> Self {
        work.edited.sort_unstable();
        let mut compiled = Self {
            index,
            pages: ledger.pages.len() as u64,
            pages_by_folder: ledger.pages_by_folder.clone(),
            found: ledger.found,
            topics_without_page: ledger.topics_without_page.clone(),
            written: work.written,
            removed: work.removed,
            edited: work.edited,
            left_out: LeftOut { tombstoned: totals.tombstoned, purged: totals.purged, ..LeftOut::default() },
            ..Self::default()
        };
        for volume in ledger.volumes.values() {
            compiled.quoted += volume.chapters.iter().map(|chapter| chapter.quoted).sum::<u64>();
            compiled.left_out.system += volume.months.values().map(|tally| tally.system).sum::<u64>();
            compiled.left_out.outside_scope += volume.months.values().map(|tally| tally.outside).sum::<u64>();
            if volume.open {
                compiled.messages += volume.messages();
            } else if volume.is_outside {
                compiled.left_out.outside_scope += volume.messages();
            } else if volume.messages() > 0 {
                compiled.left_out.private += volume.messages();
                compiled.left_out.private_conversations += 1;
            }
        }
        compiled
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
            writeln!(out, "Read, but in no transcript: {unquoted} in months too busy for one page.")?;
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
        write!(out, "Start at {}", self.index.display())
    }
}
