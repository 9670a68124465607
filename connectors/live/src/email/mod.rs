//! What mail is being sent and received?
//!
//! One mailbox is read by `imap`; a whole tenant sends copies to the `journal`. Both make their records with the
//! importer's parser, so a mail has one key however it comes.

mod account;
mod imap;
mod intake;
mod journal;
mod send;
mod settings;

use std::sync::Arc;

use annals_proto::{Item, Original};
use async_trait::async_trait;

pub use self::settings::{Imap, Journal, Security, Settings, Smtp, setup};
use self::{account::Account, imap::Mailbox, journal::Listener};
use crate::{Connector, Context, Error, Finding, Gap, Monitor, Result, supervisor::retrying};

struct Email {
    context: Context,
    settings: Settings,
    account: Account,
    journal: Option<Arc<Listener>>,
}

pub(crate) fn connect(settings: &Settings, context: Context) -> Result<Arc<dyn Connector>> {
    if settings.imap.is_none() && settings.journal.is_none() {
        return Err(Error::Settings("a mail source needs `imap`, `journal` or both".into()));
    }
    let journal = settings.journal.as_ref().map(|journal| Listener::new(journal, &context)).transpose()?.map(Arc::new);
    Ok(Arc::new(Email { account: Account::new(settings, &context)?, journal, settings: settings.clone(), context }))
}

pub fn reprocess(original: &Original) -> Result<Vec<Item>, String> {
    let item = intake::read(original.bytes.clone(), &intake::mailbox("reprocessed mail".into()), None);
    item.map(|item| vec![item]).map_err(|reason| reason.to_string())
}

impl Email {
    fn mailbox(&self) -> Option<Mailbox<'_>> {
        self.settings.imap.as_ref().map(|settings| Mailbox { source: self, settings })
    }
}

#[async_trait]
impl Connector for Email {
    async fn run(self: Arc<Self>) -> Result<()> {
        let reading = async {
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
        if self.journal.is_some() {
            gaps.push(Gap::limit("mail from before the journal rule", "import PST or mbox files"));
        }
        gaps.push(Gap::limit("encrypted mail", "it is kept, but only its headers can be searched"));
        Ok(gaps)
    }
}
