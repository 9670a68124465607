//! Reading the audit trail.

use std::ops::Range;

use annals_access::ActorName;
use annals_archive::{Access, AuditEntry, Reader, Register, lasting_name};
use annals_proto::{Action, Cause, Micros, Position, detail::About};
use annals_retention::aside;
use annals_vault::hex;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Actor, Context, Failure, Operation, Result, Right, selection::period, timestamp};

pub const LATEST_ENTRIES: usize = 50;
const PAGE_ENTRIES: usize = 200;

/// One page, oldest first. An empty page is the last.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListAudit {
    pub from: Position,
    pub filter: AuditFilter,
}

/// An entry must meet every field that is set, and any one value of a list.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditFilter {
    pub actions: Vec<Action>,
    /// Names, or ids as the log gives them.
    pub actors: Vec<String>,
    /// Ids of messages, people or conversations.
    pub targets: Vec<String>,
    /// A day in UTC or a time. Both ends are included.
    pub since: Option<String>,
    pub until: Option<String>,
    /// The name of a matter, in whose trail it stands.
    pub matter: Option<String>,
}

impl AuditFilter {
    fn matter_in(&self, reader: &Reader) -> Result<Option<Position>> {
        let matter = self.matter.as_deref().map(|name| reader.known_matter(name, &Access::EVERYTHING));
        Ok(matter.transpose()?.map(|matter| matter.id))
    }

    pub(crate) fn matcher(&self, reader: &Reader) -> Result<impl Fn(&AuditEntry) -> bool + use<'_>> {
        let matter = self.matter_in(reader)?;
        let since = self.since.as_deref().map(period).transpose()?.map_or(Micros::MIN, |(start, _)| start);
        let until = self.until.as_deref().map(period).transpose()?.map_or(Micros::MAX, |(_, end)| end);
        let ids = self.targets.iter().map(|id| {
            let read = id.split_at_checked(1).filter(|(kind, _)| "mpcda".contains(kind));
            let read = read.and_then(|(kind, number)| kind.chars().next().zip(number.parse::<u64>().ok()));
            read.ok_or_else(|| Failure::usage(format!("{id} is not an id"), "ids look like m4821, p12 or c7"))
        });
        let ids = ids.collect::<Result<Vec<_>>>()?;
        Ok(move |AuditEntry { position, at, audit, detail }: &AuditEntry| {
            let is_actor = |actor: &String| is_called(&detail.actor, actor) || *actor == hex(&audit.actor);
            let is_target =
                |(kind, id): &(char, u64)| *kind == target_kind(audit.action()) && audit.targets.contains(id);
            (since..until).contains(at)
                && matter.is_none_or(|matter| *position == matter || detail.matters.contains(&matter))
                && (self.actions.is_empty() || self.actions.contains(&audit.action()))
                && (self.actors.is_empty() || self.actors.iter().any(is_actor))
                && (ids.is_empty() || ids.iter().any(is_target))
        })
    }
}

/// A token or an account is found by its bare name too.
fn is_called(actor: &str, name: &str) -> bool {
    [actor, &lasting_name(actor), ActorName::of(actor).name].map(str::to_lowercase).contains(&name.to_lowercase())
}

/// Shows `visit` each entry at these positions, oldest first, until it answers false.
pub(crate) fn each_entry(
    reader: &Reader,
    mut positions: Range<Position>,
    mut visit: impl FnMut(AuditEntry) -> Result<bool>,
) -> Result<()> {
    loop {
        let page = reader.audit_trail(positions.start, PAGE_ENTRIES)?;
        let Some(last) = page.last() else { return Ok(()) };
        positions.start = last.position + 1;
        for entry in page {
            if entry.position >= positions.end || !visit(entry)? {
                return Ok(());
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct ShownEntry {
    pub position: Position,
    pub at: Option<Timestamp>,
    pub action: Action,
    pub actor: String,
    /// The actor as the log gives it in the clear.
    pub actor_id: String,
    /// `None` if none was given, or if it was purged.
    pub reason: Option<String>,
    /// What was selected or imported, in words.
    pub scope: Option<String>,
    /// Of the hold, tag, search, token, grant, account, group, wiki or source. `None` once its terms are purged.
    pub name: Option<String>,
    /// The tag was taken off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
    /// What a reader typed, for those who govern, until it is purged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub asked: Vec<String>,
    /// Ids of what was acted on.
    pub targets: Vec<String>,
    pub cause: Option<Cause>,
    /// The entry that this one completes, releases or undoes.
    pub subject: Option<Position>,
    pub rules_hash: Option<String>,
}

fn target_kind(action: Action) -> char {
    match action {
        Action::SetVisibility | Action::Migrate => 'c',
        Action::Erase | Action::PeopleLink | Action::PeopleUnlink => 'p',
        Action::DerivedApprove | Action::DerivedWithdraw => 'd',
        Action::GroupJoin | Action::GroupLeave => 'a',
        _ => 'm',
    }
}

fn approves_erasure(detail: &annals_proto::RetentionDetail) -> bool {
    matches!(&detail.about, Some(annals_proto::retention_detail::About::Approval(it)) if it.plan.starts_with("erase"))
}

fn name(reader: &Reader, entry: &AuditEntry) -> Result<Option<String>> {
    Ok(match &entry.detail.about {
        Some(About::Hold(_) | About::Wiki(_) | About::Token(_) | About::Grant(_)) => entry.name().map(str::to_owned),
        Some(About::Account(account)) => Some(account.name.clone()),
        Some(About::Tagging(_) | About::Search(_)) => entry.bare_name().map(str::to_owned),
        Some(About::Group(group)) => Some(group.name.clone()),
        Some(About::Processor(it)) => Some(format!("{} sha256:{}", it.name, hex(&it.hash))),
        Some(About::ImportStarted(import)) => Some(import.source.clone()),
        // An entry that ends something does not repeat its name.
        None if entry.audit.subject != 0 && Register::of(entry.audit.action()).is_some() => {
            reader.audit_entry(entry.audit.subject)?.and_then(|placed| placed.bare_name().map(str::to_owned))
        }
        _ => None,
    })
}

pub(crate) fn shown(reader: &Reader, entry: AuditEntry) -> Result<ShownEntry> {
    let name = name(reader, &entry)?;
    let AuditEntry { position, at, audit, detail } = entry;
    let (action, note) = (audit.action(), reader.note(audit.note)?.unwrap_or_default());
    let unless_empty = |text: String| Some(text).filter(|text| !text.is_empty());
    let is_of_erasure = matches!(&detail.about, Some(About::Retention(it)) if approves_erasure(it));
    let prefix = if is_of_erasure { 'p' } else { target_kind(action) };
    Ok(ShownEntry {
        position,
        removed: matches!(&detail.about, Some(About::Tagging(tagging)) if tagging.removed),
        at: timestamp(at),
        action,
        actor: detail.actor,
        actor_id: hex(&audit.actor),
        reason: unless_empty(note.reason),
        scope: unless_empty(note.scope),
        name,
        asked: Vec::new(),
        targets: audit.targets.iter().map(|id| format!("{prefix}{id}")).collect(),
        cause: matches!(action, Action::Forget | Action::Restore | Action::Purge | Action::Redact)
            .then(|| audit.cause()),
        subject: Some(audit.subject).filter(|&subject| subject != 0),
        rules_hash: unless_empty(hex(&audit.rules_hash)),
    })
}

fn shown_to(actor: &Actor, reader: &Reader, entry: AuditEntry) -> Result<ShownEntry> {
    let asked = match &entry.detail.about {
        Some(About::Asked(asked)) if actor.may(Right::Govern) => asked.texts.clone(),
        _ => Vec::new(),
    };
    Ok(ShownEntry { asked, ..shown(reader, entry)? })
}

impl Operation for ListAudit {
    const NAME: &'static str = "list_audit";
    const RIGHT: Right = Right::Audit;
    type Output = Vec<ShownEntry>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let reader = context.archive().reader()?;
        let (matches, mut page) = (self.filter.matcher(&reader)?, Vec::new());
        each_entry(&reader, self.from..Position::MAX, |entry| {
            if matches(&entry) {
                page.push(shown_to(context.actor, &reader, entry)?);
            }
            Ok(page.len() < PAGE_ENTRIES)
        })?;
        Ok(page)
    }
}

/// Up to 50 entries, newest first.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListLatestAudit {
    pub before: Option<Position>,
    pub filter: AuditFilter,
}

impl Operation for ListLatestAudit {
    const NAME: &'static str = "list_latest_audit";
    const RIGHT: Right = Right::Audit;
    type Output = Vec<ShownEntry>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let reader = context.archive().reader()?;
        let (matches, mut page) = (self.filter.matcher(&reader)?, Vec::new());
        let mut positions = match self.filter.actions[..] {
            _ if let Some(matter) = self.filter.matter_in(&reader)? => reader.trail_of_matter(matter)?,
            [only] => reader.audit_positions_of(only)?,
            _ => reader.audit_positions()?,
        };
        positions.retain(|&position| self.before.is_none_or(|before| position < before));
        while let Some(position) = positions.pop().filter(|_| page.len() < LATEST_ENTRIES) {
            page.extend(
                reader
                    .audit_entry(position)?
                    .filter(&matches)
                    .map(|entry| shown_to(context.actor, &reader, entry))
                    .transpose()?,
            );
        }
        Ok(page)
    }
}

/// Purges the reason and scope of an entry. The entry stays, and this is audited in turn.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PurgeReason {
    pub entry: Position,
    pub reason: String,
}

#[derive(Serialize, Deserialize)]
pub struct Logged {
    /// Of the audit entry.
    pub position: Position,
}

impl Operation for PurgeReason {
    const NAME: &'static str = "purge_reason";
    const RIGHT: Right = Right::Govern;
    const PURGES: bool = true;
    type Output = Logged;

    fn run(self, context: &Context<'_>) -> Result<Logged> {
        let act = context.actor.act(&self.reason, &format!("the reason of entry {}", self.entry))?;
        Ok(Logged { position: context.purging_once(|| Ok(context.archive().purge_reason(&act, self.entry)?))? })
    }
}

/// Purges the name and terms that an entry placed, with its reason, once nothing depends on them. The entry stays.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PurgeTerms {
    pub entry: Position,
    pub reason: String,
}

impl Operation for PurgeTerms {
    const NAME: &'static str = "purge_terms";
    const RIGHT: Right = Right::Govern;
    const PURGES: bool = true;
    type Output = Logged;

    fn run(self, context: &Context<'_>) -> Result<Logged> {
        let act = context.actor.act(&self.reason, &format!("the terms of entry {}", self.entry))?;
        Ok(Logged { position: context.purging_once(|| Ok(aside::purge_terms(context.archive(), &act, self.entry)?))? })
    }
}
