//! What does an export say of one message, whatever the format?

use std::{
    collections::BTreeSet,
    io::{Cursor, Read},
};

use annals_archive::{Error, Message, Reader, StoredVersion};
use annals_proto::{
    Attachment, Cause, Channel, ConversationId, MessageId, MessageKind, Micros, OriginalFormat, PersonId, State,
    Version, Visibility, attachment::Body,
};
use foldhash::HashMap;
use jiff::Timestamp;
use serde::Serialize;

use super::{Counts, Result, censor::Treatment, contents::Contents, folder::safe_name, table::joined};
use crate::{
    plan::Standing,
    policy::{
        Decision, InForce, decide,
        period::{NEVER, timestamp},
    },
};

/// Few, since one mail may be over a hundred megabytes.
const OPENED_AT_ONCE: usize = 64;

#[derive(Serialize)]
pub(super) struct Item<'a> {
    pub id: MessageId,
    pub origin_id: &'a str,
    pub channel: Channel,
    pub kind: MessageKind,
    pub state: State,
    #[serde(skip)]
    pub treatment: Treatment,
    /// As the censor left it.
    #[serde(skip)]
    pub message: &'a Message,
    /// A passage is left out, and so are its original and whichever attachments may hold that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hidden_because: Vec<Cause>,
    pub conversation: Place,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_in: Vec<Place>,
    pub author: Who,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recipients: Vec<Recipient>,
    pub sent_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<MessageId>,
    #[serde(flatten)]
    pub current: Wording<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_versions: Vec<Wording<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reactions: Vec<Reaction<'a>>,
    #[serde(flatten)]
    pub expiry: Expiry,
}

#[derive(Clone, Default, Serialize)]
pub(super) struct Place {
    pub id: Option<ConversationId>,
    pub name: String,
    pub visibility: Visibility,
}

#[derive(Clone, Default, Serialize)]
pub(super) struct Who {
    pub id: Option<PersonId>,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
}

#[derive(Clone, Serialize)]
pub(super) struct Recipient {
    #[serde(flatten)]
    pub who: Who,
    /// In To, Cc and Bcc.
    #[serde(skip)]
    pub roles: [bool; 3],
}

impl Who {
    pub fn in_full(&self) -> String {
        self.address
            .as_ref()
            .filter(|it| **it != self.name)
            .map_or(self.name.clone(), |address| format!("{} <{address}>", self.name))
    }
}

#[derive(Serialize)]
pub(super) struct Reaction<'a> {
    pub emoji: &'a str,
    pub person: Who,
}

#[derive(Serialize)]
pub(super) struct Expiry {
    pub keep_until: Option<Timestamp>,
    pub kept_indefinitely: bool,
    pub tombstone_at: Option<Timestamp>,
    pub purge_at: Option<Timestamp>,
}

#[derive(Default, Serialize)]
pub(super) struct Wording<'a> {
    /// `m12` for the current one, `m12-v1` for the oldest of the others.
    #[serde(skip)]
    pub label: String,
    #[serde(skip)]
    pub is_earlier: bool,
    /// A copy from an undone import, a corrected reading or a redaction, and no edit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub set_aside: bool,
    /// What a redaction replaced, and a guard still keeps.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unredacted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edited_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub subject: &'a str,
    pub text: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attached<'a>>,
    /// A chat message's record, as its source wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original: Option<&'a str>,
    #[serde(skip)]
    pub mail: Option<&'a [u8]>,
}

#[derive(Serialize)]
pub(super) struct Attached<'a> {
    pub name: &'a str,
    pub media_type: &'a str,
    pub size: u64,
    /// Where it goes in the export. Null if the source gave only its name.
    pub file: Option<String>,
    #[serde(skip)]
    version: &'a StoredVersion,
    /// `None` for a document, which is its own original.
    #[serde(skip)]
    pub index: Option<usize>,
}

impl Expiry {
    fn of(decision: &Decision) -> Self {
        Self {
            keep_until: decision.keep.and_then(|keep| timestamp(keep.at)),
            kept_indefinitely: decision.keep.is_some_and(|keep| keep.at == NEVER),
            tombstone_at: decision.delete.and_then(|delete| timestamp(delete.at)),
            purge_at: timestamp(decision.purge_at),
        }
    }
}

impl Item<'_> {
    /// Oldest first.
    pub fn wordings(&self) -> impl Iterator<Item = &Wording<'_>> {
        self.earlier_versions.iter().chain([&self.current])
    }

    /// Those in To, in Cc and in Bcc.
    pub fn addressees(&self) -> [String; 3] {
        [0, 1, 2].map(|role| joined(self.recipients.iter().filter(|it| it.roles[role]).map(|it| it.who.in_full())))
    }

    pub fn causes(&self) -> String {
        self.hidden_because.iter().map(Cause::to_string).collect::<Vec<_>>().join(", ")
    }
}

impl Wording<'_> {
    pub fn standing(&self) -> &'static str {
        match (self.set_aside, self.is_earlier) {
            _ if self.unredacted => "unredacted",
            (true, _) => "set_aside",
            (_, true) => "earlier",
            _ => "current",
        }
    }
}

impl Attached<'_> {
    /// `None` for a document.
    pub fn stored(&self) -> Option<&Attachment> {
        self.version.version.attachments.get(self.index?)
    }

    /// Only for one that has a `file`.
    pub fn open(&self, reader: &Reader) -> Result<Box<dyn Read + '_>> {
        match self.index {
            Some(index) => Ok(attachment_bytes(reader, self.version, index)?),
            None => Ok(Box::new(original_of(self.version))),
        }
    }
}

fn original_of(stored: &StoredVersion) -> &[u8] {
    stored.version.original.as_ref().map_or(&[], |original| &original.bytes)
}

/// Empty for an attachment that was never stored.
pub fn attachment_bytes<'a>(
    reader: &Reader,
    stored: &'a StoredVersion,
    index: usize,
) -> annals_archive::Result<Box<dyn Read + 'a>> {
    let (position, version, original) = (stored.position, &stored.version, original_of(stored));
    Ok(match &version.attachments[index].body {
        Some(Body::Inline(bytes)) => Box::new(&bytes[..]),
        Some(Body::Blob(blob)) => reader.attachment(position, index, blob)?,
        Some(Body::MailPart(part)) => {
            let unreadable = || {
                Error::invalid(
                    format!("an attachment at position {position} cannot be read from its mail"),
                    "export it as eml",
                )
            };
            Box::new(Cursor::new(annals_extract::mail::attachment_bytes(original, *part).ok_or_else(unreadable)?))
        }
        None => Box::new(std::io::empty()),
    })
}

/// As `attachment_bytes`, all at once.
pub(crate) fn whole_attachment(
    reader: &Reader,
    stored: &StoredVersion,
    index: usize,
) -> annals_archive::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    attachment_bytes(reader, stored, index)?.read_to_end(&mut bytes).map_err(|_| unreadable_attachment(stored))?;
    Ok(bytes)
}

pub(crate) fn unreadable_attachment(stored: &StoredVersion) -> Error {
    Error::invalid(format!("an attachment at position {} cannot be read", stored.position), "`annals verify` says why")
}

/// Opens messages, and counts what it has handed out.
pub(super) struct Items<'a> {
    pub reader: &'a Reader,
    pub contents: &'a Contents<'a>,
    pub rules: InForce,
    standing: Standing,
    pub now: Micros,
    people: HashMap<u64, Who>,
    withheld: BTreeSet<u64>,
    places: HashMap<ConversationId, Place>,
    pub counts: Counts,
    progress: &'a dyn Fn(u64, u64),
}

impl<'a> Items<'a> {
    pub fn new(contents: &'a Contents<'a>, now: Micros, progress: &'a dyn Fn(u64, u64)) -> Result<Self> {
        let reader = contents.reader;
        let (rules, standing) = (InForce::at(reader)?, Standing::at(reader)?);
        let (people, withheld, places, counts) = Default::default();
        Ok(Self { reader, contents, rules, standing, now, people, withheld, places, counts, progress })
    }

    pub fn each(&mut self, ids: &[MessageId], mut visit: impl FnMut(&Item<'_>) -> Result<()>) -> Result<()> {
        let censor = &self.contents.censor;
        for ids in ids.chunks(OPENED_AT_ONCE) {
            for message in self.reader.messages(ids, &self.contents.access)? {
                let case = self.standing.case(self.reader, &self.rules, &message.subject())?;
                let expiry = Expiry::of(&decide(self.rules.policy(), &case, self.now));
                let forgotten = message.is_masked().then(|| !censor.whole.contains(&message.id));
                let (copy, treatment) = censor.copy_of(message)?;
                let item = self.item(&copy, treatment, expiry)?;
                visit(&item)?;
                if !matches!(treatment, Treatment::Withheld { .. }) {
                    self.count(&item, forgotten);
                }
            }
        }
        Ok(())
    }

    /// `forgotten` says whether what it repeats of a forgotten message is masked, if it repeats any.
    fn count(&mut self, item: &Item<'_>, forgotten: Option<bool>) {
        let counts = &mut self.counts;
        if counts.messages.is_multiple_of(1024) {
            (self.progress)(counts.messages, self.contents.ids.len() as u64);
        }
        counts.messages += 1;
        counts.masked += u64::from(forgotten == Some(true));
        counts.masks_ignored += u64::from(forgotten == Some(false));
        counts.masked_for_export += u64::from(item.treatment == Treatment::Masked);
        counts.tombstoned += u64::from(item.state == State::Tombstoned);
        counts.earlier_versions += item.earlier_versions.len() as u64;
        for file in item.wordings().flat_map(|wording| &wording.attachments) {
            counts.attachments += u64::from(file.file.is_some());
            counts.attachments_not_stored += u64::from(file.file.is_none() && !item.masked);
        }
    }

    fn item<'m>(&mut self, message: &'m Message, treatment: Treatment, expiry: Expiry) -> Result<Item<'m>> {
        let (id, row, facts) = (message.id, &message.row, message.row.facts());
        let (subject, censor) = (self.contents.request.about.as_ref(), &self.contents.censor);
        let mut places = row.conversations().map(|id| self.place(id)).collect::<Result<Vec<_>>>()?;

        // Whose mailboxes it is in would show who got a blind copy.
        if subject.is_some_and(|subject| !subject.may_know_all_of(row)) {
            places = vec![Place { id: None, name: "Mail".into(), visibility: Visibility::Private }];
        }
        let mut places = places.into_iter();
        let (current, earlier) =
            message.versions.split_last().map_or((None, &[][..]), |(last, rest)| (Some(last), rest));
        // A redacted passage may be someone else's erased words, which are not for the subject of a request to see.
        let set_aside = message
            .set_aside
            .iter()
            .filter(|stored| subject.is_none() || !(message.is_replaced(stored) || message.is_masked()));
        let others = set_aside.map(|stored| (stored, true)).chain(earlier.iter().map(|stored| (stored, false)));
        let earlier_versions =
            others.filter(|_| self.contents.access.hidden).zip(1..).map(|((stored, set_aside), number)| {
                let (unredacted, label) = (message.is_replaced(stored), format!("{id}-v{number}"));
                Wording { set_aside, unredacted, is_earlier: true, ..wording(stored, label, facts.channel()) }
            });
        let earlier_versions = earlier_versions.collect();
        let mut reactions = Vec::new();
        for reaction in &message.reactions {
            // In a person's own export, other people's reactions are left out.
            if subject.is_none_or(|subject| subject.identities.contains(&PersonId(reaction.person))) {
                reactions.push(Reaction {
                    emoji: &reaction.emoji,
                    person: censor.who(self.who(reaction.person)?, treatment),
                });
            }
        }
        let mut recipients = Vec::new();
        for &person in facts.recipients.iter().filter(|&&person| subject.is_none_or(|it| it.may_know_of(person, row))) {
            let (is_copied, is_blind) = (facts.copied.contains(&person), facts.blind_copied.contains(&person));
            let is_in_to = !(is_copied || is_blind) || facts.also_in_to.contains(&person);
            recipients.push(Recipient {
                who: censor.who(self.recipient(person)?, treatment),
                roles: [is_in_to, is_copied, is_blind],
            });
        }
        let no_text = || Wording { label: id.to_string(), ..Wording::default() };
        Ok(Item {
            id,
            origin_id: &message.origin_id,
            channel: facts.channel(),
            kind: facts.kind(),
            state: row.state(),
            treatment,
            message,
            masked: message.is_masked() || treatment == Treatment::Masked,
            hidden_because: row.all_tombstones().map(|tombstone| tombstone.cause()).collect(),
            conversation: places.next().unwrap_or_default(),
            also_in: places.collect(),
            author: censor.who(self.who(facts.author)?, treatment),
            recipients,
            sent_at: facts.sent_at.and_then(timestamp),
            reply_to: self.reader.identified_by(&facts.parent)?.filter(|&parent| parent != id),
            current: current.map_or_else(no_text, |stored| wording(stored, id.to_string(), facts.channel())),
            earlier_versions,
            reactions,
            expiry,
        })
    }

    fn who(&mut self, id: u64) -> Result<Who> {
        if !self.people.contains_key(&id) {
            let found = self.reader.person(PersonId(id))?;
            self.withheld.extend(found.as_ref().filter(|person| person.withheld).map(|_| id));
            let who = found.map(|it| Who { id: Some(it.id), name: it.name, address: it.addresses.into_iter().next() });
            self.people.insert(id, who.unwrap_or_default());
        }
        Ok(self.people[&id].clone())
    }

    /// Someone who is withheld looks as they will once they are purged, unless what is hidden was asked for.
    fn recipient(&mut self, id: u64) -> Result<Who> {
        let who = self.who(id)?;
        let shows_hidden = self.contents.access.hidden
            && self.contents.request.about.as_ref().is_none_or(|it| it.identities.contains(&PersonId(id)));
        Ok(if shows_hidden || !self.withheld.contains(&id) { who } else { Who::default() })
    }

    pub fn place(&mut self, id: ConversationId) -> Result<Place> {
        if !self.places.contains_key(&id) {
            let found = self.reader.conversation(id)?.map(|it| Place {
                id: Some(id),
                name: self.contents.censor.label(&it.name),
                visibility: it.visibility,
            });
            self.places.insert(id, found.unwrap_or_default());
        }
        Ok(self.places[&id].clone())
    }
}

fn wording(stored: &StoredVersion, label: String, channel: Channel) -> Wording<'_> {
    let Version { edited_at, subject, text, attachments, original, .. } = &stored.version;
    let path = |number: usize, name: &str| format!("attachments/{label}-{number}-{}", safe_name(name));
    let mut attachments = Vec::from_iter(attachments.iter().enumerate().map(|(index, file)| Attached {
        name: &file.name,
        media_type: &file.media_type,
        size: file.size,
        file: file.body.is_some().then(|| path(index + 1, &file.name)),
        version: stored,
        index: Some(index),
    }));
    let (mut as_text, mut mail) = (None, None);
    if let Some(original) = original.as_ref().filter(|original| !original.bytes.is_empty()) {
        match (original.format(), str::from_utf8(&original.bytes)) {
            (OriginalFormat::Rfc822, _) => mail = Some(&original.bytes[..]),
            (OriginalFormat::Json | OriginalFormat::Text, Ok(text)) if channel != Channel::Document => {
                as_text = Some(text)
            }
            _ => {
                let name = if channel == Channel::Document { subject } else { "original" };
                let (size, file) = (original.bytes.len() as u64, Some(path(0, name)));
                attachments.push(Attached { name, media_type: "", size, file, version: stored, index: None });
            }
        }
    }
    let edited_at = edited_at.and_then(timestamp);
    Wording { label, edited_at, subject, text, attachments, original: as_text, mail, ..Wording::default() }
}
