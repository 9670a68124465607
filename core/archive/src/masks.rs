//! How are the words of a forgotten message hidden where another repeats them?
//!
//! A mask is a list of ranges in an audit entry, and changes no event. The fold shows the message without them, and
//! keeps the whole wordings aside for guards and audited reads. So nothing of the forgotten text is stored anew.

use annals_proto::attachment::Body;
use std::{collections::BTreeSet, ops::Range};

use annals_proto::{Action, Mask, MessageId, MessageRow, Position, Stretch, Unread, Version, message_event::Change};

use crate::{
    Access, Message, Reader, Result, StoredVersion,
    message::Fact,
    passage::{Field, Letters, Made, merged, mover, put_marks},
};

/// Stands where something is masked.
pub const MASK: &str = "[masked]";
/// A line of a masked passage is looked for by itself if it is this long.
const LINE_LETTERS_MIN: usize = 12;

/// A stretch, with the text that it is a range of.
pub(crate) struct Masked {
    stretch: Stretch,
    text: String,
}

fn range_of(stretch: &Stretch) -> Range<usize> {
    stretch.start as usize..stretch.end as usize
}

fn text_of(version: &Version, field: u32) -> Option<&str> {
    Field::all(version).nth(field as usize).map(|(_, text)| text)
}

/// What the row's masks hide, in each wording as it was read when they were placed. `facts` have their rereadings.
pub(crate) fn masked_in(row: &MessageRow, facts: &[Fact]) -> Vec<Masked> {
    let placed = row.masks.iter().flat_map(|mask| mask.stretches.iter().map(|stretch| (mask.entry, *stretch)));
    let resolve = |(entry, stretch): (Position, Stretch)| {
        let mut earlier = facts.iter().rev().filter(|(place, _)| place.position < entry);
        let version = earlier.find_map(|(place, event)| match (&event.rereading, &event.change) {
            (Some(rereading), _) if rereading.event == stretch.event => rereading.version.as_ref(),
            (_, Some(Change::Version(version))) if place.position == stretch.event => Some(version),
            _ => None,
        })?;
        let text = text_of(version, stretch.field).filter(|text| text.get(range_of(&stretch)).is_some())?;
        Some(Masked { stretch, text: text.into() })
    };
    placed.filter_map(resolve).collect()
}

/// Where a wording has those. An edit, a better reading or another message has them wherever their lines stand.
pub(crate) fn stretches_in(masked: &[Masked], event: Position, version: &Version) -> Vec<Stretch> {
    let (mut found, mut letters) = (Vec::new(), None);
    for Masked { stretch, text } in masked {
        let is_same_place = stretch.event == event || !text.is_empty();
        if is_same_place && text_of(version, stretch.field) == Some(text) {
            found.push(Stretch { event, ..*stretch });
            continue;
        }
        let passage = &text[range_of(stretch)];
        let lines = passage.lines().map(Letters::of).filter(|line| line.count() >= LINE_LETTERS_MIN);
        let letters =
            letters.get_or_insert_with(|| Vec::from_iter(Field::all(version).map(|it| (it.0, Letters::of(it.1)))));
        for sought in lines.chain([Letters::of(passage)]) {
            for (field, letters) in letters.iter() {
                // A few letters are a quote only where they were found to be one.
                if sought.count() >= LINE_LETTERS_MIN || (field.number() == stretch.field && *field != Field::Text) {
                    found.extend(
                        letters.find(&sought).into_iter().map(|range| field.stretch(stretch.source, event, range)),
                    );
                }
            }
        }
    }
    found.sort_unstable_by_key(|it| (it.field, it.start, it.end, it.source));
    found.dedup();
    found
}

fn ranges_in(stretches: &[Stretch], event: Position) -> Made {
    let mut ranges = Made::new();
    for stretch in stretches.iter().filter(|it| it.event == event && it.start < it.end) {
        ranges.entry(stretch.field).or_default().push(range_of(stretch));
    }
    ranges.into_iter().map(|(field, ranges)| (field, merged(ranges))).collect()
}

/// The same stretch in the wording at `event`, which has these cuts. `None` if they took all of it.
pub(crate) fn after_cuts(stretch: &Stretch, made: &Made, event: Position) -> Option<Stretch> {
    let ranges = made.get(&stretch.field).map_or(&[][..], Vec::as_slice);
    let is_taken = ranges.iter().any(|cut| cut.start <= stretch.start as usize && stretch.end as usize <= cut.end);
    let moved = mover(ranges, crate::passage::MARK);
    (!is_taken).then(|| Stretch { event, start: moved(stretch.start), end: moved(stretch.end), ..*stretch })
}

impl Message {
    /// Whether a mask hides anything of it.
    pub fn is_masked(&self) -> bool {
        !self.unmasked.is_empty()
    }

    /// Its versions as they were written. Showing those of a masked message must be audited.
    pub fn whole_versions(&self) -> &[StoredVersion] {
        if self.is_masked() { &self.unmasked } else { &self.versions }
    }

    /// As if it had no mask.
    pub fn whole(mut self) -> Self {
        if self.is_masked() {
            self.versions = std::mem::take(&mut self.unmasked);
        }
        self
    }

    /// Its produced copy: each wording without these stretches of the whole one, and without its original. An attachment
    /// keeps its bytes only if `bytes_of` gives them and no stretch is in it.
    pub fn without(
        self,
        stretches: &[Stretch],
        bytes_of: impl Fn(&StoredVersion, usize) -> Result<Option<Body>>,
    ) -> Result<Self> {
        let mut copy = self.whole();
        // No stretch is known of a wording that a redaction replaced.
        let set_aside = std::mem::take(&mut copy.set_aside).into_iter().filter(|stored| !copy.is_replaced(stored));
        copy.set_aside = set_aside.collect();
        for stored in copy.versions.iter_mut().chain(&mut copy.set_aside) {
            let is_cut =
                |field: Field| stretches.iter().any(|it| (it.event, it.field) == (stored.position, field.number()));
            let kept = (0..stored.version.attachments.len()).map(|index| {
                let is_whole = !is_cut(Field::FileText(index)) && !is_cut(Field::FileBytes(index));
                if is_whole { bytes_of(stored, index) } else { Ok(None) }
            });
            let kept = kept.collect::<Result<Vec<_>>>()?;
            for (file, body) in stored.version.attachments.iter_mut().zip(kept) {
                if file.body.is_some() && body.is_none() {
                    file.set_unread(Unread::Masked);
                }
                (file.body, file.url) = (body, String::new());
            }
            put_marks(&mut stored.version, &ranges_in(stretches, stored.position), MASK);
            stored.version.original = None;
        }
        Ok(copy)
    }

    /// The text that a stretch of one of its standing wordings is of.
    pub fn text_at(&self, stretch: &Stretch) -> Option<&str> {
        let stored = self.standing().find(|stored| stored.position == stretch.event)?;
        text_of(&stored.version, stretch.field)?.get(range_of(stretch))
    }

    /// What its masks hide, so that the same can be masked in a message that repeats it.
    pub(crate) fn masked_passages(&self) -> Vec<Masked> {
        let with_text = |stretch: &Stretch| {
            let stored = self.standing().find(|stored| stored.position == stretch.event)?;
            Some(Masked { stretch: *stretch, text: text_of(&stored.version, stretch.field)?.into() })
        };
        self.masks.iter().filter_map(with_text).collect()
    }

    pub(crate) fn apply_masks(&mut self, masked: &[Masked]) {
        self.masks = self.standing().flat_map(|it| stretches_in(masked, it.position, &it.version)).collect();
        if !self.versions.iter().any(|stored| self.masks.iter().any(|it| it.event == stored.position)) {
            return;
        }
        self.unmasked = self.versions.clone();
        for StoredVersion { position, version } in &mut self.versions {
            put_marks(version, &ranges_in(&self.masks, *position), MASK);
            // They may hold the same words in any encoding.
            version.original = None;
            for file in &mut version.attachments {
                file.set_unread(file.why_unread().unwrap_or(Unread::Masked));
                (file.body, file.text, file.url) = Default::default();
            }
        }
    }
}

impl Reader {
    /// Where the message now has what these masks, which are not its row's, were placed on.
    pub fn stretches_of(&self, message: &Message, masks: &[Mask]) -> Result<Vec<Stretch>> {
        if masks.is_empty() {
            return Ok(Vec::new());
        }
        let row = MessageRow { masks: masks.into(), ..message.row.clone() };
        Ok(self.open(vec![(message.id, row)], &Access::EVERYTHING)?.pop().map(|it| it.masks).unwrap_or_default())
    }

    /// The messages that have a mask for a source that `is_wanted`, with those sources, in the order of ids.
    pub fn masked_for(
        &self,
        is_wanted: impl Fn(MessageId) -> bool + Sync,
    ) -> Result<Vec<(MessageId, BTreeSet<MessageId>)>> {
        let mut named = BTreeSet::new();
        for position in self.audit_positions_of(Action::Mask)? {
            let audit = self.rows().clear_fields(position)?.unwrap_or_default();
            if audit.positions.iter().any(|&source| is_wanted(MessageId(source))) {
                named.extend(audit.targets.into_iter().map(MessageId));
            }
        }
        let mut found = self.map_messages(Some(&Vec::from_iter(named)), |message| {
            let sources = message.masks.iter().map(|stretch| MessageId(stretch.source));
            Ok(Some((message.id, BTreeSet::from_iter(sources.filter(|&source| is_wanted(source))))))
        })?;
        found.retain(|(_, sources)| !sources.is_empty());
        Ok(found)
    }
}
