//! How does an answer become a page?

use annals_archive::{Access, Archive, Error, Result};
use annals_proto::DerivedId;

use super::Answered;
use crate::{
    grounding::{Evidence, Statement},
    markdown::one_line,
    written::{Place, Written},
};

impl Answered {
    /// It must have been found, from nothing outside the wiki's scope. `None` if an input has changed since.
    pub fn save(&self, archive: &Archive, wiki: &str, author: &str, review: bool) -> Result<Option<DerivedId>> {
        let mut written = Written::new(wiki, Place::Answer, &one_line(&self.asked, usize::MAX));
        (written.model, written.claims) = (self.answer.model.clone(), self.answer.claims.clone());
        let reader = archive.reader()?;
        for passage in self.answer.passages.iter().filter(|_| self.answer.claims.is_empty()) {
            let mut evidence = Vec::new();
            for source in &passage.messages {
                let Some(message) = reader.message(source.id, &Access::LIVE)? else { return Ok(None) };
                // A mail's own words may be broken up by what it quotes, and a page quotes one stretch.
                let stretches = source.text.split("\n\n").chain([&source.text[..]]);
                let longest = stretches.filter(|stretch| message.text().contains(stretch)).max_by_key(|it| it.len());
                evidence.extend(longest.map(|quotation| Evidence { id: source.id, quotation: quotation.into() }));
            }
            written.claims.push(Statement { text: String::new(), evidence });
        }
        let sources = self.answer.passages.iter().flat_map(|passage| &passage.messages);
        let unquotable: Vec<_> =
            sources.filter(|source| source.file.is_some() || source.quoted).map(|source| source.id).collect();
        written
            .claims
            .retain(|claim| !claim.evidence.is_empty() && claim.evidence.iter().all(|it| !unquotable.contains(&it.id)));
        if written.claims.is_empty() {
            return Err(Error::invalid(
                "the answer is in an attachment or in forwarded words, which a page cannot quote",
                "ask without --save",
            ));
        }
        written.store(archive, author, (self.inputs.clone(), self.read_at), review)
    }
}
