//! What has a save left of one wiki, and who may read it?

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use annals_archive::{Access, Bookmark, Result, parallel};
use annals_proto::ConversationId;

use super::PageText;
use crate::{
    catalogue::Card,
    compiled::Manifest,
    mirror::Mirror,
    schema::Schema,
    tables::{Table, Tables, damaged},
};

/// It stays as it is, whatever is saved later.
pub(crate) struct Saved {
    pub bookmark: Bookmark,
    /// Of its pages' hashes.
    pub sum: u64,
    pub manifest: Manifest,
    pub tables: Tables,
    /// By path. Read on first use.
    cards: OnceLock<BTreeMap<String, Card>>,
}

pub(crate) struct Published {
    pub schema: Schema,
    /// `None` if it has not been compiled.
    pub saved: Option<Arc<Saved>>,
    /// Its Markdown folder, if it is to have one.
    pub mirror: Option<Mirror>,
}

impl Saved {
    pub fn of(tables: Tables, bookmark: Bookmark, sum: u64) -> Result<Option<Self>> {
        Ok(tables.get(Table::Manifest, [])?.map(|manifest| Self {
            bookmark,
            sum,
            manifest,
            tables,
            cards: OnceLock::new(),
        }))
    }

    pub fn read(&self, path: &str) -> Result<Option<PageText>> {
        let text =
            self.tables.bytes(Table::Texts, path)?.map(|bytes| String::from_utf8(bytes.into()).map_err(|_| damaged()));
        Ok(text.transpose()?.map(|text| PageText { path: path.into(), text }))
    }

    pub fn cards(&self) -> Result<&BTreeMap<String, Card>> {
        match self.cards.get() {
            Some(known) => Ok(known),
            None => {
                self.tables.by_path(Table::Cards).map(|cards| self.cards.get_or_init(|| cards.into_iter().collect()))
            }
        }
    }
}

impl Published {
    /// The conversations that the pages were made from.
    pub fn audience(&self) -> impl Iterator<Item = ConversationId> {
        self.saved.iter().flat_map(|saved| &saved.manifest.audience).copied().map(ConversationId)
    }

    /// The schema's own list counts too, since SCHEMA.md gives it, and its description is likely to be about those.
    pub fn is_for(&self, access: &Access) -> bool {
        let Some(scope) = &access.scope else { return true };
        // Until it is compiled, only the schema tells what it will be made from.
        let is_known = self.saved.is_some() || (scope.open.is_some() && !self.schema.private && !self.schema.direct);
        is_known && self.audience().chain(self.schema.conversations.iter().copied()).all(|id| scope.covers(id))
    }

    /// The pages whose files are not as we left them, each with whether it is there at all. None, if the folder is of
    /// another save.
    pub fn spoilt_copies(&self) -> Result<Vec<(String, bool)>> {
        match (&self.mirror, &self.saved) {
            (Some(mirror), Some(saved)) if mirror.is_of(saved.sum) => mirror.spoilt(saved),
            _ => Ok(Vec::new()),
        }
    }

    pub fn read(&self, path: &str) -> Result<Option<PageText>> {
        self.saved.as_ref().map_or(Ok(None), |saved| saved.read(path))
    }

    /// Of those pages that are wanted, in the order of their paths.
    pub fn cards(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<(&str, &Card)>> {
        let cards = self.saved.as_ref().map(|saved| saved.cards()).transpose()?.into_iter().flatten();
        Ok(cards.map(|(path, card)| (&path[..], card)).filter(|(path, _)| is_wanted(path)).collect())
    }

    /// What `look` finds in each of these pages. Only a few are in memory at once.
    pub fn scan<'a, T: Send>(
        &self,
        paths: impl Iterator<Item = &'a str>,
        look: impl Fn(PageText) -> Option<T> + Sync,
    ) -> Result<Vec<T>> {
        Ok(parallel::map(&Vec::from_iter(paths), |path| Ok(self.read(path)?.and_then(&look)))?
            .into_iter()
            .flatten()
            .collect())
    }
}
