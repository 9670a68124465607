use annals_compiler::reading::{PageName, WikiSummary};
use annals_ops::operations::pages::{ListWikis, ReadPage, SearchPages};

use super::prelude::*;
use crate::console::markdown;

const LINKS_SHOWN_MAX: usize = 30;

fn search_box(visit: &Visit<'_>) -> Markup {
    html! { form.row action="/console/wiki/search" role="search" {
        input.grow type="search" name="q" value=(visit.fields.text("q")) aria-label="Search the wiki" placeholder="Search the wiki";
        button { "Find" }
    } }
}

fn links(title: &str, pages: &[PageName]) -> Markup {
    html! { @if !pages.is_empty() { (card(title, html! { ul {
        @for page in pages.iter().take(LINKS_SHOWN_MAX) { li { (page_link(&page.wiki, &page.path, &page.title)) } }
        @if pages.len() > LINKS_SHOWN_MAX { li.muted { "and " (pages.len() - LINKS_SHOWN_MAX) " more" } }
    } })) } }
}

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let wikis: Vec<_> = visit.call(ListWikis {})?.into_iter().filter(|wiki| wiki.compiled).collect();
    let compile = html! { @if visit.may(Right::Operate) { (visit.form("wiki/compile", "", &[], html! { button { "Compile now" } })) } };
    let Some(first) = wikis.iter().find(|wiki| wiki.name == "main").or(wikis.first()) else {
        let why = html! { "A wiki appears once it has been compiled, to those who may read all that it is made from." };
        return Ok(Reply::Page(html! { (empty("There is no wiki for you yet.", why)) (compile) }));
    };
    let wiki = visit.fields.given("wiki").unwrap_or_else(|| first.name.clone());
    let page = visit.fields.given("page").unwrap_or_else(|| "index.md".into());
    let read = visit.call(ReadPage { wiki: Some(wiki.clone()), page })?;
    let title_of = |it: &WikiSummary| if it.title.is_empty() { it.name.clone() } else { it.title.clone() };
    let body = html! { div.beside {
        article.prose {
            @if read.author_kind == "model" { p.notice { "A model wrote this page's summary. Its quotations were checked." } }
            (markdown::render(&wiki, &read.page.path, &read.text))
        }
        aside aria-label="Around this page" {
            (search_box(visit))
            (links("Related", &read.related))
            (links("Linked from", &read.backlinks))
            (card("Wikis", html! {
                ul { @for it in &wikis { li { (page_link(&it.name, "index.md", &title_of(it))) " " span.muted { (counted(it.pages, "page")) } } } }
                p.muted { "Is something wrong? Open the message that it cites, and propose a correction." }
                (compile)
            }))
        }
    } };
    Ok(Reply::Titled(read.page.title, body))
}

pub fn search(visit: &Visit<'_>) -> Result<Reply> {
    let hits = visit.call(SearchPages { query: visit.fields.text("q").into(), wiki: None, limit: 20 })?;
    let to_messages = address("search", &[("q", visit.fields.text("q"))]);
    Ok(Reply::Page(html! {
        (search_box(visit))
        @if hits.is_empty() { (empty("No page matches.", html! { a href=(to_messages) { "Search the messages" } " instead." })) }
        @for hit in &hits { article.card.result {
            p.byline { strong { (page_link(&hit.page.wiki, &hit.page.path, &hit.page.title)) } span.badge { (hit.page.kind) } span { (hit.page.wiki) } }
            @for passage in &hit.passages { p dir="auto" { (passage) } }
        } }
    }))
}
