//! What signing in and out leaves in the archive. The server has checked who it is.

use annals_access::{Credential, Login, accounts};
use annals_proto::Position;
use serde::{Deserialize, Serialize};

use crate::{Actor, Context, Engine, Operation, Result, Right};

/// For someone whom the provider vouches for. It logs nothing unless they are new, or the provider says something new.
pub fn credential_of(engine: &Engine, login: Login) -> Result<Credential> {
    let claims = (!login.is_whole).then(|| login.claims.clone());
    let known = accounts::unchanged(&engine.archive.reader()?, &login, engine.archive.now())?;
    let id = known.map_or_else(|| Context::new(engine, &Actor::owner("sign-in")).perform(Admit(login)), Ok)?;
    Ok(Credential::Account { id, since: engine.archive.reader()?.bookmark().position, claims })
}

#[derive(Serialize, Deserialize)]
pub(super) struct Admit(Login);

impl Operation for Admit {
    const NAME: &'static str = "admit";
    const RIGHT: Right = Right::Operate;
    type Output = Position;

    fn run(self, context: &Context<'_>) -> Result<Position> {
        context.writing(|writer| Ok(accounts::admit(writer, &self.0)?))
    }
}

/// Makes a session's cookie useless on every node.
#[derive(Serialize, Deserialize)]
pub struct EndSession {
    pub id: String,
}

impl Operation for EndSession {
    const NAME: &'static str = "end_session";
    const RIGHT: Right = Right::Any;
    type Output = Position;

    fn run(self, context: &Context<'_>) -> Result<Position> {
        Ok(context.archive().write(|writer| writer.end_session(&context.actor.plain_act(), self.id))?)
    }
}
