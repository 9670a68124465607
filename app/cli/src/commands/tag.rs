use std::collections::BTreeMap;

use annals_ops::{
    Result,
    operations::tags::{ChangeTag, Progress, ShowProgress},
};
use clap::{Args, Subcommand};

use crate::{
    App,
    console::Exit,
    render::{counted, number, one_line},
    selector::Selector,
};

#[derive(Args)]
pub struct Named {
    /// Such as responsive. What is tagged privileged is withheld from the matter's productions
    tag: String,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    selector: Selector,
}

#[derive(Subcommand)]
pub enum Tag {
    /// Tag those of a matter's messages that are selected now
    Add(Named),
    /// Take a tag off
    Remove(Named),
    /// Show how many of a matter's messages are tagged, by tag and by reviewer
    List {
        /// A reviewer of one matter may leave it out
        #[arg(long, value_name = "NAME")]
        matter: Option<String>,
    },
}

impl Tag {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let (Named { tag, reason, selector }, remove) = match self {
            Self::Add(named) => (named, false),
            Self::Remove(named) => (named, true),
            Self::List { matter } => {
                app.console.print(&app.session.call(ShowProgress { matter })?, progress)?;
                return Ok(Exit::Done);
            }
        };
        let tagged = app.session.call(ChangeTag { tag, selection: selector.announced()?, remove, reason })?;
        app.console.print(&tagged, |it| {
            let unchanged =
                if it.unchanged > 0 { format!(" {} needed no change.", number(it.unchanged)) } else { String::new() };
            let hidden = if it.hidden > 0 {
                format!(" Hidden, and so in no count of progress: {}.", number(it.hidden))
            } else {
                String::new()
            };
            format!(
                "{} {}.{unchanged}{hidden}",
                if remove { "Untagged" } else { "Tagged" },
                counted(it.changed, "message")
            )
        })?;
        Ok(Exit::Done)
    }
}

fn progress(progress: &Progress) -> String {
    let by = |reviewers: &BTreeMap<String, u64>| {
        Vec::from_iter(reviewers.iter().map(|(who, count)| format!("{who} {}", number(*count))))
    };
    let mut lines = vec![format!("Tagged: {} of {}.", number(progress.tagged), counted(progress.messages, "message"))];
    let tags = progress
        .tags
        .iter()
        .map(|it| format!("{:>10}  {}  ({})", number(it.messages), one_line(&it.tag), by(&it.reviewers).join(", ")));
    lines.extend(tags.chain(progress.reviewers.iter().map(|(who, count)| format!("{:>10}  by {who}", number(*count)))));
    lines.join("\n")
}
