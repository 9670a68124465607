//! Whose mail is in this mbox: a list's, or a person's that the export names?
//!
//! A sender can write any header, so one mail proves nothing. Each answer needs all of the file's first mails to agree.

use annals_extract::{contain, mail::PARSER};
use annals_proto::Person;
use mail_parser::Message;

use super::{headers::Headers, mbox::Entry, message::mailing_list};
use crate::File;

pub(super) struct Sample<'a>(Vec<Message<'a>>);

impl<'a> Sample<'a> {
    pub fn of(entries: &'a [Entry]) -> Self {
        let raw = entries.iter().filter_map(|entry| entry.message.as_ref());
        Self(raw.filter_map(|raw| contain(|| PARSER.parse_headers(raw))?).collect())
    }

    /// The key of the list whose own archive it is, and so nobody's mailbox: one from Google Groups, or one named for it.
    pub fn archived_list(&self, file: &File, mailbox_name: &str) -> Option<String> {
        let lists = self.0.iter().map(Headers).map(|headers| {
            let is_from_groups = file.name() == "topics.mbox" || headers.raw("X-Google-Groups").is_some();
            Some(
                mailing_list(headers)
                    .filter(|list| is_from_groups || list.name.eq_ignore_ascii_case(mailbox_name))?
                    .key,
            )
        });
        let keys = lists.collect::<Option<Vec<_>>>()?;
        keys.iter().max_by_key(|&key| keys.iter().filter(|other| *other == key).count()).cloned()
    }

    /// Takeout labels every mail, and Gmail puts the account's address at the top of each that it delivers.
    pub fn gmail_account(&self) -> Option<Person> {
        let all = || self.0.iter().map(Headers);
        if !all().all(|headers| headers.raw("X-Gmail-Labels").is_some()) {
            return None;
        }
        let mut accounts = all().filter_map(|headers| headers.people("Delivered-To").into_iter().next());
        let first = accounts.next().filter(|account| !account.address.is_empty())?;
        accounts.all(|other| other.key == first.key).then_some(first)
    }
}
