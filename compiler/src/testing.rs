//! Stores a page as a fault of the compiler's might, so that lint can be shown to find it.

use annals_archive::{Archive, Result};

use crate::{
    VIEW_NAME, catalogue::Card, edition::PageRecord, library::Library, reading::PageText, schema::MAIN, short_hash,
    tables::Table,
};

/// In the main wiki. `None` removes the page.
pub fn forge(archive: &Archive, path: &str, text: Option<&str>) -> Result<()> {
    archive.view_as_saved(VIEW_NAME, |library: &mut Library, _| {
        library.edit(MAIN, |editor| {
            let Some(text) = text else {
                Table::OF_A_PAGE.into_iter().for_each(|table| editor.remove(table, path));
                return Ok(());
            };
            let record = editor.flushed.get(Table::Pages, path)?.unwrap_or_default();
            let record = PageRecord { content: short_hash(text), bytes: text.len() as u64, is_linted: false, ..record };
            editor.put(Table::Pages, path, &record)?;
            editor.put(Table::Cards, path, &Card::of(&PageText { path: path.into(), text: text.into() }))?;
            editor.remove(Table::Quotations, path);
            editor.put_text(path, text)
        })
    })
}
