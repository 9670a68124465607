//! What does annals.toml say?

mod bots;
mod kafka;
mod monitors;
mod sign_in;

use std::{collections::BTreeMap, num::NonZeroU32, path::PathBuf, time::Duration};

use annals_archive::Layout;
use annals_disk::{Disk, RealDisk};
use annals_proto::Channel;
use annals_vault::MasterKeySource;
pub use bots::BotSettings;
pub use kafka::{KafkaPlace, KafkaSettings};
pub use monitors::{Monitor, Watched};
use serde::Deserialize;
pub use sign_in::SignInSettings;

use crate::{Code, Failure, Result, intake::API_SOURCE};

/// What a new archive starts with.
pub const EXAMPLE: &str = include_str!("../../../../config/annals.toml");

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    keys: Keys,
    pub server: ServerSettings,
    pub sign_in: Option<SignInSettings>,
    pub schedules: Schedules,
    pub wiki: WikiSettings,
    pub librarian: LibrarianSettings,
    pub ocr: Option<OcrSettings>,
    pub backup: Option<BackupSettings>,
    pub sources: BTreeMap<String, annals_live::Settings>,
    pub monitors: BTreeMap<String, Monitor>,
    pub witnesses: Vec<crate::auditing::WitnessSettings>,
    pub time_stamps: Option<crate::auditing::StampSettings>,
    pub bots: BTreeMap<String, BotSettings>,
    pub kafka: Option<KafkaSettings>,
    pub model: Option<crate::models::ModelSettings>,
    pub embeddings: Option<crate::embeddings::EmbeddingSettings>,
    pub reranker: Option<annals_embedding::RerankerSettings>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    pub listen: String,
    pub public_url: Option<String>,
    pub tls_certificate: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub body_bytes_max: NonZeroU32,
    pub connections_max: NonZeroU32,
    /// For each token or account. Zero means no limit.
    pub requests_per_second: u32,
    pub client_timeout_seconds: NonZeroU32,
    pub log: LogLevel,
}

impl Default for ServerSettings {
    fn default() -> Self {
        let positive = |number| NonZeroU32::new(number).expect("not zero");
        Self {
            listen: "127.0.0.1:7480".into(),
            public_url: None,
            tls_certificate: None,
            tls_key: None,
            body_bytes_max: positive(16 << 20),
            connections_max: positive(512),
            requests_per_second: 5000,
            client_timeout_seconds: positive(30),
            log: LogLevel::Info,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Warn,
    Info,
    Debug,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Schedules {
    pub compile: Every,
    pub checkpoint: Every,
    pub stamp: Every,
    pub retention: Every,
    pub embed: Every,
    pub ocr: Every,
    pub monitors: Every,
    pub processors: Every,
    pub backup: Every,
    pub librarian: Every,
}

impl Default for Schedules {
    fn default() -> Self {
        let minutes = |count| Every(Some(Duration::from_mins(count)));
        Self {
            compile: minutes(15),
            checkpoint: minutes(5),
            stamp: minutes(60),
            retention: Every(None),
            librarian: Every(None),
            backup: minutes(60),
            embed: Every(Some(Duration::from_secs(10))),
            ocr: Every(Some(Duration::from_secs(10))),
            monitors: minutes(1),
            processors: minutes(15),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WikiSettings {
    /// Whether wikis are copied to Markdown folders, which are in clear.
    pub files: bool,
}

impl Default for WikiSettings {
    fn default() -> Self {
        Self { files: true }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LibrarianSettings {
    /// How long a thread must have been silent.
    pub quiet_after: Every,
    /// Readings wait for approval. So they do if [model] says so.
    pub review: bool,
    /// Those that the schedule reads for, in this order.
    pub wikis: Vec<String>,
}

impl Default for LibrarianSettings {
    fn default() -> Self {
        Self {
            quiet_after: Every(Some(Duration::from_hours(1))),
            review: false,
            wikis: vec![annals_compiler::schema::MAIN.into()],
        }
    }
}

/// Character recognition, which is on if its table is there.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OcrSettings {
    /// As tesseract names them.
    pub languages: Vec<String>,
}

impl Default for OcrSettings {
    fn default() -> Self {
        Self { languages: vec!["eng".into()] }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BackupSettings {
    pub to: String,
    pub recovery_key_file: PathBuf,
}

/// `None` is off.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Every(pub Option<Duration>);

impl TryFrom<String> for Every {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        if text == "off" {
            return Ok(Self(None));
        }
        let span = text.parse::<jiff::Span>();
        let length = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
        let length = length.ok().filter(|length| length.as_secs() >= 1).map(|length| length.unsigned_abs());
        length
            .map(|length| Self(Some(length)))
            .ok_or(r#"expected "off", or seconds, minutes, hours, days or weeks, such as "15 minutes""#)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    master_key_file: Option<PathBuf>,
    master_key_command: Option<Vec<String>>,
}

impl Settings {
    /// The defaults if there is no file.
    pub fn load(layout: &Layout) -> Result<Self> {
        let (path, bytes) = (layout.settings(), Self::read(layout)?);
        Self::text_of(&bytes).and_then(Self::parse).map_err(|problem| {
            Failure::new(Code::Settings, format!("{}: {problem}", path.display()), "correct the file and try again")
        })
    }

    /// Empty if there is no file.
    pub fn read(layout: &Layout) -> Result<Vec<u8>> {
        Ok(RealDisk.read(&layout.settings())?.unwrap_or_default())
    }

    /// Only UTF-8 is taken, since a guessed or a replaced letter would name something else.
    pub fn text_of(bytes: &[u8]) -> std::result::Result<&str, String> {
        str::from_utf8(bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
            format!("line {line}: it is not UTF-8; save the file as UTF-8")
        })
    }

    /// The error gives the line but does not quote it, in case someone put a secret there.
    pub fn parse(text: &str) -> std::result::Result<Self, String> {
        let mut settings: Self = toml::from_str(text).map_err(|error| {
            let line = error
                .span()
                .and_then(|span| text.get(..span.start))
                .map_or(1, |before| before.matches('\n').count() + 1);
            format!("line {line}: {}", without_value(error.message()))
        })?;
        if settings.keys.master_key_file.is_some() && settings.keys.master_key_command.is_some() {
            return Err("[keys] has both master_key_file and master_key_command".into());
        }
        if settings.server.tls_certificate.is_some() != settings.server.tls_key.is_some() {
            return Err("[server] needs both tls_certificate and tls_key, or neither".into());
        }
        settings.kafka.iter().try_for_each(KafkaSettings::check)?;
        settings.sign_in.iter().try_for_each(SignInSettings::check)?;
        settings.time_stamps.iter().try_for_each(crate::auditing::StampSettings::check)?;
        settings.server.public_url.iter().try_for_each(|url| Self::check_public_url(url))?;
        settings.sources.iter().try_for_each(|(name, source)| Self::check_source_name(name, source.channel()))?;
        if let Some(name) = settings.bots.keys().find(|name| !settings.sources.contains_key(*name)) {
            return Err(format!("there is [bots.{name}], but no [sources.{name}]"));
        }
        for name in settings.monitors.keys() {
            Self::check_source_name(name, Channel::Document)?;
            if settings.sources.contains_key(name) {
                return Err(format!("{name} names both a source and a monitor"));
            }
        }
        annals_live::share_journals(&mut settings.sources);
        Ok(settings)
    }

    /// `--source` must not take a source for something else.
    pub fn check_source_name(name: &str, channel: Channel) -> std::result::Result<(), String> {
        annals_live::Source::check_name(name).map_err(|error| error.to_string())?;
        if name.eq_ignore_ascii_case(API_SOURCE) || Channel::named(name).is_some_and(|named| named != channel) {
            return Err(format!("{name} cannot name a {channel} source, since it stands for other messages"));
        }
        Ok(())
    }

    /// It is written into settings and instructions.
    pub fn check_public_url(url: &str) -> std::result::Result<(), String> {
        let is_plain = url.chars().all(|letter| letter.is_ascii_alphanumeric() || ":/.-_~%[]".contains(letter));
        if is_plain && reqwest::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Ok(());
        }
        Err("the public URL must be an http or https address with no query".into())
    }

    pub fn master_key(&self, layout: &Layout) -> MasterKeySource {
        match &self.keys {
            Keys { master_key_command: Some(words), .. } => MasterKeySource::Command(words.clone()),
            Keys { master_key_file: Some(path), .. } => MasterKeySource::File(layout.root().join(path)),
            _ => MasterKeySource::File(layout.master_key()),
        }
    }
}

/// Serde quotes a text that stands where something else belongs.
fn without_value(problem: &str) -> String {
    let around =
        problem.split_once("string \"").and_then(|(before, rest)| Some((before, rest.rsplit_once("\", expected")?.1)));
    around.map_or_else(|| problem.into(), |(before, wanted)| format!("{before}string, expected{wanted}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_loads_and_a_mistake_is_placed() {
        let layout = Layout::new("/data");
        assert_eq!(Settings::parse(EXAMPLE).unwrap().master_key(&layout), MasterKeySource::File(layout.master_key()));
        let problem = Settings::parse("[keys]\n\nmaster_key = \"hunter2\"").unwrap_err();
        assert!(problem.starts_with("line 3: unknown field `master_key`") && !problem.contains("hunter2"), "{problem}");
        let problem = Settings::parse("[keys]\nmaster_key_command = \"echo hunter2\"").unwrap_err();
        assert_eq!(problem, "line 2: invalid type: string, expected a sequence");
    }

    #[test]
    fn the_commented_server_settings_are_real() {
        let lines = EXAMPLE.lines().skip_while(|line| *line != "[server]");
        let uncommented: Vec<_> = lines
            .map(|line| {
                line.strip_prefix("# ").filter(|line| line.contains(" = ") || line.starts_with('[')).unwrap_or(line)
            })
            .collect();
        let settings = Settings::parse(&uncommented.join("\n")).unwrap();
        let server = ServerSettings { public_url: None, tls_certificate: None, tls_key: None, ..settings.server };
        assert_eq!(format!("{server:?}"), format!("{:?}", ServerSettings::default()));
        assert_eq!(settings.schedules.compile.0, Schedules::default().compile.0);
    }

    #[test]
    fn server_settings_that_cannot_work_are_refused() {
        for (text, problem) in [
            ("[schedules]\ncompile = \"1 month\"", "line 2: expected \"off\""),
            ("[schedules]\ncompile = \"0 seconds\"", "line 2: expected \"off\""),
            ("[server]\ntls_key = \"key.pem\"", "both tls_certificate and tls_key"),
            ("[server]\nconnections_max = 0", "line 2"),
            ("[server]\npublic_url = \"annals.example.com\"", "http or https"),
        ] {
            assert!(Settings::parse(text).unwrap_err().contains(problem), "{text}");
        }
    }
}
