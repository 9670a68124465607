//! Where does the wiki fail a question whose evidence is known?
//!
//! Each stage counts only if the one before it passed, so the first failure says what to mend. Transcripts do not
//! count as pages, since they hold nearly everything.

use std::collections::BTreeSet;

use annals_archive::{Access, Archive, Reader, Result};
use annals_proto::MessageId;
use annals_select::words::Words;
use serde::{Deserialize, Serialize};

use crate::{
    answers::PAGES_SEARCHED,
    claims::{Claim, essence},
    corrections::Corrections,
    reading::{Article, PageName, Shelf, with_shelf},
};

pub struct Question {
    pub text: String,
    /// All of these are needed to answer it.
    pub evidence: BTreeSet<MessageId>,
    /// Words that the pages' quotations of the evidence must hold.
    pub answer: Option<String>,
    /// These gave an answer that is no longer true.
    pub outdated: BTreeSet<MessageId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Some page cites some of the evidence.
    Compiled,
    /// A search for the question finds such a page.
    Found,
    /// The pages found cite all the evidence, and quote the answer.
    Sufficient,
    /// The evidence still stands, and those pages give nothing outdated as if it did.
    Current,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Verdict {
    /// `None` if it passed every stage.
    pub failed: Option<Stage>,
    /// The messages at fault.
    pub messages: Vec<MessageId>,
    /// Those found that cite the evidence, or failing that, the first few that cite it.
    pub pages: Vec<PageName>,
}

struct Judge<'a> {
    shelf: &'a Shelf,
    reader: Reader,
    articles: Vec<Article>,
    corrections: Corrections,
}

/// A verdict for each question, on the wikis that `access` may read as they were last compiled.
pub fn evaluate(
    archive: &Archive,
    access: &Access,
    wiki: Option<&str>,
    questions: &[Question],
) -> Result<Vec<Verdict>> {
    let reader = archive.reader()?;
    let corrections = Corrections::within(&reader, access)?;
    with_shelf(archive, access, wiki, |shelf| {
        let judge = Judge { shelf, reader, articles: shelf.articles(|_, _| true)?, corrections };
        questions.iter().map(|question| judge.verdict(question)).collect()
    })
}

fn cites(claim: &Claim, ids: &BTreeSet<MessageId>) -> bool {
    claim.id.is_some_and(|id| ids.contains(&id))
}

impl Judge<'_> {
    fn verdict(&self, question: &Question) -> Result<Verdict> {
        let Question { text, evidence, answer, outdated } = question;
        let verdict = |failed, messages: &BTreeSet<MessageId>, pages: &[&Article]| Verdict {
            failed,
            messages: messages.iter().copied().collect(),
            pages: pages.iter().take(PAGES_SEARCHED).map(|page| page.name.clone()).collect(),
        };
        let has_evidence = |page: &&Article| page.claims.iter().any(|claim| cites(claim, evidence));
        let citing: Vec<_> = self.articles.iter().filter(has_evidence).collect();
        let hits = self.shelf.search(text, PAGES_SEARCHED)?;
        let seen: Vec<_> = hits.iter().filter_map(|hit| self.articles.iter().find(|it| it.name == hit.page)).collect();
        let found: Vec<_> = seen.iter().copied().filter(has_evidence).collect();
        if found.is_empty() {
            return Ok(verdict(
                Some(if citing.is_empty() { Stage::Compiled } else { Stage::Found }),
                evidence,
                &citing,
            ));
        }
        let claims: Vec<_> = found.iter().flat_map(|page| &page.claims).filter(|it| cites(it, evidence)).collect();
        let missing = evidence - &claims.iter().filter_map(|claim| claim.id).collect();
        let quoted: BTreeSet<_> = claims.iter().flat_map(|it| &it.quotation).flat_map(|it| Words::of(it)).collect();
        if !missing.is_empty() || answer.iter().flat_map(|it| Words::of(it)).any(|word| !quoted.contains(&word)) {
            return Ok(verdict(Some(Stage::Sufficient), if missing.is_empty() { evidence } else { &missing }, &found));
        }
        let mut stale = BTreeSet::new();
        for claim in claims {
            stale.extend(if self.stands(claim)? { None } else { claim.id });
        }
        for page in &seen {
            let superseded: BTreeSet<_> = page.replacements().map(|(old, _)| old).collect();
            let given = page.claims.iter().filter_map(|claim| claim.id).filter(|id| outdated.contains(id));
            stale.extend(given.filter(|&id| !superseded.contains(&id) && self.corrections.of(id).is_none()));
        }
        Ok(verdict((!stale.is_empty()).then_some(Stage::Current), &stale, &found))
    }

    /// Its message still says what the page quotes, and has been neither superseded nor corrected.
    fn stands(&self, claim: &Claim) -> Result<bool> {
        let message = claim.id.map(|id| self.reader.message(id, &Access::LIVE)).transpose()?.flatten();
        let Some(message) = message.filter(|it| claim.label != "Superseded" && self.corrections.of(it.id).is_none())
        else {
            return Ok(false);
        };
        let says = essence(&message.current().map(|it| format!("{} {}", it.subject, it.text)).unwrap_or_default());
        Ok(claim.quotation.iter().all(|piece| says.contains(&essence(piece))))
    }
}
