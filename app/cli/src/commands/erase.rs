use annals_ops::{
    Result,
    operations::{
        approvals::Approve,
        erasure::{self, Erased, ErasurePreview, ListErasures, PreviewErasure},
    },
};
use annals_proto::MessageId;
use annals_retention::{approval::Deed, erasure::RequestStatus};
use clap::{Args, Subcommand};
use serde::Serialize;

use super::{approval::approve, mask::Copies};
use crate::{
    App,
    console::{Exit, tell},
    render::{counted, time},
    traces::{identities, ids, listed, receipts, resumed, traces, unsearchable, withheld},
};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Erase {
    #[command(subcommand)]
    command: Option<EraseCommand>,
    /// An id, name or address. Linked identities are included; repeat it for others of the same person
    #[arg(long, value_name = "WHO", required = true)]
    person: Vec<String>,
    #[command(flatten)]
    copies: Copies,
    /// Why, for the audit trail. Give the request's reference rather than their name
    #[arg(long, value_name = "TEXT", required_unless_present = "dry_run")]
    reason: Option<String>,
    /// When the request came, if not today
    #[arg(long, value_name = "DATE")]
    received: Option<String>,
    /// When it must be answered, if not a month after it came
    #[arg(long, value_name = "DATE")]
    due: Option<String>,
    /// As the second approver, acting by your own token: agree to it, and leave it for someone else to do
    #[arg(long, conflicts_with = "dry_run")]
    approve: bool,
    /// Show what would be done, and stop
    #[arg(long)]
    dry_run: bool,
}

#[derive(Subcommand)]
enum EraseCommand {
    /// List the requests, with their state, due date and what is withheld
    List,
    /// Let erasures and redactions take messages that a guard keeps only because a part of them could not be read
    Release {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<MessageId>,
        /// What you found in those parts, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

#[derive(Serialize)]
struct DryRun {
    dry_run: bool,
    #[serde(flatten)]
    preview: ErasurePreview,
}

impl Erase {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let Self {
            command,
            person: people,
            copies: Copies { with_copies, keep_copies },
            reason,
            received,
            due,
            approve: is_approval,
            dry_run,
        } = self;

        if let Some(EraseCommand::List) = command {
            app.console.list(&app.session.call(ListErasures {})?, "No erasure requests.", request)?;
            return Ok(Exit::Done);
        }
        if let Some(EraseCommand::Release { ids, reason }) = command {
            app.console.confirm("Release and purge them? This cannot be undone.")?;
            let purged = app.session.call(erasure::ReleaseUnsure { ids: ids.into_iter().collect(), reason })?;
            app.console.print(&purged, |purged| format!("Released.{}", resumed(purged)))?;
            return Ok(Exit::Done);
        }
        let mut shown = None;
        if dry_run || is_approval || app.console.will_ask() {
            let previewed = app.session.call(PreviewErasure { people: people.clone(), with_copies, keep_copies })?;
            if dry_run {
                app.console.print(&DryRun { dry_run, preview: previewed }, |it| preview(&it.preview))?;
                return Ok(Exit::Done);
            }
            if is_approval {
                let (deed, people) = (Deed::erasure(with_copies), previewed.erased.people.clone());
                return approve(
                    app,
                    &preview(&previewed),
                    Approve { people, ..Approve::of_messages(deed, Vec::new(), reason) },
                );
            }
            tell(&preview(&previewed));
            app.console.confirm("Erase them? This cannot be undone.")?;
            shown = Some(previewed.shown);
        }
        let reason = reason.unwrap_or_default();
        let erased =
            app.session.call(erasure::Erase { people, with_copies, keep_copies, reason, received, due, shown })?;
        app.console.print(&erased, outcome)?;
        Ok(Exit::Done)
    }
}

fn preview(preview: &ErasurePreview) -> String {
    let erased = &preview.erased;
    format!(
        "This would purge {}, and their reactions to {}, of:{}{}{}{}",
        counted(erased.purged, "message"),
        counted(erased.reactions, "message"),
        identities("", &preview.identities),
        identities("not linked, so left alone: ", &preview.similar),
        withheld(&erased.grounds),
        beyond_messages(erased, false)
    )
}

fn outcome(erased: &Erased) -> String {
    format!(
        "Erased {}: purged {}, and removed their reactions to {}. The request was due by {}.{}{}{}{}",
        ids(&erased.people),
        counted(erased.purged, "message"),
        counted(erased.reactions, "message"),
        time(erased.due_at),
        withheld(&erased.grounds),
        beyond_messages(erased, true),
        listed("Not linked, so left alone:", "look-alike", &erased.look_alikes),
        receipts(&erased.receipts)
    )
}

fn beyond_messages(erased: &Erased, is_done: bool) -> String {
    let Erased { aside, notes, accounts, unsearchable: unread, grounds, .. } = erased;
    let mut named = erased.traces.conversations.clone();
    named.retain(|id| grounds.iter().all(|ground| !ground.conversations.contains(id)));
    traces(&erased.traces, erased.copies_are, is_done)
        + &listed("Their name goes from the name or topic of", "conversation", &named)
        + &unsearchable(*unread)
        + &listed("What agents wrote on their messages follows them, in", "note", notes)
        + &listed("What they sign in with goes too:", "account", accounts)
        + &listed("`annals derived purge` takes the name out of", "derived item", &aside.derived)
        + &listed("`annals audit purge-reason` takes the name out of", "audit reason", &aside.reasons)
        + &listed("The name stays in", "policy version", &aside.policies)
        + &listed("`annals audit purge-terms` takes the name out of", "audit record", &aside.terms)
        + &listed("The name stays for good in", "audit record", &aside.permanent_terms)
}

fn request(status: &RequestStatus) -> String {
    let details = withheld(&status.withheld)
        + &listed("`annals redact` takes the name out of", "conversation", &status.conversations)
        + &receipts(&status.receipts);
    format!(
        "{}  {}  {}  received {}, due {}, {} purged{}",
        status.request,
        format!("{:?}", status.state).to_lowercase(),
        ids(&status.people),
        time(Some(status.received_at)),
        time(Some(status.due_at)),
        counted(status.purged, "message"),
        details.replace('\n', "\n  ")
    )
}
