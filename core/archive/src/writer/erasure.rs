//! How is a person erased, and the original of a redaction destroyed?
//!
//! A request or a redaction is logged once, and settled as often as needed: each time, what no guard keeps is purged.

use std::collections::BTreeSet;

use annals_proto::{
    Action, Audit, Cause, ErasureRequested, ErasureSearched, MessageId, Micros, PersonId, Position, detail::About,
};
use annals_proto::{MessageRow, Withheld};

use super::portions::PORTION_MESSAGES_MAX;
use super::{Act, Writer, purge::Intent};
use crate::{Access, Archive, Decision, Owed, Result, reader::CHUNK_MESSAGES};
use crate::{Guards, Reader, erasure::Correspondents};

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
        let reader = self.reader()?;
        let owed = reader.owed(entry)?;
        if owed.is_empty() {
            return Ok(Settled::default());
        }
        let asked = reader.rows().audit(entry)?.unwrap_or_default();
        let now = asked.recorded_at.max(believed.unwrap_or(Micros::MIN)).min(self.now());
        let cause = match asked.audit.unwrap_or_default().action() {
            Action::Erase => Cause::Erasure,
            Action::Forget => Cause::Resemblance,
            _ => Cause::Redaction,
        };
        let is_request = cause == Cause::Erasure;
        let settling = Settling { archive: self, act, entry, now, cause };
        let decision = self.guards(&reader)?.decide(&reader, &owed, now)?;
        let mut hidden = kept_in(&decision.withheld);
        // The purge may have long to wait.
        if self.jobs.are_busy() {
            hidden.extend(&decision.free.messages);
        }
        hidden.retain(|_| is_request);
        self.write_in_portions(&hidden, |writer, ids| writer.forget(act, ids, Cause::Erasure))?;
        if (Owed { conversations: BTreeSet::new(), ..decision.free.clone() }).is_empty() {
            return Ok(Settled { decision, entries: Vec::new() });
        }
        let settled = self.purging(|| settling.intend(&Vec::from_iter(decision.free.messages)));
        let _ = self.settle_views();
        settled
    }
}

fn kept_in(withheld: &[Withheld]) -> Vec<MessageId> {
    withheld.iter().flat_map(|withheld| &withheld.messages).copied().map(MessageId).collect()
}

struct Settling<'a> {
    archive: &'a Archive,
    act: &'a Act,
    entry: Position,
    cause: Cause,
    now: Micros,
}

impl Settling<'_> {
    /// `free` are the messages that no guard kept a moment ago.
    fn intend(&self, free: &[MessageId]) -> Result<Settled> {
        let (mut settled, mut portions) = (Settled::default(), free.chunks(PORTION_MESSAGES_MAX));
        portions.next_back();
        for ids in portions {
            self.intend_portion(&mut settled, |_| {
                Ok(Owed { messages: ids.iter().copied().collect(), ..Owed::default() })
            })?;
        }
        // The last takes whatever is left, and the profiles if no guard keeps anything that rests on them.
        self.intend_portion(&mut settled, |reader| reader.owed(self.entry))?;
        Ok(settled)
    }

    fn intend_portion(&self, settled: &mut Settled, owed: impl Fn(&Reader) -> Result<Owed>) -> Result<()> {
        let decide = |reader: &Reader, guards: &Guards| {
            let owed = owed(reader)?;
            let decision = guards.decide(reader, &owed, self.now)?;
            let people = Correspondents::of(reader, &owed.profiles)?;
            Ok((self.draw_up(reader, guards, &decision.free)?, decision, owed, people))
        };
        let concerns = |(.., owed, people): &(_, _, Owed, Correspondents), id, row: &MessageRow| {
            let is_owed = [&owed.messages, &owed.passages, &owed.reactions].iter().any(|ids| ids.contains(&id));
            is_owed || row.author().is_some_and(|author| owed.profiles.contains(&author)) || people.are_named_by(row)
        };
        let Decision { mut free, withheld } =
            self.archive.decide_and_commit(decide, concerns, |writer, (intent, decision, ..)| {
                if !decision.free.profiles.is_empty() {
                    writer.profiles = Default::default();
                }
                settled.entries.extend(intent.log(writer, self.act, decision.withheld.clone())?);
                Ok(decision)
            })?;
        // Those that a guard has come to keep since the rest were hidden.
        self.archive.commit_in_portions(&kept_in(&withheld), |writer, ids| writer.forget(self.act, ids, self.cause))?;
        free.messages.append(&mut settled.decision.free.messages);
        settled.decision = Decision { free, withheld };
        Ok(())
    }

    fn draw_up(&self, reader: &Reader, guards: &Guards, free: &Owed) -> Result<Intent> {
        let mut intent = Intent::new(self.cause, self.entry, guards);
        let ids: BTreeSet<_> = free.messages.iter().chain(&free.passages).chain(&free.reactions).copied().collect();
        for ids in Vec::from_iter(ids).chunks(CHUNK_MESSAGES) {
            for message in reader.messages(ids, &Access::EVERYTHING)? {
                if free.messages.contains(&message.id) {
                    intent.whole(reader, message)?
                } else {
                    intent.replaced_parts(message)
                }
            }
        }
        let mut profiles = free.profiles.iter().filter(|_| free.conversations.is_empty());
        profiles.try_for_each(|&person| intent.profile(reader, person, self.entry))?;
        Ok(intent)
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
}
