//! What does a `[monitors.NAME]` table say?

use std::{path::PathBuf, time::Duration};

use annals_monitor::{Limits, Url};
use annals_proto::Visibility;
use serde::Deserialize;

use crate::settings::Every;

const FETCHED_BYTES_DEFAULT: u64 = 4 << 20;
const FETCHED_BYTES_MAX: u64 = 64 << 20;
const DROPPED_BYTES_DEFAULT: u64 = 256 << 20;
const TIMEOUT_SECONDS_DEFAULT: u64 = 30;
const TIMEOUT_SECONDS_MAX: u64 = 300;

#[derive(Clone, Debug)]
pub enum Watched {
    Inbox(PathBuf),
    Feed(Url),
    Page(Url),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct Monitor {
    pub watched: Watched,
    /// `None` if it runs only by hand.
    pub every: Option<Duration>,
    pub visibility: Option<Visibility>,
    pub bytes_max: u64,
    pub timeout_seconds: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    inbox: Option<PathBuf>,
    feed: Option<String>,
    page: Option<String>,
    every: Option<Every>,
    visibility: Option<Visibility>,
    bytes_max: Option<u64>,
    timeout_seconds: Option<u64>,
}

impl TryFrom<Written> for Monitor {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let url = |text: String| {
            let url = Url::parse(&text).ok().filter(annals_monitor::is_fetchable);
            url.ok_or("a monitor's address is http or https, with no user name or password")
        };
        let (watched, every, bytes_default, bytes_ceiling) = match (written.inbox, written.feed, written.page) {
            (Some(folder), None, None) => (Watched::Inbox(folder), 1, DROPPED_BYTES_DEFAULT, u64::MAX),
            (None, Some(feed), None) => (Watched::Feed(url(feed)?), 60, FETCHED_BYTES_DEFAULT, FETCHED_BYTES_MAX),
            (None, None, Some(page)) => (Watched::Page(url(page)?), 60, FETCHED_BYTES_DEFAULT, FETCHED_BYTES_MAX),
            _ => return Err("a monitor has exactly one of `inbox`, `feed` and `page`"),
        };
        let bytes_max = written.bytes_max.unwrap_or(bytes_default);
        let timeout_seconds = written.timeout_seconds.unwrap_or(TIMEOUT_SECONDS_DEFAULT);
        if !(1..=bytes_ceiling).contains(&bytes_max) || !(1..=TIMEOUT_SECONDS_MAX).contains(&timeout_seconds) {
            return Err("`timeout_seconds` is 1 to 300, and `bytes_max` at least 1 and for a fetch at most 67108864");
        }
        let every = written.every.map_or(Some(Duration::from_mins(every)), |every| every.0);
        Ok(Self { watched, every, visibility: written.visibility, bytes_max, timeout_seconds })
    }
}

impl Monitor {
    pub fn limits(&self) -> Limits {
        Limits { bytes_max: self.bytes_max, patience: Duration::from_secs(self.timeout_seconds) }
    }
}
