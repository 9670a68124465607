//! How does a node join an archive that is in Kafka?

use std::sync::{Arc, atomic::Ordering::SeqCst};

use annals_archive::{Options, Storage};
use annals_proto::{Beacon, NodeProgress};
use annals_vault::{SecretStore, hex, random};
use parking_lot::Mutex;
use prost::Message;

use crate::{
    Config, Driver, Node, Result,
    client::Kafka,
    founding::{log_files, open_copy, sharing_keys, taken},
    node::progress_path,
    presence::Presence,
    shared_files::ArrivingFiles,
};

/// Made up once, and kept in state/, which is not copied to a new node.
fn node_name(options: &Options, host: &str) -> Result<String> {
    let path = options.layout.state().join("node");
    let kept = options.disk.read(&path)?.map(|name| String::from_utf8_lossy(&name).trim().to_owned());
    if let Some(name) = kept.filter(|name| !name.is_empty()) {
        return Ok(name);
    }
    let name = format!("{host}-{}", hex(&random::<3>()));
    options.disk.create_folder(&options.layout.state())?;
    options.disk.replace(&path, format!("{name}\n").as_bytes())?;
    Ok(name)
}

/// Another node's keys/ may have been copied whole, with keys that have since been purged.
fn clear_copy(options: &Options) -> Result<()> {
    let (layout, keys) = (&options.layout, options.layout.keys());
    let (payloads, disk) = (layout.payloads(), &options.disk);
    // An import may be staging attachments already.
    let stored = disk.list(&payloads)?.into_iter().filter(|name| name != "staging").map(|name| payloads.join(name));
    stored.chain([keys.join("pages"), layout.views()]).try_for_each(|path| disk.remove_all(&path))?;
    let files = [keys.join("root"), keys.join("acknowledged"), progress_path(options)];
    Ok(files.iter().try_for_each(|file| disk.remove(file))?)
}

impl Node {
    /// Returns once the node's copy, which is made if there is none, has caught up. `host` begins a new node's name.
    pub fn open(config: Config, options: &Options, host: &str) -> annals_archive::Result<(Driver, SecretStore)> {
        let (keys, kafka) = (sharing_keys(&config, options)?, Arc::new(Kafka::new(config)?));
        let mut files = std::thread::scope(|scope| {
            let opening = scope.spawn(|| ArrivingFiles::open(&kafka));
            kafka.check_topics().and(opening.join().expect("opening does not panic"))
        })?;
        let archive = files.find_archive(&kafka, &keys)?.ok_or_else(|| kafka.not_founded())?;
        if !log_files(options).exists()? {
            clear_copy(options)?;
            files.write(options)?;
        }
        let (copy, secrets) = open_copy(options)?;
        if secrets.archive()[..] != archive {
            return Err(taken(&kafka.config).into());
        }
        let noted = options.disk.read(&progress_path(options))?.and_then(|it| NodeProgress::decode(&it[..]).ok());
        // A copy that was put back from an older one has less than the note says.
        let progress = noted.filter(|it| it.size.max(it.scrubbed) <= copy.head().size()).unwrap_or_default();
        let (node, position) = (node_name(options, host)?, copy.head().size());
        // Known to the others before it holds anything more, so that no purge overlooks it.
        let own = Beacon { node, position, scrubbed: progress.scrubbed, ..Beacon::default() };
        let node = Self {
            presence: Presence::join(&kafka, &keys, own)?,
            progress: Mutex::new(progress),
            options: options.clone(),
            pen: Mutex::default(),
            has_pen: false.into(),
            wants_pen: false.into(),
            explained_at: 0.into(),
            currency: Mutex::default(),
            advanced: Default::default(),
            left_topics: Mutex::default(),
            kafka,
            keys,
            copy,
        };
        let mut driver = Driver::new(Arc::new(node), files);
        driver.catch_up()?;
        // It may have stood for writer only to get past a transaction that was left open.
        driver.node().wants_pen.store(false, SeqCst);
        driver.node().save_progress()?;
        secrets.reload()?;
        Ok((driver, secrets))
    }
}
