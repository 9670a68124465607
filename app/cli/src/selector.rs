//! The flags that select messages, which are the same for every command.

use annals_ops::{Result, Selection};
use annals_proto::{MessageId, SourceId};
use clap::Args;

use crate::{console::tell, render::one_line};

const HEADING: &str = "Selector (all that are given must hold; repeat a flag to allow several values)";

#[derive(Args)]
#[command(next_help_heading = HEADING)]
pub struct Selector {
    /// Message ids, such as m4821
    #[arg(value_name = "ID")]
    ids: Vec<MessageId>,
    #[command(flatten)]
    flags: Flags,
}

/// A selector that follows a query, so that the query needs no quotation marks.
#[derive(Args)]
#[command(next_help_heading = HEADING)]
pub struct AfterQuery {
    /// Message ids, such as m4821. Any other word goes on the query
    #[arg(value_name = "ID")]
    rest: Vec<String>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
struct Flags {
    /// From this source, or this channel (slack, email, ...)
    #[arg(long, value_name = "NAME")]
    source: Vec<String>,
    /// Supplied by this import, such as i2
    #[arg(long, value_name = "ID")]
    import: Vec<SourceId>,
    /// In this conversation: its id or name
    #[arg(long, value_name = "NAME")]
    conversation: Vec<String>,
    /// Written by this person: an id, name or address
    #[arg(long, value_name = "WHO")]
    person: Vec<String>,
    /// Written by or sent to this person, or in their mailbox or their direct and group conversations
    #[arg(long, value_name = "WHO")]
    involving: Vec<String>,
    /// Sent at or after this time, or on or after this day in UTC
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Sent at or before this time, or on or before this day in UTC
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Holding all of these words
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    matching: Option<String>,
    /// Meeting this query, such as '(falcon OR osprey) AND lease* NOT from:@example.com'
    #[arg(id = "where", long = "where", value_name = "QUERY", allow_hyphen_values = true)]
    query: Option<String>,
    /// In this matter. A `tag:` in a query is then one of its tags
    #[arg(long, value_name = "NAME")]
    matter: Option<String>,
}

impl Selector {
    /// For a command that changes or hands out messages: first says how a query was read.
    pub fn announced(self) -> Result<Selection> {
        let selection = Selection::from(self);
        if selection.query.is_some() {
            tell(&format!("Read as: {}", one_line(&selection.as_typed()?.to_string())));
        }
        Ok(selection)
    }
}

impl AfterQuery {
    /// The whole query, and what is selected.
    pub fn following(self, mut query: String) -> (String, Selection) {
        let mut ids = Vec::new();
        for word in self.rest {
            match word.parse() {
                Ok(id) => ids.push(id),
                Err(_) => query.extend([" ", &word]),
            }
        }
        (query, Selector { ids, flags: self.flags }.into())
    }
}

impl From<Selector> for Selection {
    fn from(Selector { ids, flags }: Selector) -> Self {
        let Flags { source, import, conversation, person, involving, since, until, matching, query, matter } = flags;
        Self {
            ids,
            sources: source,
            imports: import,
            conversations: conversation,
            people: person,
            involving,
            since,
            until,
            matching,
            query,
            matter,
        }
    }
}
