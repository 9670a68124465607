//! What is the mailbox called that this file belongs to?
//!
//! A name is the path below the folder that all the export's mail shares, less what mail programs add to it. So
//! it does not depend on where the export lies, on wrapper folders, or on how it was packed.

use annals_proto::{Conversation, is_mail_address};

use super::{
    form::{self, Form},
    headers,
};
use crate::{File, Options};

/// For single mails that all lie in one folder, and for the top of a Maildir.
const UNNAMED: &str = "Mail";

pub(super) struct Mailboxes<'a> {
    /// How many leading parts all paths share.
    shared: usize,
    /// From `--name`. It names the only mailbox, or leads the names of several.
    told: Option<&'a str>,
    /// From `--owner`.
    owner: Option<&'a str>,
    several: bool,
    /// Files, and not only places.
    has_many: bool,
}

/// Where a mailbox lies, and the part of its name that is never left out.
#[derive(PartialEq)]
struct Place<'a> {
    folders: Vec<&'a str>,
    own: Vec<&'a str>,
}

impl<'a> Mailboxes<'a> {
    pub fn of<'f>(files: impl Iterator<Item = (&'f File, Form)>, options: &'a Options) -> Self {
        let (told, owner) = (options.name.as_deref(), options.owner.as_deref());
        let mut places = files.map(|(file, form)| Place::of(file.path(), form));
        let Some(first) = places.next() else {
            return Self { shared: 0, told, owner, several: false, has_many: false };
        };
        let (mut shared, mut several, mut has_many) = (first.folders.len(), false, false);
        for place in places {
            shared = shared.min(first.folders.iter().zip(&place.folders).take_while(|(a, b)| a == b).count());
            several |= place != first;
            has_many = true;
        }
        Self { shared, told, owner, several, has_many }
    }

    /// `inner` is a folder within the file, as a PST has them.
    pub fn conversation(&self, file: &File, form: Form, inner: &[String]) -> Conversation {
        let place = Place::of(file.path(), form);
        let folders = place.folders.iter().skip(self.shared).map(|&folder| without_packing(folder));
        let found = folders.chain(place.own).filter(|_| self.several || self.told.is_none());
        let parts: Vec<_> = self.told.into_iter().chain(found).chain(inner.iter().map(String::as_str)).collect();
        let name = if parts.is_empty() { UNNAMED.to_owned() } else { parts.join("/") };
        let owners = self.owner.map(|address| headers::person("", address)).into_iter().collect();
        // One loose mail is nobody's mailbox, and an address or the user's own word says whose it is.
        let is_loose = parts.is_empty()
            && matches!(form, Form::Single | Form::Msg)
            && !self.has_many
            && !form::has_maildir_name(file);
        let is_address = parts.first().is_some_and(|first| is_mail_address(first));
        let key_is_shared = !is_address && (self.owner.is_some() || !(is_loose || self.told.is_some()));
        Conversation { key: format!("mailbox:{name}"), name, owners, key_is_shared, ..Conversation::default() }
    }
}

impl<'a> Place<'a> {
    fn of(path: &'a str, form: Form) -> Self {
        let mut folders: Vec<_> = path.split('/').collect();
        let file = folders.pop().unwrap_or_default();
        let mut own = Vec::new();
        if matches!(form, Form::Mbox | Form::Pst) {
            // Apple exports Name.mbox/mbox.
            if !(file == "mbox" && folders.last().is_some_and(|folder| is_mail_folder(folder))) {
                own.push(without(without(file, &[".gz"]), &[".mbox", ".mbx", ".mbs", ".txt", ".eml", ".pst", ".ost"]));
            }
        } else if form == Form::Emlx
            && let Some(innermost) = folders.iter().rposition(|folder| is_mail_folder(folder))
        {
            folders.truncate(innermost + 1);
        } else if folders.pop_if(|folder| matches!(*folder, "cur" | "new")).is_some() {
            // Maildir++ keeps the folder A/B as .A.B
            if let Some(dotted) = folders.pop_if(|folder| folder.starts_with('.') && *folder != ".maildir") {
                own.extend(dotted.split('.').filter(|part| !part.is_empty()));
            }
            folders.pop_if(|folder| without(folder, &["maildir"]).len() <= 1 && folder.len() > 1);
        }
        while let Some(folder) = folders.pop_if(|folder| is_mail_folder(folder)) {
            own.insert(0, without(folder, &MAIL_FOLDERS));
        }
        Self { folders, own }
    }
}

/// How Apple Mail and Thunderbird end the names of folders.
const MAIL_FOLDERS: [&str; 3] = [".mbox", ".imapmbox", ".sbd"];
const PACKINGS: [&str; 5] = [".zip", ".tar.gz", ".tgz", ".tar", ".gz"];

fn is_mail_folder(name: &str) -> bool {
    without(name, &MAIL_FOLDERS).len() < name.len()
}

pub(crate) fn without_packing(name: &str) -> &str {
    without(name, &PACKINGS)
}

fn without<'a>(name: &'a str, endings: &[&str]) -> &'a str {
    let stem = |ending: &&str| {
        let (stem, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        end.eq_ignore_ascii_case(ending).then_some(stem)
    };
    endings.iter().find_map(stem).unwrap_or(name)
}
