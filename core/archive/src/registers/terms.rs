//! Where are the words that an officer typed, and who still needs them?
//!
//! An entry's `Detail` is never purged. So before one is sealed its words are moved to an event of their own, its
//! terms, and only their fingerprints stay. Reading puts them back. Writers and readers thus see an entry of either
//! format in one shape, and no writer can leave the words in by mistake.

use annals_proto::{
    Account, Action, Detail, Labelling, Position, RetentionDetail, Tagging, Terms, detail::About, payload::Body,
    retention_detail, terms,
};
use annals_select::names::fold;
use annals_vault::Fingerprinter;

use super::{Register, accounts, ends, fingerprints};
use crate::{AuditEntry, Reader, Result};

/// Stands for a ground, or the name of a source, that was purged.
pub(super) const PURGED: &str = "[purged]";

/// Takes an officer's words out of `detail`. An entry that ends something has no terms: its subject has them.
pub(crate) fn take_terms(action: Action, detail: &mut Detail, fingerprinter: &Fingerprinter) -> Option<Terms> {
    use retention_detail::About::{Labelling as Label, Policy, Trigger};
    detail.fingerprints = fingerprints(action, detail, fingerprinter).concat();
    let about = match detail.about.take()? {
        About::Hold(hold) => terms::About::Hold(hold),
        About::Token(token) => terms::About::Token(token),
        About::Wiki(schema) => terms::About::Wiki(schema),
        About::Grant(grant) => terms::About::Grant(grant),
        About::Group(group) => terms::About::Group(group),
        About::Asked(asked) => terms::About::Asked(asked),
        About::Processor(processor) => terms::About::Processor(processor),
        About::ImportStarted(started) => terms::About::ImportStarted(started),
        About::Search(search) => terms::About::Search(search),
        About::Session(_) => return None,
        About::Tagging(tagging) => {
            detail.about = Some(About::Tagging(Tagging { name: String::new(), removed: tagging.removed }));
            terms::About::Tagging(tagging)
        }
        About::Export(mut export) if !export.recipient.is_empty() => {
            let recipient = std::mem::take(&mut export.recipient);
            detail.about = Some(About::Export(export));
            return Some(Terms { recipient, ..Terms::default() });
        }
        About::Account(account) => {
            detail.about = Some(About::Account(Account { inactive: account.inactive, ..Account::default() }));
            terms::About::Account(account)
        }
        About::Retention(retention @ RetentionDetail { about: Some(Policy(_) | Trigger(_) | Label(_)) }) => {
            // The store must know whether a label was put on or taken off.
            if let Some(Label(labelling)) = &retention.about {
                let nameless = Labelling { label: String::new(), removed: labelling.removed };
                detail.about = Some(About::Retention(RetentionDetail { about: Some(Label(nameless)) }));
            }
            terms::About::Retention(retention)
        }
        About::Purge(mut intent) if !intent.withheld.is_empty() => {
            let grounds = intent.withheld.iter_mut().map(|withheld| std::mem::take(&mut withheld.ground)).collect();
            detail.about = Some(About::Purge(intent));
            return Some(Terms { grounds, ..Terms::default() });
        }
        other => {
            detail.about = Some(other);
            return None;
        }
    };
    (!ends(action)).then_some(Terms { about: Some(about), ..Terms::default() })
}

impl AuditEntry {
    /// What an officer typed for it, apart from its reason: the texts of its terms, or of what format 1 has for them.
    pub fn words(&self) -> Vec<&str> {
        let mut words = Vec::new();
        match (&self.detail.about, self.about_retention()) {
            (Some(About::Hold(hold)), _) => {
                words.extend([&hold.name, &hold.query]);
                for matter in hold.matter.iter() {
                    words.extend(
                        matter.custodians.iter().flat_map(|it| [&it.name, &it.query]).chain([&matter.selector]),
                    );
                    words.extend(matter.requester.iter().flat_map(|it| it.also.iter().chain([&it.name])));
                }
                words.extend(hold.selector.iter().flat_map(|selector| selector.words.iter().chain(&selector.sources)));
            }
            (Some(About::Token(token)), _) => words.extend([&token.name, &token.wiki]),
            (Some(About::ImportStarted(started)), _) => words.push(&started.source),
            (Some(About::Processor(processor)), _) => words.extend([&processor.name, &processor.path]),
            (Some(About::Backup(backup)), _) => words.push(&backup.place),
            (Some(About::Recovered(recovered)), _) => words.push(&recovered.place),
            (Some(About::Grant(grant)), _) => words.extend([&grant.name, &grant.claim]),
            (Some(About::Asked(asked)), _) => words.extend(&asked.texts),
            (Some(About::Tagging(tagging)), _) => words.push(&tagging.name),
            (Some(About::Search(search)), _) => words.extend(search.terms.iter().chain([&search.name])),
            (Some(About::Export(export)), _) => words.push(&export.recipient),
            (Some(About::Group(group)), _) => words.push(&group.attributes),
            (Some(About::Account(account)), _) => {
                words.extend(account.addresses.iter().map(|held| &held.address).chain([&account.name]));
                words.extend(account.provisioned.iter().map(|user| &user.attributes));
            }
            (Some(About::Wiki(schema)), _) => {
                words.extend([&schema.name, &schema.title, &schema.description, &schema.focus, &schema.query]);
                words.extend(schema.sources.iter().chain(&schema.ignore));
                for listed in schema.tags.iter().chain(&schema.aliases) {
                    words.extend(listed.phrases.iter().chain([&listed.name]));
                }
            }
            (Some(About::Purge(intent)), _) => words.extend(intent.withheld.iter().map(|withheld| &withheld.ground)),
            (_, Some(retention_detail::About::Policy(policy))) => words.push(&policy.text),
            (_, Some(retention_detail::About::Labelling(labelling))) => words.push(&labelling.label),
            (_, Some(retention_detail::About::Trigger(trigger))) => {
                words.extend(trigger.sources.iter().chain([&trigger.name, &trigger.query]));
            }
            _ => {}
        }
        words.into_iter().map(String::as_str).filter(|text| !["", PURGED].contains(text)).collect()
    }
}

impl Reader {
    /// Those that an audit entry points to. `None` if it has none, or if they were purged.
    pub(crate) fn terms(&self, position: Position) -> Result<Option<Terms>> {
        if position == 0 {
            return Ok(None);
        }
        Ok(match self.events().open(position)? {
            Some(Body::Terms(terms)) => Some(*terms),
            _ => None,
        })
    }

    /// Undoes `take_terms`, and names a token or account that acted. Without its terms, only a purge or an export still says what it is about.
    pub(crate) fn restore_terms(&self, position: Position, detail: &mut Detail) -> Result<()> {
        detail.actor = if detail.actor_token != 0 {
            self.token_actor(detail.actor_token)?
        } else {
            self.named_actor(&detail.actor)?
        };
        if position == 0 {
            return Ok(());
        }
        let Terms { about, grounds, recipient } = self.terms(position)?.unwrap_or_default();
        if let Some(About::Export(export)) = &mut detail.about {
            export.recipient = if recipient.is_empty() { PURGED.into() } else { recipient };
            return Ok(());
        }
        if let Some(About::Purge(intent)) = &mut detail.about {
            let mut grounds = grounds.into_iter();
            for withheld in &mut intent.withheld {
                withheld.ground = grounds.next().unwrap_or_else(|| PURGED.into());
            }
            return Ok(());
        }
        detail.about = about.map(|about| match about {
            terms::About::Hold(hold) => About::Hold(hold),
            terms::About::Token(token) => About::Token(token),
            terms::About::Wiki(schema) => About::Wiki(schema),
            terms::About::Grant(grant) => About::Grant(grant),
            terms::About::Account(account) => About::Account(account),
            terms::About::Group(group) => About::Group(group),
            terms::About::Asked(asked) => About::Asked(asked),
            terms::About::Tagging(tagging) => About::Tagging(tagging),
            terms::About::Search(search) => About::Search(search),
            terms::About::Processor(processor) => About::Processor(processor),
            terms::About::ImportStarted(started) => About::ImportStarted(started),
            terms::About::Retention(retention) => About::Retention(retention),
        });
        Ok(())
    }

    /// A label, tag, matter, trigger, account or group is all its entries. Purging only the one that cancels a trigger would bring that back.
    pub(crate) fn entries_sharing_terms(&self, entry: &AuditEntry) -> Result<Vec<Position>> {
        if matches!(entry.audit.action(), Action::AccountSet | Action::GroupSet) {
            return self.rows().versions_of(accounts::id_of(entry.position, &entry.audit));
        }
        match Register::of(entry.audit.action()).zip(entry.name()) {
            Some((register @ (Register::Labels | Register::Triggers | Register::Tags), name)) => {
                self.ever_placed_as(register, name)
            }
            Some((Register::Holds, _)) if let Some(matter) = entry.matter()? => {
                self.entries_of_matter(matter.id, Action::HoldAdd).map(|later| [vec![matter.id], later].concat())
            }
            _ => Ok(vec![entry.position]),
        }
    }

    /// Why the terms of an entry cannot be purged yet, if they cannot.
    pub(crate) fn why_terms_are_needed(&self, entry: &AuditEntry) -> Result<Option<String>> {
        let last_policy = self.policy_versions()?.pop();
        if last_policy == Some(entry.position) {
            return Ok(Some("that version of the policy is in force".into()));
        }
        let Some((register, name)) = Register::of(entry.audit.action()).zip(entry.name()) else { return Ok(None) };
        if let Some(first) = self.entries_sharing_terms(entry)?.into_iter().find(|&it| self.is_in_format_1(it)) {
            return Ok(Some(format!("entry {first}, of format 1, has the same name for good")));
        }
        let why = match register {
            Register::Labels => {
                let bearers = self.rows_of(&Vec::from_iter(self.labelled(name)?.into_keys()))?;
                bearers.iter().find(|(_, row)| !row.purged).map(|(id, _)| format!("{id} still bears the label"))
            }
            Register::Triggers => {
                let policy = last_policy.map(|position| self.policy_at(position)).transpose()?.flatten();
                let mut rules = policy.iter().flat_map(|policy| &policy.terms.rules);
                rules.any(|rule| rule.trigger == fold(name)).then(|| "a rule in force counts from the trigger".into())
            }
            Register::Holds if let Some(matter) = entry.matter()? => {
                self.open_matter(matter.id)?.map(|_| "the matter is open".into())
            }
            Register::Tags | Register::Searches if self.open_matters_of(entry)?.is_empty() => None,
            Register::Tags => {
                let bearers = self.rows_of(&Vec::from_iter(self.tagged_as(name)?.into_keys()))?;
                bearers
                    .iter()
                    .find(|(_, row)| !row.purged)
                    .map(|(id, _)| format!("{id} still bears the tag, in an open matter"))
            }
            _ if self.in_force_as(register, name)? != Some(entry.position) => None,
            Register::Searches => Some("the search is saved in an open matter".into()),
            Register::Holds => Some("the hold has not been released".into()),
            Register::Restrictions => Some("the restriction has not been lifted".into()),
            Register::Tokens | Register::Secrets => Some("the token has not been revoked".into()),
            Register::Grants => Some("the grant has not been revoked".into()),
            Register::Wikis => Some("the wiki still has that schema".into()),
            Register::Processors => Some("the processor is trusted".into()),
        };
        Ok(why)
    }
}
