//! When does an import or a live source get its key, and how is a mistaken import taken back?

use std::ops::ControlFlow::Continue;

use annals_log::{Positions, SigningKey};
use annals_proto::message_event::Change;
use annals_proto::{
    Action, Audit, Cause, ConversationId, Counts, Deletion, ImportStarted, MessageEvent, MessageId, Position, Reading,
    SourceId, Visibility, detail::About, payload::Body,
};

use super::entries::entry;
use super::{Act, Outcome, TARGETS_PER_ENTRY_MAX, Writer};
use crate::passage::without_pieces;
use crate::{Error, Import, Reader, Result};

impl Writer {
    /// Gives the import a signing key of its own.
    pub fn start_import(&mut self, act: &Act, source: &str) -> Result<SourceId> {
        // A file is often named as its chat or mailbox is, and must not bring back what was cut from that name.
        let reader = self.reader()?;
        let conversations = if reader.totals().has_cut_names { reader.conversations()? } else { Vec::new() };
        let cuts = Vec::from_iter(conversations.into_iter().flat_map(|conversation| conversation.cuts));
        let scope = without_pieces(&act.scope, &cuts, self.core.secrets.fingerprinter());
        self.introduce(&Act { scope, ..act.clone() }, Action::Import, source)
    }

    /// The id under which a configured source signs for as long as it keeps its name. The first call gives it a key.
    pub fn add_source(&mut self, act: &Act, name: &str) -> Result<SourceId> {
        let mut known = self.reader()?.source_keys()?.into_iter().filter(|held| held.is_configured);
        match known.rfind(|held| held.source == name && self.core.secrets.signing_seed(held.since).is_some()) {
            Some(held) => Ok(held.id),
            None => self.introduce(act, Action::SourceAdd, name),
        }
    }

    fn introduce(&mut self, act: &Act, action: Action, source: &str) -> Result<SourceId> {
        let mut transaction = self.begin();
        // Its name is a term.
        let id = transaction.position_of_entry(act) + 1;
        // Durable before the entry that names it, so that no introduced key is ever missing.
        let seed = self.core.secrets.add_signing_key(id)?;
        self.signers.remove(&id);
        let public_key = SigningKey::from_bytes(&seed).verifying_key().to_bytes().into();
        let audit = Audit { action: action.into(), public_key, ..Audit::default() };
        transaction.audit(act, audit, Some(About::ImportStarted(ImportStarted { source: source.into() })));
        self.commit(transaction)?;
        Ok(SourceId(id))
    }

    /// Retires the import's key and destroys it, so that nothing can be added under its name later. Safe to repeat.
    pub fn finish_import(&mut self, act: &Act, id: SourceId, counts: Counts) -> Result<()> {
        if find(&self.reader()?, id)?.counts.is_none() {
            let audit = Audit { action: Action::ImportFinished.into(), subject: id.0, ..Audit::default() };
            self.log(act, audit, Some(About::ImportFinished(counts)))?;
        }
        self.signers.remove(&id.0);
        Ok(self.core.secrets.destroy_signing_key(id.0)?)
    }

    /// Records that the source of `import` has deleted these messages, at a time that it does not give.
    pub fn delete_at_source(&mut self, import: SourceId, ids: &[MessageId]) -> Result<()> {
        let (reader, mut transaction, mut targets) = (self.reader()?, self.begin(), Vec::new());
        for (id, row) in reader.rows_of(ids)? {
            let Some((_, event)) = reader.events_of(&row)?.into_iter().find(|(place, _)| !place.replaced) else {
                continue;
            };
            let MessageEvent { channel, conversation, author, sent_at, kind, .. } = event;
            let (reading, change) = (Reading::Assumed.into(), Some(Change::Deletion(Deletion::default())));
            let envelope = MessageEvent { channel, conversation, author, sent_at, kind, reading, ..Default::default() };
            transaction.push(import.0, Body::Message(MessageEvent { message: id.0, change, ..envelope }));
            targets.push(id.0);
        }
        if !targets.is_empty() {
            let audit = Audit { cause: Cause::Source.into(), targets, subject: import.0, ..entry(Action::Forget) };
            transaction.audit(&Act { actor: format!("source {import}"), ..Act::default() }, audit, None);
        }
        self.commit(transaction)
    }

    pub(super) fn is_open(&self, reader: &Reader, id: SourceId) -> Result<bool> {
        Ok(reader.rows().import(id)?.is_none_or(|row| row.finished.is_none()))
    }

    /// Withdraws what only this import supplied or, with `undo` false, brings it back. Nothing is destroyed or suppressed.
    pub fn set_import_undone(&mut self, act: &Act, id: SourceId, undo: bool) -> Result<Outcome> {
        let affected = self.reader()?.affected_by_import(id, undo)?;
        let action = if undo { Action::ImportUndo } else { Action::ImportRedo };
        let mut outcome = Outcome { changed: affected.len() as u64, ..Outcome::default() };
        // An import that alone supplied nothing is still marked, for the sake of later undoing.
        for chunk in affected.chunks(TARGETS_PER_ENTRY_MAX).chain(affected.is_empty().then_some(&[][..])) {
            let mut positions: Vec<_> = chunk.iter().flat_map(|(_, positions)| positions).copied().collect();
            positions.sort_unstable();
            let targets = chunk.iter().map(|(message, _)| message.0).collect();
            let audit = Audit {
                action: action.into(),
                cause: Cause::ImportUndone.into(),
                subject: id.0,
                targets,
                positions,
                ..Audit::default()
            };
            outcome.entries.push(self.log(act, audit, None)?);
        }
        Ok(outcome)
    }

    /// Overrules what the sources say. `Unstated` lets them count again.
    pub fn set_visibility(
        &mut self,
        act: &Act,
        conversations: &[ConversationId],
        visibility: Visibility,
    ) -> Result<Position> {
        let reader = self.reader()?;
        for &id in conversations {
            reader.conversation(id)?.ok_or_else(|| {
                Error::invalid(format!("there is no conversation {id}"), "`annals conversations` lists them")
            })?;
        }
        let audit = Audit {
            action: Action::SetVisibility.into(),
            targets: conversations.iter().map(|id| id.0).collect(),
            ..Audit::default()
        };
        self.log(act, audit, Some(About::Visibility(visibility.into())))
    }
}

fn find(reader: &Reader, id: SourceId) -> Result<Import> {
    reader
        .import(id)?
        .filter(|import| !import.is_configured)
        .ok_or_else(|| Error::invalid(format!("there is no import {id}"), "`annals import list` shows them"))
}

impl Reader {
    /// The events, by message, that undoing this import would withdraw, or that redoing it would bring back.
    pub fn affected_by_import(&self, id: SourceId, undo: bool) -> Result<Vec<(MessageId, Vec<Position>)>> {
        find(self, id)?;
        let imports = self.imports()?;
        let (resupplied, mut still_supplied) = (self.resupplied_by(id)?, Positions::new());
        let standing: Vec<_> =
            imports.iter().filter(|import| !import.undone && import.id != id).map(|import| import.id.0).collect();
        for &other in standing.iter().filter(|_| undo) {
            still_supplied |= self.resupplied_by(SourceId(other))?;
        }
        let mut affected = Vec::new();
        self.each_row(|message, row| {
            let events = row.events.iter().filter(|event| {
                let is_supplied = event.source == id.0 || resupplied.contains(event.position);
                let by_others =
                    standing.binary_search(&event.source).is_ok() || still_supplied.contains(event.position);
                is_supplied && event.withdrawn != undo && !(undo && by_others)
            });
            let positions: Vec<_> = events.map(|event| event.position).collect();
            if !positions.is_empty() {
                affected.push((message, positions));
            }
            Ok(Continue(()))
        })?;
        Ok(affected)
    }

    /// The events that an import would have supplied, had they not been there.
    pub fn resupplied_by(&self, id: SourceId) -> Result<Positions> {
        let mut positions = Positions::new();
        for body in self.events().open_many(&self.rows().resupplies(id)?)? {
            if let Some(Body::Resupply(resupply)) = body {
                positions.extend(resupply.gaps.iter().scan(0, |position, gap| {
                    *position += gap;
                    Some(*position)
                }));
            }
        }
        Ok(positions)
    }
}
