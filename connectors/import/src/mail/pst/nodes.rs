//! Which bytes make up this node of a PST?
//!
//! Microsoft's outlook-pst finds blocks, checks them and undoes their encoding. It has a separate set of types
//! for each of the two file formats, which this module puts behind one trait.

use std::{collections::BTreeMap, io::BufReader};

use outlook_pst::{
    AnsiPstFile, PstFile, UnicodePstFile,
    ndb::{
        block::{Block, DataTree, SubNodeTree},
        block_id::{AnsiBlockId, BlockId, UnicodeBlockId},
        header::Header,
        page::{AnsiBlockBTree, NodeBTreeEntry, UnicodeBlockBTree},
        root::Root,
    },
};

use crate::File;

#[derive(Clone, Copy)]
pub(super) struct Node<B> {
    pub data: B,
    /// The list of nodes that belong to this one: long values, recipients and attachments.
    pub children: Option<B>,
}

/// `None` always means damage.
pub(super) trait Nodes: Sized {
    type Block: Copy;

    fn of(file: &File) -> Option<Self>;
    fn node(&self, id: u32) -> Option<Node<Self::Block>>;
    fn blocks(&self, data: Self::Block) -> Option<Vec<Vec<u8>>>;
    fn children(&self, list: Self::Block) -> Option<BTreeMap<u32, Node<Self::Block>>>;
}

macro_rules! nodes_of {
    ($file:ty, $block:ty, $index:ty) => {
        impl Nodes for $file {
            type Block = $block;

            fn of(file: &File) -> Option<Self> {
                Self::read_from(Box::new(BufReader::new(file.open().ok()?))).ok()
            }

            fn node(&self, id: u32) -> Option<Node<$block>> {
                let node = self.read_node(id.into()).ok()?;
                Some(Node { data: node.data(), children: node.sub_node() })
            }

            fn blocks(&self, data: $block) -> Option<Vec<Vec<u8>>> {
                // A panic on one damaged item must not shut out the rest.
                let file = &mut *self.reader().lock().unwrap_or_else(|poisoned| poisoned.into_inner());
                let index = <$index>::read(file, *self.header().root().block_btree()).ok()?;
                let (encoding, mut pages, mut trees) = (self.header().crypt_method(), BTreeMap::new(), BTreeMap::new());
                let entry = index.find_entry(file, data.search_key(), &mut pages).ok()?;
                let tree = DataTree::<Self>::read(file, encoding, &entry).ok()?;
                let blocks = tree.blocks(file, encoding, &index, &mut pages, &mut trees).ok()?;
                Some(blocks.map(|block| block.data().to_vec()).collect())
            }

            fn children(&self, list: $block) -> Option<BTreeMap<u32, Node<$block>>> {
                let file = &mut *self.reader().lock().unwrap_or_else(|poisoned| poisoned.into_inner());
                let index = <$index>::read(file, *self.header().root().block_btree()).ok()?;
                let mut pages = BTreeMap::new();
                let entry = index.find_entry(file, list.search_key(), &mut pages).ok()?;
                let children = SubNodeTree::<Self>::read(file, &entry).ok()?.entries(file, &index, &mut pages).ok()?;
                Some(
                    children.map(|it| (it.node().into(), Node { data: it.block(), children: it.sub_node() })).collect(),
                )
            }
        }
    };
}

nodes_of!(UnicodePstFile, UnicodeBlockId, UnicodeBlockBTree);
nodes_of!(AnsiPstFile, AnsiBlockId, AnsiBlockBTree);
