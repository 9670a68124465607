//! Listing purges, and issuing and checking their receipts.

use annals_proto::Position;
use annals_retention::receipts::{self, BadReceipt, Listed, SignedReceipt};
use serde::{Deserialize, Serialize};

use crate::{Code, Context, Failure, Operation, Result, Right};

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
        Ok(receipts::issue(context.archive(), self.position)?)
    }
}

#[derive(Serialize)]
pub struct CheckedReceipt {
    pub ok: bool,
    pub receipt: Option<Position>,
    pub fault: Option<String>,
}

/// Needs no archive. `text` is a receipt's JSON or its page.
pub fn check(text: &str, key: &str) -> Result<CheckedReceipt> {
    let key = key.parse().map_err(|error| Failure::usage(format!("--key is {error}"), "`annals key` prints it"))?;
    match receipts::check(text, &key) {
        Ok(receipt) => Ok(CheckedReceipt { ok: true, receipt: Some(receipt.intent.position), fault: None }),
        Err(error @ BadReceipt::Unreadable) => {
            Err(Failure::new(Code::UnreadableInput, error.to_string(), "give what `annals receipt show` printed"))
        }
        Err(fault) => Ok(CheckedReceipt { ok: false, receipt: None, fault: Some(fault.to_string()) }),
    }
}
