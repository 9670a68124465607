//! What is added to the pages from outside the analysis, such as a model's prose?
//!
//! Nothing here is trusted. The pages open each piece of evidence again, and leave out prose that has lost any.

use std::collections::BTreeMap;

use annals_archive::{Reader, Result};
use annals_proto::MessageId;

use crate::{
    grounding::Statement,
    schema::Scope,
    written::{Place, Written},
};

#[derive(Default)]
pub struct Additions {
    /// By the `id` in a page's frontmatter.
    pub prose: BTreeMap<String, Vec<Prose>>,
    pub pages: Vec<AddedPage>,
}

pub struct Prose {
    /// Plain text. If it is empty, only the evidence is listed.
    pub text: String,
    /// Each message, and words that occur in it.
    pub evidence: Vec<(MessageId, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddedKind {
    Comparison,
    Answer,
}

pub struct AddedPage {
    pub kind: AddedKind,
    pub title: String,
    /// The ids of topics' and people's pages, which it links to and which link to it.
    pub about: Vec<String>,
    pub prose: Vec<Prose>,
}

impl Additions {
    pub(crate) fn at(reader: &Reader, scope: &Scope) -> Result<Self> {
        let mut additions = Self::default();
        for Written { place, title, claims, .. } in Written::in_wiki(reader, scope)? {
            let prose = claims.into_iter().map(Prose::from).collect();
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

impl From<Statement> for Prose {
    fn from(Statement { text, evidence }: Statement) -> Self {
        Self { text, evidence: evidence.into_iter().map(|evidence| (evidence.id, evidence.quotation)).collect() }
    }
}
