//! What does a server do unasked, and when?
//!
//! Each job's last run is noted in state/, so that restarts neither repeat a job nor put it off for ever.

use std::{
    path::PathBuf,
    time::{Duration, Instant, SystemTime},
};

use annals_disk::{Disk, RealDisk};
use annals_ops::operations::librarian::RunLibrarian;
use annals_ops::{
    Actor, Context, Engine, Result,
    operations::{
        backups::{BackupStatus, CreateBackup, Location, resolved, statuses},
        processors::RunProcessors,
        retention::RunRetention,
        stamps::StampLog,
        views::Compile,
    },
};

use crate::operations::monitors::RunMonitors;

const ERASURES_EVERY: Duration = Duration::from_hours(24);
const VIEWS_EVERY: Duration = Duration::from_hours(24);
const UPKEEP_EVERY: Duration = Duration::from_secs(60);
/// It only looks whether there has been a purge, and leaves no note of its runs.
const REFRESH: &str = "backup_after_purge";
const REFRESH_EVERY: Duration = Duration::from_secs(2);
/// A job that failed is tried again after this, unless it is due sooner.
const RETRY_AFTER: Duration = Duration::from_secs(300);
/// These keep a node's own views. The rest are the writer's alone.
const ON_EVERY_NODE: [&str; 5] = ["compile", "checkpoint", "embed", "views", "upkeep"];

#[derive(Clone, Copy)]
pub struct Job {
    pub name: &'static str,
    every: Duration,
    work: Work,
}

/// Is told its interval, and says what was due and had to be left for a person.
type Work = fn(&Context<'_>, Duration) -> Result<Vec<String>>;

/// Those that are switched on.
pub fn jobs(engine: &Engine) -> Vec<Job> {
    let schedules = &engine.settings.schedules;
    let jobs: [(_, _, Work); _] = [
        ("compile", schedules.compile.0, compile),
        ("checkpoint", schedules.checkpoint.0, |context, _| Ok(context.archive().save().map(|()| Vec::new())?)),
        match schedules.retention.0 {
            Some(every) => ("retention", Some(every), retain),
            None => ("erasures", Some(ERASURES_EVERY), finish_erasures),
        },
        ("witness", schedules.checkpoint.0.filter(|_| !engine.settings.witnesses.is_empty()), cosign),
        ("stamp", engine.settings.time_stamps.as_ref().and(schedules.stamp.0), |context, _| {
            context.perform(StampLog {}).map(|_| Vec::new())
        }),
        ("embed", engine.settings.embeddings.as_ref().and(schedules.embed.0), |context, _| {
            context.engine.embed_if_due().map(|()| Vec::new())
        }),
        ("ocr", engine.settings.ocr.as_ref().and(schedules.ocr.0), |context, _| {
            annals_ops::operations::rereading::recognise_some(context).map(|()| Vec::new())
        }),
        ("monitors", schedules.monitors.0, check_monitors),
        ("processors", schedules.processors.0, run_processors),
        ("librarian", schedules.librarian.0, run_librarian),
        ("backup", schedules.backup.0.filter(|_| engine.settings.backup.is_some()), back_up),
        (REFRESH, schedules.backup.0.and(engine.settings.backup.as_ref()).map(|_| REFRESH_EVERY), back_up_after_purge),
        ("views", Some(VIEWS_EVERY), look_after_views),
        ("upkeep", Some(UPKEEP_EVERY), upkeep),
    ];
    jobs.into_iter().filter_map(|(name, every, work)| Some(Job { name, every: every?, work })).collect()
}

fn compile(context: &Context<'_>, _: Duration) -> Result<Vec<String>> {
    let main = context.perform(Compile {})?;
    // Only their number, since a page's name is content.
    let edited: usize = main.others.iter().chain([&main]).map(|wiki| wiki.edited.len()).sum();
    if edited > 0 {
        (context.archive().options().on_notice)(&format!("replacing wiki pages that were edited by hand: {edited}"));
    }
    Ok(Vec::new())
}

fn retain(context: &Context<'_>, every: Duration) -> Result<Vec<String>> {
    Ok(context.perform(RunRetention { every_seconds: every.as_secs() })?.left)
}

/// A request was answered with a date, which holds whether or not any rule is run.
fn finish_erasures(context: &Context<'_>, every: Duration) -> Result<Vec<String>> {
    Ok(annals_retention::plan::run_erasures(context.archive(), &context.actor.plain_act(), every)?.left)
}

fn cosign(context: &Context<'_>, _: Duration) -> Result<Vec<String>> {
    context.perform(annals_ops::operations::witnesses::Cosign {})?.failure().map_or(Ok(Vec::new()), Err)
}

/// What is left goes into the server's log, so it names no file.
fn check_monitors(context: &Context<'_>, _: Duration) -> Result<Vec<String>> {
    let troubled = context.perform(RunMonitors { name: None, due: true })?.into_iter().filter_map(|checked| {
        let rejected = (checked.counts.rejected > 0).then(|| format!("{} rejected", checked.counts.rejected));
        Some(format!("{}: {}", checked.name, checked.error.or(rejected)?))
    });
    Ok(troubled.collect())
}

fn run_processors(context: &Context<'_>, _: Duration) -> Result<Vec<String>> {
    let ran = context.perform(RunProcessors::default())?.into_iter();
    Ok(ran.filter_map(|processed| Some(format!("{}: {}", processed.name, processed.error?))).collect())
}

/// One budget serves all its wikis.
fn run_librarian(context: &Context<'_>, _: Duration) -> Result<Vec<String>> {
    let (mut tokens_max, mut left) = (None, Vec::new());
    for wiki in &context.engine.settings.librarian.wikis {
        let run = context.perform(RunLibrarian { wiki: Some(wiki.clone()), tokens_max, ..RunLibrarian::default() })?;
        tokens_max = Some(run.tokens_max.saturating_sub(run.report.usage.tokens()));
        left.extend(run.report.problems.into_iter().chain(run.report.stopped));
    }
    Ok(left)
}

/// It makes no key, since nobody would know to keep a copy.
fn back_up(context: &Context<'_>, _: Duration) -> Result<Vec<String>> {
    let Some(settings) = &context.engine.settings.backup else { return Ok(Vec::new()) };
    let data = context.archive().options().layout.root();
    let (to, recovery_key) = (Location::new(&settings.to, data)?, resolved(&data.join(&settings.recovery_key_file))?);
    Ok(context.perform(CreateBackup { to, recovery_key, may_make_key: false, reread: false })?.warnings)
}

/// Once for each purge. If that fails, the backup's own schedule tries again.
fn back_up_after_purge(context: &Context<'_>, every: Duration) -> Result<Vec<String>> {
    let (Some(settings), reader) = (&context.engine.settings.backup, context.archive().reader()?) else {
        return Ok(Vec::new());
    };
    if !context.engine.tails.is_first_look_since(reader.last_entry_of(annals_proto::Action::Purge)?) {
        return Ok(Vec::new());
    }
    let to = Location::new(&settings.to, context.archive().options().layout.root())?;
    let is_stale = |it: &BackupStatus| it.place == to.name() && !it.predates_purges.is_empty() && !it.keeps_versions;
    if statuses(&reader)?.iter().any(is_stale) { back_up(context, every) } else { Ok(Vec::new()) }
}

/// Finds damage that no read has met, and gives back the room that purges have freed in the store.
fn look_after_views(context: &Context<'_>, _: Duration) -> Result<Vec<String>> {
    context.archive().mend_views(Instant::now())?;
    context.archive().compact_store()?;
    context.archive().settle_views()?;
    Ok(Vec::new())
}

/// What a command does as it opens the archive, which a server does only once.
fn upkeep(context: &Context<'_>, _: Duration) -> Result<Vec<String>> {
    let archive = context.archive();
    // Told of last, so that a broken view does not keep the rest from being done.
    let forgotten = archive.finish_purges().and(archive.settle_views());
    archive.staging().discard_abandoned(archive.now())?;
    archive.finish_rotations()?;
    if context.engine.host.is_writer() {
        context.engine.tails.send(archive)?;
        annals_ops::operations::keys::retire_removed_sources(context)?;
    }
    Ok(forgotten.map(|()| Vec::new())?)
}

impl Job {
    /// How long after the server's start it is first due. A job that has never run waits one interval.
    pub fn first_wait(&self, engine: &Engine) -> Duration {
        // It finishes what opening the archive has left to it.
        if ["upkeep", REFRESH].contains(&self.name) {
            return Duration::ZERO;
        }
        let Ok(last) = self.stamp(engine).metadata().and_then(|file| file.modified()) else {
            self.note_run(engine);
            return self.every;
        };
        self.every.saturating_sub(SystemTime::now().duration_since(last).unwrap_or_default())
    }

    /// Says what was due and had to be left.
    pub fn run(&self, engine: &Engine) -> Result<Vec<String>> {
        if !engine.host.is_writer() && !ON_EVERY_NODE.contains(&self.name) {
            return Ok(Vec::new());
        }
        let actor = Actor::owner("schedule");
        (self.work)(&Context::new(engine, &actor), self.every).inspect(|_| {
            if self.name != REFRESH {
                self.note_run(engine)
            }
        })
    }

    pub fn next_wait(&self, succeeded: bool) -> Duration {
        if succeeded { self.every } else { self.every.min(RETRY_AFTER) }
    }

    fn stamp(&self, engine: &Engine) -> PathBuf {
        engine.archive.options().layout.state().join(format!("last-{}", self.name))
    }

    /// Without the note, the job only runs at another time.
    fn note_run(&self, engine: &Engine) {
        let _ = RealDisk.replace(&self.stamp(engine), jiff::Timestamp::now().to_string().as_bytes());
    }
}
