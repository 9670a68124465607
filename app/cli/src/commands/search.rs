use annals_ops::{
    Result,
    operations::{
        embedding,
        searching::{self, SearchWithTotal},
    },
};
use clap::Args;

use super::reading::Hidden;
use crate::{
    App,
    console::{Exit, tell},
    render::{counted, hit_line, number},
    selector::AfterQuery,
};

#[derive(Args)]
pub struct Search {
    /// Any text. It may hold "a phrase", -word, from:WHO, in:CONVERSATION, has:link|file|image|code|reaction,
    /// before:DATE, after:DATE and on:DATE. With AND, OR, NOT, W/5, a wildcard or a field it is run exactly, as --where is
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// How many results, at most 10,000
    #[arg(long, default_value_t = 10, value_name = "N")]
    limit: usize,
    /// Skip this many results, for the next page
    #[arg(long, default_value_t = 0, value_name = "N")]
    offset: usize,
    /// Search what had been said by this time, or by the end of this day in UTC, less what has been forgotten
    #[arg(long, value_name = "TIME")]
    as_of: Option<String>,
    /// Do not search by meaning, even if an embedding model is set
    #[arg(long)]
    words_only: bool,
    #[command(flatten)]
    hidden: Hidden,
    #[command(flatten)]
    selector: AfterQuery,
}

impl Search {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let Self { query, limit, offset, as_of, words_only, hidden, selector } = self;
        let ((query, selection), hidden_reason) = (selector.following(query), hidden.reason);
        let search =
            searching::Search { query, selection, limit, offset, hidden_reason, as_of, words_only, as_text: false };
        let found = app.session.call(SearchWithTotal(search))?;
        if let Some(notice) = &found.notice {
            app.console.warn(notice);
        }
        crate::traces::kept_out(found.hidden).iter().for_each(|notice| app.console.warn(notice));
        if app.console.json {
            app.console.list(&found.results, "", |_| String::new())?;
        } else {
            found.results.iter().try_for_each(|hit| app.console.print_marked(&hit_line(hit)))?;
            app.console.flush()?;
            if let Some(query) = &found.read_as {
                tell(&format!("Read as: {query}"));
            }
            let total = counted(found.total, "result");
            match found.next_offset {
                _ if found.total == 0 => tell("Nothing found."),
                _ if found.results.is_empty() => tell(&format!("{total} in all.")),
                Some(next) => tell(&format!("{total} in all. --offset {next} gives the next.")),
                None => {}
            }
        }
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Embed {
    /// Discard every vector first, as after a model has changed under its name
    #[arg(long)]
    afresh: bool,
}

impl Embed {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let progress = app.console.progress_bar("embedding");
        let mut done = app.session.call(embedding::Embed { afresh: self.afresh })?;
        while done.remaining > 0 {
            progress.set(done.embedded, done.embedded + done.remaining);
            let more = app.session.call(embedding::Embed::default())?;
            done = embedding::Embedded { embedded: done.embedded + more.embedded, ..more };
        }
        drop(progress);
        app.console.print(&done, |done| {
            let (messages, vectors) = (counted(done.embedded, "message"), number(done.vectors));
            let embedded = format!("Embedded {messages} with {}. Vectors: {vectors}.", done.model);
            let embedded = (!done.model.is_empty()).then_some(embedded);
            let reranker = done.reranker.as_ref().map(|name| format!("`ask` will rerank with {name}."));
            Vec::from_iter(embedded.into_iter().chain(reranker)).join("\n")
        })?;
        if done.refused > 0 {
            app.console
                .warn(&format!("the model refused {}, which only words will find", counted(done.refused, "message")));
        }
        Ok(if done.refused > 0 { Exit::SomeRejected } else { Exit::Done })
    }
}
