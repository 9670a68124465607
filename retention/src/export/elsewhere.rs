//! What have other matters found privileged, among the messages that an export selects?
//!
//! Privilege belongs to the advice, and outlasts the case. So an export with no reviewers of its own, and any access
//! request, follows every matter, open or closed. Nobody is there to settle the copies, so they are masked as they are
//! found. A matter's production follows its own reviewers alone, since each case has its own waivers.

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{MessageId, Stretch};

use super::{Request, Result};
use crate::{
    plan::Snapshot,
    review::{OpenCopy, Review},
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
    /// What the matters that are not followed keep back, with its copies.
    pub disregarded: BTreeSet<MessageId>,
}

impl Elsewhere {
    pub fn of(snapshot: &Snapshot<'_>, request: &Request, selected: &BTreeSet<MessageId>) -> Result<Self> {
        let (reviews, mut found) = (Review::of_all(snapshot.reader(), request.matter.as_ref())?, Self::default());
        // Whoever asks for what is privileged need not wait for a search for its copies.
        let mut suspects = Vec::from_iter(selected.iter().copied().filter(|_| !request.includes_privileged));
        if reviews.len() > 1 {
            // One pass for them all, however many matters the years have left.
            suspects = Review::union(reviews.iter().map(|(_, review)| review)).suspects(snapshot, &suspects)?;
        }
        for (name, review) in reviews {
            let mut copies = review.open_copies(snapshot, &suspects, request.hidden)?;
            copies.retain(|copy| request.follows_other_matters() || !copy.sources().is_empty());
            let logged = review.logged().filter(|id| selected.contains(id));
            let kept_back = Vec::from_iter(logged.chain(copies.iter().map(|copy| copy.message)));
            found.matters.extend((!kept_back.is_empty()).then_some(name));
            if request.follows_other_matters() {
                copies.into_iter().for_each(|copy| found.add(copy));
                found.reviews.push(review);
            } else {
                found.disregarded.extend(kept_back);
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
