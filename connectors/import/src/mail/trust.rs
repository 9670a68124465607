//! Which journal reports may this import believe?

use std::io::{self, Cursor, Read};

use annals_extract::mail::outlook::{self, Item, id};

use super::{
    MAIL_BYTES_MAX, Trust,
    form::Form,
    journal::{is_report, is_report_or_bounce},
    mbox::{self, Mbox},
    pst,
    reading::open,
};
use crate::{File, Options, Stopped};

/// Enough for the headers of a mail.
const HEAD_BYTES: u64 = 256 << 10;

/// All files count, since a folder such as Junk may hold nothing but what a stranger sent. The first mail of a person
/// ends the search, so only a journal's own export is read twice.
pub(super) fn of(files: &[File], forms: &[Form], options: &Options) -> Trust {
    if !options.journal_addresses.is_empty() {
        return Trust { addresses: options.journal_addresses.clone(), ..Trust::default() };
    }
    // Where the journal's address is known, a bounce must show it. A mailbox with reports alone is another journal's.
    let belongs = if options.archive_journals.is_empty() { is_report_or_bounce } else { is_report };
    // What is wrong with a file is told when it is imported.
    let is_open = files.iter().zip(forms).any(|(file, &form)| has_other_mail(file, form, belongs).unwrap_or(false));
    Trust { addresses: options.archive_journals.clone(), unsent: true, all: !is_open }
}

fn has_other_mail(file: &File, form: Form, belongs: fn(&[u8]) -> bool) -> io::Result<bool> {
    let is_other_mail = |mut item: Item| {
        item.attachments.clear();
        outlook::is_message(&item.text(id::CLASS).unwrap_or_default()) && !belongs(&item.to_rfc822())
    };
    match form {
        Form::Mbox => {
            let mut entries = Mbox::new(open(file)?);
            while let Some(entry) = entries.next()? {
                if entry.message.is_some_and(|raw| !belongs(&raw)) {
                    return Ok(true);
                }
            }
            Ok(false)
        }
        Form::Single | Form::Emlx => {
            let mut head = Vec::new();
            open(file)?.take(HEAD_BYTES).read_to_end(&mut head)?;
            let mut head = head.trim_ascii_start();
            if form == Form::Emlx || mbox::begins_message(head) {
                head = &head[memchr::memchr(b'\n', head).map_or(0, |end| end + 1)..];
            }
            Ok(!belongs(head))
        }
        Form::Msg => Ok(outlook::msg::read(Cursor::new(file.read_bytes(MAIL_BYTES_MAX)?)).is_some_and(is_other_mail)),
        Form::Pst => {
            let mut is_found = false;
            let _ = pst::walk(file, &mut |_, _, item| {
                is_found = item.is_ok_and(is_other_mail);
                if is_found { Err(Stopped) } else { Ok(()) }
            });
            Ok(is_found)
        }
    }
}
