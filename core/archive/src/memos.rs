//! Which notes and outcomes may this agent read, and which must go with a purge?
//!
//! A memo is a message of the agent channel, so rules, holds, erasure and redaction treat it as any other. But
//! [`Access::admits`] lets no ordinary read through to one, and no projector is handed one. This is their only gate.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use annals_proto::{ConversationId, DerivedInput, Memo, MemoScope, MessageId, MessageRow, PersonId, Position, State};

use crate::{Access, Message, Reader, Result, Scope};

/// Whoever writes or reads memos.
#[derive(Clone, Debug)]
pub struct Agent {
    /// What makes a memo theirs.
    pub key: String,
    pub name: String,
    /// What they may read; `None` for all.
    pub scope: Option<Arc<Scope>>,
}

impl Agent {
    pub(crate) fn access(&self) -> Access {
        Access { scope: self.scope.clone(), ..Access::LIVE }
    }

    /// As a memo records it. One who reviews a matter may know anything of it, and so counts as reading everything.
    pub(crate) fn stored_scope(&self) -> Option<MemoScope> {
        self.scope.as_ref().filter(|scope| scope.matters.is_empty()).map(|scope| MemoScope {
            conversations: scope.listed().map(|id| id.0).collect(),
            open: scope.open.is_some(),
            correspondents: scope.correspondents.keys().map(|id| id.0).collect(),
        })
    }
}

/// One agent's view, with the answers so far: many outcomes rest on one note.
pub(crate) struct Sight<'a> {
    reader: &'a Reader,
    agent: &'a Agent,
    access: Access,
    is_self: HashMap<PersonId, bool>,
    /// For each that can be seen, the entry of its newest mask, or zero.
    inputs: HashMap<Position, Option<Position>>,
}

impl<'a> Sight<'a> {
    pub fn new(reader: &'a Reader, agent: &'a Agent) -> Self {
        Self { reader, agent, access: agent.access(), is_self: HashMap::new(), inputs: HashMap::new() }
    }

    pub fn open(&mut self, ids: &[MessageId]) -> Result<Vec<Message>> {
        let mut rows = Vec::new();
        for &id in ids {
            if let Some(row) = self.reader.row(id)?
                && self.admits(&row)?
            {
                rows.push((id, row));
            }
        }
        self.reader.open(rows, &Access::EVERYTHING)
    }

    fn admits(&mut self, row: &MessageRow) -> Result<bool> {
        let Some(memo) = row.facts().memo.as_deref().filter(|_| row.state() == State::Live) else { return Ok(false) };
        let is_shared = memo.shared && self.may_know(memo);
        if !is_shared && !self.wrote(row)? {
            return Ok(false);
        }
        for input in &memo.rests_on {
            // What was written before a mask may repeat what that hides.
            if self.sees(input)?.is_none_or(|mask| row.events.first().is_some_and(|first| first.rank() < mask)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What names no source may come from anything that its author could read.
    fn may_know(&self, memo: &Memo) -> bool {
        let Some(mine) = self.agent.scope.as_ref().filter(|_| memo.rests_on.is_empty()) else { return true };
        memo.scope.as_ref().is_some_and(|theirs| {
            (mine.open.is_some() || !theirs.open)
                && theirs.conversations.iter().all(|&id| mine.covers(ConversationId(id)))
                && theirs.correspondents.iter().all(|&id| mine.correspondents.get(&PersonId(id)) == Some(&None))
        })
    }

    fn wrote(&mut self, row: &MessageRow) -> Result<bool> {
        let Some(author) = row.author() else { return Ok(false) };
        if let Some(&known) = self.is_self.get(&author) {
            return Ok(known);
        }
        let is_self = self.reader.person(author)?.is_some_and(|person| person.key == self.agent.key);
        self.is_self.insert(author, is_self);
        Ok(is_self)
    }

    fn sees(&mut self, input: &DerivedInput) -> Result<Option<Position>> {
        if let Some(&known) = self.inputs.get(&input.version) {
            return Ok(known);
        }
        let row = self.reader.row(MessageId(input.message))?.unwrap_or_default();
        let stands = row.events.iter().any(|it| it.position == input.version && !it.replaced && !it.withdrawn);
        let sees = stands && if row.is_memo() { self.admits(&row)? } else { self.access.admits(&row) };
        let sees = sees.then(|| row.masks.last().map_or(0, |mask| mask.entry));
        self.inputs.insert(input.version, sees);
        Ok(sees)
    }
}

impl Reader {
    /// Everyone's, in any state but purged, oldest first.
    pub fn memo_ids(&self) -> Result<Vec<MessageId>> {
        self.rows().memos()
    }

    /// Those of `ids` that are live memos, the agent's own or shared, and rest on nothing that is hidden from it.
    pub fn memos(&self, ids: &[MessageId], agent: &Agent) -> Result<Vec<Message>> {
        Sight::new(self, agent).open(ids)
    }

    /// The other memos that are hidden or purged when these messages are.
    pub fn memos_going_with(&self, ids: &[MessageId]) -> Result<Vec<MessageId>> {
        let ids = BTreeSet::from_iter(ids);
        let resting = self.memos_resting_on(|input| Ok(ids.contains(&MessageId(input.message))))?;
        Ok(resting.into_iter().filter(|id| !ids.contains(id)).collect())
    }

    /// The memos that a guard kept when what they rest on was purged.
    pub fn orphaned_memos(&self) -> Result<Vec<MessageId>> {
        self.memos_resting_on(|input| {
            let events = self.row(MessageId(input.message))?.unwrap_or_default().events;
            Ok(events.iter().all(|event| event.position != input.version))
        })
    }

    /// The memos that rest, directly or through a note, on a wording for which `is_gone` holds.
    pub(crate) fn memos_resting_on(&self, is_gone: impl Fn(&DerivedInput) -> Result<bool>) -> Result<Vec<MessageId>> {
        let mut found = Vec::new();
        for id in self.memo_ids()? {
            let row = self.row(id)?.unwrap_or_default();
            for input in row.facts().memo.iter().flat_map(|memo| &memo.rests_on) {
                // A note comes before its outcomes, so one pass finds both.
                if found.binary_search(&MessageId(input.message)).is_ok() || is_gone(input)? {
                    found.push(id);
                    break;
                }
            }
        }
        Ok(found)
    }
}
