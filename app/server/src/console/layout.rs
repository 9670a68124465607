//! What surrounds every page?

use annals_ops::Failure;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::{
    routes::{self, Route, SECTIONS},
    visit::Visit,
    words::{actor, advice},
};
use crate::problem::status_of;

fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Annals" }
                link rel="icon" href="/console/icon.svg";
                link rel="stylesheet" href="/console/style.css";
                script src="/console/script.js" defer {}
            }
            body { (body) }
        }
    }
}

fn brand() -> Markup {
    html! { a.brand href="/console" { img src="/console/icon.svg" alt="" width="24" height="24"; "Annals" } }
}

fn href(route: &Route) -> String {
    format!("/console/{}", route.path).trim_end_matches('/').into()
}

pub fn page(visit: &Visit<'_>, title: &str, body: Markup) -> Markup {
    let (here, notice) = (routes::within(visit.path), std::mem::take(&mut *visit.signed_in.notice.lock()));
    let is_in = |segments: &[&str], path: &str| segments.contains(&path.split('/').next().unwrap_or_default());
    let tabs_of = |segments: &[&str]| {
        let usable = routes::ALL.iter().filter(|route| route.is_tab && visit.may(route.right));
        Vec::from_iter(usable.filter(|route| is_in(segments, route.path)))
    };
    let tabs = SECTIONS.iter().find(|(_, segments)| is_in(segments, here)).map(|it| tabs_of(it.1)).unwrap_or_default();
    let current = tabs.iter().rfind(|tab| here.starts_with(tab.path)).map(|tab| tab.path);
    let who = visit.context.actor;
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header {
            (brand())
            nav aria-label="Sections" {
                @for (name, segments) in SECTIONS {
                    @if let Some(first) = tabs_of(segments).first() {
                        a href=(href(first)) aria-current=[is_in(segments, here).then_some("true")] { (name) }
                    }
                }
            }
            (visit.form("sign-out", "who", &[], html! {
                bdi { (actor(&who.name)) }
                span.badge { (who.role) }
                button.quiet { "Sign out" }
            }))
        }
        main #main {
            @if tabs.len() > 1 {
                nav.tabs aria-label="Pages of this section" {
                    @for tab in &tabs {
                        a href=(href(tab)) aria-current=[(current == Some(tab.path)).then_some("page")] { (tab.title) }
                    }
                }
            }
            h1 { bdi { (title) } }
            @if !notice.is_empty() { p.notice.good role="status" { (notice) } }
            (body)
        }
    };
    document(title, body)
}

/// `provider` is where signing in through one begins.
pub fn sign_in(provider: Option<&str>, failure: Option<&Failure>) -> Markup {
    let body = html! {
        main.alone {
            (brand())
            h1 { "Sign in" }
            @if let Some(failure) = failure { (problem(failure)) }
            @if let Some(url) = provider { p { a.button.primary href=(url) { "Sign in with your work account" } } }
            form.stack method="post" action="/console/sign-in" {
                label { "Your token" input type="password" name="token" required autofocus[provider.is_none()] autocomplete="current-password"; }
                button.primary[provider.is_none()] { "Sign in" }
            }
            p.muted {
                @if provider.is_some() { "A token is only for those who have no work account. " }
                @else { "An admin gives you a token in your name, so that the audit trail shows who acted. " }
                "On the server itself, "
                code { "annals console" } " prints a link for the owner."
            }
        }
    };
    document("Sign in", body)
}

pub fn problem(failure: &Failure) -> Markup {
    html! { div.notice.bad role="alert" { p.text { strong { (advice(&failure.message)) } } p { (advice(&failure.help)) } } }
}

pub fn refusal(failure: &Failure, visit: Option<&Visit<'_>>) -> Response {
    let status = status_of(failure);
    let title = match status.as_u16() {
        403 => "Not allowed",
        404 => "Not found",
        400 | 409 => "That was not done",
        _ => "Something went wrong",
    };
    let body = html! { (problem(failure)) p { a href="/console" data-back { "Go back" } } };
    let page = match visit {
        Some(visit) if visit.fields.text("part") == "only" => problem(failure),
        Some(visit) => page(visit, title, body),
        None => document(title, html! { main.alone { h1 { (title) } (problem(failure)) } }),
    };
    (status, Html(page.into_string())).into_response()
}
