//! How is a person erased, and the original of a redaction destroyed?
//!
//! A request or a redaction is logged once, and settled as often as needed: each time, what no guard keeps is purged.

use std::collections::BTreeSet;

use annals_proto::{
    Action, Audit, Cause, ErasureRequested, ErasureSearched, MessageId, Micros, PersonId, Position, detail::About,
};

use super::{Act, TARGETS_PER_ENTRY_MAX, Writer, purge::Intent};
use crate::{Access, Archive, Decision, Owed, Result, reader::CHUNK_MESSAGES};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settled {
    /// What was purged, and what a guard still keeps.
    pub decision: Decision,
    /// The positions of the purges.
    pub entries: Vec<Position>,
}

impl Archive {
    /// Purges what the erasure request or redaction at `entry` asks for, and hides what a guard keeps.
    /// Keep periods are judged as of the entry, or of `believed` if that is later, so a jump of the clock ends none.
    pub fn settle(&self, act: &Act, entry: Position, believed: Option<Micros>) -> Result<Settled> {
        let mut settled = Settled::default();
        if self.reader()?.owed(entry)?.is_empty() {
            return Ok(settled);
        }
        // The purge may have long to wait, and would hold up new jobs meanwhile.
        if self.jobs.are_busy() {
            let decision = self.write(|writer| writer.hide_owed(act, entry, believed))?;
            if decision.free.is_empty() {
                return Ok(Settled { decision, ..settled });
            }
        }
        while self.destroy(|writer| writer.intend_erasure(act, entry, believed, &mut settled))? {}
        self.settle_views()?;
        Ok(settled)
    }
}

impl Writer {
    /// From here on, their older messages are refused. `Archive::settle` takes those that are stored.
    pub fn request_erasure(
        &mut self,
        act: &Act,
        people: &BTreeSet<PersonId>,
        terms: ErasureRequested,
    ) -> Result<Position> {
        self.profiles = Default::default();
        let targets = people.iter().map(|id| id.0).collect();
        self.log(act, Audit { action: Action::Erase.into(), targets, ..Audit::default() }, Some(About::Erasure(terms)))
    }

    pub fn note_searched(&mut self, act: &Act, request: Position, found: ErasureSearched) -> Result<Position> {
        let audit = Audit { action: Action::EraseSearched.into(), subject: request, ..Audit::default() };
        self.log(act, audit, Some(About::ErasureSearched(found)))
    }

    /// Also hides what a guard keeps.
    fn decide_erasure(&mut self, act: &Act, entry: Position, believed: Option<Micros>) -> Result<Decision> {
        let reader = self.reader()?;
        let asked_at = reader.rows().audit(entry)?.unwrap_or_default().recorded_at;
        let now = asked_at.max(believed.unwrap_or(Micros::MIN)).min(self.now());
        let decision = self.guards(&reader)?.decide(&reader, &reader.owed(entry)?, now)?;
        let kept = decision.withheld.iter().flat_map(|withheld| &withheld.messages).copied().map(MessageId);
        self.forget(act, &Vec::from_iter(kept), Cause::Erasure)?;
        Ok(decision)
    }

    fn hide_owed(&mut self, act: &Act, entry: Position, believed: Option<Micros>) -> Result<Decision> {
        let decision = self.decide_erasure(act, entry, believed)?;
        self.forget(act, &Vec::from_iter(decision.free.messages.iter().copied()), Cause::Erasure)?;
        Ok(decision)
    }

    /// Says whether more is left than one entry takes.
    fn intend_erasure(
        &mut self,
        act: &Act,
        entry: Position,
        believed: Option<Micros>,
        settled: &mut Settled,
    ) -> Result<bool> {
        let reader = self.reader()?;
        let guards = self.guards(&reader)?;
        let asked = reader.rows().audit(entry)?.unwrap_or_default();
        let Decision { mut free, withheld } = self.decide_erasure(act, entry, believed)?;
        let later = free.messages.iter().nth(TARGETS_PER_ENTRY_MAX).copied();
        if let Some(later) = later {
            free.messages.retain(|&id| id < later);
            free = Owed { messages: free.messages, ..Owed::default() };
        }
        let is_request = asked.audit.is_some_and(|audit| audit.action() == Action::Erase);
        let mut intent = Intent::new(if is_request { Cause::Erasure } else { Cause::Redaction }, entry, &guards);
        let ids: BTreeSet<_> = free.messages.iter().chain(&free.passages).chain(&free.reactions).copied().collect();
        for ids in Vec::from_iter(ids).chunks(CHUNK_MESSAGES) {
            for message in reader.messages(ids, &Access::EVERYTHING)? {
                if free.messages.contains(&message.id) { intent.whole(message) } else { intent.masked_parts(message) }
            }
        }
        for &person in &free.profiles {
            intent.profile(&reader, person, entry)?;
            self.profiles = Default::default();
        }
        settled.entries.extend(intent.log(self, act, withheld.clone())?);
        let purged = &mut settled.decision.free;
        purged.messages.append(&mut free.messages);
        (purged.passages, purged.reactions, purged.profiles) = (free.passages, free.reactions, free.profiles);
        settled.decision.withheld = withheld;
        Ok(later.is_some())
    }
}
