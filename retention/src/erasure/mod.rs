//! What does it take to erase a person?
//!
//! The request is logged, other people's messages are searched while the person's can still be read, and then the
//! archive settles it: what no guard keeps is purged, and the rest is hidden until `resume` finds its guard gone.

mod status;

use std::collections::BTreeSet;

use annals_archive::{Act, Archive, AuditEntry, Elsewhere, ErasureRequest, Error, Profile, Reader, Result, Settled};
use annals_proto::{
    Action, Cause, ErasureRequested, ErasureSearched, MessageId, Micros, PersonId, Position, TreatedCopies, Treatment,
    retention_detail::About,
};
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use serde::{Deserialize, Serialize};
pub use status::{RequestState, RequestStatus, Withholding, requests};

use crate::{
    aside::Aside,
    copies::{self, Found, Names, Traces},
    policy::period::nearest_timestamp,
};

/// What an erasure would do, or did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Erasure {
    pub people: Vec<PersonId>,
    /// Their messages that no guard keeps.
    pub purged: Vec<MessageId>,
    /// Other people's messages that lose a reaction.
    pub reactions: Vec<MessageId>,
    pub withheld: Vec<Withholding>,
    pub traces: Traces,
    /// Where their name stays outside the messages.
    pub aside: Aside,
    /// Agents' notes and outcomes that rest on their messages, and follow them.
    pub notes: Vec<MessageId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Erased {
    /// The position of the request.
    pub request: Position,
    pub erasure: Erasure,
    /// The positions of the purges, each of which has a receipt.
    pub receipts: Vec<Position>,
}

/// What had been withheld, and went because its guard had ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resumed {
    pub messages: u64,
    /// Messages that lost the original of a redaction, or a reaction.
    pub parts: u64,
    pub profiles: u64,
    pub receipts: Vec<Position>,
}

/// Unless another is given, the due date is a calendar month after receipt (GDPR article 12).
pub fn terms(
    now: Micros,
    received: Option<Micros>,
    due: Option<Micros>,
    copies: Treatment,
) -> Result<ErasureRequested> {
    let received_at = received.unwrap_or(now);
    let in_a_month = || nearest_timestamp(received_at).to_zoned(TimeZone::UTC).checked_add(1.month()).ok();
    let due_at =
        due.or_else(|| Some(in_a_month()?.timestamp().as_microsecond())).unwrap_or(Timestamp::MAX.as_microsecond());
    if received_at > now {
        Err(Error::invalid(
            "the request cannot have been received in the future",
            "leave --received out if it came today",
        ))
    } else if due_at < received_at {
        Err(Error::invalid("the request cannot be due before it was received", "leave --due out for one month"))
    } else {
        Ok(ErasureRequested { received_at, due_at, copies: copies.into() })
    }
}

/// `people` are all the identities of one person.
pub fn plan(archive: &Archive, people: &BTreeSet<PersonId>, treatment: Treatment) -> Result<Erasure> {
    let (reader, now) = (archive.reader()?, archive.now());
    let mut owed = reader.written_by(people, reader.bookmark().position, now)?;
    let Found { traces, reactions, .. } = find(archive, &owed.messages, people)?;
    (owed.reactions, owed.conversations) = (reactions, traces.conversations.iter().copied().collect());
    owed.passages.extend(traces.copies.iter().filter(|_| treatment == Treatment::Destroyed));
    let decision = archive.guards(&reader)?.decide(&reader, &owed, now)?;
    Ok(Erasure {
        purged: decision.free.messages.into_iter().collect(),
        reactions: owed.reactions.into_iter().collect(),
        withheld: Withholding::list(&decision.withheld),
        traces,
        ..surroundings(&reader, people, &owed.messages)?
    })
}

fn find(archive: &Archive, messages: &BTreeSet<MessageId>, people: &BTreeSet<PersonId>) -> Result<Found> {
    copies::find(archive, &Vec::from_iter(messages.iter().copied()), &Vec::from_iter(people.iter().copied()))
}

/// An import's entry names its files, which nobody typed as a reason.
fn imports_naming(reader: &Reader, names: &Names) -> Result<Vec<Position>> {
    let mut found = Vec::new();
    for import in reader.imports()?.into_iter().filter(|import| import.note != 0) {
        found.extend(
            reader.note(import.note)?.filter(|note| !names.places_in(&note.scope).is_empty()).map(|_| import.id.0),
        );
    }
    Ok(found)
}

/// What can be told only while their names and `messages` are still here.
fn surroundings(reader: &Reader, people: &BTreeSet<PersonId>, messages: &BTreeSet<MessageId>) -> Result<Erasure> {
    let names = Names::of(reader, people)?;
    let (mut aside, imports) =
        (Aside::find(reader, &|text| !names.places_in(text).is_empty(), messages)?, imports_naming(reader, &names)?);
    aside.reasons.retain(|position| !imports.contains(position));
    Ok(Erasure {
        people: people.iter().copied().collect(),
        aside,
        notes: reader.memos_going_with(&Vec::from_iter(messages.iter().copied()))?,
        ..Erasure::default()
    })
}

pub fn erase(archive: &Archive, act: &Act, people: &BTreeSet<PersonId>, terms: ErasureRequested) -> Result<Erased> {
    carry_out(archive, act, archive.write(|writer| writer.request_erasure(act, people, terms))?)
}

/// Does what is left of the request at `position`. The account has what was done before too.
pub fn carry_out(archive: &Archive, act: &Act, position: Position) -> Result<Erased> {
    let reader = archive.reader()?;
    let request = reader.erasure_requests()?.into_iter().find(|request| request.position == position);
    let people = reader.targets_of(position)?.into_iter().map(PersonId).collect();
    let surroundings = surroundings(&reader, &people, &reader.owed(position)?.messages)?;
    let (searched, mut settled) = advance(archive, &act.without_note(), request.expect("it is a request"), None)?;
    for (receipt, purge) in reader.audits_about(Action::Purge, position)?.into_iter().rev() {
        settled.entries.insert(0, receipt);
        settled.decision.free.messages.extend(purge.targets.into_iter().map(MessageId));
    }
    let ids = |ids: Vec<u64>| ids.into_iter().map(MessageId).collect();
    let erasure = Erasure {
        purged: settled.decision.free.messages.into_iter().collect(),
        withheld: Withholding::list(&settled.decision.withheld),
        reactions: ids(searched.reactions),
        traces: Traces {
            copies: ids(searched.copies),
            mentions: ids(searched.mentions),
            conversations: searched.conversations.into_iter().map(annals_proto::ConversationId).collect(),
        },
        ..surroundings
    };
    Ok(Erased { request: position, erasure, receipts: settled.entries })
}

/// Purges whatever erasures and redactions had to withhold and no guard keeps any longer, and finishes any that were
/// interrupted. It logs nothing if there is nothing to do, so every retention run that believes the clock calls it.
pub fn resume(archive: &Archive, act: &Act) -> Result<Resumed> {
    resume_as_of(archive, act, Some(archive.now()))
}

/// As `resume`, for when a hold or a restriction has ended. Nobody has checked the clock, so a keep period counts as
/// ended only if a retention run has passed it.
pub fn resume_after_release(archive: &Archive, act: &Act) -> Result<Resumed> {
    resume_as_of(archive, act, last_believed_run(&archive.reader()?)?)
}

fn resume_as_of(archive: &Archive, act: &Act, believed: Option<Micros>) -> Result<Resumed> {
    let (reader, act, mut all) = (archive.reader()?, act.without_note(), Vec::new());
    if reader.retention_pause()?.is_some() {
        return Ok(Resumed::default());
    }
    for request in reader.erasure_requests()? {
        all.push(advance(archive, &act, request, believed)?.1);
    }
    for entry in reader.redactions()? {
        all.push(archive.settle(&act, entry, believed)?);
    }
    let mut resumed = Resumed::default();
    for Settled { decision, entries } in all {
        resumed.messages += decision.free.messages.len() as u64;
        resumed.parts += decision.free.passages.union(&decision.free.reactions).count() as u64;
        resumed.profiles += decision.free.profiles.len() as u64;
        resumed.receipts.extend(entries);
    }
    if let Some((receipt, memos)) = archive.purge_orphaned_memos(&act, believed)? {
        resumed.messages += memos;
        resumed.receipts.push(receipt);
    }
    Ok(resumed)
}

fn last_believed_run(reader: &Reader) -> Result<Option<Micros>> {
    for position in reader.audit_positions_of(Action::RetentionRun)?.into_iter().rev() {
        let believed =
            |entry: &AuditEntry| matches!(entry.about_retention(), Some(About::Run(run)) if !run.clock_doubted);
        if let Some(run) = reader.audit_entry(position)?.filter(believed) {
            return Ok(Some(run.at));
        }
    }
    Ok(None)
}

fn advance(
    archive: &Archive,
    act: &Act,
    request: ErasureRequest,
    believed: Option<Micros>,
) -> Result<(ErasureSearched, Settled)> {
    let searched = match &request.searched {
        Some(searched) => searched.clone(),
        None => search(archive, act, &request)?,
    };
    let (reader, entry) = (archive.reader()?, request.position);
    let treatment = ErasureRequest { searched: Some(searched.clone()), ..request.clone() }.treatment().into();
    let act = &Act { copies: Some(TreatedCopies { treatment, messages: searched.copies.len() as u64 }), ..act.clone() };
    let (owed, mut named) = (reader.owed(entry)?, None);
    // Once their profile is gone, nothing says any more what to cut.
    if !owed.profiles.is_empty() {
        let names = Names::of(&reader, &request.people)?;
        let profiles = owed.conversations.into_iter().map(Profile::Conversation).collect();
        let elsewhere = Elsewhere { reasons: imports_naming(&reader, &names)?, profiles, ..Elsewhere::default() };
        named = archive.purge_elsewhere(act, (Cause::Erasure, entry), elsewhere, &|text| names.places_in(text))?;
    }
    let mut settled = archive.settle(act, entry, believed)?;
    settled.entries.splice(..0, named);
    Ok((searched, settled))
}

/// Treats the copies of the person's words, and takes their reactions out.
fn search(archive: &Archive, act: &Act, request: &ErasureRequest) -> Result<ErasureSearched> {
    let (ErasureRequest { position, people, .. }, treatment) = (request, request.treatment());
    let sources = archive.reader()?.owed(*position)?.messages;
    let mut found = find(archive, &sources, people)?;
    if treatment != Treatment::Kept {
        found.traces.copies = copies::mask(archive, act, &Vec::from_iter(sources.iter().copied()), &found)?;
    }
    if treatment == Treatment::Destroyed {
        copies::destroy(archive, act, *position, &found.traces.copies, &|id| sources.contains(&id))?;
    }
    archive.write(|writer| writer.remove_reactions(act, *position, people, &found.reactions))?;
    let Traces { copies, mentions, conversations } = found.traces;
    let found = ErasureSearched {
        copies: copies.iter().map(|id| id.0).collect(),
        mentions: mentions.iter().map(|id| id.0).collect(),
        reactions: found.reactions.iter().map(|id| id.0).collect(),
        conversations: conversations.iter().map(|id| id.0).collect(),
        treatment: Some(treatment.into()),
        names: Names::of(&archive.reader()?, people)?.fingerprints.into_iter().flatten().collect(),
    };
    archive.write(|writer| writer.note_searched(act, *position, found.clone()))?;
    Ok(found)
}

/// Lets erasures and redactions take those of `ids` that are withheld only because a part of them was not read.
/// Gives the others, and releases nothing, if there are any.
pub fn release_unsure(
    archive: &Archive,
    act: &Act,
    ids: &BTreeSet<MessageId>,
) -> Result<std::result::Result<Resumed, Vec<MessageId>>> {
    let others = archive.write(|writer| {
        let (reader, mut others) = (writer.reader()?, ids.clone());
        let guards = archive.guards(&reader)?;
        let requests = reader.erasure_requests()?.into_iter().map(|request| request.position);
        for entry in requests.chain(reader.redactions()?) {
            let withheld = guards.decide(&reader, &reader.owed(entry)?, archive.now())?.withheld;
            let unsure = withheld.iter().filter(|it| it.unsure).flat_map(|it| it.messages.iter().chain(&it.parts));
            others = &others - &unsure.copied().map(MessageId).collect();
        }
        if others.is_empty() {
            writer.release_unread(act, &Vec::from_iter(ids.iter().copied()))?;
        }
        Ok(others)
    })?;
    Ok(if others.is_empty() { Ok(resume_after_release(archive, act)?) } else { Err(others.into_iter().collect()) })
}
