//! What does each address do, and who may ask? The operations check again; this decides what the menu offers.

use annals_ops::{
    Result,
    Right::{self, Audit, Govern, Ingest, Operate, Read},
};

use super::{
    pages::{
        admin, bin, erasure, evidence, exports, holds, message, overview, plans, policy, review, search, trail, upload,
        views, wiki,
    },
    tasks,
    visit::{Reply, Visit},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Page,
    /// It may read every message, so its frame comes first and its body when that is ready.
    Slow,
    Form,
}

#[derive(Clone, Copy)]
pub struct Route {
    /// After `/console/`. Its first segment is its section.
    pub path: &'static str,
    pub kind: Kind,
    pub right: Option<Right>,
    pub title: &'static str,
    pub is_tab: bool,
    pub handler: fn(&Visit<'_>) -> Result<Reply>,
}

type Handler = fn(&Visit<'_>) -> Result<Reply>;

const fn page(path: &'static str, right: Right, title: &'static str, handler: Handler) -> Route {
    Route { path, kind: Kind::Page, right: Some(right), title, is_tab: false, handler }
}

const fn tab(path: &'static str, right: Right, title: &'static str, handler: Handler) -> Route {
    Route { is_tab: true, ..page(path, right, title, handler) }
}

const fn form(path: &'static str, right: Right, title: &'static str, handler: Handler) -> Route {
    Route { kind: Kind::Form, ..page(path, right, title, handler) }
}

const fn slow(route: Route) -> Route {
    Route { kind: Kind::Slow, ..route }
}

const fn for_all(route: Route) -> Route {
    Route { right: None, ..route }
}

/// By the first segments that belong to each.
pub const SECTIONS: [(&str, &[&str]); 6] = [
    ("Overview", &["", "overview", "upload"]),
    ("Search", &["search", "message"]),
    ("Wiki", &["wiki"]),
    ("Retention", &["retention"]),
    ("Audit", &["audit"]),
    ("Admin", &["admin"]),
];

pub const ALL: &[Route] = &[
    for_all(tab("", Read, "Overview", overview::show)),
    slow(page("overview/activity", Read, "Messages over time", overview::activity)),
    slow(page("overview/expiring", Govern, "About to expire", overview::expiring)),
    tab("upload", Ingest, "Import", upload::show),
    for_all(page("task", Read, "Work in hand", tasks::show)),
    for_all(form("sign-out", Read, "", overview::sign_out)),
    tab("search", Read, "Search", search::show),
    page("message", Read, "Message", message::show),
    page("message/attachment", Read, "", message::attachment),
    form("message/reveal", Govern, "", message::reveal),
    form("message/correct", Read, "", message::correct),
    form("message/forget", Govern, "", message::forget),
    tab("wiki", Read, "Wiki", wiki::show),
    page("wiki/search", Read, "Search the wiki", wiki::search),
    tab("wiki/review", Govern, "Review queue", review::queue),
    slow(tab("wiki/lint", Operate, "Lint", review::lint)),
    form("wiki/review", Govern, "", review::decide),
    form("wiki/compile", Operate, "", views::compile),
    slow(tab("retention/plan", Govern, "Plan", plans::show)),
    tab("retention/policy", Govern, "Policy", policy::show),
    tab("retention/bin", Govern, "Bin", bin::show),
    slow(tab("retention/holds", Govern, "Holds", holds::show)),
    slow(tab("retention/erasure", Govern, "Erasure", erasure::show)),
    tab("retention/exports", Govern, "Exports", exports::show),
    form("retention/plan/approve", Govern, "", plans::approve),
    form("retention/plan/apply", Govern, "", plans::apply),
    form("retention/policy", Govern, "Policy", policy::check),
    form("retention/policy/save", Govern, "", policy::save),
    form("retention/bin/restore", Govern, "", bin::restore),
    form("retention/bin/preview", Govern, "Purge for good", bin::preview_purge),
    form("retention/bin/purge", Govern, "", bin::purge),
    form("retention/holds/add", Govern, "", holds::add),
    form("retention/holds/release", Govern, "", holds::release),
    form("retention/erasure/preview", Govern, "Erase a person", erasure::preview),
    form("retention/erasure/erase", Govern, "Erasure done", erasure::erase),
    form("retention/exports/make", Govern, "", exports::make),
    tab("audit/trail", Audit, "Trail", trail::show),
    tab("audit/evidence", Audit, "Evidence", evidence::show),
    tab("audit/receipts", Audit, "Receipts", evidence::receipts),
    tab("audit/views", Audit, "Views", views::show),
    page("audit/receipts/print", Audit, "", evidence::receipt),
    page("audit/evidence/download", Audit, "", evidence::download),
    form("audit/evidence/verify", Audit, "", evidence::verify),
    form("audit/evidence/bundle", Audit, "", evidence::bundle),
    form("audit/views/replay", Operate, "", views::replay),
    tab("admin/sources", Govern, "Sources", admin::sources::show),
    slow(tab("admin/people", Govern, "People", admin::people::show)),
    tab("admin/tokens", Operate, "Tokens", admin::tokens::show),
    slow(page("admin/sources/coverage", Govern, "What is not captured", admin::sources::coverage)),
    slow(page("admin/sources/check", Operate, "Credentials and scopes", admin::sources::check)),
    form("admin/sources/add", Operate, "Source added", admin::sources::add),
    form("admin/people/link", Govern, "", admin::people::link),
    form("admin/tokens/create", Operate, "Token made", admin::tokens::create),
    form("admin/tokens/revoke", Operate, "", admin::tokens::revoke),
];

/// What follows `/console/`.
pub fn within(path: &str) -> &str {
    path.trim_start_matches("/console").trim_start_matches('/')
}

pub fn find(path: &str, is_post: bool) -> Option<&'static Route> {
    ALL.iter().find(|route| route.path == within(path) && (route.kind == Kind::Form) == is_post)
}
