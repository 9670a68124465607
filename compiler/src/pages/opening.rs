//! What is this subject, and where does it stand now? A page opens so once a model has read of it.

use annals_archive::Result;

use super::{Context, Page};
use crate::{
    notes::{Finding, Kind},
    survey::Dossier,
};

impl Context<'_> {
    /// `kinds` may say where it stands, besides a status. Gives whether the page now says what it is.
    pub(super) fn opening(&self, page: &mut Page, dossier: &Dossier, heading: &str, kinds: &[Kind]) -> Result<bool> {
        let latest = |kind: Kind| -> Result<Option<Finding>> {
            let mut findings = dossier.findings(kind).latest_first::<Finding>(usize::MAX)?.into_iter();
            Ok(findings.find(|finding| finding.prose.as_ref().is_some_and(|prose| self.still_holds(prose))))
        };
        let (description, status) = (latest(Kind::Description)?, latest(Kind::Status)?);
        let others = kinds.iter().map(|&kind| latest(kind)).collect::<Result<Vec<_>>>()?;
        let other = others.into_iter().flatten().max_by_key(|finding| finding.said.order());
        let other = other.filter(|it| status.as_ref().is_none_or(|status| status.said.sent_at < it.said.sent_at));

        page.section(heading, |page| description.iter().for_each(|finding| self.finding(page, finding)));
        page.section("Where things stand", |page| other.iter().chain(&status).for_each(|it| self.finding(page, it)));
        if page.is_by_model {
            page.block("## In the archive");
        }
        Ok(description.is_some())
    }
}
