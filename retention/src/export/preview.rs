//! What is whoever makes an export told of it, before and after? Every face has the same sentences.

use annals_proto::{
    MessageId,
    wording::{counted, number},
};
use serde::{Deserialize, Serialize};

use super::Counts;

const IDS_SHOWN_MAX: usize = 10;

/// For whoever makes the export. Of this, the recipient is given only the counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preview {
    pub counts: Counts,
    /// Tagged `privileged`, or `outdated`.
    pub withheld: Vec<MessageId>,
    /// By a reviewer, or as a copy of what one keeps back.
    pub masked: Vec<MessageId>,
    /// Under a hold, and not in the export, though the selection means them or may: they are hidden, or match only in an
    /// earlier version, in a part that was not read, or by a likeness of names.
    pub held_left_out: Vec<MessageId>,
    /// A production's first and last number.
    pub bates: Option<[String; 2]>,
    /// Tagged `privileged`, and kept out by the selection for that alone, so that the privilege log does not have them.
    pub unlogged: Vec<MessageId>,
    /// The export is refused until each is masked or cleared.
    pub open_copies: Vec<MessageId>,
    /// The matters that the export is not of, and that withhold or mask some of what it selects.
    pub other_matters: Vec<String>,
    /// Whether the export does so too.
    pub follows_other_matters: bool,
    /// If not: the messages that would give it away.
    pub privileged_elsewhere: Vec<MessageId>,
    /// Withheld, since they have changed since such a matter masked them.
    pub outdated: Vec<MessageId>,
    /// They go without a file that cannot be opened, which could hold what such a matter keeps back.
    pub unopened: Vec<MessageId>,
    /// For `open_copies` or `privileged_elsewhere`.
    pub is_refused: bool,
    /// In an access request: identities and mailboxes that are named like the person, and are not taken for theirs.
    pub look_alikes: Vec<String>,
    /// Of which messages it holds, and how.
    pub fingerprint: String,
}

/// The first few, and how many more.
pub(super) fn some_of(ids: &[impl ToString]) -> String {
    let (shown, more) = ids.split_at(ids.len().min(IDS_SHOWN_MAX));
    let more = if more.is_empty() {
        String::new()
    } else {
        format!(" and {} more, which --json lists", number(more.len() as u64))
    };
    Vec::from_iter(shown.iter().map(ToString::to_string)).join(", ") + &more
}

impl Preview {
    /// Such as "3 messages and 1 attachment".
    pub fn size(&self) -> String {
        let Counts { messages, attachments, documents, .. } = self.counts;
        let numbered =
            |[first, last]: &[String; 2]| format!(", as {} ({first} to {last})", counted(documents, "document"));
        let documents = self.bates.as_ref().map(numbered).unwrap_or_default();
        format!("{} and {}{documents}", counted(messages, "message"), counted(attachments, "attachment"))
    }

    /// Sentences on what is withheld or masked on purpose, each after a space.
    pub fn treatments(&self) -> String {
        let Counts { withheld, masked_for_export: masked, .. } = self.counts;
        let sentences = [
            (
                withheld,
                format!(" Withheld as privileged: {} ({}).", counted(withheld, "message"), some_of(&self.withheld)),
            ),
            (masked, format!(" Masked in part, and without their originals: {}.", counted(masked, "message"))),
            (self.masked.len() as u64, format!(" Masked for a matter: {}.", some_of(&self.masked))),
        ];
        sentences.into_iter().filter(|(count, _)| *count > 0).map(|(_, sentence)| sentence).collect()
    }

    /// What they may not have meant.
    pub fn cautions(&self) -> Vec<String> {
        let Counts {
            hidden_left_out: hidden,
            held_left_out: held,
            masked,
            attachments_not_stored: absent,
            unsearchable,
            ..
        } = self.counts;
        let (open, elsewhere) = (self.open_copies.len() as u64, self.privileged_elsewhere.len() as u64);
        let matters = some_of(&self.other_matters);
        let cautions = [
            (
                open,
                format!(
                    "refused until the copies of privileged or masked text are masked or cleared in {}",
                    some_of(&self.open_copies)
                ),
            ),
            (
                held,
                format!(
                    "left out {} that the selection means or may mean: {}; each is hidden, or matches only in an earlier version, in a part that was not read, or by a likeness",
                    counted(held, "held message"),
                    some_of(&self.held_left_out)
                ),
            ),
            (hidden, format!("left out {}; --include-hidden includes those", counted(hidden, "hidden message"))),
            (
                u64::from(self.follows_other_matters && !self.other_matters.is_empty()),
                format!(
                    "kept back what is privileged or masked in {matters}, and its copies; --include-privileged gives those whole"
                ),
            ),
            (
                self.outdated.len() as u64,
                format!("withheld all of {}, for having changed since being masked", some_of(&self.outdated)),
            ),
            (
                self.unopened.len() as u64,
                format!(
                    "left out of {} a file that cannot be opened, which could hold what is privileged",
                    some_of(&self.unopened)
                ),
            ),
            (
                elsewhere,
                format!(
                    "what is privileged or masked in {matters} is in {}, and goes out only with --include-privileged",
                    some_of(&self.privileged_elsewhere)
                ),
            ),
            (
                masked,
                format!(
                    "masked the forgotten words in {}, whose originals and attachments are left out",
                    counted(masked, "message")
                ),
            ),
            (
                self.look_alikes.len() as u64,
                format!(
                    "not taken for theirs, though named alike: {}; --also adds each that is",
                    some_of(&self.look_alikes)
                ),
            ),
            (
                self.unlogged.len() as u64,
                format!(
                    "the privilege log lacks {}, which the selection keeps out for being privileged; without that condition, they are withheld and logged",
                    some_of(&self.unlogged)
                ),
            ),
            (absent, format!("the source gave only the name of {}", counted(absent, "attachment"))),
            (
                unsearchable,
                format!(
                    "Words cannot be found in all of {}. `--where is:unsearchable` selects those.",
                    counted(unsearchable, "message")
                ),
            ),
        ];
        cautions.into_iter().filter(|(count, _)| *count > 0).map(|(_, caution)| caution).collect()
    }
}
