//! How is an archive made in Kafka, joined there, or moved there?

use std::fs::File;

use annals_archive::{Archive, Layout, Options};
use annals_disk::{Disk, RealDisk, StorageError};
use annals_kafka::Founding;
use annals_log::{Head, LogFiles};
use annals_ops::{
    Code, Credential, Engine, Failure, Result, Settings, folder,
    settings::{EXAMPLE, KafkaPlace},
};
use annals_vault::MasterKey;
use base64::{Engine as _, engine::general_purpose::STANDARD as BASE64};

use super::Migrated;
use crate::Session;

/// The settings as they are to be.
struct Plan<'a> {
    layout: &'a Layout,
    settings: Settings,
    /// The file's new text, if it changes.
    text: Option<String>,
}

impl<'a> Plan<'a> {
    fn new(layout: &'a Layout, place: Option<KafkaPlace>) -> Result<Self> {
        let settings = Settings::load(layout)?;
        let place = match (place, &settings.kafka) {
            (Some(place), None) => place,
            (Some(place), Some(set)) if (&place.brokers, &place.archive) != (&set.brokers, &set.archive) => {
                let problem = format!("annals.toml says that this is {} at {}", set.archive, set.brokers);
                return Err(Failure::usage(problem, "leave out --kafka and --archive, or change [kafka] there"));
            }
            _ => return Ok(Self { layout, settings, text: None }),
        };
        let before = RealDisk.read(&layout.settings())?.unwrap_or_else(|| EXAMPLE.into());
        let table = toml::to_string(&place).expect("it is plain data");
        let before = Settings::text_of(&before).map_err(|problem| Failure::usage(problem, "correct annals.toml"))?;
        let text = format!("{before}\n[kafka]\n{table}");
        let settings =
            Settings::parse(&text).map_err(|problem| Failure::usage(problem, "check --kafka and --archive"))?;
        Ok(Self { layout, settings, text: Some(text) })
    }

    fn prepare(&self) -> Result<Founding> {
        let kafka = self.settings.kafka.as_ref().ok_or_else(|| {
            Failure::usage("it is not said where to", "give --kafka and --archive, or write [kafka] in annals.toml")
        })?;
        Ok(Founding::prepare(super::member::config(kafka, self.layout.root())?)?)
    }

    fn options(&self) -> Options {
        Engine::options(self.layout, &self.settings)
    }

    /// From here on no command takes the folder for an archive on files.
    fn save(&self) -> std::result::Result<(), StorageError> {
        RealDisk.create_folder(self.layout.root())?;
        Ok(self.text.iter().try_for_each(|text| RealDisk.replace(&self.layout.settings(), text.as_bytes()))?)
    }

    fn log(&self) -> LogFiles {
        LogFiles::new(self.options().disk, &self.layout.log())
    }

    fn lock(&self) -> Result<File> {
        let held = || Failure::new(Code::Failed, "another process holds the archive", "stop it, and try again");
        folder::try_lock(self.layout.root())?.ok_or_else(held)
    }
}

fn owner(session: &Session) -> Result<&str> {
    match session.credential() {
        Credential::Owner(name) => Ok(name),
        _ => Err(Failure::new(Code::Forbidden, "only the data folder's owner may do this", "unset ANNALS_TOKEN")),
    }
}

/// Leaves the folder such that opening it gives an archive: on files, new in Kafka, or the one that is there.
pub fn init(session: &Session, place: Option<KafkaPlace>) -> Result<()> {
    let layout = session.layout();
    if place.is_none() && !layout.settings().is_file() {
        return folder::create_archive(layout);
    }
    let plan = Plan::new(layout, place)?;
    let Some(kafka) = &plan.settings.kafka else { return folder::create_archive(layout) };
    folder::refuse_half_recovered(layout)?;
    let has_log = plan.log().exists()?;
    if has_log && plan.text.is_some() {
        let problem = format!("there is an archive on files in {}", layout.root().display());
        return Err(Failure::usage(problem, "`annals migrate` moves it to Kafka"));
    }
    // We would delete what is in some of them.
    let ours = [layout.log(), layout.payloads(), layout.views(), layout.wiki(), layout.state()];
    if let Some(taken) = ours.iter().find(|path| path.exists() && !folder::has_archive(layout)) {
        let problem = format!("{} exists, and is not an archive's", taken.display());
        return Err(Failure::usage(problem, "choose an empty or new folder with --data"));
    }
    let (founder, founding, options) = (owner(session)?, plan.prepare()?, plan.options());
    if founding.is_founded()? {
        options.master_key.load(&RealDisk, false).map_err(|error| {
            let help = "to join it, copy keys/master.key from one of its nodes; for a new archive, choose another name";
            Failure::new(Code::Settings, format!("Kafka holds an archive named {}, and {error}", kafka.archive), help)
        })?;
        return Ok(plan.save()?);
    }
    plan.save()?;
    let _lock = plan.lock()?;
    // Filling lost topics from whichever node starts first could cut the log short, so that takes `migrate`.
    if Archive::open(Options { founder: founder.into(), ..plan.options() })?.reader()?.bookmark().position == 1 {
        founding.upload(&options, &mut || Ok(()), &|_, _| {})?;
    }
    Ok(())
}

/// Safe to repeat until it has finished.
pub fn migrate(session: &Session, place: Option<KafkaPlace>, progress: &dyn Fn(u64, u64)) -> Result<Migrated> {
    let (layout, _) = (session.layout(), owner(session)?);
    folder::refuse_half_recovered(layout)?;
    let plan = Plan::new(layout, place)?;
    if !plan.log().exists()? {
        let problem = format!("there is no archive in {}", layout.root().display());
        return Err(Failure::new(Code::NoArchive, problem, "--data or ANNALS_DATA names another folder"));
    }
    let _lock = plan.lock()?;
    if MasterKey::is_handing_over(&RealDisk, &layout.keys())? {
        return Err(Failure::usage("the master key is being rotated", "finish that first"));
    }
    let founding = plan.prepare()?;
    if founding.is_founded()? {
        let help = "choose another name, unless it is this archive and there is nothing left to do";
        return Err(Failure::usage("Kafka already holds an archive of that name", help));
    }
    let uploaded = founding.upload(&plan.options(), &mut || plan.save(), progress)?;
    let root = |head: &Head| BASE64.encode(head.tree.root());
    let (root_before, root_after) = (root(&uploaded.on_files), root(&uploaded.in_kafka));
    Ok(Migrated { events: uploaded.in_kafka.size(), root_before, root_after })
}
