//! How does a model at an endpoint work through the queue, within a budget?
//!
//! No lock is held during a call: forgetting never waits for a model, and the commit refuses what was forgotten meanwhile.

use std::cell::RefCell;

use annals_archive::Result;
use annals_inference::{Budget, Error, LanguageModel, Prompt, Usage, estimate_tokens};
use annals_proto::DAY;
use serde::{Deserialize, Serialize};

use super::{
    Librarian, Refusal, Reply,
    check::{self, Checked},
    known::Known,
    leases::{Lease, State},
    material::Assignment,
    queue::{Queue, Room},
    reply,
};
use crate::{names::Names, prose::FAILED_CALLS_MAX, schema::Schema};

/// For telling a model what was wrong with its first reply.
const REPAIR_TOKENS: u64 = 250;
const FAULTS_TOLD_MAX: usize = 6;
const ROOM_BYTES_MIN: usize = 1500;
const PROBLEMS_MAX: usize = 20;

pub struct Run<'a> {
    pub librarian: Librarian<'a>,
    pub model: &'a LanguageModel,
    pub budget: Budget,
    /// Also try what has failed within the last day.
    pub again: bool,
    /// Asked before each thread.
    pub goes_on: &'a dyn Fn() -> bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Report {
    /// Threads that were read, or in a preview that would be.
    pub readings: u64,
    pub messages: u64,
    pub findings: u64,
    /// Of `readings`, those that wait for approval.
    pub pending: u64,
    /// Replies that came, and those that passed every check.
    pub replies: u64,
    pub replies_passed: u64,
    /// Parts of second replies that failed a check, and were left out of their readings.
    pub dropped: u64,
    /// Threads that got no reading. Each is tried again after a day.
    pub failed: u64,
    /// Why, for the first few, each by its first message.
    pub problems: Vec<String>,
    /// Messages that still have no reading.
    pub unread: u64,
    pub usage: Usage,
    /// Why it did not go on.
    pub stopped: Option<String>,
}

impl Run<'_> {
    /// What a run would send, if each first attempt used all that it may. It calls nothing.
    pub fn preview(mut self) -> Result<Report> {
        let (snapshot, leases) = (self.librarian.snapshot()?, self.librarian.leases.lock()?.all);
        let (names, room) = (Names::new(&snapshot.reader, &snapshot.scope)?, self.room(&snapshot.scope.schema)?);
        let (mut queue, known) =
            (Queue::new(&names, &snapshot.ledger, room), Known::load(&snapshot.tables, &snapshot.ledger)?);
        let mut report = Report { unread: snapshot.unread(), ..Report::default() };
        while let Some(batch) = queue.pop()? {
            if self.librarian.is_due(&batch, &leases, &|lease| !self.again || lease.state != State::Failed)
                && let Some(mut assignment) = Assignment::new(&names, batch, room, &known)?
            {
                let ceiling = self.model.ceiling(&self.prompt(&mut assignment));
                if !self.budget.allows(ceiling) {
                    report.stopped = Some(Error::OverBudget.to_string());
                    break;
                }
                self.budget.used += ceiling;
                report.readings += 1;
                report.messages += assignment.material.messages.len() as u64;
            }
        }
        Ok(Report { usage: self.budget.used, ..report })
    }

    /// `progress` is told of the messages done, and of those that there were to do.
    pub fn read(mut self, progress: &dyn Fn(u64, u64)) -> Result<Report> {
        let first = self.librarian.snapshot()?;
        let (room, total) = (self.room(&first.scope.schema)?, first.unread());
        drop(first);
        let (mut report, mut failed_calls, tried, again) = (Report::default(), 0, RefCell::new(Vec::new()), self.again);
        let counts = |lease: &Lease| !again || lease.state != State::Failed || tried.borrow().contains(&lease.ticket);
        while report.stopped.is_none() && (self.goes_on)() {
            let (Some((ticket, mut assignment)), unread) = self.librarian.take(room, State::Running, &counts)? else {
                break;
            };
            progress(total.saturating_sub(unread), total);
            let _lease = Release(self.librarian.leases, &ticket);
            let problem = match self.ask(&mut assignment, &mut report) {
                Ok(Ok(checked)) => {
                    failed_calls = 0;
                    self.keep(&assignment, checked, &mut report)?;
                    continue;
                }
                // It is back in the queue as it is now.
                Err(Error::Withdrawn) => continue,
                Err(error) if error.ends_run() => {
                    report.failed += u64::from(error != Error::OverBudget);
                    report.stopped = Some(error.to_string());
                    continue;
                }
                Err(error) => {
                    failed_calls += 1;
                    report.stopped = (failed_calls >= FAILED_CALLS_MAX).then(|| error.to_string());
                    error.to_string()
                }
                Ok(Err(refusal)) => {
                    failed_calls = 0;
                    refusal.to_string()
                }
            };
            report.failed += 1;
            if report.problems.len() < PROBLEMS_MAX {
                report.problems.push(format!("{}: {problem}", assignment.plan.batch.messages[0]));
            }
            self.put_off(&ticket)?;
            tried.borrow_mut().push(ticket.clone());
        }
        Ok(Report { usage: self.budget.used, unread: self.librarian.snapshot()?.unread(), ..report })
    }

    /// A third of what the instructions leave is for context and what is known.
    fn room(&self, schema: &Schema) -> Result<Room> {
        let fixed = estimate_tokens(&format!("{}{}", reply::instructions(schema), Reply::schema(None))) + REPAIR_TOKENS;
        let bytes = usize::try_from(self.model.input_tokens_max().saturating_sub(fixed) * 2).unwrap_or(usize::MAX);
        if bytes < ROOM_BYTES_MIN {
            let problem =
                format!("a reading needs an input_tokens_max of {} or more", fixed + ROOM_BYTES_MIN as u64 / 2);
            return Err(annals_archive::Error::invalid(problem, "raise it under [model] in annals.toml"));
        }
        Ok(Room { bytes: bytes.min(Room::FULL.bytes) })
    }

    /// With as much of what is known, and of the context, as fits.
    fn prompt(&self, assignment: &mut Assignment) -> Prompt {
        loop {
            let (prompt, material) = (assignment.prompt(), &mut assignment.material);
            if prompt.estimated_tokens() + REPAIR_TOKENS <= self.model.input_tokens_max()
                || material.known.pop().or_else(|| material.context.pop()).is_none()
            {
                return prompt;
            }
        }
    }

    /// A reply with a fault is asked for once more. Of the second, what passes is kept if that is most of it.
    fn ask(
        &mut self,
        assignment: &mut Assignment,
        report: &mut Report,
    ) -> annals_inference::Result<std::result::Result<Checked, Refusal>> {
        let (mut prompt, archive) = (self.prompt(assignment), self.librarian.archive);
        let is_current =
            |reader: annals_archive::Reader| reader.is_current(&assignment.inputs, assignment.plan.read_at);
        let may_send = || archive.reader().and_then(is_current).unwrap_or(false);
        let mut attempt = |prompt: &Prompt| -> annals_inference::Result<Checked> {
            let checked = check::check(self.model.complete(prompt, &mut self.budget, &may_send)?, assignment);
            report.replies += 1;
            report.replies_passed += u64::from(checked.faults.is_empty());
            Ok(checked)
        };
        let mut first = attempt(&prompt)?;
        if first.faults.is_empty() {
            return Ok(Ok(first));
        }
        first.faults.truncate(FAULTS_TOLD_MAX);
        prompt.material +=
            &format!("\nYour last reply was refused, since {}. Take more care.", Refusal::Faults(first.faults));
        let second = attempt(&prompt)?;
        let passed = second.reply.summary.len() + second.reply.findings.len();
        Ok(if second.faults.is_empty() || passed > second.faults.len() {
            Ok(second)
        } else {
            Err(Refusal::Faults(second.faults))
        })
    }

    fn keep(&self, assignment: &Assignment, checked: Checked, report: &mut Report) -> Result<()> {
        let dropped = checked.faults.len() as u64;
        if let Some(stored) = self.librarian.store(assignment, self.model.name(), checked)? {
            report.readings += 1;
            report.messages += assignment.material.messages.len() as u64;
            report.findings += stored.findings;
            report.pending += u64::from(stored.pending);
            report.dropped += dropped;
        }
        Ok(())
    }

    /// Or else every run would spend its budget on the same few threads.
    fn put_off(&self, ticket: &str) -> Result<()> {
        let mut leases = self.librarian.leases.lock()?;
        for lease in leases.all.iter_mut().filter(|lease| lease.ticket == ticket) {
            (lease.state, lease.until) = (State::Failed, self.librarian.archive.now() + DAY);
        }
        self.librarian.save(leases)
    }
}

/// Ends a run's lease, however its reading ends.
struct Release<'a>(&'a super::Leases, &'a str);

impl Drop for Release<'_> {
    fn drop(&mut self) {
        self.0.release(self.1);
    }
}
