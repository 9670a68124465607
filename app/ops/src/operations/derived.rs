//! Reviewing, withdrawing and purging what was made from messages: readings, prose, saved answers, corrections and replies.

use annals_archive::{Derived, Reader, Standing};
use annals_compiler::librarian::Reading;
use annals_compiler::{grounding::Statement, written::Written};
use annals_proto::{Action, DerivedId, DerivedKind, MessageId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::audit::Logged;
use crate::{Code, Context, Failure, Operation, Result, Right, timestamp};

pub const LISTED_ITEMS_MAX: usize = 200;

#[derive(Serialize, Deserialize)]
pub struct ShownDerived {
    pub id: DerivedId,
    pub kind: DerivedKind,
    pub standing: Standing,
    pub by: String,
    pub at: Option<Timestamp>,
    pub wiki: Option<String>,
    /// Of its page; or else what it corrects or replies to.
    pub title: String,
    pub model: Option<String>,
    pub claims: Vec<Statement>,
    /// Every message that it was made from, cited or not.
    pub inputs: Vec<MessageId>,
}

impl ShownDerived {
    fn of(reader: &Reader, item: Derived) -> Result<Self> {
        let (wiki, title, model, claims) = match (Written::of(&item), Reading::of(&item)) {
            (Some(Written { wiki, title, model, claims, .. }), _) => (Some(wiki), title, model, claims),
            (_, Some(Reading { wiki, model, reply, .. })) => {
                let thread = item.inputs.about().next().map(|first| format!("the thread of {first}"));
                let title = Vec::from_iter(thread.into_iter().chain(reply.subjects.clone())).join(", ");
                (Some(wiki), title, Some(model), reply.statements())
            }
            (None, None) => {
                let body: serde_json::Value = serde_json::from_slice(&item.body).unwrap_or_default();
                let claims = body["text"].as_str().map(|text| Statement { text: text.into(), evidence: Vec::new() });
                (None, item.subject, None, Vec::from_iter(claims))
            }
        };
        let Derived { id, kind, standing, author, recorded_at, inputs, .. } = item;
        let (at, inputs) = (timestamp(recorded_at), inputs.messages().collect());
        Ok(Self { id, kind, standing, by: reader.named_actor(&author)?, at, wiki, title, model, claims, inputs })
    }
}

/// Up to 200 whose inputs are all live, oldest first.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListDerived {
    /// `pending` gives the review queue.
    pub standing: Option<Standing>,
    /// The last id of the answer before.
    pub after: Option<DerivedId>,
}

impl Operation for ListDerived {
    const NAME: &'static str = "list_derived";
    const RIGHT: Right = Right::Govern;
    type Output = Vec<ShownDerived>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let reader = context.archive().reader()?;
        let items = reader.derived_after(self.after, self.standing, &context.actor.access(), LISTED_ITEMS_MAX)?;
        context.showed(&reader, items.iter().flat_map(|item| item.inputs.messages()))?;
        items.into_iter().map(|item| ShownDerived::of(&reader, item)).collect()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShowDerived {
    pub id: DerivedId,
}

impl Operation for ShowDerived {
    const NAME: &'static str = "show_derived";
    const RIGHT: Right = Right::Govern;
    type Output = ShownDerived;

    fn run(self, context: &Context<'_>) -> Result<ShownDerived> {
        let reader = context.archive().reader()?;
        let item = reader.derived_item(self.id, &context.actor.access())?;
        context.showed(&reader, item.iter().flat_map(|item| item.inputs.messages()))?;
        item.map(|item| ShownDerived::of(&reader, item)).transpose()?.ok_or_else(|| {
            let problem =
                format!("there is no derived item {}, or something that it was made from is forgotten", self.id);
            Failure::new(Code::NotFound, problem, "`annals derived list` shows them")
        })
    }
}

/// Compiled wikis follow before this returns.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReviewDerived {
    pub ids: Vec<DerivedId>,
    /// Publishes them. Otherwise they are withdrawn.
    pub approve: bool,
    pub reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Reviewed {
    pub changed: Vec<DerivedId>,
}

impl Operation for ReviewDerived {
    const NAME: &'static str = "review_derived";
    const RIGHT: Right = Right::Govern;
    type Output = Reviewed;

    fn run(self, context: &Context<'_>) -> Result<Reviewed> {
        let act = context.actor.act_with(self.reason.as_deref())?;
        let earlier = context.logged(if self.approve { Action::DerivedApprove } else { Action::DerivedWithdraw })?;
        let changed = context.archive().write(|writer| match self.approve {
            true => writer.approve_derived(&act, &self.ids),
            false => writer.withdraw_derived(&act, &self.ids),
        })?;
        Ok(Reviewed {
            changed: earlier.into_iter().flat_map(|entry| entry.audit.targets).map(DerivedId).chain(changed).collect(),
        })
    }
}

/// Destroys one item, and leaves what it was made from.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PurgeDerived {
    pub id: DerivedId,
    pub reason: String,
}

impl Operation for PurgeDerived {
    const NAME: &'static str = "purge_derived";
    const RIGHT: Right = Right::Govern;
    const PURGES: bool = true;
    type Output = Logged;

    fn run(self, context: &Context<'_>) -> Result<Logged> {
        let act = context.actor.act(&self.reason, &format!("derived item {}", self.id))?;
        let purge = || {
            context.archive().purge_derived(&act, self.id)?.map_err(|refusal| {
                let problem = format!("{} was made from {}, which is kept: {}", self.id, refusal.id, refusal.ground);
                Failure::new(Code::Refused, problem, "`annals derived withdraw` takes it out of use meanwhile")
            })
        };
        Ok(Logged { position: context.purging_once(purge)? })
    }
}
