//! What does this PDF say? pdf_oxide reads its pages, and we add its notes, forms and files.

mod glyphs;
mod right_to_left;

use annals_proto::Unread;
use pdf_oxide::{
    PdfDocument,
    annotations::{Annotation, LinkAction},
    content::{Operator, parse_content_stream},
    extractors::{
        auto::PageKind,
        forms::{FieldValue, FormExtractor},
        warnings::WarningCategory,
    },
    object::{Object, ObjectRef},
    rendering::{RenderOptions, render_page},
    xfa::XfaExtractor,
};

use super::{properties, recognition, xml};
use crate::{
    Extracted, Extractor,
    lines::{Known, word_count},
};

/// Finding out whether a page is a scan takes longer than reading it, so one with this many words is taken not to be.
const SURE_WORDS_MIN: usize = 60;
/// A page with few words, of which pictures cover more than this share, may have more words in them.
const PICTURED_SHARE_MAX: f32 = 0.25;
const TRAILING_BYTES_MAX: usize = 1024;
const RECOGNITION_DOTS_PER_INCH: u32 = 300;

pub(super) fn read(extractor: &mut Extractor, bytes: &[u8]) -> Extracted {
    let Ok(mut pdf) = PdfDocument::from_bytes(bytes.into()) else {
        let is_encrypted = memchr::memmem::rfind(bytes, b"/Encrypt").is_some();
        return Extracted::nothing(if is_encrypted { Unread::Encrypted } else { Unread::Damaged });
    };
    let pages = pdf.page_count().unwrap_or(0);
    if pdf.is_encrypted() && !pdf.is_authenticated() {
        return Extracted::nothing(Unread::Encrypted);
    }
    // pdf_oxide gives what is left of a file that was cut short, and does not say so.
    let end = bytes.iter().rposition(|&byte| byte > b' ').unwrap_or(0);
    let has_end = memchr::memmem::rfind(bytes, b"%%EOF").is_some_and(|mark| end - mark < TRAILING_BYTES_MAX);
    let mut found = Extracted::nothing(if pages == 0 || !has_end { Unread::Damaged } else { Unread::None });
    if extractor.takes_inventory() {
        list_photographs(extractor, &pdf);
    }
    let (mut asides, mut files) = (Vec::new(), Extracted::default());
    for page in 0..pages {
        if !extractor.takes_inventory() {
            found.append("", read_page(extractor, &pdf, page));
            found.note(loss_on(&pdf, page));
        }
        for note in pdf.get_annotations(page).unwrap_or_default() {
            if let Some(file) = attached_file(&pdf, &note) {
                files.append("", file.map_or_else(Extracted::nothing, |bytes| extractor.read_entry("", &bytes[..])));
            }
            asides.extend([note.contents, note.field_value].into_iter().flatten());
            asides.extend(if let Some(LinkAction::Uri(address)) = note.action { Some(address) } else { None });
        }
        if found.is_full() {
            return found;
        }
    }
    for field in FormExtractor::extract_fields(&pdf).unwrap_or_default() {
        match field.value {
            FieldValue::Text(value) => asides.push(value),
            FieldValue::Array(values) => asides.extend(values),
            _ => {}
        }
    }
    if XfaExtractor::has_xfa(&mut pdf).unwrap_or(false) {
        let packets = XfaExtractor::extract_xfa_packets(&mut pdf).unwrap_or_default().into_iter();
        let filled = packets.filter(|(name, _)| !matches!(&name[..], "config" | "localeSet" | "xmpmeta"));
        asides.extend(filled.map(|(_, packet)| xml::text_of(&packet, |_| true)));
    }
    if !asides.is_empty() {
        Known::of(&found.text).add_new_lines(&asides.join("\n").replace('\r', "\n"), &mut found.text);
    }
    match pdf.extract_embedded_files() {
        Ok(embedded) => {
            embedded.iter().for_each(|(name, bytes)| files.append(name, extractor.read_entry(name, &bytes[..])))
        }
        Err(_) => found.note(Unread::Damaged),
    }
    found.append("", files);
    found.with_unshown(&properties::in_pdf(&pdf))
}

/// A JPEG stands in a PDF byte for byte. Other pictures are converted.
fn list_photographs(extractor: &mut Extractor, pdf: &PdfDocument) {
    for id in pdf.all_object_ids() {
        if let Ok(Object::Stream { data, .. }) = pdf.load_object(ObjectRef::new(id, 0))
            && infer::is_image(&data)
        {
            extractor.list_picture(&data);
        }
    }
}

fn read_page(extractor: &Extractor, pdf: &PdfDocument, page: usize) -> Extracted {
    let Ok(text) = pdf.extract_text(page) else { return Extracted::nothing(Unread::Damaged) };
    let text = right_to_left::in_logical_order(pdf, page, text);
    // What a font without a map to Unicode gives.
    let is_unmapped =
        |letter: char| matches!(letter, '\u{FFFD}' | '\u{E000}'..='\u{EFFF}' | '\0'..='\x08' | '\x0e'..='\x1f');
    let is_garbled = text.chars().filter(|&letter| is_unmapped(letter)).count() * 50 > text.chars().count();
    let is_scan = || {
        pdf.classify_page(page).map_or(true, |it| {
            it.kind == PageKind::Scanned
                && (it.signals.image_area_ratio > PICTURED_SHARE_MAX || it.signals.garbled_ratio > 0.02)
                || it.signals.image_area_ratio > PICTURED_SHARE_MAX && it.signals.invisible_text_ratio < 0.5
        })
    };
    let is_unread = match word_count(&text) {
        0 => !is_blank(pdf, page),
        words => is_garbled || (words < SURE_WORDS_MIN && is_scan()),
    };
    let mut found = Extracted::of(text.trim().into());
    if is_unread {
        let options = RenderOptions::with_dpi(RECOGNITION_DOTS_PER_INCH);
        let picture = (!extractor.languages.is_empty()).then(|| render_page(pdf, page, &options).ok()).flatten();
        let seen =
            picture.map_or_else(|| Extracted::nothing(Unread::Scan), |it| recognition::read(extractor, it.as_bytes()));
        Known::of(&found.text).add_new_lines(&seen.text, &mut found.text);
        found.note(seen.unread());
    }
    found
}

/// pdf_oxide passes over content that it cannot inflate, and stops at a million operators.
fn loss_on(pdf: &PdfDocument, page: usize) -> Unread {
    let parts = pdf.get_page(page).ok().and_then(|page| field(pdf, &page, "Contents")).filter(|_| !pdf.is_encrypted());
    let is_broken = |part: &Object| pdf.resolve_object(part).and_then(|it| it.decode_stream_data()).is_err();
    let mut parts = parts.iter().filter_map(Object::as_array).flatten().filter(|part| !part.is_null());
    if pdf.take_structured_warnings().iter().any(|it| it.category == WarningCategory::OperatorCapExceeded) {
        Unread::TooLarge
    } else if pdf.get_page_content_data(page).is_err() || parts.any(is_broken) {
        Unread::Damaged
    } else {
        Unread::None
    }
}

/// It draws no picture, and no curve that could be the outline of a letter.
fn is_blank(pdf: &PdfDocument, page: usize) -> bool {
    let draws =
        |it: &Operator| matches!(it, Operator::Do { .. } | Operator::InlineImage { .. } | Operator::CurveTo { .. });
    let operators = pdf.get_page_content_data(page).and_then(|content| parse_content_stream(&content));
    let is_textless = || pdf.classify_page(page).is_ok_and(|it| it.kind != PageKind::Scanned);
    operators.map_or(true, |operators| !operators.iter().any(draws)) && is_textless()
}

/// The bytes of the file that is pinned to a page with this note, if it is such a note.
fn attached_file(pdf: &PdfDocument, note: &Annotation) -> Option<Result<Vec<u8>, Unread>> {
    let streams = field(pdf, note.raw_dict.as_ref()?.get("FS")?, "EF")?;
    let stream = field(pdf, &streams, "F").or_else(|| field(pdf, &streams, "UF"))?;
    if pdf.is_encrypted() {
        return Some(Err(Unread::Encrypted));
    }
    Some(stream.decode_stream_data().or(Err(Unread::Damaged)))
}

pub(super) fn field(pdf: &PdfDocument, dictionary: &Object, key: &str) -> Option<Object> {
    pdf.resolve_object(pdf.resolve_object(dictionary).ok()?.as_dict()?.get(key)?).ok()
}
