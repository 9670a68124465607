//! Where does one message end in an mbox, and the next begin?
//!
//! Nothing in a file names its dialect, and many files escape nothing. So a `From ` line parts two messages only
//! if it looks like a separator and a header follows, and not where a correct `Content-Length` covers it.

use std::io::{self, Read};

use memchr::{memchr, memchr_iter, memmem};

use super::{MAIL_BYTES_MAX, dates, headers};

const CHUNK_BYTES: usize = 256 << 10;
/// Enough to see a separator and the name of the header after it.
const LOOKAHEAD_BYTES: usize = 1024;

pub(super) struct Entry {
    /// Of the separator, from 1.
    pub line: u64,
    /// What follows `From `.
    pub separator: String,
    /// `None` beyond [`MAIL_BYTES_MAX`].
    pub message: Option<Vec<u8>>,
}

pub(super) struct Mbox<R> {
    input: R,
    buffer: Vec<u8>,
    /// Where the next entry begins in `buffer`. Other offsets count from here.
    start: usize,
    line: u64,
    ended: bool,
    /// Held back until the whole messages before it have been given.
    fault: Option<io::Error>,
}

/// Whether `text` begins with a separator and the first header of a message.
pub(super) fn begins_message(text: &[u8]) -> bool {
    let text = &text[..text.len().min(LOOKAHEAD_BYTES)];
    let Some((line, next)) = text.strip_prefix(b"From ").and_then(split_line) else { return false };
    let line = String::from_utf8_lossy(line);
    let Some(name) = headers::field_name(next.strip_prefix(b">").unwrap_or(next)) else {
        // Some programs copy the old separator in as well.
        return next.starts_with(b">From ") && separator_date(&line).is_some();
    };
    let bare_sender = !line.trim().contains(' ') && (line.contains('@') || line.trim() == "MAILER-DAEMON");
    matches!(line.trim(), "" | "-") || separator_date(&line).is_some() || (bare_sender && headers::is_of_mail(name))
}

/// The time in a separator, which comes after a sender that may hold spaces.
pub(super) fn separator_date(separator: &str) -> Option<super::Stamp> {
    split_separator(separator).and_then(|(_, date)| dates::parse(date))
}

/// The sender, and the date from its weekday on.
pub(super) fn split_separator(separator: &str) -> Option<(&str, &str)> {
    const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
    let is_weekday = |at: &usize| {
        let word = separator[*at..].split([' ', ',']).next().unwrap_or_default();
        WEEKDAYS.iter().any(|day| word.eq_ignore_ascii_case(day))
    };
    let mut words = std::iter::once(0).chain(separator.match_indices(' ').map(|(space, _)| space + 1));
    let at = words.clone().find(is_weekday).or_else(|| words.nth(1))?;
    let (sender, date) = separator.split_at(at);
    (date.contains(':') && date.split_whitespace().count() <= 8).then_some((sender.trim(), date))
}

fn split_line(text: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr(b'\n', text).map(|end| (&text[..end], &text[end + 1..]))
}

impl<R: Read> Mbox<R> {
    pub fn new(input: R) -> Self {
        Self { input, buffer: Vec::new(), start: 0, line: 1, ended: false, fault: None }
    }

    pub fn next(&mut self) -> io::Result<Option<Entry>> {
        while self.window(1).first().is_some_and(u8::is_ascii_whitespace) {
            self.consume(1);
        }
        let head = self.window(LOOKAHEAD_BYTES);
        if head.is_empty() {
            return self.fault.take().map_or(Ok(None), Err);
        }
        let (separator, body_start) = match head.strip_prefix(b"From ").and_then(split_line) {
            Some((line, rest)) => (String::from_utf8_lossy(line).trim().to_owned(), head.len() - rest.len()),
            None => (String::new(), 0),
        };
        let line = self.line;
        self.consume(body_start);
        let (mut end, whole) = self.find_end();
        if whole {
            end = self.stated_end(end).unwrap_or(end);
        }
        if let Some(fault) = self.fault.take_if(|_| self.start + end == self.buffer.len()) {
            return Err(fault);
        }
        let message = (whole && end <= MAIL_BYTES_MAX).then(|| unescape(&self.buffer[self.start..][..end]));
        self.consume(end);
        Ok(Some(Entry { line, separator, message }))
    }

    /// All that is buffered, which is at least `bytes` unless the input ends first.
    fn window(&mut self, bytes: usize) -> &[u8] {
        while self.buffer.len() - self.start < bytes && !self.ended {
            if self.start > self.buffer.len() / 2 {
                self.buffer.drain(..self.start);
                self.start = 0;
            }
            let read = self.input.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut self.buffer);
            self.ended = !matches!(read, Ok(CHUNK_BYTES));
            self.fault = read.err();
        }
        &self.buffer[self.start..]
    }

    fn consume(&mut self, bytes: usize) {
        self.line += memchr_iter(b'\n', &self.buffer[self.start..][..bytes]).count() as u64;
        self.start += bytes;
    }

    /// The offset of the next separator, and false if the message was too large and its start was dropped.
    fn find_end(&mut self) -> (usize, bool) {
        const MARK: &[u8] = b"\nFrom ";
        let (mut searched, mut whole) = (0, true);
        loop {
            if searched > MAIL_BYTES_MAX {
                self.consume(searched);
                (searched, whole) = (0, false);
            }
            let window = self.window(searched + LOOKAHEAD_BYTES);
            let available = window.len();
            match memmem::find(&window[searched..], MARK) {
                Some(found) => {
                    let at = searched + found + 1;
                    if begins_message(&self.window(at + LOOKAHEAD_BYTES)[at..]) {
                        return (at, whole);
                    }
                    searched = at;
                }
                None if self.ended => return (available, whole),
                None => searched = available - MARK.len(),
            }
        }
    }

    /// The end by `Content-Length`, if that lies past `first_end` and a separator or the file's end is there.
    fn stated_end(&mut self, first_end: usize) -> Option<usize> {
        let message = &self.buffer[self.start..][..first_end];
        let (mut body_start, mut length) = (0, None);
        for line in message.split_inclusive(|&byte| byte == b'\n') {
            body_start += line.len();
            if line.trim_ascii().is_empty() {
                break;
            }
            if line.get(..15).is_some_and(|name| name.eq_ignore_ascii_case(b"content-length:")) {
                length = str::from_utf8(line[15..].trim_ascii()).ok()?.parse::<usize>().ok();
            }
        }
        let end = body_start.checked_add(length?).filter(|&end| end > first_end && end <= MAIL_BYTES_MAX)?;
        let after = self.window(end + 2 * LOOKAHEAD_BYTES).get(end..)?;
        let gap = after.iter().take(4).take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        (after.len() == gap || begins_message(&after[gap..])).then_some(end + gap)
    }
}

/// The message as it was before it was stored: less one `>` before each `From `, and the empty line at its end.
fn unescape(stored: &[u8]) -> Vec<u8> {
    let gap = [&b"\r\n\r\n"[..], b"\n\n"].iter().find(|end| stored.ends_with(end)).map_or(0, |end| end.len() / 2);
    let stored = &stored[..stored.len() - gap];
    let mut message = Vec::with_capacity(stored.len());
    let mut copied = 0;
    for at in memmem::find_iter(stored, b">From ") {
        if stored[..at].iter().rev().find(|&&byte| byte != b'>') == Some(&b'\n') {
            message.extend_from_slice(&stored[copied..at]);
            copied = at + 1;
        }
    }
    message.extend_from_slice(&stored[copied..]);
    message
}
