//! Which backups does the log know of, and which of them may still hold what was purged?
//!
//! A backup is logged before anything is copied, so one that failed is known too. Making one is `annals-backup`'s job.

use annals_proto::{Action, Audit, BackupDetail, LostGuard, Micros, Position, detail::About};

use crate::{Act, AuditEntry, Error, Reader, Result, Writer};

/// One place, from its first backup until it is retired.
#[derive(Clone, Debug)]
pub struct Backup {
    pub id: String,
    pub place: String,
    pub keeps_versions: bool,
    /// Oldest first. Each entry's own position bounds what the place held afterwards.
    steps: Vec<Step>,
    pub retired: Option<Moment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub position: Position,
    pub at: Micros,
}

#[derive(Clone, Debug)]
struct Step {
    place: String,
    moment: Moment,
    completes: bool,
}

/// A backup that could yield what a purge took.
#[derive(Clone, Debug)]
pub struct Predating {
    /// Where and when it was last written before the purge.
    pub place: String,
    pub written: Moment,
    /// The refresh or retirement that ended this.
    pub cleared: Option<Moment>,
}

impl Backup {
    pub fn last_completed(&self) -> Option<Moment> {
        self.steps.iter().rfind(|step| step.completes).map(|step| step.moment)
    }

    /// A position that it surely reaches, if it was ever finished. The last steps of a refresh may have failed.
    pub fn reaches(&self) -> Option<Position> {
        let completed = self.steps.iter().rposition(|step| step.completes)?;
        Some(self.steps[completed.saturating_sub(1)].moment.position)
    }

    /// False if the last attempt failed, or is under way.
    pub fn is_complete(&self) -> bool {
        self.steps.last().is_some_and(|step| step.completes)
    }

    /// For the purge logged at `position`.
    pub fn predates(&self, position: Position, purge: &Audit) -> Option<Predating> {
        let (before, after) = self.steps.split_at(self.steps.partition_point(|step| step.moment.position < position));
        let (written, place) = before.last().map(|step| (step.moment, step.place.clone()))?;
        let had_some = purge.positions.first().is_some_and(|&first| first <= written.position);
        let refreshed = after.iter().find(|step| step.completes && !self.keeps_versions).map(|step| step.moment);
        (had_some && self.retired.is_none_or(|retired| retired.position > position)).then_some(Predating {
            place,
            written,
            cleared: refreshed.or(self.retired),
        })
    }
}

impl Reader {
    /// Oldest first, the retired ones too.
    pub fn backups(&self) -> Result<Vec<Backup>> {
        let mut entries = Vec::new();
        for action in [Action::Backup, Action::BackupCompleted, Action::BackupRetire] {
            entries.extend(self.audit_entries_of(action)?);
        }
        entries.sort_by_key(|entry| entry.position);
        let mut backups = Vec::<Backup>::new();
        for AuditEntry { position, at, audit, detail } in entries {
            let Some(About::Backup(BackupDetail { id, place, keeps_versions })) = detail.about else { continue };
            let index = backups.iter().position(|known| known.id == id && known.retired.is_none());
            let index = index.unwrap_or_else(|| {
                backups.push(Backup { id, place: String::new(), keeps_versions, steps: Vec::new(), retired: None });
                backups.len() - 1
            });
            let (backup, moment) = (&mut backups[index], Moment { position, at });
            backup.place = place.clone();
            backup.keeps_versions |= keeps_versions;
            match audit.action() {
                Action::BackupRetire => backup.retired = Some(moment),
                action => backup.steps.push(Step { place, moment, completes: action == Action::BackupCompleted }),
            }
        }
        Ok(backups)
    }

    /// The positions of the purges whose content `backup` may still yield.
    pub fn purges_lingering_in(&self, backup: &Backup) -> Result<Vec<Position>> {
        let cleared = backup.last_completed().filter(|_| !backup.keeps_versions).map_or(0, |it| it.position);
        let mut lingering = Vec::new();
        for position in self.audit_positions_of(Action::Purge)?.into_iter().filter(|&position| position > cleared) {
            let purge = self.rows().clear_fields(position)?.unwrap_or_default();
            if backup.predates(position, &purge).is_some_and(|it| it.cleared.is_none()) {
                lingering.push(position);
            }
        }
        Ok(lingering)
    }

    /// What recoveries could not carry over of holds and rules, and nobody has placed again or waived.
    pub fn lost_guards(&self) -> Result<Vec<LostGuard>> {
        let (resumed, mut lost) = (self.last_entry_of(Action::RetentionResume)?, Vec::new());
        for position in self.audit_positions_of(Action::Recover)?.into_iter().filter(|&position| position > resumed) {
            let about = self.audit_entry(position)?.and_then(|entry| entry.detail.about);
            let Some(About::Recovered(recovered)) = about else { continue };
            for guard in recovered.lost_guards {
                let action = Action::try_from(guard.action).unwrap_or_default();
                let mut is_back = false;
                for later in self.audit_positions_of(action)?.into_iter().filter(|&later| later > position) {
                    let name = self.rows().clear_fields(later)?.unwrap_or_default().name;
                    is_back |= action == Action::PolicySet || (!name.is_empty() && name == guard.name);
                }
                lost.extend((!is_back).then_some(guard));
            }
        }
        Ok(lost)
    }

    /// The recovery since which holds may be missing, until someone has said that they are back.
    pub fn retention_pause(&self) -> Result<Option<Moment>> {
        let resumed = self.last_entry_of(Action::RetentionResume)?;
        let pausing = self.audit_entries_of(Action::Recover)?.into_iter().rfind(|entry| {
            entry.position > resumed && matches!(&entry.detail.about, Some(About::Recovered(it)) if it.pauses_retention)
        });
        Ok(pausing.map(|entry| Moment { position: entry.position, at: entry.at }))
    }
}

impl Writer {
    /// Before anything is copied.
    pub fn begin_backup(&mut self, act: &Act, backup: BackupDetail) -> Result<Position> {
        self.log(act, Audit { action: Action::Backup.into(), ..Audit::default() }, Some(About::Backup(backup)))
    }

    pub fn complete_backup(&mut self, act: &Act, backup: BackupDetail, begun: Position) -> Result<Position> {
        let audit = Audit { action: Action::BackupCompleted.into(), subject: begun, ..Audit::default() };
        self.log(act, audit, Some(About::Backup(backup)))
    }

    /// Logs someone's word that a backup no longer exists. `name` is its id or its place.
    pub fn retire_backup(&mut self, act: &Act, name: &str) -> Result<Position> {
        let mut named = self.reader()?.backups()?;
        named.retain(|it| it.retired.is_none() && (it.id == name || it.place == name));
        let [Backup { id, place, .. }] = named.try_into().map_err(|named: Vec<_>| {
            let problem = if named.is_empty() { "there is no backup" } else { "several backups were made to" };
            Error::invalid(format!("{problem} {name}"), "`annals backup list` shows their ids")
        })?;
        let audit = Audit { action: Action::BackupRetire.into(), ..Audit::default() };
        self.log(act, audit, Some(About::Backup(BackupDetail { id, place, keeps_versions: false })))
    }

    pub fn resume_retention(&mut self, act: &Act) -> Result<Position> {
        let pause = self.reader()?.retention_pause()?;
        let pause = pause.ok_or_else(|| Error::invalid("retention is not paused", "nothing needs doing"))?;
        let positions = self.reader()?.lost_guards()?.iter().map(|guard| guard.position).collect();
        self.log(
            act,
            Audit { action: Action::RetentionResume.into(), subject: pause.position, positions, ..Audit::default() },
            None,
        )
    }
}
