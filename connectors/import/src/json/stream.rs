//! Where does the next value begin and end?
//!
//! This only matches brackets and quotes. Each element is parsed by itself, so a bad one costs no other.

use std::io::{self, BufRead};

use serde::Deserialize;

use crate::limits::{self, RECORD_BYTES_MAX};

/// Walks a JSON document of any size. Commas are optional, since some exporters forget or repeat them.
///
/// ```
/// # fn main() -> std::io::Result<()> {
/// let mut json = annals_import::json::Stream::new(&br#"{"name": "ops", "messages": [1, oops, 3]}"#[..]);
/// let mut numbers = Vec::new();
/// assert!(json.enter_object()?);
/// while let Some(key) = json.next_key()? {
///     if key == "messages" && json.enter_array()? {
///         while let Some(element) = json.next_element()? {
///             numbers.push(element.parse::<u32>().ok());
///         }
///     } else {
///         json.skip()?;
///     }
/// }
/// assert_eq!(numbers, [Some(1), None, Some(3)]);
/// # Ok(()) }
/// ```
pub struct Stream<R> {
    input: R,
    value: Vec<u8>,
    line: u64,
}

/// One value, not yet parsed.
pub struct Element<'a> {
    /// Empty if the value is beyond the limit.
    pub bytes: &'a [u8],
    /// Where it begins, from 1.
    pub line: u64,
}

impl<'a> Element<'a> {
    /// The error is a reason fit for a rejection.
    pub fn parse<T: Deserialize<'a>>(&self) -> Result<T, String> {
        if self.bytes.is_empty() {
            return Err(limits::record_too_large());
        }
        serde_json::from_slice(self.bytes).map_err(|error| super::reason(&error))
    }

    pub fn place(&self) -> String {
        format!("line {}", self.line)
    }
}

impl<R: BufRead> Stream<R> {
    pub fn new(input: R) -> Self {
        Self { input, value: Vec::new(), line: 1 }
    }

    /// The first byte of what comes next, or `None` at the end of the input.
    pub fn peek(&mut self) -> io::Result<Option<u8>> {
        loop {
            let chunk = self.input.fill_buf()?;
            let next = chunk.iter().position(|byte| !matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b',' | b':'));
            let (passed, byte) = (next.unwrap_or(chunk.len()), next.map(|at| chunk[at]));
            self.line += chunk[..passed].iter().filter(|&&byte| byte == b'\n').count() as u64;
            self.input.consume(passed);
            if byte.is_some() || passed == 0 {
                return Ok(byte);
            }
        }
    }

    /// Steps into the next value if it is an array, and otherwise stays before it.
    pub fn enter_array(&mut self) -> io::Result<bool> {
        self.pass(b'[')
    }

    /// Steps into the next value if it is an object, and otherwise stays before it.
    pub fn enter_object(&mut self) -> io::Result<bool> {
        self.pass(b'{')
    }

    /// Whether the array has another element, which must then be read, skipped or entered. If not, steps out of it.
    pub(crate) fn has_element(&mut self) -> io::Result<bool> {
        self.expect_more()?;
        Ok(!self.pass(b']')?)
    }

    /// The array's next element. After the last, steps out of it.
    pub fn next_element(&mut self) -> io::Result<Option<Element<'_>>> {
        if self.has_element()? { self.value().map(Some) } else { Ok(None) }
    }

    /// The object's next key, whose value must then be read, skipped or entered. After the last, steps out of it.
    pub fn next_key(&mut self) -> io::Result<Option<String>> {
        self.expect_more()?;
        if self.pass(b'}')? {
            return Ok(None);
        }
        let key = self.value()?.parse::<String>();
        key.map(Some).map_err(|_| self.broken("the JSON is broken"))
    }

    /// Reads the next value whole.
    pub fn value(&mut self) -> io::Result<Element<'_>> {
        self.expect_more()?;
        let line = self.line;
        self.scan(true)?;
        Ok(Element { bytes: &self.value, line })
    }

    /// Passes the next value, however large.
    pub fn skip(&mut self) -> io::Result<()> {
        self.expect_more()?;
        self.scan(false)
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    fn pass(&mut self, byte: u8) -> io::Result<bool> {
        let found = self.peek()? == Some(byte);
        self.input.consume(usize::from(found));
        Ok(found)
    }

    fn expect_more(&mut self) -> io::Result<()> {
        self.peek()?.map(drop).ok_or_else(|| self.broken("the file is cut short"))
    }

    fn broken(&self, cause: &str) -> io::Error {
        io::Error::new(io::ErrorKind::InvalidData, format!("{cause} at line {}", self.line))
    }

    fn scan(&mut self, mut keep: bool) -> io::Result<()> {
        self.value.clear();
        let mut scanner = Scanner::default();
        loop {
            let chunk = self.input.fill_buf()?;
            if chunk.is_empty() {
                return if scanner.depth > 0 { Err(self.broken("the file is cut short")) } else { Ok(()) };
            }
            let end = scanner.find_end(chunk);
            let part = &chunk[..end.unwrap_or(chunk.len())];
            self.line += memchr::memchr_iter(b'\n', part).count() as u64;
            keep &= self.value.len() + part.len() <= RECORD_BYTES_MAX;
            if keep {
                self.value.extend_from_slice(part);
            } else {
                self.value.clear();
            }
            let passed = part.len();
            self.input.consume(passed);
            if end.is_some() {
                return Ok(());
            }
        }
    }
}

#[derive(Default)]
struct Scanner {
    /// The value's first byte.
    first: Option<u8>,
    /// The latest byte outside strings that is not a space.
    previous: u8,
    depth: u64,
    in_string: bool,
    escaped: bool,
}

impl Scanner {
    /// How much of `chunk` belongs to the value, if it ends there. A value has at least one byte.
    fn find_end(&mut self, chunk: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < chunk.len() {
            if self.in_string {
                if std::mem::take(&mut self.escaped) {
                    at += 1;
                    continue;
                }
                // No string holds a line end, so a lost quote spoils only its own line.
                at += memchr::memchr3(b'"', b'\\', b'\n', &chunk[at..])? + 1;
                self.escaped = chunk[at - 1] == b'\\';
                self.in_string = self.escaped;
                if !self.in_string && self.depth == 0 {
                    return Some(at);
                }
                continue;
            }
            let byte = chunk[at];
            let is_bare = self.depth == 0 && self.first.is_some();
            let first = *self.first.get_or_insert(byte);
            match byte {
                b',' | b']' | b'}' | b'{' | b'\n' if is_bare => return Some(at),
                _ if is_bare => {}
                // An object where a key should be: this one lost its closing brace, and the next begins.
                b'{' if self.depth == 1 && first == b'{' && self.previous == b',' => return Some(at),
                b'"' => self.in_string = true,
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth <= 1 => return Some(at + 1),
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
            if !byte.is_ascii_whitespace() {
                self.previous = byte;
            }
            at += 1;
        }
        None
    }
}
