//! What have a matter's reviewers decided?
//!
//! A tag is kept as a label is, in a register of its own that no rule, hold or plan reads. Masks and clearances are few,
//! and are read off the matter's trail.

use super::matters::owned_by;
use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{Action, LabelRow, Mask, MessageId, Position, detail::About};
use annals_select::names::fold;

use super::{Matter, Register};
use crate::{Reader, Result};

/// The one tag that means something to Annals: what bears it is withheld.
pub const PRIVILEGED: &str = "privileged";
const ENTRIES_CHECKED_MAX: usize = 200;

/// The unpurged messages that bear one tag, by who gave it.
pub struct TagCount {
    pub tag: String,
    pub by_reviewer: BTreeMap<String, Vec<MessageId>>,
}

/// What is to become of one message's produced copy.
#[derive(Clone, Debug, Default)]
pub struct Reviewed {
    pub masks: Vec<Mask>,
    /// Each with the stretches that it lets go.
    pub clearances: Vec<Mask>,
}

impl Reader {
    /// The messages that bear it now, purged ones too, each with the entry that gave it.
    pub fn tagged(&self, matter: Position, tag: &str) -> Result<BTreeMap<MessageId, Position>> {
        Ok(self.tagged_as(&owned_by(matter, tag))?.into_iter().map(|(id, row)| (id, row.given_in)).collect())
    }

    pub fn bears_tag(&self, matter: &Matter, tag: &str, id: MessageId) -> Result<bool> {
        let row = self.rows().label(&self.fingerprint(Register::Tags, matter.own(tag)), id)?;
        Ok(row.is_some_and(|row| row.removed == 0))
    }

    /// Whether anyone has ever given it, or it is `privileged`.
    pub fn knows_tag(&self, matter: &Matter, tag: &str) -> Result<bool> {
        Ok(fold(tag) == PRIVILEGED || self.in_force_as(Register::Tags, &matter.own(tag))?.is_some())
    }

    /// Each with the id of its matter, in order.
    pub fn tags_on(&self, id: MessageId) -> Result<BTreeSet<(Position, String)>> {
        let mut tags = BTreeSet::new();
        for position in self.rows().tag_entries_of(id)? {
            let Some(entry) = self.audit_entry(position)? else { continue };
            let (Some(name), Some(tag), [matter]) = (entry.name(), entry.bare_name(), &entry.detail.matters[..]) else {
                continue;
            };
            let row = self.rows().label(&self.fingerprint(Register::Tags, name), id)?;
            tags.extend(row.filter(|row| row.given_in == position).map(|_| (*matter, tag.into())));
        }
        Ok(tags)
    }

    /// Of the tags that any of `members` bears, in the order of their names.
    pub fn tag_counts(&self, matter: &Matter, members: &BTreeSet<MessageId>) -> Result<Vec<TagCount>> {
        let mut counts = Vec::new();
        for name in self.rows().tags_of_matter(matter.id)? {
            let mut givers = BTreeMap::<Vec<u8>, (Position, Vec<MessageId>)>::new();
            for (id, row) in self.rows().ever_labelled(&name)? {
                if row.removed == 0 && members.contains(&id) {
                    givers.entry(row.given_by).or_insert((row.given_in, Vec::new())).1.push(id);
                }
            }
            let (mut tag, mut by_reviewer) = (None, BTreeMap::<_, Vec<_>>::new());
            for (position, ids) in givers.into_values() {
                let Some(entry) = self.audit_entry(position)? else { continue };
                tag = tag.or(entry.bare_name().map(str::to_owned));
                by_reviewer.entry(entry.detail.actor).or_default().extend(ids);
            }
            counts.extend(tag.map(|tag| TagCount { tag, by_reviewer }));
        }
        counts.sort_by(|one, other| one.tag.cmp(&other.tag));
        Ok(counts)
    }

    /// Each message that has a mask or a clearance in the matter.
    pub fn reviewed(&self, matter: Position) -> Result<BTreeMap<MessageId, Reviewed>> {
        let mut positions = Vec::new();
        for action in [Action::ReviewMask, Action::ReviewClear, Action::ReviewUndo] {
            positions.extend(self.entries_of_matter(matter, action)?);
        }
        positions.sort_unstable();
        let mut reviewed = BTreeMap::<_, Reviewed>::new();
        for position in positions {
            let Some(entry) = self.audit_entry(position)? else { continue };
            let Some(About::Masking(masking)) = entry.detail.about else {
                entry.audit.targets.iter().for_each(|&id| drop(reviewed.remove(&MessageId(id))));
                continue;
            };
            for copy in masking.copies {
                let Reviewed { masks, clearances } = reviewed.entry(MessageId(copy.message)).or_default();
                let list = if entry.audit.action() == Action::ReviewMask { masks } else { clearances };
                list.push(Mask { entry: position, stretches: copy.stretches });
            }
        }
        Ok(reviewed)
    }

    /// Whether every event from `position` on is of a read, a tag, a mask or a clearance, so that no message, name or
    /// label has changed. It looks at few entries, and says no if there are more.
    pub fn is_only_reviewed_since(&self, position: Position) -> Result<bool> {
        use Action::{ComplianceRead, Read, ReviewClear, ReviewMask, Tag};
        let mut end = position;
        for entry in self.rows().audit_positions(position, ENTRIES_CHECKED_MAX)? {
            let audit = self.rows().clear_fields(entry)?.unwrap_or_default();
            end += 1 + u64::from(audit.terms != 0) + u64::from(audit.note != 0);
            if end != entry + 1 || !matches!(audit.action(), Read | ComplianceRead | Tag | ReviewMask | ReviewClear) {
                return Ok(false);
            }
        }
        Ok(end == self.bookmark().position)
    }

    /// The terms of the tags' entries that have no message left once `purged`, in rising order, are gone.
    pub(crate) fn tag_terms_left_without(&self, purged: &[u64]) -> Result<Vec<Position>> {
        let (mut entries, mut terms) = (BTreeSet::new(), Vec::new());
        if self.last_entry_of(Action::Tag)? != 0 {
            for &id in purged {
                entries.extend(self.rows().tag_entries_of(MessageId(id))?);
            }
        }
        'entries: for position in entries {
            let audit = self.rows().clear_fields(position)?.unwrap_or_default();
            for &id in audit.targets.iter().rev().filter(|id| purged.binary_search(id).is_err()) {
                if self.row(MessageId(id))?.is_some_and(|row| !row.purged) {
                    continue 'entries;
                }
            }
            terms.extend(self.terms(audit.terms)?.map(|_| audit.terms));
        }
        Ok(terms)
    }

    pub(super) fn tagged_as(&self, name: &str) -> Result<BTreeMap<MessageId, LabelRow>> {
        let rows = self.rows().ever_labelled(&self.fingerprint(Register::Tags, name))?.into_iter();
        Ok(rows.filter(|(_, row)| row.removed == 0).collect())
    }
}
