//! Saying that identities are one person, and taking that back.

use annals_proto::{Action, PersonId, Position};
use annals_retention::{people, plan::between_runs};
use serde::{Deserialize, Serialize};

use crate::{Code, Context, Failure, Operation, Purpose, Result, Right, Selection};

#[derive(Serialize, Deserialize)]
pub struct Linked {
    pub position: Position,
    /// The first identity that was named, and all that are linked to it now.
    pub people: Vec<PersonId>,
}

fn identity(context: &Context<'_>, name: &String) -> Result<PersonId> {
    let reader = context.archive().reader()?;
    let found = Selection::people_named(std::slice::from_ref(name), &reader, context.actor, Purpose::Read)?;
    if let [only] = &found[..] {
        return Ok(only.id);
    }
    let labels: Vec<_> = found.iter().map(|person| format!("{} ({})", person.id, person.channel)).collect();
    Err(Failure::usage(
        format!("{name} is ambiguous: it could be {}", labels.join(" or ")),
        "give the id of each that you mean",
    ))
}

fn linked(context: &Context<'_>, position: Position, person: PersonId) -> Result<Linked> {
    Ok(Linked { position, people: people::linked(&context.archive().reader()?, person)?.into_iter().collect() })
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LinkPeople {
    pub person: String,
    pub others: Vec<String>,
    pub reason: String,
}

impl Operation for LinkPeople {
    const NAME: &'static str = "link_people";
    const RIGHT: Right = Right::Govern;
    type Output = Linked;

    fn run(self, context: &Context<'_>) -> Result<Linked> {
        let (person, act) = (identity(context, &self.person)?, context.actor.act(&self.reason, "")?);
        let others = self.others.iter().map(|name| identity(context, name)).collect::<Result<Vec<_>>>()?;
        let all = context.archive().reader()?.links()?.groups_of(others.iter().copied().chain([person]))?;
        if !all.is_disjoint(&context.actor.identities) {
            let help = "it would add to what you read unrecorded, so another officer or the owner must do it";
            return Err(Failure::new(Code::Forbidden, "nobody may link an identity to their own", help));
        }
        // Linking again does no harm, and hides whatever a restriction has come to cover.
        let position = context.archive().write(|writer| writer.link(&act, person, &others))?;
        linked(context, context.first_logged(Action::PeopleLink)?.unwrap_or(position), person)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UnlinkPeople {
    pub person: String,
    /// Absent for everyone.
    pub from: Option<String>,
    pub reason: String,
}

impl Operation for UnlinkPeople {
    const NAME: &'static str = "unlink_people";
    const RIGHT: Right = Right::Govern;
    type Output = Linked;

    fn run(self, context: &Context<'_>) -> Result<Linked> {
        let (person, act) = (identity(context, &self.person)?, context.actor.act(&self.reason, "")?);
        let from = self.from.as_ref().map(|name| identity(context, name)).transpose()?;
        // It may take messages out from under a rule that deletes.
        let _no_run = between_runs();
        let unlink = || Ok(context.archive().write(|writer| writer.unlink(&act, person, from))?);
        linked(context, context.once(Action::PeopleUnlink, unlink)?, person)
    }
}
