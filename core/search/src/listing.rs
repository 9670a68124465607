//! Which documents of a segment are in this conversation, or are this person's mail?
//!
//! A column answers the opposite question. It is turned round in memory when first wanted, so that a reader's scope
//! costs in proportion to what they can read, and a change of membership costs the index nothing.

use std::sync::OnceLock;

use foldhash::HashMap;
use tantivy::{DocId, columnar::Column};

pub(crate) struct Listing {
    column: Column<u64>,
    documents: OnceLock<HashMap<u64, Vec<DocId>>>,
}

impl Listing {
    pub fn new(column: Column<u64>) -> Self {
        Self { column, documents: OnceLock::new() }
    }

    pub fn of(&self, document: DocId) -> impl Iterator<Item = u64> + '_ {
        self.column.values_for_doc(document)
    }

    /// Deleted ones too.
    pub fn documents(&self, id: u64) -> impl Iterator<Item = DocId> + '_ {
        let all = self.documents.get_or_init(|| {
            let mut all = HashMap::<_, Vec<_>>::default();
            for document in 0..self.column.num_docs() {
                self.of(document).for_each(|id| all.entry(id).or_default().push(document));
            }
            all
        });
        all.get(&id).into_iter().flatten().copied()
    }
}
