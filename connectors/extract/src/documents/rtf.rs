//! What does this RTF say?
//!
//! Groups in braces nest, and a group's first word says where its content goes: into the text, into a note or a text box
//! that follows the text, into an embedded file, or nowhere. No crate reads code pages, shapes and objects.
//!
//! Outlook keeps many mail bodies only as RTF, often with the sender's HTML wrapped inside. The same rules read both,
//! since the wrapped tags sit in groups that a reader may ignore.

use annals_proto::Unread;
use encoding_rs::{Encoding, WINDOWS_1252};
use foldhash::HashMap;

use super::{compound, recognition};
use crate::{Extracted, Extractor, TEXT_BYTES_MAX};

const DEPTH_MAX: usize = 1024;
const ASIDES: &str =
    "shptxt dptxbxtext footnote annotation atnauthor header headerl headerr headerf footer footerl footerr footerf";
const PROPERTIES: &str = "title subject author operator keywords doccomm category manager company staticval";
/// Groups with no words of their own, but with groups inside that may have some.
const HOLDERS: &str = "shpinst shpgrp do shppict object nesttableprops info userprops";
const UNSHOWN: &str = "fonttbl colortbl stylesheet fldinst sp shprslt nonshppict listtable nonesttables";
/// By a font's `\fcharset`.
const CODE_PAGES: [(i32, u16); 14] = [
    (77, 10000),
    (128, 932),
    (129, 949),
    (134, 936),
    (136, 950),
    (161, 1253),
    (162, 1254),
    (163, 1258),
    (177, 1255),
    (178, 1256),
    (186, 1257),
    (204, 1251),
    (222, 874),
    (238, 1250),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    /// The text with this index. The first is the body, and the second has the properties.
    Text(usize),
    Object,
    Picture,
    Holder,
    Nowhere,
}

#[derive(Clone, Copy)]
struct Group {
    target: Target,
    /// `None` for the document's.
    encoding: Option<&'static Encoding>,
    /// How many characters follow a `\u` as its stand-in for older readers.
    stand_ins: i32,
    /// Nothing has come since its brace.
    is_new: bool,
    /// It began with `\*`, so it is to be ignored unless its first word is known.
    is_optional: bool,
}

#[derive(Default)]
pub(crate) struct Parsed {
    pub text: String,
    properties: String,
    objects: Vec<Vec<u8>>,
    pictures: Vec<Vec<u8>>,
    is_whole: bool,
}

struct Parser {
    group: Group,
    encoding: &'static Encoding,
    font: i32,
    font_encodings: HashMap<i32, &'static Encoding>,
    /// Bytes not yet decoded, since a character may take two.
    pending: Vec<u8>,
    to_skip: i32,
    half_byte: Option<u8>,
    texts: Vec<Vec<u16>>,
    parsed: Parsed,
}

pub(super) fn read(extractor: &mut Extractor, bytes: &[u8]) -> Extracted {
    let Parsed { text, properties, objects, pictures, is_whole } = parse(bytes);
    let mut found = Extracted::of(text);
    found.note(if is_whole || found.is_full() { Unread::None } else { Unread::Damaged });
    for object in objects {
        // A version and a format, and then a class, a topic, an item and the data.
        let fields =
            std::iter::successors(object.get(8..).and_then(compound::counted), |(_, rest)| compound::counted(rest));
        let data = fields.map(|(field, _)| field).nth(3);
        found.append(
            "",
            data.map_or_else(|| Extracted::nothing(Unread::UnknownKind), |it| compound::read_native(extractor, it)),
        );
    }
    recognition::add_scans(extractor, &mut found, &pictures);
    found.with_unshown(&properties)
}

pub(crate) fn parse(bytes: &[u8]) -> Parsed {
    let group = Group { target: Target::Text(0), encoding: None, stand_ins: 1, is_new: false, is_optional: false };
    let (font, font_encodings, pending, to_skip, half_byte, parsed) = Default::default();
    let texts = vec![Vec::new(); 2];
    let mut parser =
        Parser { group, encoding: WINDOWS_1252, font, font_encodings, pending, to_skip, half_byte, texts, parsed };
    let (mut outer, mut rest) = (Vec::new(), &bytes[memchr::memchr(b'{', bytes).unwrap_or(0)..]);
    while let Some(&byte) = rest.split_off_first()
        && outer.len() < DEPTH_MAX
        && parser.texts[0].len() <= TEXT_BYTES_MAX
    {
        match byte {
            b'{' | b'}' => {
                parser.flush();
                parser.to_skip = 0;
                if byte == b'{' {
                    outer.push(parser.group);
                } else {
                    parser.group = outer.pop().unwrap_or(parser.group);
                }
                (parser.group.is_new, parser.group.is_optional) = (byte == b'{', false);
            }
            b'\\' => parser.control(&mut rest),
            b'\r' | b'\n' | 0 => {}
            _ => parser.byte(byte),
        }
    }
    parser.flush();
    let properties = String::from_utf16_lossy(&parser.texts.remove(1));
    let texts = Vec::from_iter(parser.texts.iter().map(|units| String::from_utf16_lossy(units))).join("\n");
    let text = Vec::from_iter(texts.trim().lines().map(str::trim_end)).join("\n");
    Parsed { text, properties, is_whole: outer.len() <= 1 && rest.is_empty(), ..parser.parsed }
}

impl Parser {
    fn byte(&mut self, byte: u8) {
        self.group.is_new &= byte == b' ';
        match (self.group.target, char::from(byte).to_digit(16)) {
            _ if self.to_skip > 0 => self.to_skip -= 1,
            (Target::Text(_), _) => self.pending.push(byte),
            (Target::Object | Target::Picture, Some(digit)) => match self.half_byte.take() {
                Some(high) => self.binary(&[high << 4 | digit as u8]),
                None => self.half_byte = Some(digit as u8),
            },
            _ => {}
        }
    }

    fn binary(&mut self, bytes: &[u8]) {
        let files = match self.group.target {
            Target::Object => &mut self.parsed.objects,
            Target::Picture => &mut self.parsed.pictures,
            _ => return,
        };
        files.last_mut().into_iter().for_each(|file| file.extend(bytes));
    }

    fn flush(&mut self) {
        if let (Target::Text(index), false) = (self.group.target, self.pending.is_empty()) {
            let encoding = self.group.encoding.unwrap_or(self.encoding);
            self.texts[index].extend(encoding.decode_without_bom_handling(&self.pending).0.encode_utf16());
        }
        self.pending.clear();
    }

    fn unit(&mut self, unit: u16) {
        self.flush();
        if let Target::Text(index) = self.group.target {
            self.texts[index].push(unit);
        }
    }

    /// Takes what follows a backslash off `rest`.
    fn control(&mut self, rest: &mut &[u8]) {
        let mut take_while = |is_wanted: fn(usize, &u8) -> bool| {
            let length = rest.iter().enumerate().take_while(|&(at, byte)| is_wanted(at, byte)).count();
            str::from_utf8(rest.split_off(..length).unwrap_or_default()).unwrap_or_default()
        };
        let word = take_while(|_, byte| byte.is_ascii_alphabetic());
        if word.is_empty() {
            return self.symbol(rest);
        }
        let value = take_while(|at, byte| byte.is_ascii_digit() || (at == 0 && *byte == b'-')).parse().unwrap_or(0);
        *rest = rest.strip_prefix(b" ").unwrap_or(rest);
        if word == "bin" {
            return self
                .binary(rest.split_off(..usize::try_from(value).unwrap_or(0).min(rest.len())).unwrap_or_default());
        }
        if std::mem::take(&mut self.group.is_new) {
            self.group.target = self.target_of(word);
        }
        self.word(word, value);
    }

    fn symbol(&mut self, rest: &mut &[u8]) {
        match rest.split_off_first() {
            Some(b'\'') => {
                let digits = rest.split_off(..2).and_then(|digits| str::from_utf8(digits).ok());
                digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()).into_iter().for_each(|it| self.byte(it));
            }
            Some(b'*') => self.group.is_optional = self.group.is_new,
            Some(b'\r' | b'\n') => self.unit(b'\n'.into()),
            Some(b'~') => self.byte(b' '),
            Some(b'_') => self.byte(b'-'),
            Some(&byte @ (b'\\' | b'{' | b'}')) => self.byte(byte),
            _ => {}
        }
    }

    /// For a group that begins with `word`.
    fn target_of(&mut self, word: &str) -> Target {
        let is_among = |words: &str| words.split(' ').any(|known| known == word);
        match word {
            _ if self.group.target == Target::Nowhere => Target::Nowhere,
            "objdata" | "pict" => {
                self.half_byte = None;
                if word == "pict" { &mut self.parsed.pictures } else { &mut self.parsed.objects }.push(Vec::new());
                if word == "pict" { Target::Picture } else { Target::Object }
            }
            _ if is_among(ASIDES) => {
                self.texts.push(Vec::new());
                Target::Text(self.texts.len() - 1)
            }
            _ if is_among(PROPERTIES) && self.group.target == Target::Holder => {
                self.texts[1].push(b'\n'.into());
                Target::Text(1)
            }
            _ if is_among(HOLDERS) => Target::Holder,
            // A style's number begins no destination, though some programs mark it as one.
            "cs" => self.group.target,
            // A property's second spelling, in Unicode.
            "ud" if self.group.target == Target::Holder => Target::Holder,
            _ if self.group.is_optional || is_among(UNSHOWN) => Target::Nowhere,
            _ => self.group.target,
        }
    }

    fn word(&mut self, word: &str, value: i32) {
        let page = |number: i32| codepage::to_encoding(number.try_into().ok()?);
        match word {
            "par" | "line" | "row" | "nestrow" | "page" | "sect" | "column" => self.unit(b'\n'.into()),
            "tab" | "cell" | "nestcell" => self.unit(b'\t'.into()),
            "emspace" | "enspace" | "qmspace" => self.unit(b' '.into()),
            "emdash" | "endash" => self.unit(if word == "emdash" { '—' } else { '–' } as u16),
            "lquote" | "rquote" => self.unit(if word == "lquote" { '‘' } else { '’' } as u16),
            "ldblquote" | "rdblquote" => self.unit(if word == "ldblquote" { '“' } else { '”' } as u16),
            "bullet" => self.unit('•' as u16),
            "uc" => self.group.stand_ins = value,
            "u" => {
                // Signed by the format, so the cast wraps on purpose.
                self.unit(value as u16);
                self.to_skip = self.group.stand_ins;
            }
            "ansicpg" => self.encoding = page(value).unwrap_or(WINDOWS_1252),
            "mac" => self.encoding = encoding_rs::MACINTOSH,
            "f" | "deff" => {
                self.flush();
                self.font = value;
                self.group.encoding = self.font_encodings.get(&value).copied();
            }
            "fcharset" => {
                let known = CODE_PAGES.iter().find(|(charset, _)| *charset == value);
                self.font_encodings.extend(known.and_then(|&(_, number)| Some((self.font, page(number.into())?))));
            }
            _ => {}
        }
    }
}
