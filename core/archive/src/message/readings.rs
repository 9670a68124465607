//! Which reading of each stored wording counts?
//!
//! A better reading is neither an edit nor a new message. It comes in one of two ways. `reread` appends an event with
//! only the texts, which are laid over the event that has the bytes. An import of the same mail or file appends a whole
//! wording, which supersedes the one that earlier readers gave.
//!
//! The earlier texts are still stored, so guards, purges and redactions go on finding their words.

use annals_proto::{
    Channel, MessageEvent, MessageRow, OriginalFormat, READER_VERSION, Rereading, Summary, Unread, Version,
    message_event::Change,
};

use super::{Fact, StoredVersion, files_held, versions::same_original};

/// Takes the rereadings out of `facts`, and lays each over its event. Gives those events as they were, without bytes.
pub(crate) fn apply_rereadings(facts: &mut Vec<Fact>) -> Vec<Fact> {
    let rereadings = Vec::from_iter(facts.extract_if(.., |(_, event)| event.rereading.is_some()));
    let mut earlier = Vec::new();
    for rereading in rereadings.into_iter().filter_map(|(_, event)| event.rereading) {
        let (conversation, aside_in) = (rereading.conversation, rereading.aside_in);
        if let Some((place, event)) = facts.iter_mut().find(|(place, _)| place.position == rereading.event) {
            earlier.extend(lay_over(event, *rereading).map(|was| (*place, was)));
        }
        for (_, event) in facts.iter_mut().filter(|_| aside_in != 0) {
            (event.conversation, event.aside_in) = (conversation, aside_in);
        }
    }
    earlier
}

fn lay_over(event: &mut MessageEvent, rereading: Rereading) -> Option<MessageEvent> {
    let Rereading { version: new, dropped_files, sent_at, kind, author, .. } = rereading;
    let Some(Change::Version(mut version)) = event.change.take() else { return None };
    let (mut texts, new) = (version.reading(), new.unwrap_or_default());
    texts.attachments.retain(|file| !file.text.is_empty());
    texts.attachments.iter_mut().for_each(|file| file.unread = 0);
    let was = MessageEvent { change: Some(Change::Version(Version { unread: 0, ..texts })), ..event.clone() };
    for ((file, read), index) in version.attachments.iter_mut().zip(new.attachments).zip(0..) {
        (file.name, file.text, file.unread) = (read.name, read.text, read.unread);
        file.body.take_if(|_| dropped_files.contains(&index));
    }
    let Version { subject, text, spans, other_text, unread, .. } = new;
    event.change = Some(Change::Version(Version { subject, text, spans, other_text, unread, ..version }));
    (event.sent_at, event.kind) = (sent_at.or(event.sent_at), kind.unwrap_or(event.kind));
    event.author = if author == 0 { event.author } else { author };
    Some(was)
}

fn version_of(event: &MessageEvent) -> Option<&Version> {
    if let Some(Change::Version(version)) = &event.change { Some(version) } else { None }
}

/// Takes out of `facts` each wording that later readers have given again, and leaves its event as a sighting.
pub(super) fn supersede(facts: &mut [Fact]) -> Vec<Fact> {
    let newest = facts.iter().filter_map(|(_, event)| Some(version_of(event)?.reader)).max().unwrap_or(0);
    let mut superseded = Vec::new();
    for at in 0..facts.len() {
        let Some(old) = version_of(&facts[at].1).filter(|old| old.reader < newest) else { continue };
        // A mail is never edited, so all of its wordings are readings of one.
        let is_mail = facts[at].1.channel() == Channel::Email;
        let supersedes = |new: &Version| {
            new.reader > old.reader && files_held(new) >= files_held(old) && (is_mail || same_original(old, new))
        };
        if facts.iter().filter_map(|(_, event)| version_of(event)).any(supersedes) {
            let (place, event) = &mut facts[at];
            superseded.push((*place, MessageEvent { change: event.change.take(), ..event.clone() }));
        }
    }
    superseded
}

/// Whether `new`, which says the same as `old`, has words that were not read of that, or knows that some were not.
pub(crate) fn is_better_reading(new: &Version, old: &Version, row: &MessageRow) -> bool {
    let is_newer = new.reader > old.reader.max(row.reread_by);
    let files_unread = |version: &Version| {
        version.attachments.iter().filter(|it| it.body.is_some() && it.why_unread().is_some()).count()
    };
    let is_chat = |it: &Version| it.original.as_ref().is_some_and(|original| original.format() == OriginalFormat::Json);
    let ends_doubt = old.unread() == Unread::Garbled && new.reader > old.reader;
    let raises_doubt = new.reader > old.reader && is_chat(new) && new.is_unsearchable() && !old.is_unsearchable();
    files_held(new) >= files_held(old)
        && (ends_doubt || raises_doubt || files_unread(new) < files_unread(old) || (is_newer && has_more(new, old)))
}

/// A reason for what is unread is not worth storing a wording again.
fn has_more(new: &Version, old: &Version) -> bool {
    let mut files = new.attachments.iter().zip(&old.attachments);
    (&new.subject, &new.text, &new.other_text) != (&old.subject, &old.text, &old.other_text)
        || files.any(|(new, old)| (&new.name, &new.text) != (&old.name, &old.text))
}

/// Says what `reread` has yet to do, and marks the wordings in which earlier readers may have missed words.
pub(super) fn note_what_is_due(summary: &mut Summary, row: &MessageRow, versions: &mut [StoredVersion]) {
    for StoredVersion { position, version } in versions {
        let is_outdated =
            version.reader.max(row.reread_by) < READER_VERSION && version.depends_on_readers(summary.channel());
        if is_outdated && may_hide_words(version, summary.channel()) {
            version.set_unread(Unread::Outdated);
        } else if version.unread() == Unread::Outdated {
            version.set_unread(Unread::None);
        }
        summary.outdated |= is_outdated;
        summary.awaits_recognition |= row.recognised < *position && version.unread_parts().any(|it| it == Unread::Scan);
    }
}

fn may_hide_words(version: &Version, channel: Channel) -> bool {
    let has_parts = |mail: &[u8]| {
        let starts = memchr::memchr_iter(b'/', mail).filter_map(|slash| mail.get(slash.checked_sub(9)?..slash));
        starts.into_iter().any(|kind| kind.eq_ignore_ascii_case(b"multipart"))
    };
    version.attachments.iter().any(|file| file.body.is_some())
        || version.original.as_ref().is_some_and(|original| match original.format() {
            OriginalFormat::Rfc822 => has_parts(&original.bytes),
            OriginalFormat::Binary => true,
            OriginalFormat::Text => channel == Channel::Document && original.bytes.starts_with(b"%PDF"),
            OriginalFormat::Json => false,
        })
}
