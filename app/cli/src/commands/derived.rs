use annals_archive::Standing;
use annals_ops::{
    Result,
    operations::derived::{LISTED_ITEMS_MAX, ListDerived, PurgeDerived, ReviewDerived, ShowDerived, ShownDerived},
};
use annals_proto::DerivedId;
use clap::{Args, Subcommand};

use crate::{
    App,
    console::Exit,
    render::{counted, one_line, time},
};

#[derive(Subcommand)]
pub enum Derived {
    /// List a model's readings and prose, saved answers and corrections
    List {
        /// Only what waits for approval, in full
        #[arg(long)]
        pending: bool,
    },
    /// Show an item's claims beside their quotations
    Show {
        /// Such as d4821
        id: DerivedId,
    },
    /// Publish items that are pending or withdrawn
    Approve(Review),
    /// Keep or take items out of the wiki. Approving them undoes this
    #[command(visible_alias = "reject")]
    Withdraw(Review),
    /// Destroy an item for good, and leave the messages that it was made from
    Purge {
        id: DerivedId,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

#[derive(Args)]
pub struct Review {
    #[arg(required = true, value_name = "ID")]
    ids: Vec<DerivedId>,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

fn line(item: &ShownDerived) -> String {
    let standing = format!("{:?}", item.standing).to_lowercase();
    format!("{:<8} {}  {:<10} {standing:<9} {}", item.id.to_string(), time(item.at), item.kind, one_line(&item.title))
}

fn in_full(item: &ShownDerived) -> String {
    let model = item.model.as_ref().map(|model| format!("the model {model}, for ")).unwrap_or_default();
    let mut text =
        format!("{}\nBy {model}{}, from {}.\n", line(item), item.by, counted(item.inputs.len() as u64, "message"));
    for claim in &item.claims {
        text.extend((!claim.text.is_empty()).then(|| format!("  {}\n", one_line(&claim.text))));
        text.extend(claim.evidence.iter().map(|it| format!("    “{}” {}\n", one_line(&it.quotation), it.id)));
    }
    text
}

impl Review {
    fn run(self, app: &mut App, approve: bool) -> Result<()> {
        let reviewed = app.session.call(ReviewDerived { ids: self.ids, approve, reason: self.reason })?;
        let verb = if approve { "Published" } else { "Withdrew" };
        app.console.print(&reviewed, |it| format!("{verb} {}.", counted(it.changed.len() as u64, "item")))
    }
}

impl Derived {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::List { pending } => {
                let mut request = ListDerived { standing: pending.then_some(Standing::Pending), after: None };
                loop {
                    let items = app.session.call(request.clone())?;
                    let if_none = if request.after.is_none() { "None." } else { "" };
                    app.console.list(&items, if_none, if pending { in_full } else { line })?;
                    request.after = items.last().map(|item| item.id);
                    if items.len() < LISTED_ITEMS_MAX || app.console.is_closed() {
                        break;
                    }
                }
            }
            Self::Show { id } => app.console.print(&app.session.call(ShowDerived { id })?, in_full)?,
            Self::Approve(review) => review.run(app, true)?,
            Self::Withdraw(review) => review.run(app, false)?,
            Self::Purge { id, reason } => {
                app.console.confirm(&format!("Destroy {id}? This cannot be undone."))?;
                let logged = app.session.call(PurgeDerived { id, reason })?;
                app.console.print(&logged, |it| format!("Purged {id}. Its receipt is {}.", it.position))?;
            }
        }
        Ok(Exit::Done)
    }
}
