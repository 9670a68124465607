//! How does a view keep up with the store? It takes each commit's changes as the writer hands them on, which spares it
//! opening them again. If it has missed any, it reads what changed from the store.

use annals_proto::{MessageId, MessageRow, Position};

use super::{Bookmark, Changes, Projector};
use crate::{
    Access, Reader, Result,
    archive::Core,
    parallel::{self, LONG_EVENTS_MIN},
    reader::CHUNK_MESSAGES,
};

pub(crate) struct OpenView {
    pub projector: Box<dyn Projector>,
    /// At or past what it has saved.
    pub applied: Position,
}

impl OpenView {
    pub fn catch_up(&mut self, reader: &Reader) -> Result<()> {
        if self.applied >= reader.bookmark().position {
            return Ok(());
        }
        if self.projector.needs_changes() {
            let (from, is_long) = (self.applied, reader.bookmark().position - self.applied >= LONG_EVENTS_MIN);
            parallel::pipe(is_long, |give| each_change(reader, from, give), |changes| self.projector.apply(&changes))?;
        }
        self.applied = reader.bookmark().position;
        Ok(())
    }

    pub fn follow(&mut self, core: &Core, changes: &Changes) -> Result<()> {
        let reached = changes.reached.map_or(0, |reached| reached.position);
        if changes.from == self.applied {
            self.projector.apply(changes)?;
            self.applied = reached;
        } else if reached > self.applied {
            self.catch_up(&core.reader()?)?;
        }
        // Otherwise the view is past these changes. They may hold what a purge has taken since, and must not be applied.
        Ok(())
    }
}

/// All that has changed from that position on, a bounded part at a time.
fn each_change(reader: &Reader, from: Position, give: &mut dyn FnMut(Changes) -> Result<()>) -> Result<()> {
    let touched = reader.rows().touched_since(from)?;
    let (people, conversations) = (touched.people.into_iter().collect(), touched.conversations.into_iter().collect());
    give(Changes { people, conversations, ..Changes::default() })?;
    let mut rows = Vec::new();
    reader.each_row_since(from, |id, row| {
        rows.push((id, row));
        if rows.len() < CHUNK_MESSAGES { Ok(()) } else { give(changes(reader, std::mem::take(&mut rows), None)?) }
    })?;
    give(changes(reader, rows, Some(reader.bookmark()))?)
}

fn changes(reader: &Reader, mut rows: Vec<(MessageId, MessageRow)>, reached: Option<Bookmark>) -> Result<Changes> {
    rows.retain(|(_, row)| !row.is_memo());
    let purged = rows.iter().filter(|(_, row)| row.purged).map(|(id, _)| *id).collect();
    Ok(Changes { purged, messages: reader.open(rows, &Access::EVERYTHING)?, reached, ..Changes::default() })
}
