//! What is a page called, where does it link, what does it cite, and which words does it use?

use annals_proto::MessageId;
use prost::{Message, bytes::Bytes};

use super::stems::Stems;
use crate::{
    claims,
    reading::{PageText, is_article, is_transcript},
    short_hash, varints,
};

/// Its only text is the page's names and tags.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Card {
    /// The hash of the page.
    #[prost(fixed64, tag = 1)]
    pub content: u64,
    #[prost(uint64, tag = 2)]
    pub bytes: u64,
    #[prost(string, tag = 3)]
    pub kind: String,
    #[prost(string, tag = 4)]
    pub title: String,
    #[prost(string, tag = 5)]
    pub id: String,
    #[prost(string, repeated, tag = 6)]
    pub aliases: Vec<String>,
    #[prost(string, repeated, tag = 7)]
    pub tags: Vec<String>,
    /// Hashes of paths, in order. A transcript's are left out.
    #[prost(bytes = "bytes", tag = 8)]
    links: Bytes,
    /// Ids in order, each as its step from the last.
    #[prost(bytes = "bytes", tag = 9)]
    marked: Bytes,
    /// Only an article has any.
    #[prost(message, required, tag = 10)]
    pub stems: Stems,
}

fn in_order<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable();
    items.dedup();
    items
}

impl Card {
    pub fn of(page: &PageText) -> Self {
        let links = if is_transcript(&page.path) { Vec::new() } else { page.outline().links };
        let links = in_order(links.into_iter().filter_map(|link| link.target).map(|to| short_hash(to).to_be_bytes()));
        let (mut marked, mut last) = (Vec::new(), 0);
        for MessageId(id) in in_order(claims::marked(page.body())) {
            varints::push(&mut marked, id - last);
            last = id;
        }
        Self {
            content: short_hash(&page.text),
            bytes: page.text.len() as u64,
            kind: page.field("type"),
            title: page.field("title"),
            id: page.field("id"),
            aliases: page.list("aliases"),
            tags: page.list("tags"),
            links: links.into_flattened().into(),
            marked: marked.into(),
            stems: if is_article(&page.path) { Stems::of(page.body()) } else { Stems::default() },
        }
    }

    /// To the page at this hash of a path.
    pub fn links_to(&self, path: u64) -> bool {
        self.links.as_chunks().0.binary_search(&path.to_be_bytes()).is_ok()
    }

    /// In order: the messages that it cites, and any whose id someone whom it quotes typed as a citation is written.
    pub fn marked(&self) -> impl Iterator<Item = MessageId> + '_ {
        varints::numbers(&self.marked).scan(0, |id, step| {
            *id += step;
            Some(MessageId(*id))
        })
    }
}
