//! Which lines does this XML part of an office document hold?
//!
//! Microsoft's formats and OpenDocument are alike enough for one walk. A paragraph inside another, as in a text box, a
//! note or a comment, gets a line of its own, and the words around it close up.

use annals_proto::Unread;
use foldhash::HashMap;
use quick_xml::{
    Reader,
    escape::resolve_predefined_entity,
    events::{BytesStart, Event},
};

use super::{properties, recognition};
use crate::{Extracted, Extractor, text};

/// Elements that make a line.
const LINES: [&str; 13] = [
    "p",
    "h",
    "si",
    "is",
    "text",
    "v",
    "Data",
    "oddHeader",
    "oddFooter",
    "binary-data",
    "binData",
    "binaryData",
    "math",
];
/// Of those, the ones that hold a file in base64.
const FILES: [&str; 3] = ["binary-data", "binData", "binaryData"];
/// Elements inside a line that are not a part of it: struck-out text, and readings of Japanese words.
const APART: [&str; 6] = ["del", "moveFrom", "rPh", "rt", "ruby-text", "note-citation"];
/// Codes and measures, and a second copy for older programs.
const SKIPPED: [&str; 10] = [
    "Fallback",
    "instrText",
    "delInstrText",
    "tabs",
    "tabLst",
    "posOffset",
    "align",
    "pctWidth",
    "pctHeight",
    "scripts",
];
/// A number with fewer digits may be a date's serial number, or the index of a string.
const RAW_NUMBER_DIGITS_MIN: usize = 8;
const DEPTH_MAX: usize = 256;

/// How an OpenDocument's lists are numbered: by style and level, one of `1aAiI`.
pub(super) type Lists = HashMap<(String, usize), char>;

/// Whether a file that begins with `head` is a whole document.
pub(crate) fn is_document(head: &str) -> bool {
    ["<office:document", "<w:wordDocument", "<pkg:package", "<Workbook", "<ss:Workbook"]
        .iter()
        .any(|root| head.contains(root))
}

pub(super) fn read_flat(extractor: &mut Extractor, bytes: &[u8]) -> Extracted {
    // They come first, and a document may have the same elements further on.
    let head_end = ["</office:meta>", "DocumentProperties>", "</cp:coreProperties>"]
        .map(|end| memchr::memmem::rfind(bytes, end.as_bytes()));
    let head = &bytes[..head_end.into_iter().flatten().max().unwrap_or(0)];
    sweep(extractor, bytes, &mut Lists::default()).with_unshown(&properties::in_xml(head))
}

/// Of any XML: the text of each wanted element, on a line.
pub(super) fn text_of(bytes: &[u8], is_wanted: impl Fn(&str) -> bool) -> String {
    let xml = text::decode(bytes, None).text;
    let (mut reader, mut text, mut open) = (Reader::from_str(&xml), String::new(), Vec::new());
    loop {
        match reader.read_event() {
            Ok(Event::Eof) | Err(_) => return text,
            Ok(Event::Start(tag)) => open.push(is_wanted(tag.local_name().as_ref())),
            Ok(Event::End(_)) => _ = open.pop(),
            Ok(event) if open.last() == Some(&true) => {
                push_text(&event, &mut text);
                continue;
            }
            Ok(_) => continue,
        }
        text.push('\n');
    }
}

fn push_text(event: &Event<'_>, line: &mut String) {
    match event {
        Event::Text(words) => line.push_str(&words.xml10_content()),
        Event::CData(words) => line.push_str(&words.xml10_content()),
        Event::GeneralRef(entity) => match entity.resolve_char_ref() {
            Ok(Some(character)) => line.push(character),
            _ => line.push_str(resolve_predefined_entity(&entity.xml10_content()).unwrap_or_default()),
        },
        _ => {}
    }
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> Option<String> {
    let found = tag.attributes().flatten().find(|attribute| attribute.key.local_name().as_ref() == name)?;
    Some(quick_xml::escape::unescape(&found.value).ok()?.into_owned())
}

#[derive(Default)]
struct Sweep {
    found: Extracted,
    /// The lines that have begun and not ended, outermost first.
    open: Vec<String>,
    files: Vec<Vec<u8>>,
    /// The style of the list that is being defined or read, and the count at each level of it.
    list_style: String,
    counts: Vec<usize>,
    /// What begins the next line.
    label: String,
}

pub(super) fn sweep(extractor: &mut Extractor, bytes: &[u8], lists: &mut Lists) -> Extracted {
    let xml = text::decode(bytes, Reader::from_reader(bytes).read_event().ok().and_then(declared).as_deref()).text;
    let (mut reader, mut sweep) = (Reader::from_str(&xml), Sweep::default());
    while !sweep.found.is_full() {
        let is_sound = match reader.read_event() {
            Ok(Event::Eof) => break,
            Ok(Event::Start(tag)) if SKIPPED.contains(&tag.local_name().as_ref()) => {
                reader.read_to_end(tag.name()).is_ok()
            }
            Ok(Event::Start(tag)) => {
                sweep.start(&tag, lists);
                sweep.open.len() <= DEPTH_MAX
            }
            // A cell for which the program that wrote it gave no text to show.
            Ok(Event::Empty(tag)) if tag.local_name().as_ref() == "table-cell" => {
                let value = ["value", "string-value", "date-value"].iter().find_map(|name| attribute(&tag, name));
                sweep.add(&value.unwrap_or_default());
                true
            }
            Ok(Event::Empty(tag)) => {
                sweep.start(&tag, lists);
                sweep.end(tag.local_name().as_ref());
                true
            }
            Ok(Event::End(tag)) => {
                sweep.end(tag.local_name().as_ref());
                true
            }
            Ok(event) => {
                sweep.open.last_mut().into_iter().for_each(|line| push_text(&event, line));
                true
            }
            Err(_) => false,
        };
        if !is_sound {
            sweep.found.note(Unread::Damaged);
            break;
        }
    }
    let Sweep { mut found, files, .. } = sweep;
    let (documents, pictures): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|bytes| bytes.starts_with(b"PK") || bytes.starts_with(b"\xd0\xcf"));
    documents.iter().for_each(|bytes| found.append("", extractor.read("", "", bytes)));
    recognition::add_scans(extractor, &mut found, &pictures);
    found
}

fn declared(first: Event<'_>) -> Option<String> {
    let Event::Decl(declaration) = first else { return None };
    Some(declaration.encoding()?.ok()?.into_owned())
}

impl Sweep {
    fn start(&mut self, tag: &BytesStart<'_>, lists: &mut Lists) {
        let name = tag.local_name();
        let gap = match name.as_ref() {
            name if LINES.contains(&name) || APART.contains(&name) => {
                return self.open.push(std::mem::take(&mut self.label));
            }
            "tab" | "s" | "br" | "cr" | "line-break" | "mi" | "mn" | "mo" | "creator" | "date" | "title" | "desc" => {
                ' '
            }
            "noBreakHyphen" => '-',
            name => return self.start_structure(name, tag, lists),
        };
        self.open.last_mut().into_iter().for_each(|line| line.push(gap));
    }

    fn start_structure(&mut self, name: &str, tag: &BytesStart<'_>, lists: &mut Lists) {
        match name {
            "annotation" | "frame" | "note" | "drawing" | "pict" => self.open.push(String::new()),
            "list-style" => self.list_style = attribute(tag, "name").unwrap_or_default(),
            "list-level-style-number" => {
                let level = attribute(tag, "level").and_then(|level| level.parse().ok());
                let format = attribute(tag, "num-format").and_then(|format| format.chars().next());
                lists.extend(level.zip(format).map(|(level, format)| ((self.list_style.clone(), level), format)));
            }
            "list" => {
                self.list_style = attribute(tag, "style-name").unwrap_or_else(|| self.list_style.clone());
                self.counts.push(0);
            }
            "list-item" => {
                let format = lists.get(&(self.list_style.clone(), self.counts.len()));
                if let Some((count, format)) = self.counts.last_mut().zip(format) {
                    *count =
                        attribute(tag, "start-value").and_then(|it| it.parse().ok()).unwrap_or(count.saturating_add(1));
                    self.label = format!("{}. ", numeral(*count, *format));
                }
            }
            // A sheet's name, and the description of a picture.
            "sheet" | "Worksheet" => {
                self.add(&attribute(tag, "name").or_else(|| attribute(tag, "Name")).unwrap_or_default())
            }
            "table"
                if self.counts.is_empty()
                    && attribute(tag, "style-name").is_some_and(|style| style.starts_with("ta")) =>
            {
                self.add(&attribute(tag, "name").unwrap_or_default());
            }
            "docPr" | "cNvPr" => self.add(&attribute(tag, "descr").unwrap_or_default()),
            _ => {}
        }
    }

    fn end(&mut self, name: &str) {
        if name == "list" {
            self.counts.pop();
        }
        let is_frame = matches!(name, "annotation" | "frame" | "note" | "drawing" | "pict");
        let Some(line) = self.open.pop_if(|_| is_frame || LINES.contains(&name) || APART.contains(&name)) else {
            return;
        };
        let digits = || line.bytes().take_while(u8::is_ascii_digit).count();
        if FILES.contains(&name) {
            self.files.extend(mail_parser::decoders::base64::base64_decode(line.as_bytes()));
        } else if name != "v" || line.parse::<f64>().is_err() || digits() >= RAW_NUMBER_DIGITS_MIN {
            self.add(&line);
        }
    }

    fn add(&mut self, line: &str) {
        if !line.trim().is_empty() {
            self.found.text.extend([if self.found.text.is_empty() { "" } else { "\n" }, line.trim()]);
        }
    }
}

fn numeral(count: usize, format: char) -> String {
    const ROMAN: [&str; 10] = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"];
    let lower = match (format.to_ascii_lowercase(), count) {
        ('a', 1..=26) => char::from(b'a' + count as u8 - 1).into(),
        ('i', 1..40) => "x".repeat(count / 10) + ROMAN[count % 10],
        _ => count.to_string(),
    };
    if format.is_uppercase() { lower.to_uppercase() } else { lower }
}
