//! How are a model's prose and a saved answer stored, and which of them does a wiki show?

use std::collections::BTreeMap;

use annals_archive::{Archive, Derivation, Derived, Inputs, Reader, Result};
use annals_proto::{DerivedId, DerivedKind, Position};
use serde::{Deserialize, Serialize};

use crate::{grounding::Statement, schema::Scope};

const VERSION: u32 = 1;

/// The body of a derived item, as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub struct Written {
    version: u32,
    pub wiki: String,
    pub place: Place,
    pub title: String,
    /// `None` if it only quotes.
    pub model: Option<String>,
    /// Of the model's name and all that it was sent, so that the same is not paid for twice.
    pub(crate) fingerprint: String,
    pub claims: Vec<Statement>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// Atop the page with this id.
    Summary(String),
    /// A page of its own, on these two subjects, linked with these pages.
    Comparison { subjects: [String; 2], pages: Vec<String> },
    /// A page of its own, whose title is the question.
    Answer,
}

impl Written {
    pub(crate) fn new(wiki: &str, place: Place, title: &str) -> Self {
        let (wiki, title) = (wiki.into(), title.into());
        Self { version: VERSION, wiki, place, title, model: None, fingerprint: String::new(), claims: Vec::new() }
    }

    /// `None` for any other kind of item, or another version.
    pub fn of(item: &Derived) -> Option<Self> {
        let is_ours = matches!(item.kind, DerivedKind::Prose | DerivedKind::Answer);
        serde_json::from_slice(&item.body).ok().filter(|written: &Self| is_ours && written.version == VERSION)
    }

    /// A later item with the same subject takes an earlier one's place.
    pub(crate) fn subject(&self) -> String {
        let plain = crate::schema::plain;
        let what = match &self.place {
            Place::Summary(page) => page.clone(),
            Place::Comparison { subjects: [one, other], .. } => {
                format!("comparisons/{}/{}", plain(one).min(plain(other)), plain(one).max(plain(other)))
            }
            Place::Answer => format!("answers/{:016x}", crate::short_hash(plain(&self.title))),
        };
        format!("{}/{what}", self.wiki)
    }

    /// `None` if an input has changed since `read_at`. With `review`, a model's claims wait for approval.
    pub(crate) fn store(
        &self,
        archive: &Archive,
        author: &str,
        (inputs, read_at): (Inputs, Position),
        review: bool,
    ) -> Result<Option<DerivedId>> {
        let derivation = Derivation {
            kind: if self.place == Place::Answer { DerivedKind::Answer } else { DerivedKind::Prose },
            author: author.into(),
            subject: self.subject(),
            body: serde_json::to_vec(self).expect("it is plain data"),
            needs_approval: review && self.model.is_some() && !self.claims.is_empty(),
            inputs,
            read_at,
        };
        archive.write(|writer| writer.derive(derivation))
    }

    /// For each subject, the newest published item whose inputs are all in scope and still say what they said.
    pub(crate) fn in_wiki(reader: &Reader, scope: &Scope) -> Result<Vec<Self>> {
        let (access, mut newest) = (scope.access(reader)?, BTreeMap::new());
        for kind in [DerivedKind::Prose, DerivedKind::Answer] {
            for item in reader.derived(kind, &access)?.into_iter().rev() {
                let Some(written) = Self::of(&item).filter(|it| it.wiki == scope.schema.name) else { continue };
                if !newest.contains_key(&item.subject) && is_usable(reader, scope, &item)? {
                    newest.insert(item.subject, written);
                }
            }
        }
        Ok(newest.into_values().filter(|written| !written.claims.is_empty()).collect())
    }
}

pub(crate) fn is_usable(reader: &Reader, scope: &Scope, item: &Derived) -> Result<bool> {
    for id in item.inputs.messages() {
        if !scope.admits(reader, id, &reader.row(id)?.unwrap_or_default())? {
            return Ok(false);
        }
    }
    reader.is_current(&item.inputs, item.id.0)
}
