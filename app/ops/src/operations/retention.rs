//! Planning, approving, running and explaining retention.

use std::time::Duration;

use annals_proto::{Action, MessageId};
use annals_retention::copies::{self, Traces};
use annals_retention::plan::{self, Applied, Explanation, Plan, Question, Work};
use serde::{Deserialize, Serialize};

use super::approvals::approver;
use crate::{Context, Operation, Result, Right, selection::period};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PlanRetention {
    /// A time, or a date for the start of that day in UTC. Now, if absent.
    pub at: Option<String>,
    pub trust_clock: bool,
    /// Also name every message, and look for copies however long that takes.
    pub with_ids: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Planned {
    #[serde(flatten)]
    pub plan: Plan,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ids: Option<Work>,
    /// Absent if nothing is purged. Without `with_ids`, also if the plan looks ahead or purges over 50,000.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traces: Option<Traces>,
}

impl Operation for PlanRetention {
    const NAME: &'static str = "plan_retention";
    const RIGHT: Right = Right::Govern;
    type Output = Planned;

    fn run(self, context: &Context<'_>) -> Result<Planned> {
        let at = self.at.as_deref().map(period).transpose()?.map(|(start, _)| start);
        let (plan, work) = plan::plan(context.archive(), Question { at, trust_clock: self.trust_clock })?;
        let is_quick = plan.id.is_some() && work.purge.len() <= copies::PASS_SOURCES_MAX;
        let is_wanted = (self.with_ids || is_quick) && !work.purge.is_empty();
        let traces = is_wanted
            .then(|| copies::find(context.archive(), &work.purge, &[]).map(|found| found.traces))
            .transpose()?;
        if self.with_ids {
            context.previewed("", work.purge.iter().copied());
        }
        Ok(Planned { plan, traces, ids: self.with_ids.then_some(work) })
    }
}

/// An earlier plan, if it still stands.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecallPlan {
    pub plan: String,
}

impl Operation for RecallPlan {
    const NAME: &'static str = "recall_plan";
    const RIGHT: Right = Right::Govern;
    type Output = Plan;

    fn run(self, context: &Context<'_>) -> Result<Plan> {
        Ok(plan::recall(context.archive(), &self.plan)?)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApprovePlan {
    pub plan: String,
    pub reason: Option<String>,
}

impl Operation for ApprovePlan {
    const NAME: &'static str = "approve_plan";
    const RIGHT: Right = Right::Govern;
    type Output = Plan;

    fn run(self, context: &Context<'_>) -> Result<Plan> {
        Ok(plan::approve(context.archive(), &approver(context.actor, self.reason.as_deref())?, &self.plan)?)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApplyPlan {
    pub plan: String,
    pub reason: Option<String>,
}

impl Operation for ApplyPlan {
    const NAME: &'static str = "apply_plan";
    const RIGHT: Right = Right::Govern;
    const PURGES: bool = true;
    type Output = Applied;

    fn run(self, context: &Context<'_>) -> Result<Applied> {
        if !context.logged(Action::RetentionRun)?.is_empty() {
            let count =
                |action| Result::Ok(context.logged(action)?.iter().map(|entry| entry.audit.targets.len() as u64).sum());
            return Ok(Applied {
                plan: self.plan,
                tombstone: count(Action::Forget)?,
                purge: count(Action::Purge)?,
                restore: count(Action::Restore)?,
                purges: context.logged(Action::Purge)?.iter().map(|entry| entry.position).collect(),
                left: vec!["the run was interrupted, so `annals retention plan` may show that some is left".into()],
                ..Applied::default()
            });
        }
        Ok(plan::apply(context.archive(), &context.actor.act_with(self.reason.as_deref())?, &self.plan)?)
    }
}

/// A run that nobody reviews, within the policy's ceiling. What it leaves undone is in `left`, and deserves an alert.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunRetention {
    /// How often it is called. A much longer silence is taken for a jump of the clock.
    pub every_seconds: u64,
}

impl Operation for RunRetention {
    const NAME: &'static str = "run_retention";
    const RIGHT: Right = Right::Govern;
    const PURGES: bool = true;
    type Output = Applied;

    fn run(self, context: &Context<'_>) -> Result<Applied> {
        Ok(plan::run_scheduled(context.archive(), &context.actor.plain_act(), Duration::from_secs(self.every_seconds))?)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExplainRetention {
    pub id: MessageId,
}

impl Operation for ExplainRetention {
    const NAME: &'static str = "explain_retention";
    const RIGHT: Right = Right::Govern;
    type Output = Explanation;

    fn run(self, context: &Context<'_>) -> Result<Explanation> {
        Ok(plan::explain(context.archive(), self.id)?)
    }
}
