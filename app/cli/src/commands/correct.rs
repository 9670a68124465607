use annals_ops::{
    Result,
    operations::corrections::{self, ListCorrections, ShownCorrection},
};
use annals_proto::MessageId;
use clap::Args;

use crate::{
    App,
    console::Exit,
    render::{one_line, time},
};

#[derive(Args)]
pub struct Correct {
    /// The message that a page cites, such as m4821
    #[arg(required_unless_present = "list")]
    id: Option<MessageId>,
    /// What is true instead
    #[arg(required_unless_present = "list")]
    text: Option<String>,
    /// Also stop listing the message as a decision, commitment, question or answer
    #[arg(long)]
    retract: bool,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// List the corrections in force
    #[arg(long, conflicts_with_all = ["id", "text", "retract", "reason"])]
    list: bool,
}

pub fn in_words(correction: &ShownCorrection) -> String {
    let verb = if correction.retracts { "Retracted" } else { "Corrected" };
    format!(
        "{verb} by {} on {} ({}): {}",
        correction.by,
        time(correction.at),
        correction.id,
        one_line(&correction.text)
    )
}

impl Correct {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let Some((id, text)) = self.id.zip(self.text) else {
            let line = |correction: &ShownCorrection| {
                format!("{:<8} {}", correction.message.to_string(), in_words(correction))
            };
            app.console.list(&app.session.call(ListCorrections {})?, "No corrections.", line)?;
            return Ok(Exit::Done);
        };
        super::wiki::warn_of_edits(app)?;
        let correction =
            app.session.call(corrections::Correct { id, text, retract: self.retract, reason: self.reason })?;
        app.console.print(&correction, |correction| {
            let undo = format!("`annals derived reject {}` takes it back", correction.id);
            format!("Corrected {id}. The pages that cite it now say so, and the message itself is unchanged.\n{undo}.")
        })?;
        Ok(Exit::Done)
    }
}
