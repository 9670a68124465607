//! What does a server do unasked, and when?
//!
//! Each job's last run is noted in state/, so that restarts neither repeat a job nor put it off for ever.

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use annals_disk::{Disk, RealDisk};

use crate::{
    Actor, Context, Engine, Result,
    operations::{retention::RunRetention, views::Compile},
};

const UPKEEP_EVERY: Duration = Duration::from_secs(60);
/// A job that failed is tried again after this, unless it is due sooner.
const RETRY_AFTER: Duration = Duration::from_secs(300);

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
    let jobs: [(_, _, Work); 4] = [
        ("compile", schedules.compile.0, |context, _| context.perform(Compile {}).map(|_| Vec::new())),
        ("checkpoint", schedules.checkpoint.0, |context, _| Ok(context.archive().save().map(|()| Vec::new())?)),
        ("retention", schedules.retention.0, retain),
        ("upkeep", Some(UPKEEP_EVERY), upkeep),
    ];
    jobs.into_iter().filter_map(|(name, every, work)| Some(Job { name, every: every?, work })).collect()
}

fn retain(context: &Context<'_>, every: Duration) -> Result<Vec<String>> {
    Ok(context.perform(RunRetention { every_seconds: every.as_secs() })?.left)
}

/// What a command does as it opens the archive, which a server does only once.
fn upkeep(context: &Context<'_>, _: Duration) -> Result<Vec<String>> {
    let archive = context.archive();
    archive.settle_views()?;
    archive.staging().discard_abandoned(archive.now())?;
    Ok(Vec::new())
}

impl Job {
    /// How long after the server's start it is first due. A job that has never run waits one interval.
    pub fn first_wait(&self, engine: &Engine) -> Duration {
        let Ok(last) = self.stamp(engine).metadata().and_then(|file| file.modified()) else {
            self.note_run(engine);
            return self.every;
        };
        self.every.saturating_sub(SystemTime::now().duration_since(last).unwrap_or_default())
    }

    /// Says what was due and had to be left.
    pub fn run(&self, engine: &Engine) -> Result<Vec<String>> {
        let context = Context { engine, actor: &Actor::owner("schedule"), progress: &|_, _| {} };
        (self.work)(&context, self.every).inspect(|_| self.note_run(engine))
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
