//! How does a purge wait for the jobs that began before it, and for no others?

use std::cell::Cell;

use parking_lot::{RwLock, RwLockWriteGuard};

thread_local! {
    static IS_IN_JOB: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub(crate) struct Jobs(RwLock<u64>);

/// Puts back what `IS_IN_JOB` was, after a panic too.
struct Nesting(bool);

impl Drop for Nesting {
    fn drop(&mut self) {
        IS_IN_JOB.set(self.0);
    }
}

impl Jobs {
    /// Goes after any purge that is waiting, or jobs that overlap could put it off for ever. The caller holds no lock
    /// that another job may need.
    pub fn run<T>(&self, job: impl FnOnce() -> T) -> T {
        let outer = Nesting(IS_IN_JOB.replace(true));
        // A part of a job cannot wait for a purge that waits for the whole.
        let _running = if outer.0 { self.0.read_recursive() } else { self.0.read() };
        job()
    }

    /// Goes before a purge that is still waiting, for work that a running job may depend on.
    pub fn run_out_of_turn<T>(&self, job: impl FnOnce() -> T) -> T {
        let _outer = Nesting(IS_IN_JOB.replace(true));
        self.run(job)
    }

    /// Whether `drain` would have to wait.
    pub fn are_busy(&self) -> bool {
        self.0.is_locked()
    }

    /// For a job: whether a purge is waiting for it.
    #[cfg(any(test, feature = "testing"))]
    pub fn is_awaited(&self) -> bool {
        self.0.is_locked_exclusive()
    }

    /// Returns once no job runs. None begins until the result is dropped.
    pub fn drain(&self) -> RwLockWriteGuard<'_, u64> {
        let mut times = self.0.write();
        *times += 1;
        times
    }

    pub fn times_drained(&self) -> u64 {
        *self.0.read_recursive()
    }
}

#[cfg(test)]
mod tests {
    use std::{thread, time::Duration};

    use parking_lot::Mutex;

    use super::*;

    #[test]
    fn a_waiting_purge_goes_after_the_parts_of_a_running_job_and_before_a_new_one() {
        let (jobs, order) = (Jobs::default(), Mutex::new(Vec::new()));
        let note = |what| order.lock().push(what);
        thread::scope(|scope| {
            jobs.run(|| {
                scope.spawn(|| {
                    let _drained = jobs.drain();
                    note("purge");
                });
                while !jobs.is_awaited() {
                    thread::yield_now();
                }
                scope.spawn(|| jobs.run(|| note("new job")));
                // Its chance to push in.
                thread::sleep(Duration::from_millis(50));
                jobs.run(|| note("part"));
                scope.spawn(|| jobs.run_out_of_turn(|| note("mending"))).join().unwrap();
            });
        });
        assert_eq!(order.into_inner(), ["part", "mending", "purge", "new job"]);
    }
}
