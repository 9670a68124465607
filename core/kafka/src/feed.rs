//! How is one topic read in order? Each has a consumer of its own, so that none runs far ahead of what is needed.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    error::{KafkaError, RDKafkaErrorCode as Code},
};

use crate::{
    Result,
    client::{Complaints, Kafka},
    records::{Assembler, Record, Whole},
    topics::Topic,
};

/// How long one look waits for a record.
pub(crate) const GLANCE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Isolation {
    Committed,
    /// Shows what aborted transactions left, too.
    Uncommitted,
}

pub(crate) struct Feed {
    kafka: Arc<Kafka>,
    /// `None` only while it is dropped.
    consumer: Option<BaseConsumer<Complaints>>,
    name: String,
    next: i64,
    assembler: Assembler,
    peeked: Option<Whole>,
    /// Where a new feed would go on from.
    resume_at: i64,
}

impl Feed {
    pub fn open(kafka: &Arc<Kafka>, topic: Topic, from: i64, isolation: Isolation) -> Result<Self> {
        let (name, from) = (kafka.config.name(topic), from.max(kafka.bounds(topic)?.0));
        let properties = [
            // librdkafka wants one. Nothing joins it.
            ("group.id", kafka.config.archive.as_str()),
            ("isolation.level", if isolation == Isolation::Committed { "read_committed" } else { "read_uncommitted" }),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("auto.offset.reset", "error"),
            ("check.crcs", "true"),
            ("fetch.queue.backoff.ms", "10"),
            ("fetch.error.backoff.ms", "100"),
            ("queued.max.messages.kbytes", "8192"),
        ];
        let consumer: BaseConsumer<_> = kafka.client(kafka.complaints.clone(), &properties)?;
        let mut assignment = TopicPartitionList::new();
        let assigned = assignment.add_partition_offset(&name, 0, Offset::Offset(from));
        // Without this, the consumer learns of the partition's leader only at its next periodic look.
        let assigned = assigned.and_then(|()| consumer.fetch_metadata(Some(&name), kafka.config.patience()));
        assigned
            .and_then(|_| consumer.assign(&assignment))
            .map_err(|error| kafka.failed(&format!("read {name}"), error))?;
        let (kafka, consumer, assembler) = (kafka.clone(), Some(consumer), Assembler::default());
        Ok(Self { kafka, consumer, name, next: from, assembler, peeked: None, resume_at: from })
    }

    /// `None` if nothing came in time, which is also how a broker that is away shows.
    pub fn record(&mut self, wait: Duration) -> Result<Option<Record>> {
        match self.consumer.as_ref().and_then(|consumer| consumer.poll(wait)) {
            Some(Ok(message)) => {
                self.next = message.offset() + 1;
                let (key, value) = (message.key().unwrap_or_default(), message.payload().unwrap_or_default());
                Ok(Some(Record { offset: message.offset(), key: key.into(), value: value.into() }))
            }
            Some(Err(
                error @ (KafkaError::MessageConsumptionFatal(_)
                | KafkaError::MessageConsumption(
                    Code::AutoOffsetReset | Code::TopicAuthorizationFailed | Code::BadMessage | Code::NotImplemented,
                )),
            )) => Err(self.kafka.failed(&format!("read {}", self.name), error)),
            _ => Ok(None),
        }
    }

    pub fn peek(&mut self, wait: Duration) -> Result<Option<&Whole>> {
        while self.peeked.is_none()
            && let Some(record) = self.record(wait)?
        {
            self.peeked = self.assembler.add(&record)?;
        }
        Ok(self.peeked.as_ref())
    }

    pub fn take(&mut self, wait: Duration) -> Result<Option<Whole>> {
        self.peek(wait)?;
        Ok(self.peeked.take().inspect(|whole| self.resume_at = whole.offsets.1))
    }

    /// `None` once everything before the offset `end` has been taken.
    pub fn take_before(&mut self, end: i64) -> Result<Option<Whole>> {
        self.until(end, |feed| feed.take(GLANCE))
    }

    /// As `take_before`, for single records, markers among them.
    pub fn record_before(&mut self, end: i64) -> Result<Option<Record>> {
        self.until(end, |feed| feed.record(GLANCE))
    }

    /// Whether everything before the offset `end` has been taken.
    pub fn has_reached(&self, end: i64) -> bool {
        match &self.peeked {
            Some(whole) => whole.offsets.0 >= end,
            // Only the consumer sees the records that end transactions.
            None => self.next >= end || self.position() >= end,
        }
    }

    pub fn resume_at(&self) -> i64 {
        self.resume_at
    }

    fn until<T>(&mut self, end: i64, mut look: impl FnMut(&mut Self) -> Result<Option<T>>) -> Result<Option<T>> {
        let began = Instant::now();
        while self.peeked.as_ref().map_or(self.next, |whole| whole.offsets.0) < end {
            if let Some(found) = look(self)? {
                return Ok(Some(found));
            } else if self.has_reached(end) {
                break;
            } else if began.elapsed() > self.kafka.config.patience() {
                return Err(self.kafka.failed(&format!("read to the end of {}", self.name), "nothing more comes"));
            }
        }
        Ok(None)
    }

    fn position(&self) -> i64 {
        let positions = self.consumer.as_ref().and_then(|consumer| consumer.position().ok());
        positions.and_then(|list| list.elements().first()?.offset().to_raw()).unwrap_or(0)
    }
}

impl Drop for Feed {
    /// Closing a consumer takes a tenth of a second or more, which nothing need wait for.
    fn drop(&mut self) {
        let (consumer, mut closing) = (self.consumer.take(), self.kafka.closing.lock());
        closing.retain(|thread| !thread.is_finished());
        closing.extend(std::thread::Builder::new().spawn(move || drop(consumer)));
    }
}
