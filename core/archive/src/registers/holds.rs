//! Which holds and restrictions stand, and what did those that have ended cover?
//!
//! A release lists the messages that its hold covered, so nothing needs the hold's terms afterwards. Format 1 did not,
//! and there the released hold's own selector goes on saying it.

use annals_proto::{Action, MessageId, Micros, Position, detail::About};
use annals_select::Predicate;

use super::Register;
use crate::{AuditEntry, Reader, Result};

#[derive(Clone, Debug)]
pub struct Hold {
    /// Of the entry that placed it.
    pub position: Position,
    pub name: String,
    pub predicate: Predicate,
    /// Whether it keeps a message whose unread parts may hold its words. No restriction does.
    pub keeps_unsearchable: bool,
    pub at: Micros,
    pub actor: String,
    pub note: Position,
    /// Since when it has stood. A matter that is widened is placed again, and this stays.
    pub since: (Position, Micros),
}

impl AuditEntry {
    /// The hold or the restriction that it placed, unless its terms were purged.
    pub fn hold(&self) -> Result<Option<Hold>> {
        let Some(About::Hold(hold)) = &self.detail.about else { return Ok(None) };
        let predicate = match &hold.selector {
            // A hold by words keeps their inflections too.
            Some(selector) if self.audit.action() == Action::HoldAdd => Predicate::from(selector).inflected(),
            Some(selector) => selector.into(),
            None if hold.query.is_empty() => return Ok(None),
            None => stored_query(&hold.query, self.position)?,
        };
        let (name, actor) = (hold.name.clone(), self.detail.actor.clone());
        let keeps_unsearchable = self.audit.action() == Action::HoldAdd && !hold.skips_unsearchable;
        Ok(Some(Hold {
            position: self.position,
            name,
            predicate,
            keeps_unsearchable,
            at: self.at,
            actor,
            note: self.audit.note,
            since: hold
                .matter
                .as_ref()
                .filter(|it| it.opened != 0)
                .map_or((self.position, self.at), |it| (it.opened, it.opened_at)),
        }))
    }
}

/// What the entry at `position` selects.
pub fn stored_query(query: &str, position: Position) -> Result<Predicate> {
    let damaged = |error| annals_disk::Fault::at(position, format!("its query cannot be read: {error}")).into();
    Predicate::parse_stored(query).map_err(damaged)
}

impl Reader {
    /// The holds that have not been released, oldest first.
    pub fn holds(&self) -> Result<Vec<Hold>> {
        self.holds_in(Register::Holds)
    }

    /// The restrictions that have not been lifted, oldest first.
    pub fn restrictions(&self) -> Result<Vec<Hold>> {
        self.holds_in(Register::Restrictions)
    }

    /// The hold, or in that register the restriction, that is in force under this name. No other is opened.
    pub fn hold_named(&self, register: Register, name: &str) -> Result<Option<Hold>> {
        self.entry_in_force_as(register, name)?.map_or(Ok(None), |entry| entry.hold())
    }

    /// Each message that a released hold or a lifted restriction covered, with the last entry that says so.
    pub fn released(&self) -> Result<Vec<(MessageId, Position)>> {
        self.rows().released()
    }

    /// The holds and restrictions that `released` knows nothing of, each with the entry that ended it.
    pub fn released_in_format_1(&self) -> Result<Vec<(Hold, AuditEntry)>> {
        let mut endings = self.audit_positions_of(Action::HoldRelease)?;
        endings.extend(self.audit_positions_of(Action::RestrictLift)?);
        let mut released = Vec::new();
        for position in endings.into_iter().filter(|&position| self.is_in_format_1(position)) {
            let Some(ending) = self.audit_entry(position)? else { continue };
            let Some(placing) = self.audit_entry(ending.audit.subject)? else { continue };
            released.extend(placing.hold()?.map(|hold| (hold, ending)));
        }
        Ok(released)
    }

    fn holds_in(&self, register: Register) -> Result<Vec<Hold>> {
        self.entries_in_force(register)?.iter().filter_map(|entry| entry.hold().transpose()).collect()
    }
}
