//! What is a page called, where does it link, what does it cite, and which words does it use?

use annals_proto::MessageId;
use prost::{Message, bytes::Bytes};

use super::stems::Stems;
use crate::reading::Outline;
use crate::{
    claims,
    reading::{PageText, is_article, is_transcript},
    short_hash, varints,
};

/// Its only text is the page's names and tags.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Card {
    /// Hashes of the anchors of its headings, in order.
    #[prost(fixed32, repeated, tag = 1)]
    anchors: Vec<u32>,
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
    /// Hashes of paths, in order.
    #[prost(bytes = "bytes", tag = 8)]
    links: Bytes,
    /// Ids in order, each as its step from the last.
    #[prost(bytes = "bytes", tag = 9)]
    marked: Bytes,
    /// Only an article has any.
    #[prost(message, required, tag = 10)]
    pub stems: Stems,
    /// What an article lists as its sources, packed as `marked` is.
    #[prost(bytes = "bytes", tag = 11)]
    sources: Bytes,
}

fn in_order<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable();
    items.dedup();
    items
}

fn pack_ids(ids: impl Iterator<Item = MessageId>) -> Bytes {
    let (mut packed, mut last) = (Vec::new(), 0);
    for MessageId(id) in in_order(ids) {
        varints::push(&mut packed, id - last);
        last = id;
    }
    packed.into()
}

fn unpack_ids(packed: &[u8]) -> impl Iterator<Item = MessageId> + '_ {
    varints::numbers(packed).scan(0, |id, step| {
        *id += step;
        Some(MessageId(*id))
    })
}

impl Card {
    pub fn of(page: &PageText) -> Self {
        let Outline { links, anchors } =
            if is_transcript(&page.path) { page.outline_of_transcript() } else { page.outline() };
        let links = in_order(links.into_iter().filter_map(|link| link.target).map(|to| short_hash(to).to_be_bytes()));
        let sources = if is_article(&page.path) { page.list("sources") } else { Vec::new() };
        Self {
            anchors: in_order(anchors.iter().map(|anchor| short_hash(anchor) as u32)),
            bytes: page.text.len() as u64,
            kind: page.field("type"),
            title: page.field("title"),
            id: page.field("id"),
            aliases: page.list("aliases"),
            tags: page.list("tags"),
            links: links.into_flattened().into(),
            marked: pack_ids(claims::marked(page.body())),
            stems: if is_article(&page.path) { Stems::of(page.body()) } else { Stems::default() },
            sources: pack_ids(sources.iter().filter_map(|id| id.parse().ok())),
        }
    }

    /// To the page at this hash of a path.
    pub fn links_to(&self, path: u64) -> bool {
        self.links.as_chunks().0.binary_search(&path.to_be_bytes()).is_ok()
    }

    pub fn links(&self) -> impl Iterator<Item = u64> + '_ {
        self.links.as_chunks().0.iter().map(|&path| u64::from_be_bytes(path))
    }

    pub fn has_anchor(&self, anchor: &str) -> bool {
        self.anchors.binary_search(&(short_hash(anchor) as u32)).is_ok()
    }

    /// In order: the messages that it cites, and any whose id someone whom it quotes typed as a citation is written.
    pub fn marked(&self) -> impl Iterator<Item = MessageId> + '_ {
        unpack_ids(&self.marked)
    }

    pub fn sources(&self) -> impl Iterator<Item = MessageId> + '_ {
        unpack_ids(&self.sources)
    }
}
