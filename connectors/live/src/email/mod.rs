//! What mail is being sent and received?
//!
//! One mailbox is read by `imap`, every mailbox by `tenant`, and a server sends copies to the `journal`. All make their
//! records with the importer's parser, so a mail has one key however it comes.

mod account;
mod filing;
mod imap;
mod intake;
mod journal;

mod round;
mod send;
mod settings;
mod tenant;

use std::sync::{Arc, atomic::Ordering};

use annals_proto::{Item, Original};
use async_trait::async_trait;
use jiff::Timestamp;

pub use self::settings::{GoogleWorkspace, Imap, Journal, Mailboxes, Microsoft365, Security, Settings, Smtp, setup};
use self::{account::Account, imap::Mailbox, journal::Listener, tenant::Tenant};
use crate::{Connector, Context, Error, Finding, Gap, Monitor, Result, supervisor::retrying};

struct Email {
    context: Context,
    settings: Settings,
    account: Arc<Account>,
    tenant: Option<Tenant>,
    journal: Option<Arc<Listener>>,
}

pub(crate) fn connect(settings: &Settings, context: Context) -> Result<Arc<dyn Connector>> {
    let readers = [settings.imap.is_some(), settings.microsoft365.is_some(), settings.google_workspace.is_some()];
    let readers = readers.into_iter().filter(|&is_set| is_set).count();
    if readers > 1 || (readers == 0 && settings.journal.is_none()) {
        let cause = "a mail source needs `imap`, `microsoft365` or `google_workspace` (only one), `journal`, or both";
        return Err(Error::Settings(cause.into()));
    }
    let journal = settings.journal.as_ref().map(|journal| Listener::new(journal, &context)).transpose()?.map(Arc::new);
    let account = Arc::new(Account::new(settings, &context)?);
    let tenant = Tenant::of(settings, &account, &context)?;
    Ok(Arc::new(Email { account, tenant, journal, settings: settings.clone(), context }))
}

pub fn reprocess(original: &Original) -> Result<Vec<Item>, String> {
    let item = intake::read(original.bytes.clone(), &intake::mailbox("reprocessed mail".into()), None);
    item.map(|item| vec![item]).map_err(|reason| reason.to_string())
}

impl Email {
    fn mailbox(&self) -> Option<Mailbox<'_>> {
        self.settings.imap.as_ref().map(|settings| Mailbox::new(self, settings))
    }

    /// Mailboxes are being read, and all that they held at `read_until` has been.
    fn reading_works(&self, read_until: Option<Timestamp>) {
        let monitor = &self.context.monitor;
        // That says nothing of a journal beside them.
        if self.journal.as_ref().is_none_or(|journal| journal.is_listening.load(Ordering::Relaxed)) {
            monitor.working();
        }
        if let (None, Some(until)) = (&self.journal, read_until) {
            monitor.made_up(Timestamp::MIN, until);
        }
    }
}

#[async_trait]
impl Connector for Email {
    async fn run(self: Arc<Self>) -> Result<()> {
        let reading = async {
            if let Some(tenant) = &self.tenant {
                return tenant.follow(&|read_until| self.reading_works(read_until)).await;
            }
            let Some(mailbox) = self.mailbox() else { return Ok(()) };
            retrying(&self.context, Monitor::failing, || mailbox.follow()).await
        };
        let listening = async {
            let Some(journal) = &self.journal else { return Ok(()) };
            retrying(&self.context, Monitor::failing, || journal.clone().listen()).await
        };
        let (read, listened) = tokio::join!(reading, listening);
        read.and(listened)
    }

    async fn check(&self) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        if let Some(mailbox) = self.mailbox() {
            findings.extend(mailbox.check().await.unwrap_or_else(|error| vec![Finding::of("IMAP", Err(error))]));
        }
        if let Some(tenant) = &self.tenant {
            findings.extend(tenant.check().await);
        }
        if self.settings.smtp.is_some() {
            findings.push(Finding::of("SMTP", self.check_sending().await));
        }
        findings.extend(self.journal.as_ref().map(|journal| journal.check()));
        Ok(findings)
    }

    async fn coverage(&self) -> Result<Vec<Gap>> {
        let mut gaps = Vec::new();
        if let Some(mailbox) = self.mailbox() {
            gaps.extend(mailbox.unread_folders().await?);
            gaps.push(Gap::limit(
                "mail deleted before it is fetched",
                "IMAP shows only what is there; a journal has all",
            ));
        }
        if let Some(tenant) = &self.tenant {
            gaps.extend(tenant.coverage().await?);
        } else if self.journal.is_some() {
            gaps.push(Gap::limit("mail from before the journal rule", "import PST or mbox files"));
        }
        gaps.push(Gap::limit("encrypted mail", "it is kept, but only its headers can be searched"));
        Ok(gaps)
    }
}
