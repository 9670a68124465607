//! Which added pages still have their evidence, and what do they say?

use annals_archive::Result;
use annals_proto::PersonId;

use super::{Context, Job, Page, Row, Sources, index::Section, job, prose};
use crate::{
    additions::{AddedKind, AddedPage, Additions},
    markdown::{inline, one_line},
    names::{Names, Paths},
    paths::{ANSWERS, COMPARISONS},
};

const TITLE_CHARS_MAX: usize = 150;

pub(super) struct Added<'a> {
    pub page: &'a AddedPage,
    pub title: String,
    pub path: String,
}

pub(super) fn check<'a>(names: &Names, additions: &'a Additions) -> Result<Vec<Added<'a>>> {
    let (mut added, mut comparisons, mut answers) = (Vec::new(), Paths::under(COMPARISONS), Paths::under(ANSWERS));
    for page in &additions.pages {
        let checked = page.prose.iter().map(|prose| prose::check(names, prose)).collect::<Result<Vec<_>>>()?;
        if checked.iter().any(Option::is_some) {
            let title = one_line(&page.title, TITLE_CHARS_MAX);
            let paths = if page.kind == AddedKind::Answer { &mut answers } else { &mut comparisons };
            added.push(Added { page, path: paths.take_without(&title, &names.erased), title });
        }
    }
    Ok(added)
}

pub(super) fn jobs<'a>(sources: &'a Sources) -> Vec<Job<'a>> {
    sources
        .added
        .iter()
        .map(|added| job(added.path.clone(), None, move |context| page(context, sources, added)))
        .collect()
}

fn page(context: &Context, sources: &Sources, added: &Added) -> Result<(Page, Row)> {
    let subjects = &sources.ledger.subjects;
    let (kind, section) = match added.page.kind {
        AddedKind::Comparison => ("comparison", Section::Comparisons),
        AddedKind::Answer => ("answer", Section::Answers),
    };
    let mut page = Page::new(added.path.clone(), kind, &added.title);
    let link = |id: &String| {
        let person =
            id.parse::<PersonId>().ok().filter(|person| subjects.authors.get(&person.0).is_some_and(|it| it.has_page));
        let topic = subjects.topics.iter().find(|topic| topic.path.strip_suffix(".md") == Some(id));
        person
            .map(|person| context.person_link(&page, person.0))
            .or(topic.map(|topic| page.link(&inline(&topic.title), &topic.path)))
    };
    page.series("About", added.page.about.iter().filter_map(link).collect());
    context.prose(&mut page, &added.page.prose, sources.names)?;
    let row = Row::new(section, &page, &added.title, String::new(), 0);
    Ok((page, row))
}
