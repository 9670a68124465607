//! Would a build from nothing give the pages that the last compile stored?

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{Archive, Reader, Result};

use super::{Check, Notes};
use crate::{
    VIEW_NAME, build,
    edition::PageRecord,
    library::Library,
    markdown::count,
    pages::differing,
    reading::{Published, Saved},
    schema::Scope,
    tables::{Editor, Table, Tables},
};

fn records(tables: &Tables) -> Result<BTreeMap<String, PageRecord>> {
    Ok(tables.by_path(Table::Pages)?.into_iter().collect())
}

fn build_aside(archive: &Archive, wiki: &Published, reader: &Reader) -> Result<BTreeMap<String, PageRecord>> {
    let mut map = archive.view_as_saved(VIEW_NAME, |library: &mut Library, _| library.scratch())?;
    let mut editor = Editor::of(&mut map, &wiki.schema.name);
    build::update(reader, &Scope::new(reader, wiki.schema.clone())?, &mut editor, 0)?;
    editor.flush()?;
    records(&editor.flushed)
}

/// Without `archive`, nothing is built.
pub(super) fn check(
    notes: &mut Notes,
    (wiki, saved): (&Published, &Saved),
    archive: Option<&Archive>,
    reader: &Reader,
) -> Result<()> {
    for (topic, &threads) in &saved.manifest.topics_without_page {
        let threads = count(threads.into(), "thread");
        notes.add(
            Check::TopicWithoutPage,
            None,
            format!("“{topic}” comes up in {threads}, and the limit on topics keeps it out"),
        );
    }
    let (since, behind) = (saved.bookmark.position, reader.bookmark().position - saved.bookmark.position);
    let Some(archive) = archive else {
        let mut messages = 0;
        reader.each_row_since(since, |_, row| {
            messages += u64::from(!row.is_memo());
            Ok(())
        })?;
        if messages > 0 {
            notes.add(
                Check::Stale,
                None,
                format!("it is behind the log by {} that came or changed", count(messages, "message")),
            );
        }
        return Ok(());
    };
    let Ok(fresh) = build_aside(archive, wiki, reader) else {
        notes.add(Check::RebuildFailed, None, "it could not be built again");
        return Ok(());
    };
    let stored = records(&saved.tables)?;
    let different = BTreeSet::from_iter(differing(&stored, &fresh, |record| record.content));
    if behind == 0 {
        different.iter().for_each(|path| {
            notes.add_about(path, Check::DiffersFromRebuild, None, "a build from nothing differs here")
        });
    } else if !different.is_empty() {
        let (events, pages) = (count(behind, "event"), count(different.len() as u64, "page"));
        notes.add(Check::Stale, None, format!("it is {events} behind the log, which would change {pages}"));
    }
    Ok(())
}
