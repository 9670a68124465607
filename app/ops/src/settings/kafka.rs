//! What does `[kafka]` in annals.toml say?

use std::path::PathBuf;

use annals_live::SecretRef;
use serde::{Deserialize, Serialize};

const TAKEOVER_SECONDS_MAX: u32 = 600;
const STALE_SECONDS_MAX: u32 = 86_400;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct KafkaPlace {
    pub brokers: String,
    pub archive: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KafkaSettings {
    pub brokers: String,
    pub archive: String,
    pub listen: String,
    pub advertise: Option<String>,
    pub attachments: Option<String>,
    pub takeover_seconds: u32,
    pub stale_seconds: u32,
    pub tls: bool,
    pub tls_ca_file: Option<PathBuf>,
    pub tls_certificate: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub sasl_mechanism: Option<String>,
    pub sasl_user: Option<String>,
    pub sasl_password: Option<SecretRef>,
}

impl Default for KafkaSettings {
    fn default() -> Self {
        Self {
            brokers: String::new(),
            archive: String::new(),
            listen: "127.0.0.1:0".into(),
            advertise: None,
            attachments: None,
            takeover_seconds: 5,
            stale_seconds: 15,
            tls: false,
            tls_ca_file: None,
            tls_certificate: None,
            tls_key: None,
            sasl_mechanism: None,
            sasl_user: None,
            sasl_password: None,
        }
    }
}

fn is_address(text: &str) -> bool {
    let is_host = |host: &str| host.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-_[]:".contains(letter));
    text.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && is_host(host) && port.parse::<u16>().is_ok())
}

impl KafkaSettings {
    pub fn check(&self) -> Result<(), String> {
        let is_name = self.archive.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
        let sasl = [self.sasl_mechanism.is_some(), self.sasl_user.is_some(), self.sasl_password.is_some()];
        let mechanism = self.sasl_mechanism.as_deref();
        let problem = if !self.brokers.split(',').all(|broker| is_address(broker.trim())) {
            "brokers is one or more of HOST:PORT, with commas between"
        } else if !is_name || !(1..=200).contains(&self.archive.len()) {
            "archive is 1 to 200 letters, digits, hyphens and underscores"
        } else if !self.advertise.iter().chain([&self.listen]).all(|address| is_address(address)) {
            "listen and advertise are each HOST:PORT"
        } else if self.attachments.as_ref().is_some_and(|place| !place.starts_with("s3://")) {
            "attachments is s3://BUCKET/PREFIX"
        } else if !(1..=TAKEOVER_SECONDS_MAX).contains(&self.takeover_seconds) {
            "takeover_seconds is from 1 to 600"
        } else if !(self.takeover_seconds * 2..=STALE_SECONDS_MAX).contains(&self.stale_seconds) {
            "stale_seconds is at least twice takeover_seconds, and at most a day"
        } else if self.tls_certificate.is_some() != self.tls_key.is_some() {
            "tls_certificate and tls_key go together"
        } else if !self.tls && (self.tls_ca_file.is_some() || self.tls_key.is_some() || mechanism == Some("PLAIN")) {
            "certificates, and SASL PLAIN, need tls = true"
        } else if sasl.contains(&true) && sasl.contains(&false) {
            "sasl_mechanism, sasl_user and sasl_password go together"
        } else if mechanism.is_some_and(|it| !["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"].contains(&it)) {
            "sasl_mechanism is PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512"
        } else {
            return Ok(());
        };
        Err(format!("in [kafka], {problem}"))
    }
}

#[cfg(test)]
mod tests {
    use crate::{Settings, settings::EXAMPLE};

    #[test]
    fn the_commented_kafka_settings_are_real() {
        let lines = EXAMPLE.lines().skip_while(|line| *line != "# [kafka]").take_while(|line| !line.is_empty());
        let lines = lines.map(|line| &line[2..]).filter(|line| line.contains(" = ") || line.starts_with('['));
        let kafka = Settings::parse(&Vec::from_iter(lines).join("\n")).unwrap().kafka.unwrap();
        assert_eq!((kafka.takeover_seconds, kafka.stale_seconds, kafka.tls), (5, 15, true));
    }

    #[test]
    fn settings_that_cannot_work_are_refused() {
        for (brokers, archive, more, problem) in [
            ("kafka", "a", "", "HOST:PORT"),
            ("kafka:9092", "a.b", "", "letters, digits"),
            ("kafka:9092", "a", "takeover_seconds = 4000000000", "from 1 to 600"),
            ("kafka:9092", "a", "stale_seconds = 6", "twice"),
            ("kafka:9092", "a", "tls_ca_file = 'ca.pem'", "need tls = true"),
            ("kafka:9092", "a", "sasl_user = 'ada'", "go together"),
            ("kafka:9092", "a", "sasl_password = 'hunter2'", "by reference"),
        ] {
            let found = Settings::parse(&format!("[kafka]\nbrokers = '{brokers}'\narchive = '{archive}'\n{more}"));
            assert!(found.unwrap_err().contains(problem), "{problem}");
        }
    }
}
