//! Which messages are in the matters that an actor reviews?
//!
//! The gate needs them as a set. It is kept from one request to the next, and only what has come or changed since is
//! looked at again, unless the matter's names have come to stand for someone else.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use annals_archive::{Access, Archive, Matter, Members, Reader};
use annals_proto::{MessageId, Position};
use annals_select::Matcher;
use parking_lot::Mutex;

use crate::operations::reading::reach_of;
use crate::{Actor, Engine, Result, Selection};

const ROWS_AT_ONCE: usize = 1024;

#[derive(Default)]
pub(crate) struct KnownMembers {
    /// By matter.
    members: Mutex<HashMap<Position, Known>>,
    /// By matter, and whether it is for what is hidden too. Looking up a domain's people takes longer than a tag does.
    matchers: Mutex<HashMap<(Position, bool), Bound>>,
}

#[derive(Clone)]
struct Known {
    as_of: Position,
    /// Of the matcher that found them.
    meaning: u64,
    members: Arc<Members>,
}

#[derive(Clone)]
struct Bound {
    as_of: Position,
    matcher: Arc<Matcher>,
    meaning: u64,
}

fn matcher_of(reader: &Reader, matter: &Matter, access: &Access) -> annals_archive::Result<Matcher> {
    reader.matcher(&matter.members(), reach_of(access))
}

impl KnownMembers {
    fn bound(&self, reader: &Reader, matter: &Matter, access: &Access) -> Result<Bound> {
        let (key, as_of) = ((matter.id, access.hidden), reader.bookmark().position);
        let known = self.matchers.lock().get(&key).cloned();
        let bound = match known {
            Some(known) if reader.is_only_reviewed_since(known.as_of)? => Bound { as_of, ..known },
            _ => {
                let (matcher, mut hasher) = (matcher_of(reader, matter, access)?, DefaultHasher::new());
                (matcher.root(), access.hidden).hash(&mut hasher);
                Bound { as_of, matcher: matcher.into(), meaning: hasher.finish() }
            }
        };
        self.matchers.lock().insert(key, bound.clone());
        Ok(bound)
    }

    /// Those of `ids` that are in the matter and that `access` admits, oldest first.
    pub fn among(
        &self,
        reader: &Reader,
        matter: &Matter,
        access: &Access,
        ids: Vec<MessageId>,
    ) -> Result<Vec<MessageId>> {
        let mut found = reader.select(&self.bound(reader, matter, access)?.matcher, access, Some(ids))?;
        reader.drop_memos(&mut found)?;
        Ok(found)
    }
}

/// Oldest first, and a reader as of which they were found.
pub(crate) fn find(archive: &Archive, matter: &Matter) -> Result<(Vec<MessageId>, Reader)> {
    let access = matter.access();
    let (mut ids, reader) = Selection::find_by(archive, false, &access, |reader| matcher_of(reader, matter, &access))?;
    reader.drop_memos(&mut ids)?;
    Ok((ids, reader))
}

impl Known {
    fn afresh(engine: &Engine, matter: &Matter) -> Result<Self> {
        let (ids, reader) = find(&engine.archive, matter)?;
        Self::with(Arc::default(), ids, &reader, engine.members.bound(&reader, matter, &matter.access())?.meaning)
    }

    /// `None` if a message has left the matter, or its names mean something else now.
    fn caught_up(self, known: &KnownMembers, reader: &Reader, matter: &Matter) -> Result<Option<Self>> {
        if reader.bookmark().position <= self.as_of {
            return Ok(Some(self));
        }
        let (access, mut changed) = (matter.access(), Vec::new());
        if known.bound(reader, matter, &access)?.meaning != self.meaning {
            return Ok(None);
        }
        reader.each_row_since(self.as_of, |id, _| {
            changed.push(id);
            Ok(())
        })?;
        let mut found = known.among(reader, matter, &access, changed.clone())?;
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
            let known = self.members.members.lock().get(&matter.id).cloned();
            let known = match known.map(|it| it.caught_up(&self.members, &reader, &matter)).transpose()?.flatten() {
                Some(known) => known,
                None => Known::afresh(self, &matter)?,
            };
            reviewed.members = known.members.clone();
            self.members.members.lock().insert(matter.id, known);
        }
        Ok(actor)
    }
}
