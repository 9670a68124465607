//! What have other matters found privileged, among the messages that an export selects?
//!
//! Privilege belongs to the advice, and outlasts the case. So an export with no reviewers of its own, and any access
//! request, follows every matter, open or closed. Nobody is there to settle the copies, so they are masked as they are
//! found. A matter's production follows its own reviewers alone, since each case has its own waivers.

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{MessageId, Stretch};

use super::{Request, Result};
use crate::{plan::Snapshot, review::Review};

#[derive(Default)]
pub(super) struct Elsewhere {
    /// Those that the export follows, and that withhold or mask anything.
    pub reviews: Vec<Review>,
    /// The names of those that change the export.
    pub matters: Vec<String>,
    /// What the selected messages repeat of their secrets.
    pub copies: BTreeMap<MessageId, Vec<Stretch>>,
    /// These have changed since they were masked, so nobody knows what of them may go.
    pub outdated: BTreeSet<MessageId>,
    /// What is withheld or masked in a matter that the export does not follow.
    pub disregarded: BTreeSet<MessageId>,
}

impl Elsewhere {
    pub fn of(snapshot: &Snapshot<'_>, request: &Request, selected: &BTreeSet<MessageId>) -> Result<Self> {
        let follows = !request.includes_privileged && (request.matter.is_none() || request.about.is_some());
        let (reader, mut found) = (snapshot.reader(), Self::default());
        for matter in reader.matters()?.iter().filter(|it| request.matter.as_ref().is_none_or(|own| own.id != it.id)) {
            let review = Review::of(reader, matter)?;
            let logged = Vec::from_iter(review.logged().filter(|id| selected.contains(id)));
            if !follows {
                found.disregarded.extend(logged);
            } else if review.logged().next().is_some() {
                let copies = review.open_copies(snapshot, &Vec::from_iter(selected.iter().copied()), request.hidden)?;
                if !logged.is_empty() || !copies.is_empty() {
                    found.matters.push(matter.hold.name.clone());
                }
                for copy in copies {
                    found.outdated.extend(copy.is_changed.then_some(copy.message));
                    found.copies.entry(copy.message).or_default().extend(copy.stretches);
                }
                found.reviews.push(review);
            }
        }
        Ok(found)
    }
}
