//! How does a model come to read for a wiki?
//!
//! Rules cannot read, so they list only what is beyond doubt. A model is shown one thread that has gone quiet, with what
//! the wiki quotes on its subjects, and replies with data. What passes the checks is stored as a derived item that rests
//! on every message shown. In the next compile, that *reading* stands in for the rules on its messages.
//!
//! No list of work is kept. A message is unread if no reading that still holds is about it. So a reply, an edit or a
//! forgotten message puts its thread back in the queue, and a run that is stopped loses nothing.
//!
//! An endpoint (`run`), an agent (`next` and `submit`) and a file of recorded replies (`load`) get the same material and
//! pass the same checks.

mod check;
mod known;
mod leases;
mod material;
mod queue;
mod recorded;
mod reply;
mod run;
mod stored;

use annals_archive::{Archive, Derivation, Error, Reader, Result};
use annals_proto::{DAY, DerivedId, DerivedKind, Micros};
use check::Checked;
pub use check::Fault;
use known::Known;
pub use leases::Leases;
use leases::{Lease, Locked, State};
use material::Assignment;
pub use material::{Material, Shown};
pub(crate) use queue::progress;
use queue::{Batch, Queue, Room};
pub use recorded::Loaded;
pub use reply::{Conflict, Finding, Kind, Relation, Reply};
pub use run::{Report, Run};
use serde::{Deserialize, Serialize};
pub use stored::Reading;
pub(crate) use stored::{InForce, Readings};

use crate::{
    VIEW_NAME,
    ledger::Ledger,
    library::Library,
    markdown::one_line,
    names::Names,
    period::MINUTE,
    schema::Scope,
    tables::{Table, Tables, damaged},
};

/// After this, an agent's thread may go to another.
pub const LEASE: Micros = 30 * MINUTE;
/// Of one wiki.
const LEASES_MAX: usize = 100;
const MODEL_CHARS_MAX: usize = 100;

pub struct Librarian<'a> {
    pub archive: &'a Archive,
    pub leases: &'a Leases,
    pub wiki: &'a str,
    /// As the audit trail names them.
    pub author: &'a str,
    /// How long a thread must have been silent.
    pub quiet_after: Micros,
    /// Readings wait for approval.
    pub review: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Next {
    /// To be given back with the reading. Absent if nothing is due.
    pub ticket: Option<String>,
    pub material: Option<Material>,
    /// Messages that have no reading yet: these, those that others are reading, and those that are not quiet.
    pub unread: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submitted {
    pub id: DerivedId,
    pub findings: u64,
    /// It waits for approval.
    pub pending: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the ticket is unknown, or its thread has gone to someone else")]
    Ticket,
    #[error("a message that was shown has changed or been forgotten")]
    Changed,
    #[error("the reading failed its checks: {}", Vec::from_iter(.0.iter().map(Fault::to_string)).join("; "))]
    Faults(Vec<Fault>),
}

/// The wiki, up to date, as of one position.
struct Snapshot {
    reader: Reader,
    scope: Scope,
    tables: Tables,
    ledger: Ledger,
}

impl Snapshot {
    fn unread(&self) -> u64 {
        self.ledger.chapters().map(|(_, chapter)| chapter.progress.unread).sum()
    }
}

impl Librarian<'_> {
    /// The newest thread that is due and that nobody else has.
    pub fn next(&self) -> Result<Next> {
        let (taken, unread) = self.take(Room::FULL, State::Out, &|_| true)?;
        let (ticket, material) = taken.map(|(ticket, assignment)| (ticket, assignment.material)).unzip();
        Ok(Next { ticket, material, unread })
    }

    /// Nothing is stored unless all of it passes. The ticket then stays good, for a better reply.
    pub fn submit(&self, ticket: &str, model: &str, reply: Reply) -> Result<std::result::Result<Submitted, Refusal>> {
        let mut leases = self.leases.lock()?;
        let Some(lease) = leases.all.iter_mut().find(|lease| lease.ticket == ticket && lease.wiki == self.wiki) else {
            return Ok(Err(Refusal::Ticket));
        };
        match &lease.state {
            State::Out => {}
            State::Done(first) => return Ok(Ok(first.clone())),
            State::Running | State::Failed => return Ok(Err(Refusal::Ticket)),
        }
        let reader = self.archive.reader()?;
        let scope = Scope::of(&reader, self.wiki)?;
        let mut stored = None;
        if let Some(assignment) = Assignment::open(&Names::new(&reader, &scope)?, lease.plan.clone())? {
            let checked = check::check(reply, &assignment);
            if !checked.faults.is_empty() {
                return Ok(Err(Refusal::Faults(checked.faults)));
            }
            stored = self.store(&assignment, model, checked)?;
        }
        let now = self.archive.now();
        match &stored {
            Some(submitted) => (lease.state, lease.until) = (State::Done(submitted.clone()), now - DAY + LEASE),
            None => leases.all.retain(|lease| lease.ticket != ticket),
        }
        self.save(leases)?;
        Ok(stored.ok_or(Refusal::Changed))
    }

    fn snapshot(&self) -> Result<Snapshot> {
        let (wikis, reader) =
            self.archive.view(VIEW_NAME, |library: &mut Library, reader| Ok((library.published(&reader)?, reader)))?;
        let scope = Scope::of(&reader, self.wiki)?;
        let saved = wikis.into_iter().find(|wiki| wiki.schema.name == self.wiki).and_then(|wiki| wiki.saved);
        let tables = saved.ok_or_else(damaged)?.tables.clone();
        let ledger = tables.get(Table::Ledger, [])?.ok_or_else(damaged)?;
        Ok(Snapshot { reader, scope, tables, ledger })
    }

    /// A date far in the future is wrong, and no sign of life.
    fn is_quiet(&self, batch: &Batch) -> bool {
        let now = self.archive.now();
        batch.last_sent.is_none_or(|sent| sent <= now.saturating_sub(self.quiet_after) || sent > now + DAY)
    }

    /// Whether it is quiet, and no lease that `counts` is in the way.
    fn is_due(&self, batch: &Batch, leases: &[Lease], counts: &dyn Fn(&Lease) -> bool) -> bool {
        let is_held = |lease: &Lease| lease.until > self.archive.now() && counts(lease);
        self.is_quiet(batch) && !leases.iter().any(|lease| is_held(lease) && lease.overlaps(self.wiki, &batch.messages))
    }

    /// Leases the first thread that is due. Also gives how many messages are unread.
    fn take(
        &self,
        room: Room,
        state: State,
        counts: &dyn Fn(&Lease) -> bool,
    ) -> Result<(Option<(String, Assignment)>, u64)> {
        let (mut leases, now) = (self.leases.lock()?, self.archive.now());
        let is_out = |lease: &&Lease| lease.wiki == self.wiki && lease.state == State::Out && lease.until > now;
        if state == State::Out && leases.all.iter().filter(is_out).count() >= LEASES_MAX {
            let problem = format!("{LEASES_MAX} readings are out, which is the most at one time");
            return Err(Error::invalid(
                problem,
                "submit one before asking for the next; each is given up after 30 minutes",
            ));
        }
        let snapshot = self.snapshot()?;
        let names = Names::new(&snapshot.reader, &snapshot.scope)?;
        let mut queue = Queue::new(&names, &snapshot.ledger, room);
        // What an endpoint failed on is still an agent's to try.
        let counts = |lease: &Lease| counts(lease) && (lease.state != State::Failed || state == State::Running);
        while let Some(batch) = queue.pop()? {
            if !self.is_due(&batch, &leases.all, &counts) {
                continue;
            }
            let known = Known::load(&snapshot.tables, &snapshot.ledger)?;
            let Some(assignment) = Assignment::new(&names, batch, room, &known)? else { continue };
            let (plan, ticket) = (assignment.plan.clone(), format!("{:032x}", fastrand::u128(..)));
            leases.all.retain(|lease| {
                matches!(lease.state, State::Done(_)) || !lease.overlaps(self.wiki, &plan.batch.messages)
            });
            let until = if state == State::Running { Micros::MAX } else { now + LEASE };
            leases.all.push(Lease {
                ticket: ticket.clone(),
                wiki: self.wiki.into(),
                plan,
                until,
                state: state.clone(),
            });
            self.save(leases)?;
            return Ok((Some((ticket, assignment)), snapshot.unread()));
        }
        Ok((None, snapshot.unread()))
    }

    /// A lease that has ended is kept for a day, so that a slow agent's work counts unless another has taken it over.
    fn save(&self, leases: Locked<'_>) -> Result<()> {
        leases.save(self.archive.now() - DAY)
    }

    /// `None` if anything that was shown has changed since.
    fn store(&self, assignment: &Assignment, model: &str, checked: Checked) -> Result<Option<Submitted>> {
        let Checked { reply, people, .. } = checked;
        let findings = reply.findings.len() as u64;
        let pending = self.review && (findings > 0 || !reply.summary.is_empty() || !reply.subjects.is_empty());
        let model = one_line(model, MODEL_CHARS_MAX);
        let reading = Reading { version: stored::VERSION, wiki: self.wiki.into(), model, reply, people };
        let derivation = Derivation {
            kind: DerivedKind::Reading,
            author: self.author.into(),
            subject: format!("{}/{}", self.wiki, assignment.plan.batch.messages[0]),
            body: serde_json::to_vec(&reading).expect("it is plain data"),
            inputs: assignment.inputs.clone(),
            read_at: assignment.plan.read_at,
            needs_approval: pending,
        };
        let id = self.archive.write(|writer| writer.derive(derivation))?;
        Ok(id.map(|id| Submitted { id, findings, pending }))
    }
}
