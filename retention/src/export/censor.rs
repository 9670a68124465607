//! What of a message may leave? The produced copy is made here, and nothing that is stored changes.

use std::{collections::BTreeSet, ops::Range};

use annals_archive::{
    MASK, Message, Reader, StoredVersion,
    passage::{Field, with_each_as},
};
use annals_proto::{MessageId, PersonId, Stretch, Unread, attachment::Body};
use annals_select::names::is_address;

use super::{Request, Result, Subject, elsewhere::Elsewhere, item::Who, whole_attachment};
use crate::review::{Passages, Review};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Treatment {
    Whole,
    /// It goes without its original.
    Masked,
    /// Only its date and its people go.
    Withheld {
        attachments: usize,
    },
}

pub(super) struct Censor<'a> {
    reader: &'a Reader,
    /// Of the matter that the export is of.
    own: Option<Review>,
    pub elsewhere: Elsewhere,
    /// The messages that go out as they were written, though they repeat what was forgotten.
    pub whole: BTreeSet<MessageId>,
    subject: Option<&'a Subject>,
    /// To be masked wherever they stand.
    everywhere: Passages,
    /// Those, and what reviewers chose to mask: for names and ids.
    chosen: Passages,
    /// The full names of everyone but the subject, if they are to be masked.
    others: Option<Passages>,
}

fn is_word_edge(text: &str, at: usize) -> bool {
    let joins = |letter: char| letter.is_alphanumeric() && !annals_select::words::stands_alone(letter);
    !(text[..at].ends_with(joins) && text[at..].starts_with(joins))
}

fn names_in(names: &Passages, text: &str) -> impl Iterator<Item = Range<usize>> {
    let places = names.find(text).into_iter().map(|(range, _)| range);
    // "Al" and "An" are names, and "al" and "an" are words.
    let is_word = |range: &Range<usize>| range.len() <= 2 && text[range.start..].starts_with(char::is_lowercase);
    places.filter(move |range| is_word_edge(text, range.start) && is_word_edge(text, range.end) && !is_word(range))
}

fn addresses_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_part = |letter: char| letter.is_alphanumeric() || "._-+%'".contains(letter);
    let around = move |(at, _)| {
        let domain = &text[at + 1..text.len() - text[at + 1..].trim_start_matches(is_part).len()];
        text[..at].trim_end_matches(is_part).len()
            ..at + 1 + domain.trim_end_matches(|it: char| !it.is_alphanumeric()).len()
    };
    text.match_indices('@')
        .map(around)
        .filter(|range| !text[range.start..].starts_with('@') && is_address(&text[range.clone()]))
}

impl<'a> Censor<'a> {
    pub fn new(
        reader: &'a Reader,
        request: &'a Request,
        own: Option<Review>,
        elsewhere: Elsewhere,
        whole: BTreeSet<MessageId>,
    ) -> Result<Self> {
        let (subject, mut chosen) = (request.about.as_ref(), request.masks.clone());
        for review in own.iter().chain(&elsewhere.reviews) {
            review.each_chosen(reader, |message, stretches| {
                chosen.extend(stretches.iter().filter_map(|stretch| message.text_at(stretch)).map(String::from));
                Ok(())
            })?;
        }
        let passages = |texts: Vec<String>| Passages::new(texts.into_iter().map(|text| (text, 0)));
        let others = subject.filter(|_| request.masks_others).map(|subject| passages(subject.names_of_others(reader)?));
        let (everywhere, chosen) = (passages(request.masks.clone())?, passages(chosen)?);
        Ok(Self { reader, own, elsewhere, whole, subject, everywhere, chosen, others: others.transpose()? })
    }

    fn reviews(&self) -> impl Iterator<Item = &Review> {
        self.own.iter().chain(&self.elsewhere.reviews)
    }

    pub fn withholds(&self, id: MessageId) -> bool {
        self.reviews().any(|review| review.is_withheld(id)) || self.elsewhere.outdated.contains(&id)
    }

    /// By a reviewer's word, or as a copy of what they keep back.
    pub fn masks(&self, id: MessageId) -> bool {
        !self.withholds(id)
            && (self.reviews().any(|review| review.is_masked(id)) || self.elsewhere.copies.contains_key(&id))
    }

    /// Whether it may change messages that no reviewer has marked.
    pub fn reaches_any(&self) -> bool {
        self.subject.is_some() || !self.everywhere.is_empty()
    }

    pub fn copy_of(&self, message: Message) -> Result<(Message, Treatment)> {
        if self.withholds(message.id) {
            let attachments = message.current().map_or(0, |version| version.attachments.len());
            let mut copy = message.whole();
            (copy.versions, copy.set_aside, copy.reactions) = Default::default();
            return Ok((copy, Treatment::Withheld { attachments }));
        }
        let keeps_masks = message.is_masked() && !self.whole.contains(&message.id);
        let mut stretches = self.found_in(&message)?;
        stretches.extend(self.elsewhere.copies.get(&message.id).into_iter().flatten());
        for review in self.reviews() {
            stretches.extend(review.stretches(self.reader, &message)?);
        }
        if stretches.is_empty() && !self.masks(message.id) && !self.is_in_envelope(&message) {
            return Ok((if keeps_masks { message } else { message.whole() }, Treatment::Whole));
        }
        stretches.extend(message.masks.iter().filter(|_| keeps_masks));
        let mut copy = message
            .without(&stretches, |stored, index| if keeps_masks { Ok(None) } else { self.body_of(stored, index) })?;
        if keeps_masks {
            copy.set_aside.clear();
        }
        let files =
            copy.versions.iter_mut().chain(&mut copy.set_aside).flat_map(|stored| &mut stored.version.attachments);
        for file in files.filter(|file| file.body.is_none()) {
            if keeps_masks {
                file.text.clear();
            } else if !file.text.is_empty() {
                (file.name, file.media_type) = (format!("{}.txt", file.name), "text/plain".into());
                (file.size, file.body) = (file.text.len() as u64, Some(Body::Inline(file.text.clone().into())));
                file.set_unread(Unread::Masked);
            }
        }
        copy.origin_id = self.label(&copy.origin_id);
        Ok((copy, Treatment::Masked))
    }

    /// As it is named in the envelope of a message with this treatment.
    pub fn who(&self, who: Who, treatment: Treatment) -> Who {
        let is_other = |subject: &Subject| who.id.is_some_and(|id| !subject.identities.contains(&id));
        let passages = if treatment == Treatment::Whole { &self.everywhere } else { &self.chosen };
        let has_passage =
            || [&who.name].into_iter().chain(&who.address).any(|text| self.without(text, passages) != *text);
        if self.subject.filter(|_| self.others.is_some()).map_or_else(has_passage, is_other) {
            return Who { id: None, name: MASK.into(), address: None };
        }
        who
    }

    /// A name or an id that goes beside messages, and is in none.
    pub fn label(&self, text: &str) -> String {
        self.without(text, &self.chosen)
    }

    fn without(&self, text: &str, passages: &Passages) -> String {
        let found = passages.find(text).into_iter().map(|(range, _)| range);
        with_each_as(text, found.chain(self.others_in(text, None)).collect(), MASK)
    }

    /// `near` has the first and last names of those whom the text's message is from or to.
    fn others_in(&self, text: &str, near: Option<&Passages>) -> Vec<Range<usize>> {
        let Some((others, subject)) = self.others.as_ref().zip(self.subject) else { return Vec::new() };
        let (own, addresses): (Vec<_>, Vec<_>) =
            addresses_in(text).partition(|range| subject.is_called(&text[range.clone()]));
        let names = names_in(others, text).chain(near.into_iter().flat_map(|near| names_in(near, text)));
        names.filter(|name| !own.iter().any(|own| own.contains(&name.start))).chain(addresses).collect()
    }

    /// What this export's own masks hide of the message.
    fn found_in(&self, message: &Message) -> Result<Vec<Stretch>> {
        if self.everywhere.is_empty() && self.others.is_none() {
            return Ok(Vec::new());
        }
        let (mut near, mut found) = (Vec::new(), Vec::new());
        if let Some(subject) = self.subject.filter(|_| self.others.is_some()) {
            let people = message.row.facts().recipients.iter().copied();
            for id in people.map(PersonId).chain(message.row.author()).chain(message.mentions.iter().copied()) {
                let other = self.reader.person(id)?.filter(|_| !subject.identities.contains(&id));
                near.extend(other.iter().flat_map(|other| subject.parts_not_theirs(other)).map(|part| (part, 0)));
            }
        }
        let near = Passages::new(near)?;
        for stored in message.standing() {
            for (field, text) in Field::all(&stored.version) {
                let places = self
                    .everywhere
                    .find(text)
                    .into_iter()
                    .map(|(range, _)| range)
                    .chain(self.others_in(text, Some(&near)));
                found.extend(places.map(|range| field.stretch(0, stored.position, range)));
                // Nobody can say whom a file names where it was not read.
                if let Field::FileBytes(index) = field
                    && stored.version.attachments[index].why_unread().is_some()
                {
                    found.push(field.stretch(0, stored.position, 0..0));
                }
            }
        }
        Ok(found)
    }

    /// Whether its original may give what must not leave, though its texts do not.
    fn is_in_envelope(&self, message: &Message) -> bool {
        let originals =
            message.whole_versions().iter().chain(&message.set_aside).filter_map(|it| it.version.original.as_ref());
        let mut originals = originals.filter(|_| !self.everywhere.is_empty());
        self.others.is_some()
            || self.subject.is_some_and(|subject| !subject.may_know_all_of(&message.row))
            || originals.any(|original| !self.everywhere.find_in_original(original).is_empty())
    }

    /// It must not lean on the original, which the copy is without.
    fn body_of(&self, stored: &StoredVersion, index: usize) -> annals_archive::Result<Option<Body>> {
        let body = &stored.version.attachments[index].body;
        if !matches!(body, Some(Body::MailPart(_))) {
            return Ok(body.clone());
        }
        Ok(Some(Body::Inline(whole_attachment(self.reader, stored, index)?)))
    }
}
