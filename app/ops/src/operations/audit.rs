//! Reading the audit trail.

use annals_archive::{AuditEntry, Reader};
use annals_proto::{Action, Cause, Position, detail::About};
use annals_vault::hex;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Context, Operation, Result, Right, timestamp};

const PAGE_ENTRIES: usize = 200;

/// One page, oldest first. An empty page is the last.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListAudit {
    pub from: Position,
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
    /// Of the hold, token or source.
    pub name: Option<String>,
    /// Ids of what was acted on.
    pub targets: Vec<String>,
    pub cause: Option<Cause>,
    /// The entry that this one completes, releases or undoes.
    pub subject: Option<Position>,
    pub rules_hash: Option<String>,
}

fn shown(reader: &Reader, entry: AuditEntry) -> Result<ShownEntry> {
    let AuditEntry { position, at, audit, detail } = entry;
    let (action, note) = (audit.action(), reader.note(audit.note)?.unwrap_or_default());
    let unless_empty = |text: String| Some(text).filter(|text| !text.is_empty());
    let prefix = match action {
        Action::SetVisibility => 'c',
        Action::Erase | Action::PeopleLink | Action::PeopleUnlink => 'p',
        _ => 'm',
    };
    Ok(ShownEntry {
        position,
        at: timestamp(at),
        action,
        actor: detail.actor,
        actor_id: hex(&audit.actor),
        reason: unless_empty(note.reason),
        scope: unless_empty(note.scope),
        name: match detail.about {
            Some(About::Hold(hold)) => Some(hold.name),
            Some(About::Token(token)) => Some(token.name),
            Some(About::ImportStarted(import)) => Some(import.source),
            _ => None,
        },
        targets: audit.targets.iter().map(|id| format!("{prefix}{id}")).collect(),
        cause: matches!(action, Action::Forget | Action::Restore | Action::Purge).then(|| audit.cause()),
        subject: Some(audit.subject).filter(|&subject| subject != 0),
        rules_hash: unless_empty(hex(&audit.rules_hash)),
    })
}

impl Operation for ListAudit {
    const NAME: &'static str = "list_audit";
    const RIGHT: Right = Right::Audit;
    type Output = Vec<ShownEntry>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let reader = context.archive().reader()?;
        reader.audit_trail(self.from, PAGE_ENTRIES)?.into_iter().map(|entry| shown(&reader, entry)).collect()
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
    type Output = Logged;

    fn run(self, context: &Context<'_>) -> Result<Logged> {
        let act = context.actor.act(&self.reason, &format!("the reason of entry {}", self.entry))?;
        Ok(Logged { position: context.archive().purge_reason(&act, self.entry)? })
    }
}
