//! Having the log's head time-stamped by the authority in the settings.

use annals_log::stamp::Stamp;
use serde::{Deserialize, Serialize};

use crate::{Context, Failure, Operation, Result, Right, Settings, auditing::stamp_head};

#[derive(Serialize, Deserialize)]
pub struct StampLog {}

#[derive(Serialize, Deserialize)]
pub struct Stamped {
    pub stamp: Stamp,
    /// False if the log had not grown, so that the authority was not asked.
    pub is_new: bool,
}

impl Operation for StampLog {
    const NAME: &'static str = "stamp";
    const RIGHT: Right = Right::Audit;
    type Output = Stamped;

    fn run(self, context: &Context<'_>) -> Result<Stamped> {
        let settings = Settings::load(&context.archive().options().layout)?.time_stamps.ok_or_else(|| {
            Failure::usage("annals.toml names no time-stamping authority", "add a [time_stamps] table with a url")
        })?;
        let (stamp, is_new) = stamp_head(context.archive(), &settings)?;
        Ok(Stamped { stamp, is_new })
    }
}
