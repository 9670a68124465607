//! Where does one message end and the next begin, and who sent it?

use std::io::{self, BufRead};

use annals_extract::text::{Line, read_line};

use super::header::{self, Family, Header, Spelling, Stamp};
use crate::limits::RECORD_BYTES_MAX;

const SENDER_CHARS_MAX: usize = 100;
const QUOTES: [char; 9] = ['"', '“', '”', '„', '«', '»', '「', '」', '״'];

/// A header line and the lines that continue it.
pub struct Entry {
    pub line: u64,
    /// Its place among the file's headers, which empty lines do not change.
    pub number: u64,
    pub stamp: Stamp,
    pub spelling: Spelling,
    pub marked: bool,
    /// It went beyond the limit, and `lines` is only its start.
    pub too_large: bool,
    pub lines: String,
    /// Where the header ends in `lines`.
    rest_at: usize,
}

impl Entry {
    /// All that follows the stamp.
    pub fn rest(&self) -> &str {
        &self.lines[self.rest_at..]
    }

    /// Takes a later entry for text that was pasted into this one.
    pub fn append(&mut self, pasted: Self) {
        self.too_large |= pasted.too_large || self.lines.len() + pasted.lines.len() >= RECORD_BYTES_MAX;
        if !self.too_large {
            self.lines.extend(["\n", &pasted.lines]);
        }
    }
}

/// The sender and the text, unless this is a system line.
pub fn split_sender(rest: &str) -> Option<(&str, &str)> {
    let first_line = rest.lines().next()?;
    let ends_name = |at: &usize| first_line[at + 1..].chars().next().is_none_or(char::is_whitespace);
    let colon = first_line.match_indices(':').map(|(at, _)| at).find(ends_name)?;
    let (sender, after) = (&rest[..colon], &rest[colon + 1..]);
    // In `Ada created group "Ops: Europe"` the colon stands inside quotes.
    let quoted = sender.matches(QUOTES).count() % 2 == 1 && first_line[colon..].contains(QUOTES);
    let text = after.strip_prefix(char::is_whitespace).unwrap_or(after);
    (!quoted && !sender.is_empty() && sender.chars().count() <= SENDER_CHARS_MAX).then_some((sender, text))
}

/// The same where a tool has left out the space after the colon. Only what looks like a name is taken for one.
pub fn split_unspaced(rest: &str) -> Option<(&str, &str)> {
    let (sender, text) =
        rest.split_once(':').filter(|(sender, _)| !sender.contains(['\n', '/']) && !sender.contains(QUOTES))?;
    let words = Vec::from_iter(sender.split_whitespace());
    let is_name = matches!(words.len(), 1..=5)
        && (words.len() == 1 || !words.iter().any(|it| it.starts_with(char::is_lowercase)));
    let is_time = sender.ends_with(|it: char| it.is_ascii_digit()) && !sender.starts_with('+');
    (is_name && !is_time && !text.starts_with("//") && sender.chars().count() <= SENDER_CHARS_MAX)
        .then_some((sender, text))
}

pub struct Entries<R> {
    input: R,
    bytes: Vec<u8>,
    line: u64,
    headers: u64,
    /// That of the file's first header.
    style: Option<(Family, Spelling)>,
    open: Option<Entry>,
    /// A fault in the input, held back until the entry before it has been given.
    fault: Option<io::Error>,
    /// Lines with text that came before any header.
    pub leading_lines: u64,
}

impl<R: BufRead> Entries<R> {
    pub fn new(input: R) -> Self {
        Self { input, bytes: Vec::new(), line: 0, headers: 0, style: None, open: None, fault: None, leading_lines: 0 }
    }

    /// The next entry. A header for which `is_pasted` holds continues the message before it.
    pub fn next(&mut self, is_pasted: &mut dyn FnMut(u64, &Stamp) -> bool) -> io::Result<Option<Entry>> {
        if let Some(fault) = self.fault.take() {
            return Err(fault);
        }
        loop {
            let whole = match read_line(&mut self.input, &mut self.bytes, RECORD_BYTES_MAX) {
                Ok(Some(line)) => line == Line::Whole,
                Ok(None) => return Ok(self.open.take()),
                Err(fault) if self.open.is_some() => {
                    self.fault = Some(fault);
                    return Ok(self.open.take());
                }
                Err(fault) => return Err(fault),
            };
            self.line += 1;
            let text = String::from_utf8_lossy(&self.bytes);
            let header = header::parse(&text).filter(|header| is_in_style(header, self.style));
            self.headers += u64::from(header.is_some());
            match (header.filter(|header| self.open.is_none() || !is_pasted(self.line, &header.stamp)), &mut self.open)
            {
                (Some(Header { stamp, family, spelling, marked, rest }), _) => {
                    self.style.get_or_insert((family, spelling));
                    let (line, number, rest_at) = (self.line, self.headers, text.len() - rest.len());
                    let entry = Entry {
                        line,
                        number,
                        stamp,
                        spelling,
                        marked,
                        too_large: !whole,
                        lines: text.into_owned(),
                        rest_at,
                    };
                    if let Some(done) = self.open.replace(entry) {
                        return Ok(Some(done));
                    }
                }
                (None, Some(open)) => {
                    open.too_large |= !whole || open.lines.len() + text.len() >= RECORD_BYTES_MAX;
                    if !open.too_large {
                        open.lines.push('\n');
                        open.lines.push_str(&text);
                    }
                }
                (None, None) => self.leading_lines += u64::from(!text.trim().is_empty()),
            }
        }
    }
}

/// The format has no escaping, so a line of a message can look like a header. Those in another style are told apart.
fn is_in_style(header: &Header<'_>, style: Option<(Family, Spelling)>) -> bool {
    let has_sender = || split_sender(header.rest).is_some();
    match style {
        Some((family, spelling)) => header.family == family && (header.spelling == spelling || has_sender()),
        None => true,
    }
}
