//! What have a matter's reviewers decided of its produced copies, and what have they still to decide?

mod passages;

use annals_select::{Predicate, Reach};
use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{
    Access, Archive, Derived, Error, Matter, Message, PRIVILEGED, Reader, Result, Reviewed, Standing, passage::Field,
};
use annals_proto::{Action, DerivedKind, MaskedCopy, MessageId, Position, Stretch};
pub(crate) use passages::Passages;

use crate::plan::Snapshot;

/// As of one position.
pub(crate) struct Review {
    /// Which messages are in the matter.
    pub(crate) members: Predicate,
    /// Each with the entry that tagged it.
    pub(crate) privileged: BTreeMap<MessageId, Position>,
    pub(crate) reviewed: BTreeMap<MessageId, Reviewed>,
}

/// A message that may not be produced until it is masked or cleared.
pub struct OpenCopy {
    pub message: MessageId,
    /// What it repeats of privileged or masked text, outside its own masks. A file that cannot be opened has the message
    /// itself for its source.
    pub stretches: Vec<Stretch>,
    /// It has a wording that is newer than its masks, so they may no longer hide what they were meant to.
    pub is_changed: bool,
}

impl Review {
    pub fn of(reader: &Reader, matter: &Matter) -> Result<Self> {
        Self::by_id(reader, matter.id, matter.members())
    }

    fn by_id(reader: &Reader, matter: Position, members: Predicate) -> Result<Self> {
        Ok(Self { members, privileged: reader.tagged(matter, PRIVILEGED)?, reviewed: reader.reviewed(matter)? })
    }

    /// Of each matter but `except` that withholds or masks anything, with its name. That outlasts its closing, and the
    /// purge of its terms.
    pub fn of_all(reader: &Reader, except: Option<&Matter>) -> Result<Vec<(String, Self)>> {
        let mut all = Vec::new();
        for id in reader.audit_positions_of(Action::HoldAdd)? {
            let mut review = Self::by_id(reader, id, Predicate::EVERYTHING.negated())?;
            if review.logged().next().is_some() && except.is_none_or(|matter| matter.id != id) {
                let matter = reader.matter(id)?;
                review.members = matter.as_ref().map_or(review.members, Matter::members);
                all.push((matter.map_or(format!("the matter of audit entry {id}"), |matter| matter.hold.name), review));
            }
        }
        Ok(all)
    }

    /// One that keeps back all that any of them does, and has cleared nothing.
    pub fn union<'a>(reviews: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mut reviewed = BTreeMap::<_, Reviewed>::new();
        for (&id, decided) in reviews.clone().flat_map(|review| &review.reviewed) {
            reviewed.entry(id).or_default().masks.extend_from_slice(&decided.masks);
        }
        let privileged = reviews.clone().flat_map(|review| review.privileged.clone()).collect();
        Self { members: Predicate::any(reviews.map(|review| review.members.clone())), privileged, reviewed }
    }

    pub fn is_withheld(&self, id: MessageId) -> bool {
        self.privileged.contains_key(&id)
    }

    pub fn is_masked(&self, id: MessageId) -> bool {
        !self.is_withheld(id) && self.reviewed.get(&id).is_some_and(|it| !it.masks.is_empty())
    }

    /// Those that are withheld or masked.
    pub fn logged(&self) -> impl Iterator<Item = MessageId> + '_ {
        self.privileged.keys().copied().chain(self.reviewed.keys().copied().filter(|&id| self.is_masked(id)))
    }

    /// What its masks hide of its whole wordings.
    pub(crate) fn stretches(&self, reader: &Reader, message: &Message) -> Result<Vec<Stretch>> {
        reader.stretches_of(message, self.reviewed.get(&message.id).map_or(&[], |it| &it.masks))
    }

    /// Shows `visit` each masked message, with the stretches that a reviewer chose, as opposed to those of copies.
    pub(crate) fn each_chosen(
        &self,
        reader: &Reader,
        mut visit: impl FnMut(&Message, &[Stretch]) -> Result<()>,
    ) -> Result<()> {
        for (&id, _) in self.reviewed.iter().filter(|(_, it)| !it.masks.is_empty()) {
            let Some(message) = reader.message(id, &Access::EVERYTHING)? else { continue };
            let mut stretches = self.stretches(reader, &message)?;
            stretches.retain(|stretch| stretch.source == 0);
            visit(&message, &stretches)?;
        }
        Ok(())
    }
}

impl From<OpenCopy> for MaskedCopy {
    fn from(copy: OpenCopy) -> Self {
        Self { message: copy.message.0, stretches: copy.stretches }
    }
}

impl OpenCopy {
    /// Whether it has a file that cannot be opened.
    pub fn is_unopened(&self) -> bool {
        self.stretches.iter().any(|stretch| stretch.source == self.message.0)
    }

    /// The privileged or masked messages that it repeats.
    pub fn sources(&self) -> BTreeSet<MessageId> {
        self.stretches.iter().map(|stretch| MessageId(stretch.source)).filter(|&id| id != self.message).collect()
    }
}

/// Whether a message with these masks goes out without that stretch.
pub(crate) fn is_hidden_by(masks: &[Stretch], stretch: &Stretch) -> bool {
    // These two are not produced of a masked message.
    let is_left_out = [Field::Original, Field::OtherText].map(Field::number).contains(&stretch.field);
    let covers = |mask: &Stretch| {
        (mask.event, mask.field) == (stretch.event, stretch.field)
            && mask.start <= stretch.start
            && stretch.end <= mask.end
    };
    masks.iter().any(|mask| is_left_out || covers(mask))
}

/// The newest that a reviewer wrote of a message for the privilege log.
pub(crate) fn description(reader: &Reader, matter: &Matter, id: MessageId) -> Result<String> {
    for note in reader.derived_about(DerivedKind::ReviewNote, [id])?.into_iter().rev() {
        let is_it = |it: &Derived| it.standing == Standing::Published && it.subject == note_subject(matter, true);
        if let Some(note) = reader.derived_item(note, &matter.access())?.filter(is_it) {
            return Ok(String::from_utf8_lossy(&note.body).into());
        }
    }
    Ok(String::new())
}

/// The masks that keep copies back, in all of the archive, once the matter is closed and what they repeat may be purged.
pub fn closing_masks(archive: &Archive, matter: &Matter) -> Result<Vec<MaskedCopy>> {
    let snapshot = Snapshot::of(archive)?;
    let review = Review::of(snapshot.reader(), matter)?;
    if review.logged().next().is_none() {
        return Ok(Vec::new());
    }
    let all = snapshot.select(&Predicate::EVERYTHING, Reach::Ever, &Access::EVERYTHING)?;
    // A new mask would pass one that has changed as settled.
    let copies = review.open_copies(&snapshot, &all, true)?.into_iter().filter(|copy| !copy.is_changed);
    Ok(copies.map(MaskedCopy::from).collect())
}

/// Those of `among` that could not be produced now, in the order of ids. With `hidden`, in any of their wordings.
pub fn open_copies(archive: &Archive, matter: &Matter, among: &[MessageId], hidden: bool) -> Result<Vec<OpenCopy>> {
    let snapshot = Snapshot::of(archive)?;
    Review::of(snapshot.reader(), matter)?.open_copies(&snapshot, among, hidden)
}

/// Whether whoever gives this tag probably means `privileged`, and would believe the message withheld.
pub fn is_slip_for_privileged(tag: &str) -> bool {
    let tag = annals_select::names::fold(tag);
    tag != PRIVILEGED && !tag.starts_with(['u', 'n']) && strsim::osa_distance(&tag, PRIVILEGED) <= 2
}

const FOR_LOG: &str = "/log";

/// Of the derived item that holds a reviewer's note.
pub fn note_subject(matter: &Matter, is_for_log: bool) -> String {
    format!("{}{}", matter.id, if is_for_log { FOR_LOG } else { "" })
}

pub fn is_note_for_log(note: &Derived) -> bool {
    note.subject.ends_with(FOR_LOG)
}

pub fn is_note_of(note: &Derived, matter: &Matter) -> bool {
    note.kind == DerivedKind::ReviewNote && note.subject == note_subject(matter, is_note_for_log(note))
}

/// Its words, or the name of the attachment whose bytes it stands for.
pub fn excerpt<'a>(message: &'a Message, stretch: &Stretch) -> Option<&'a str> {
    let files = &message.standing().find(|stored| stored.position == stretch.event)?.version.attachments;
    let file = files.iter().enumerate().find(|(index, _)| Field::FileBytes(*index).number() == stretch.field);
    file.map(|(_, file)| file.name.as_str()).or(message.text_at(stretch)).filter(|text| !text.is_empty())
}

/// The masks that hide these passages and attachments in these messages, in every wording. Unless the asker `sees_all`,
/// a message gets one only if it has the passage as it is shown, so that they learn nothing of the rest.
pub fn find_masks(
    reader: &Reader,
    ids: &[MessageId],
    passages: &[String],
    attachments: &[usize],
    sees_all: bool,
) -> Result<Vec<MaskedCopy>> {
    let sought = Passages::new(passages.iter().cloned().zip(0..))?;
    let found = reader.map_messages(Some(ids), |message| {
        let shown = Vec::from_iter(message.current().into_iter().chain(message.earlier().filter(|_| sees_all)));
        let texts = shown.iter().flat_map(|version| Field::all(version));
        let held = BTreeSet::from_iter(texts.flat_map(|(_, text)| sought.find(text)).map(|(_, number)| number));
        let files = Vec::from_iter(
            attachments.iter().filter_map(|&index| Some((index, message.current()?.attachments.get(index)?))),
        );
        let mut stretches = Vec::new();
        for stored in message.standing() {
            // Another wording may have the same file in another place.
            let is_named = |index: usize| {
                let file = &stored.version.attachments[index];
                let is_current = message.versions.last().is_some_and(|last| last.position == stored.position);
                files.iter().any(|&(at, named)| if is_current { at == index } else { named.size == file.size })
            };
            for (field, text) in Field::all(&stored.version) {
                let places = sought.find(text).into_iter().filter(|(_, number)| held.contains(number));
                let is_whole = matches!(field, Field::FileText(index) | Field::FileBytes(index) if is_named(index));
                let ranges = places.map(|(range, _)| range).chain(is_whole.then_some(0..text.len()));
                stretches.extend(ranges.map(|range| field.stretch(0, stored.position, range)));
            }
        }
        let files = Vec::from_iter(files.iter().map(|(index, _)| *index));
        Ok((!stretches.is_empty()).then_some((MaskedCopy { message: message.id.0, stretches }, held, files)))
    })?;
    let missing = |what: String| {
        Error::invalid(
            format!("{what} is in none of the selected messages"),
            "nothing was masked; `annals show` prints a message",
        )
    };
    let is_found =
        |passage: &String| found.iter().flat_map(|it| &it.1).any(|&number| passages[number as usize] == *passage);
    if let Some(at) = passages.iter().position(|passage| !is_found(passage)) {
        return Err(missing(format!("passage {}", at + 1)));
    } else if let Some(index) = attachments.iter().find(|index| !found.iter().any(|it| it.2.contains(index))) {
        return Err(missing(format!("attachment {index}")));
    }
    Ok(found.into_iter().map(|(mask, ..)| mask).collect())
}
