//! How does an archive of an earlier format go on in the present one?
//!
//! Nothing is rewritten: earlier entries stay, and are read as they are. A migration only shuts earlier releases out,
//! which would drop the fields that they do not know, and then says so in the log:
//!
//! 1. `keys/secrets` is sealed anew, stating the present format. No release opens an archive without reading it.
//! 2. One audit entry marks the position from which the present format holds.
//!
//! After a crash between the two, the next open does both again. In Kafka the writing node migrates before its first
//! change, and the other nodes get the secrets and the entry in one transaction.

use annals_proto::{Action, Audit, FORMAT_VERSION, Position};

use super::{Act, Writer};
use crate::{Archive, Reader, Result};

/// Nobody asks for a migration, so it is not laid to whoever happened to come first.
const ACTOR: &str = "annals";

impl Reader {
    /// Whether the entry at `position` was logged by a release that wrote format 1.
    pub fn is_in_format_1(&self, position: Position) -> bool {
        self.totals().format < 2 || position < self.totals().format_since
    }
}

impl Archive {
    pub(crate) fn migrate_on_open(&self) -> Result<()> {
        let may_write = self.check_writer().is_ok() && self.core().events.storage.damage().is_none();
        if self.options().migrates_on_open && may_write {
            self.lock_as_writing_node()?.migrate()?;
        }
        Ok(())
    }
}

impl Writer {
    /// Does nothing if the log is in the present format.
    pub(super) fn migrate(&mut self) -> Result<()> {
        if self.is_in_present_format {
            return Ok(());
        }
        let found = self.reader()?.totals().format;
        if found < FORMAT_VERSION {
            self.core.secrets.reseal()?;
            let audit = Audit { action: Action::Migrate.into(), format: FORMAT_VERSION, ..Audit::default() };
            self.log(&Act { actor: ACTOR.into(), ..Act::default() }, audit, None)?;
            self.core.notice(&format!(
                "migrated the archive from format {found} to {FORMAT_VERSION}, which earlier releases do not open"
            ));
        }
        self.is_in_present_format = true;
        Ok(())
    }
}
