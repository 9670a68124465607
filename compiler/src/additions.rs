//! What is added to the pages from outside the analysis, such as a model's prose?
//!
//! Nothing here is trusted. The pages open each piece of evidence again, and leave out prose that has lost any.

use std::collections::BTreeMap;

use annals_archive::{Reader, Result};

use crate::{
    grounding::Statement,
    schema::Scope,
    written::{Place, Written},
};

#[derive(Default)]
pub(crate) struct Additions {
    /// By the `id` in a page's frontmatter.
    pub prose: BTreeMap<String, Vec<Statement>>,
    pub pages: Vec<AddedPage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AddedKind {
    Comparison,
    Answer,
}

pub(crate) struct AddedPage {
    pub kind: AddedKind,
    pub title: String,
    /// The ids of topics' and people's pages, which it links to and which link to it.
    pub about: Vec<String>,
    pub prose: Vec<Statement>,
}

impl Additions {
    /// Hashes of the ids of the pages that get prose, or a link to an added page.
    pub fn pages_added_to(&self) -> Vec<u64> {
        self.prose.keys().chain(self.pages.iter().flat_map(|page| &page.about)).map(crate::short_hash).collect()
    }

    pub fn at(reader: &Reader, scope: &Scope) -> Result<Self> {
        let mut additions = Self::default();
        for Written { place, title, claims: prose, .. } in Written::in_wiki(reader, scope)? {
            let (kind, about) = match place {
                Place::Summary(page) => {
                    additions.prose.insert(page, prose);
                    continue;
                }
                Place::Comparison { pages, .. } => (AddedKind::Comparison, pages),
                Place::Answer => (AddedKind::Answer, Vec::new()),
            };
            additions.pages.push(AddedPage { kind, title, about, prose });
        }
        Ok(additions)
    }
}
