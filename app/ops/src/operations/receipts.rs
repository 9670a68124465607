//! Listing purges, and issuing and checking their receipts.

use annals_log::note::{NoteError, VerifierKey};
use annals_proto::Position;
use annals_retention::receipts::{self, BadReceipt, Listed, Receipt, SignedReceipt};
use serde::{Deserialize, Serialize};

use crate::{Code, Context, Failure, Operation, Result, Right, auditing};

#[derive(Serialize, Deserialize)]
pub struct ListReceipts {}

impl Operation for ListReceipts {
    const NAME: &'static str = "list_receipts";
    const RIGHT: Right = Right::Audit;
    type Output = Vec<Listed>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        Ok(receipts::list(&context.archive().reader()?)?)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetReceipt {
    /// Of the purge's audit entry.
    pub position: Position,
}

impl Operation for GetReceipt {
    const NAME: &'static str = "get_receipt";
    const RIGHT: Right = Right::Audit;
    type Output = SignedReceipt;

    fn run(self, context: &Context<'_>) -> Result<SignedReceipt> {
        refuse_pending(context, self.position)?;
        Ok(receipts::issue(context.archive(), self.position, true)?)
    }
}

#[derive(Serialize)]
pub struct CheckedReceipt {
    pub ok: bool,
    pub receipt: Option<Position>,
    pub fault: Option<String>,
}

/// Needs no archive. `text` is a receipt's JSON or its page.
pub fn check(text: &str, keys: &str) -> Result<CheckedReceipt> {
    match check_with(text, &auditing::keys(keys)?) {
        Ok(receipt) => Ok(CheckedReceipt { ok: true, receipt: Some(receipt.intent.position), fault: None }),
        Err(error @ BadReceipt::Unreadable) => {
            Err(Failure::new(Code::UnreadableInput, error.to_string(), "give what `annals receipt show` printed"))
        }
        Err(fault) => Ok(CheckedReceipt { ok: false, receipt: None, fault: Some(fault.to_string()) }),
    }
}

/// Under whichever of the archive's keys signed it.
pub(crate) fn check_with(text: &str, keys: &[VerifierKey]) -> std::result::Result<Receipt, BadReceipt> {
    let mut outcomes = keys.iter().map(|key| receipts::check(text, key));
    let by_signer = outcomes.find(|outcome| !matches!(outcome, Err(BadReceipt::Signature(NoteError::Unsigned(_)))));
    by_signer.unwrap_or(Err(NoteError::Strangers.into()))
}

/// A receipt says that everything is done, so there is none until every node has scrubbed.
fn refuse_pending(context: &Context<'_>, purge: Position) -> Result<()> {
    let is_unfinished = context.archive().reader()?.unfinished_purges()?.iter().any(|it| it.position == purge);
    match context.engine.host.purge_awaits(purge).filter(|_| is_unfinished) {
        Some(awaited) => Err(Failure::new(
            Code::Unavailable,
            format!("the receipt is pending: {awaited}"),
            "`annals cluster finish` waits for it",
        )),
        None => Ok(()),
    }
}
