//! What stands in for the server: a sink and a state in memory, and a source served on loopback.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    io::{self, Read},
    net::SocketAddr,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use annals_live::{CancellationToken, Host, Question, Settings, Sink, SinkError, Source, State, Stored};
use annals_proto::{Blob, Counts, Item, Record, Version, attachment::Body, item::Subject};
use async_trait::async_trait;
use axum::Router;
use parking_lot::Mutex;
use tokio::{net::TcpListener, task::JoinHandle};

/// Keeps all that it is given, and counts a record as the archive would: by whether its key and wording are new.
#[derive(Default)]
pub struct MemorySink {
    pub items: Mutex<Vec<Item>>,
    pub questions: Mutex<Vec<Question>>,
    blobs: Mutex<Vec<Vec<u8>>>,
    seen: Mutex<HashMap<String, HashSet<String>>>,
    is_broken: AtomicBool,
}

#[async_trait]
impl Sink for MemorySink {
    async fn accept(&self, items: Vec<Item>) -> Result<Stored, SinkError> {
        if self.is_broken.load(Ordering::SeqCst) {
            return Err(SinkError("the disk is full".into()));
        }
        let (mut counts, mut seen) = (Counts::default(), self.seen.lock());
        for record in records(&items) {
            // The archive refuses a whole batch for any of these.
            assert!(!record.key.is_empty() && record.conversation.as_ref().is_some_and(|it| !it.key.is_empty()));
            assert!(!record.versions.is_empty() || record.deletion.is_some() || !record.reactions.is_empty());
            let wordings: Vec<_> = record.versions.iter().map(|it| (&it.text, it.edited_at, files_held(it))).collect();
            let said = format!("{wordings:?} {:?} {:?}", record.deletion, record.reactions);
            let earlier = seen.entry(record.key.clone()).or_default();
            *match (earlier.insert(said), earlier.len()) {
                (false, _) => &mut counts.duplicate,
                (true, 1) => &mut counts.added,
                (true, _) => &mut counts.updated,
            } += 1;
        }
        self.items.lock().extend(items);
        Ok(Stored::durable(counts))
    }

    fn stage(&self, bytes: &mut dyn Read) -> Result<io::Result<(Blob, u64)>, SinkError> {
        let mut held = Vec::new();
        Ok(bytes.read_to_end(&mut held).map(|size| {
            let mut blobs = self.blobs.lock();
            blobs.push(held);
            (Blob { staged: (blobs.len() - 1).to_string(), ..Blob::default() }, size as u64)
        }))
    }

    fn asked(&self, question: Question) {
        self.questions.lock().push(question);
    }
}

fn records(items: &[Item]) -> impl Iterator<Item = &Record> {
    items.iter().filter_map(|item| match &item.subject {
        Some(Subject::Record(record)) => Some(record),
        _ => None,
    })
}

fn files_held(version: &Version) -> usize {
    version.attachments.iter().filter(|file| file.body.is_some()).count()
}

impl MemorySink {
    pub fn set_broken(&self, is_broken: bool) {
        self.is_broken.store(is_broken, Ordering::SeqCst);
    }

    pub fn records(&self) -> Vec<Record> {
        records(&self.items.lock()).cloned().collect()
    }

    pub fn departures(&self) -> Vec<String> {
        let place = |item: &Item| match &item.subject {
            Some(Subject::Departure(departure)) => Some(departure.place.clone()),
            _ => None,
        };
        self.items.lock().iter().filter_map(place).collect()
    }

    /// Each with how many records came before it.
    pub fn successions(&self) -> Vec<(String, String, usize)> {
        let items = self.items.lock();
        let found = items.iter().enumerate().filter_map(|(at, item)| match &item.subject {
            Some(Subject::Succession(it)) => Some((it.former.clone(), it.key.clone(), records(&items[..at]).count())),
            _ => None,
        });
        found.collect()
    }

    pub fn records_of(&self, key: &str) -> Vec<Record> {
        records(&self.items.lock()).filter(|record| record.key == key).cloned().collect()
    }

    /// A message's current wording: the latest, and of those the one with most of its files.
    pub fn current(&self, key: &str) -> Option<Version> {
        let versions = self.records_of(key).into_iter().flat_map(|record| record.versions);
        versions.max_by_key(|version| (version.edited_at, files_held(version), version.attachments.len()))
    }

    /// The current text of each message that is not deleted, in the order of their keys.
    pub fn texts(&self) -> Vec<String> {
        let keys: BTreeSet<_> = self.records().into_iter().map(|record| record.key).collect();
        let live = keys.iter().filter(|key| self.records_of(key).iter().all(|record| record.deletion.is_none()));
        live.filter_map(|key| Some(self.current(key)?.text)).collect()
    }

    /// The bytes of a message's first attachment.
    pub fn file(&self, key: &str) -> Option<Vec<u8>> {
        match self.current(key)?.attachments.into_iter().next()?.body? {
            Body::Inline(bytes) => Some(bytes),
            Body::Blob(blob) => Some(self.blobs.lock()[blob.staged.parse::<usize>().unwrap()].clone()),
            Body::MailPart(_) => None,
        }
    }

    /// Whether any stored text, link or original holds `words`.
    pub fn holds(&self, words: &str) -> bool {
        self.records().iter().any(|record| {
            let originals = record.versions.iter().map(|it| &it.original);
            let mut originals = originals.chain(record.deletion.as_ref().map(|it| &it.original)).flatten();
            let says = |it: &Version| it.text.contains(words) || it.attachments.iter().any(|it| it.url.contains(words));
            record.versions.iter().any(says) || originals.any(|it| String::from_utf8_lossy(&it.bytes).contains(words))
        })
    }
}

#[derive(Default)]
pub struct MemoryState(pub Mutex<HashMap<String, Vec<u8>>>);

impl State for MemoryState {
    fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.lock().get(name).cloned())
    }

    fn write(&self, name: &str, value: &[u8]) -> io::Result<()> {
        self.0.lock().insert(name.into(), value.into());
        Ok(())
    }
}

/// What outlasts a restart.
pub struct Bench {
    pub sink: Arc<MemorySink>,
    pub state: Arc<MemoryState>,
    pub folder: tempfile::TempDir,
}

impl Bench {
    /// With a file for each secret, by name.
    pub fn new(secrets: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, value) in secrets {
            std::fs::write(folder.path().join(name), format!("{value}\n")).unwrap();
        }
        Self { sink: Arc::default(), state: Arc::default(), folder }
    }

    pub fn host(&self) -> Host {
        let (sink, state) = (self.sink.clone(), self.state.clone());
        Host { sink, state, folder: self.folder.path().into(), stop: CancellationToken::new() }
    }

    /// Serves the source's webhooks, but does not start its background task.
    pub async fn connect(&self, settings: &str) -> Running {
        let (settings, host): (Settings, _) = (toml::from_str(settings).unwrap(), self.host());
        let stop = host.stop.clone();
        let source = Source::connect("test", &settings, host).await.unwrap();
        let webhook_url = format!("http://{}/hooks/test", serve(source.router()).await);
        Running { source, webhook_url, stop, task: None }
    }

    pub async fn start(&self, settings: &str) -> Running {
        let mut running = self.connect(settings).await;
        running.task = Some(tokio::spawn(running.source.clone().run()));
        running
    }
}

pub struct Running {
    pub source: Source,
    pub webhook_url: String,
    stop: CancellationToken,
    task: Option<JoinHandle<()>>,
}

impl Running {
    pub async fn shut_down(self) {
        self.stop.cancel();
        if let Some(task) = self.task {
            task.await.unwrap();
        }
    }
}

/// Until the test ends.
pub async fn serve(router: Router) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async { axum::serve(listener, router).await });
    address
}

pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).build().unwrap()
}

/// Waits for `condition`. The limit only keeps a broken test from hanging.
pub async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if condition() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("gave up waiting until {what}");
}

/// The JSON files under a folder of the samples, at any depth.
pub fn samples(folder: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let root = std::env::var_os("ANNALS_SAMPLES").expect("ANNALS_SAMPLES names the folder of samples");
    let (mut waiting, mut found) = (vec![PathBuf::from(root).join(folder)], Vec::new());
    while let Some(path) = waiting.pop() {
        if path.is_dir() {
            waiting.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "json") {
            found.push((path.clone(), std::fs::read(path).unwrap()));
        }
    }
    assert!(!found.is_empty(), "there are no samples in {folder}");
    found.sort();
    found
}

/// RFC 2104, spelled out so that the doubles sign with none of the code that verifies.
pub fn hmac_sha256(key: &str, message: &[u8]) -> String {
    assert!(key.len() <= 64);
    let hash = |pad: u8, text: &[u8]| {
        let block = key.bytes().chain(std::iter::repeat(0)).take(64).map(|byte| byte ^ pad);
        ring::digest::digest(&ring::digest::SHA256, &block.chain(text.iter().copied()).collect::<Vec<_>>())
    };
    hash(0x5c, hash(0x36, message).as_ref()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The records of an export that consists of these files.
pub fn imported(files: &[(&str, serde_json::Value)]) -> Vec<Record> {
    let files: Vec<_> = files.iter().map(|(name, json)| (name, json.to_string())).collect();
    annals_import::Collected::from_files(&files, &Default::default()).unwrap().records
}
