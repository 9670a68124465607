//! What may an agent write, and when is it a repeat?
//!
//! A memo's type and tags are stored as its subject, `lesson #deploy #rollback`, where selectors and redactions reach them.

use std::collections::BTreeSet;

use annals_archive::{Agent, Error, MemoDraft, Result};
use annals_proto::MessageId;
use annals_select::words::tag_of;

const TEXT_BYTES_MAX: usize = 16 << 10;
const TAGS_MAX: usize = 16;
const TAG_BYTES_MAX: usize = 64;
const IDS_MAX: usize = 100;
const ATTEMPT_BYTES_MAX: usize = 200;

#[derive(Default)]
pub struct Note {
    pub text: String,
    /// `note` if empty.
    pub kind: String,
    pub tags: Vec<String>,
    pub shared: bool,
    pub rests_on: Vec<MessageId>,
    pub supersedes: Option<MessageId>,
}

#[derive(Default)]
pub struct Outcome {
    /// What was tried.
    pub action: String,
    pub succeeded: bool,
    pub kind: String,
    pub tags: Vec<String>,
    pub shared: bool,
    /// Those that were followed.
    pub notes: Vec<MessageId>,
    /// Names this one attempt, so that sending it again counts once.
    pub attempt: String,
}

impl Note {
    /// The same words are the same note, whatever their case, spacing, type or tags.
    pub fn draft(self) -> Result<MemoDraft> {
        let Self { text, kind, tags, shared, rests_on, supersedes } = self;
        let identity = format!("note {}", text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase());
        let subject = subject(if kind.is_empty() { "note" } else { &kind }, &tags)?;
        checked(MemoDraft { identity, subject, text, shared, rests_on, supersedes, succeeded: None })
    }
}

impl Outcome {
    pub fn draft(self, agent: &Agent) -> Result<MemoDraft> {
        let Self { action: text, succeeded, kind, tags, shared, notes: rests_on, attempt } = self;
        if attempt.is_empty() || attempt.len() > ATTEMPT_BYTES_MAX {
            return Err(refusal("an attempt's name has 1 to 200 bytes"));
        }
        let identity = format!("outcome {:?} {attempt}", agent.key);
        let subject = subject(if kind.is_empty() && rests_on.is_empty() { "action" } else { &kind }, &tags)?;
        checked(MemoDraft { identity, subject, text, shared, rests_on, supersedes: None, succeeded: Some(succeeded) })
    }
}

fn refusal(problem: &str) -> Error {
    Error::invalid(problem, "nothing was stored")
}

fn checked(draft: MemoDraft) -> Result<MemoDraft> {
    if draft.text.trim().is_empty() || draft.text.len() > TEXT_BYTES_MAX {
        Err(refusal("the text must have 1 to 16,384 bytes"))
    } else if draft.rests_on.len() > IDS_MAX {
        Err(refusal("at most 100 ids can be named"))
    } else {
        Ok(draft)
    }
}

/// A type or a tag as it is stored, if it can be one.
pub fn plain_tag(written: &str) -> Result<String> {
    let tag = tag_of(written);
    if tag.len() > TAG_BYTES_MAX || !tag.contains(char::is_alphanumeric) || tag.contains(char::is_control) {
        return Err(Error::invalid("a type or a tag needs a letter or digit, and has at most 64 bytes", "reword it"));
    }
    Ok(tag)
}

fn subject(kind: &str, tags: &[String]) -> Result<String> {
    if tags.len() > TAGS_MAX {
        return Err(refusal("at most 16 tags can be given"));
    }
    let kind = if kind.is_empty() { String::new() } else { plain_tag(kind)? };
    let tags: BTreeSet<_> = tags.iter().map(|tag| plain_tag(tag)).collect::<Result<_>>()?;
    Ok(tags.iter().fold(kind, |subject, tag| subject + " #" + tag))
}

pub(super) fn read_subject(subject: &str) -> (String, Vec<String>) {
    let mut parts = subject.split(" #").map(str::to_owned);
    (parts.next().unwrap_or_default(), parts.collect())
}
