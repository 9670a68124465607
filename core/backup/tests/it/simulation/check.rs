//! Did the machine keep its promises through a crash?

use std::{collections::BTreeSet, error::Error, path::Path};

use annals_archive::{
    Access, Archive, Layout, Options,
    testing::{act, all, opened_views},
    verify::{Verification, verify},
};
use annals_disk::Disk;
use annals_log::Trust;
use annals_proto::State;

use super::{
    script::{Machine, Promises, Step, word},
    view::{self, Texts},
};

pub type Checked<T = ()> = Result<T, Box<dyn Error>>;

fn ensure(is_so: bool, otherwise: &str) -> Checked {
    if is_so { Ok(()) } else { Err(otherwise.into()) }
}

fn sound(report: Verification, when: &str) -> Checked {
    report.faults.first().map_or(Ok(()), |fault| Err(format!("verify fails {when}: {fault}").into()))
}

fn numbers(archive: &Archive, state: Option<State>) -> BTreeSet<u32> {
    let messages = all(archive, &Access::EVERYTHING).into_iter();
    let wanted = messages.filter(|message| state.is_none_or(|state| message.row.state() == state));
    let number = |message: annals_archive::Message| {
        let number = message.origin_id.parse().unwrap();
        assert!(message.text().starts_with(&word(number)));
        number
    };
    wanted.map(number).collect()
}

fn nothing_readable_but(machine: &Machine, is_allowed: impl Fn(u32) -> bool, when: &str) -> Checked {
    let words = |bytes: &[u8]| -> Vec<u32> {
        String::from_utf8_lossy(bytes)
            .split("word")
            .skip(1)
            .filter_map(|rest| rest.split_once(';')?.0.parse().ok())
            .collect()
    };
    for (path, bytes) in machine.disk.files() {
        ensure(words(&bytes).is_empty(), &format!("a word is in clear in {} {when}", path.display()))?;
    }
    for folder in opened_views(&machine.options("archive"))? {
        let is_clean = folder.contents.iter().flat_map(|bytes| words(bytes)).all(&is_allowed);
        ensure(is_clean, &format!("a purged word is in {} {when}", folder.path.display()))?;
    }
    Ok(())
}

pub fn after_crash(machine: &Machine, promises: &Promises) -> Checked {
    let options = machine.options("archive");
    nothing_readable_but(machine, |number| !promises.purged.contains(&number), "before the restart")?;
    if promises.archive_exists {
        sound(verify(&options, &Trust::default(), None, &|_, _| {})?, "before the restart")?;
    }
    if promises.step == Step::Recover {
        return recovery(machine, promises);
    }
    let archive = Archive::open(options.clone())?;
    let (reader, present, live) = (archive.reader()?, numbers(&archive, None), numbers(&archive, Some(State::Live)));
    let alarming = machine.notices.lock().iter().find(|notice| !notice.starts_with("rebuilding")).cloned();
    alarming.map_or(Ok(()), Err)?;
    ensure(present.is_superset(&promises.kept), "an acknowledged message is lost")?;
    ensure(live.is_superset(&(&promises.kept - &promises.maybe_hidden)), "a live message is hidden")?;
    ensure(live.is_disjoint(&promises.hidden), "a forgotten message is back")?;
    ensure(present.is_disjoint(&promises.purged), "a purged message is back")?;
    ensure(reader.holds()?.len() >= promises.holds, "a hold is lost")?;
    ensure(reader.unfinished_purges()?.is_empty(), "a purge is unfinished")?;
    ensure(!archive.is_master_key_rotating()? || promises.step == Step::RotateMaster, "a rotation is unfinished")?;
    nothing_readable_but(machine, |number| present.contains(&number), "after the restart")?;
    let shown = archive.view(view::NAME, |view: &mut Texts, _| Ok(view.texts.len()))?;
    ensure(shown == live.len(), "the view differs from the store")?;
    if matches!(promises.step, Step::Backup | Step::Purge) && promises.archive_exists {
        backup(machine, promises, &archive, &present)?;
    }
    archive.write(|writer| writer.record_read(&act(), &[], Vec::new()))?;
    sound(verify(&options, &Trust::default(), None, &|_, _| {})?, "after the restart")
}

fn backup(machine: &Machine, promises: &Promises, archive: &Archive, present: &BTreeSet<u32>) -> Checked {
    let reader = archive.reader()?;
    let known = reader.backups()?;
    let is_finished = known.iter().any(|backup| backup.last_completed().is_some());
    ensure(is_finished || promises.backed_up.is_none(), "the log forgot a backup")?;
    ensure(known.len() <= 1, "one place counts as two backups")?;
    // A purge does not touch the backup, so there it is enough to ask the log.
    let lingers = known.first().map(|backup| reader.purges_lingering_in(backup)).transpose()?;
    let is_said_clear = lingers.is_none_or(|purges| purges.is_empty());
    let has_manifest =
        machine.disk.list(Path::new("/backup"))?.iter().any(|it| it == "manifest" || it == "manifest.spare");
    if !(is_finished || has_manifest) || (promises.step == Step::Purge && !is_said_clear) {
        return Ok(());
    }
    ensure(!known.is_empty(), "there is a backup that the log does not know")?;
    machine.recover("checked", &[])?;
    let recovered = numbers(&Archive::open(Options { views: Vec::new(), ..machine.options("checked") })?, None);
    ensure(!is_said_clear || recovered.is_subset(present), "the backup yields what was purged, and is said not to")?;
    let Some((kept, purged)) = &promises.backed_up else { return Ok(()) };
    ensure(recovered.is_superset(&(kept & &promises.kept)), "the backup lost a message")?;
    ensure(recovered.is_disjoint(purged), "a refreshed backup yields what was purged")
}

/// As an operator would: runs it again unless the folder can be served.
pub fn finish_recovery(machine: &Machine) -> annals_backup::Result<()> {
    let layout = Layout::new("/recovered");
    if annals_backup::is_unfinished(&machine.disk, &layout)? || machine.disk.list(&layout.keys())?.is_empty() {
        machine.recover("recovered", &["/archive".into()])?;
    }
    Ok(())
}

fn recovery(machine: &Machine, promises: &Promises) -> Checked {
    finish_recovery(machine)?;
    let options = machine.options("recovered");
    let archive = Archive::open(options.clone())?;
    let (present, live) = (numbers(&archive, None), numbers(&archive, Some(State::Live)));
    let (kept, _) = promises.backed_up.as_ref().ok_or("there was no backup")?;
    ensure(present == kept & &promises.kept, "the recovery lost a message, or brought back a purged one")?;
    ensure(live.is_disjoint(&promises.hidden), "the recovery brought back a forgotten message")?;
    let is_fenced =
        archive.reader()?.retention_pause()?.is_some() && archive.verifier_key().name().matches('/').count() == 2;
    ensure(is_fenced, "the recovered archive goes on as if nothing were lost")?;
    sound(verify(&options, &Trust::default(), None, &|_, _| {})?, "after the recovery")
}
