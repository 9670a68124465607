//! How is work shared between cores, without the order of results depending on it?

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use annals_archive::Result;

/// Each holds one chapter in memory.
const THREADS_MAX: usize = 4;

/// Jobs are begun in order, and none after one has failed.
pub(crate) fn map<Job: Sync, T: Send>(jobs: &[Job], work: impl Fn(&Job) -> Result<T> + Sync) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let take_jobs = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(job) = jobs.get(index) else { return Result::Ok(done) };
            done.push((index, work(job).inspect_err(|_| next.store(jobs.len(), Relaxed))?));
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(THREADS_MAX).min(jobs.len());
    let mut done = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(take_jobs)).collect();
        let mut done = take_jobs()?;
        for thread in others {
            done.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Result::Ok(done)
    })?;
    done.sort_unstable_by_key(|(index, _)| *index);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}
