//! The subcommands of `matter` by which its messages are got ready for production.

use annals_ops::{
    Result,
    operations::{
        review_masks::{ClearCopies, ListCopies, ListedCopy, MaskPassages},
        review_notes::{AddReviewNote, ListReviewNotes, ReviewNote, WithdrawReviewNote},
    },
};
use annals_proto::{DerivedId, MessageId};
use clap::{Args, Subcommand};

use crate::{
    App,
    render::{counted, one_line, time},
    selector::Selector,
    traces::ids,
};

#[derive(Args)]
pub struct Settling {
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT")]
    reason: String,
    #[command(flatten)]
    selector: Selector,
}

#[derive(Subcommand)]
pub enum Review {
    /// Add a note to one of a matter's messages
    Note {
        /// Such as m4821
        id: MessageId,
        text: String,
        /// Make it the message's description in the privilege log, which the other side reads
        #[arg(long)]
        for_log: bool,
        /// A reviewer of one matter may leave it out
        #[arg(long, value_name = "NAME")]
        matter: Option<String>,
    },
    /// List the notes on a matter's messages, oldest first
    Notes {
        /// Take this note out of use instead, such as d512
        #[arg(long, value_name = "ID")]
        withdraw: Option<DerivedId>,
        #[command(flatten)]
        selector: Selector,
    },
    /// Mask a passage in the matter's productions alone. The message then goes as text
    Mask {
        /// The passage. Letter case, spacing and quote marks do not count. May be repeated
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        text: Vec<String>,
        /// A whole attachment, by its place among the message's, from 0. May be repeated
        #[arg(long, value_name = "NUMBER")]
        attachment: Vec<usize>,
        /// Whatever `matter copies` finds in the selected messages
        #[arg(long, conflicts_with_all = ["text", "attachment"])]
        copies: bool,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        #[command(flatten)]
        selector: Selector,
    },
    /// List the messages that repeat privileged or masked text. A production is refused until each is masked or cleared
    Copies(Selector),
    /// Let such copies be produced as they are
    Clear(Settling),
    /// Take back the masks and clearances of some messages
    Unmask(Settling),
}

impl Review {
    pub fn run(self, app: &mut App) -> Result<()> {
        let (settled, lead) = match self {
            Self::Note { id, text, for_log, matter } => {
                return app
                    .console
                    .print(&app.session.call(AddReviewNote { matter, message: id, text, for_log })?, note);
            }
            Self::Notes { withdraw: Some(id), selector } => {
                let matter = annals_ops::Selection::from(selector).matter;
                return app
                    .console
                    .print(&app.session.call(WithdrawReviewNote { matter, id })?, |_| format!("Withdrew {id}."));
            }
            Self::Notes { selector, .. } => {
                return app.console.list(
                    &app.session.call(ListReviewNotes { selection: selector.into() })?,
                    "No notes.",
                    note,
                );
            }
            Self::Copies(selector) => {
                let copies = app.session.call(ListCopies { selection: selector.into() })?;
                return app.console.list(&copies, "No copy is left to mask or clear.", copy);
            }
            Self::Mask { text: passages, attachment: attachments, copies, reason, selector } => (
                app.session.call(MaskPassages {
                    selection: selector.announced()?,
                    passages,
                    attachments,
                    copies,
                    reason,
                })?,
                "Masked passages in",
            ),
            Self::Clear(Settling { reason, selector }) => {
                (app.session.call(ClearCopies { selection: selector.announced()?, undo: false, reason })?, "Cleared")
            }
            Self::Unmask(Settling { reason, selector }) => (
                app.session.call(ClearCopies { selection: selector.announced()?, undo: true, reason })?,
                "Took back what was decided of",
            ),
        };
        app.console.print(&settled, |it| match &it.messages[..] {
            [] => format!("{lead} no message."),
            all => format!("{lead} {}: {}.", counted(all.len() as u64, "message"), ids(all)),
        })
    }
}

fn note(note: &ReviewNote) -> String {
    let (message, kind) = (ids(note.message.as_slice()), if note.for_log { "  (for the log)" } else { "" });
    format!("{}  {message}  {}  {}{kind}  {}", note.id, time(note.at), note.by, one_line(&note.text))
}

fn copy(copy: &ListedCopy) -> String {
    let repeats = (!copy.of.is_empty()).then(|| format!("repeats {}", ids(&Vec::from_iter(&copy.of))));
    let unopened = copy.unopened.then(|| "has a file that cannot be opened, so look into it yourself".into());
    let changed = copy.changed.then(|| "has changed since it was masked".into());
    let why = Vec::from_iter([repeats, unopened, changed].into_iter().flatten());
    let excerpts = copy.excerpts.iter().map(|text| format!("\n    {}", one_line(text)));
    let more = (copy.more > 0).then(|| {
        format!(
            "\n    and in {}: further on, in headers or names, or in what is hidden",
            counted(copy.more as u64, "more place")
        )
    });
    format!("{}  {}{}", copy.message, why.join(", and "), excerpts.chain(more).collect::<String>())
}
