use annals_ops::{
    Result,
    operations::directory::{ListConversations, ListedConversation, SetVisibility},
};
use annals_proto::Visibility;
use clap::{Args, Subcommand};

use super::word;
use crate::{
    App,
    console::Exit,
    render::{number, one_line},
};

#[derive(Args)]
pub struct Conversations {
    #[command(subcommand)]
    command: Option<ConversationsCommand>,
}

#[derive(Subcommand)]
enum ConversationsCommand {
    /// List them, with their live messages
    List,
    /// Say who may see a conversation, whatever its source says. Only open ones are in the wiki
    SetVisibility {
        /// Its id or name
        conversation: String,
        /// open, private or direct; or unstated, to follow the source again
        #[arg(value_parser = word::<Visibility>)]
        visibility: Visibility,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

impl Conversations {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self.command.unwrap_or(ConversationsCommand::List) {
            ConversationsCommand::List => {
                app.console.list(&app.session.call(ListConversations {})?, "No conversations.", |found| {
                    format!(
                        "{:<8} {:<12} {:<8} {:>9}  {}{}{}",
                        found.id.to_string(),
                        found.channel,
                        found.visibility,
                        number(found.messages),
                        one_line(&found.name),
                        mailbox_of(found),
                        if found.open_by_old_default {
                            "  (perhaps open only by the first release's default)"
                        } else {
                            ""
                        }
                    )
                })
            }
            ConversationsCommand::SetVisibility { conversation, visibility, reason } => {
                let logged =
                    app.session.call(SetVisibility { conversation: conversation.clone(), visibility, reason })?;
                app.console.print(&logged, |_| format!("{conversation} is now {visibility}."))
            }
        }?;
        Ok(Exit::Done)
    }
}

fn mailbox_of(folder: &ListedConversation) -> String {
    match (&folder.mailbox, &folder.owners[..]) {
        (None, _) => String::new(),
        (Some(name), []) => format!("  (mailbox {}, owner unknown)", one_line(name)),
        (Some(name), owners) => format!("  (mailbox {}, owner {})", one_line(name), one_line(&owners.join(" and "))),
    }
}
