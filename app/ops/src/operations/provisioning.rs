//! Reading and changing users and groups, as a directory does by SCIM. An inner error is the request's fault.

use annals_access::scim::{self, Change, Kind, Page, Problem};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Context, Operation, Result, Right};

#[derive(Serialize, Deserialize)]
pub struct GetResource {
    pub kind: Kind,
    pub id: String,
}

impl Operation for GetResource {
    const NAME: &'static str = "get_resource";
    const RIGHT: Right = Right::Provision;
    type Output = std::result::Result<Value, Problem>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        Ok(scim::get(&context.archive().reader()?, self.kind, &self.id)?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListResources {
    pub kind: Kind,
    pub filter: Option<String>,
    pub skip: usize,
    pub count: usize,
}

impl Operation for ListResources {
    const NAME: &'static str = "list_resources";
    const RIGHT: Right = Right::Provision;
    type Output = std::result::Result<Page, Problem>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        Ok(scim::list(&context.archive().reader()?, self.kind, self.filter.as_deref(), self.skip, self.count)?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct ChangeResource {
    pub kind: Kind,
    pub change: Change,
}

impl Operation for ChangeResource {
    const NAME: &'static str = "change_resource";
    const RIGHT: Right = Right::Provision;
    type Output = std::result::Result<Value, Problem>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (act, provider) = (context.actor.plain_act(), context.engine.authenticator.provider());
        context.writing(|writer| Ok(scim::change(writer, &act, provider, self.kind, &self.change)?))
    }
}
