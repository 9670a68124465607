//! Does a model's prose or a saved answer still have its evidence, and how is it written on a page?

use annals_archive::Result;

use super::{
    Context, Page,
    page::{prose_line, quotation},
};
use crate::{
    census::belongs_to,
    grounding::{Evidence, Statement},
    names::Names,
    notes::Excerpt,
    quote::Quote,
    short_hash,
};

/// `None` unless the wiki may show its message, and that says what is quoted.
pub(crate) fn excerpt_of(names: &Names, Evidence { id, quotation: words }: &Evidence) -> Result<Option<Excerpt>> {
    let Some(quote) = Quote::read(names, [id.0])?.pop() else { return Ok(None) };
    let row = names.reader.row(*id)?.unwrap_or_default();
    let mut home = None;
    for place in row.conversations() {
        home = home.or(belongs_to(place.0, *id, &row, names)?.then_some(place));
    }
    Ok(home.zip(quote.find(words)).map(|(home, range)| Excerpt {
        id: id.0,
        author: quote.author,
        sent_at: quote.sent_at,
        start: range.start as u32,
        end: range.end as u32,
        conversation: home.0,
        hash: short_hash(words),
        ..Excerpt::default()
    }))
}

/// Each piece of evidence as an excerpt. `None` if any is lost.
pub(super) fn check(names: &Names, prose: &Statement) -> Result<Option<Vec<Excerpt>>> {
    let checked = prose.evidence.iter().map(|it| excerpt_of(names, it)).collect::<Result<Option<Vec<_>>>>()?;
    Ok(checked.filter(|checked| !checked.is_empty()))
}

impl Context<'_> {
    pub(super) fn prose(&self, page: &mut Page, prose: &[Statement], names: &Names) -> Result<()> {
        let checked = prose.iter().map(|prose| check(names, prose)).collect::<Result<Vec<_>>>()?;
        page.section("Summary", |page| {
            for (prose, evidence) in prose.iter().zip(checked).filter_map(|(prose, evidence)| Some((prose, evidence?)))
            {
                let text = prose_line(&prose.text);
                if !text.is_empty() {
                    page.is_by_model = true;
                    page.line(&format!("- {text}"));
                }
                for (excerpt, Evidence { quotation: words, .. }) in evidence.iter().zip(&prose.evidence) {
                    let depth = usize::from(!text.is_empty());
                    if excerpt.end == 0 {
                        page.cited.insert(excerpt.id);
                        self.cite(page, depth, "", &quotation(words), excerpt, &[]);
                    } else {
                        self.claim(page, depth, "", excerpt, &[]);
                    }
                }
            }
        });
        Ok(())
    }

    /// The prose that was added to this page, if any.
    pub(super) fn summary(&self, page: &mut Page) -> Result<()> {
        // The rest of the page is what the model is shown next time, so the summary must not change it.
        let quoted = page.quoted.clone();
        self.prose_for(page).map_or(Ok(()), |(prose, names)| self.prose(page, prose, names))?;
        page.quoted = quoted;
        Ok(())
    }
}
