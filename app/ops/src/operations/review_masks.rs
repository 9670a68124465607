//! Masking passages in a matter's produced copies, and settling the copies of what is privileged or masked.

use std::collections::BTreeSet;

use annals_archive::Matter;
use annals_proto::{Action, MaskedCopy, MessageId};
use annals_retention::review::{self, OpenCopy};
use serde::{Deserialize, Serialize};

use super::tags;
use crate::{Context, Failure, Operation, Result, Right, Selection};

const PASSAGES_MAX: usize = 100;
const PASSAGE_BYTES_MAX: usize = 64 << 10;
const EXCERPTS_MAX: usize = 20;
const EXCERPT_BYTES_MAX: usize = 300;

pub(super) fn check_passages(passages: &[String]) -> Result<()> {
    let is_fit = |passage: &String| passage.len() <= PASSAGE_BYTES_MAX && passage.contains(char::is_alphanumeric);
    if passages.len() > PASSAGES_MAX || !passages.iter().all(is_fit) {
        return Err(Failure::usage(
            "that cannot be masked",
            "give at most 100 passages, each with a letter or a digit and of at most 64 KiB",
        ));
    }
    Ok(())
}

fn open_copies(context: &Context<'_>, matter: &Matter, among: &[MessageId]) -> Result<Vec<OpenCopy>> {
    Ok(review::open_copies(context.archive(), matter, among, tags::reaches_hidden(context, matter))?)
}

/// The messages that keep a production from being made.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListCopies {
    /// With its matter.
    pub selection: Selection,
}

#[derive(Serialize, Deserialize)]
pub struct ListedCopy {
    pub message: MessageId,
    /// The privileged or masked messages that it repeats.
    pub of: BTreeSet<MessageId>,
    /// It has a file that cannot be opened, which could hold anything.
    pub unopened: bool,
    /// It has a wording that is newer than its masks.
    pub changed: bool,
    /// The first few of those passages, cut short. An attachment is given by its name.
    pub excerpts: Vec<String>,
    /// How many more places there are: further on, in its headers or its people's names, or in what is hidden.
    pub more: usize,
}

impl Operation for ListCopies {
    const NAME: &'static str = "list_copies";
    const RIGHT: Right = Right::Review;
    type Output = Vec<ListedCopy>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (matter, ids, reader) = tags::select(context, &self.selection)?;
        let (copies, mut listed) = (open_copies(context, &matter, &ids)?, Vec::new());
        context.showed(&reader, copies.iter().map(|copy| copy.message))?;
        if matter.terms.reads_hidden && !copies.is_empty() {
            context.read_hidden("the matter's reviewers read what is hidden");
        }
        for copy in copies {
            let message = reader.message(copy.message, &tags::access(context, &matter))?;
            let excerpts = message.iter().flat_map(|message| {
                let shown = message.versions.last().filter(|_| !message.is_masked()).map(|stored| stored.position);
                let stretches =
                    copy.stretches.iter().filter(move |it| matter.terms.reads_hidden || Some(it.event) == shown);
                stretches.filter_map(|stretch| review::excerpt(message, stretch)).take(EXCERPTS_MAX)
            });
            let excerpts =
                Vec::from_iter(excerpts.map(|text| text[..text.floor_char_boundary(EXCERPT_BYTES_MAX)].to_owned()));

            listed.push(ListedCopy {
                more: copy.stretches.len() - excerpts.len(),
                message: copy.message,
                of: copy.sources(),
                unopened: copy.is_unopened(),
                changed: copy.is_changed,
                excerpts,
            });
        }
        Ok(listed)
    }
}

/// Changes no message: only the matter's productions are without what is masked.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MaskPassages {
    /// With its matter.
    pub selection: Selection,
    /// Letter case, spacing and quote marks do not count. Each must stand in one of the messages at least.
    pub passages: Vec<String>,
    /// Whole attachments, by their places among a message's, from 0.
    pub attachments: Vec<usize>,
    /// What the messages repeat of privileged or masked text.
    pub copies: bool,
    pub reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Settled {
    pub messages: Vec<MessageId>,
}

impl Operation for MaskPassages {
    const NAME: &'static str = "mask_passages";
    const RIGHT: Right = Right::Review;
    type Output = Settled;

    fn run(self, context: &Context<'_>) -> Result<Settled> {
        check_passages(&self.passages)?;
        if self.copies != (self.passages.is_empty() && self.attachments.is_empty()) {
            return Err(Failure::usage(
                "mask either passages and attachments, or copies",
                "give --text, --attachment or --copies",
            ));
        } else if !self.copies {
            tags::check_not_empty(&self.selection)?;
        }
        let (matter, ids, reader) = tags::select(context, &self.selection)?;
        let masks = if self.copies {
            let copies = open_copies(context, &matter, &ids)?.into_iter().filter(|copy| !copy.stretches.is_empty());
            copies.map(MaskedCopy::from).collect()
        } else {
            let sees_all = tags::reaches_hidden(context, &matter);
            review::find_masks(&reader, &ids, &self.passages, &self.attachments, sees_all)?
        };
        let act = context.actor.act_with(self.reason.as_deref())?;
        context.archive().write(|writer| writer.decide_for_production(&act, &matter, &masks, false))?;
        settled(context, Action::ReviewMask)
    }
}

/// Lets the selected copies be produced as they are. Whatever is tagged or masked later is looked for in them again.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClearCopies {
    /// With its matter.
    pub selection: Selection,
    /// Takes back their masks and clearances instead.
    pub undo: bool,
    pub reason: String,
}

impl Operation for ClearCopies {
    const NAME: &'static str = "clear_copies";
    const RIGHT: Right = Right::Review;
    type Output = Settled;

    fn run(self, context: &Context<'_>) -> Result<Settled> {
        tags::check_not_empty(&self.selection)?;
        let act = context.actor.act(&self.reason, "")?;
        let (matter, mut ids, reader) = tags::select(context, &self.selection)?;
        if self.undo {
            let reviewed = reader.reviewed(matter.id)?;
            ids.retain(|id| reviewed.contains_key(id));
            context.archive().write(|writer| writer.undo_for_production(&act, &matter, &ids))?;
        } else {
            let copies = Vec::from_iter(open_copies(context, &matter, &ids)?.into_iter().map(MaskedCopy::from));
            context.archive().write(|writer| writer.decide_for_production(&act, &matter, &copies, true))?;
        }
        settled(context, if self.undo { Action::ReviewUndo } else { Action::ReviewClear })
    }
}

/// By this try of the request, or an earlier one.
fn settled(context: &Context<'_>, action: Action) -> Result<Settled> {
    let logged = context.logged(action)?.into_iter().flat_map(|entry| entry.audit.targets);
    Ok(Settled { messages: BTreeSet::from_iter(logged).into_iter().map(MessageId).collect() })
}
