//! How does the writer put records in Kafka? In transactions, under an id that only its newest holder can use.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use annals_proto::{NodeProgress, Position};
use rdkafka::{
    ClientContext, Message,
    config::RDKafkaLogLevel,
    error::{KafkaError, KafkaResult, RDKafkaErrorCode},
    producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext},
};

use crate::{
    Result,
    client::{Complaints, Kafka},
    records::Outgoing,
    topics::Topic,
};

/// The offset after the last record delivered to each topic.
struct Deliveries(Complaints, [AtomicI64; Topic::ALL.len()]);

impl ClientContext for Deliveries {
    fn log(&self, _: RDKafkaLogLevel, _: &str, _: &str) {}

    fn error(&self, error: KafkaError, reason: &str) {
        self.0.error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = usize;

    /// A failure needs no note, since it fails the transaction.
    fn delivery(&self, delivered: &DeliveryResult<'_>, topic: usize) {
        if let Ok(message) = delivered {
            self.1[topic].fetch_max(message.offset() + 1, Relaxed);
        }
    }
}

pub(crate) struct Sender {
    kafka: Arc<Kafka>,
    producer: BaseProducer<Deliveries>,
    names: [String; Topic::ALL.len()],
}

impl Sender {
    /// Shuts out every earlier sender, and settles the transaction that one left open.
    pub fn fence(kafka: &Arc<Kafka>) -> Result<Self> {
        let (config, id) = (&kafka.config, format!("{}.writer", kafka.config.archive));
        let properties = [
            ("transactional.id", id.as_str()),
            ("transaction.timeout.ms", "120000"),
            ("acks", "all"),
            ("linger.ms", "1"),
            ("batch.num.messages", "100000"),
            // A transaction is refused until the one before it has been marked in every topic.
            ("retry.backoff.ms", "5"),
        ];
        let producer: BaseProducer<_> =
            kafka.client(Deliveries(kafka.complaints.clone(), Default::default()), &properties)?;
        let names = Topic::ALL.map(|topic| config.name(topic));
        // Connects at once, and finds each leader before a commit has to wait for it.
        let found =
            names.iter().try_for_each(|name| producer.client().fetch_metadata(Some(name), config.patience()).map(drop));
        let fenced = found.and_then(|()| producer.init_transactions(config.patience() * 2));
        fenced.map_err(|error| kafka.failed("become the writer", error))?;
        Ok(Self { kafka: kafka.clone(), producer, names })
    }

    /// After `Err` the outcome is unknown, and this sender is of no more use: the next one settles it.
    pub fn commit(&self, outgoing: &Outgoing) -> Result<()> {
        if outgoing.records.is_empty() {
            return Ok(());
        }
        self.transact(outgoing).map_err(|error| self.kafka.failed("commit", error))
    }

    /// Once `size` events have been committed, the last of them by this sender.
    pub fn note_progress(&self, size: Position, progress: &mut NodeProgress) {
        let after = |topic: Topic| self.producer.context().1[topic as usize].load(Relaxed);
        progress.size = size;
        progress.log_offset = after(Topic::Log);
        progress.keys_offset = after(Topic::Keys);
        progress.payloads_offset = after(Topic::Payloads);
    }

    fn transact(&self, outgoing: &Outgoing) -> KafkaResult<()> {
        self.producer.begin_transaction()?;
        for (topic, key, value) in &outgoing.records {
            let index = *topic as usize;
            let mut record = BaseRecord::with_opaque_to(&self.names[index], index).partition(0).key(key).payload(value);
            while let Err((error, unsent)) = self.producer.send(record) {
                if error != KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull) {
                    return Err(error);
                }
                self.drain()?;
                record = unsent;
            }
        }
        self.drain()?;
        self.producer.commit_transaction(self.kafka.config.patience())
    }

    /// The producer's own flush waits in steps of a tenth of a second.
    fn drain(&self) -> KafkaResult<()> {
        let (mut waiting, mut moved_at) = (i32::MAX, Instant::now());
        while waiting > 0 {
            self.producer.poll(Duration::from_millis(2));
            let left = self.producer.in_flight_count();
            if left < waiting {
                (waiting, moved_at) = (left, Instant::now());
            } else if moved_at.elapsed() > self.kafka.config.patience() {
                return Err(KafkaError::Flush(RDKafkaErrorCode::OperationTimedOut));
            }
        }
        Ok(())
    }
}
