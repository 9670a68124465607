//! How is a mail written so that no text can become a header, and no attachment need fit in memory?

use std::io::{self, Write};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use jiff::{Timestamp, fmt::rfc2822, tz::TimeZone};

use super::item::Who;

/// No line of base64 can hold it.
pub(super) const BOUNDARY: &str = "=_annals_=";
const LINE_BYTES: usize = 57;
const WORD_BYTES_MAX: usize = 39;
const PLAIN_BYTES_MAX: usize = 900;

/// For an unstructured header: as it is if that is safe, or else as RFC 2047 words.
pub(super) fn text(text: &str) -> String {
    let is_plain = text.len() <= PLAIN_BYTES_MAX && text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    if is_plain && !text.contains("=?") { text.into() } else { encoded(text) }
}

fn encoded(mut text: &str) -> String {
    let mut words = Vec::new();
    while !text.is_empty() {
        let word;
        (word, text) = text.split_at(text.floor_char_boundary(WORD_BYTES_MAX));
        words.push(format!("=?utf-8?B?{}?=", BASE64.encode(word)));
    }
    words.join("\r\n ")
}

pub(super) fn mail_address(who: &Who) -> Option<&str> {
    let is_atoms = |part: &str| {
        let is_atom = |atom: &str| {
            !atom.is_empty() && atom.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_+='%&".contains(&byte))
        };
        part.split('.').all(is_atom)
    };
    let is_mail = |address: &&str| address.split_once('@').is_some_and(|(user, host)| is_atoms(user) && is_atoms(host));
    who.address.as_deref().filter(is_mail).filter(|address| address.len() <= 254)
}

/// Someone with no mail address gets one that can never be delivered to.
pub(super) fn mailbox(who: &Who) -> String {
    let stand_in = || format!("{}@annals.invalid", who.id.map_or("unknown".into(), |id| id.to_string()));
    let name = match text(&who.name) {
        plain if plain == who.name && !plain.contains(['"', '\\']) => format!("\"{plain}\""),
        _ => encoded(&who.name),
    };
    format!("{name} <{}>", mail_address(who).map_or_else(stand_in, Into::into))
}

pub(super) fn date(time: Timestamp) -> Option<String> {
    rfc2822::to_string(&time.to_zoned(TimeZone::UTC)).ok()
}

/// Begins a part of a multipart body. Its content goes to what is returned.
pub(super) fn part<W: Write>(mut out: W, media_type: &str, file_name: Option<&str>) -> io::Result<Base64Lines<W>> {
    let is_token = |part: &str| {
        !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-+.".contains(&byte))
    };
    // Parts that hold other parts may not be in base64.
    let is_leaf = |(kind, sub): (&str, &str)| {
        is_token(kind) && is_token(sub) && !["multipart", "message"].contains(&&*kind.to_lowercase())
    };
    let is_fit = media_type.len() < 200 && media_type.split_once('/').is_some_and(is_leaf);
    write!(out, "--{BOUNDARY}\r\nContent-Type: {}", if is_fit { media_type } else { "application/octet-stream" })?;
    match file_name.map(|name| &name[name.ceil_char_boundary(name.len().saturating_sub(255))..]) {
        None => write!(out, "; charset=utf-8")?,
        Some(name) if is_token(name) => write!(out, "\r\nContent-Disposition: attachment; filename=\"{name}\"")?,
        Some(name) => {
            let escaped: String = name.bytes().map(|byte| format!("%{byte:02X}")).collect();
            write!(out, "\r\nContent-Disposition: attachment;\r\n filename*=utf-8''{escaped}")?;
        }
    }
    write!(out, "\r\nContent-Transfer-Encoding: base64\r\n\r\n")?;
    Ok(Base64Lines { out, pending: Vec::new() })
}

pub(super) fn begin_parts(mut out: impl Write) -> io::Result<()> {
    write!(out, "MIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\r\n\r\n")
}

pub(super) fn end_parts(mut out: impl Write) -> io::Result<()> {
    write!(out, "--{BOUNDARY}--\r\n")
}

pub(super) struct Base64Lines<W> {
    out: W,
    pending: Vec<u8>,
}

impl<W: Write> Base64Lines<W> {
    pub fn finish(mut self) -> io::Result<()> {
        write!(self.out, "{}\r\n", BASE64.encode(&self.pending))
    }
}

impl<W: Write> Write for Base64Lines<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(1 << 16);
        self.pending.extend(&bytes[..taken]);
        let (lines, _) = self.pending.as_chunks::<LINE_BYTES>();
        lines.iter().try_for_each(|line| write!(self.out, "{}\r\n", BASE64.encode(line)))?;
        self.pending.drain(..lines.len() * LINE_BYTES);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
