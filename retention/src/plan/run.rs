//! How is a plan carried out? Only as it was reviewed, and with its purges last, since the rest can be undone.

use std::time::Duration;

use annals_archive::{Act, Archive, Error, Reader, Refusal, Result, lasting_name};
use annals_proto::{Action, Cause, MessageId, Micros, Position, RetentionRun, retention_detail::About};
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use super::{Plan, PlanId, Question, Snapshot, Standing, Terms, Trust, Work, clock, id, plan_within, work_out};
use crate::{
    approval::APPROVAL_AGE_MAX,
    erasure::{self, Resumed},
    policy::{PolicyError, period::DAY, version},
};

pub const PAUSED: &str = "retention is paused, since holds placed after the recovered backup may be missing; \
    enter them again, then run `annals retention resume --reason TEXT`";
const ANEW: &str = "nothing was changed; make a new plan with `annals retention plan`, and review it";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Applied {
    pub plan: String,
    pub tombstone: u64,
    pub purge: u64,
    pub held: u64,
    pub restore: u64,
    /// What a guard kept at the last moment.
    pub refusals: Vec<Refusal>,
    /// What was due and was left, and why.
    pub left: Vec<String>,
    /// The positions of the purges' audit entries.
    pub purges: Vec<Position>,
    /// What erasures and redactions had withheld, and no guard keeps any longer. Their own entries authorise it.
    pub erased: Resumed,
}

/// Whatever could spare a message without guarding it (a restore, a label, a looser rule) holds this while it writes,
/// so that it cannot fall between a run's decision and its purge. Take it before any of the archive's locks.
pub fn between_runs() -> MutexGuard<'static, ()> {
    static RUNNING: Mutex<()> = Mutex::new(());
    RUNNING.lock()
}

/// The plan with this id, if it still stands.
pub fn recall(archive: &Archive, plan: &str) -> std::result::Result<Plan, PolicyError> {
    reviewed(archive, plan).map(|(_, plan, _)| plan)
}

/// Logs that the actor has reviewed a plan, which must still stand. It is for the caller to authenticate them.
pub fn approve(archive: &Archive, act: &Act, plan: &str) -> std::result::Result<Plan, PolicyError> {
    let (id, plan, _) = reviewed(archive, plan)?;
    archive.write(|writer| writer.record_approval(act, &id.to_string(), &[]))?;
    Ok(plan)
}

/// Does what the plan with this id showed, or nothing.
pub fn apply(archive: &Archive, act: &Act, plan: &str) -> std::result::Result<Applied, PolicyError> {
    let _running = between_runs();
    if archive.reader()?.retention_pause()?.is_some() {
        return Err(PolicyError::refused(PAUSED, "nothing was changed"));
    }
    let (id, plan, work) = reviewed(archive, plan)?;
    let reader = archive.reader()?;
    let approval = approval(&reader, &id.to_string(), &act.actor)?;
    if plan.needs_approval && approval.is_none() {
        return Err(PolicyError::refused(
            format!("the plan purges {} messages, and the policy asks for a second approver", work.purge.len()),
            format!("nothing was changed; have someone else run `annals retention approve {id}`, then apply that plan"),
        ));
    }
    let doubt = clock::Timeline::read(&reader)?.doubt(archive.now(), clock::SILENCE_MAX);
    let doubt = doubt.filter(|_| id.trust != Trust::Vouched);
    let clock_doubted = doubt.is_some() || !id.trust.allows_purges();
    let run = RetentionRun { plan: id.to_string(), clock_doubted, approval: approval.unwrap_or(0) };
    let mut applied = carry_out(archive, act, run, &plan, &work)?;
    applied.left.extend(doubt.map(|doubt| doubt.to_string()));
    Ok(Applied { erased: resume_erasures(archive, act, clock_doubted)?, ..applied })
}

/// A run that nobody reviews, for a scheduler that calls it about `every` so often. It tombstones and purges nothing
/// if together they would pass the policy's ceiling, and purges nothing that needs approval or rests on a doubted clock.
pub fn run_scheduled(archive: &Archive, act: &Act, every: Duration) -> Result<Applied> {
    let _running = between_runs();
    if archive.reader()?.retention_pause()?.is_some() {
        return Ok(Applied { left: vec![PAUSED.into()], ..Applied::default() });
    }
    let (mut plan, mut work) = plan_within(archive, Question::default(), silence_max(every))?;
    let reader = archive.reader()?;
    let mut left = Vec::from_iter(plan.clock_doubt.clone());
    if plan.needs_approval {
        left.push(format!("{} purges wait for a second approver; see `annals retention plan`", work.purge.len()));
        work.purge.clear();
    }
    let ceiling = version(&reader, None)?.map_or(0, |version| version.policy.ceiling);
    let allowed = (plan.messages * u64::from(ceiling)).div_ceil(1_000_000);
    let taken = (work.tombstone.len()
        + work.purge.iter().filter(|id| work.tombstone.binary_search(id).is_err()).count()) as u64;
    if taken > allowed {
        left.push(format!(
            "{taken} of {} messages are due, and the ceiling is {allowed}; review them with `annals retention apply`",
            plan.messages
        ));
        (work.tombstone, work.purge, plan.counts.tombstone) = (Vec::new(), Vec::new(), 0);
    }
    let clock_doubted = plan.clock_doubt.is_some();
    let run = RetentionRun { plan: plan.id.clone().unwrap_or_default(), clock_doubted, approval: 0 };
    // An idle run is logged once a day, as a witness to the clock.
    let needs_witness =
        clock::Timeline::read(&reader)?.last().is_some_and(|last| archive.now() >= last.saturating_add(DAY));
    let is_logged = work != Work::default() || (needs_witness && !clock_doubted);
    let applied = match is_logged {
        true => carry_out(archive, act, run, &plan, &work)?,
        false => Applied { plan: run.plan, held: plan.counts.held, ..Applied::default() },
    };
    Ok(Applied { left, erased: resume_erasures(archive, act, clock_doubted)?, ..applied })
}

/// For a scheduler that runs no rules: purges only what erasures and redactions withheld, once its ground has ended.
pub fn run_erasures(archive: &Archive, act: &Act, every: Duration) -> Result<Applied> {
    let (_running, reader, now) = (between_runs(), archive.reader()?, archive.now());
    if reader.totals().erasures == 0 && reader.redactions()?.is_empty() && reader.orphaned_memos()?.is_empty() {
        return Ok(Applied::default());
    }
    let timeline = clock::Timeline::read(&reader)?;
    // The first run may come long after the policy was set, so it is allowed as much as one by hand.
    if let Some(doubt) = timeline.doubt(now, silence_max(every).max(clock::SILENCE_MAX)) {
        return Ok(Applied { left: vec![doubt.to_string()], ..Applied::default() });
    }
    if timeline.last().is_some_and(|last| now >= last.saturating_add(DAY)) {
        archive.write(|writer| writer.record_retention_run(act, RetentionRun::default()))?;
    }
    Ok(Applied { erased: erasure::resume(archive, act)?, ..Applied::default() })
}

fn silence_max(every: Duration) -> Micros {
    Micros::try_from(every.as_micros()).unwrap_or(Micros::MAX).saturating_mul(2).saturating_add(2 * DAY)
}

/// Only the clock says that a keep period has ended.
fn resume_erasures(archive: &Archive, act: &Act, clock_doubted: bool) -> Result<Resumed> {
    if clock_doubted { Ok(Resumed::default()) } else { erasure::resume(archive, act) }
}

fn carry_out(archive: &Archive, act: &Act, run: RetentionRun, plan: &Plan, work: &Work) -> Result<Applied> {
    let mut applied = Applied { plan: run.plan.clone(), held: plan.counts.held, ..Applied::default() };
    let act = Act { scope: format!("retention {}", run.plan), ..act.clone() };
    archive.write(|writer| writer.record_retention_run(&act, run))?;
    applied.restore =
        archive.write_in_portions(&work.restore, |writer, ids| writer.restore(&act, ids, Cause::Rule))?.changed;
    let count_live = |reader: annals_archive::Reader| reader.totals().live + reader.totals().live_memos;
    // Counts only those that were live.
    let hide = |writer: &mut annals_archive::Writer, ids: &[MessageId]| {
        let (live, outcome) = (count_live(writer.reader()?), writer.forget(&act, ids, Cause::Rule)?);
        Ok(annals_archive::Outcome { changed: live - count_live(writer.reader()?), ..outcome })
    };
    applied.tombstone = archive.write_in_portions(&work.tombstone, hide)?.changed;
    let purged = archive.purge(&act, &work.purge, Cause::Rule)?;
    Ok(Applied { purge: purged.changed, refusals: purged.refusals, purges: purged.entries, ..applied })
}

/// The plan as it was shown, if it comes out the same today.
fn reviewed(archive: &Archive, text: &str) -> std::result::Result<(PlanId, Plan, Work), PolicyError> {
    let id = PlanId::read(text).ok_or_else(|| {
        Error::invalid(
            "that is not the id of a plan",
            "`annals retention plan` prints one; a plan made with --at has none",
        )
    })?;
    if !(0..=APPROVAL_AGE_MAX).contains(&archive.now().saturating_sub(id.at)) {
        return Err(PolicyError::refused(
            "the plan is over 30 days old, or the clock has gone back since it was made",
            ANEW,
        ));
    }
    let snapshot = Snapshot::of(archive)?;
    let mut standing = Standing::at(snapshot.reader())?;
    if id::short(&standing.basis) != id.basis {
        return Err(PolicyError::refused(
            "rules, labels, triggers or holds have changed since the plan was made",
            ANEW,
        ));
    }
    let terms = Terms { now: id.at, at: id.at, before: id.position, trust: id.trust };
    let (mut plan, work) = work_out(&snapshot, &mut standing, terms)?;
    if PlanId::new(id.position, id.at, id.trust, &standing.basis, &work) != id {
        return Err(PolicyError::refused(
            "the plan has been applied, or its messages have changed since it was made",
            ANEW,
        ));
    }
    plan.id = Some(id.to_string());
    Ok((id, plan, work))
}

/// The position of an approval of the plan by anyone but `applier`.
fn approval(reader: &Reader, plan: &str, applier: &str) -> Result<Option<Position>> {
    let mut approvals = reader.audit_entries_of(Action::PlanApprove)?.into_iter();
    let found = approvals.find(|entry| {
        lasting_name(&entry.detail.actor) != lasting_name(applier)
            && matches!(entry.about_retention(), Some(About::Approval(approval)) if approval.plan == plan)
    });
    Ok(found.map(|entry| entry.position))
}
