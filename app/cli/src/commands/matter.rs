use std::path::PathBuf;

use annals_ops::{
    Result,
    operations::{
        matters::{CloseMatter, CreateMatter, ExtendMatter, ListMatters, ListedMatter, ShowMatter, ShownMatter},
        saved_searches::{Hits, RemoveSearch, ReportHits, SaveSearch, SearchReport},
    },
};
use clap::{Args, Subcommand};

use super::{count, hold, review};
use crate::{
    App,
    console::Exit,
    render::{counted, number, one_line, time},
    selector::Selector,
    traces::resumed,
};

#[derive(Args)]
pub struct Terms {
    name: String,
    /// A person, by id, name or address, or a mailbox. May be repeated
    #[arg(long, value_name = "WHO")]
    custodian: Vec<String>,
    /// Its reviewers and its productions also have tombstoned messages and earlier versions
    #[arg(long = "include-hidden")]
    hidden: bool,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT")]
    reason: String,
    #[command(flatten)]
    selector: Selector,
}

#[derive(Subcommand)]
pub enum Matter {
    /// Open a matter. It holds its custodians' messages that meet the selector, and those that arrive later
    Create {
        /// For an access request: what this person wrote, was sent and is named in
        #[arg(long, value_name = "WHO")]
        about: Option<String>,
        /// Another name or address of theirs, or mailbox:NAME. May be repeated
        #[arg(long, value_name = "NAME", requires = "about")]
        also: Vec<String>,
        /// Do not take a message in merely because its words may be in a part that could not be read
        #[arg(long)]
        skip_unsearchable: bool,
        #[command(flatten)]
        terms: Terms,
    },
    /// Add custodians, or a selector that their messages may meet instead. A matter never narrows
    Extend(Terms),
    /// List the matters, oldest first
    List,
    /// Show a matter, with how many messages each custodian has
    Show { name: Option<String> },
    /// Release its hold and end its reviewers' access. Its tags and its trail stay
    Close {
        name: String,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Save a list of terms under a name, and report its hits
    #[command(group(clap::ArgGroup::new("what").required(true).multiple(true)))]
    Search {
        name: String,
        /// A reviewer of one matter may leave it out
        #[arg(long, value_name = "NAME")]
        matter: Option<String>,
        /// A query. May be repeated
        #[arg(long, value_name = "QUERY", group = "what", allow_hyphen_values = true)]
        term: Vec<String>,
        /// A file with a query on each line: at most 1,000, in 1 MiB
        #[arg(long, value_name = "FILE", group = "what")]
        terms: Option<PathBuf>,
        /// Remove the saved search instead
        #[arg(long, group = "what", conflicts_with_all = ["term", "terms"])]
        remove: bool,
    },
    /// Report the hits of the saved searches, by term and by custodian
    Report {
        name: Option<String>,
        /// Only this one
        #[arg(long, value_name = "NAME")]
        search: Option<String>,
    },
    #[command(flatten)]
    Review(review::Review),
}

impl Matter {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::Create {
                about,
                also,
                skip_unsearchable,
                terms: Terms { name, custodian: custodians, hidden, reason, selector },
            } => {
                let create = CreateMatter {
                    name,
                    custodians,
                    selection: selector.into(),
                    about,
                    also,
                    hidden,
                    skip_unsearchable,
                    reason,
                };
                let matter = app.session.call(create)?;
                show(app, &matter)
            }
            Self::Extend(Terms { name, custodian: custodians, hidden, reason, selector }) => {
                let matter =
                    app.session.call(ExtendMatter { name, custodians, selection: selector.into(), hidden, reason })?;
                show(app, &matter)
            }
            Self::List => app.console.list(&app.session.call(ListMatters {})?, "No matters.", listed),
            Self::Show { name } => {
                let matter = app.session.call(ShowMatter { name })?;
                show(app, &matter)
            }
            Self::Close { name, reason } => {
                let closed = app.session.call(CloseMatter { name, reason })?;
                app.console
                    .print(&closed, |it| format!("Closed {}, and released its hold.{}", it.name, resumed(&it.purged)))
            }
            Self::Search { name, matter, remove: true, .. } => app
                .console
                .print(&app.session.call(RemoveSearch { matter, name: name.clone() })?, |_| format!("Removed {name}.")),
            Self::Search { name, matter, term, terms, .. } => {
                let terms = [terms.as_deref().map(count::lines_of).transpose()?.unwrap_or_default(), term].concat();
                app.console.print(&app.session.call(SaveSearch { matter, name, terms })?, report)
            }
            Self::Report { name, search } => {
                let reports = app.session.call(ReportHits { matter: name, search })?;
                app.console.list(&reports, "No saved searches. `annals matter search` saves one.", report)
            }
            Self::Review(command) => command.run(app),
        }?;
        Ok(Exit::Done)
    }
}

fn listed(matter: &ListedMatter) -> String {
    let parts = [
        (!matter.custodians.is_empty()).then(|| format!("custodians {}", matter.custodians.join(", "))),
        matter
            .about
            .as_ref()
            .map(|name| format!("about {name}"))
            .or(matter.selector.as_ref().map(|query| format!("where {query}"))),
        matter.reads_hidden.then(|| "with what is hidden".into()),
    ];
    let (state, parts) = (if matter.closed { "closed" } else { "open" }, Vec::from_iter(parts.into_iter().flatten()));
    format!("{}  {}  {state}  {}", matter.name, time(matter.opened_at), one_line(&parts.join("; ")))
}

fn show(app: &mut App, shown: &ShownMatter) -> Result<()> {
    shown.hold.iter().for_each(|held| hold::warn_if_empty(app, held));
    for idle in shown.by_custodian.iter().filter(|it| it.messages == 0) {
        app.console.warn(&format!("the custodian {} has no message in the matter yet", one_line(&idle.custodian)));
    }
    app.console.print(shown, |shown| {
        let mut lines = vec![listed(&shown.matter), format!("{} to review.", counted(shown.messages, "message"))];
        lines.extend(
            shown.by_custodian.iter().map(|it| format!("{:>10}  {}", number(it.messages), one_line(&it.custodian))),
        );
        lines.extend(shown.hold.iter().map(|it| {
            format!(
                "Its hold covers {}, and any that match later.{}",
                counted(it.messages, "message"),
                hold::covered(it)
            )
        }));
        lines.join("\n")
    })
}

fn report(report: &SearchReport) -> String {
    let part = |title: &str, hits: &Hits| {
        let unsearchable = if hits.unsearchable > 0 {
            format!(", {} unsearchable in part", number(hits.unsearchable))
        } else {
            String::new()
        };
        format!(
            "{}: {}{unsearchable}\n{}\n",
            one_line(title),
            counted(hits.messages, "message"),
            count::hits(&hits.terms, hits.any_term)
        )
    };
    let custodians =
        report.custodians.iter().map(|it| part(&format!("{}, of {}", report.search, it.custodian), &it.hits));
    Vec::from_iter([part(&report.search, &report.all)].into_iter().chain(custodians)).join("\n")
}
