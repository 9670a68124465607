//! Which journal reports in a mailbox are believed?
//!
//! A mailbox gets them if it is the journal's, or the one for undeliverable reports. Any other gets them only from
//! someone who wants a mail filed under another's name.

use annals_import::mail::{Trust, is_report_or_bounce};

use super::{folder::Folder, session::Fetched};
use crate::{Context, Result, email::Settings};

/// For `mails`, which were just fetched from `folder` of the one mailbox that `settings` name.
pub(super) async fn trust(context: &Context, settings: &Settings, folder: &Folder, mails: &[Fetched]) -> Result<Trust> {
    let told = settings.imap.iter().flat_map(|imap| &imap.journal_addresses);
    let own = settings.journal.iter().flat_map(|journal| &journal.recipients);
    let addresses: Vec<_> = told.chain(own).chain(&settings.archive_journals).cloned().collect();
    if !addresses.is_empty() {
        return Ok(Trust { addresses, ..Trust::default() });
    }
    // Remembered, since a person's inbox can be empty when a stranger's mail comes.
    let memo = context.memo::<bool>(&format!("personal {}", settings.address.as_deref().unwrap_or_default()));
    let mut is_personal = memo.get().await?.unwrap_or(false);
    if !is_personal && mails.iter().filter_map(|mail| mail.bytes.as_deref()).any(|raw| !is_report_or_bounce(raw)) {
        is_personal = true;
        memo.set(&true).await?;
    }
    // The inbox is read last, when the other folders have shown whose mailbox it is.
    Ok(Trust { all: !is_personal && folder.receives_mail(), ..Trust::default() })
}
