//! How is work shared between cores, without the order of results depending on it?

use std::sync::{
    atomic::{AtomicUsize, Ordering::Relaxed},
    mpsc::sync_channel,
};

/// Each holds one job in memory.
const THREADS_MAX: usize = 4;
const PIPED_MAX: usize = 2;
/// Catching up with fewer events is not worth a thread.
pub(crate) const LONG_EVENTS_MIN: u64 = 2048;

/// Jobs are begun in order, and none after one has failed.
pub fn map<Job: Sync, T: Send>(jobs: &[Job], work: impl Fn(&Job) -> crate::Result<T> + Sync) -> crate::Result<Vec<T>> {
    try_map(jobs, work)
}

pub(crate) fn try_map<Job: Sync, T: Send, E: Send>(
    jobs: &[Job],
    work: impl Fn(&Job) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let next = AtomicUsize::new(0);
    let take_jobs = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(job) = jobs.get(index) else { return Ok::<_, E>(done) };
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
        Ok::<_, E>(done)
    })?;
    done.sort_unstable_by_key(|(index, _)| *index);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}

/// Shows `consume` all that `produce` gives, in order. With `is_long`, `produce` runs a little ahead on another thread.
pub fn pipe<T: Send>(
    is_long: bool,
    produce: impl FnOnce(&mut dyn FnMut(T) -> crate::Result<()>) -> crate::Result<()> + Send,
    mut consume: impl FnMut(T) -> crate::Result<()>,
) -> crate::Result<()> {
    if !is_long {
        return produce(&mut consume);
    }
    let (sender, arrivals) = sync_channel(PIPED_MAX);
    // Nobody sees this error: the consumer's own comes first.
    let abandoned = |_| crate::Error::invalid("the work was abandoned", "try again");
    let (produced, consumed) = both(
        true,
        move || produce(&mut |item| sender.send(item).map_err(abandoned)),
        move || arrivals.into_iter().try_for_each(consume),
    );
    consumed.and(produced)
}

/// With `at_once`, `first` runs on another thread.
pub fn both<A: Send, B>(at_once: bool, first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    if !at_once {
        return (first(), second());
    }
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}
