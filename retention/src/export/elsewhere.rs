//! What have other matters found privileged, among the messages that an export selects?
//!
//! Privilege belongs to the advice, and outlasts the case. So an export with no reviewers of its own, and any access
//! request, follows every matter, open or closed. Nobody is there to settle the copies, so they are masked as they are
//! found. A matter's production follows its own reviewers alone, since each case has its own waivers. It is refused
//! while it would give what another matter keeps back, unless that is asked for.

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::Reader;
use annals_proto::{MessageId, Stretch};

use super::{Request, Result};
use crate::{
    plan::Snapshot,
    review::{OpenCopy, Review, is_hidden_by},
};

#[derive(Default)]
pub(super) struct Elsewhere {
    /// Those that the export follows, and that withhold or mask anything.
    pub reviews: Vec<Review>,
    /// The names of the matters that keep back any of the selected messages, followed or not.
    pub matters: Vec<String>,
    /// What the selected messages repeat of their secrets.
    pub copies: BTreeMap<MessageId, Vec<Stretch>>,
    /// These have changed since they were masked, so nobody knows what of them may go.
    pub outdated: BTreeSet<MessageId>,
    /// These go without a file that cannot be opened.
    pub unopened: BTreeSet<MessageId>,
    /// These would give what a matter that is not followed keeps back.
    pub disregarded: BTreeSet<MessageId>,
}

impl Elsewhere {
    pub fn of(
        snapshot: &Snapshot<'_>,
        request: &Request,
        own: Option<&Review>,
        selected: &BTreeSet<MessageId>,
    ) -> Result<Self> {
        let (reviews, mut found) = (Review::of_all(snapshot.reader(), request.matter.as_ref())?, Self::default());
        // Whoever asks for what is privileged need not wait for a search for its copies.
        let mut suspects = Vec::from_iter(selected.iter().copied().filter(|_| !request.includes_privileged));
        if reviews.len() > 1 {
            // One pass for them all, however many matters the years have left.
            suspects = Review::union(reviews.iter().map(|(_, review)| review)).suspects(snapshot, &suspects)?;
        }
        for (name, review) in reviews {
            let copies = review.open_copies(snapshot, &suspects, request.hidden)?;
            let logged = Vec::from_iter(review.logged().filter(|id| selected.contains(id)));
            if request.follows_other_matters() {
                found.matters.extend((!logged.is_empty() || !copies.is_empty()).then_some(name));
                copies.into_iter().for_each(|copy| found.add(copy));
                found.reviews.push(review);
            } else {
                let given = given_away(snapshot.reader(), &review, own, logged, copies)?;
                found.matters.extend((!given.is_empty()).then_some(name));
                found.disregarded.extend(given);
            }
        }
        Ok(found)
    }

    fn add(&mut self, copy: OpenCopy) {
        self.outdated.extend(copy.is_changed.then_some(copy.message));
        self.unopened.extend(copy.is_unopened().then_some(copy.message));
        self.copies.entry(copy.message).or_default().extend(copy.stretches);
    }
}

/// Those of `review`'s messages and copies in which `own` leaves something that `review` keeps back.
fn given_away(
    reader: &Reader,
    review: &Review,
    own: Option<&Review>,
    logged: Vec<MessageId>,
    copies: Vec<OpenCopy>,
) -> Result<Vec<MessageId>> {
    let mut secrets = BTreeMap::from_iter(logged.into_iter().map(|id| (id, Vec::new())));
    secrets.extend(
        copies.into_iter().filter(|copy| !copy.sources().is_empty()).map(|copy| (copy.message, copy.stretches)),
    );
    secrets.retain(|&id, _| own.is_none_or(|own| !own.is_withheld(id)));
    Ok(reader.map_messages(Some(&Vec::from_iter(secrets.keys().copied())), |message| {
        let masks = own.map_or(Ok(Vec::new()), |own| own.stretches(reader, &message))?;
        let mut theirs = review.stretches(reader, &message)?;
        theirs.extend(&secrets[&message.id]);
        // Whether a file that cannot be opened may go is for each matter's own reviewers.
        theirs.retain(|stretch| stretch.source != message.id.0);
        let is_given = review.is_withheld(message.id) || theirs.iter().any(|stretch| !is_hidden_by(&masks, stretch));
        Ok(is_given.then_some(message.id))
    })?)
}
