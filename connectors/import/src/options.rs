//! What may the user say about an import?

use std::{fmt, io, str::FromStr};

use annals_proto::Visibility;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

#[derive(Default)]
pub struct Options {
    /// For times that state no zone. Without it, this computer's zone is assumed, with a notice.
    pub timezone: Option<TimeZone>,
    pub date_order: Option<DateOrder>,
    /// The conversation's name, where the export gives none.
    pub name: Option<String>,
    /// The address of the person whose mailbox it is.
    pub owner: Option<String>,
    /// Where the journal reports were sent. If any is given, no other report is replaced by the mail inside it.
    pub journal_addresses: Vec<String>,
    /// The addresses of the archive's own journals, which count if none is given.
    pub archive_journals: Vec<String>,
    /// Its source is one phone, on which a name means one person in every chat.
    pub is_of_one_phone: bool,
    /// For conversations whose export does not say.
    pub visibility: Option<Visibility>,
    /// Reads only this format, and takes a file named by itself to be in it.
    pub format: Option<Format>,
    /// Downloads the files that an export only links to.
    pub fetcher: Option<Box<dyn Fetcher>>,
}

pub trait Fetcher {
    /// The body of a successful GET. The URL may hold a token, so it must stay out of errors and logs.
    fn fetch(&self, url: &str) -> io::Result<Box<dyn io::Read>>;

    /// An origin such as `http://127.0.0.1:8080` that may be asked besides the platform's own file hosts.
    fn extra_origin(&self) -> Option<&str> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
    /// For a year of two digits that comes first. A full year needs no telling.
    Ymd,
}

impl FromStr for DateOrder {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match &*name.to_ascii_lowercase() {
            "dmy" => Ok(Self::Dmy),
            "mdy" => Ok(Self::Mdy),
            "ymd" => Ok(Self::Ymd),
            _ => Err("expected dmy, mdy or ymd".into()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Slack,
    Teams,
    GoogleChat,
    #[serde(rename = "whatsapp")]
    WhatsApp,
    Telegram,
    Mail,
    Document,
    #[serde(rename = "jsonl")]
    JsonLines,
    Csv,
}

impl Format {
    pub const ALL: [Self; 9] = {
        use Format::*;
        [Slack, Teams, GoogleChat, WhatsApp, Telegram, Mail, Document, JsonLines, Csv]
    };

    /// As `--format` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Slack => "slack",
            Self::Teams => "teams",
            Self::GoogleChat => "google-chat",
            Self::WhatsApp => "whatsapp",
            Self::Telegram => "telegram",
            Self::Mail => "mail",
            Self::Document => "document",
            Self::JsonLines => "jsonl",
            Self::Csv => "csv",
        }
    }

    pub(crate) fn expected(self) -> &'static str {
        match self {
            Self::Slack => "a Slack export (channels.json and a folder for each channel)",
            Self::Teams => "Teams messages as JSON",
            Self::GoogleChat => "a Google Chat Takeout",
            Self::WhatsApp => "a WhatsApp chat export",
            Self::Telegram => "Telegram's result.json",
            Self::Mail => "mail (mbox, Maildir, .eml, .pst, .msg)",
            Self::Document => "documents (Markdown, text, HTML, PDF, docx) with --format document",
            Self::JsonLines => "JSON Lines with id, conversation, author, sent_at and text",
            Self::Csv => "CSV with the columns id, conversation, author, sent_at and text",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|format| format.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| format!("expected one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}
