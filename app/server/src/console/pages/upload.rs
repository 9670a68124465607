use std::{io::Write, path::Path, sync::Arc};

use annals_archive::SealedWriter;
use annals_import::{Options, Rejection};
use annals_node::{
    Session,
    importing::{Import, Imported, Input, Watcher},
};
use annals_ops::{Actor, Failure, scratch::failed};
use axum::{
    body::Body,
    extract::Request,
    response::{IntoResponse, Response},
};
use http_body_util::BodyExt;

use super::prelude::*;
use crate::console::{Console, files, layout::problem, sessions::SignedIn, tasks::Outcome, visit::Fields};

const UPLOAD_BYTES_MAX: u64 = 8 << 30;
const REJECTIONS_SHOWN_MAX: usize = 50;

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let form = html! {
        label { "An export from Slack, Teams, WhatsApp, Telegram or Google Chat; mail; a document; or JSON Lines"
            input type="file" name="file" required;
        }
        div.grid {
            (select("Where the export does not say, who may see it?", "visibility", "", &[("", "Only its members"), ("open", "Everyone, and the wiki")]))
            label { "Time zone, if its times state none" input type="text" name="timezone" placeholder="Europe/Berlin"; }
            (select("Order of dates, if that is unclear", "date_order", "", &[("", "Work it out"), ("dmy", "Day first"), ("mdy", "Month first")]))
        }
        div { button.primary { "Import" } }
        progress hidden aria-label="Upload" {}
        div data-outcome role="status" {}
    };
    Ok(Reply::Page(html! {
        p.muted { "One file of up to 8 GiB; zip a folder first. Its format is recognised by its content, and importing it twice adds nothing." }
        noscript { p.notice.warn { "Uploading needs scripts. On the server, " code { "annals import" } " does the same." } }
        (visit.form("upload", "card stack upload", &[], form))
    }))
}

fn options(fields: &Fields) -> Result<Options> {
    let unknown = |_| Failure::usage("that time zone is unknown", "write it as Europe/Berlin, UTC or +02:00");
    let zone = |name: String| jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(&name).map_err(unknown);
    let date_order = match fields.text("date_order") {
        "dmy" => Some(annals_import::DateOrder::Dmy),
        "mdy" => Some(annals_import::DateOrder::Mdy),
        _ => None,
    };
    let timezone = fields.given("timezone").map(zone).transpose()?;
    Ok(Options { timezone, date_order, visibility: fields.choice("visibility")?, ..Options::default() })
}

/// The body is the file, and the query has the form's other fields. Answers with the address of the import's page.
pub async fn receive(
    console: Arc<Console>,
    signed_in: Arc<SignedIn>,
    actor: Arc<Actor>,
    request: Request,
) -> Result<Response> {
    let (head, body) = request.into_parts();
    let fields = Fields::of(head.uri.query().unwrap_or_default().as_bytes());
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    actor.require(Right::Ingest)?;
    signed_in.check(header("x-csrf"))?;
    options(&fields)?;
    check_size(header("content-length").parse().unwrap_or(0))?;
    let layout = console.engine.archive.options().layout.clone();
    let scratch = console.engine.scratch()?;
    // A chat's name may be known only from its file's.
    let name = Path::new(fields.text("name"))
        .file_name()
        .filter(|name| name.len() < 250 && !name.as_encoded_bytes().contains(&0));
    let name = name.and_then(|name| name.to_str()).unwrap_or("upload").to_owned();
    spool(&console, body, scratch.create("").map_err(failed)?).await?;
    let input = Input::Upload { name, file: files::opened(&scratch, "").map_err(failed)?.into() };
    let mut session = Session::new(layout, signed_in.credential.clone(), Arc::new(|_| {}));
    let page = signed_in.tasks.start("Import", move |progress| {
        let import = |options| Import { input, options, source: "import".into(), dry_run: false };

        // Read first, so that what is forgotten during the import counts too.
        let size = console.engine.archive.reader().map_or(0, |reader| reader.bookmark().position);
        let imported = options(&fields).and_then(|it| import(it).run(&mut session, &Progress(progress)));
        let until_forgetting = Some((size, nameless_report(imported.as_ref().ok())));
        Outcome { until_forgetting, ..imported.map(|imported| report(&imported)).into() }
    })?;
    Ok(page.into_response())
}

fn check_size(bytes: u64) -> Result<()> {
    let refuse = || Failure::usage("the file is larger than 8 GiB", "import it with `annals import` on the server");
    if bytes > UPLOAD_BYTES_MAX { Err(refuse()) } else { Ok(()) }
}

async fn spool(console: &Console, mut body: Body, mut file: SealedWriter) -> Result<()> {
    let (broken, mut bytes) = (|| Failure::usage("the upload broke off", "nothing was imported; send it again"), 0);
    while let Some(frame) = tokio::time::timeout(console.patience, body.frame()).await.map_err(|_| broken())? {
        let Ok(piece) = frame.map_err(|_| broken())?.into_data() else { continue };
        bytes += piece.len() as u64;
        check_size(bytes)?;
        tokio::task::block_in_place(|| file.write_all(&piece)).map_err(failed)?;
    }
    file.finish().map_err(failed)
}

struct Progress<'a>(&'a dyn Fn(u64, u64));

impl Watcher for Progress<'_> {
    fn rejected(&self, _: &Rejection) {}

    fn notice(&self, _: &str) {}

    fn progress(&self, done: u64, total: u64) {
        (self.0)(done, total);
    }
}

fn totals(imported: &Imported) -> Markup {
    let counts = imported.counts;
    figures(&[
        ("Added", counts.added),
        ("Updated", counts.updated),
        ("Already here", counts.duplicate),
        ("Kept out", counts.suppressed + counts.excluded),
        ("Rejected", counts.rejected),
    ])
}

/// `None` if it failed before anything was counted.
fn nameless_report(imported: Option<&Imported>) -> Markup {
    let is_done = imported.is_some_and(|imported| imported.error.is_none());
    html! {
        p.notice role="status" {
            (if is_done { "The import is done." } else { "The import failed." })
            " Its details could name files, and were dropped when something in the archive was hidden or restored."
        }
        @if let Some(imported) = imported { (totals(imported)) }
    }
}

fn report(imported: &Imported) -> Markup {
    html! {
        @match &imported.error {
            Some(failure) => (problem(failure)),
            None => p.notice.good role="status" { "The import is done. " a href="/console/search" { "Search it" } "." },
        }
        (totals(imported))
        @for notice in &imported.notices { p.notice { (advice(notice)) } }
        @if !imported.rejections.is_empty() {
            (card("Rejected records", html! { ul {
                @for rejection in imported.rejections.iter().take(REJECTIONS_SHOWN_MAX) { li { (rejection.to_string()) } }
            } }))
        }
    }
}
