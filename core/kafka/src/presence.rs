//! How does a node show that it lives, and learn that it is still in touch? It hears its own beacons come back.

use std::{
    collections::VecDeque,
    sync::Arc,
    thread::JoinHandle,
    time::{Duration, Instant, SystemTime},
};

use annals_disk::{Clock, StorageError, SystemClock};
use annals_proto::Beacon;
use annals_vault::{SharingKeys, random};
use parking_lot::{Condvar, Mutex};
use prost::Message;
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, ProducerContext};

use crate::{
    Member, Result,
    client::{Complaints, Kafka},
    feed::{Feed, GLANCE, Isolation},
    records::{BEACON, Outgoing},
    roster::Roster,
    topics::Topic,
};

/// Another node's clock is trusted only to tell that a beacon is much older than this.
const CLOCK_ERROR_MAX: Duration = Duration::from_secs(60);
const UNECHOED_MAX: usize = 1024;

/// By two clocks, since the steady one stops while a machine is suspended.
#[derive(Clone, Copy)]
pub(crate) struct Moment(pub Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    pub fn age(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

impl ProducerContext for Complaints {
    type DeliveryOpaque = ();

    fn delivery(&self, _: &DeliveryResult<'_>, (): ()) {}
}

pub(crate) struct Presence {
    kafka: Arc<Kafka>,
    keys: Arc<SharingKeys>,
    producer: BaseProducer<Complaints>,
    state: Mutex<State>,
    echoed: Condvar,
    /// Taking it ends the thread.
    listening: Mutex<Option<JoinHandle<()>>>,
}

struct State {
    own: Beacon,
    roster: Roster,
    unechoed: VecDeque<(u64, Moment)>,
    /// When the last beacon to come back was sent. Everything said before then has been heard.
    in_touch_at: Option<Moment>,
    /// The same, for the last that came back while this node was the writer.
    led_until: Option<Moment>,
    /// Another process gives signs of life under our name.
    has_twin: bool,
}

impl State {
    fn leads(&self) -> bool {
        self.own.claims && self.roster.leader().is_some_and(|it| it.beacon.run == self.own.run && it.beacon.claims)
    }
}

impl Presence {
    /// Returns once the others can know of this node. It gives signs of life until `leave`.
    pub fn join(kafka: &Arc<Kafka>, keys: &Arc<SharingKeys>, own: Beacon) -> Result<Arc<Self>> {
        let timeout = kafka.config.takeover_after.as_millis().to_string();
        let properties =
            [("acks", "all"), ("linger.ms", "0"), ("max.in.flight", "1"), ("message.timeout.ms", &timeout)];
        let own = Beacon { run: u64::from_le_bytes(random()), ..own };
        let state = State {
            own,
            roster: Roster::default(),
            unechoed: VecDeque::new(),
            in_touch_at: None,
            led_until: None,
            has_twin: false,
        };
        let presence = Arc::new(Self {
            producer: kafka.client(kafka.complaints.clone(), &properties)?,
            kafka: kafka.clone(),
            keys: keys.clone(),
            state: Mutex::new(state),
            echoed: Condvar::new(),
            listening: Mutex::default(),
        });
        let mut feed = Feed::open(kafka, Topic::Nodes, 0, Isolation::Uncommitted)?;
        let (kept, mut listening) = (presence.clone(), presence.listening.lock());
        *listening = Some(std::thread::spawn(move || {
            let mut beat_at = Instant::now();
            while kept.listening.lock().is_some() {
                if beat_at.elapsed() >= kept.kafka.config.beat() {
                    beat_at = Instant::now();
                    kept.announce(|_| {});
                }
                kept.listen(&mut feed);
            }
        }));
        drop(listening);
        presence.sync().inspect_err(|_| presence.leave())?;
        Ok(presence)
    }

    pub fn leave(&self) {
        let thread = self.listening.lock().take();
        let _ = thread.map(JoinHandle::join);
    }

    /// Changes what this node says of itself, from its next beacon on.
    pub fn update(&self, change: impl FnOnce(&mut Beacon)) {
        change(&mut self.state.lock().own);
    }

    /// As `update`, and sends a beacon now.
    pub fn announce(&self, change: impl FnOnce(&mut Beacon)) {
        let mut state = self.state.lock();
        change(&mut state.own);
        self.beat(&mut state);
    }

    /// Returns once everything that any node said before the call has been heard.
    pub fn sync(&self) -> Result<()> {
        let (mut state, began) = (self.state.lock(), Instant::now());
        self.beat(&mut state);
        while state.in_touch_at.is_none_or(|at| at.0 < began) {
            if self.echoed.wait_until(&mut state, began + self.kafka.config.patience()).timed_out() {
                drop(state);
                return Err(self.kafka.failed("reach the other nodes", "this node's beacon has not come back"));
            }
        }
        Ok(())
    }

    /// Asks to be the writer, unless one lives.
    pub fn claim_if_vacant(&self) {
        let (mut state, config) = (self.state.lock(), &self.kafka.config);
        let is_in_touch = state.in_touch_at.is_some_and(|at| at.age() < config.takeover_after);
        let is_vacant = state.roster.leader().is_none_or(|leader| leader.silent_for >= config.takeover_after);
        if is_in_touch && is_vacant && !state.own.claims && !state.has_twin {
            (state.own.term, state.own.claims) = (state.roster.term + 1, true);
            self.beat(&mut state);
        }
    }

    pub fn leads(&self) -> bool {
        let state = self.state.lock();
        state.leads() && state.roster.term == state.own.term
    }

    /// No other node had begun to take over before then.
    pub fn led_until(&self) -> Option<Moment> {
        self.state.lock().led_until
    }

    pub fn check_in_touch(&self) -> Result<()> {
        let state = self.state.lock();
        let problem = match state.in_touch_at {
            _ if state.has_twin => "another node has this one's name: stop one of them, and remove its state/node",
            Some(at) if at.age() <= self.kafka.config.stale_after => return Ok(()),
            _ => "this node is cut off from Kafka",
        };
        Err(StorageError::Unavailable(problem.into()))
    }

    pub fn own(&self) -> Beacon {
        self.state.lock().own.clone()
    }

    pub fn members(&self) -> Vec<Member> {
        let state = self.state.lock();
        let own = Member { beacon: state.own.clone(), silent_for: Duration::ZERO };
        let members = state.roster.members.values();
        members.map(|member| if member.beacon.node == own.beacon.node { &own } else { member }).cloned().collect()
    }

    /// If it lives.
    pub fn leader(&self) -> Option<Beacon> {
        let state = self.state.lock();
        state.roster.leader().filter(|it| it.silent_for < self.kafka.config.takeover_after).map(|it| it.beacon.clone())
    }

    pub fn hears_a_server(&self) -> bool {
        let serves = |it: &Member| !it.beacon.address.is_empty() && it.silent_for < self.kafka.config.takeover_after;
        self.state.lock().roster.members.values().any(serves)
    }

    /// Its own next beacon, if it ever sends one, undoes this.
    pub fn remove(&self, member: Member) -> Result<()> {
        self.send(&Beacon { removed: true, claims: false, ..member.beacon });
        self.sync()
    }

    fn beat(&self, state: &mut State) {
        if !state.own.claims {
            state.own.term = state.roster.term;
        }
        (state.own.number, state.own.sent_at) = (state.own.number + 1, SystemClock.now());
        if state.unechoed.len() == UNECHOED_MAX {
            state.unechoed.pop_front();
        }
        state.unechoed.push_back((state.own.number, Moment::now()));
        self.send(&state.own);
    }

    /// One that is lost never comes back, which is all that anyone needs to know.
    fn send(&self, beacon: &Beacon) {
        let (mut outgoing, name) = (Outgoing::default(), self.kafka.config.name(Topic::Nodes));
        outgoing.put(Topic::Nodes, beacon.node.as_bytes(), &self.keys.tagged(BEACON, &beacon.encode_to_vec()), false);
        for (_, key, value) in &outgoing.records {
            let _ = self.producer.send(BaseRecord::to(&name).partition(0).key(key).payload(value));
        }
    }

    fn listen(&self, feed: &mut Feed) {
        self.producer.poll(Duration::ZERO);
        match feed.take(GLANCE) {
            Ok(None) => {}
            Ok(Some(whole)) => {
                let beacon = self.keys.untagged(BEACON, &whole.value).and_then(|bytes| Beacon::decode(bytes).ok());
                beacon.into_iter().for_each(|beacon| self.hear(beacon));
            }
            Err(_) => {
                std::thread::sleep(self.kafka.config.beat());
                let end = self.kafka.end(Topic::Nodes).map(|end| end.min(feed.resume_at()));
                if let Ok(again) = end.and_then(|at| Feed::open(&self.kafka, Topic::Nodes, at, Isolation::Uncommitted))
                {
                    *feed = again;
                }
            }
        }
    }

    fn hear(&self, beacon: Beacon) {
        let state = &mut *self.state.lock();
        let is_echo = beacon.run == state.own.run && !beacon.removed;
        let is_our_claim = is_echo && beacon.claims && beacon.term == state.own.term;
        let mut age = Duration::ZERO;
        if state.in_touch_at.is_none() {
            let by_clocks = SystemClock.now().saturating_sub(beacon.sent_at).max(0);
            age = Duration::from_micros(by_clocks as u64).saturating_sub(CLOCK_ERROR_MAX);
        } else if beacon.node == state.own.node && beacon.run != state.own.run && !beacon.removed {
            state.has_twin = true;
        }
        if is_echo && let Some(index) = state.unechoed.iter().position(|(number, _)| *number == beacon.number) {
            let sent_at = state.unechoed[index].1;
            state.unechoed.drain(..=index);
            // A gap in our own beacons says nothing about the others.
            let gap = state.in_touch_at.replace(sent_at).map(|before| sent_at.0.saturating_duration_since(before.0));
            state.roster.pass(gap.unwrap_or_default().min(self.kafka.config.beat() * 2));
            self.echoed.notify_all();
        }
        state.roster.hear(beacon, age);
        if state.has_twin || state.roster.term > state.own.term || (is_our_claim && !state.leads()) {
            state.own.claims = false;
        } else if is_our_claim {
            state.led_until = state.in_touch_at;
        }
    }
}
