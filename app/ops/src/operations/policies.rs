//! Checking, setting and showing the policy, and the labels and triggers that its rules go by.

use annals_archive::Access;
use annals_proto::{Action, Position};
use annals_retention::policy::{self, PolicyError, PolicyVersion, Review, labels, triggers};
use annals_select::Reach;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::forgetting::Applied;
use crate::{Code, Context, Failure, Operation, Purpose, Result, Right, Selection, selection::period, timestamp};

impl From<PolicyError> for Failure {
    fn from(error: PolicyError) -> Self {
        match error {
            PolicyError::Archive(error) => error.into(),
            PolicyError::Refused { problem, help } => Self::new(Code::Refused, problem, help),
            PolicyError::File(_) => {
                Self::usage(error.to_string(), "nothing was changed; docs/retention.md lists the keys")
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckPolicy {
    /// In TOML.
    pub text: String,
}

impl Operation for CheckPolicy {
    const NAME: &'static str = "check_policy";
    const RIGHT: Right = Right::Govern;
    type Output = Review;

    fn run(self, context: &Context<'_>) -> Result<Review> {
        // It counts the messages that hold any words that a rule names.
        context.previewed("", []);
        Ok(policy::review(context.archive(), &self.text)?)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct ShownPolicy {
    /// 0 if none has been set.
    pub version: usize,
    pub position: Option<Position>,
    pub at: Option<Timestamp>,
    pub actor: Option<String>,
    pub grace: Option<String>,
    pub rules: Vec<ShownRule>,
    /// The file as it was written.
    pub text: String,
}

#[derive(Serialize, Deserialize)]
pub struct ShownRule {
    pub name: String,
    pub keep_for: Option<String>,
    pub delete_after: Option<String>,
    pub never_record: bool,
    pub locked: bool,
    pub legal_basis: Option<String>,
}

impl From<PolicyVersion> for ShownPolicy {
    fn from(PolicyVersion { number, position, at, actor, policy }: PolicyVersion) -> Self {
        let rules = policy.rules.into_iter().map(|rule| ShownRule {
            name: rule.name,
            keep_for: rule.keep_for.map(policy::period::in_words),
            delete_after: rule.delete_after.map(policy::period::in_words),
            never_record: rule.never_record,
            locked: rule.locked,
            legal_basis: Some(rule.legal_basis).filter(|basis| !basis.is_empty()),
        });
        Self {
            version: number,
            position: Some(position),
            at: timestamp(at),
            actor: Some(actor),
            grace: policy.grace.map(policy::period::in_words),
            rules: rules.collect(),
            text: policy.text,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetPolicy {
    pub text: String,
    pub reason: Option<String>,
    /// The version that it was checked against. If another has been set since, it is refused.
    pub replacing: Option<usize>,
}

impl Operation for SetPolicy {
    const NAME: &'static str = "set_policy";
    const RIGHT: Right = Right::Govern;
    type Output = ShownPolicy;

    fn run(self, context: &Context<'_>) -> Result<ShownPolicy> {
        let act = context.actor.act_with(self.reason.as_deref())?;
        if let Some(position) = context.first_logged(Action::PolicySet)?
            && let Some(set) =
                policy::versions(&context.archive().reader()?)?.into_iter().find(|it| it.position == position)
        {
            return Ok(set.into());
        }
        Ok(policy::set(context.archive(), &act, &self.text, self.replacing)?.into())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShowPolicy {
    /// The one in force, if absent.
    pub version: Option<usize>,
}

impl Operation for ShowPolicy {
    const NAME: &'static str = "show_policy";
    const RIGHT: Right = Right::Govern;
    type Output = ShownPolicy;

    fn run(self, context: &Context<'_>) -> Result<ShownPolicy> {
        match (policy::version(&context.archive().reader()?, self.version)?, self.version) {
            (None, Some(number)) => Err(Failure::new(
                Code::NotFound,
                format!("there is no version {number} of the policy, or its terms were purged"),
                "`annals policy show` gives the latest",
            )),
            (found, _) => Ok(found.map(Into::into).unwrap_or_default()),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChangeLabel {
    pub label: String,
    pub selection: Selection,
    #[serde(default)]
    pub remove: bool,
    pub reason: String,
}

impl Operation for ChangeLabel {
    const NAME: &'static str = "change_label";
    const RIGHT: Right = Right::Govern;
    type Output = Applied;

    fn run(self, context: &Context<'_>) -> Result<Applied> {
        let archive = context.archive();
        let predicate = self.selection.resolve(&archive.reader()?, context.actor, Purpose::Change)?;
        let act = context.actor.act(&self.reason, &Selection::describe(&predicate))?;
        let (ids, _) = Selection::find(archive, &predicate, Reach::Certain, &Access::EVERYTHING)?;
        let earlier = context.logged(Action::Label)?;
        let mut outcome = labels::change(archive, &act, &self.label, &ids, self.remove)?;
        outcome.changed += earlier.iter().map(|entry| entry.audit.targets.len() as u64).sum::<u64>();
        outcome.entries.splice(..0, earlier.iter().map(|entry| entry.position));
        Ok(outcome.into())
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListLabels {}

#[derive(Serialize, Deserialize)]
pub struct ListedLabel {
    pub label: String,
    /// Counting any that have been purged since.
    pub messages: usize,
}

impl Operation for ListLabels {
    const NAME: &'static str = "list_labels";
    const RIGHT: Right = Right::Govern;
    type Output = Vec<ListedLabel>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let labels = context.archive().reader()?.labels()?;
        Ok(labels.into_iter().map(|(label, messages)| ListedLabel { label, messages }).collect())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetTrigger {
    pub name: String,
    /// `None` for every message. An empty selection is refused, so that this is never an oversight.
    pub selection: Option<Selection>,
    /// A date or a time; now, if absent.
    pub at: Option<String>,
    /// It has not happened after all.
    #[serde(default)]
    pub cancel: bool,
    pub reason: String,
}

#[derive(Serialize, Deserialize)]
pub struct ShownTrigger {
    pub name: String,
    /// Null if it takes an earlier one back.
    pub at: Option<Timestamp>,
    /// What it is about, in words.
    pub scope: String,
    pub position: Position,
    pub logged_at: Option<Timestamp>,
    pub actor: String,
    /// The rules in force that count from it.
    pub rules: Vec<String>,
}

impl Operation for SetTrigger {
    const NAME: &'static str = "set_trigger";
    const RIGHT: Right = Right::Govern;
    type Output = ShownTrigger;

    fn run(self, context: &Context<'_>) -> Result<ShownTrigger> {
        let (archive, reader) = (context.archive(), context.archive().reader()?);
        let predicate =
            self.selection.map(|selection| selection.resolve_to_keep(&reader, context.actor, Purpose::Change));
        let predicate = predicate.transpose()?.unwrap_or_default();
        let act = context.actor.act(&self.reason, &Selection::describe(&predicate))?;
        let at = self.at.as_deref().map(period).transpose()?.map_or_else(|| archive.now(), |(start, _)| start);
        let position = context.once(Action::Trigger, || {
            Ok(triggers::record(archive, &act, &self.name, (!self.cancel).then_some(at), &predicate)?)
        })?;
        let mut all = context.perform(ListTriggers {})?.into_iter();
        Ok(all.rfind(|trigger| trigger.position == position).expect("it was just logged"))
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListTriggers {}

impl Operation for ListTriggers {
    const NAME: &'static str = "list_triggers";
    const RIGHT: Right = Right::Govern;
    type Output = Vec<ShownTrigger>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let reader = context.archive().reader()?;
        let rules = policy::version(&reader, None)?.map(|version| version.policy.rules).unwrap_or_default();
        let shown = triggers::list(&reader)?.into_iter().map(|trigger| {
            let scope = Selection::describe(&trigger.predicate);
            ShownTrigger {
                rules: rules.iter().filter(|rule| rule.trigger == trigger.name).map(|rule| rule.name.clone()).collect(),
                name: trigger.name,
                at: trigger.at.and_then(timestamp),
                scope: if scope.is_empty() { "every message".into() } else { scope },
                position: trigger.position,
                logged_at: timestamp(trigger.logged_at),
                actor: trigger.actor,
            }
        });
        Ok(shown.collect())
    }
}
