//! How does the archive get a checkpoint time-stamped? It sends the authority a hash, and keeps a reply that holds.

use std::path::PathBuf;

use annals_archive::Archive;
use annals_log::{
    Checkpoint,
    note::as_printed,
    stamp::{self, Roots, Stamp, Stamps, Token},
};
use parking_lot::Mutex;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;

use super::{http, log_files};
use crate::{Code, Failure, Result, Settings};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StampSettings {
    url: String,
    /// Relative to the data folder. Without it, any authority that answers is believed.
    roots_file: Option<PathBuf>,
}

/// Stamps the log's head, unless it has a stamp. Gives that, and whether it is new.
pub(crate) fn stamp_head(archive: &Archive, settings: &StampSettings) -> Result<(Stamp, bool)> {
    // Two rounds at one size would pay twice, and the later time would replace the earlier.
    static ROUND: Mutex<()> = Mutex::new(());
    let _only_round = ROUND.lock();
    let (roots, kept, signed) = (settings.roots(archive)?, log_files(archive).stamps(), archive.checkpoint()?);
    let head = Checkpoint::claimed_by(&signed).expect("we have just written it");
    if kept.sizes()?.contains(&head.size) {
        let (stamp, stamped) = kept.open(head.size, &roots)?;
        if stamped.root != head.root {
            let problem = format!("another history of {} events has a time stamp", head.size);
            return Err(Failure::new(Code::Damaged, problem, "the log was rewritten; `annals verify` says more"));
        }
        return Ok((stamp, false));
    }
    let nonce = u64::from_le_bytes(annals_vault::random());
    let reply = settings.ask(stamp::request(signed.as_bytes(), nonce))?;
    let token = Token::open(&reply, signed.as_bytes(), Some(nonce))
        .map_err(|error| settings.failure(&format!("its reply {error}")))?;
    let stamp = Stamp::new(head.size, &token, &roots);
    if let Some(why) = &stamp.distrust {
        return Err(settings.failure(&format!("{} is not trusted by roots_file: {why}", stamp.authority)));
    }
    kept.keep(head.size, &signed, &reply)?;
    Ok((stamp, true))
}

impl StampSettings {
    pub(crate) fn check(&self) -> std::result::Result<(), String> {
        Settings::check_public_url(&self.url)
            .map_err(|_| "the url of [time_stamps] must be an http or https address with no query or password".into())
    }

    fn roots(&self, archive: &Archive) -> Result<Roots> {
        let Some(file) = &self.roots_file else { return Ok(Roots::default()) };
        let path = archive.options().layout.root().join(file);
        let text = std::fs::read(&path).map_err(|error| error.to_string());
        text.and_then(|text| Roots::read(&[as_printed(&text)])).map_err(|problem| {
            let help = "set roots_file in [time_stamps] to the authority's root certificate, in PEM";
            Failure::new(Code::Settings, format!("{}: {problem}", path.display()), help)
        })
    }

    fn ask(&self, query: Vec<u8>) -> Result<Vec<u8>> {
        let request = http::client()?.post(&self.url).header(CONTENT_TYPE, "application/timestamp-query").body(query);
        match http::send(request, Stamps::FILE_BYTES_MAX) {
            Ok((200, reply)) => Ok(reply),
            Ok((status, _)) => Err(self.failure(&format!("it answered with HTTP status {status}"))),
            Err(cause) => Err(self.failure(&format!("cannot reach it: {cause}"))),
        }
    }

    fn failure(&self, problem: &str) -> Failure {
        let help = "nothing was kept; check [time_stamps] in annals.toml, and that the authority is up";
        Failure::new(Code::Failed, format!("no time stamp from {}: {problem}", self.url), help)
    }
}
