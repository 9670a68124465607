//! How is Kafka reached, and how is a failure to reach it explained?

use std::{
    sync::Arc,
    thread::JoinHandle,
    time::{Duration, Instant},
};

use annals_disk::StorageError;
use annals_objects::S3;
use parking_lot::Mutex;
use rdkafka::{
    ClientConfig, ClientContext,
    config::{FromClientConfigAndContext, RDKafkaLogLevel},
    consumer::{BaseConsumer, Consumer, ConsumerContext},
    error::{KafkaError, RDKafkaErrorCode},
};

use crate::{Result, misconfigured, topics::Topic};

/// It has no `Debug`, since `security` may hold a password.
#[derive(Clone)]
pub struct Config {
    pub brokers: String,
    /// Begins the name of each topic.
    pub archive: String,
    /// librdkafka's properties for TLS and SASL.
    pub security: Vec<(&'static str, String)>,
    /// Without one, attachments travel with their payloads.
    pub bucket: Option<Arc<S3>>,
    /// How long the writer may be silent before another node takes over.
    pub takeover_after: Duration,
    /// How long a node goes on answering after it last knew that it was up to date.
    pub stale_after: Duration,
}

impl Config {
    /// How often a node gives a sign of life.
    pub(crate) fn beat(&self) -> Duration {
        self.takeover_after / 5
    }

    /// How long Kafka is given for one request.
    pub(crate) fn patience(&self) -> Duration {
        self.takeover_after * 2
    }

    pub(crate) fn name(&self, topic: Topic) -> String {
        format!("{}.{}", self.archive, topic.suffix())
    }
}

/// Keeps librdkafka's last complaint, which says more than the timeout that it leads to.
#[derive(Clone, Default)]
pub(crate) struct Complaints(Arc<Mutex<Option<(Instant, String)>>>);

impl ClientContext for Complaints {
    fn log(&self, _: RDKafkaLogLevel, _: &str, _: &str) {}

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            *self.0.lock() = Some((Instant::now(), reason.into()));
        }
    }
}

impl ConsumerContext for Complaints {}

pub(crate) struct Kafka {
    pub config: Config,
    pub complaints: Complaints,
    /// Reads nothing, so that its questions wait behind no fetch.
    pub probe: BaseConsumer<Complaints>,
    /// Threads that are closing consumers.
    pub closing: Mutex<Vec<JoinHandle<()>>>,
}

impl Drop for Kafka {
    /// OpenSSL frees itself as the process exits, and no client may be at work then.
    fn drop(&mut self) {
        self.closing.get_mut().drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn create<C, T>(config: &Config, context: C, properties: &[(&str, &str)]) -> Result<T>
where
    C: ClientContext,
    T: FromClientConfigAndContext<C>,
{
    let mut client = ClientConfig::new();
    let common = [
        ("bootstrap.servers", config.brokers.as_str()),
        ("client.id", "annals"),
        ("allow.auto.create.topics", "false"),
        ("enable.metrics.push", "false"),
        ("reconnect.backoff.max.ms", "1000"),
        ("socket.keepalive.enable", "true"),
        ("socket.nagle.disable", "true"),
    ];
    let security = config.security.iter().map(|(name, value)| (*name, value.as_str()));
    for (name, value) in common.into_iter().chain(security).chain(properties.iter().copied()) {
        client.set(name, value);
    }
    client.create_with_context(context).map_err(|error| {
        // The error's own text would quote the value.
        let cause = match error {
            KafkaError::ClientConfig(_, _, name, _) => format!("{name} has a value that it cannot take"),
            KafkaError::ClientCreation(cause) => cause,
            _ => "a setting holds a zero byte".into(),
        };
        misconfigured(format!("cannot make a Kafka client: {cause}"), "check [kafka] in annals.toml")
    })
}

impl Kafka {
    /// Nothing is sent yet.
    pub fn new(config: Config) -> Result<Self> {
        let complaints = Complaints::default();
        let probe = create(&config, complaints.clone(), &[("isolation.level", "read_uncommitted")])?;
        Ok(Self { config, complaints, probe, closing: Mutex::default() })
    }

    pub fn client<C: ClientContext, T: FromClientConfigAndContext<C>>(
        &self,
        context: C,
        properties: &[(&str, &str)],
    ) -> Result<T> {
        create(&self.config, context, properties)
    }

    /// The first offset, and the one after the last record, whether or not that was committed.
    pub fn bounds(&self, topic: Topic) -> Result<(i64, i64)> {
        let name = self.config.name(topic);
        let bounds = self.probe.fetch_watermarks(&name, 0, self.config.patience());
        bounds.map_err(|error| self.failed(&format!("find the end of {name}"), error))
    }

    pub fn end(&self, topic: Topic) -> Result<i64> {
        Ok(self.bounds(topic)?.1)
    }

    pub fn failed(&self, action: &str, cause: impl std::fmt::Display) -> StorageError {
        // Complaints are heard only when a client is polled.
        while self.probe.poll(Duration::from_millis(1)).is_some() {}
        let complaint = self.complaints.0.lock().clone().filter(|(at, _)| at.elapsed() < self.config.patience() * 2);
        let cause = complaint.map_or_else(|| cause.to_string(), |(_, reason)| format!("{cause}; {reason}"));
        StorageError::Unavailable(format!("cannot {action} in Kafka: {cause}"))
    }
}
