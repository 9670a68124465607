//! How are a million messages looked at in seconds? By their rows; a payload is opened only where words may matter.

use std::ops::ControlFlow::Continue;

use annals_archive::{Access, Archive, Reader, Result, parallel};
use annals_proto::{MessageId, MessageRow, Position};
use annals_search::{TextSearch, VIEW_NAME};
use annals_select::{Matcher, Predicate, Reach, Subject};
use foldhash::HashSet;

use super::Standing;
use crate::policy::InForce;

const OPENED_AT_ONCE: usize = 256;
const ROWS_PER_BATCH: usize = 512;
/// A shorter log is not worth a thread.
const PIPED_EVENTS_MIN: Position = 2048;

type Rows = Vec<(MessageId, MessageRow)>;

pub(crate) struct Snapshot<'a> {
    archive: &'a Archive,
    reader: Reader,
}

impl<'a> Snapshot<'a> {
    pub fn of(archive: &'a Archive) -> Result<Self> {
        Ok(Self { archive, reader: archive.reader()? })
    }

    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// Visits every unpurged message, in no set order, with its text if it may hold the words of a rule or a hold.
    pub fn each(
        &self,
        policies: &[&InForce],
        standing: &mut Standing,
        mut visit: impl FnMut(&mut Standing, &Subject<'_>) -> Result<()>,
    ) -> Result<()> {
        let all = policies.iter().flat_map(|rules| rules.matchers()).chain(standing.matchers());
        let by_content = Vec::from_iter(all.filter(|matcher| matcher.needs_content()).cloned());
        let proposed = self.proposed(&by_content)?;
        let mut unread = Vec::new();
        let mut look = |next: Option<(MessageId, MessageRow)>| {
            let is_last = next.is_none();
            if let Some((id, row)) = next.filter(|(_, row)| !row.purged) {
                let subject = Subject::of_row(id, &row);
                let needs_content = proposed.as_ref().is_none_or(|proposed| proposed.contains(&id))
                    && by_content.iter().any(|matcher| matcher.would_read(&subject));
                if needs_content { unread.push((id, row)) } else { visit(standing, &subject)? }
            }
            if is_last || unread.len() >= OPENED_AT_ONCE {
                for message in self.reader.open(std::mem::take(&mut unread), &Access::EVERYTHING)? {
                    visit(standing, &message.subject())?;
                }
            }
            Result::Ok(())
        };
        // One core reads and decodes rows while another judges them.
        let reader = &self.reader;
        parallel::pipe(
            reader.bookmark().position >= PIPED_EVENTS_MIN,
            |give| in_batches(reader, give),
            |rows: Rows| rows.into_iter().map(Some).try_for_each(&mut look),
        )?;
        look(None)
    }

    /// Oldest first.
    pub fn select(&self, predicate: &Predicate, reach: Reach, access: &Access) -> Result<Vec<MessageId>> {
        let matcher = self.reader.matcher(predicate, reach)?;
        let proposed = matcher.needs_content().then(|| self.proposed(std::slice::from_ref(&matcher))).transpose()?;
        self.reader.select(&matcher, access, proposed.flatten().map(Vec::from_iter))
    }

    /// The messages that may meet any of the matchers; `None` if any may, or there is no index to ask.
    pub fn proposed(&self, matchers: &[Matcher]) -> Result<Option<HashSet<MessageId>>> {
        let mut proposed = HashSet::default();
        if !matchers.is_empty() {
            if !self.archive.options().views.iter().any(|view| view.name() == VIEW_NAME) {
                return Ok(None);
            }
            let index = TextSearch::of(self.archive)?;
            for matcher in matchers {
                let Some(candidates) = index.candidates(matcher)? else { return Ok(None) };
                proposed.extend(candidates);
            }
        }
        Ok(Some(proposed))
    }
}

/// Gives every row, in the order of ids.
fn in_batches(reader: &Reader, give: &mut dyn FnMut(Rows) -> Result<()>) -> Result<()> {
    let mut rows = Vec::with_capacity(ROWS_PER_BATCH);
    reader.each_row(|id, row| {
        rows.push((id, row));
        if rows.len() == ROWS_PER_BATCH {
            give(std::mem::replace(&mut rows, Vec::with_capacity(ROWS_PER_BATCH)))?;
        }
        Ok(Continue(()))
    })?;
    give(rows)
}
