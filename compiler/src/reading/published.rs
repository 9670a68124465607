//! What is on the disk for one wiki, and who may read it?

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::OnceLock,
};

use annals_archive::{Access, Reader, Result};
use annals_proto::{ConversationId, Position};

use super::PageText;
use crate::{
    catalogue::{Card, Catalogue},
    ledger::{Ledger, Written},
    library::Library,
    parallel,
    schema::{self, Schema},
    short_hash,
};

/// What a compile left.
#[derive(Default, PartialEq)]
pub(crate) struct Manifest {
    pub position: Position,
    /// By a hash of the path.
    pub pages: BTreeMap<u64, Written>,
    /// The conversations that the pages were made from.
    pub audience: BTreeSet<ConversationId>,
}

pub(crate) struct Published {
    pub schema: Schema,
    pub folder: PathBuf,
    /// `None` if it has not been compiled, or if its ledger is lost.
    pub manifest: Option<Manifest>,
    /// Everything in the places that the wiki owns, whoever put it there.
    pub files: BTreeMap<String, PathBuf>,
    /// Its folder in the view.
    home: PathBuf,
    catalogue: OnceLock<Catalogue>,
}

impl Manifest {
    pub fn load(ledger_folder: &Path) -> Result<Option<Self>> {
        let (Some(ledger), Some(bookmark)) = (Ledger::load(ledger_folder)?, Ledger::bookmark(ledger_folder)?) else {
            return Ok(None);
        };
        let quoted = ledger.volumes.iter().filter(|(_, volume)| !volume.chapters.is_empty());
        Ok(Some(Self {
            position: bookmark.position,
            audience: quoted.map(|(&id, _)| ConversationId(id)).collect(),
            pages: ledger.pages,
        }))
    }
}

impl Published {
    /// Those that `access` may read, by name; with `only`, that one at most.
    pub fn all(library: &Library, reader: &Reader, access: &Access, only: Option<&str>) -> Result<Vec<Self>> {
        let mut wikis = Vec::new();
        for (name, known) in
            schema::in_force(reader)?.into_iter().filter(|(name, _)| only.is_none_or(|only| only == name))
        {
            let (home, pages) = (library.ledger_folder(&name), library.pages(&name));
            let manifest = Manifest::load(&home)?;
            let wiki = Self {
                schema: known.schema,
                manifest,
                files: BTreeMap::new(),
                folder: pages.0.clone(),
                home,
                catalogue: OnceLock::new(),
            };
            if wiki.is_for(access) {
                wikis.push(Self { files: pages.files()?, ..wiki });
            }
        }
        Ok(wikis)
    }

    /// The schema's own list counts too, since SCHEMA.md gives it, and its description is likely to be about those.
    pub fn is_for(&self, access: &Access) -> bool {
        let Some(scope) = &access.scope else { return true };
        // Until it is compiled, only the schema tells what it will be made from.
        let is_known = self.manifest.is_some() || (scope.open.is_some() && !self.schema.private && !self.schema.direct);
        let audience = self.manifest.iter().flat_map(|manifest| &manifest.audience);
        is_known && audience.chain(&self.schema.conversations).all(|&id| scope.covers(id))
    }

    /// Whether it is the same wiki, and no save has come between the two.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.home == other.home && self.manifest == other.manifest && self.files == other.files
    }

    fn written(&self, path: &str) -> Option<&Written> {
        self.manifest.as_ref()?.pages.get(&short_hash(path))
    }

    /// Whether the last compile wrote a page there.
    pub fn is_ours(&self, path: &str) -> bool {
        self.written(path).is_some()
    }

    /// Of the pages that the last compile wrote, and that are still there.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str).filter(|path| self.is_ours(path))
    }

    pub fn read(&self, path: &str) -> Result<PageText> {
        PageText::read(path, &self.files[path], self.written(path).map(|written| written.content))
    }

    /// Of those pages that are wanted, as they are now, edits included.
    pub fn cards(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<(&str, Cow<'_, Card>)>> {
        let catalogue = match self.catalogue.get() {
            Some(known) => known,
            None => Catalogue::load(&self.home).map(|loaded| self.catalogue.get_or_init(|| loaded))?,
        };
        let wanted = Vec::from_iter(self.files.iter().filter(|(path, _)| is_wanted(path)));
        let cards = parallel::map(&wanted, |&(path, file)| {
            let key = short_hash(path);
            let Some(written) = self.manifest.as_ref().and_then(|it| it.pages.get(&key)) else { return Ok(None) };
            let stored = catalogue.card(key, written.content);
            let card = match stored {
                Some(card) if written.is_untouched(file)? => Cow::Borrowed(card),
                _ => {
                    let page = self.read(path)?;
                    stored.filter(|_| !page.is_edited()).map_or_else(|| Cow::Owned(Card::of(&page)), Cow::Borrowed)
                }
            };
            Ok(Some((&path[..], card)))
        })?;
        Ok(cards.into_iter().flatten().collect())
    }

    /// What `look` finds in each of these pages. Only a few are in memory at once.
    pub fn scan<'a, T: Send>(
        &self,
        paths: impl Iterator<Item = &'a str>,
        look: impl Fn(PageText) -> Option<T> + Sync,
    ) -> Result<Vec<T>> {
        Ok(parallel::map(&Vec::from_iter(paths), |path| self.read(path).map(&look))?.into_iter().flatten().collect())
    }
}
