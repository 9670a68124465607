//! Which matters are there?
//!
//! A matter is a hold with custodians, so it guards as any hold does, and closing it is a release. Widening it places
//! the hold again under the same name. Its id is the entry that opened it, and an entry that gives that id stands in
//! its trail.

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{Action, BatesRange, MatterTerms, MessageId, Position, SavedSearch, detail::About};
use annals_select::Predicate;

use super::{Hold, Register, stored_query};
use crate::{Access, AuditEntry, Error, Reader, Result};

const ROWS_ASKED_MAX: usize = 100;

#[derive(Clone, Debug)]
pub struct Matter {
    pub id: Position,
    /// As it was last placed. It has the matter's name.
    pub hold: Hold,
    pub terms: MatterTerms,
}

impl Matter {
    /// What is reviewed and produced. A custodian's message whose unread parts may hold the words needs someone to look
    /// at it. With no custodian, that would be everyone's.
    pub fn members(&self) -> Predicate {
        let Hold { predicate, keeps_unsearchable, .. } = &self.hold;
        let unsure = (*keeps_unsearchable && !self.terms.custodians.is_empty() && predicate.has_words())
            .then(|| predicate.unsearchable_within());
        Predicate::any([predicate.clone()].into_iter().chain(unsure))
    }

    /// What a custodian's message must meet too.
    pub fn selector(&self) -> Result<Predicate> {
        stored_query(&self.terms.selector, self.hold.position)
    }

    /// Each with which messages are theirs.
    pub fn custodians(&self) -> Result<Vec<(&str, Predicate)>> {
        let each = self.terms.custodians.iter();
        each.map(|it| Ok((it.name.as_str(), stored_query(&it.query, self.hold.position)?))).collect()
    }

    /// What its reviewers may read, among its members.
    pub fn access(&self) -> Access {
        Access { scope: None, hidden: self.terms.reads_hidden }
    }

    /// The name under which one of its tags or searches is registered.
    pub(crate) fn own(&self, name: &str) -> String {
        owned_by(self.id, name)
    }
}

pub(super) fn owned_by(matter: Position, name: &str) -> String {
    format!("{matter}/{name}")
}

/// Undoes `Matter::own`.
pub(super) fn bare(name: &str) -> &str {
    name.split_once('/').map_or(name, |(_, bare)| bare)
}

impl AuditEntry {
    /// The matter that it opened or widened, unless its terms were purged.
    pub fn matter(&self) -> Result<Option<Matter>> {
        let Some(About::Hold(placed)) = &self.detail.about else { return Ok(None) };
        Ok(placed.matter.clone().zip(self.hold()?).map(|(terms, hold)| Matter { id: hold.since.0, hold, terms }))
    }

    /// As `name`, but a tag or a search goes without its matter's id.
    pub fn bare_name(&self) -> Option<&str> {
        let is_owned = matches!(self.detail.about, Some(About::Tagging(_) | About::Search(_)));
        self.name().map(|name| if is_owned { bare(name) } else { name })
    }
}

impl Reader {
    /// Open or closed.
    pub fn matter_named(&self, name: &str) -> Result<Option<Matter>> {
        self.ever_placed_as(Register::Holds, name)?.pop().map_or(Ok(None), |last| self.matter_placed_at(last))
    }

    /// As `matter_named`, for an asker who may know of those that `access` reviews or, with `hidden` and no scope, all.
    pub fn known_matter(&self, name: &str, access: &Access) -> Result<Matter> {
        let is_known = |matter: &Matter| match &access.scope {
            None => access.hidden,
            Some(scope) => scope.matters.iter().any(|it| it.id == matter.id),
        };
        let unknown = || Error::invalid(format!("there is no matter named {name}"), "`annals matter list` shows them");
        self.matter_named(name.trim())?.filter(is_known).ok_or_else(unknown)
    }

    /// Open or closed, as it was last placed. `None` if its terms were purged.
    pub fn matter(&self, id: Position) -> Result<Option<Matter>> {
        self.matter_placed_at(self.entries_of_matter(id, Action::HoldAdd)?.pop().unwrap_or(id))
    }

    pub fn open_matter(&self, id: Position) -> Result<Option<Matter>> {
        if self.closing_of(id)?.is_some() { Ok(None) } else { self.matter(id) }
    }

    /// Agents' memos are held with the rest, and are in no review.
    pub fn drop_memos(&self, ids: &mut Vec<MessageId>) -> Result<()> {
        // A few are quicker asked one by one than all memos are listed.
        let memos: BTreeSet<_> = match ids.len() {
            ..=ROWS_ASKED_MAX => {
                self.rows_of(ids)?.into_iter().filter(|(_, row)| row.is_memo()).map(|(id, _)| id).collect()
            }
            _ => self.rows().memos()?.into_iter().collect(),
        };
        ids.retain(|id| !memos.contains(id));
        Ok(())
    }

    pub fn check_open(&self, matter: &Matter) -> Result<()> {
        let problem = |_| format!("the matter {} is closed", matter.hold.name);
        let help = "its tags and its trail can still be read; open another matter to go on";
        self.closing_of(matter.id)?.map(problem).map_or(Ok(()), |problem| Err(Error::invalid(problem, help)))
    }

    /// The entry that closed it.
    pub fn closing_of(&self, matter: Position) -> Result<Option<Position>> {
        Ok(self.entries_of_matter(matter, Action::HoldRelease)?.pop())
    }

    /// Open and closed, oldest first.
    pub fn matters(&self) -> Result<Vec<Matter>> {
        let mut matters = BTreeMap::new();
        for entry in self.audit_entries_of(Action::HoldAdd)? {
            matters.extend(entry.matter()?.map(|matter| (matter.id, matter)));
        }
        Ok(matters.into_values().collect())
    }

    /// Those of one action in its trail, oldest first, without the entry that opened it.
    pub fn entries_of_matter(&self, matter: Position, action: Action) -> Result<Vec<Position>> {
        self.rows().entries_of_matter(matter, Some(action))
    }

    /// Its part of the audit trail, oldest first.
    pub fn trail_of_matter(&self, matter: Position) -> Result<Vec<Position>> {
        let mut positions = [vec![matter], self.rows().entries_of_matter(matter, None)?].concat();
        positions.sort_unstable();
        Ok(positions)
    }

    /// The next `count` numbers under a prefix, from `start` if that is given. They are taken once an export's entry
    /// gives them, so the writer must be held from this reader to that entry.
    pub fn free_bates_range(
        &self,
        matter: &Matter,
        prefix: &str,
        start: Option<u64>,
        count: u64,
    ) -> Result<BatesRange> {
        let prefix = self.events().fingerprinter.of(*b"B\0", prefix.to_lowercase().as_bytes()).to_vec();
        let mut next = 1;
        for position in self.entries_of_matter(matter.id, Action::Export)? {
            if let Some(About::Export(export)) = self.audit_entry(position)?.and_then(|entry| entry.detail.about) {
                next = export.bates.filter(|range| range.prefix == prefix).map_or(next, |range| range.end.max(next));
            }
        }
        match start.unwrap_or(next) {
            first if first >= next => Ok(BatesRange { prefix, first, end: first.saturating_add(count) }),
            _ => Err(Error::invalid(
                format!("the matter has used the numbers before {next} under this prefix"),
                "start there or later, or choose another prefix",
            )),
        }
    }

    /// Oldest first, each under its bare name.
    pub fn saved_searches(&self, matter: &Matter) -> Result<Vec<SavedSearch>> {
        let mut searches = Vec::new();
        for position in self.entries_of_matter(matter.id, Action::SearchSave)? {
            if let Some(About::Search(search)) = self.audit_entry(position)?.and_then(|entry| entry.detail.about)
                && self.in_force_as(Register::Searches, &search.name)? == Some(position)
            {
                searches.push(SavedSearch { name: bare(&search.name).into(), terms: search.terms });
            }
        }
        Ok(searches)
    }

    pub(super) fn open_matters_of(&self, entry: &AuditEntry) -> Result<Vec<Matter>> {
        entry.detail.matters.iter().filter_map(|&id| self.open_matter(id).transpose()).collect()
    }

    fn matter_placed_at(&self, position: Position) -> Result<Option<Matter>> {
        self.audit_entry(position)?.map_or(Ok(None), |entry| entry.matter())
    }
}
