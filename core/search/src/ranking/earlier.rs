//! What did a message that was edited since say at the time asked about?
//!
//! The index keeps earlier wordings all together, so it only proposes. The wording of that time is read from the message.

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{Message, Result};
use annals_proto::Micros;
use annals_select::parts::texts_of;

use super::{filter::Filter, holders::each_holding};
use crate::{
    marks::Marks,
    query::Form,
    schema::HIDDEN,
    sight::Place,
    terms::{Terms, Tokens},
};

/// Only the newest so many of the edited messages that may match a text are read.
const MESSAGES_MAX: usize = 10_000;

#[derive(Default)]
pub(super) struct Earlier(pub BTreeMap<Place, Wording>);

pub(super) struct Wording {
    texts: Vec<Tokens>,
}

impl Wording {
    pub fn count(&self, forms: &[Form]) -> usize {
        let places =
            |text: &Tokens| BTreeSet::from_iter(forms.iter().flat_map(|form| text.places_of(form)).map(|it| it.start));
        self.texts.iter().map(|text| places(text).len()).sum()
    }

    pub fn length(&self) -> usize {
        self.texts.iter().map(Tokens::length).sum()
    }
}

/// Takes away the wordings and reactions that came after `time`.
pub(crate) fn rewind(message: &mut Message, time: Micros) {
    message.versions.retain(|stored| stored.version.edited_at <= Some(time));
    message.reactions.retain(|reaction| reaction.at <= Some(time));
    if let Some(facts) = &mut message.row.summary {
        facts.edited_at = message.versions.last().and_then(|stored| stored.version.edited_at);
    }
}

impl Earlier {
    /// Those wordings that the filter's matchers accept.
    pub fn at(time: Micros, filter: &Filter<'_>) -> Result<Self> {
        let Filter { query, sight, reader, access, .. } = *filter;
        let mut proposed = BTreeSet::new();
        for (number, segment) in sight.segments.iter().enumerate() {
            let (possible, seen) = (&filter.estimates[number].possible, sight.of(segment));
            let mut propose = |document, _| {
                if possible.contains(document)
                    && segment.edited(document) > Some(time)
                    && seen.covers(document)
                    && (sight.hidden || segment.marks(document).has(Marks::LIVE))
                {
                    proposed.insert((segment.id(document), (number, document)));
                }
            };
            if query.is_exact || query.concepts.is_empty() {
                possible.iter().for_each(|document| propose(document, 0));
            } else {
                for form in query.concepts.iter().flat_map(|concept| &concept.forms) {
                    each_holding(segment, HIDDEN, form, &mut propose)?;
                }
            }
        }
        let (mut earlier, mut terms) = (Self::default(), Terms::default());
        for (id, place) in proposed.into_iter().rev().take(if query.is_exact { usize::MAX } else { MESSAGES_MAX }) {
            let Some(mut message) = reader.message(id, access)? else { continue };
            rewind(&mut message, time);
            if let Some(version) = message.current()
                && filter.accepts(&message)?
            {
                let texts = texts_of(version).map(|text| terms.read(text)).collect();
                earlier.0.insert(place, Wording { texts });
            }
        }
        Ok(earlier)
    }
}
