//! What do the present readers make of a wording that is already stored?

use annals_extract::{
    Extractor,
    mail::{outlook, with_parsed},
};
use annals_proto::{
    Attachment, Channel, Conversation, MessageKind, Micros, Original, OriginalFormat, Person, Record, Unread, Version,
    attachment::Body,
};

use crate::{
    mail::{self, Dating, Origin},
    slack, table, whatsapp,
};

pub struct Stored<'a> {
    pub channel: Channel,
    pub version: &'a Version,
    /// For a row: its id, conversation and author, and its parent's id.
    pub fields: &'a [&'a str],
    /// For a chat's message: what its connector now makes of the original.
    pub chat: Option<Record>,
}

#[derive(Default)]
pub struct Reread {
    /// As [`Version::reading`] gives it.
    pub reading: Version,
    /// These are set where the original states them.
    pub sent_at: Option<Micros>,
    pub kind: Option<MessageKind>,
    pub author: Option<Person>,
    pub recipients: Vec<Person>,
    /// If only some in a group could see it: their conversation, and the group.
    pub aside: Option<[Conversation; 2]>,
}

/// `open` gives the bytes of the attachment with that index.
pub fn reread<E>(
    stored: &Stored<'_>,
    extractor: &mut Extractor,
    open: &mut dyn FnMut(usize) -> Result<Vec<u8>, E>,
) -> Result<Reread, E> {
    let old = stored.version;
    let mut reread = Reread { reading: old.reading(), ..Reread::default() };
    if let Some(original) = old.original.as_ref().filter(|original| !original.bytes.is_empty()) {
        read_original(stored, original, extractor, &mut reread);
    }
    if let Some(record) = &stored.chat {
        read_chat(old, record, &mut reread);
        // Format 1 dropped a sender's user id where there was a number.
        reread.author = record.author.clone().filter(|_| stored.channel == Channel::Whatsapp);
    }
    for (index, (file, old)) in reread.reading.attachments.iter_mut().zip(&old.attachments).enumerate() {
        match &old.body {
            Some(Body::Inline(_) | Body::Blob(_)) => {
                // Each was read by itself when it came, and not within limits that a mail's parts share.
                let found = extractor.clone().read(&old.name, &old.media_type, &open(index)?);
                (file.text, file.unread) = (found.text, found.unread);
            }
            None if stored.channel == Channel::Slack => file.text = slack::files::preview_text(&old.text),
            Some(Body::MailPart(_)) | None => {}
        }
        keep_if_better(file, old);
    }
    Ok(reread)
}

/// The stored text stays if there is any, since it has people's names where the original has their ids.
fn read_chat(old: &Version, record: &Record, reread: &mut Reread) {
    let (Some(new), reading) = (record.versions.last(), &mut reread.reading) else { return };
    reread.aside = record.conversation.clone().zip(record.group_of_aside()).map(Into::into);
    // Format 1 cut forwards out of the original too.
    let lacks_forward = new.forwards().count() > old.forwards().count() && new.text != old.text;
    if !lacks_forward {
        reading.other_text.clone_from(&new.other_text);
        if old.text.is_empty() || old.text == new.text {
            (reading.text, reading.spans) = (new.text.clone(), new.spans.clone());
            reread.kind = Some(record.kind()).filter(|&kind| kind == MessageKind::Message);
        }
    }
    for (file, new) in reading.attachments.iter_mut().zip(&new.attachments).filter(|(file, _)| file.unread == 0) {
        file.unread = new.unread;
    }
    if new.unread() != Unread::None {
        reading.unread = new.unread;
    } else if lacks_forward || new.attachments.len() > old.attachments.len() {
        reading.set_unread(Unread::NotStored);
    }
}

/// What was once read stays, if the file now gives nothing.
fn keep_if_better(file: &mut Attachment, old: &Attachment) {
    if file.text.is_empty() && file.unread() != Unread::None {
        file.text.clone_from(&old.text);
    }
}

fn read_original(stored: &Stored<'_>, original: &Original, extractor: &mut Extractor, reread: &mut Reread) {
    let (old, reading) = (stored.version, &mut reread.reading);
    match stored.channel {
        Channel::Email if original.format() == OriginalFormat::Rfc822 => {
            let pipermail = old.attachments.iter().any(|file| !file.url.is_empty()) || is_from_pipermail(original, old);
            let origin = Origin { mailbox: &Conversation::default(), stored: None, pipermail };
            let read = with_parsed(&original.bytes, |message| mail::describe(message, origin, extractor));
            let Ok(mail::Mail { mut record, dating, .. }) = read else { return };
            // A mail that was kept as it came, because it could not be read, has no parts to match these with.
            if let Some(version) = record.versions.pop().filter(|it| it.attachments.len() == old.attachments.len()) {
                *reading = version.reading();
                if old.reader == 0 && outlook::is_made_of_item(&original.bytes) {
                    outlook::note_if_garbled(reading);
                }
                reread.sent_at = record.sent_at.filter(|_| dating == Dating::DateHeader);
                (reread.kind, reread.author, reread.recipients) =
                    (Some(record.kind()), record.author, record.recipients);
            }
        }
        // A watched page has no file name, and the type and charset that it came with were not kept.
        Channel::Document
            if old.subject.contains('.') || old.text.is_empty() || original.bytes.starts_with(b"%PDF") =>
        {
            let found = extractor.read(&old.subject, "", &original.bytes);
            reading.unread = found.unread;
            if !found.shown().is_empty() {
                (reading.text, reading.other_text) = found.into_parts();
            }
        }
        Channel::Other => {
            let known = [stored.fields, &[&old.text]].concat();
            table::other_text(original, &known).into_iter().for_each(|text| reading.other_text = text);
        }
        Channel::Whatsapp if original.format() == OriginalFormat::Text && old.attachments.is_empty() => {
            if let Some((author, text)) = str::from_utf8(&original.bytes).ok().and_then(whatsapp::unspaced) {
                (reading.text, reread.author, reread.kind) = (text, Some(author), Some(MessageKind::Message));
            }
        }
        _ => {}
    }
}

/// Only there was the line between two parts taken out of the text.
fn is_from_pipermail(original: &Original, version: &Version) -> bool {
    const NEXT_PART: &str = "- next part -";
    !version.text.contains(NEXT_PART) && memchr::memmem::find(&original.bytes, NEXT_PART.as_bytes()).is_some()
}
