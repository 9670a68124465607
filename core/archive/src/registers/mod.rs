//! What is in force? Holds, matters, tags, restrictions, tokens, grants, labels, triggers, policies, wiki schemas, processors and imports.
//!
//! A register is a table of the store, from the fingerprint of a name to the position of the audit entry that placed
//! it. So finding a token, or checking that a hold's name is free, is one lookup, and only the entries that are asked
//! for are opened. The names and terms themselves are in the vault: see `terms`.
//!
//! `hold add acme` logs its terms at 40 and its entry at 41, and the store notes `Holds, fingerprint("acme") -> 41`.
//! The release carries the same fingerprint, and deletes that row. Event 40 can then be purged, and no table changes.

mod accounts;
mod holds;
mod imports;
mod labels;
mod matters;
mod review;
mod terms;
mod tokens;

pub use accounts::{Claim, Listed, account_actor, lasting_name};
use annals_disk::Fault;
use annals_proto::{
    Action, Detail, Micros, Policy, Position, Processor, Trigger, WikiSchema, detail::About, retention_detail,
};
use annals_select::names::fold;
use annals_vault::{Fingerprint, Fingerprinter};
pub use holds::{Hold, stored_query};
pub use imports::Import;
pub(crate) use labels::removes_label;
pub use matters::Matter;
pub use review::{PRIVILEGED, Reviewed, TagCount};
pub(crate) use terms::take_terms;
pub use tokens::TOKEN_ACTOR_PREFIX;

use crate::{AuditEntry, Reader, Result};

/// Each has names of its own. The letters go into fingerprints that are logged, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Register {
    Holds = b'h',
    Restrictions = b'r',
    Tokens = b't',
    /// Tokens again, by the hash of their secret.
    Secrets = b's',
    /// A label or a trigger takes many entries. The last stands for its name.
    Labels = b'l',
    Triggers = b'g',
    Wikis = b'w',
    Processors = b'p',
    Grants = b'G',
    /// As labels. Their names, and those of saved searches, begin with their matter's id.
    Tags = b'T',
    Searches = b'S',
}

impl Register {
    /// The one that entries of this action change.
    pub fn of(action: Action) -> Option<Self> {
        Some(match action {
            Action::HoldAdd | Action::HoldRelease => Self::Holds,
            Action::Restrict | Action::RestrictLift => Self::Restrictions,
            Action::TokenCreate | Action::TokenRevoke => Self::Tokens,
            Action::Label => Self::Labels,
            Action::Tag => Self::Tags,
            Action::SearchSave | Action::SearchRemove => Self::Searches,
            Action::Trigger => Self::Triggers,
            Action::WikiSet | Action::WikiRemove => Self::Wikis,
            Action::ProcessorTrust | Action::ProcessorRemove => Self::Processors,
            Action::GrantAdd | Action::GrantRevoke => Self::Grants,
            _ => return None,
        })
    }

    fn fingerprint(self, fingerprinter: &Fingerprinter, name: impl AsRef<[u8]>) -> Fingerprint {
        let kind = [b'R', self as u8];
        match self {
            // Format 1 folded less, and its labels must still be found.
            Self::Labels | Self::Triggers | Self::Grants | Self::Tags | Self::Searches => {
                fingerprinter.of(kind, fold(&String::from_utf8_lossy(name.as_ref())).as_bytes())
            }
            _ => fingerprinter.of(kind, name.as_ref()),
        }
    }
}

/// Whether the action takes something out of its register.
pub(crate) fn ends(action: Action) -> bool {
    use Action::{GrantRevoke, HoldRelease, ProcessorRemove, RestrictLift, SearchRemove, TokenRevoke, WikiRemove};
    matches!(
        action,
        GrantRevoke | HoldRelease | RestrictLift | TokenRevoke | WikiRemove | ProcessorRemove | SearchRemove
    )
}

/// Of the name that an entry places or ends, and then of a token's secret. Format 1 gives the name itself.
pub(crate) fn fingerprints(action: Action, detail: &Detail, fingerprinter: &Fingerprinter) -> Vec<Fingerprint> {
    if !detail.fingerprints.is_empty() {
        return detail.fingerprints.as_chunks().0.into();
    }
    let Some((register, name)) = Register::of(action).zip(name_in(detail)) else {
        return detail.about.iter().flat_map(accounts::claims).map(|claim| claim.fingerprint(fingerprinter)).collect();
    };
    let mut fingerprints = vec![register.fingerprint(fingerprinter, name)];
    if let Some(About::Token(token)) = &detail.about {
        fingerprints.push(Register::Secrets.fingerprint(fingerprinter, &token.hash));
    }
    fingerprints
}

fn name_in(detail: &Detail) -> Option<&str> {
    Some(match (detail.about.as_ref()?, about_retention(detail)) {
        (About::Hold(hold), _) => &hold.name,
        (About::Token(token), _) => &token.name,
        (About::Grant(grant), _) => &grant.name,
        (About::Tagging(tagging), _) => &tagging.name,
        (About::Search(search), _) => &search.name,
        (About::Wiki(schema), _) => &schema.name,
        (About::Processor(processor), _) => &processor.name,
        (_, Some(retention_detail::About::Labelling(labelling))) => &labelling.label,
        (_, Some(retention_detail::About::Trigger(trigger))) => &trigger.name,
        _ => return None,
    })
}

fn about_retention(detail: &Detail) -> Option<&retention_detail::About> {
    match &detail.about {
        Some(About::Retention(retention)) => retention.about.as_ref(),
        _ => None,
    }
}

fn with_names_folded(mut policy: Policy) -> Policy {
    for rule in &mut policy.rules {
        rule.labels.iter_mut().chain([&mut rule.trigger]).for_each(|name| *name = fold(name));
    }
    policy
}

fn terms_are_gone(position: Position) -> crate::Error {
    Fault::at(position, "the entry is in force, and the key of its terms is gone").into()
}

/// Something that an audit entry placed.
#[derive(Clone, Debug)]
pub struct Registered<T> {
    /// Of that entry.
    pub position: Position,
    pub at: Micros,
    pub actor: String,
    pub terms: T,
}

impl AuditEntry {
    /// What an entry about policies, labels, triggers or plans says.
    pub fn about_retention(&self) -> Option<&retention_detail::About> {
        about_retention(&self.detail)
    }

    /// The name of what it places, unless that was purged.
    pub fn name(&self) -> Option<&str> {
        name_in(&self.detail)
    }

    fn registered<T>(self, terms: impl FnOnce(About) -> Option<T>) -> Option<Registered<T>> {
        let Self { position, at, detail, .. } = self;
        Some(Registered { position, at, actor: detail.actor, terms: terms(detail.about?)? })
    }
}

impl Reader {
    /// The position of the entry that is in force under this name. Nothing is opened.
    pub fn in_force_as(&self, register: Register, name: &str) -> Result<Option<Position>> {
        self.rows().in_force_as(register, &self.fingerprint(register, name))
    }

    /// The entries that placed something under this name, oldest first. They are known even if their terms were purged.
    pub fn ever_placed_as(&self, register: Register, name: &str) -> Result<Vec<Position>> {
        self.rows().ever_placed_as(&self.fingerprint(register, name))
    }

    /// Nothing is opened.
    pub fn count_in_force(&self, register: Register) -> Result<usize> {
        Ok(self.rows().in_force(register)?.len())
    }

    /// Oldest first.
    pub fn wiki_schemas(&self) -> Result<Vec<Registered<WikiSchema>>> {
        let schema = |about| if let About::Wiki(schema) = about { Some(schema) } else { None };
        Ok(self.entries_in_force(Register::Wikis)?.into_iter().filter_map(|entry| entry.registered(schema)).collect())
    }

    /// Those that are trusted, oldest first.
    pub fn processors(&self) -> Result<Vec<Registered<Processor>>> {
        let processor = |about| if let About::Processor(processor) = about { Some(processor) } else { None };
        let entries = self.entries_in_force(Register::Processors)?;
        Ok(entries.into_iter().filter_map(|entry| entry.registered(processor)).collect())
    }

    /// Oldest first, without those whose terms were purged. A later one overrules an earlier only where both apply.
    pub fn triggers(&self) -> Result<Vec<Registered<Trigger>>> {
        let trigger = |about| match about {
            About::Retention(it) => match it.about? {
                retention_detail::About::Trigger(trigger) => Some(Trigger { name: fold(&trigger.name), ..trigger }),
                _ => None,
            },
            _ => None,
        };
        Ok(self.audit_entries_of(Action::Trigger)?.into_iter().filter_map(|entry| entry.registered(trigger)).collect())
    }

    /// The position of each version of the policy, oldest first. The last is in force.
    pub fn policy_versions(&self) -> Result<Vec<Position>> {
        self.rows().audit_positions_of(Action::PolicySet)
    }

    /// The version at `position`. `None` if its terms were purged.
    pub fn policy_at(&self, position: Position) -> Result<Option<Registered<Policy>>> {
        let policy = |about| match about {
            About::Retention(it) => match it.about? {
                retention_detail::About::Policy(policy) => Some(with_names_folded(policy)),
                _ => None,
            },
            _ => None,
        };
        let found = self.audit_entry(position)?.and_then(|entry| entry.registered(policy));
        if found.is_none() && self.rows().refreshed()?.last_entry_of(Action::PolicySet)? == position {
            return Err(terms_are_gone(position));
        }
        Ok(found)
    }

    /// With their terms, oldest first.
    pub(crate) fn entries_in_force(&self, register: Register) -> Result<Vec<AuditEntry>> {
        let placed = self.rows().in_force(register)?.into_iter();
        placed.filter_map(|(position, name)| self.open_in_force(register, &name, position).transpose()).collect()
    }

    pub(crate) fn entry_in_force_as(&self, register: Register, name: impl AsRef<[u8]>) -> Result<Option<AuditEntry>> {
        let name = self.fingerprint(register, name);
        let Some(position) = self.rows().in_force_as(register, &name)? else { return Ok(None) };
        self.open_in_force(register, &name, position)
    }

    /// `None` if it has ended and been purged since this reader was opened. A hold must never lapse for want of a key.
    fn open_in_force(&self, register: Register, name: &Fingerprint, position: Position) -> Result<Option<AuditEntry>> {
        let entry = self.audit_entry(position)?.filter(|entry| entry.detail.about.is_some());
        if entry.is_none() && self.rows().refreshed()?.in_force_as(register, name)? == Some(position) {
            return Err(terms_are_gone(position));
        }
        Ok(entry)
    }

    fn fingerprint(&self, register: Register, name: impl AsRef<[u8]>) -> Fingerprint {
        register.fingerprint(&self.events().fingerprinter, name)
    }
}
