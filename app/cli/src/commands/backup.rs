use std::path::{Path, PathBuf};

use annals_node::Recover;
use annals_ops::{
    Result,
    operations::backups::{
        BackedUp, BackupStatus, CreateBackup, ListBackups, Location, Recovered, RetireBackup, resolved,
    },
    timestamp,
};
use clap::Subcommand;
use indicatif::HumanBytes;

use crate::{
    App,
    console::{Exit, tell},
    render::{counted, number, time},
};

#[derive(Subcommand)]
pub enum Backup {
    /// Make a backup, or bring one up to date and take what was purged out of it
    Create {
        /// A folder, or s3://BUCKET/PREFIX with the usual AWS_ variables set
        #[arg(value_name = "DEST")]
        to: String,
        /// The key that the backup is sealed under. It is made if missing. Keep it apart from archive and backup
        #[arg(long, value_name = "FILE")]
        recovery_key: PathBuf,
        /// Read back all of the backup, and replace what is damaged
        #[arg(long)]
        reread: bool,
    },
    /// Bring an archive back, into a new data folder
    Recover {
        /// A folder, or s3://BUCKET/PREFIX
        from: String,
        #[arg(long, value_name = "FILE")]
        recovery_key: PathBuf,
        /// A later copy of log/, whose purges are applied. May be repeated
        #[arg(long, value_name = "DIR")]
        log: Vec<PathBuf>,
        /// You know that the archive never went beyond that log, and that the old copy will never run again
        #[arg(long)]
        newest: bool,
    },
    /// List the backups that the log knows of
    List,
    /// Record that a backup was destroyed
    Retire {
        /// Its id or its place
        backup: String,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

impl Backup {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let here = Path::new(".");
        match self {
            Self::Create { to, recovery_key, reread } => {
                let (to, key) = (Location::new(&to, here)?, resolved(&recovery_key)?);
                let request = CreateBackup { to, recovery_key: key.clone(), may_make_key: true, reread };
                let progress = app.console.progress_bar("backing up");
                let done = app.session.call_with_progress(request, &|done, total| progress.set(done, total))?;
                drop(progress);
                done.warnings.iter().for_each(|warning| app.console.warn(warning));
                if done.made_recovery_key {
                    let key = key.display();
                    tell(&format!(
                        "note: made the recovery key {key}. Keep a copy elsewhere: nothing else opens the backup"
                    ));
                }
                app.console.print(&done, backed_up)
            }
            Self::Recover { from, recovery_key, log, newest } => {
                let request =
                    Recover { from: Location::new(&from, here)?, recovery_key, logs: log, has_newest_log: newest };
                let progress = app.console.progress_bar("recovering");
                let done =
                    request.run_in(&app.session, app.console.notifier(), &|done, total| progress.set(done, total))?;
                drop(progress);
                done.warnings.iter().for_each(|warning| app.console.warn(warning));
                app.console.print(&done, recovered)
            }
            Self::List => app.console.list(&app.session.call(ListBackups {})?, "There is no backup.", describe),
            Self::Retire { backup, reason } => {
                let backup = if backup.contains('/') { Location::new(&backup, here)?.name().into() } else { backup };
                let logged = app.session.call(RetireBackup { backup: backup.clone(), reason })?;
                app.console.print(&logged, |_| format!("Recorded that the backup {backup} no longer exists."))
            }
        }?;
        Ok(Exit::Done)
    }
}

fn backed_up(BackedUp { created, .. }: &BackedUp) -> String {
    let (events, held, sent) =
        (counted(created.events, "event"), HumanBytes(created.bytes), HumanBytes(created.bytes_sent));
    format!("Backed up {events} to {}. It holds {held}; {sent} was sent and read back.", created.place)
}

pub fn describe(backup: &BackupStatus) -> String {
    let state = match backup.events_behind {
        None => "never finished".into(),
        Some(0) => format!("{}, up to date", time(backup.completed_at)),
        Some(behind) => format!("{}, {} behind", time(backup.completed_at), counted(behind, "event")),
    };
    let stale = match backup.predates_purges.len() {
        0 => String::new(),
        count => format!(", predates {}", counted(count as u64, "purge")),
    };
    format!("{}  {}  {state}{stale}", backup.id, backup.place)
}

fn recovered(done: &Recovered) -> String {
    let (events, made_at) = (counted(done.events, "event"), time(timestamp(done.made_at)));
    let (mut lines, carried) =
        (vec![format!("Recovered and verified {events}, from a backup of {made_at}.")], &done.carried_over);
    if done.newest_log > done.events {
        lines.push(format!(
            "From the later log: purged {}, hid {}, reopened {} and revoked {}.",
            counted(carried.messages_purged, "message"),
            number(carried.messages_hidden),
            counted(carried.erasure_requests, "erasure request"),
            counted(carried.tokens_revoked, "token")
        ));
    }
    if done.is_new_origin {
        lines.push(format!("The log continues under a new origin, {}.", done.origin));
        lines.push("Give auditors and witnesses the new key, which `annals key` prints.".into());
    }
    if done.guards_lost > 0 {
        let lost = number(done.guards_lost);
        lines.push(format!(
            "Holds and rules lost: {lost}. Nothing can be purged until each is placed again under its name, or waived."
        ));
    }
    if done.retention_paused {
        lines.push(
            "Retention is paused. Enter any later holds again, then run `annals retention resume --reason TEXT`."
                .into(),
        );
    }
    lines.extend(done.earlier_log.iter().map(|log| format!("The log that was here is now in {}.", log.display())));
    lines.extend(done.settings.iter().map(|it| format!("The old settings are in {}, and not in force.", it.display())));
    lines.join("\n")
}
