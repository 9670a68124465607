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

use annals_proto::{Action, Audit, Channel, ConversationId, FORMAT_VERSION, Position, Visibility};

use super::{Act, TARGETS_PER_ENTRY_MAX, Writer};
use crate::{Archive, Reader, Result};

/// Nobody asks for a migration, so it is not laid to whoever happened to come first.
const ACTOR: &str = "annals";

impl Reader {
    /// Whether the entry at `position` was logged by a release that wrote format 1.
    pub fn is_in_format_1(&self, position: Position) -> bool {
        self.totals().format < 2 || position < self.totals().format_since
    }

    /// Format 1 took rows and Mailman archives to be open, and believed a mail's header. These are the open
    /// conversations from those, on which no officer has decided since.
    pub fn open_by_old_default(&self) -> Result<Vec<ConversationId>> {
        let mut found = Vec::new();
        for id in self.rows().conversations()?.into_iter().take_while(|id| self.is_in_format_1(id.0)) {
            let row = self.rows().conversation(id)?.unwrap_or_default();
            if row.stated() == Visibility::Open && row.set() == Visibility::Unstated {
                let channel = self.conversation(id)?.map(|conversation| conversation.channel);
                found.extend(matches!(channel, Some(Channel::Other | Channel::Email)).then_some(id));
            }
        }
        Ok(found)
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
            let open = self.reader()?.open_by_old_default()?;
            let targets = open.iter().take(TARGETS_PER_ENTRY_MAX).map(|id| id.0).collect();
            let audit = Audit { action: Action::Migrate.into(), targets, format: FORMAT_VERSION, ..Audit::default() };
            self.log(&Act { actor: ACTOR.into(), ..Act::default() }, audit, None)?;
            self.core.notice(&format!(
                "migrated the archive from format {found} to {FORMAT_VERSION}, which earlier releases do not open"
            ));
            if !open.is_empty() {
                self.core.notice(&format!(
                    "these conversations stay open, perhaps only because the earlier release took rows and Mailman \
                     archives to be: {}; `annals conversations` marks them, and `annals conversations set-visibility` closes one",
                    Vec::from_iter(open.iter().map(ToString::to_string)).join(", ")
                ));
            }
        }
        self.is_in_present_format = true;
        Ok(())
    }
}
