//! Does every link lead somewhere, and can every page be reached?

use std::collections::{BTreeMap, BTreeSet};

use super::{Check, Notes};
use crate::{
    folder::INDEX,
    reading::{Outline, PageText, is_article, is_directory},
};

pub(super) struct Node {
    anchors: BTreeSet<String>,
    /// Each target and anchor once, with the line that first links to it. `None` is outside the wiki.
    links: BTreeMap<(Option<String>, String), usize>,
}

impl Node {
    pub fn of(page: &PageText) -> Self {
        let Outline { links: all, anchors } = page.outline();
        let (mut links, mut line, mut counted) = (BTreeMap::new(), 1, 0);
        for link in all {
            let passed = page.text.get(counted..link.offset).unwrap_or_default();
            (line, counted) = (line + passed.matches('\n').count(), counted.max(link.offset));
            links.entry((link.target, link.anchor)).or_insert(line);
        }
        Self { anchors, links }
    }
}

/// All that links lead to from the index, going on only from the pages that `passes` lets through.
fn reach<'a>(nodes: &'a BTreeMap<&str, Node>, passes: impl Fn(&str) -> bool) -> BTreeSet<&'a str> {
    let (mut reached, mut unread) = (BTreeSet::from([INDEX]), vec![INDEX]);
    while let Some(path) = unread.pop() {
        let targets =
            nodes.get(path).into_iter().flat_map(|node| node.links.keys()).filter_map(|link| link.0.as_deref());
        unread.extend(targets.filter(|target| reached.insert(target) && passes(target)));
    }
    reached
}

pub(super) fn check(notes: &mut Notes, nodes: &BTreeMap<&str, Node>) {
    let (reached, listed) = (reach(nodes, |_| true), reach(nodes, is_directory));
    for (&path, node) in nodes {
        for ((target, anchor), &line) in &node.links {
            let problem = match target.as_deref().map(|target| nodes.get(target)) {
                None => "a link or an image leads out of the wiki",
                Some(None) => "a link leads to no page",
                Some(Some(other)) if !anchor.is_empty() && !other.anchors.contains(anchor) => {
                    "a link leads to no heading"
                }
                Some(Some(_)) => continue,
            };
            notes.add_about(path, Check::BrokenLink, Some(line), problem);
        }
        if !reached.contains(path) {
            notes.add_about(path, Check::OrphanPage, None, "no chain of links leads here from the index");
        } else if is_article(path) && !listed.contains(path) {
            notes.add_about(path, Check::MissingFromIndex, None, "neither the index nor a directory lists it");
        }
    }
}
