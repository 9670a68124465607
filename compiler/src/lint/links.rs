//! Does every link lead somewhere, and can every page be reached? The pages' cards say, without their being read.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::{Check, Notes};
use crate::{
    catalogue::Card,
    paths::INDEX,
    reading::{PageText, is_article, is_directory},
    short_hash,
};

pub(super) struct Graph<'a> {
    cards: &'a BTreeMap<String, Card>,
    /// By a hash of the path.
    pages: HashMap<u64, (&'a str, &'a Card)>,
}

impl<'a> Graph<'a> {
    pub fn of(cards: &'a BTreeMap<String, Card>) -> Self {
        Self { cards, pages: cards.iter().map(|(path, card)| (short_hash(path), (&path[..], card))).collect() }
    }

    /// To a page that is not there.
    pub fn has_broken_link(&self, card: &Card) -> bool {
        card.links().any(|target| !self.pages.contains_key(&target))
    }

    /// Each target and anchor once, at the line that first links to it.
    pub fn check_links(&self, notes: &mut Notes, page: &PageText) {
        let mut seen = BTreeSet::new();
        for link in page.outline().links {
            let problem = match link.target.as_ref().map(|target| self.cards.get(target)) {
                None => "a link or an image leads out of the wiki",
                Some(None) => "a link leads to no page",
                Some(Some(other)) if !link.anchor.is_empty() && !other.has_anchor(&link.anchor) => {
                    "a link leads to no heading"
                }
                Some(Some(_)) => continue,
            };
            if seen.insert((link.target, link.anchor)) {
                notes.add(Check::BrokenLink, Some(1 + page.text[..link.offset].matches('\n').count()), problem);
            }
        }
    }

    pub fn check_reach(&self, notes: &mut Notes) {
        let (reached, listed) = (self.reach(|_| true), self.reach(is_directory));
        for path in self.cards.keys() {
            if !reached.contains(&path[..]) {
                notes.add_about(path, Check::OrphanPage, None, "no chain of links leads here from the index");
            } else if is_article(path) && !listed.contains(&path[..]) {
                notes.add_about(path, Check::MissingFromIndex, None, "neither the index nor a directory lists it");
            }
        }
    }

    /// All that links lead to from the index, going on only from the pages that `passes` lets through.
    fn reach(&self, passes: impl Fn(&str) -> bool) -> HashSet<&'a str> {
        let (mut reached, mut unread) = (HashSet::from_iter([INDEX]), Vec::from_iter(self.cards.get(INDEX)));
        while let Some(card) = unread.pop() {
            let targets = card.links().filter_map(|target| self.pages.get(&target));
            unread.extend(targets.filter(|(path, _)| reached.insert(*path) && passes(path)).map(|(_, card)| *card));
        }
        reached
    }
}
