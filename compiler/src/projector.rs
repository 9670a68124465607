//! How does the wiki follow the store, and survive a crash?
//!
//! A save withdraws the ledger, changes the pages, syncs them, and stores the new ledger with its bookmark. So pages
//! either match a ledger or have none, and without one every page is made again.

use std::path::{Path, PathBuf};

use annals_archive::{Bookmark, Changes, Digest, Placement, Projector, Purged, Reader, Result};
use annals_disk::{Disk, RealDisk};

use crate::{
    Compiled, VIEW_NAME, build,
    catalogue::Catalogue,
    census::Pending,
    folder::{Folder, INDEX, Work},
    ledger::Ledger,
    schema::Scope,
};

/// Raise it when the same log would give other pages, notes or cards.
pub(crate) const VERSION: u32 = 13;

pub(crate) struct Wiki {
    name: String,
    /// The view's own folder, which holds the ledger, the notes and the catalogue.
    home: PathBuf,
    pages: Folder,
    /// Where readers look. It is `pages`, except during a replay.
    published: Folder,
    saved: Option<Bookmark>,
    pending: Pending,
    last_save: Work,
}

impl Wiki {
    pub fn open(name: &str, home: &Path, published: PathBuf, placement: Placement) -> Result<Self> {
        Ok(Self {
            name: name.into(),
            saved: Ledger::bookmark(home)?,
            pages: Folder(if placement == Placement::Live { published.clone() } else { home.join("pages") }),
            published: Folder(published),
            home: home.into(),
            pending: Pending::default(),
            last_save: Work::default(),
        })
    }

    /// After a save: mends the pages, and reports on both.
    pub fn account(&mut self, reader: &Reader) -> Result<Compiled> {
        let mut work = std::mem::take(&mut self.last_save);
        let ledger = match Ledger::load(&self.home)? {
            Some(ledger) if self.pages.is_as(&ledger.pages)? && Catalogue::load(&self.home)?.covers(&ledger.pages) => {
                ledger
            }
            _ => {
                let (ledger, mending) = self.update(reader, true)?;
                work.written += mending.written;
                work.removed += mending.removed;
                work.edited.extend(mending.edited);
                ledger
            }
        };
        Ok(Compiled::new(self.pages.0.join(INDEX), &ledger, reader.totals(), work))
    }

    fn update(&mut self, reader: &Reader, mend: bool) -> Result<(Ledger, Work)> {
        let (before, scope) = (Ledger::load(&self.home)?, Scope::of(reader, &self.name)?);
        Ledger::withdraw(&self.home)?;
        let target = build::Target { scope: &scope, pages: &self.pages, home: &self.home, mend };
        let (ledger, work) = build::update(reader, &target, before, &std::mem::take(&mut self.pending))?;
        Catalogue::update(&self.home, &self.pages, &ledger.pages)?;
        ledger.store(&self.home, reader.bookmark())?;
        self.saved = Some(reader.bookmark());
        Ok((ledger, work))
    }
}

impl Projector for Wiki {
    fn saved(&self) -> Bookmark {
        self.saved.unwrap_or_default()
    }

    fn needs_changes(&self) -> bool {
        self.saved.is_some()
    }

    fn apply(&mut self, changes: &Changes) -> Result<()> {
        // A first build reads everything anyway. Names and visibility are compared at every save.
        if let Some(saved) = self.saved {
            self.pending.note(changes, saved.position);
        }
        Ok(())
    }

    fn save(&mut self, reader: &Reader) -> Result<()> {
        let is_deleted = !self.pages.0.exists();
        self.last_save = Work::default();
        if is_deleted || self.saved != Some(reader.bookmark()) {
            // A page that is not as we left it may hold anything, so forgetting replaces it. Other saves leave it for
            // a check to find.
            let is_forgetting = self.saved().position < reader.totals().hidden_until;
            self.last_save = self.update(reader, is_deleted || is_forgetting)?.1;
        }
        Ok(())
    }

    /// The save before this replaced pages, notes, catalogue and ledger whole, and removed every stray among them.
    fn scrub(&mut self, _: &Purged) -> Result<()> {
        Ok(RealDisk.remove_temporaries(&self.home)?)
    }

    fn digest(&mut self) -> Result<Digest> {
        let (pages, cards) = (self.pages.digest()?, Catalogue::digest(&self.home)?);
        Ok(blake3::Hasher::new().update(&pages).update(cards.as_bytes()).finalize().into())
    }

    /// If this is cut short, the old ledger no longer matches the pages, which count as edited and are mended.
    fn promote(&mut self) -> Result<()> {
        let damaged = || annals_archive::Error::in_view(VIEW_NAME)("the ledger of its replay is damaged");
        let mut ledger = Ledger::load(&self.home)?.ok_or_else(damaged)?;
        ledger.pages = self.published.take_over(&self.pages, &ledger.pages)?;
        self.pages = self.published.clone();
        ledger.store(&self.home, self.saved())
    }
}
