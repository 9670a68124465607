//! Forgetting, restoring and purging. A preview names the messages, and applying it takes those and no others.

use std::collections::BTreeSet;

use annals_archive::{Access, Act, Refusal, Sightings};
use annals_proto::{Action, Cause, MessageId, PersonId, Position, State, TreatedCopies, Treatment};
use annals_retention::{
    approval::{self, Deed},
    aside::Aside,
    copies::{self, Traces},
    erasure::Withholding,
    redaction::{self, Passage},
};
use annals_select::{Condition, Predicate, Reach, Role};
use serde::{Deserialize, Serialize};

use super::masks;
use crate::{Context, Failure, Names, Operation, Purpose, Result, Right, Selection, ShownMessage};

const SAMPLE_MESSAGES: usize = 5;
const CHUNK_MESSAGES: usize = 1024;
const SHARED_MAIL: &str = "another mailbox has it, and forgetting would hide it there too; \
                           name its id to do that, or purge this mailbox's copy";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    #[default]
    Forget,
    Restore,
    Purge,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preview {
    pub step: Step,
    pub selection: Selection,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Previewed {
    /// Those that would change, oldest first.
    pub ids: Vec<MessageId>,
    /// How many of them are tombstoned now.
    pub tombstoned: u64,
    /// Mails that a purge would take only from the selected mailbox, since another has them too. They are not in `ids`.
    pub sightings: Vec<Sightings>,
    /// The names of the conversations in which those stay.
    pub kept_in: BTreeSet<String>,
    pub refusals: Vec<Refusal>,
    /// The first few live ones.
    pub sample: Vec<ShownMessage>,
    /// The selection in words, for the audit trail.
    pub scope: String,
    /// What other messages hold of them. Absent if that was not looked for.
    pub traces: Option<Traces>,
    /// Agents' notes and outcomes that rest on them, and so follow them.
    pub notes: Vec<MessageId>,
    /// Messages with a part that could not be read, among all that meet the selection's conditions other than words.
    pub unsearchable: u64,
    /// Not selected, since only their originals' technical fields have the words. `original:` selects them.
    pub in_originals: Vec<MessageId>,
    /// For a purge by words alone, which cuts them from `in_originals` too: where else they stand.
    pub aside: Option<Aside>,
    /// Present if the selection goes by words, and `reread` is due.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl Previewed {
    /// The messages that would lose some words for good, and otherwise stay.
    pub fn redacted(&self, treatment: Treatment) -> Vec<MessageId> {
        let copies = self.traces.iter().filter(|_| treatment == Treatment::Destroyed).flat_map(|traces| &traces.copies);
        copies.chain(self.in_originals.iter().filter(|_| self.aside.is_some())).copied().collect()
    }
}

impl Operation for Preview {
    const NAME: &'static str = "preview";
    const RIGHT: Right = Right::Govern;
    type Output = Previewed;

    fn run(self, context: &Context<'_>) -> Result<Previewed> {
        let selector = self.selector(context)?;
        let mut previewed = self.choose(&selector, context)?;
        if self.step != Step::Restore && !previewed.ids.is_empty() {
            let people = if self.step == Step::Purge { authors_named(&selector) } else { Vec::new() };
            previewed.traces = Some(copies::find(context.archive(), &previewed.ids, &people)?.traces);
        }
        Ok(previewed)
    }
}

fn authors_named(selector: &Predicate) -> Vec<PersonId> {
    let author = |(condition, is_for): (&Condition, bool)| match condition {
        Condition::Person(Role::From, id) if is_for => id.parse().ok(),
        _ => None,
    };
    selector.conditions().into_iter().filter_map(author).collect()
}

/// A preview that nobody will read, and that therefore spares the search for copies.
#[derive(Serialize, Deserialize)]
pub struct Choose(pub Preview);

impl Operation for Choose {
    const NAME: &'static str = "choose";
    const RIGHT: Right = Right::Govern;
    type Output = Previewed;

    fn run(self, context: &Context<'_>) -> Result<Previewed> {
        self.0.choose(&self.0.selector(context)?, context)
    }
}

impl Preview {
    fn selector(&self, context: &Context<'_>) -> Result<Predicate> {
        self.selection.resolve(&context.archive().reader()?, context.actor, Purpose::Change)
    }

    fn choose(&self, selector: &Predicate, context: &Context<'_>) -> Result<Previewed> {
        let archive = context.archive();
        let (found, reader) = Selection::find(archive, selector, Reach::Certain, &Access::EVERYTHING)?;
        let mut previewed = Previewed { scope: Selection::describe(selector), ..Previewed::default() };
        let (guards, now) = (archive.guards(&reader)?, archive.now());
        // A purged message matches no selector, but whoever names one should hear that it cannot come back.
        for &id in self.selection.ids.iter().filter(|_| self.step == Step::Restore) {
            if reader.row(id)?.is_some_and(|row| row.purged) {
                previewed.refusals.push(Refusal { id, ground: "it was purged, which cannot be undone".into() });
            }
        }
        let (mut names, mut kept_in) = (Names::new(&reader), BTreeSet::new());
        let matcher = reader.matcher(selector, Reach::Certain)?;
        for ids in found.chunks(CHUNK_MESSAGES) {
            for message in reader.messages(ids, &Access::EVERYTHING)? {
                let (row, is_hidden) = (&message.row, message.row.state() == State::Tombstoned);
                previewed.unsearchable += u64::from(message.is_unsearchable());
                let changes = match self.step {
                    Step::Forget => !row.tombstones.iter().any(|tombstone| tombstone.cause() == Cause::Manual),
                    Step::Restore => is_hidden,
                    Step::Purge => {
                        guards.against_purge(&message, now)?.map(|refusal| previewed.refusals.push(refusal)).is_none()
                    }
                };
                if !changes {
                    continue;
                }
                match (self.step, reader.shared_mail(&matcher, &message)?) {
                    (Step::Purge, Some(shared)) => {
                        previewed.sightings.push(shared.meant);
                        kept_in.extend(shared.stays_in);
                    }
                    (Step::Forget, Some(_)) => {
                        previewed.refusals.push(Refusal { id: message.id, ground: SHARED_MAIL.into() });
                    }
                    (Step::Restore, _) | (_, None) => {
                        previewed.ids.push(message.id);
                        previewed.tombstoned += u64::from(is_hidden);
                        if previewed.sample.len() < SAMPLE_MESSAGES && Access::LIVE.admits(row) {
                            previewed.sample.push(names.message(&message, &Access::LIVE)?);
                        }
                    }
                }
            }
        }
        if selector.has_words() {
            previewed.unsearchable = Selection::count_unsearchable(archive, selector, &Access::EVERYTHING)?;
            previewed.warning = super::rereading::warning(&reader);
        }
        if let Some(words) = self.selection.words_alone().filter(|_| self.step == Step::Purge).map(Passage::words) {
            let others = redaction::holding(&reader, &words, &BTreeSet::from_iter(found))?;
            for ids in others.chunks(CHUNK_MESSAGES) {
                for message in reader.messages(ids, &Access::EVERYTHING)? {
                    match guards.against_purge(&message, now)? {
                        Some(refusal) => previewed.refusals.push(refusal),
                        None => previewed.in_originals.push(message.id),
                    }
                }
            }
            previewed.aside = Some(Aside::holding(archive, &words, &previewed.ids.iter().copied().collect())?);
        } else if self.step != Step::Restore {
            previewed.in_originals = Selection::only_in_originals(archive, selector, &found)?;
        }
        for id in kept_in {
            previewed.kept_in.extend(reader.conversation(id)?.map(|conversation| conversation.name));
        }
        previewed.notes = reader.memos_going_with(&previewed.ids)?;
        let named = previewed.sightings.iter().map(|it| it.id).chain(previewed.refusals.iter().map(|it| it.id));
        context.previewed(&previewed.scope, previewed.ids.iter().copied().chain(named));
        Ok(previewed)
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Apply {
    pub step: Step,
    pub ids: Vec<MessageId>,
    /// Only for a purge.
    #[serde(default)]
    pub sightings: Vec<Sightings>,
    pub reason: String,
    #[serde(default)]
    pub scope: String,
    /// From the preview, for the receipt.
    pub unsearchable: Option<u64>,
    #[serde(default)]
    pub with_copies: bool,
    #[serde(default)]
    pub keep_copies: bool,
    /// For a purge by words alone: those words, and the preview's `in_originals`. They are not recorded.
    pub matching: Option<String>,
    #[serde(default)]
    pub in_originals: Vec<MessageId>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Applied {
    pub changed: u64,
    /// Mails that went from the selected mailbox, and stay in another. They are not counted in `changed`.
    pub sightings_ended: u64,
    pub refused: u64,
    pub refusals: Vec<Refusal>,
    /// The positions of the audit entries.
    pub entries: Vec<Position>,
    /// Other messages that quote, forward or repeat them: how many, what became of that, and which. For a restore, those
    /// whose masks were lifted.
    pub copies: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copies_are: Option<Treatment>,
    pub copy_ids: Vec<MessageId>,
    /// Destroyed copies whose original a guard keeps for now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<Withholding>,
    /// For a purge by words alone: where else they went from, and where they had to stay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aside: Option<Aside>,
    /// What is wrong with a view. Annals shows nothing that is hidden, but a wiki's Markdown folder may lag.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl From<annals_archive::Outcome> for Applied {
    fn from(outcome: annals_archive::Outcome) -> Self {
        Self {
            changed: outcome.changed,
            refused: outcome.refusals.len() as u64,
            refusals: outcome.refusals,
            entries: outcome.entries,
            ..Self::default()
        }
    }
}

impl Operation for Apply {
    const NAME: &'static str = "apply";
    const RIGHT: Right = Right::Govern;
    const PURGES: bool = true;
    type Output = Applied;

    fn run(self, context: &Context<'_>) -> Result<Applied> {
        let archive = context.archive();
        let mut act = Act { unsearchable: self.unsearchable, ..context.actor.act(&self.reason, &self.scope)? };
        let action = match self.step {
            Step::Forget => Action::Forget,
            Step::Restore => Action::Restore,
            Step::Purge => Action::Purge,
        };
        let (mut outcome, ids) = context.progress_in(action, &self.ids)?;
        let (mut ended, left) =
            context.progress_in(Action::Redact, &Vec::from_iter(self.sightings.iter().map(|it| it.id)))?;
        let (left, mut sightings) = (BTreeSet::from_iter(left), self.sightings);
        sightings.retain(|it| left.contains(&it.id));
        if self.step == Step::Purge {
            approval::require(archive, &act, Deed::Purge, ids.iter().map(|id| id.0))?;
            approval::require(archive, &act, Deed::PurgeSightings, sightings.iter().map(|it| it.id.0))?;
        } else if !sightings.is_empty() {
            return Err(Failure::usage("only a purge ends sightings", "leave `sightings` out"));
        }
        let words = self.matching.as_deref().filter(|_| self.step == Step::Purge).map(Passage::words);
        let in_originals = context.progress_in(Action::Redact, &self.in_originals)?.1;
        approval::require(archive, &act, Deed::Redact, in_originals.iter().map(|id| id.0))?;
        let (treatment, mut copy_ids) = (masks::treatment(self.with_copies, self.keep_copies)?, BTreeSet::new());
        if self.step != Step::Restore {
            copy_ids = treat_copies(context, &act, &ids, treatment)?;
            act.copies = Some(TreatedCopies { treatment: treatment.into(), messages: copy_ids.len() as u64 });
        }
        let _no_run = (self.step == Step::Restore).then(annals_retention::plan::between_runs);
        outcome.add(match self.step {
            Step::Forget => archive.write_in_portions(&ids, |writer, ids| writer.forget(&act, ids, Cause::Manual)),
            Step::Restore => archive.write_in_portions(&ids, |writer, ids| writer.restore(&act, ids, Cause::Manual)),
            Step::Purge => archive.purge(&act, &ids, Cause::Manual),
        }?);
        // Their purges are among the outcome's entries.
        ended.entries.clear();
        ended.add(archive.purge_sightings(&act, &sightings)?);
        let mut applied = Applied { copies_are: act.copies.map(|_| treatment), ..outcome.into() };
        let refused = Vec::from_iter(applied.refusals.iter().map(|refusal| refusal.id));
        if self.step == Step::Restore {
            copy_ids.extend(
                context.logged(Action::Unmask)?.iter().flat_map(|it| &it.audit.targets).copied().map(MessageId),
            );
        } else if !refused.is_empty() {
            archive.write(|writer| writer.unmask_copies_of_live(&act.without_note(), &refused))?;
        }
        (applied.copies, applied.copy_ids) = (copy_ids.len() as u64, copy_ids.into_iter().collect());
        if applied.copies_are == Some(Treatment::Destroyed) {
            let gone = &BTreeSet::from_iter(self.ids) - &BTreeSet::from_iter(refused);
            applied.withheld =
                masks::destroy(context, &act.without_note(), &applied.copy_ids, &|id| gone.contains(&id))?;
        }
        if let Some(words) = &words {
            // With the reason, if no entry has it yet. It may hold the words, and then goes at once.
            let act = Act { copies: None, ..act.clone() };
            redaction::cut(
                archive,
                &if applied.entries.is_empty() { act.clone() } else { act.without_note() },
                words,
                &in_originals,
                None,
            )?;
            applied.aside = Some(Aside::take(archive, &act, Cause::Manual, words)?);
        }
        applied.warning = archive.view_problems();
        applied.sightings_ended = ended.changed;
        applied.refused += ended.refusals.len() as u64;
        applied.refusals.extend(ended.refusals);
        applied.entries.extend(ended.entries);
        let later = context.logged(Action::Purge)?.into_iter().map(|entry| entry.position);
        applied.entries.extend(Vec::from_iter(later.filter(|position| !applied.entries.contains(position))));
        Ok(applied)
    }
}

/// Finds the copies of `ids`, and masks them unless they are to be kept. Gives them, with
/// those of earlier tries.
fn treat_copies(
    context: &Context<'_>,
    act: &Act,
    ids: &[MessageId],
    treatment: Treatment,
) -> Result<BTreeSet<MessageId>> {
    let archive = context.archive();
    let found = copies::find(archive, ids, &[])?;
    if treatment == Treatment::Destroyed {
        approval::require(archive, act, Deed::Redact, found.traces.copies.iter().map(|id| id.0))?;
    }
    let earlier = context.logged(Action::Mask)?.into_iter().flat_map(|entry| entry.audit.targets).map(MessageId);
    let copies =
        if treatment == Treatment::Kept { found.traces.copies } else { copies::mask(archive, act, ids, &found)? };
    Ok(earlier.chain(copies).collect())
}
