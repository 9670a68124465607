//! Making, listing and retiring backups.

mod location;
mod tails;

use std::path::{Path, PathBuf};

use annals_archive::Reader;
pub use annals_backup::Recovered;
use annals_backup::{Created, Reading, RecoveryKey};
use annals_disk::RealDisk;
use annals_proto::{Action, LostGuard, Position};
use jiff::Timestamp;
pub use location::{Location, resolved};
use serde::{Deserialize, Serialize};
pub use tails::Tails;
pub(crate) use tails::last_news;

use super::audit::Logged;
use crate::{Code, Context, Failure, Operation, Result, Right, timestamp};

impl From<annals_backup::Error> for Failure {
    fn from(error: annals_backup::Error) -> Self {
        use annals_backup::Error;
        match error {
            Error::Archive(error) => error.into(),
            Error::Damaged { .. } => {
                let help =
                    "use another backup; if the archive is sound, `annals backup create --reread` repairs this one";
                Self::new(Code::Damaged, error.to_string(), help)
            }
            Error::Overtaken => Self::new(Code::Failed, error.to_string(), "try again; what was sent is kept"),
            Error::Remote { .. } => {
                let help = "check that the bucket exists, and AWS_ENDPOINT_URL, AWS_REGION and the credentials";
                Self::new(Code::Failed, error.to_string(), help)
            }
        }
    }
}

pub fn missing_key(path: &Path) -> Failure {
    let help = "give the file that the first `annals backup create` made; a backup opens with no other";
    Failure::new(Code::UnreadableInput, format!("there is no recovery key in {}", path.display()), help)
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CreateBackup {
    pub to: Location,
    pub recovery_key: PathBuf,
    /// If there is neither a key nor a backup yet.
    pub may_make_key: bool,
    /// Read back all that is there, and replace what is damaged.
    pub reread: bool,
}

#[derive(Serialize, Deserialize)]
pub struct BackedUp {
    #[serde(flatten)]
    pub created: Created,
    pub made_recovery_key: bool,
    pub warnings: Vec<String>,
}

impl Operation for CreateBackup {
    const NAME: &'static str = "create_backup";
    const RIGHT: Right = Right::Operate;
    const LOCAL_ONLY: bool = true;
    type Output = BackedUp;

    fn run(self, context: &Context<'_>) -> Result<BackedUp> {
        let (archive, key_file) = (context.archive(), &self.recovery_key);
        let (place, data) = (self.to.open(&archive.options().layout)?, resolved(archive.options().layout.root())?);
        if self.to.folder().is_some_and(|folder| key_file.starts_with(folder)) {
            return Err(Failure::usage("the recovery key would lie in the backup that it guards", "keep it elsewhere"));
        }
        let found = RecoveryKey::read(&RealDisk, key_file)?;
        let made_recovery_key = found.is_none();
        let key = match found {
            Some(key) => key,
            None if !self.may_make_key || annals_backup::holds_backup(&*place)? => return Err(missing_key(key_file)),
            None => RecoveryKey::make(&RealDisk, key_file)?,
        };
        let reading = if self.reread { Reading::Everything } else { Reading::WhatIsNew };
        let act = context.actor.plain_act();
        let created = annals_backup::create(archive, &act, &*place, &key, reading, context.progress)?;
        context.engine.tails.after_refresh(archive, &created.id)?;
        let warnings = [
            (created.keeps_versions, "the bucket keeps old versions, so no refresh takes purged content out of it"),
            (created.parts_repaired > 0, "parts of the last backup were missing or damaged, and were sent again"),
            (created.stamps_left_out > 0, "damaged time stamps were left out; `annals verify` names them"),
            (self.to.folder().is_some_and(|it| it.starts_with(&data)), "the backup would be lost with the data folder"),
            (key_file.starts_with(&data), "the recovery key would be lost with the data folder; keep a copy elsewhere"),
        ];
        let warnings = warnings.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into()).collect();
        Ok(BackedUp { created, made_recovery_key, warnings })
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListBackups {}

#[derive(Serialize, Deserialize)]
pub struct BackupStatus {
    pub id: String,
    pub place: String,
    /// Absent if it has never been finished.
    pub completed_at: Option<Timestamp>,
    pub events_behind: Option<u64>,
    /// False if the last attempt failed, or is under way.
    pub is_complete: bool,
    pub keeps_versions: bool,
    /// The receipts of the purges whose content it may still yield.
    pub predates_purges: Vec<Position>,
}

impl Operation for ListBackups {
    const NAME: &'static str = "list_backups";
    const RIGHT: Right = Right::Audit;
    type Output = Vec<BackupStatus>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        statuses(&context.archive().reader()?)
    }
}

/// Of those that are not retired.
pub fn statuses(reader: &Reader) -> Result<Vec<BackupStatus>> {
    let standing = reader.backups()?.into_iter().filter(|backup| backup.retired.is_none());
    let status = |backup: annals_archive::Backup| {
        let completed = backup.last_completed();
        Ok(BackupStatus {
            completed_at: completed.and_then(|it| timestamp(it.at)),
            events_behind: completed.map(|it| reader.bookmark().position - it.position - 1),
            is_complete: backup.is_complete(),
            keeps_versions: backup.keeps_versions,
            predates_purges: reader.purges_lingering_in(&backup)?,
            id: backup.id,
            place: backup.place,
        })
    };
    standing.map(status).collect()
}

/// For `status`.
pub fn warnings(backups: &[BackupStatus], retention_paused: bool, lost: &[LostGuard]) -> Vec<String> {
    let mut warnings = Vec::new();
    if backups.iter().all(|backup| backup.completed_at.is_none()) {
        warnings.push("this archive has no backup; `annals backup create DEST --recovery-key FILE` makes one".into());
    }
    for BackupStatus { id, place, is_complete, keeps_versions, predates_purges, .. } in backups {
        if !predates_purges.is_empty() {
            let remedy = if *keeps_versions { "delete its old versions" } else { "refresh it, or destroy it" };
            let count = predates_purges.len();
            let purges = if count == 1 { "a purge".into() } else { format!("{count} purges") };
            warnings.push(format!(
                "the backup in {place} predates {purges} and can still yield what was purged; \
                 {remedy} and run `annals backup retire {id}`"
            ));
        }
        if !is_complete {
            warnings.push(format!("the last backup to {place} has not finished"));
        }
    }
    warnings.extend(lost.iter().map(|guard| {
        let action = Action::try_from(guard.action).unwrap_or_default();
        format!(
            "nothing can be purged until the lost {action} at position {} is placed again, or waived",
            guard.position
        )
    }));
    warnings.extend(retention_paused.then(|| annals_retention::plan::PAUSED.into()));
    warnings
}

/// Logs the actor's word that a backup was destroyed. Nothing checks that.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RetireBackup {
    /// Its id or its place.
    pub backup: String,
    pub reason: String,
}

impl Operation for RetireBackup {
    const NAME: &'static str = "retire_backup";
    const RIGHT: Right = Right::Operate;
    type Output = Logged;

    fn run(self, context: &Context<'_>) -> Result<Logged> {
        let (archive, act) = (context.archive(), context.actor.act(&self.reason, "")?);
        let retire = || Ok(archive.back_up_alone(|| archive.write(|writer| writer.retire_backup(&act, &self.backup)))?);
        Ok(Logged { position: context.once(Action::BackupRetire, retire)? })
    }
}

/// Ends the pause after a recovery, and waives those of the lost holds and rules that were not placed again.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResumeRetention {
    pub reason: String,
}

#[derive(Serialize, Deserialize)]
pub struct Resumption {
    pub position: Position,
    /// The positions, in the lost log, of the holds and rules that are given up.
    pub waived: Vec<Position>,
}

impl Operation for ResumeRetention {
    const NAME: &'static str = "resume_retention";
    const RIGHT: Right = Right::Govern;
    type Output = Resumption;

    fn run(self, context: &Context<'_>) -> Result<Resumption> {
        let act = context.actor.act(&self.reason, "")?;
        let resume = || Ok(context.archive().write(|writer| writer.resume_retention(&act))?);
        let position = context.once(Action::RetentionResume, resume)?;
        let waived = context.archive().reader()?.audit_entry(position)?.map(|entry| entry.audit.positions);
        Ok(Resumption { position, waived: waived.unwrap_or_default() })
    }
}
