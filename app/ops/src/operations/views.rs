//! Status, compiling and replaying.

use annals_archive::{Register, Replayed, ViewStatus};
use annals_compiler::Compiled;
use serde::{Deserialize, Serialize};

use super::backups::{self, BackupStatus};
use crate::{Context, Operation, Result, Right, sources::SourceStatus};

#[derive(Serialize, Deserialize)]
pub struct Status {}

#[derive(Serialize, Deserialize)]
pub struct ArchiveStatus {
    /// The name under which checkpoints are signed.
    pub origin: String,
    pub events: u64,
    pub messages: MessageCounts,
    /// Agents' notes and outcomes, which `messages` leaves out.
    pub notes: MessageCounts,
    pub holds: u64,
    pub last_verification: Option<super::evidence::LastVerification>,
    pub unfinished_purges: u64,
    pub views: Vec<ViewStatus>,
    pub sources: Vec<SourceStatus>,
    /// The one that answers, if the archive is in Kafka.
    pub node: Option<String>,
    pub backups: Vec<BackupStatus>,
    /// Since a recovery, which may have lost holds.
    pub retention_paused: bool,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct MessageCounts {
    pub live: u64,
    pub tombstoned: u64,
    pub purged: u64,
}

impl Operation for Status {
    const NAME: &'static str = "status";
    const RIGHT: Right = Right::Audit;
    type Output = ArchiveStatus;

    fn run(self, context: &Context<'_>) -> Result<ArchiveStatus> {
        let (archive, reader) = (context.archive(), context.archive().reader()?);
        let totals = reader.totals();
        let (backups, retention_paused) = (backups::statuses(&reader)?, reader.retention_pause()?.is_some());
        Ok(ArchiveStatus {
            origin: archive.verifier_key().name().into(),
            events: totals.position,
            messages: MessageCounts { live: totals.live, tombstoned: totals.tombstoned, purged: totals.purged },
            notes: MessageCounts {
                live: totals.live_memos,
                tombstoned: totals.tombstoned_memos,
                purged: totals.purged_memos,
            },
            last_verification: super::evidence::last_verification(context),
            holds: reader.count_in_force(Register::Holds)? as u64,
            unfinished_purges: reader.unfinished_purges()?.len() as u64,
            views: archive.views()?,
            sources: context.engine.source_statuses(),
            node: context.engine.cluster.as_ref().map(crate::cluster::Cluster::name),
            warnings: backups::warnings(&backups, retention_paused),
            backups,
            retention_paused,
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Compile {}

impl Operation for Compile {
    const NAME: &'static str = "compile";
    const RIGHT: Right = Right::Operate;
    type Output = Compiled;

    fn run(self, context: &Context<'_>) -> Result<Compiled> {
        Ok(annals_compiler::compile(context.archive())?)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    /// Only compare, and keep the live views.
    #[serde(default)]
    pub check: bool,
}

impl Operation for Replay {
    const NAME: &'static str = "replay";
    const RIGHT: Right = Right::Operate;
    type Output = Replayed;

    fn run(self, context: &Context<'_>) -> Result<Replayed> {
        Ok(context.archive().replay(!self.check, context.progress)?)
    }
}
