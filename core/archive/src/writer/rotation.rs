//! How is a key replaced, so that a crash at any step leaves one that works?
//!
//! A new key is durable before the entry that names it, and the old one is destroyed after. The next start destroys
//! what a crash left.

use std::collections::BTreeSet;

use annals_log::{SigningKey, note::VerifierKey};
use annals_proto::{Action, Audit, Position, SourceId};
use annals_vault::{MasterKey, MasterKeySource, hex, random};

use super::{ARCHIVE_SIGNER, Act, Writer};
use crate::{Archive, Error, Options, Result};

impl Archive {
    /// Gives the archive a new signing key under the same name, and destroys the old one.
    pub fn rotate_key(&self, act: &Act) -> Result<VerifierKey> {
        self.replace_archive_key(act, Action::KeyRotate, |writer| Ok(writer.reader()?.archive_key()?.name().into()))
    }

    /// For a log that may have lost its end. From here on checkpoints are signed by a new key under a new name, so no
    /// name ever stands for two histories. Call it before any checkpoint is signed or anything else is written.
    pub fn continue_under_new_origin(&self, act: &Act) -> Result<VerifierKey> {
        // Random, since one backup may be recovered twice.
        let origin = |writer: &Writer| Ok(format!("{}/{}", writer.first_origin(), hex(&random::<8>())));
        self.replace_archive_key(act, Action::NewOrigin, origin)
    }

    /// The source keeps its id, and may go on writing meanwhile.
    pub fn rotate_source_key(&self, act: &Act, id: SourceId) -> Result<Position> {
        self.changing_keys(|writer| {
            if !writer.reader()?.source_keys()?.iter().any(|held| held.id == id && held.is_configured) {
                return Err(holds_no_key(id));
            }
            writer.give_key(act, Audit { action: Action::KeyRotate.into(), subject: id.0, ..Audit::default() })
        })
    }

    /// Nothing more can be added under the id of this source or unfinished import.
    pub fn retire_source_key(&self, act: &Act, id: SourceId) -> Result<Position> {
        self.changing_keys(|writer| {
            if !writer.reader()?.source_keys()?.iter().any(|held| held.id == id) {
                return Err(holds_no_key(id));
            }
            writer.log(act, Audit { action: Action::KeyRetire.into(), subject: id.0, ..Audit::default() }, None)
        })
    }

    /// Lets `next` take over as soon as the master key's source gives it. With `None`, makes a key and puts it in
    /// keys/master.key, which must be that source. True if the rotation has finished.
    pub fn rotate_master_key(&self, act: &Act, next: Option<MasterKey>) -> Result<bool> {
        self.check_master_key_may_change()?;
        let (options, master) = (self.options(), self.core().secrets.master());
        let (disk, own_file) = (&*options.disk, options.layout.master_key());
        // Another file may be a copy that a secret manager puts back at the next start.
        if next.is_none() && options.master_key != MasterKeySource::File(own_file.clone()) {
            let problem = "the master key is kept outside the archive, where Annals will not replace it";
            return Err(Error::invalid(problem, "name a file for the new key with --new-key-file"));
        }
        let _drained = self.jobs.drain();
        self.finish_master_rotation()?;
        let key = next.clone().unwrap_or_else(MasterKey::random);
        if key.is_same_as(master) {
            return Err(Error::invalid("that is the master key in use", "name a new file, or one with a new key"));
        }
        self.lock_as_writing_node()?.log(
            act,
            Audit { action: Action::MasterKeyRotate.into(), ..Audit::default() },
            None,
        )?;
        master.hand_over(disk, &options.layout.keys(), &key)?;
        if next.is_none() {
            key.save(disk, &own_file)?;
        }
        self.finish_master_rotation()
    }

    /// Destroys keys that were replaced, and moves to a new master key if its source now gives one.
    pub fn finish_rotations(&self) -> Result<()> {
        if self.check_writer().is_err() {
            return Ok(());
        }
        // Looks first, since the locks wait for every running job, and a key's command may be slow.
        if !self.lock_writer()?.replaced_keys()?.is_empty() {
            self.changing_keys(|_| Ok(()))?;
        }
        if successor(self.options())?.is_some() {
            let _drained = self.jobs.drain();
            self.finish_master_rotation()?;
        }
        Ok(())
    }

    pub fn is_master_key_rotating(&self) -> Result<bool> {
        Ok(MasterKey::is_handing_over(&*self.options().disk, &self.options().layout.keys())?)
    }

    fn replace_archive_key(
        &self,
        act: &Act,
        action: Action,
        origin: impl FnOnce(&Writer) -> Result<String>,
    ) -> Result<VerifierKey> {
        self.changing_keys(|writer| {
            writer.give_key(act, Audit { action: action.into(), origin: origin(writer)?, ..Audit::default() })?;
            // So that the new key has signed something, and whoever is given only that key can verify.
            writer.publish()?;
            writer.reader()?.archive_key()
        })
    }

    /// Waits for running jobs, since a backup must copy the keys that go with its log.
    fn changing_keys<T>(&self, change: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let _drained = self.jobs.drain();
        // Keys change alike in every format, and a new origin must come before even a migration.
        let mut writer = self.lock_as_writing_node()?;
        let result = change(&mut writer);
        // Also after a failure, which may have come after the commit.
        writer.signers.clear();
        writer.catch_up_store()?;
        *self.key.write() = writer.reader()?.archive_key()?;
        let result = result?;
        writer.replaced_keys()?.into_iter().try_for_each(|key| self.core().secrets.destroy_signing_key(key))?;
        Ok(result)
    }
}

/// The master key that is being handed over to, once the source gives it.
fn successor(options: &Options) -> Result<Option<MasterKey>> {
    let (disk, keys) = (&*options.disk, options.layout.keys());
    if !MasterKey::is_handing_over(disk, &keys)? {
        return Ok(None);
    }
    let given = options.master_key.load(disk, false)?;
    Ok(given.predecessor(disk, &keys)?.map(|_| given))
}

fn holds_no_key(id: SourceId) -> Error {
    Error::invalid(format!("{id} holds no key of that kind"), "`annals key list` shows the keys in force")
}

impl Writer {
    fn give_key(&mut self, act: &Act, mut audit: Audit) -> Result<Position> {
        let mut transaction = self.begin();
        let seed = self.core.secrets.add_signing_key(transaction.position_of_entry(act))?;
        audit.public_key = SigningKey::from_bytes(&seed).verifying_key().to_bytes().into();
        let position = transaction.audit(act, audit, None);
        self.commit(transaction)?;
        self.signers.remove(&ARCHIVE_SIGNER);
        Ok(position)
    }

    /// Those that the secrets still hold.
    fn replaced_keys(&self) -> Result<Vec<Position>> {
        let (reader, mut signers, mut replaced) = (self.reader()?, BTreeSet::new(), Vec::new());
        for action in [Action::KeyRotate, Action::NewOrigin, Action::KeyRetire] {
            for position in reader.audit_positions_of(action)? {
                signers.extend(reader.rows().clear_fields(position)?.map(|audit| audit.subject));
            }
        }
        for signer in signers {
            let changes = reader.key_changes(signer)?;
            replaced.extend(changes.iter().map(|(position, _)| *position).rev().skip(1).chain([signer]));
        }
        replaced.retain(|&key| self.core.secrets.signing_seed(key).is_some());
        Ok(replaced)
    }
}

impl Archive {
    /// False while the source still gives the old key. The caller has drained the jobs, and commits go on.
    fn finish_master_rotation(&self) -> Result<bool> {
        let core = self.core();
        drop(self.lock_as_writing_node()?);
        let (disk, keys) = (&*core.options.disk, core.options.layout.keys());
        let Some(next) = successor(&core.options)? else { return Ok(!MasterKey::is_handing_over(disk, &keys)?) };
        // A replacement of master.key that was cut short may be visible, and yet not durable.
        disk.sync_folder(&keys)?;
        core.secrets.master().become_successor(&next);
        core.secrets.reseal()?;
        core.events.storage.renew_keys()?;
        let mut views = core.slots.iter().map(|slot| &slot.folders).chain([&core.store_folders]);
        views.try_for_each(|folders| folders.reseal(&core.table_key))?;
        let reader = self.reader()?;
        if let Some(begun) = reader.audit_entries_of(Action::MasterKeyRotate)?.pop()
            && reader.audits_about(Action::MasterKeyRotated, begun.position)?.is_empty()
        {
            let audit = Audit { action: Action::MasterKeyRotated.into(), subject: begun.position, ..Audit::default() };
            self.lock_as_writing_node()?.log(&Act { actor: begun.detail.actor, ..Act::default() }, audit, None)?;
        }
        // Left behind by a move to another source.
        let own_file = core.options.layout.master_key();
        if MasterKeySource::File(own_file.clone()).load(disk, false).is_ok_and(|left| !left.is_same_as(&next)) {
            disk.remove(&own_file)?;
        }
        MasterKey::end_handover(disk, &keys)?;
        Ok(true)
    }
}
