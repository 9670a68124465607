//! How are the words that an officer typed purged? Once nothing depends on them, and with all that repeats them.

use annals_proto::{Action, Audit, Position, PurgeIntent, detail::About, retention_detail};
use annals_select::Test;

use super::{Act, entries::entry};
use crate::{Archive, AuditEntry, Error, Guards, Reader, Register, Result};

impl Archive {
    /// Purges the terms of the entry at `position`, and its reason, whose scope repeats them. The inner error says why
    /// they are still needed: by a register, or by what `also_needed` knows of.
    pub fn purge_terms(
        &self,
        act: &Act,
        position: Position,
        also_needed: impl FnOnce(&Reader) -> Result<Option<String>>,
    ) -> Result<std::result::Result<Position, String>> {
        self.destroy(|writer| {
            let reader = writer.reader()?;
            let placed = entry_with_terms(&reader, position)?;
            if let Some(why) =
                writer.guards(&reader)?.against_purging_terms(&reader, &placed)?.or(also_needed(&reader)?)
            {
                return Ok(Err(why));
            }
            let positions = events_with_terms_of(&reader, &placed)?;
            let audit = Audit { positions, subject: position, ..entry(Action::Purge) };
            writer.log(act, audit, Some(About::Purge(PurgeIntent::default()))).map(Ok)
        })
    }
}

impl Guards {
    /// Why the terms of an entry cannot be purged yet, if they cannot.
    pub fn against_purging_terms(&self, reader: &Reader, entry: &AuditEntry) -> Result<Option<String>> {
        let source = Some(entry.position).filter(|_| matches!(entry.detail.about, Some(About::ImportStarted(_))));
        let is_named = |test: &Test| matches!(test, Test::Supplied(supply) if source.is_some_and(|id| supply.imports.contains(&id)));
        let signs = source.is_some() && reader.source_keys()?.iter().any(|held| held.id.0 == entry.position);
        Ok((self.lost_in_recovery())
            .or_else(|| signs.then(|| "the source still has its key".into()))
            .or_else(|| self.naming(&is_named))
            .or(reader.why_terms_are_needed(entry)?))
    }
}

fn entry_with_terms(reader: &Reader, position: Position) -> Result<AuditEntry> {
    match reader.audit_entry(position)? {
        Some(found) if reader.terms(found.audit.terms)?.is_some() => Ok(found),
        Some(found) if found.audit.terms != 0 => {
            Err(Error::invalid(format!("the terms of entry {position} were purged already"), "nothing needs doing"))
        }
        Some(found) if reader.is_in_format_1(position) && !found.words().is_empty() => Err(Error::invalid(
            format!("entry {position} was logged in format 1, where its terms are part of the entry for good"),
            "`annals audit purge-reason` purges its reason",
        )),
        _ => Err(Error::invalid(
            format!("position {position} is no audit entry with terms"),
            "give the entry that placed the hold, restriction, label, tag, search, trigger, token, grant, schema or policy, or a read; \
             `annals audit list` shows them",
        )),
    }
}

/// In rising order, and only those that are still there.
pub(super) fn events_with_terms_of(reader: &Reader, placed: &AuditEntry) -> Result<Vec<Position>> {
    let mut events = Vec::new();
    for position in reader.entries_sharing_terms(placed)? {
        let audit = reader.rows().clear_fields(position)?.unwrap_or_default();
        events.extend(reader.terms(audit.terms)?.map(|_| audit.terms));
        // A read's scope has none of its words, and says how far it reached.
        if !matches!(audit.action(), Action::Read | Action::ComplianceRead) {
            events.extend(reader.note(audit.note)?.map(|_| audit.note));
        }
    }
    events.extend(grounds_naming(reader, placed)?);
    events.sort_unstable();
    Ok(events)
}

/// The terms of those purges, logged while a hold or a policy stood, that name it as a ground for withholding.
fn grounds_naming(reader: &Reader, placed: &AuditEntry) -> Result<Vec<Position>> {
    let names = match (&placed.detail.about, placed.about_retention()) {
        (Some(About::Hold(hold)), _) => vec![&hold.name],
        (_, Some(retention_detail::About::Policy(policy))) => policy.rules.iter().map(|rule| &rule.name).collect(),
        _ => return Ok(Vec::new()),
    };
    let ended = match Register::of(placed.audit.action()) {
        Some(Register::Holds) if let Some(matter) = placed.matter()? => reader.closing_of(matter.id)?,
        Some(Register::Holds) => first_about(reader, Action::HoldRelease, placed.position)?,
        Some(Register::Restrictions) => first_about(reader, Action::RestrictLift, placed.position)?,
        _ => reader.policy_versions()?.into_iter().find(|&next| next > placed.position),
    };
    let stood = placed.hold()?.map_or(placed.position, |hold| hold.since.0)..ended.unwrap_or(Position::MAX);
    let mut found = Vec::new();
    for purge in reader.audit_positions_of(Action::Purge)?.into_iter().filter(|purge| stood.contains(purge)) {
        let terms = reader.rows().clear_fields(purge)?.unwrap_or_default().terms;
        let grounds = reader.terms(terms)?.unwrap_or_default().grounds;
        if grounds.iter().any(|ground| names.iter().any(|name| ground.contains(*name))) {
            found.push(terms);
        }
    }
    Ok(found)
}

fn first_about(reader: &Reader, action: Action, subject: Position) -> Result<Option<Position>> {
    Ok(reader.audits_about(action, subject)?.first().map(|(position, _)| *position))
}
