//! Would a build from nothing give the pages that the last compile wrote?
//!
//! It compares the two ledgers, so a page that was edited since is not reported a second time.

use annals_archive::{Reader, Result};

use super::{Check, Notes};
use crate::{
    library::Library,
    markdown::count,
    reading::{Manifest, Published},
    short_hash,
};

/// Without `library`, nothing is built, and only the positions are compared.
pub(super) fn check(
    notes: &mut Notes,
    wiki: &Published,
    compiled: &Manifest,
    library: Option<&Library>,
    reader: &Reader,
) -> Result<()> {
    let behind = reader.bookmark().position - compiled.position;
    let Some(library) = library else {
        if behind > 0 {
            notes.add(Check::Stale, None, format!("it is {} behind the log", count(behind, "event")));
        }
        return Ok(());
    };
    let rebuilt = library
        .rebuild(&wiki.schema.name, reader, |ledger_folder, account| Ok((Manifest::load(ledger_folder)?, account)));
    let (fresh, account) = match rebuilt {
        Ok((fresh, account)) => (fresh.unwrap_or_default(), account),
        Err(_) => {
            // The error may name a page.
            notes.add(Check::RebuildFailed, None, "it could not be built again");
            return Ok(());
        }
    };
    for (topic, &threads) in &account.topics_without_page {
        let threads = count(threads.into(), "thread");
        notes.add(
            Check::TopicWithoutPage,
            None,
            format!("“{topic}” comes up in {threads}, and the limit on topics keeps it out"),
        );
    }
    let content = |manifest: &Manifest, path: u64| manifest.pages.get(&path).map(|written| written.content);
    let differs = |path: &&str| content(compiled, short_hash(path)) != content(&fresh, short_hash(path));
    let different: Vec<_> = wiki.paths().filter(differs).collect();
    let new = fresh.pages.keys().filter(|path| !compiled.pages.contains_key(path)).count();
    if behind > 0 && different.len() + new > 0 {
        let pages = count((different.len() + new) as u64, "page");
        notes.add(
            Check::Stale,
            None,
            format!("it is {} behind the log, which would change {pages}", count(behind, "event")),
        );
    } else if behind == 0 {
        for path in different {
            notes.add_about(
                path,
                Check::DiffersFromRebuild,
                None,
                "a build from nothing gives other bytes, or no such page",
            );
        }
        if new > 0 {
            notes.add(
                Check::DiffersFromRebuild,
                None,
                format!("a build from nothing gives {} more", count(new as u64, "page")),
            );
        }
    }
    Ok(())
}
