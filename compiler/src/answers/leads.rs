//! Where does the wiki say to look?

use std::collections::BTreeMap;

use annals_archive::{Access, Archive, Result};
use annals_proto::MessageId;

use crate::reading::{PageHit, with_shelf};

pub const PAGES_SEARCHED: usize = 5;

/// Where to look, best first.
#[derive(Default)]
pub struct Leads {
    pub pages: Vec<PageHit>,
    /// What the wiki shows as superseded, and by what.
    pub replaced: BTreeMap<MessageId, MessageId>,
    pub messages: Vec<MessageId>,
}

impl Leads {
    /// From the wikis that `access` may read, as they were last compiled. The caller adds the messages.
    pub fn in_wikis(archive: &Archive, access: &Access, query: &str) -> Result<Self> {
        with_shelf(archive, access, None, |shelf| {
            let pages = shelf.search(query, PAGES_SEARCHED)?;
            let is_found =
                |wiki: &str, path: &str| pages.iter().any(|hit| hit.page.wiki == wiki && hit.page.path == path);
            let articles = shelf.articles(|wiki, path| path.starts_with("decisions/") || is_found(wiki, path))?;
            let replaced = articles.iter().flat_map(|article| article.replacements()).collect();
            Ok(Self { pages, replaced, messages: Vec::new() })
        })
    }
}
