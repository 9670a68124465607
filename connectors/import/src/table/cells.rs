//! Where does one CSV row end, and what are its cells?
//!
//! A quote that is never closed would swallow the rows after it. Those are read again, so only its own row is lost.

use std::{
    collections::VecDeque,
    io::{self, BufRead},
};

use annals_extract::text::{self, Line};
use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use crate::limits::{self, RECORD_BYTES_MAX};

/// Bounds the work on a file in which every line opens a quote.
const REREAD_BYTES_MAX: usize = 4 * RECORD_BYTES_MAX;

pub(super) struct Rows<R> {
    input: R,
    parser: Reader,
    /// Whether a space follows each separator.
    padded: bool,
    lines_read: u64,
    /// Lines to read again, before more of `input`.
    returned: VecDeque<Vec<u8>>,
    returned_bytes: usize,
}

pub(super) struct Cells {
    pub raw: Vec<u8>,
    pub values: Vec<String>,
}

impl<R: BufRead> Rows<R> {
    /// `lines_read` is the count of lines already taken from `input`.
    pub fn new(input: R, separator: u8, padded: bool, lines_read: u64) -> Self {
        let parser = ReaderBuilder::new().delimiter(separator).build();
        Self { input, parser, padded, lines_read, returned: VecDeque::new(), returned_bytes: 0 }
    }

    /// The line on which the next row begins, and the row or the reason why it cannot be read.
    pub fn next_row(&mut self) -> io::Result<Option<(u64, Result<Cells, String>)>> {
        self.parser.reset();
        let mut raw = Vec::new();
        let mut values = vec![Vec::new()];
        let mut first = self.lines_read + 1;
        let mut is_whole = false;
        while !is_whole && raw.len() <= RECORD_BYTES_MAX {
            let Some((mut line, extent)) = self.next_line()? else { break };
            if extent == Line::TooLong {
                return Ok(Some((first, Err(limits::record_too_large()))));
            }
            if raw.is_empty() && line.is_empty() {
                first += 1;
                continue;
            }
            line.push(b'\n');
            raw.extend_from_slice(&line);
            is_whole = self.split(&line, &mut values);
        }
        if raw.pop().is_none() {
            return Ok(None);
        }
        if !is_whole || !values.iter().all(|value| is_properly_quoted(value, &raw)) {
            self.return_all_but_first_line(&raw)?;
            return Ok(Some((first, Err("a quotation mark is opened and not closed".into()))));
        }
        let values = values.into_iter().map(String::from_utf8).collect::<Result<_, _>>();
        let cells = values.map(|values| Cells { raw, values }).or(Err("the row is not valid UTF-8".into()));
        Ok(Some((first, cells)))
    }

    fn next_line(&mut self) -> io::Result<Option<(Vec<u8>, Line)>> {
        self.lines_read += 1;
        if let Some(line) = self.returned.pop_front() {
            return Ok(Some((line, Line::Whole)));
        }
        let mut line = Vec::new();
        let extent = text::read_line(&mut self.input, &mut line, RECORD_BYTES_MAX)?;
        self.lines_read -= u64::from(extent.is_none());
        Ok(extent.map(|extent| (line, extent)))
    }

    /// Continues the last of `values`, and says whether the row ends with this line.
    fn split(&mut self, mut line: &[u8], values: &mut Vec<Vec<u8>>) -> bool {
        let mut buffer = [0; 1024];
        while !line.is_empty() {
            let (result, taken, given) = self.parser.read_field(line, &mut buffer);
            line = &line[taken..];
            if let Some(value) = values.last_mut() {
                value.extend_from_slice(&buffer[..given]);
            }
            match result {
                ReadFieldResult::Field { record_end: true } => return true,
                ReadFieldResult::Field { record_end: false } => {
                    values.push(Vec::new());
                    line = line.strip_prefix(b" ").filter(|_| self.padded).unwrap_or(line);
                }
                _ => {}
            }
        }
        false
    }

    fn return_all_but_first_line(&mut self, raw: &[u8]) -> io::Result<()> {
        self.returned_bytes += raw.len();
        if self.returned_bytes > REREAD_BYTES_MAX {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "too many quotation marks are not closed"));
        }
        let Some(end) = memchr::memchr(b'\n', raw) else { return Ok(()) };
        for line in raw[end + 1..].rsplit(|&byte| byte == b'\n') {
            self.returned.push_front(line.to_vec());
            self.lines_read -= 1;
        }
        Ok(())
    }
}

/// Only a cell that spans lines must follow the rules to the letter; elsewhere a stray quote harms nothing.
fn is_properly_quoted(value: &[u8], raw: &[u8]) -> bool {
    if !value.contains(&b'\n') {
        return true;
    }
    let escaped = value.split(|&byte| byte == b'"').collect::<Vec<_>>().join(&b"\"\""[..]);
    memchr::memmem::find(raw, &[b"\"", &*escaped, b"\""].concat()).is_some()
}
