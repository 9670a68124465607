//! How is a file of any size read as UTF-8?

use std::{
    io::{self, BufRead, Read},
    sync::{Arc, OnceLock},
};

use encoding_rs::{Decoder, Encoding, UTF_8};

const CHUNK_BYTES: usize = 64 << 10;

enum Charset {
    Unread,
    /// Nothing but ASCII so far.
    Open,
    Unchanged,
    Other(Decoder),
}

/// A stream as UTF-8. Damaged bytes in a UTF-8 stream pass unchanged, for the importer to judge.
pub struct Text<R> {
    input: R,
    verbatim: bool,
    charset: Charset,
    guess: Option<Arc<OnceLock<&'static Encoding>>>,
    chunk: Vec<u8>,
    taken: usize,
    after_return: bool,
    ended: bool,
    /// Held back until the bytes before it have been read.
    fault: Option<io::Error>,
}

impl<'a> Text<&'a [u8]> {
    /// For a look at a file's first bytes. Guessing a charset is slow, and pointless for media.
    pub fn sample(head: &'a [u8]) -> Self {
        let is_binary = memchr::memchr(0, head).is_some() && Encoding::for_bom(head).is_none();
        if is_binary { Self::verbatim(head) } else { Self::new(head) }
    }
}

impl<R: Read> Text<R> {
    /// Decodes any charset, and turns `\r\n` and `\r` into `\n`.
    pub fn new(input: R) -> Self {
        Self { verbatim: false, ..Self::verbatim(input) }
    }

    /// Drops a byte-order mark and decodes UTF-16, but leaves all other bytes as they are.
    pub fn verbatim(input: R) -> Self {
        let (guess, chunk, taken, after_return, ended, fault) = Default::default();
        Self { input, verbatim: true, charset: Charset::Unread, guess, chunk, taken, after_return, ended, fault }
    }

    pub fn noting_guess_in(self, guess: Arc<OnceLock<&'static Encoding>>) -> Self {
        Self { guess: Some(guess), ..self }
    }

    fn read_more(&mut self) {
        self.chunk.reserve(CHUNK_BYTES);
        let read = self.input.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut self.chunk);
        self.ended = !matches!(read, Ok(CHUNK_BYTES));
        self.fault = read.err();
    }

    fn next_chunk(&mut self) {
        self.chunk.clear();
        self.taken = 0;
        self.read_more();
        self.settle_charset();
        if let Charset::Other(decoder) = &mut self.charset {
            let mut text = String::with_capacity(decoder.max_utf8_buffer_length(self.chunk.len()).unwrap_or_default());
            let (result, ..) = decoder.decode_to_string(&self.chunk, &mut text, self.ended);
            debug_assert_eq!(result, encoding_rs::CoderResult::InputEmpty);
            self.chunk = text.into_bytes();
        }
        if !self.verbatim {
            self.unify_line_ends();
        }
    }

    fn settle_charset(&mut self) {
        if matches!(self.charset, Charset::Unread) {
            let form = Encoding::for_bom(&self.chunk);
            self.chunk.drain(..form.map_or(0, |(_, mark_bytes)| mark_bytes));
            self.charset = match form {
                Some((encoding, _)) if encoding != UTF_8 => Charset::Other(encoding.new_decoder_without_bom_handling()),
                None if !self.verbatim => Charset::Open,
                _ => Charset::Unchanged,
            };
        }
        if matches!(self.charset, Charset::Open) && !self.chunk.is_ascii() {
            // The first telling byte may be the chunk's last.
            if !self.ended {
                self.read_more();
            }
            let guessed = Some(super::guess(&self.chunk)).filter(|&encoding| encoding != UTF_8);
            self.charset = guessed.map_or(Charset::Unchanged, |encoding| {
                self.guess.as_ref().map(|guess| guess.get_or_init(|| encoding));
                Charset::Other(encoding.new_decoder_without_bom_handling())
            });
        }
    }

    fn unify_line_ends(&mut self) {
        if !self.after_return && memchr::memchr(b'\r', &self.chunk).is_none() {
            return;
        }
        let after_return = &mut self.after_return;
        self.chunk.retain_mut(|byte| {
            let completes_pair = std::mem::replace(after_return, *byte == b'\r') && *byte == b'\n';
            if *byte == b'\r' {
                *byte = b'\n';
            }
            !completes_pair
        });
    }
}

impl<R: Read> BufRead for Text<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.taken == self.chunk.len() {
            if self.ended {
                return self.fault.take().map_or(Ok(&[][..]), Err);
            }
            self.next_chunk();
        }
        Ok(&self.chunk[self.taken..])
    }

    fn consume(&mut self, count: usize) {
        self.taken += count;
    }
}

impl<R: Read> Read for Text<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    Whole,
    /// Beyond the limit. The rest of it was skipped.
    TooLong,
}

/// Replaces `line` with the next one, less its `\n`. `None` at the end.
pub fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>, bytes_max: usize) -> io::Result<Option<Line>> {
    line.clear();
    if input.by_ref().take(bytes_max as u64 + 1).read_until(b'\n', line)? == 0 {
        return Ok(None);
    }
    if line.pop_if(|last| *last == b'\n').is_none() && line.len() > bytes_max {
        input.skip_until(b'\n')?;
        return Ok(Some(Line::TooLong));
    }
    Ok(Some(Line::Whole))
}
