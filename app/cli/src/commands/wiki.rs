use std::path::{Path, PathBuf};

use annals_compiler::{
    reading::{self, PageHit, PageName, WikiSummary},
    schema::{FILE_BYTES_MAX, MAIN},
};
use annals_ops::{
    Failure, Result,
    operations::{
        pages::{LISTED_PAGES_MAX, ListEditedPages, ListPages, ListWikis, ReadPage, SearchPages},
        wikis::{CheckSchema, RemoveWiki, SchemaReview, SetSchema, ShowSchema},
    },
};
use clap::Subcommand;

use crate::{
    App,
    console::{Exit, tell},
    render::{counted, number},
    text_file,
};

const EDITED_SHOWN_MAX: usize = 20;

#[derive(Subcommand)]
pub enum Wiki {
    /// List the wikis that you may read
    List,
    /// List a wiki's pages
    Pages {
        #[arg(long, value_name = "NAME", default_value = MAIN)]
        wiki: String,
        /// Only pages of this type, such as topic
        #[arg(long = "type", value_name = "TYPE")]
        kind: Option<String>,
        /// Only pages with this tag
        #[arg(long)]
        tag: Option<String>,
    },
    /// Print a page, with the pages that link to it and those that are related
    Read {
        /// Its path, id, title or alias
        #[arg(default_value = "index.md")]
        page: String,
        #[arg(long, value_name = "NAME", default_value = MAIN)]
        wiki: String,
    },
    /// Find pages, best first
    Search {
        /// Any text. Not every word need match
        #[arg(allow_hyphen_values = true)]
        query: String,
        /// Only this wiki
        #[arg(long, value_name = "NAME")]
        wiki: Option<String>,
        /// How many results, at most 100
        #[arg(long, default_value_t = 10, value_name = "N")]
        limit: usize,
    },
    /// Look for mistakes in a schema file, and show what it would cover
    Check { file: PathBuf },
    /// Make a wiki from a schema file, or replace its schema
    Set {
        file: PathBuf,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Print a wiki's schema, fit to be edited and set
    Show {
        #[arg(default_value = MAIN)]
        name: String,
    },
    /// Remove a wiki and its pages. The main wiki only gets the default schema again
    Remove {
        name: String,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
}

impl Wiki {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::List => {
                app.console.list(&app.session.call(ListWikis {})?, "There is no wiki that you may read.", summary)
            }
            Self::Pages { wiki, kind, tag } => {
                pages(app, ListPages { wiki: Some(wiki), kind, tag, after: String::new() })
            }
            Self::Read { page, wiki } => {
                let page = app.session.call(ReadPage { wiki: Some(wiki), page })?;
                app.console.print(&page, in_full)
            }
            Self::Search { query, wiki, limit } => {
                let hits = app.session.call(SearchPages { query, wiki, limit })?;
                app.console.list(&hits, "Nothing found. Pages have what was there at the last `annals compile`.", hit)
            }
            Self::Check { file } => {
                let review =
                    app.session.call(CheckSchema { text: read(&file)? }).map_err(|failure| in_file(&file, failure))?;
                app.console.print(&review, |review| format!("{} has no mistake. {}", file.display(), reviewed(review)))
            }
            Self::Set { file, reason } => set(app, &file, reason),
            Self::Show { name } => {
                app.console.print(&app.session.call(ShowSchema { wiki: Some(name) })?, |shown| shown.text.clone())
            }
            Self::Remove { name, reason } => {
                warn_of_edits(app)?;
                let logged = app.session.call(RemoveWiki { wiki: name.clone(), reason })?;
                app.console.print(&logged, |_| match name == MAIN {
                    true => "The main wiki has the default schema again.".into(),
                    false => format!("Removed the wiki {name} and its pages. No message was touched."),
                })
            }
        }?;
        Ok(Exit::Done)
    }
}

/// Before a command that compiles. Someone at a terminal is also asked.
pub fn warn_of_edits(app: &mut App) -> Result<()> {
    // If the wiki cannot be read, the command that follows may be the one that mends it.
    let edited = app.session.call(ListEditedPages {}).unwrap_or_default();
    if edited.is_empty() {
        return Ok(());
    }
    app.console.warn(&format!("{} edited by hand will be replaced:", counted(edited.len() as u64, "page")));
    edited.iter().take(EDITED_SHOWN_MAX).for_each(|path| tell(&format!("  wiki/{path}")));
    if edited.len() > EDITED_SHOWN_MAX {
        tell(&format!("  and {} more", number((edited.len() - EDITED_SHOWN_MAX) as u64)));
    }
    tell("A change that lasts is made at the source, or with `annals correct ID TEXT`.");
    if app.console.is_interactive() { app.console.confirm("Go ahead?") } else { Ok(()) }
}

fn read(path: &Path) -> Result<String> {
    text_file::unicode(path, FILE_BYTES_MAX, "give a schema in TOML; `annals wiki show` prints one")
}

fn in_file(path: &Path, failure: Failure) -> Failure {
    let placed =
        |line: &str| if line.starts_with("line ") { format!("{}, {line}", path.display()) } else { line.into() };
    Failure { message: Vec::from_iter(failure.message.lines().map(placed)).join("\n"), ..failure }
}

fn set(app: &mut App, path: &Path, reason: Option<String>) -> Result<()> {
    let text = read(path)?;
    if app.session.call(CheckSchema { text: text.clone() }).map_err(|failure| in_file(path, failure))?.changed {
        warn_of_edits(app)?;
    }
    let review = app.session.call(SetSchema { text, reason }).map_err(|failure| in_file(path, failure))?;
    app.console.print(&review, |review| match review.changed {
        true => format!("Set. {}\n`annals compile` keeps wiki/{} up to date.", reviewed(review), review.name),
        false => "That schema is in force already.".into(),
    })
}

fn reviewed(review: &SchemaReview) -> String {
    let which = if review.new { "new wiki" } else { "wiki" };
    let covers = format!("The {which} {} covers {}", review.name, counted(review.conversations, "conversation"));
    match review.private_conversations {
        0 => format!("{covers}, none private or direct."),
        private => format!(
            "{covers}, {} of them private or direct. Whoever can read its folder can read its pages.",
            number(private)
        ),
    }
}

fn summary(wiki: &WikiSummary) -> String {
    let size = match wiki.compiled {
        true => format!("{} from {}", counted(wiki.pages, "page"), counted(wiki.conversations, "conversation")),
        false => "not compiled yet".into(),
    };
    let private = if wiki.private { ", private ones allowed" } else { "" };
    format!("{:<16} {size}{private}  {}", wiki.name, wiki.title).trim_end().into()
}

fn pages(app: &mut App, mut request: ListPages) -> Result<()> {
    loop {
        let names = app.session.call(request.clone())?;
        let if_none = if request.after.is_empty() {
            "No such pages. Without --type and --tag, all are listed with their types."
        } else {
            ""
        };
        app.console.list(&names, if_none, |name| format!("{:<12} {:<48} {}", name.kind, name.path, name.title))?;
        match names.last() {
            Some(last) if names.len() == LISTED_PAGES_MAX && !app.console.is_closed() => {
                request.after = last.path.clone()
            }
            _ => return Ok(()),
        }
    }
}

/// A heading and a line for each page, or nothing if there are none.
pub fn section(heading: &str, names: &[PageName]) -> String {
    let lines: String =
        names.iter().map(|name| format!("\n  wiki/{}/{}  {}", name.wiki, name.path, name.title)).collect();
    if names.is_empty() { lines } else { format!("\n\n{heading}:{lines}") }
}

fn in_full(page: &reading::ReadPage) -> String {
    format!("{}{}{}", page.text.trim_end(), section("Linked from", &page.backlinks), section("Related", &page.related))
}

fn hit(PageHit { page, passages, .. }: &PageHit) -> String {
    let passage = passages.first().map(|passage| format!("\n    {passage}")).unwrap_or_default();
    format!("{}  (wiki/{}/{}){passage}", page.title, page.wiki, page.path)
}
