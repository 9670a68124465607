//! Which messages does a predicate mean? The index proposes, and the matcher has the last word.

use std::collections::BTreeSet;

use annals_archive::{Access, Archive, Reader};
use annals_proto::MessageId;
use annals_search::TextSearch;
use annals_select::{Matcher, Predicate, Reach};

use crate::{Result, Selection};

/// All three are as of one position.
pub(crate) struct Proposal {
    /// In the order of ids. `None` for every message.
    pub candidates: Option<Vec<MessageId>>,
    pub matcher: Matcher,
    pub reader: Reader,
}

impl Proposal {
    pub fn of(
        archive: &Archive,
        needs_content: bool,
        matcher: impl Fn(&Reader) -> annals_archive::Result<Matcher>,
    ) -> Result<Self> {
        let by_index = || {
            let search = TextSearch::of(archive)?;
            let matcher = matcher(&search.reader)?;
            annals_archive::Result::Ok(Self {
                candidates: search.candidates(&matcher)?,
                matcher,
                reader: search.reader,
            })
        };
        if needs_content && let Ok(proposal) = by_index() {
            return Ok(proposal);
        }
        // Without the index every message is opened, which is slower and as right.
        let reader = archive.reader()?;
        let matcher = matcher(&reader)?;
        // A matter may go by words, which shows only once it is looked up.
        let proposal = (!needs_content && matcher.needs_content()).then(by_index).and_then(|it| it.ok());
        Ok(proposal.unwrap_or(Self { candidates: None, matcher, reader }))
    }
}

impl Selection {
    /// The matching messages that `access` admits, oldest first, and a reader as of which they matched.
    pub fn find(
        archive: &Archive,
        predicate: &Predicate,
        reach: Reach,
        access: &Access,
    ) -> Result<(Vec<MessageId>, Reader)> {
        Self::find_by(archive, predicate.needs_content(), access, |reader| reader.matcher_for(predicate, reach, access))
    }

    /// The messages with a part that was not read, among all that meet the conditions other than words.
    pub(crate) fn count_unsearchable(archive: &Archive, predicate: &Predicate, access: &Access) -> Result<u64> {
        Ok(Self::find(archive, &predicate.unsearchable_within(), Reach::Current, access)?.0.len() as u64)
    }

    /// Those that it would select too if its words were looked for in all of each original. This opens every message
    /// that meets its other conditions. `found` are those that it does select.
    pub(crate) fn only_in_originals(
        archive: &Archive,
        predicate: &Predicate,
        found: &[MessageId],
    ) -> Result<Vec<MessageId>> {
        let Some(wider) = predicate.in_originals() else { return Ok(Vec::new()) };
        let (mut others, found) =
            (Self::find(archive, &wider, Reach::Certain, &Access::EVERYTHING)?.0, BTreeSet::from_iter(found));
        others.retain(|id| !found.contains(id));
        Ok(others)
    }

    /// As `find`, with a matcher of the caller's making.
    pub(crate) fn find_by(
        archive: &Archive,
        needs_content: bool,
        access: &Access,
        matcher: impl Fn(&Reader) -> annals_archive::Result<Matcher>,
    ) -> Result<(Vec<MessageId>, Reader)> {
        let Proposal { candidates, matcher, reader } = Proposal::of(archive, needs_content, matcher)?;
        Ok((reader.select(&matcher, access, candidates)?, reader))
    }
}
