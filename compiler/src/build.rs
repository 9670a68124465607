//! Which pages must be written again?
//!
//! A full build is the same pass with no ledger to start from, so the two cannot give different pages unless a page
//! is wrongly kept. Each `keep` below therefore lists all that its page depends on.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
};

use annals_archive::{Reader, Result};
use foldhash::HashSet;

use crate::{
    census::{self, Cell, Pending},
    folder::{Edition, Folder, Work},
    ledger::{Chapter, Ledger, Share},
    names::Names,
    pages::{self, Author, Book, Page, Place, Sources},
    parallel,
    period::Period,
};

struct Build<'a> {
    sources: Sources<'a>,
    edition: Edition<'a>,
    /// Those whose pages must be written again.
    people: HashSet<u64>,
    conversations: HashSet<u64>,
}

/// Makes the pages in `folder` those of the reader's position, durably.
pub(crate) fn update(
    reader: &Reader,
    before: Option<Ledger>,
    pending: &Pending,
    folder: &Folder,
    mend: bool,
) -> Result<(Ledger, Work)> {
    let names = Names::new(reader)?;
    let tallies = match &before {
        Some(ledger) => census::count_changed(reader, &names, &ledger.volumes, pending)?,
        None => census::count_all(reader, &names)?,
    };
    let mut ledger = before.unwrap_or_default();
    for (&(conversation, month), &tally) in &tallies {
        let months = &mut ledger.volumes.entry(conversation).or_default().months;
        let _ = if tally.roll.highest == 0 { months.remove(&month) } else { months.insert(month, tally) };
    }
    let mut build = Build {
        sources: Sources { reader, names: &names },
        edition: folder.edit(take(&mut ledger.pages), mend)?,
        people: pending.authors.clone(),
        conversations: tallies.keys().map(|cell| cell.0).collect(),
    };
    build.chapters(&mut ledger, &tallies.into_keys().collect())?;
    ledger.volumes.retain(|_, volume| !volume.months.is_empty());
    ledger.people = build.summaries(&ledger)?;
    let (pages, work) = build.edition.finish()?;
    Ok((Ledger { pages, ..ledger }, work))
}

impl Build<'_> {
    fn put(&self, page: &Page) -> Result<()> {
        self.edition.put(&page.path, page.text.as_bytes())
    }

    fn renamed(&self, ledger: &Ledger) -> Result<HashSet<u64>> {
        let compare = |&(&id, &hash): &(&u64, &u64)| Ok((self.sources.names.person_hash(id)? != hash).then_some(id));
        Ok(parallel::map(&Vec::from_iter(&ledger.people), compare)?.into_iter().flatten().collect())
    }

    fn chapters(&mut self, ledger: &mut Ledger, changed: &BTreeSet<Cell>) -> Result<()> {
        let renamed = self.renamed(ledger)?;
        let mut jobs = Vec::new();
        for (&id, volume) in &mut ledger.volumes {
            let mut former: BTreeMap<_, _> =
                take(&mut volume.chapters).into_iter().map(|chapter| (chapter.period, chapter)).collect();
            let label = self.sources.names.conversation(id);
            volume.open = label.is_some();
            let periods =
                Period::covering(&volume.months.iter().map(|(&month, tally)| (month, tally.messages)).collect());
            let elsewhere = volume.elsewhere();
            for place in label.into_iter().flat_map(|label| Place::all(id, label, &periods, elsewhere)) {
                let months = place.period.months();
                match former.remove(&place.period) {
                    Some(chapter)
                        if chapter.setting == place.setting()
                            && changed.range((id, months.start)..(id, months.end)).next().is_none()
                            && (renamed.is_empty()
                                || !chapter.shares.iter().any(|share| renamed.contains(&share.person)))
                            && self.edition.keep(&place.path())? =>
                    {
                        volume.chapters.push(chapter);
                    }
                    former => jobs.push((place, former)),
                }
            }
            former.values().for_each(|gone| self.note_difference(id, Some(gone), None));
        }
        // Messages of one time lie close together on the disk, whatever their conversation.
        jobs.sort_by_key(|(place, _)| place.period);
        let written = parallel::map(&jobs, |(place, _)| {
            let (page, chapter) = pages::chapter(self.sources, place)?;
            self.put(&page).map(|()| chapter)
        })?;
        for ((place, former), chapter) in jobs.into_iter().zip(written) {
            self.note_difference(place.conversation, former.as_ref(), Some(&chapter));
            let chapters = &mut ledger.volumes.entry(place.conversation).or_default().chapters;
            chapters.insert(chapters.partition_point(|other| other.period < chapter.period), chapter);
        }
        self.people.extend(renamed);
        Ok(())
    }

    /// A person's page depends on their own messages, and on their share of each chapter.
    fn note_difference(&mut self, conversation: u64, former: Option<&Chapter>, present: Option<&Chapter>) {
        self.conversations.insert(conversation);
        for (one, other) in [(former, present), (present, former)] {
            let Some(one) = one else { continue };
            let others = other.filter(|other| other.setting == one.setting).map_or(&[][..], |other| &other.shares);
            let is_in_both = |share: &Share| {
                others.binary_search_by_key(&share.person, |other| other.person).is_ok_and(|at| others[at] == *share)
            };
            self.people.extend(one.shares.iter().filter(|share| !is_in_both(share)).map(|share| share.person));
        }
    }

    /// Writes the pages that are made from the chapters' summaries, and gives a hash of each author's name.
    fn summaries(&self, ledger: &Ledger) -> Result<BTreeMap<u64, u64>> {
        let (sources, names) = (self.sources, self.sources.names);
        let books = Book::all(ledger, names);
        let authors = Author::all(&books);
        parallel::map(&books, |book| {
            // The only chapter of a small conversation is its page.
            let is_done = book.volume.chapters.first().is_some_and(|chapter| chapter.period == Period::WHOLE)
                || (!self.conversations.contains(&book.id) && self.edition.keep(&book.label.path())?);
            if is_done { Ok(()) } else { self.put(&pages::conversation(sources, book)?) }
        })?;
        let hashes = parallel::map(&authors, |author| {
            let Some(label) = names.person(author.id)? else { return Ok((author.id, 0)) };
            if self.people.contains(&author.id) || !self.edition.keep(&label.path())? {
                self.put(&pages::person(sources, &label, author)?)?;
            }
            Ok((author.id, label.hash()))
        })?;
        self.put(&pages::log(sources, &books, &authors)?)?;
        pages::index(sources, &books, &authors)?.iter().try_for_each(|page| self.put(page))?;
        Ok(hashes.into_iter().collect())
    }
}
