//! Is this page in the form that every page has?

use std::collections::BTreeSet;

use annals_proto::MessageId;

use super::{Check, Notes};
use crate::{
    claims::Claim,
    markdown::number,
    paths::LOG,
    reading::{PageText, Published, is_article},
};

const ARTICLE_LINES_MAX: usize = 200;
const LOG_ENTRIES_MAX: usize = 500;

pub(super) fn check(notes: &mut Notes, wiki: &Published, page: &PageText, claims: &[Claim]) {
    let required =
        if is_article(&page.path) { &["type", "title", "author_kind", "sources"][..] } else { &["type", "title"] };
    for key in required.iter().filter(|key| page.field(key).is_empty()) {
        notes.add(Check::MissingField, Some(1), format!("its frontmatter has no `{key}`"));
    }
    if page.list("tags").iter().any(|tag| !wiki.schema.tags.contains_key(tag)) {
        notes.add(Check::InvalidTag, Some(1), "it has a tag that the schema does not define");
    }
    check_sources(notes, page, claims);
    for claim in claims.iter().filter(|claim| claim.label == "Disputed") {
        let id = claim.id.map_or("a statement".into(), |id| id.to_string());
        notes.add(Check::Contradiction, Some(claim.line), format!("{id} is disputed, and nothing has settled it"));
    }
    let lines = page.body().lines().filter(|line| !line.trim().is_empty());
    if page.path == LOG {
        let entries = lines.filter(|line| line.starts_with("## ")).count();
        if entries > LOG_ENTRIES_MAX {
            notes.add(Check::LogTooLong, None, format!("it has {} entries, and 500 is plenty", number(entries as u64)));
        }
    } else if let Some(lines) = Some(lines.count()).filter(|&lines| is_article(&page.path) && lines > ARTICLE_LINES_MAX)
    {
        notes.add(Check::PageTooLong, None, format!("it has {} lines, and 200 is plenty", number(lines as u64)));
    }
}

/// `sources` has all that the page quotes and nothing that it does not cite, except where it names a conversation instead.
fn check_sources(notes: &mut Notes, page: &PageText, claims: &[Claim]) {
    let listed: Result<BTreeSet<MessageId>, _> = page.list("sources").iter().map(|id| id.parse()).collect();
    let Some(listed) = listed.ok().filter(|_| page.written("sources").is_some()) else { return };
    let cited: BTreeSet<_> = claims.iter().flat_map(Claim::ids).collect();
    if let Some(id) = claims.iter().filter_map(|claim| claim.id).find(|id| !listed.contains(id)) {
        notes.add(Check::InconsistentSources, Some(1), format!("it quotes {id}, which is not among its `sources`"));
    } else if let Some(id) = listed.difference(&cited).next() {
        notes.add(Check::InconsistentSources, Some(1), format!("{id} is among its `sources`, and nothing cites it"));
    }
}
