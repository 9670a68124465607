use std::path::{Path, PathBuf};

use annals_ops::{
    Code, Failure, Result,
    operations::receipts::{self, GetReceipt, ListReceipts},
};
use annals_proto::Position;
use clap::Subcommand;
use serde_json::json;

use super::evidence::{given_or_own_keys, printed};
use crate::{
    App,
    console::Exit,
    render::{counted, time},
};

#[derive(Subcommand)]
pub enum Receipt {
    /// List the purges, each of which has a receipt
    List,
    /// Print a purge's signed receipt, as JSON. It changes only when a backup that it names is cleared
    Show {
        position: Position,
        /// As an HTML page to print
        #[arg(long)]
        page: bool,
    },
    /// Check a receipt, in either form. With --key, this needs no archive
    Check {
        file: PathBuf,
        /// The archive's public key, or a file of what `annals key --all` printed
        #[arg(long)]
        key: Option<String>,
    },
}

impl Receipt {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::List => app.console.list(&app.session.call(ListReceipts {})?, "Nothing has been purged.", |it| {
                let (messages, events) = (counted(it.messages, "message"), counted(it.events, "event"));
                format!("{:<8} {}  {:<10} {}  {messages}, {events}", it.receipt, time(Some(it.at)), it.cause, it.actor)
            }),
            Self::Show { position, page: true } => {
                let page = app.session.call(GetReceipt { position })?.page();
                app.console.print(&json!({ "page": page }), |_| page.clone())
            }
            Self::Show { position, page: false } => {
                let receipt = app.session.call(GetReceipt { position })?;
                app.console.print(&receipt, |receipt| serde_json::to_string_pretty(receipt).expect("it is plain data"))
            }
            Self::Check { file, key } => return check(app, &file, key),
        }?;
        Ok(Exit::Done)
    }
}

fn check(app: &mut App, file: &Path, key: Option<String>) -> Result<Exit> {
    let key = given_or_own_keys(app, key)?;
    let text = printed(file, "page").map_err(|failure| {
        Failure::new(
            Code::UnreadableInput,
            failure.message,
            "give a file that holds what `annals receipt show` printed",
        )
    })?;
    let checked = receipts::check(&text, &key)?;
    app.console.print(&checked, |checked| match &checked.fault {
        Some(fault) => format!("The receipt fails: {fault}."),
        None => format!("Receipt {} was signed with that key, and is unchanged.", checked.receipt.unwrap_or_default()),
    })?;
    Ok(if checked.ok { Exit::Done } else { Exit::FaultsFound })
}
