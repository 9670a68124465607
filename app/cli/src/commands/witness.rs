use std::path::PathBuf;

use annals_node::witness::{self, WitnessedLog};
use annals_ops::{Code, Failure, Result, ServerSettings};
use clap::{Args, Subcommand};
use serde_json::json;

use super::evidence::given_keys;
use crate::{
    App,
    console::Exit,
    render::{counted, time},
};

#[derive(Args)]
pub struct Witness {
    #[command(subcommand)]
    other: Option<Other>,
    /// Where the witness keeps its key and what it has seen
    #[arg(long, global = true, env = "ANNALS_WITNESS", default_value = "annals-witness", value_name = "DIR")]
    folder: PathBuf,
    /// The name of a new witness, such as audit.example.com/annals
    #[arg(long, global = true)]
    name: Option<String>,
    /// Before serving, trust this archive's key, or a file that holds it. May be repeated
    #[arg(long, value_name = "KEY")]
    trust: Vec<String>,
    /// HOST:PORT. Port 0 takes any that is free
    #[arg(long, default_value = "127.0.0.1:7481", value_name = "ADDR")]
    listen: String,
    /// A PEM file. With --tls-key, the witness speaks HTTPS only
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,
    /// A PEM file
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Other {
    /// Take checkpoints under an archive's key, in place of its earlier key. The first use makes the witness
    Trust {
        /// What `annals key` printed, or a file that holds it
        key: String,
    },
    /// Print the witness's public key, for the archive's settings and for `verify --witness`
    Key,
    /// Show how far each log has been seen, and when. Exits with 4 if one has signed a checkpoint that was refused
    Status,
    /// Print the newest cosigned checkpoint, for `verify --checkpoint`
    Checkpoint {
        /// Which log's, if there are several
        origin: Option<String>,
    },
}

impl Witness {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let Self { other, folder, name, trust, listen, tls_certificate, tls_key } = self;
        let logs = || witness::logs(&witness::open(&folder)?);
        let key = match other {
            Some(Other::Trust { key }) => witness::set_up(&folder, name.as_deref(), &[given_keys(key)?])?.key().clone(),
            Some(Other::Key) => witness::open(&folder)?.key().clone(),
            Some(Other::Status) => {
                let logs = logs()?;
                app.console.list(&logs, "The witness trusts no key.", listed)?;
                return Ok(if logs.iter().all(|log| log.refused.is_empty()) { Exit::Done } else { Exit::FaultsFound });
            }
            Some(Other::Checkpoint { origin }) => {
                let log = only_one(logs()?, origin)?;
                return app.console.print(&log, |log| log.checkpoint.clone().unwrap_or_default()).map(|()| Exit::Done);
            }
            None => {
                let trust = trust.into_iter().map(given_keys).collect::<Result<Vec<_>>>()?;
                let witness = witness::set_up(&folder, name.as_deref(), &trust)?;
                let (_lock, key) = (witness::lock(&folder)?, witness.key().to_string());
                let settings = ServerSettings { listen, tls_certificate, tls_key, ..ServerSettings::default() };
                annals_server::witness::serve(witness, settings, |url| {
                    let table = format!("[[witnesses]]\nurl = {}\nkey = {}", json!(url), json!(key));
                    let text = format!("Listening at {url}\nFor the archive's annals.toml:\n\n{table}");
                    // The witness is of use even if nobody reads this.
                    let _ = app.console.print(&json!({ "url": url, "key": key }), |_| text);
                    let _ = app.console.flush();
                })?;
                return Ok(Exit::Done);
            }
        };
        app.console.print(&json!({ "key": key.to_string() }), |_| key.to_string())?;
        Ok(Exit::Done)
    }
}

fn only_one(mut logs: Vec<WitnessedLog>, origin: Option<String>) -> Result<WitnessedLog> {
    logs.retain(|log| log.checkpoint.is_some() && origin.as_ref().is_none_or(|origin| *origin == log.origin));
    let help = "`annals witness status` lists the logs";
    match logs.pop() {
        None => Err(Failure::new(Code::NotFound, "the witness has cosigned no such checkpoint", help)),
        Some(_) if !logs.is_empty() => Err(Failure::usage("the witness follows several logs: name an origin", help)),
        Some(log) => Ok(log),
    }
}

fn listed(log: &WitnessedLog) -> String {
    let seen = match log.seen_at {
        Some(_) => format!("{}, last seen {}", counted(log.size, "event"), time(log.seen_at)),
        None => "not seen yet".into(),
    };
    let refused = log.refused.iter().map(|path| format!("\n  REFUSED  {}", path.display()));
    format!("{}  {seen}{}", log.origin, String::from_iter(refused))
}
