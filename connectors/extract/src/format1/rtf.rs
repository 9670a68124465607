//! What are the words in this RTF?
//!
//! Outlook keeps many mail bodies only as RTF, often with the sender's HTML wrapped inside. The same rules
//! read both: the wrapped tags sit in groups that a reader may ignore.

use std::collections::HashMap;

use encoding_rs::{Encoding, WINDOWS_1252};

use super::{charset::code_page, documents::TEXT_BYTES_MAX};

const DEPTH_MAX: usize = 1024;

#[derive(Clone, Copy)]
struct Group {
    ignored: bool,
    encoding: &'static Encoding,
    /// How many characters follow a `\u` as its stand-in for older readers.
    stand_ins: i32,
}

struct Reader {
    group: Group,
    default_encoding: &'static Encoding,
    font: i32,
    font_encodings: HashMap<i32, &'static Encoding>,
    /// Bytes not yet decoded, since a character may take two.
    pending: Vec<u8>,
    to_skip: i32,
    text: Vec<u16>,
}

pub(super) fn text(mut rest: &[u8]) -> String {
    let mut reader = Reader {
        group: Group { ignored: false, encoding: WINDOWS_1252, stand_ins: 1 },
        default_encoding: WINDOWS_1252,
        font: 0,
        font_encodings: HashMap::new(),
        pending: Vec::new(),
        to_skip: 0,
        text: Vec::new(),
    };
    let mut outer = Vec::new();
    while let [byte, after @ ..] = rest
        && outer.len() < DEPTH_MAX
        && reader.text.len() < TEXT_BYTES_MAX
    {
        rest = after;
        match byte {
            b'{' => outer.push(reader.group),
            b'}' => {
                reader.flush();
                reader.to_skip = 0;
                reader.group = outer.pop().unwrap_or(reader.group);
            }
            b'\\' => rest = reader.control(rest),
            b'\r' | b'\n' | 0 => {}
            _ => reader.byte(*byte),
        }
    }
    reader.flush();
    String::from_utf16_lossy(&reader.text).lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

impl Reader {
    fn byte(&mut self, byte: u8) {
        if self.to_skip > 0 {
            self.to_skip -= 1;
        } else if !self.group.ignored {
            self.pending.push(byte);
        }
    }

    fn flush(&mut self) {
        self.text.extend(self.group.encoding.decode_without_bom_handling(&self.pending).0.encode_utf16());
        self.pending.clear();
    }

    fn unit(&mut self, unit: u16) {
        self.flush();
        if !self.group.ignored {
            self.text.push(unit);
        }
    }

    /// Reads what follows a backslash, and returns the rest.
    fn control<'a>(&mut self, input: &'a [u8]) -> &'a [u8] {
        let (word, rest) = input.split_at(input.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        if word.is_empty() {
            match input {
                [b'\'', high, low, rest @ ..] => {
                    let digit = |byte: &u8| char::from(*byte).to_digit(16).unwrap_or(0) as u8;
                    self.byte(digit(high) << 4 | digit(low));
                    return rest;
                }
                [b'*', ..] => self.group.ignored = true,
                [b'\r' | b'\n', ..] => self.unit(b'\n'.into()),
                [b'~', ..] => self.byte(b' '),
                [b'_', ..] => self.byte(b'-'),
                [byte @ (b'\\' | b'{' | b'}'), ..] => self.byte(*byte),
                _ => {}
            }
            return input.get(1..).unwrap_or_default();
        }
        let sign = usize::from(matches!(rest, [b'-', b'0'..=b'9', ..]));
        let (digits, rest) = rest.split_at(sign + rest[sign..].iter().take_while(|it| it.is_ascii_digit()).count());
        let value = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).unwrap_or(0);
        let rest = rest.strip_prefix(b" ").unwrap_or(rest);
        if word == b"bin" {
            return rest.get(usize::try_from(value).unwrap_or(0)..).unwrap_or_default();
        }
        self.word(word, value);
        rest
    }

    fn word(&mut self, word: &[u8], value: i32) {
        let character = match word {
            b"par" | b"line" | b"row" | b"page" | b"sect" => '\n',
            b"tab" | b"cell" => '\t',
            b"emdash" => '—',
            b"endash" => '–',
            b"bullet" => '•',
            b"lquote" => '‘',
            b"rquote" => '’',
            b"ldblquote" => '“',
            b"rdblquote" => '”',
            _ => return self.setting(word, value),
        };
        self.unit(character as u16);
    }

    fn setting(&mut self, word: &[u8], value: i32) {
        match word {
            b"fonttbl" | b"colortbl" | b"stylesheet" | b"info" | b"pict" | b"object" | b"fldinst" => {
                self.group.ignored = true;
            }
            b"uc" => self.group.stand_ins = value,
            b"u" => {
                // Signed by the format, so the cast wraps on purpose.
                self.unit(value as u16);
                self.to_skip = self.group.stand_ins;
            }
            b"ansicpg" => {
                self.default_encoding = code_page(value.unsigned_abs()).unwrap_or(WINDOWS_1252);
                self.group.encoding = self.default_encoding;
            }
            b"f" => {
                self.flush();
                self.font = value;
                self.group.encoding = self.font_encodings.get(&value).unwrap_or(&self.default_encoding);
            }
            b"fcharset" => self.font_encodings.extend(font_code_page(value).map(|encoding| (self.font, encoding))),
            _ => {}
        }
    }
}

fn font_code_page(character_set: i32) -> Option<&'static Encoding> {
    code_page(match character_set {
        128 => 932,
        129 => 949,
        134 => 936,
        136 => 950,
        161 => 1253,
        162 => 1254,
        163 => 1258,
        177 => 1255,
        178 => 1256,
        186 => 1257,
        204 => 1251,
        222 => 874,
        238 => 1250,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn characters_are_read_in_their_font_s_encoding() {
        let rtf = br"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0 Arial;}{\f1\fcharset204 Arial;}}
            \f0 caf\'e9 \{x\}\par{\f1\'e4\'e0} \u8364?5 \u-10179?\u-8704?}";
        assert_eq!(text(rtf).trim(), "café {x}\nда €5 😀");
    }

    #[test]
    fn wrapped_html_gives_its_text() {
        let rtf = br"{\rtf1\fromhtml1{\*\htmltag64 <p>}\htmlrtf {\htmlrtf0 Hello{\*\htmltag <br>}\htmlrtf\line\htmlrtf0 there}}";
        assert_eq!(text(rtf), "Hello\nthere");
    }
}
