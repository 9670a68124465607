//! How are tokens, grants, policies, labels, triggers, wiki schemas and processors put in force, and taken out of it?

use annals_proto::{
    Action, Audit, Grant, Labelling, MessageId, Policy, Position, Processor, Token, Trigger, WikiSchema, detail::About,
    retention_detail,
};
use annals_select::names::fold;

use super::{
    Act, TARGETS_PER_ENTRY_MAX, Writer,
    entries::{about_retention, entry},
};
use crate::{Error, Register, Result};

impl Writer {
    pub fn create_token(&mut self, act: &Act, token: Token) -> Result<Position> {
        let name = fold(&token.name);
        if let Some(same) = self.reader()?.tokens()?.iter().find(|known| fold(&known.terms.name) == name) {
            let problem = format!("there already is a token named {}", same.terms.name);
            return Err(Error::invalid(problem, "revoke it, or choose another name"));
        }
        self.log(act, entry(Action::TokenCreate), Some(About::Token(token)))
    }

    pub fn revoke_token(&mut self, act: &Act, name: &str) -> Result<Position> {
        self.end(act, Register::Tokens, Action::TokenRevoke, name)?
            .ok_or_else(|| Error::invalid(format!("there is no token named {name}"), "`annals token list` shows them"))
    }

    pub fn add_grant(&mut self, act: &Act, grant: Grant) -> Result<Position> {
        if self.reader()?.in_force_as(Register::Grants, &grant.name)?.is_some() {
            let problem = format!("there already is a grant named {}", grant.name);
            return Err(Error::invalid(problem, "revoke it, or choose another name"));
        }
        self.log(act, entry(Action::GrantAdd), Some(About::Grant(grant)))
    }

    pub fn revoke_grant(&mut self, act: &Act, name: &str) -> Result<Position> {
        self.end(act, Register::Grants, Action::GrantRevoke, name)?
            .ok_or_else(|| Error::invalid(format!("there is no grant named {name}"), "`annals grant list` shows them"))
    }

    /// The caller has checked it against the locks of the one in force.
    pub fn set_policy(&mut self, act: &Act, policy: Policy) -> Result<Position> {
        self.log(act, entry(Action::PolicySet), about_retention(retention_detail::About::Policy(policy)))
    }

    /// Gives the entries, of which there are none without messages.
    pub fn label(&mut self, act: &Act, labelling: &Labelling, messages: &[MessageId]) -> Result<Vec<Position>> {
        let about = about_retention(retention_detail::About::Labelling(labelling.clone()));
        let log = |part: &[MessageId]| {
            let targets = part.iter().map(|id| id.0).collect();
            self.log(act, Audit { targets, ..entry(Action::Label) }, about.clone())
        };
        messages.chunks(TARGETS_PER_ENTRY_MAX).map(log).collect()
    }

    pub fn record_trigger(&mut self, act: &Act, trigger: Trigger) -> Result<Position> {
        self.log(act, entry(Action::Trigger), about_retention(retention_detail::About::Trigger(trigger)))
    }

    /// In place of any schema of the same name.
    pub fn set_wiki_schema(&mut self, act: &Act, schema: WikiSchema) -> Result<Position> {
        self.log(act, entry(Action::WikiSet), Some(About::Wiki(schema)))
    }

    /// `None` if no schema of that name is in force.
    pub fn remove_wiki_schema(&mut self, act: &Act, name: &str) -> Result<Option<Position>> {
        self.end(act, Register::Wikis, Action::WikiRemove, name)
    }

    /// In place of any processor of the same name.
    pub fn trust_processor(&mut self, act: &Act, processor: Processor) -> Result<Position> {
        self.log(act, entry(Action::ProcessorTrust), Some(About::Processor(processor)))
    }

    /// `None` if no processor of that name is trusted.
    pub fn remove_processor(&mut self, act: &Act, name: &str) -> Result<Option<Position>> {
        self.end(act, Register::Processors, Action::ProcessorRemove, name)
    }

    pub(super) fn end(
        &mut self,
        act: &Act,
        register: Register,
        action: Action,
        name: &str,
    ) -> Result<Option<Position>> {
        let Some(placed) = self.reader()?.entry_in_force_as(register, name)? else { return Ok(None) };
        let act = Act { matters: placed.detail.matters, ..act.clone() };
        self.log(&act, Audit { subject: placed.position, ..entry(action) }, placed.detail.about).map(Some)
    }
}
