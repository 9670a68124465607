//! Tagging a matter's messages, and how far its review has got.

use annals_retention::review::is_slip_for_privileged;
use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{Access, Matter, Reader};
use annals_proto::{Action, MessageId};
use serde::{Deserialize, Serialize};

use super::{
    check_name, matters,
    reading::{no_such_message, reach_of},
};
use crate::{Context, Failure, Operation, Purpose, Result, Right, Selection, members};

/// The selection's matter, and those of its members that the rest selects, oldest first. An id outside it is refused.
pub(super) fn select(context: &Context<'_>, selection: &Selection) -> Result<(Matter, Vec<MessageId>, Reader)> {
    let reader = context.archive().reader()?;
    let matter = matters::known(context, &reader, selection.matter.as_deref())?;
    let access = Access { hidden: reaches_hidden(context, &matter), ..access(context, &matter) };
    let by_ids = Selection { ids: selection.ids.clone(), matter: selection.matter.clone(), ..Selection::default() };
    if *selection == by_ids && !by_ids.ids.is_empty() {
        let ids = context.engine.members.among(&reader, &matter, &access, by_ids.ids)?;
        let found = BTreeSet::from_iter(&ids);
        let Some(&outside) = selection.ids.iter().find(|id| !found.contains(id)) else {
            return Ok((matter, ids, reader));
        };
        let failure = no_such_message(outside);
        return Err(Failure { message: format!("{failure} in the matter"), ..failure });
    }
    let selection = Selection { matter: Some(matter.hold.name.clone()), ..selection.clone() };
    let predicate = selection.resolve(&reader, context.actor, Purpose::Read)?;
    let (mut ids, reader) = Selection::find(context.archive(), &predicate, reach_of(&access), &access)?;
    reader.drop_memos(&mut ids)?;
    context.selected(&reader, &selection, &predicate)?;
    Ok((matter, ids, reader))
}

/// Those who govern may produce what is hidden from any matter, so their tags and masks must reach it.
pub(super) fn reaches_hidden(context: &Context<'_>, matter: &Matter) -> bool {
    matter.terms.reads_hidden || context.actor.may(Right::Govern)
}

/// What may be shown, of a selection that is confined to the matter.
pub(super) fn access(context: &Context<'_>, matter: &Matter) -> Access {
    Access { scope: context.actor.scope.clone(), ..matter.access() }
}

/// For a change, which must say what it is of.
pub(super) fn check_not_empty(selection: &Selection) -> Result<()> {
    if (Selection { matter: None, ..selection.clone() }) == Selection::default() {
        return Err(Failure::usage(
            "nothing is selected",
            "name message ids, or give a selector; --where is:anything is all of the matter",
        ));
    }
    Ok(())
}

/// Each as `matter/tag`, of the matters that the actor reviews.
pub(super) fn on_message(context: &Context<'_>, id: MessageId) -> Result<Vec<String>> {
    let (reader, mut tags) = (context.archive().reader()?, Vec::new());
    if context.actor.may(Right::Review) {
        for (matter, tag) in reader.tags_on(id)?.into_iter().filter(|(matter, _)| context.actor.reviews(*matter)) {
            tags.extend(reader.matter(matter)?.map(|matter| format!("{}/{tag}", matter.hold.name)));
        }
    }
    Ok(tags)
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChangeTag {
    /// Letter case does not matter. What is tagged `privileged` is withheld from the matter's productions.
    pub tag: String,
    /// With its matter.
    pub selection: Selection,
    pub remove: bool,
    pub reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Tagged {
    pub changed: u64,
    /// Already as was asked for.
    pub unchanged: u64,
    /// Of both: those that the matter's reviewers do not read, and its progress does not count.
    pub hidden: u64,
}

impl Operation for ChangeTag {
    const NAME: &'static str = "change_tag";
    const RIGHT: Right = Right::Review;
    type Output = Tagged;

    fn run(self, context: &Context<'_>) -> Result<Tagged> {
        let tag = self.tag.trim();
        check_name("tag", tag)?;
        if annals_select::names::fold(tag).contains('/') {
            return Err(Failure::usage("a tag cannot hold a slash", "in a query, that parts a matter from its tag"));
        }
        if is_slip_for_privileged(tag) {
            return Err(Failure::usage(
                format!("{tag} would withhold nothing"),
                "only the tag privileged does; spell it so, or choose another word",
            ));
        }
        check_not_empty(&self.selection)?;
        let (matter, ids, reader) = select(context, &self.selection)?;
        if self.remove && !reader.knows_tag(&matter, tag)? {
            return Err(Failure::usage(format!("no message has had the tag {tag}"), "`annals tag list` shows them"));
        }
        let (act, (done, left)) =
            (context.actor.act_with(self.reason.as_deref())?, context.progress_in(Action::Tag, &ids)?);
        let changed =
            done.changed + context.archive().write(|writer| writer.tag(&act, &matter, tag, self.remove, &left))?;
        let mut hidden = 0;
        for ids in ids.chunks(super::reading::PAGE_MESSAGES_MAX) {
            hidden += reader.rows_of(ids)?.iter().filter(|(_, row)| !matter.access().admits(row)).count() as u64;
        }
        Ok(Tagged { changed, hidden, unchanged: ids.len() as u64 - changed })
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShowProgress {
    pub matter: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub messages: u64,
    /// Those that bear any tag.
    pub tagged: u64,
    pub tags: Vec<TagProgress>,
    /// How many messages bear a tag that each gave.
    pub reviewers: BTreeMap<String, u64>,
}

#[derive(Serialize, Deserialize)]
pub struct TagProgress {
    pub tag: String,
    pub messages: u64,
    /// By who gave it.
    pub reviewers: BTreeMap<String, u64>,
}

impl Operation for ShowProgress {
    const NAME: &'static str = "show_progress";
    const RIGHT: Right = Right::Review;
    type Output = Progress;

    fn run(self, context: &Context<'_>) -> Result<Progress> {
        let matter = matters::known(context, &context.archive().reader()?, self.matter.as_deref())?;
        let (ids, reader) = members::find(context.archive(), &matter)?;
        let (mut tags, mut given) = (Vec::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for count in reader.tag_counts(&matter, &ids.iter().copied().collect())? {
            let reviewers =
                BTreeMap::from_iter(count.by_reviewer.iter().map(|(who, ids)| (who.clone(), ids.len() as u64)));
            tags.push(TagProgress { tag: count.tag, messages: reviewers.values().sum(), reviewers });
            count.by_reviewer.into_iter().for_each(|(who, ids)| given.entry(who).or_default().extend(ids));
        }
        Ok(Progress {
            messages: ids.len() as u64,
            tagged: BTreeSet::from_iter(given.values().flatten()).len() as u64,
            tags,
            reviewers: given.into_iter().map(|(who, ids)| (who, ids.len() as u64)).collect(),
        })
    }
}
