//! Compiling and replaying.

use annals_archive::Replayed;
use annals_compiler::Compiled;
use serde::{Deserialize, Serialize};

use crate::{Context, Operation, Result, Right};

#[derive(Serialize, Deserialize)]
pub struct Compile {}

impl Operation for Compile {
    const NAME: &'static str = "compile";
    const RIGHT: Right = Right::Operate;
    type Output = Compiled;

    fn run(self, context: &Context<'_>) -> Result<Compiled> {
        Ok(annals_compiler::compile(context.archive())?)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    /// Only compare, and keep the live views.
    #[serde(default)]
    pub check: bool,
}

impl Operation for Replay {
    const NAME: &'static str = "replay";
    const RIGHT: Right = Right::Operate;
    type Output = Replayed;

    fn run(self, context: &Context<'_>) -> Result<Replayed> {
        Ok(context.archive().replay(!self.check, context.progress)?)
    }
}
