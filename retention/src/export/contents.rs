//! What will an export hold, and what does it leave out? A preview and the export itself work that out alike.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use annals_archive::{Access, Archive, Guards, Matter, Message, PRIVILEGED, Reader, Register};
use annals_proto::MessageId;
use annals_select::{Condition, Predicate, Reach, names::fold};

use super::{Counts, ExportError, Preview, Request, Result, censor::Censor, elsewhere::Elsewhere};
use crate::{copies::CHUNK_MESSAGES, plan::Snapshot, review::Review};

pub(super) struct Contents<'a> {
    pub reader: &'a Reader,
    pub request: &'a Request,
    pub access: Access,
    /// Oldest first, with those that are withheld.
    pub ids: Vec<MessageId>,
    pub censor: Censor<'a>,
    open_copies: Vec<MessageId>,
    held_left_out: Vec<MessageId>,

    look_alikes: Vec<String>,
    unlogged: Vec<MessageId>,
    /// Only those that are known before any message is opened.
    counts: Counts,
}

fn is_held(guards: &Guards, message: &Message) -> bool {
    guards.holds_on(&message.subject()).next().is_some()
}

impl<'a> Contents<'a> {
    pub fn of(archive: &Archive, snapshot: &'a Snapshot<'_>, request: &'a Request) -> Result<Self> {
        let (reader, access) = (snapshot.reader(), Access { scope: None, hidden: request.hidden });
        request.matter.iter().try_for_each(|matter| reader.check_open(matter))?;
        let guards = archive.guards(reader)?;
        let masked = shown_whole(reader, &guards, request)?;
        let (ids, counts) = select(snapshot, request, &access, &masked)?;
        let review = request.matter.as_ref().map(|matter| Review::of(reader, matter)).transpose()?;
        let open = review.as_ref().map(|review| review.open_copies(snapshot, &ids, request.hidden)).transpose()?;
        let (included, whole) =
            (BTreeSet::from_iter(ids.iter().copied()), masked.into_iter().filter(|it| it.1).map(|it| it.0));
        let elsewhere = Elsewhere::of(snapshot, request, review.as_ref(), &included)?;
        Ok(Self {
            held_left_out: held_left_out(snapshot, &guards, request, &included)?,

            look_alikes: request.about.as_ref().map_or(Ok(Vec::new()), |subject| subject.look_alikes(reader))?,
            unlogged: review
                .as_ref()
                .zip(request.matter.as_ref())
                .map_or(Ok(Vec::new()), |(review, matter)| unlogged(snapshot, request, matter, review, &included))?,
            open_copies: open.into_iter().flatten().map(|copy| copy.message).collect(),
            censor: Censor::new(reader, request, review, elsewhere, whole.collect())?,
            reader,
            request,
            access,
            ids,
            counts,
        })
    }

    /// Refuses an export that would give away what is privileged or masked.
    pub fn check(&self) -> Result<()> {
        let Elsewhere { matters, disregarded, .. } = &self.censor.elsewhere;
        if !self.open_copies.is_empty() {
            Err(ExportError::OpenCopies(self.open_copies.clone()))
        } else if !disregarded.is_empty() && !self.request.includes_privileged {
            Err(ExportError::PrivilegedElsewhere {
                matters: matters.clone(),
                messages: disregarded.iter().copied().collect(),
            })
        } else {
            Ok(())
        }
    }

    /// Without those that are withheld.
    pub fn produced(&self) -> Vec<MessageId> {
        self.ids.iter().copied().filter(|&id| !self.censor.withholds(id)).collect()
    }

    pub fn fingerprint(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for &id in &self.ids {
            hasher
                .update(&id.0.to_be_bytes())
                .update(&[self.censor.withholds(id).into(), self.censor.masks(id).into()]);
        }
        hasher.finalize().to_hex()[..32].into()
    }

    /// `counted` are of the messages as they were handed out, and `first` is their first Bates number.
    pub fn preview(&self, counted: Counts, first: u64) -> Preview {
        let elsewhere = &self.censor.elsewhere;
        let withheld = Vec::from_iter(self.ids.iter().copied().filter(|&id| self.censor.withholds(id)));
        let Counts { hidden_left_out, purged_in_archive, purged_of_those_named, unsearchable, .. } = self.counts;
        let known = Counts { hidden_left_out, purged_in_archive, purged_of_those_named, unsearchable, ..counted };
        Preview {
            counts: Counts { withheld: withheld.len() as u64, held_left_out: self.held_left_out.len() as u64, ..known },
            withheld,
            held_left_out: self.held_left_out.clone(),
            open_copies: self.open_copies.clone(),
            masked: self.ids.iter().copied().filter(|&id| self.censor.masks(id)).collect(),
            privileged_elsewhere: elsewhere.disregarded.iter().copied().collect(),
            is_refused: self.check().is_err(),
            other_matters: elsewhere.matters.clone(),
            follows_other_matters: self.request.follows_other_matters(),
            outdated: elsewhere.outdated.iter().copied().collect(),
            unopened: elsewhere.unopened.iter().copied().collect(),
            look_alikes: self.look_alikes.clone(),
            bates: self.request.production.ends(first, counted.documents),
            unlogged: self.unlogged.clone(),
            fingerprint: self.fingerprint(),
        }
    }
}

/// Every masked message, and whether it goes out without its masks: a production must have all of what is held. The
/// subject of a request is never given what they hide, which is someone else's.
fn shown_whole(reader: &Reader, guards: &Guards, request: &Request) -> Result<BTreeMap<MessageId, bool>> {
    let mut masked = BTreeMap::new();
    for (id, _) in reader.masked_for(|_| true)? {
        let is_whole =
            request.hidden || reader.message(id, &Access::EVERYTHING)?.is_some_and(|it| is_held(guards, &it));
        masked.insert(id, is_whole && request.about.is_none());
    }
    Ok(masked)
}

/// Oldest first, with counts of what is left out.
fn select(
    snapshot: &Snapshot<'_>,
    request: &Request,
    access: &Access,
    masked: &BTreeMap<MessageId, bool>,
) -> Result<(Vec<MessageId>, Counts)> {
    let (reader, predicate) = (snapshot.reader(), &request.predicate);
    let reach = reach_of(request);
    let (mut ids, mut counts) = (Vec::new(), Counts { purged_in_archive: reader.totals().purged, ..Counts::default() });
    counts.unsearchable = snapshot.select(&predicate.unsearchable_within(), reach, access)?.len() as u64;
    let mut found = snapshot.select(predicate, reach, &Access::EVERYTHING)?;
    if !request.hidden && !masked.is_empty() {
        let (matcher, shown) = (reader.matcher(predicate, Reach::Current)?, BTreeSet::from_iter(found.iter().copied()));
        let others = Vec::from_iter(masked.keys().copied().filter(|id| !shown.contains(id)));
        let whole = reader.map_messages(Some(&others), |it| Ok(matcher.matches(&it.subject()).then_some(it.id)))?;
        counts.hidden_left_out += whole.iter().filter(|id| !masked[id]).count() as u64;
        found.extend(whole.into_iter().filter(|id| masked[id]));
        found = reader.select(
            &reader.matcher(&Predicate::EVERYTHING, Reach::Current)?,
            &Access::EVERYTHING,
            Some(found),
        )?;
    }
    for id in found {
        match reader.row(id)? {
            Some(row) if access.admits(&row) && request.about.as_ref().is_none_or(|it| it.may_have(&row)) => {
                ids.push(id)
            }
            _ => counts.hidden_left_out += 1,
        }
    }
    for (condition, is_for) in predicate.conditions() {
        if let (Condition::Ids(named), true) = (condition, is_for) {
            let rows = reader.rows_of(&Vec::from_iter(named.iter().copied()))?;
            counts.purged_of_those_named += rows.iter().filter(|(_, row)| row.purged).count() as u64;
        }
    }
    Ok((ids, counts))
}

fn held_left_out(
    snapshot: &Snapshot<'_>,
    guards: &Guards,
    request: &Request,
    included: &BTreeSet<MessageId>,
) -> Result<Vec<MessageId>> {
    let reader = snapshot.reader();
    if reader.count_in_force(Register::Holds)? == 0 {
        return Ok(Vec::new());
    }
    let mut meant = snapshot.select(&request.predicate, Reach::Guard, &Access::EVERYTHING)?;
    meant.retain(|id| !included.contains(id));
    meant.sort_unstable();
    let mut held = Vec::new();
    for ids in meant.chunks(CHUNK_MESSAGES) {
        held.extend(reader.messages(ids, &Access::EVERYTHING)?.iter().filter(|it| is_held(guards, it)).map(|it| it.id));
    }
    Ok(held)
}

/// Those that only `NOT tag:privileged` keeps out.
fn unlogged(
    snapshot: &Snapshot<'_>,
    request: &Request,
    matter: &Matter,
    review: &Review,
    included: &BTreeSet<MessageId>,
) -> Result<Vec<MessageId>> {
    let tag = fold(&format!("{}/{PRIVILEGED}", matter.hold.name));
    let Ok(anyway) = request.predicate.try_map(&mut |condition| match condition {
        Condition::Tag(name) if fold(name) == tag => Ok::<_, Infallible>(Predicate::EVERYTHING.negated()),
        other => Ok(other.clone().into()),
    });
    let left_out = Vec::from_iter(review.privileged.keys().copied().filter(|id| !included.contains(id)));
    let (reader, access) = (snapshot.reader(), Access { scope: None, hidden: request.hidden });
    Ok(reader.select(&reader.matcher(&anyway, reach_of(request))?, &access, Some(left_out))?)
}

fn reach_of(request: &Request) -> Reach {
    if request.hidden { Reach::Ever } else { Reach::Current }
}
