use annals_ops::{
    Result,
    operations::{
        approvals::Approve,
        masks::{DestroyMasked, LiftMasks, ListMasks},
    },
};
use annals_proto::MessageId;
use annals_retention::approval::Deed;
use clap::{Args, Subcommand};

use super::approval::approve;
use crate::{
    App,
    console::Exit,
    render::counted,
    traces::{self, receipts, withheld},
};

/// What `forget`, `purge` and `erase` do with other messages that quote, forward or repeat what they take.
#[derive(Args, Clone, Copy, Default)]
pub struct Copies {
    /// Destroy the quotes and forwards in other messages, which are otherwise masked
    #[arg(long)]
    pub with_copies: bool,
    /// Leave the quotes and forwards in other messages as they are
    #[arg(long, conflicts_with = "with_copies")]
    pub keep_copies: bool,
}

#[derive(Subcommand)]
pub enum Mask {
    /// List the masked messages, and whose words are masked in each
    List,
    /// Show these messages whole again, even if what they quote was purged
    Lift {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<MessageId>,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Destroy what is masked in these messages
    Destroy {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<MessageId>,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
        /// As the second approver, acting by your own token: agree to it, and leave it for someone else to do
        #[arg(long)]
        approve: bool,
    },
}

impl Mask {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::List => app.console.list(&app.session.call(ListMasks {})?, "No message is masked.", |it| {
                format!("{:<8} repeats {}", it.id.to_string(), traces::ids(&Vec::from_iter(&it.copy_of)))
            }),
            Self::Lift { ids, reason } => {
                let lifted = app.session.call(LiftMasks { ids, reason })?;
                app.console.print(&lifted, |it| format!("Lifted the masks of {}.", counted(it.changed, "message")))
            }
            Self::Destroy { ids, reason, approve: true } => {
                let shown = format!("This would destroy what is masked in {}.", traces::ids(&ids));
                return approve(app, &shown, Approve::of_messages(Deed::Redact, ids, Some(reason)));
            }
            Self::Destroy { ids, reason, .. } => {
                app.console.confirm("Destroy what is masked in them? This cannot be undone.")?;
                let done = app.session.call(DestroyMasked { ids, reason })?;
                app.console.print(&done, |it| {
                    let messages = counted(it.changed, "message");
                    format!(
                        "Destroyed what was masked in {messages}.{}{}",
                        withheld(&it.withheld),
                        receipts(&it.receipts)
                    )
                })
            }
        }?;
        Ok(Exit::Done)
    }
}
