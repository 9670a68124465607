//! What did the archive do after its backup, and what of that can be done again?
//!
//! A later log has headers and clear audit fields, but the payloads and keys that went with them are gone. That is
//! enough to repeat whatever took something away. A hold or a rule is sealed, so it can only be pointed to.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use annals_archive::{Access, Act, Archive, Writer};
use annals_disk::{Disk, Fault, StorageError};
use annals_log::{LogFiles, Trust};
use annals_proto::{
    Account, Action, Audit, BackupManifest, Cause, ConversationId, DerivedId, ErasureRequested, LostGuard, MessageId,
    Micros, PersonId, Position, SourceId, Visibility,
};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The due date was sealed. This is the shortest calendar month.
const ERASURE_DUE_AFTER: Micros = 28 * 86_400 * 1_000_000;

/// What the later log did to parts of messages, and can be worked out again though its words were sealed.
#[derive(Default)]
pub struct Cuts {
    /// Their copies were masked.
    pub sources: Vec<MessageId>,
    /// What was masked in them was then destroyed.
    pub copies: Vec<MessageId>,
    /// They lost some words that were in none of their texts.
    pub originals: Vec<MessageId>,
}

pub type CutAgain<'a> = &'a dyn Fn(&Archive, &Act, &Cuts) -> annals_archive::Result<()>;

/// What follows the backup in a log that agrees with it.
#[derive(Default)]
pub(crate) struct Lost {
    /// Of the log, as far as it verifies.
    pub size: u64,
    /// What ended that early.
    pub fault: Option<Fault>,
    entries: Vec<(Position, Micros, Audit)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CarriedOver {
    pub purges: u64,
    pub messages_purged: u64,
    /// Of those, the ones that had only been redacted. Their new wording was lost, so they went whole.
    pub messages_redacted: u64,
    /// Purged messages that came after the backup. Nothing is left by which an import could refuse them.
    pub messages_unknown: u64,
    pub messages_hidden: u64,
    pub erasure_requests: u64,
    pub tokens_revoked: u64,
    /// For a person to enter again.
    pub not_carried: Vec<NotCarried>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NotCarried {
    pub action: Action,
    /// In the later log.
    pub positions: Vec<Position>,
}

impl Lost {
    /// `folder` is a log/, or holds one.
    pub fn read(disk: &Arc<dyn Disk>, folder: &Path, backup: &BackupManifest) -> Result<Self> {
        let unusable = |problem: &str| {
            let problem = format!("the log in {} {problem}", folder.display());
            Error::invalid(problem, "name a later copy of this archive's log/, or recover without one")
        };
        let mut log = LogFiles::new(disk.clone(), &folder.join("log"));
        if !log.exists()? {
            log = LogFiles::new(disk.clone(), folder);
        }
        let (mut lost, mut agrees) = (Self::default(), false);
        let verified = log.verify(&Trust::default(), None, &mut |entry| {
            let (position, at) = (entry.header.position, entry.header.recorded_at.saturating_mul(1000));
            lost.size = position + 1;
            agrees |= lost.size == backup.size && entry.hash[..] == backup.last_header;
            if let Some(audit) = entry.audit.as_ref().filter(|_| position >= backup.size) {
                lost.entries.push((position, at, (**audit).clone()));
            }
            Ok(())
        });
        match verified {
            Err(StorageError::Damaged(fault)) if !agrees => Err(unusable(&format!("cannot be used: {fault}"))),
            Err(StorageError::Damaged(fault)) => Ok(Self { fault: Some(fault), ..lost }),
            Err(other) => Err(other.into()),
            Ok(verified) if verified.head.archive[..] != backup.archive => Err(unusable("is another archive's")),
            Ok(_) if !agrees && lost.size >= backup.size => Err(unusable("has another history than the backup")),
            Ok(_) => Ok(lost),
        }
    }

    /// The entries that placed something which may keep messages, and that no later one ended or replaced.
    pub fn guards(&self) -> Vec<LostGuard> {
        let mut lost = Vec::<LostGuard>::new();
        for (position, _, audit) in &self.entries {
            match audit.action() {
                Action::HoldAdd | Action::Restrict | Action::PolicySet | Action::Label | Action::Trigger => {
                    let is_named = !audit.name.is_empty() || audit.action() == Action::PolicySet;
                    lost.retain(|it| !is_named || (it.action, &it.name) != (audit.action, &audit.name));
                    lost.push(LostGuard { position: *position, action: audit.action, name: audit.name.clone() });
                }
                Action::HoldRelease | Action::RestrictLift => lost.retain(|it| it.position != audit.subject),
                _ => {}
            }
        }
        lost
    }

    /// `size` is the backup's, and `recovery` the entry that brought it back.
    pub fn carry_over(
        &self,
        archive: &Archive,
        act: &Act,
        recovery: Position,
        size: u64,
        cut_again: CutAgain<'_>,
    ) -> Result<CarriedOver> {
        let (mut carried, mut left) = (CarriedOver::default(), BTreeMap::<_, Vec<_>>::new());
        let purges = self.entries.iter().map(|(.., audit)| audit).filter(|audit| audit.action() == Action::Purge);
        let purges: Vec<_> = purges.cloned().collect();
        let purged: BTreeSet<_> = purges.iter().flat_map(|purge| &purge.positions).collect();
        let (mut hidden, mut taken_back) = (BTreeSet::new(), TakenBack::default());
        let (mut sources, mut lifted, mut redacted) =
            (BTreeSet::new(), BTreeSet::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for (position, at, audit) in &self.entries {
            let targets = audit.targets.iter().copied().filter(|&id| id < size);
            let is_carried = match audit.action() {
                Action::Forget => {
                    hidden.extend(targets.map(|id| (audit.cause(), id)));
                    true
                }
                // Its replacement is lost, and the passage would show.
                Action::Redact => {
                    let is_purged = audit.positions.iter().all(|event| *event >= size || purged.contains(event));
                    targets.clone().for_each(|id| _ = redacted.entry(MessageId(id)).or_default().insert(audit.cause()));
                    hidden.extend(targets.filter(|_| !is_purged).map(|id| (Cause::Redaction, id)));
                    // A reaction is replaced again by its erasure request. A passage is known only to whoever gave it.
                    is_purged || audit.cause() == Cause::Erasure
                }
                Action::Mask => {
                    sources.extend(audit.positions.iter().copied().filter(|&id| id < size).map(MessageId));
                    lifted.retain(|id: &MessageId| audit.targets.binary_search(&id.0).is_err());
                    true
                }
                Action::Unmask => {
                    sources.retain(|id| audit.positions.binary_search(&id.0).is_err());
                    lifted.extend(targets.filter(|_| audit.positions.is_empty()).map(MessageId));
                    true
                }
                Action::ImportUndo => {
                    taken_back.imports.extend(Some(SourceId(audit.subject)).filter(|id| id.0 < size));
                    true
                }
                Action::ImportRedo => taken_back.imports.remove(&SourceId(audit.subject)),
                Action::DerivedWithdraw => {
                    taken_back.derived.extend(targets.map(DerivedId));
                    true
                }
                Action::DerivedApprove => targets.filter(|&id| !taken_back.derived.remove(&DerivedId(id))).count() == 0,
                // Which visibility it gave was sealed, so a person must still enter it.
                Action::SetVisibility => {
                    taken_back.conversations.extend(targets.map(ConversationId));
                    false
                }
                Action::Restore => targets.filter(|&id| !lift(&mut hidden, audit.cause(), id)).count() == 0,
                Action::Erase => {
                    let people: BTreeSet<_> = targets.map(PersonId).collect();
                    let due_at = at.saturating_add(ERASURE_DUE_AFTER);
                    let terms = ErasureRequested { received_at: *at, due_at, ..Default::default() };
                    if !people.is_empty() {
                        archive.write(|writer| writer.request_erasure(act, &people, terms))?;
                        carried.erasure_requests += 1;
                    }
                    people.len() == audit.targets.len()
                }
                Action::TokenRevoke if audit.subject < size => {
                    carried.tokens_revoked += archive.write(|writer| revoke(writer, act, audit.subject))?;
                    true
                }
                Action::GrantRevoke if audit.subject < size => {
                    archive.write(|writer| revoke_grant(writer, act, audit.subject))?;
                    true
                }
                // What it said was sealed, and may have been that they left. The directory's next word overrules this.
                Action::AccountSet if (1..size).contains(&audit.subject) => {
                    archive.write(|writer| deactivate(writer, act, audit.subject))?;
                    false
                }
                Action::GroupLeave if audit.subject < size => {
                    archive.write(|writer| leave(writer, act, audit))?;
                    true
                }
                action => leaves_nothing_in_force(action),
            };
            if !is_carried {
                left.entry(audit.action()).or_default().push(*position);
            }
        }
        // What the masks hid was sealed. It is found again while their sources are still here.
        // A message that also lost a passage is purged whole, since nothing else would take that out.
        redacted.retain(|_, causes| !causes.contains(&Cause::Redaction));
        let cut_for =
            |cause| Vec::from_iter(redacted.iter().filter(|(_, causes)| causes.contains(&cause)).map(|(id, _)| *id));
        let (sources, copies, originals) = (Vec::from_iter(sources), cut_for(Cause::Masked), cut_for(Cause::Original));
        cut_again(archive, act, &Cuts { sources, copies, originals })?;
        archive.write(|writer| writer.lift_masks(act, &Vec::from_iter(lifted)))?;
        let repeated = archive.repeat_purges(act, recovery, size, &purges)?;
        (carried.purges, carried.messages_purged) = (repeated.purges, repeated.messages);
        carried.messages_redacted = repeated.redacted;
        for (position, _, audit) in self.entries.iter().filter(|(.., audit)| audit.action() == Action::Purge) {
            if repeated.terms_kept.iter().any(|terms| audit.positions.binary_search(terms).is_ok()) {
                left.entry(Action::Purge).or_default().push(*position);
            }
        }
        carried.messages_unknown = purges.iter().flat_map(|it| &it.targets).filter(|&&id| id >= size).count() as u64;
        let live = || archive.reader().map(|reader| reader.totals().live + reader.totals().live_memos);
        let before = live()?;
        archive.write(|writer| hide(writer, act, &hidden).and_then(|()| taken_back.again(writer, act)))?;
        carried.messages_hidden = before - live()?;
        carried.not_carried = left.into_iter().map(|(action, positions)| NotCarried { action, positions }).collect();
        Ok(carried)
    }
}

/// What was taken out of sight without a tombstone.
#[derive(Default)]
struct TakenBack {
    imports: BTreeSet<SourceId>,
    derived: BTreeSet<DerivedId>,
    /// Their visibility was set. One that is open in the backup was most likely closed.
    conversations: BTreeSet<ConversationId>,
}

impl TakenBack {
    fn again(&self, writer: &mut Writer, act: &Act) -> annals_archive::Result<()> {
        let (reader, mut derived, mut open) = (writer.reader()?, Vec::new(), Vec::new());
        for &id in &self.derived {
            derived.extend(reader.derived_item(id, &Access::EVERYTHING)?.map(|item| item.id));
        }
        for &id in &self.conversations {
            open.extend(reader.conversation(id)?.filter(|it| it.visibility == Visibility::Open).map(|it| it.id));
        }
        writer.withdraw_derived(act, &derived)?;
        if !open.is_empty() {
            writer.set_visibility(act, &open, Visibility::Private)?;
        }
        self.imports.iter().try_for_each(|&id| writer.set_import_undone(act, id, true).map(drop))
    }
}

fn leaves_nothing_in_force(action: Action) -> bool {
    use Action::*;
    matches!(
        action,
        Purge
            | PurgeCompleted
            | ImportFinished
            | EraseSearched
            | ComplianceRead
            | Read
            | SignOut
            | RetentionRun
            | PlanApprove
            | TokenRevoke
            | GrantRevoke
            | GroupLeave
            | BackupCompleted
            | BotAnswer
            | AuditExport
            | HoldCovered
            | Migrate
    )
}

/// Says whether that undid anything. A tombstone that the backup has is left for a person to lift.
fn lift(hidden: &mut BTreeSet<(Cause, u64)>, cause: Cause, id: u64) -> bool {
    let causes = if cause == Cause::Manual { &[Cause::Manual, Cause::Rule, Cause::Source][..] } else { &[cause] };
    causes.iter().filter(|&&cause| hidden.remove(&(cause, id))).count() > 0
}

/// Where what would lift a tombstone is lost, as a restriction is, it becomes one that `restore` lifts.
fn hide(writer: &mut Writer, act: &Act, hidden: &BTreeSet<(Cause, u64)>) -> annals_archive::Result<()> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for &(cause, id) in hidden {
        let cause = if matches!(cause, Cause::Rule | Cause::Erasure) { cause } else { Cause::Manual };
        by_cause.entry(cause).or_default().push(MessageId(id));
    }
    for (cause, ids) in by_cause {
        writer.forget(act, &ids, cause)?;
    }
    Ok(())
}

fn revoke(writer: &mut Writer, act: &Act, created: Position) -> annals_archive::Result<u64> {
    let Some(token) = writer.reader()?.tokens()?.into_iter().find(|it| it.position == created) else { return Ok(0) };
    writer.revoke_token(act, &token.terms.name).map(|_| 1)
}

fn revoke_grant(writer: &mut Writer, act: &Act, added: Position) -> annals_archive::Result<()> {
    let grant = writer.reader()?.grants()?.into_iter().find(|it| it.position == added);
    grant.map_or(Ok(()), |grant| writer.revoke_grant(act, &grant.terms.name).map(drop))
}

fn deactivate(writer: &mut Writer, act: &Act, id: Position) -> annals_archive::Result<()> {
    let Some(account) = writer.reader()?.account(id)?.filter(|it| !it.terms.inactive) else { return Ok(()) };
    writer.set_account(act, Some(id), Account { inactive: true, ..account.terms }, &[]).map(drop)
}

fn leave(writer: &mut Writer, act: &Act, left: &Audit) -> annals_archive::Result<()> {
    let reader = writer.reader()?;
    let Some(group) = reader.group(left.subject)? else { return Ok(()) };
    let members = reader.members_of_group(group.id)?.into_iter().filter(|id| !left.targets.contains(id));
    writer.set_group(act, Some(group.id), group.terms, &members.collect()).map(drop)
}
