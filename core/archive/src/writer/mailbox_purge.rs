//! How does a mail go from one mailbox, and stay in the others?
//!
//! Each copy of a mail has events of its own, but only the first to arrive holds the text. So the purged copy's events
//! are replaced, as in a redaction, by ones that say what a copy that stays says, and are then destroyed. The text
//! moves over, with an original that has lost every header which a server or a mail program gave that one copy.
//!
//! The replacements carry a fingerprint for each sighting that ended, by which the same copy is refused from then on.

use std::collections::BTreeSet;

use annals_proto::{
    Audit, Cause, Channel, ConversationId, EventRef, MessageEvent, MessageId, Original, OriginalFormat, attachment,
    message_event::Change,
};
use annals_select::{Matcher, Test};
use annals_vault::{Fingerprint, Fingerprinter};
use serde::{Deserialize, Serialize};

use super::{Act, Outcome, Writer, purge::Intent, redaction::Replacement, sightings::is_same_copy};
use crate::{
    Access, Archive, Ground, Message, Reader, Result, erasure::Grounds, message::Fact, reader::CHUNK_MESSAGES,
};

/// The replacements of so many mails are held in memory, and committed together.
const MAILS_PER_ENTRY_MAX: usize = CHUNK_MESSAGES;
/// What every copy of a mail has, besides the headers that begin with `Content-`.
const SHARED_HEADERS: [&str; 11] = [
    "From",
    "Sender",
    "Reply-To",
    "To",
    "Cc",
    "Date",
    "Subject",
    "Message-ID",
    "In-Reply-To",
    "References",
    "MIME-Version",
];

/// A mail, and the conversations that it is to go from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sightings {
    pub id: MessageId,
    pub conversations: Vec<ConversationId>,
}

/// A mail that a selector takes for some of its sightings, and that another copy lies outside of.
pub struct SharedMail {
    pub meant: Sightings,
    pub stays_in: BTreeSet<ConversationId>,
}

pub(super) fn purged_sighting(fingerprinter: &Fingerprinter, message: u64, conversation: u64) -> Fingerprint {
    fingerprinter.of(*b"S\0", [message.to_be_bytes(), conversation.to_be_bytes()].as_flattened())
}

/// A list's mail is in the list only by its copies, so it goes from both when either is purged.
fn is_in(event: &MessageEvent, conversations: &[ConversationId]) -> bool {
    event.conversations().any(|id| conversations.contains(&ConversationId(id)))
}

fn stays((place, event): &Fact, purged: &[ConversationId]) -> bool {
    let is_departure = event.sighting.as_ref().is_some_and(|sighting| sighting.ended_at.is_some());
    event.channel() == Channel::Email && !place.replaced && !place.withdrawn && !is_departure && !is_in(event, purged)
}

/// The conversations for whose sake `matcher` takes the mail: all of them, unless it asks where the mail lies.
fn conversations_meant(matcher: &Matcher, mail: &Message, copies: &[Fact]) -> Vec<ConversationId> {
    let subject = mail.subject();
    let tests = matcher.root().tests();
    let is_named =
        |id: &ConversationId| tests.iter().any(|test| matches!(test, Test::In(it) if it.fits.contains_key(&id.0)));
    let through_list = &mail.row.facts().through_list;
    let mut alone: Vec<_> = mail.row.conversations().filter(|&id| matcher.matches(&subject.seen_in(id))).collect();
    // A source puts its copy of a list's mail into the list too, but does not mean the other mailboxes' copies.
    if through_list.iter().any(|&folder| !alone.contains(&ConversationId(folder))) {
        let is_list = |id: &ConversationId| copies.iter().any(|(_, it)| it.mailbox != 0 && it.conversation == id.0);
        if alone.iter().any(|id| !is_list(id)) {
            alone.retain(|id| !is_list(id) || is_named(id));
        }
    }
    if !alone.is_empty() {
        return alone;
    }
    // It asks for several at once. Of a mailbox and a list, that means the mailbox's copy.
    let named = mail.row.conversations().filter(is_named);
    let (folders, others): (Vec<_>, Vec<_>) = named.partition(|id| through_list.contains(&id.0));
    if folders.is_empty() { others } else { folders }
}

impl Reader {
    /// For a message that `matcher` takes: `None` if it means the whole of it, as it does of all but mail.
    pub fn shared_mail(&self, matcher: &Matcher, message: &Message) -> Result<Option<SharedMail>> {
        let facts = message.row.facts();
        if facts.channel() != Channel::Email || facts.conversations.len() < 2 {
            return Ok(None);
        }
        let copies = self.events_of(&message.row)?;
        let conversations = conversations_meant(matcher, message, &copies);
        if conversations.is_empty() || conversations.len() == facts.conversations.len() {
            return Ok(None);
        }
        let staying = copies.into_iter().filter(|fact| stays(fact, &conversations));
        let stays_in: BTreeSet<_> = staying.flat_map(|(_, event)| event.conversations()).map(ConversationId).collect();
        let meant = Sightings { id: message.id, conversations };
        Ok((!stays_in.is_empty()).then_some(SharedMail { meant, stays_in }))
    }
}

impl Archive {
    /// Ends those of the sightings whose mail no guard keeps, and never takes a mail's last. Returns once what only
    /// they said is gone from everything that we wrote.
    pub fn purge_sightings(&self, act: &Act, sightings: &[Sightings]) -> Result<Outcome> {
        let mut sightings = sightings.to_vec();
        sightings.sort_by_key(|it| it.id);
        sightings.dedup_by(|later, first| {
            let is_same_mail = later.id == first.id;
            if is_same_mail {
                first.conversations.append(&mut later.conversations);
            }
            is_same_mail
        });
        let mut outcome = Outcome::default();
        if !sightings.is_empty() {
            let mut intend = |part| self.lock_to_change()?.intend_sightings_purge(act, part, &mut outcome);
            self.purging(|| sightings.chunks(MAILS_PER_ENTRY_MAX).try_for_each(&mut intend))?;
        }
        Ok(outcome)
    }
}

impl Writer {
    /// For a recovery that repeats `purge`, which took events of `ids`: if it ended sightings, replaces those events
    /// again, so that the mails stay where they stayed then.
    pub(super) fn replace_copies_again(&mut self, act: &Act, purge: &Audit, ids: &[MessageId]) -> Result<()> {
        if purge.cause() != Cause::Manual || !purge.targets.is_empty() {
            return Ok(());
        }
        let (reader, mut replacements) = (self.reader()?, Vec::new());
        for (id, row) in reader.rows_of(ids)? {
            let facts = reader.events_of(&row)?;
            let named = facts.iter().filter(|(place, _)| purge.positions.binary_search(&place.position).is_ok());
            let folders =
                named.filter(|(place, _)| !place.replaced).filter_map(|(_, event)| event.conversations().last());
            let folders: Vec<_> = folders.map(ConversationId).collect();
            // One whose other copies came after the backup is purged whole.
            replacements
                .extend(replace_copies(self.core.secrets.fingerprinter(), id, facts, &folders).unwrap_or_default());
        }
        self.commit_replacements(&act.without_note(), Cause::Manual, 0, replacements, &Default::default()).map(drop)
    }

    fn intend_sightings_purge(&mut self, act: &Act, sightings: &[Sightings], outcome: &mut Outcome) -> Result<()> {
        let (reader, now) = (self.reader()?, self.now());
        let guards = self.guards(&reader)?;
        let (mut ids, mut replacements, mut grounds) = (Vec::new(), Vec::new(), Grounds::default());
        for Sightings { id, conversations } in sightings {
            let Some(message) = reader.message(*id, &Access::EVERYTHING)? else {
                match reader.row(*id)? {
                    Some(_) => outcome.unchanged += 1,
                    None => outcome.refuse(*id, "there is no such message"),
                }
                continue;
            };
            if let Some(refusal) = guards.against_purge(&message, now)? {
                grounds.of(Ground::without_end(refusal.ground.clone())).messages.push(id.0);
                outcome.refusals.push(refusal);
                continue;
            }
            match replace_copies(self.core.secrets.fingerprinter(), *id, reader.events_of(&message.row)?, conversations)
            {
                Err(ground) => outcome.refuse(*id, ground),
                Ok(more) if more.is_empty() => outcome.unchanged += 1,
                Ok(more) => {
                    ids.push(*id);
                    replacements.extend(more);
                }
            }
        }
        // After a crash here, the replaced events are purged as those of any redaction are.
        let Some(replacing) =
            self.commit_replacements(&act.without_note(), Cause::Manual, 0, replacements, &Default::default())?
        else {
            return Ok(());
        };
        let (reader, mut intent) = (self.reader()?, Intent::new(Cause::Manual, replacing, &guards));
        for ids in ids.chunks(CHUNK_MESSAGES) {
            reader.messages(ids, &Access::EVERYTHING)?.into_iter().for_each(|message| intent.replaced_parts(message));
        }
        outcome.entries.extend(intent.log(self, act, grounds.into_list())?);
        outcome.changed += ids.len() as u64;
        Ok(())
    }
}

/// A replacement for each of a mail's events in `purged`. The error is a ground for refusing.
fn replace_copies(
    fingerprinter: &Fingerprinter,
    id: MessageId,
    facts: Vec<Fact>,
    purged: &[ConversationId],
) -> std::result::Result<Vec<Replacement>, &'static str> {
    let (staying, mut going): (Vec<_>, Vec<_>) = facts.into_iter().partition(|fact| stays(fact, purged));
    going.retain(|(place, event)| !place.replaced && is_in(event, purged));
    let Some((heir_place, heir)) = staying.first() else {
        return Err("no other mailbox has it, so it can only be purged whole");
    };
    let has_text = |copy: &MessageEvent| {
        staying.iter().any(|(_, event)| is_same_copy(event, copy) && matches!(event.change, Some(Change::Version(_))))
    };
    let is_text_needed = !staying.iter().all(|(_, copy)| has_text(copy));
    let mut replacements = Vec::new();
    for (place, mut event) in going {
        for conversation in event.conversations().filter(|&id| purged.contains(&ConversationId(id))) {
            event.identities.extend(purged_sighting(fingerprinter, id.0, conversation));
        }
        match &mut event.change {
            Some(Change::Version(_)) if place.withdrawn || !is_text_needed => event.change = None,
            Some(Change::Version(version)) => {
                if version.attachments.iter().any(|file| matches!(file.body, Some(attachment::Body::Blob(_)))) {
                    return Err("an attachment is sealed with this copy, so it can only be purged whole");
                }
                version.original.iter_mut().for_each(keep_shared_headers);
            }
            _ => {}
        }
        let MessageEvent { conversation, mailbox, delivered_at, .. } = *heir;
        let (senders, recipients, roles) = (heir.senders.clone(), heir.recipients.clone(), heir.roles.clone());
        let event =
            MessageEvent { conversation, mailbox, delivered_at, senders, recipients, roles, sighting: None, ..event };
        // It is now the heir's import that supplies the text, and undoing that one withdraws it.
        let place = EventRef { source: heir_place.source, withdrawn: false, ..place };
        replacements.push(Replacement { id: id.0, place, event });
    }
    Ok(replacements)
}

fn keep_shared_headers(original: &mut Original) {
    if original.format() != OriginalFormat::Rfc822 {
        return;
    }
    let mut lines = original.bytes.split_inclusive(|&byte| byte == b'\n').peekable();
    let (mut kept, mut is_shared) = (Vec::with_capacity(original.bytes.len()), false);
    while let Some(line) = lines.next_if(|line| !matches!(*line, b"\n" | b"\r\n")) {
        if !line.starts_with(b" ") && !line.starts_with(b"\t") {
            let name = line.split(|&byte| byte == b':').next().unwrap_or_default().trim_ascii();
            is_shared = SHARED_HEADERS.iter().any(|shared| name.eq_ignore_ascii_case(shared.as_bytes()))
                || name.get(..8).is_some_and(|start| start.eq_ignore_ascii_case(b"Content-"));
        }
        if is_shared {
            kept.extend(line);
        }
    }
    lines.for_each(|line| kept.extend(line));
    if kept.len() < original.bytes.len() {
        original.bytes = kept;
        original.cuts.push("headers of a purged copy".into());
    }
}
