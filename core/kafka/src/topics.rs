//! Which topics does an archive have, and which of their settings would lose data?

use std::collections::BTreeMap;

use futures_executor::block_on;
use rdkafka::{
    admin::{
        AdminClient, AdminOptions, AlterConfig, ConfigEntry, ConfigSource, NewTopic, ResourceSpecifier,
        TopicReplication,
    },
    consumer::Consumer,
    error::RDKafkaErrorCode,
    metadata::Metadata,
};

use crate::{
    Result,
    client::{Complaints, Kafka},
    misconfigured,
};

/// librdkafka's batches are at most this large.
const BATCH_BYTES_MAX: i64 = 1_000_000;
const COMPACTION_LAG: &str = "max.compaction.lag.ms";
const DIRTY_RATIO: &str = "min.cleanable.dirty.ratio";
/// What a marker supersedes goes within a week, even if nobody hurries the cleaner.
const RESTING_LAG: (&str, &str) = (COMPACTION_LAG, "604800000");
/// How long a broker keeps a segment that its cleaner has replaced.
const DELETE_DELAY: (&str, &str) = ("file.delete.delay.ms", "500");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    Log,
    Keys,
    Payloads,
    State,
    Nodes,
}

/// How soon the brokers compact the keys and payloads. Each compaction rewrites the whole topic.
#[derive(Clone, Copy)]
pub(crate) enum Pace {
    /// A record that comes half a second after a segment's first closes that segment.
    Rolling,
    /// Whatever is in a closed segment is compacted at once.
    Cleaning,
    Resting,
}

impl Topic {
    pub const ALL: [Self; 5] = [Self::Log, Self::Keys, Self::Payloads, Self::State, Self::Nodes];
    pub const ERASABLE: [Self; 2] = [Self::Keys, Self::Payloads];

    pub fn suffix(self) -> &'static str {
        ["log", "keys", "payloads", "state", "nodes"][self as usize]
    }

    /// Nothing else will do.
    fn required(self, replicas: usize) -> Vec<(&'static str, &'static str)> {
        let mut settings = vec![("unclean.leader.election.enable", "false")];
        match self {
            Self::Log => {
                settings.extend([("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")]);
            }
            _ => settings.extend([("cleanup.policy", "compact"), ("min.compaction.lag.ms", "0")]),
        }
        // With no replica to fall back on, an acknowledgement must wait for the disk.
        if replicas == 1 && self != Self::Nodes {
            settings.push(("flush.messages", "1"));
        }
        settings
    }

    fn advised(self) -> [Option<(&'static str, &'static str)>; 2] {
        match self {
            Self::Log => [None, None],
            Self::Keys | Self::Payloads => [Some(RESTING_LAG), Some(DELETE_DELAY)],
            // Every start reads these whole.
            Self::State | Self::Nodes => [Some((COMPACTION_LAG, "600000")), None],
        }
    }
}

fn replicas_for(brokers: usize) -> usize {
    brokers.clamp(1, 3)
}

fn in_sync_for(replicas: usize) -> &'static str {
    if replicas > 1 { "2" } else { "1" }
}

/// The settings that must change, with their safe values.
fn faults(topic: Topic, replicas: usize, settings: &BTreeMap<&str, &str>) -> Vec<(&'static str, String)> {
    let number = |name| settings.get(name).and_then(|value| value.parse::<i64>().ok()).unwrap_or(0);
    let wrong = topic.required(replicas).into_iter().filter(|(name, value)| settings.get(name) != Some(value));
    let mut faults = Vec::from_iter(wrong.map(|(name, value)| (name, value.to_owned())));
    if !(replicas.min(2) as i64..=replicas as i64).contains(&number("min.insync.replicas")) {
        faults.push(("min.insync.replicas", in_sync_for(replicas).into()));
    }
    if number("max.message.bytes") < BATCH_BYTES_MAX {
        faults.push(("max.message.bytes", BATCH_BYTES_MAX.to_string()));
    }
    faults
}

impl Kafka {
    /// Those that are missing. It waits until the broker knows them.
    pub fn create_topics(&self) -> Result<()> {
        let metadata = self.metadata(Topic::Log)?;
        let (replicas, names) = (replicas_for(metadata.brokers().len()), Topic::ALL.map(|it| self.config.name(it)));
        let mut missing = Vec::new();
        for (topic, name) in Topic::ALL.into_iter().zip(&names) {
            if self.replicas(topic)?.is_none() {
                let mut new = NewTopic::new(name, 1, TopicReplication::Fixed(replicas as i32));
                new.config = topic.required(replicas);
                new.config.extend(topic.advised().into_iter().flatten());
                missing.push(new.set("min.insync.replicas", in_sync_for(replicas)).set("max.message.bytes", "1048588"));
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let made = block_on(self.admin()?.create_topics(&missing, &self.admin_options()));
        for made in made.map_err(|error| self.failed("create the topics", error))? {
            if let Err((name, code)) = made
                && code != RDKafkaErrorCode::TopicAlreadyExists
            {
                let help = "let this user create topics, or create them as docs/kafka.md describes";
                return Err(misconfigured(format!("Kafka will not create the topic {name}: {code}"), help));
            }
        }
        let began = std::time::Instant::now();
        while Topic::ALL.into_iter().any(|topic| self.bounds(topic).is_err()) {
            if began.elapsed() > self.config.patience() {
                return Err(self.failed("find the new topics", "they have no leader"));
            }
            std::thread::sleep(self.config.beat() / 10);
        }
        Ok(())
    }

    pub fn check_topics(&self) -> Result<()> {
        let (brokers, mut replicas) = (self.metadata(Topic::Log)?.brokers().len(), Vec::new());
        for topic in Topic::ALL {
            let name = self.config.name(topic);
            let count = self.replicas(topic)?.ok_or_else(|| self.not_founded())?;
            if count < replicas_for(brokers) {
                let problem =
                    format!("the topic {name} has {count} of the {} replicas it needs", replicas_for(brokers));
                return Err(misconfigured(problem, "add replicas with kafka-reassign-partitions.sh"));
            }
            replicas.push(count);
        }
        let described = self.describe(&self.admin()?, &Topic::ALL)?;
        for ((topic, entries), replicas) in Topic::ALL.into_iter().zip(described).zip(replicas) {
            let settings = entries.iter().filter_map(|it| Some((it.name.as_str(), it.value.as_deref()?))).collect();
            let (faults, name) = (faults(topic, replicas, &settings), self.config.name(topic));
            if !faults.is_empty() {
                let found = faults.iter().map(|(name, _)| format!("{name}={}", settings.get(name).unwrap_or(&"")));
                let safe = Vec::from_iter(faults.iter().map(|(name, value)| format!("{name}={value}"))).join(",");
                return Err(misconfigured(
                    format!("the topic {name} is not safe for an archive: {}", Vec::from_iter(found).join(", ")),
                    format!(
                        "kafka-configs.sh --bootstrap-server {} --alter --topic {name} --add-config {safe}",
                        self.config.brokers
                    ),
                ));
            }
        }
        Ok(())
    }

    pub fn not_founded(&self) -> annals_disk::StorageError {
        misconfigured(
            format!("Kafka holds no archive named {}, or only part of one", self.config.archive),
            "check [kafka] in annals.toml; `annals init` makes an archive there, and `annals migrate` moves this one",
        )
    }

    pub fn set_pace(&self, pace: Pace) -> Result<()> {
        let ours: &[_] = match pace {
            Pace::Rolling => &[(COMPACTION_LAG, "500"), (DIRTY_RATIO, "0"), DELETE_DELAY],
            Pace::Cleaning => &[RESTING_LAG, (DIRTY_RATIO, "0"), DELETE_DELAY],
            Pace::Resting => &[RESTING_LAG, DELETE_DELAY],
        };
        let (admin, names) = (self.admin()?, Topic::ERASABLE.map(|topic| self.config.name(topic)));
        let described = self.describe(&admin, &Topic::ERASABLE)?;
        // The request replaces all of a topic's own settings, so it repeats the others.
        let changes = names.iter().zip(&described).map(|(name, entries)| {
            let kept = entries.iter().filter(|it| it.source == ConfigSource::DynamicTopic && it.name != DIRTY_RATIO);
            let kept = kept.filter_map(|it| Some((it.name.as_str(), it.value.as_deref()?)));
            AlterConfig {
                specifier: ResourceSpecifier::Topic(name),
                entries: kept.chain(ours.iter().copied()).collect(),
            }
        });
        let altered = block_on(admin.alter_configs(&Vec::from_iter(changes), &self.admin_options()));
        let failed = |cause: String| self.failed("change how soon the topics are compacted", cause);
        let mut altered = altered.map_err(|error| failed(error.to_string()))?.into_iter();
        altered.try_for_each(|altered| altered.map(drop).map_err(|(_, code)| failed(code.to_string())))
    }

    fn metadata(&self, topic: Topic) -> Result<Metadata> {
        let metadata = self.probe.fetch_metadata(Some(&self.config.name(topic)), self.config.patience());
        metadata.map_err(|error| self.failed("find the topics", error))
    }

    /// `None` if there is no such topic.
    fn replicas(&self, topic: Topic) -> Result<Option<usize>> {
        let (metadata, name) = (self.metadata(topic)?, self.config.name(topic));
        let Some(found) = metadata.topics().first() else { return Ok(None) };
        match (found.error().map(RDKafkaErrorCode::from), found.partitions()) {
            (Some(RDKafkaErrorCode::UnknownTopicOrPartition), _) => Ok(None),
            (Some(code), _) => Err(self.failed(&format!("find {name}"), code)),
            (None, [only]) => Ok(Some(only.replicas().len())),
            (None, many) => Err(misconfigured(
                format!("the topic {name} has {} partitions, and only one keeps order", many.len()),
                "partitions cannot be removed: `annals migrate` to another name",
            )),
        }
    }

    fn describe(&self, admin: &AdminClient<Complaints>, topics: &[Topic]) -> Result<Vec<Vec<ConfigEntry>>> {
        let names = Vec::from_iter(topics.iter().map(|&topic| self.config.name(topic)));
        let asked = Vec::from_iter(names.iter().map(|name| ResourceSpecifier::Topic(name)));
        let failed = |cause: String| self.failed("read the topics' settings", cause);
        let described = block_on(admin.describe_configs(&asked, &self.admin_options()));
        let mut described = Vec::from_iter(described.map_err(|error| failed(error.to_string()))?.into_iter().flatten());
        let entries = names.iter().map(|name| {
            let wanted = rdkafka::admin::OwnedResourceSpecifier::Topic(name.clone());
            let found = described.iter_mut().find(|it| it.specifier == wanted && !it.entries.is_empty());
            found
                .map(|it| std::mem::take(&mut it.entries))
                .ok_or_else(|| failed(format!("{name} shows none to this user")))
        });
        entries.collect()
    }

    fn admin(&self) -> Result<AdminClient<Complaints>> {
        self.client(self.complaints.clone(), &[])
    }

    fn admin_options(&self) -> AdminOptions {
        let patience = self.config.patience();
        AdminOptions::new().request_timeout(Some(patience * 2)).operation_timeout(Some(patience))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults_with(topic: Topic, replicas: usize, change: (&'static str, &'static str)) -> Vec<(&'static str, String)> {
        let safe = [("min.insync.replicas", in_sync_for(replicas)), ("max.message.bytes", "1048588"), change];
        faults(topic, replicas, &topic.required(replicas).into_iter().chain(safe).collect())
    }

    #[test]
    fn each_unsafe_setting_is_named_with_its_fix() {
        for (topic, replicas, change, fix) in [
            (Topic::Log, 3, ("retention.ms", "604800000"), "-1"),
            (Topic::Log, 3, ("retention.bytes", "1000"), "-1"),
            (Topic::Log, 3, ("cleanup.policy", "compact"), "delete"),
            (Topic::Log, 3, ("min.insync.replicas", "1"), "2"),
            (Topic::Log, 1, ("flush.messages", "9223372036854775807"), "1"),
            (Topic::Keys, 3, ("cleanup.policy", "compact,delete"), "compact"),
            (Topic::Keys, 3, ("min.compaction.lag.ms", "1000"), "0"),
            (Topic::Payloads, 2, ("unclean.leader.election.enable", "true"), "false"),
            (Topic::Payloads, 3, ("max.message.bytes", "1000"), "1000000"),
        ] {
            assert_eq!(faults_with(topic, replicas, change), [(change.0, fix.to_owned())]);
        }
        assert_eq!(faults_with(Topic::Log, 3, ("min.insync.replicas", "3")), []);
    }
}
