//! Recovering into a folder that holds no archive.

use std::path::PathBuf;

use annals_archive::{Act, Archive, Options};
use annals_backup::{Recovered, Recovery, RecoveryKey};
use annals_disk::{Disk, RealDisk};
use annals_ops::{
    Actor, Code, Credential, Engine, Failure, Notify, Result, Settings, folder,
    operations::backups::{Location, missing_key},
};
use annals_proto::MessageId;
use annals_retention::copies;

use crate::Session;

/// Not an operation, since there is no archive to run it in.
pub struct Recover {
    pub from: Location,
    pub recovery_key: PathBuf,
    pub logs: Vec<PathBuf>,
    pub has_newest_log: bool,
}

impl Recover {
    pub fn run_in(self, session: &Session, notify: Notify, progress: &dyn Fn(u64, u64)) -> Result<Recovered> {
        let (layout, root) = (session.layout(), session.layout().root());
        let Credential::Owner(name) = session.credential() else {
            return Err(Failure::new(Code::Forbidden, "there is no archive yet to know a token", "unset ANNALS_TOKEN"));
        };
        let place = self.from.open(layout)?;
        let key = RecoveryKey::read(&RealDisk, &self.recovery_key)?.ok_or_else(|| missing_key(&self.recovery_key))?;
        RealDisk.create_folder(root)?;
        let _lock = folder::try_lock(root)?.ok_or_else(|| {
            Failure::usage(format!("{} is in use", root.display()), "recover into a new folder with --data")
        })?;
        let options = &Options { on_notice: notify, ..Engine::options(layout, &Settings::load(layout)?) };
        let (act, logs, has_newest_log) = (&Actor::owner(name).plain_act(), &self.logs, self.has_newest_log);
        let mask_copies = &|archive: &Archive, act: &Act, sources: &[MessageId]| {
            copies::mask(archive, act, sources, &copies::find(archive, sources, &[])?).map(drop)
        };
        let recovered =
            Recovery { options, act, place: &*place, key: &key, logs, has_newest_log, mask_copies, progress }.run()?;
        if !layout.settings().exists() {
            RealDisk.replace(&layout.settings(), annals_ops::settings::EXAMPLE.as_bytes())?;
        }
        Ok(recovered)
    }
}
