//! Which messages are in the matters that an actor reviews?
//!
//! The gate needs them as a set. It is kept from one request to the next, and only what has come or changed since is
//! looked at again, unless the matter's names have come to stand for someone else.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use annals_archive::{Archive, Matter, Members, Reader};
use annals_proto::{MessageId, Position};
use annals_select::Matcher;
use parking_lot::Mutex;

use crate::operations::reading::reach_of;
use crate::{Actor, Engine, Result, Selection};

const ROWS_AT_ONCE: usize = 1024;

/// By matter.
#[derive(Default)]
pub(crate) struct KnownMembers(Mutex<HashMap<Position, Known>>);

#[derive(Clone)]
struct Known {
    as_of: Position,
    /// Of the matcher that found them.
    meaning: u64,
    members: Arc<Members>,
}

fn matcher_of(reader: &Reader, matter: &Matter) -> annals_archive::Result<Matcher> {
    reader.matcher(&matter.members(), reach_of(&matter.access()))
}

fn meaning_of(matcher: &Matcher) -> u64 {
    let mut hasher = DefaultHasher::new();
    (matcher.root(), matcher.reach() as u8).hash(&mut hasher);
    hasher.finish()
}

/// Oldest first, and a reader as of which they were found.
pub(crate) fn find(archive: &Archive, matter: &Matter) -> Result<(Vec<MessageId>, Reader)> {
    let (mut ids, reader) = Selection::find_by(archive, false, &matter.access(), |reader| matcher_of(reader, matter))?;
    reader.drop_memos(&mut ids)?;
    Ok((ids, reader))
}

impl Known {
    fn afresh(archive: &Archive, matter: &Matter) -> Result<Self> {
        let (ids, reader) = find(archive, matter)?;
        Self::with(Arc::default(), ids, &reader, meaning_of(&matcher_of(&reader, matter)?))
    }

    /// `None` if a message has left the matter, or its names mean something else now.
    fn caught_up(self, reader: &Reader, matter: &Matter) -> Result<Option<Self>> {
        if reader.bookmark().position <= self.as_of {
            return Ok(Some(self));
        }
        let (matcher, mut changed) = (matcher_of(reader, matter)?, Vec::new());
        if meaning_of(&matcher) != self.meaning {
            return Ok(None);
        }
        reader.each_row_since(self.as_of, |id, _| {
            changed.push(id);
            Ok(())
        })?;
        let mut found = reader.select(&matcher, &matter.access(), Some(changed.clone()))?;
        reader.drop_memos(&mut found)?;
        found.sort_unstable();
        if changed.iter().any(|id| self.members.ids.contains(id.0) && found.binary_search(id).is_err()) {
            return Ok(None);
        }
        Self::with(self.members, found, reader, self.meaning).map(Some)
    }

    fn with(mut members: Arc<Members>, mut added: Vec<MessageId>, reader: &Reader, meaning: u64) -> Result<Self> {
        added.sort_unstable();
        for ids in added.chunks(ROWS_AT_ONCE) {
            reader.rows_of(ids)?.iter().for_each(|(id, row)| Arc::make_mut(&mut members).add(*id, row));
        }
        Ok(Self { as_of: reader.bookmark().position, meaning, members })
    }
}

impl Engine {
    /// Fills in the matters of the actor's scope, as the archive is now.
    pub fn with_members(&self, mut actor: Actor) -> Result<Actor> {
        let Some(scope) = actor.scope.as_mut().filter(|scope| !scope.matters.is_empty()) else { return Ok(actor) };
        let reader = self.archive.reader()?;
        for reviewed in &mut Arc::make_mut(scope).matters {
            let Some(matter) = reader.open_matter(reviewed.id)? else { continue };
            let known = self.members.0.lock().get(&matter.id).cloned();
            let known = match known.map(|it| it.caught_up(&reader, &matter)).transpose()?.flatten() {
                Some(known) => known,
                None => Known::afresh(&self.archive, &matter)?,
            };
            reviewed.members = known.members.clone();
            self.members.0.lock().insert(matter.id, known);
        }
        Ok(actor)
    }
}
