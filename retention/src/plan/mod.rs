//! What would a retention run do, and how is exactly that done?
//!
//! A plan is worked out from the archive alone and is stored nowhere. Its id says when it was made and what it came to,
//! so that [`apply`] can work it out again and refuse it if the answer differs.

mod clock;
mod explain;
mod id;
mod run;
mod snapshot;
mod standing;

use std::collections::BTreeMap;

use annals_archive::{Archive, Reader, Result};
use annals_proto::{ConversationId, MessageId, Micros, Position, State};
pub use explain::{Explanation, RuleFinding, explain};
use id::{PlanId, Trust};
use jiff::Timestamp;
pub use run::{Applied, PAUSED, apply, approve, between_runs, recall, run_erasures, run_scheduled};
use serde::{Deserialize, Serialize};
pub(crate) use snapshot::Snapshot;
pub(crate) use standing::Standing;

use crate::policy::{Begins, InForce, Wait, decide, needs_approval, period::timestamp};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Question {
    /// Now, if absent.
    pub at: Option<Micros>,
    /// Someone has checked the clock, so a long silence is no jump.
    pub trust_clock: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// What `apply` takes. A plan for another time than now has none.
    pub id: Option<String>,
    pub at: Timestamp,
    #[serde(flatten)]
    pub counts: Tally,
    /// Agents' notes and outcomes that are not due themselves, but rest on what is purged and follow it.
    pub notes: usize,
    /// Tombstoned, with the grace still running.
    pub in_grace: u64,
    /// Past their delete date, with a keep period still running.
    pub kept: u64,
    /// Under a rule that deletes, but with no date that can be believed.
    pub undated: u64,
    /// Due for a purge, which waits until someone vouches for the clock.
    pub postponed: u64,
    pub clock_doubt: Option<String>,
    /// All that are not purged yet.
    pub messages: u64,
    pub needs_approval: bool,
    /// By rule and conversation. A message counts once, in the first of its conversations.
    pub lines: Vec<Line>,
}

/// A message that is both tombstoned and purged by the plan's time counts as each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Live messages that are hidden.
    pub tombstone: u64,
    pub purge: u64,
    /// Expired, but a hold or a restriction stands against the purge.
    pub held: u64,
    /// Lose a rule's tombstone, since no rule would place it now.
    pub restore: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    /// Absent for what is restored because no rule deletes it.
    pub rule: Option<String>,
    pub conversation: ConversationId,
    pub conversation_name: String,
    #[serde(flatten)]
    pub counts: Tally,
}

/// The messages themselves, in the order of their ids.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    /// Also those that are hidden already for another cause: their grace starts with this tombstone.
    pub tombstone: Vec<MessageId>,
    pub purge: Vec<MessageId>,
    pub restore: Vec<MessageId>,
}

/// For a later time, supposes that runs take place whenever something falls due, and that nothing else changes.
pub fn plan(archive: &Archive, question: Question) -> Result<(Plan, Work)> {
    plan_within(archive, question, clock::SILENCE_MAX)
}

fn plan_within(archive: &Archive, question: Question, silence_max: Micros) -> Result<(Plan, Work)> {
    let (snapshot, now) = (Snapshot::of(archive)?, archive.now());
    let mut standing = Standing::at(snapshot.reader())?;
    let doubt = standing.timeline.doubt(now, silence_max).filter(|_| !question.trust_clock);
    let trust = match &doubt {
        _ if question.trust_clock => Trust::Vouched,
        Some(doubt) if question.at.is_none() => doubt.trust(),
        _ => Trust::Usual,
    };
    let position = snapshot.reader().bookmark().position;
    let terms = Terms { now, at: question.at.unwrap_or(now), before: position, trust };
    let (mut plan, work) = work_out(&snapshot, &mut standing, terms)?;
    plan.clock_doubt = doubt.map(|doubt| doubt.to_string());
    plan.id = question.at.is_none().then(|| PlanId::new(position, now, trust, &standing.basis, &work).to_string());
    Ok((plan, work))
}

#[derive(Clone, Copy)]
struct Terms {
    now: Micros,
    at: Micros,
    /// Messages that arrived from this position on are left for the next plan.
    before: Position,
    trust: Trust,
}

fn work_out(snapshot: &Snapshot<'_>, standing: &mut Standing, terms: Terms) -> Result<(Plan, Work)> {
    let (reader, Terms { now, at, before, trust }) = (snapshot.reader(), terms);
    let rules = InForce::at(reader)?;
    let (mut plan, mut work, mut lines) = (Plan::empty(at), Work::default(), BTreeMap::<_, Tally>::new());
    snapshot.each(&[&rules], standing, |standing, message| {
        let (id, row) = (message.id(), message.row());
        if id.0 >= before {
            return Ok(());
        }
        let case = standing.case(reader, &rules, message)?;
        let decision = decide(rules.policy(), &case, now);
        let restore = decision.restore && trust != Trust::Behind;
        let stays_tombstoned = case.tombstoned_by_rule.is_some() && !restore;
        let tombstone = !stays_tombstoned && decision.delete.is_some_and(|delete| delete.at <= at);
        let purge = decision.purge_at <= at && trust.allows_purges();
        let is_waiting = decision.purge_at > at && decision.expiry.is_some_and(|expiry| expiry.at <= at);
        let is_shown = row.state() == State::Live || (restore && row.all_tombstones().count() == 1);
        let counts = Tally {
            tombstone: (tombstone && is_shown).into(),
            purge: purge.into(),
            held: (is_waiting && case.held).into(),
            restore: restore.into(),
        };
        for (is_so, list) in [(tombstone, &mut work.tombstone), (purge, &mut work.purge), (restore, &mut work.restore)]
        {
            list.extend(is_so.then_some(id));
        }
        let is_undated =
            case.rules.iter().any(|it| it.rule.delete_after.is_some() && matches!(it.begins, Begins::NoLaterThan(_)));
        plan.messages += 1;
        plan.undated += u64::from(is_undated);
        plan.postponed += u64::from(decision.purge_at <= at && !purge);
        plan.kept += u64::from(is_waiting && decision.purge_waits_for == Wait::Keep);
        plan.in_grace +=
            u64::from(is_waiting && matches!(decision.purge_waits_for, Wait::Grace | Wait::GraceAfterRelease));
        if counts != Tally::default() {
            let rule = decision.expiry.map(|expiry| expiry.rule);
            lines.entry((rule, row.conversations().next().unwrap_or(ConversationId(0)))).or_default().add(counts);
            plan.counts.add(counts);
        }
        Ok(())
    })?;
    [&mut work.tombstone, &mut work.purge, &mut work.restore].into_iter().for_each(|ids| ids.sort_unstable());
    if !work.purge.is_empty() {
        plan.notes = reader.memos_going_with(&work.purge)?.len();
    }
    plan.needs_approval = !work.purge.is_empty() && needs_approval(reader, now)?;
    plan.lines = lines.into_iter().map(|(key, counts)| line(reader, &rules, key, counts)).collect::<Result<_>>()?;
    Ok((plan, work))
}

fn line(reader: &Reader, rules: &InForce, key: (Option<usize>, ConversationId), counts: Tally) -> Result<Line> {
    let (rule, conversation) = (key.0.map(|index| rules.policy().rules[index].name.clone()), key.1);
    let conversation_name = reader.conversation(conversation)?.map(|found| found.name).unwrap_or_default();
    Ok(Line { rule, conversation, conversation_name, counts })
}

impl Plan {
    fn empty(at: Micros) -> Self {
        Self {
            id: None,
            at: timestamp(at).unwrap_or(Timestamp::MAX),
            counts: Tally::default(),
            notes: 0,
            in_grace: 0,
            kept: 0,
            undated: 0,
            postponed: 0,
            clock_doubt: None,
            messages: 0,
            needs_approval: false,
            lines: Vec::new(),
        }
    }
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.tombstone += other.tombstone;
        self.purge += other.purge;
        self.held += other.held;
        self.restore += other.restore;
    }
}
