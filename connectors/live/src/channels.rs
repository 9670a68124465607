//! Which channels are there?
//!
//! Each is a module, listed at the foot of this file, with:
//!
//! - `Settings`, which refuses unknown fields, and in which every base URL is a field;
//! - `connect(&Settings, Context) -> Result<Arc<dyn Connector>>`, which calls no service;
//! - `setup(name, webhook_url) -> Setup`;
//! - `reprocess(&Original) -> Result<Vec<Item>, String>`, which reads what it once gave to [`unreadable::keep`].

use std::{collections::BTreeMap, sync::Arc};

use annals_proto::{Channel, Item, Original};
use serde::{Deserialize, Serialize};

use crate::{Connector, Context, Result, Setup, unreadable, webhook};

macro_rules! channels {
    ($($channel:ident in $module:ident,)*) => {
        /// One source's table in the settings file. Its `channel` key says which.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "channel", rename_all = "snake_case")]
        #[allow(clippy::large_enum_variant, reason = "there is one for each source")]
        pub enum Settings {
            $($channel(crate::$module::Settings),)*
        }

        /// Those that can be captured live.
        pub const CHANNELS: &[Channel] = &[$(Channel::$channel),*];

        impl Settings {
            pub fn channel(&self) -> Channel {
                match *self {
                    $(Self::$channel(_) => Channel::$channel,)*
                }
            }

            pub(crate) fn connector(&self, context: Context) -> Result<Arc<dyn Connector>> {
                match *self {
                    $(Self::$channel(ref settings) => crate::$module::connect(settings, context),)*
                }
            }
        }

        /// For a new source called `name`, on a server that the service reaches at `public_url`.
        pub fn setup(channel: Channel, name: &str, public_url: &str) -> Option<Setup> {
            let webhook_url = format!("{}{}", public_url.trim_end_matches('/'), webhook::path(name));
            match channel {
                $(Channel::$channel => Some(crate::$module::setup(name, &webhook_url)),)*
                _ => None,
            }
        }

        fn read_again(channel: Channel, original: &Original) -> Result<Vec<Item>, String> {
            match channel {
                $(Channel::$channel => crate::$module::reprocess(original),)*
                _ => Err(format!("{channel} is not captured live")),
            }
        }
    };
}

/// Reads the original of a placeholder in [`unreadable::CONVERSATION`] again. The items, which come without the bytes
/// of attachments, end with one that tombstones the placeholder. The error says why it still cannot be read.
pub fn reprocess(channel: Channel, original: &Original) -> Result<Vec<Item>, String> {
    let mut items = read_again(channel, original)?;
    items.push(unreadable::withdraw(channel, original));
    Ok(items)
}

/// The secret addresses at which these sources take journal reports.
pub fn journal_addresses(sources: &BTreeMap<String, Settings>) -> Vec<String> {
    let journals = sources.values().filter_map(|source| match source {
        Settings::Email(email) => email.journal.as_ref(),
        _ => None,
    });
    journals.flat_map(|journal| journal.recipients.clone()).collect()
}

/// Tells each source that reads one mailbox of the others' journals, whose reports may bounce to it.
pub fn share_journals(sources: &mut BTreeMap<String, Settings>) {
    let addresses = journal_addresses(sources);
    for source in sources.values_mut() {
        if let Settings::Email(email) = source
            && email.imap.is_some()
        {
            email.archive_journals.clone_from(&addresses);
        }
    }
}

channels! {
    Slack in slack,
    Whatsapp in whatsapp,
    Telegram in telegram,
    Teams in teams,
    GoogleChat in google_chat,
    Email in email,
}
