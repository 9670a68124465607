//! How is a better reading stored?
//!
//! One commit has the better readings, and then an entry that names every message that was gone over. So nothing else
//! records how far `reread` has come, and an interrupted one is simply run again.

use annals_proto::{
    Action, Audit, Channel, Conversation, MessageEvent, MessageId, MessageKind, Micros, Person, Position,
    READER_VERSION, Reread, Rereading, Unread, Version, attachment, detail::About, message_event::Change,
    payload::Body,
};

use super::{
    ARCHIVE_SIGNER, Act, Writer, entries::entry, ingest::Ingest, phone_numbers::has_user_id, profiles::KnownProfiles,
    redaction::cut_pieces,
};
use crate::Result;

/// What the present readers made of one message.
pub struct Examined {
    pub id: MessageId,
    /// The position of its last event when it was read. If it has changed since, it is left for the next time.
    pub last_event: Position,
    pub readings: Vec<NewReading>,
}

/// Of the wording at `position`. What is set besides is what its original states.
#[derive(Default)]
pub struct NewReading {
    pub position: Position,
    /// As [`Version::reading`] gives it.
    pub reading: Version,
    pub sent_at: Option<Micros>,
    pub kind: Option<MessageKind>,
    pub author: Option<Person>,
    pub recipients: Vec<Person>,
    /// If only some in a group could see it: their conversation, and the group.
    pub aside: Option<[Conversation; 2]>,
}

#[derive(Default)]
pub struct Improved {
    /// Those that have other words, or another date, kind, author or conversation, than before.
    pub messages: Vec<MessageId>,
    /// Those with an attachment that turned out to hold a redacted passage. It is hidden, and has yet to be purged.
    pub with_dropped_files: Vec<MessageId>,
}

impl Writer {
    pub fn reread(&mut self, act: &Act, examined: Vec<Examined>, with_recognition: bool) -> Result<Improved> {
        let (reader, mut profiles) = (self.reader()?, std::mem::take(&mut self.profiles));
        let (mut improved, mut targets) = (Improved::default(), Vec::new());
        let mut ingest = self.begin_ingest(&reader, &mut profiles, 0)?;
        ingest.source = ARCHIVE_SIGNER;
        for message in examined {
            let row = reader.row(message.id)?.unwrap_or_default();
            if row.events.last().is_some_and(|event| event.position == message.last_event) {
                targets.push(message.id.0);
                ingest.reread(message, &mut improved)?;
            }
        }
        let (mut transaction, about) = (ingest.transaction, Reread { reader: READER_VERSION, with_recognition });
        if !targets.is_empty() {
            targets.sort_unstable();
            transaction.audit(act, Audit { targets, ..entry(Action::Reread) }, Some(About::Reread(about)));
            self.commit(transaction)?;
        }
        KnownProfiles::trim(&mut profiles);
        self.profiles = profiles;
        if reader.totals().restrictions > 0 && !improved.messages.is_empty() {
            self.hide_restricted(&act.without_note())?;
        }
        Ok(improved)
    }

    /// Lets erasures and redactions take these messages, though a guard's words may be in a part that was not read.
    pub fn release_unread(&mut self, act: &Act, ids: &[MessageId]) -> Result<Vec<Position>> {
        let targets = |ids: &[MessageId]| ids.iter().map(|id| id.0).collect();
        let log = |ids| self.log(act, Audit { targets: targets(ids), ..entry(Action::UnreadRelease) }, None);
        ids.chunks(super::TARGETS_PER_ENTRY_MAX).map(log).collect()
    }
}

impl Ingest<'_> {
    fn reread(&mut self, Examined { id, readings, .. }: Examined, improved: &mut Improved) -> Result<()> {
        let (existing, mut is_improved, mut has_dropped) = (self.existing(id.0)?, false, false);
        for mut new in readings {
            let mut facts = existing.facts.iter().chain(&existing.withdrawn);
            let Some((_, event)) = facts.find(|(place, _)| place.position == new.position) else { continue };
            let Some(Change::Version(old)) = &event.change else { continue };
            let author = self.reread_people(event, &new)?;
            // Without its author, the sender's name would be lost.
            if event.author == 0 && new.author.is_some() && author == 0 && event.channel() == Channel::Whatsapp {
                continue;
            }
            let mut dropped_files = Vec::new();
            if let Some(cuts) = &existing.cuts {
                new.reading.attachments.iter_mut().for_each(|file| file.body = Some(attachment::Body::MailPart(0)));
                cut_pieces(&self.transaction.fingerprinter, &mut new.reading, cuts);
                for ((file, old), index) in new.reading.attachments.iter_mut().zip(&old.attachments).zip(0..) {
                    if file.body.take().is_none() && old.body.is_some() {
                        // So that a hold by words keeps the bytes, whose text it can no longer see in full.
                        file.set_unread(Unread::NotStored);
                        dropped_files.push(index);
                    }
                }
            }
            let sent_at = new.sent_at.filter(|&sent_at| Some(sent_at) != event.sent_at);
            let kind = new.kind.filter(|&kind| kind != event.kind()).map(Into::into);
            let (conversation, aside_in) = match new.aside.as_ref().filter(|_| event.aside_in == 0) {
                Some([own, group]) => {
                    (self.conversation(event.channel(), own)?, self.conversation(event.channel(), group)?)
                }
                None => (0, 0),
            };
            let (was, is_restated) =
                (old.reading(), sent_at.is_some() || kind.is_some() || author != 0 || aside_in != 0);
            if new.reading != was || is_restated {
                is_improved |= is_restated || without_reasons(new.reading.clone()) != without_reasons(was);
                has_dropped |= !dropped_files.is_empty();
                let version = Some(new.reading);
                let rereading = Rereading {
                    event: new.position,
                    version,
                    dropped_files,
                    sent_at,
                    kind,
                    author,
                    conversation,
                    aside_in,
                };
                let event = MessageEvent { message: id.0, rereading: Some(Box::new(rereading)), ..Default::default() };
                self.transaction.push(ARCHIVE_SIGNER, Body::Message(event));
            }
        }
        improved.messages.extend(is_improved.then_some(id));
        improved.with_dropped_files.extend(has_dropped.then_some(id));
        Ok(())
    }

    /// Notes the names of those whom the event already names. Gives the author if it had none or another, and otherwise zero.
    fn reread_people(&mut self, event: &MessageEvent, new: &NewReading) -> Result<u64> {
        let channel = event.channel();
        if let Some(sender) = new.author.as_ref().filter(|it| channel == Channel::Whatsapp && has_user_id(it)) {
            return self.reread_holder(event.author, sender);
        }
        for person in new.author.iter().chain(&new.recipients) {
            let id = self.profiles.id_of(self.reader, &self.transaction, channel, &person.key)?;
            if id.is_some_and(|id| id == event.author || event.recipients.contains(&id)) {
                self.person(channel, Some(person))?;
            }
        }
        let author = new.author.as_ref().filter(|_| event.author == 0);
        if self.erasure(channel, author)?.is_some() { Ok(0) } else { self.person(channel, author) }
    }
}

fn without_reasons(mut reading: Version) -> Version {
    reading.attachments.iter_mut().for_each(|file| file.unread = 0);
    Version { unread: 0, ..reading }
}
