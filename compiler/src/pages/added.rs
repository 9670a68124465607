//! Which added pages still have their evidence, and what do they say?

use annals_archive::Result;
use annals_proto::PersonId;

use super::{Context, Job, Page, Row, index::Section, job};
use crate::{
    additions::{AddedKind, AddedPage},
    folder::{ANSWERS, COMPARISONS},
    markdown::{inline, one_line},
    names::Paths,
};

const TITLE_CHARS_MAX: usize = 150;

pub(super) struct Added<'a> {
    page: &'a AddedPage,
    title: String,
    path: String,
}

pub(super) fn check<'a>(context: &Context<'a>) -> Result<Vec<Added<'a>>> {
    let (mut added, mut comparisons, mut answers) = (Vec::new(), Paths::under(COMPARISONS), Paths::under(ANSWERS));
    for page in &context.additions.pages {
        let checked = page.prose.iter().map(|prose| context.check(prose)).collect::<Result<Vec<_>>>()?;
        if checked.iter().any(Option::is_some) {
            let title = one_line(&page.title, TITLE_CHARS_MAX);
            let paths = if page.kind == AddedKind::Answer { &mut answers } else { &mut comparisons };
            added.push(Added { page, path: paths.take(&title), title });
        }
    }
    Ok(added)
}

/// To the added pages that are about this one.
pub(super) fn links_to(context: &Context, page: &Page) -> Vec<String> {
    let about_it = context.added.iter().filter(|added| added.page.about.contains(&page.id));
    about_it.map(|added| page.link(&inline(&added.title), &added.path)).collect()
}

pub(super) fn jobs<'a>(context: &'a Context) -> Vec<Job<'a>> {
    context.added.iter().map(|added| job(move || page(context, added))).collect()
}

fn page(context: &Context, added: &Added) -> Result<(Page, Row)> {
    let (kind, section) = match added.page.kind {
        AddedKind::Comparison => ("comparison", Section::Comparisons),
        AddedKind::Answer => ("answer", Section::Answers),
    };
    let mut page = Page::new(added.path.clone(), kind, &added.title);
    let link = |id: &String| {
        let person = id.parse::<PersonId>().ok().filter(|person| context.survey.people.contains_key(&person.0));
        let topic = context.survey.topics.iter().find(|topic| topic.path.strip_suffix(".md") == Some(id));
        person
            .map(|person| context.person_link(&page, person.0))
            .or(topic.map(|topic| page.link(&inline(&topic.title), &topic.path)))
    };
    page.series("About", added.page.about.iter().filter_map(link).collect());
    context.prose(&mut page, &added.page.prose)?;
    let row = Row::new(section, &page, &added.title, String::new(), 0);
    Ok((page, row))
}
