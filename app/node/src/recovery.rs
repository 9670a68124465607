//! Recovering into a folder that holds no archive.

use std::path::PathBuf;

use annals_archive::{Act, Archive, Options};
use annals_backup::{Cuts, Recovered, Recovery, RecoveryKey};
use annals_disk::{Disk, RealDisk};
use annals_ops::{
    Actor, Code, Credential, Engine, Failure, Notify, Result, Settings, folder,
    operations::backups::{Location, missing_key},
};
use annals_retention::{copies, redaction};

use crate::Session;

/// Not an operation, since there is no archive to run it in.
pub struct Recover {
    pub from: Location,
    pub recovery_key: PathBuf,
    pub logs: Vec<PathBuf>,
    pub has_newest_log: bool,
}

/// It sets the old events aside, and the recovery then purges them as the later log did.
fn cut_again(archive: &Archive, act: &Act, Cuts { sources, copies, originals }: &Cuts) -> annals_archive::Result<()> {
    copies::mask(archive, act, sources, &copies::find(archive, sources, &[])?)?;
    let cut = copies::destroy(archive, act, 0, copies, &|_| true)?;
    // One whose copy is not found again must not pass for rid of it.
    let destroyed = if cut == 0 { Default::default() } else { archive.reader()?.owed(cut)?.passages };
    let originals = originals.iter().copied().filter(|id| destroyed.contains(id) || copies.binary_search(id).is_err());
    redaction::keep_only_texts(archive, act, &Vec::from_iter(originals))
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
        let recovered =
            Recovery { options, act, place: &*place, key: &key, logs, has_newest_log, cut_again: &cut_again, progress }
                .run()?;
        if !layout.settings().exists() {
            RealDisk.replace(&layout.settings(), annals_ops::settings::EXAMPLE.as_bytes())?;
        }
        Ok(recovered)
    }
}
