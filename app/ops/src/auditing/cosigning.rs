//! How does the archive get a checkpoint cosigned? It proves to each witness that the log extends what that one saw.
//!
//! The last cosigned checkpoints are kept in state/. Without them, a witness says how far it has got.

use std::path::PathBuf;

use annals_archive::Archive;
use annals_disk::{Disk, RealDisk};
use annals_log::{
    Checkpoint, hex,
    note::{self, WitnessKey},
};
use parking_lot::Mutex;
use reqwest::blocking::Client;
use serde::{Deserialize, Serialize};

use super::{http, log_files};
use crate::{Result, Settings};

const REPLY_BYTES_MAX: u64 = 64 << 10;
/// The first may only find out how far the witness has got.
const ATTEMPTS_MAX: usize = 3;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct WitnessSettings {
    url: String,
    key: WitnessKey,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    url: String,
    key: String,
}

impl TryFrom<Written> for WitnessSettings {
    type Error = &'static str;

    fn try_from(Written { url, key }: Written) -> std::result::Result<Self, Self::Error> {
        Settings::check_public_url(&url).map_err(|_| "a witness's url is an http or https address with no query")?;
        Ok(Self { url, key: key.parse().map_err(|_| "a witness's key is what `annals witness key` prints")? })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Cosigned,
    /// It has cosigned a history that this log does not extend.
    Conflict,
    /// It does not have the archive's present key.
    Untrusted,
    Failed,
}

#[derive(Serialize, Deserialize)]
pub struct WitnessReply {
    pub name: String,
    pub answer: Answer,
    pub problem: Option<String>,
}

type Refusal = (Answer, String);

/// Signs a checkpoint and asks every witness at once. Gives it with the cosignatures that were won.
pub(crate) fn ask_witnesses(archive: &Archive, witnesses: &[WitnessSettings]) -> Result<(String, Vec<WitnessReply>)> {
    // Were one round to overtake another, the slower would look like a log that had shrunk.
    static ROUND: Mutex<()> = Mutex::new(());
    let _only_round = ROUND.lock();
    let client = http::client()?;
    let signed = archive.checkpoint()?;
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let asking: Vec<_> = witnesses.iter().map(|it| scope.spawn(|| it.ask(archive, &client, &signed))).collect();
        asking.into_iter().map(|thread| thread.join().expect("asking does not panic")).collect()
    });
    let (mut cosigned, mut replies) = (signed.clone(), Vec::new());
    for (witness, outcome) in witnesses.iter().zip(outcomes) {
        let (answer, problem) = match outcome {
            Ok(line) => {
                RealDisk.create_folder(&folder(archive))?;
                RealDisk.replace(&witness.file(archive), format!("{signed}{line}").as_bytes())?;
                cosigned += &line;
                (Answer::Cosigned, None)
            }
            Err((answer, problem)) => (answer, Some(problem)),
        };
        replies.push(WitnessReply { name: witness.key.name().into(), answer, problem });
    }
    Ok((cosigned, replies))
}

/// The newest of each witness, by file name.
pub(crate) fn cosigned_checkpoints(archive: &Archive) -> Result<Vec<(String, String)>> {
    let mut notes = Vec::new();
    for name in RealDisk.list(&folder(archive))?.into_iter().filter(|name| name.ends_with(".checkpoint")) {
        notes.extend(RealDisk.read(&folder(archive).join(&name))?.map(|saved| (name, note::as_printed(&saved))));
    }
    Ok(notes)
}

fn folder(archive: &Archive) -> PathBuf {
    archive.options().layout.state().join("witnesses")
}

fn failed(problem: impl ToString) -> Refusal {
    (Answer::Failed, problem.to_string())
}

impl WitnessSettings {
    fn file(&self, archive: &Archive) -> PathBuf {
        folder(archive).join(format!("{}.checkpoint", hex(&self.key.id())))
    }

    /// Gives its signature line.
    fn ask(&self, archive: &Archive, client: &Client, signed: &str) -> std::result::Result<String, Refusal> {
        let now = Checkpoint::claimed_by(signed).map_err(failed)?;
        let last = RealDisk.read(&self.file(archive)).map_err(failed)?;
        let last = last.and_then(|saved| Checkpoint::claimed_by(&note::as_printed(&saved)).ok());
        let mut seen = last.filter(|last| last.origin == now.origin && last.size <= now.size).map_or(0, |it| it.size);
        let rewritten = |seen| (Answer::Conflict, format!("the first {seen} events are not those that it cosigned"));
        for _ in 0..ATTEMPTS_MAX {
            let Some(proof) = log_files(archive).prove_consistency(seen, signed).map_err(failed)? else {
                return Err((Answer::Conflict, format!("it has cosigned {seen} events, and the log has {}", now.size)));
            };
            match self.post(client, proof.to_string())? {
                (200, lines) => {
                    let line = self.key.line_in(&format!("{signed}{lines}"));
                    let checked = self.key.seen_at(&format!("{signed}{line}"));
                    return checked
                        .map(|_| line)
                        .map_err(|_| failed("its answer is not signed by the key in annals.toml"));
                }
                (409, size) => match size.trim().parse() {
                    // Earlier witnesses answer so to another root at the same size.
                    Ok(size) if size == seen => return Err(rewritten(seen)),
                    Ok(size) => seen = size,
                    Err(_) => return Err(failed("it answered 409 without a size")),
                },
                (422, _) => return Err(rewritten(seen)),
                (403 | 404, _) => {
                    return Err((Answer::Untrusted, "it lacks the archive's present key, or its url is wrong".into()));
                }
                (status, _) => return Err(failed(format!("it answered with HTTP status {status}"))),
            }
        }
        Err(failed("its size keeps changing: is another copy of the archive running?"))
    }

    fn post(&self, client: &Client, body: String) -> std::result::Result<(u16, String), Refusal> {
        let url = format!("{}/add-checkpoint", self.url.trim_end_matches('/'));
        let (status, text) = http::send(client.post(&url).body(body), REPLY_BYTES_MAX)
            .map_err(|cause| failed(format!("cannot reach {url}: {cause}")))?;
        Ok((status, String::from_utf8_lossy(&text).into_owned()))
    }
}
