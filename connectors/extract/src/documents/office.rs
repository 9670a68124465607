//! What does this Word, Excel, PowerPoint or OpenDocument file say?
//!
//! office_oxide gives Microsoft's formats as they are shown, with numbers formatted and lists numbered. It leaves out
//! some parts, and OpenDocument altogether. So every XML part of a package is also swept for lines that are still
//! missing, and each embedded file is read as a file.

use std::io::Cursor;

use annals_proto::Unread;
use office_oxide::{
    Document, DocumentFormat, OfficeError,
    doc::DocError,
    options::{DamageKind, ParseOptions},
    ppt::PptError,
    xls::XlsError,
};

use super::{
    archives::{Zip, inflate_entry},
    properties, recognition,
    xml::{self, Lists},
};
use crate::{Extracted, Extractor, lines::Known};

/// Parts that hold the program's own words, such as "Click to edit", or none.
const WORDLESS: [&str; 11] = [
    "_rels/",
    "theme/",
    "slideLayouts/",
    "slideMasters/",
    "notesMasters/",
    "handoutMasters/",
    "glossary/",
    "docProps/",
    "META-INF/",
    "Configurations2/",
    "Thumbnails/",
];

/// `None` if the zip is no office document.
pub(super) fn read_package(
    extractor: &mut Extractor,
    zip: &mut Zip<'_>,
    names: &[String],
    bytes: &[u8],
) -> Option<Extracted> {
    let has = |start: &str| names.iter().any(|name| name.starts_with(start));
    let formats = [("word/", DocumentFormat::Docx), ("xl/", DocumentFormat::Xlsx), ("ppt/", DocumentFormat::Pptx)];
    let format = formats.into_iter().find(|(folder, _)| has(folder)).map(|(_, format)| format);
    let is_open_document = has("content.xml") && (has("mimetype") || has("META-INF/") || names.len() == 1);
    let is_package = has("[Content_Types].xml") || names.iter().all(|name| name.ends_with(".xml"));
    if !(is_open_document || (is_package && format.is_some())) {
        return None;
    }
    let manifest = names.iter().position(|name| name == "META-INF/manifest.xml");
    let manifest = manifest.and_then(|index| inflate_entry(extractor, zip, index).ok()).unwrap_or_default();
    if memchr::memmem::find(&manifest, b"encryption-data").is_some() {
        return Some(Extracted::nothing(Unread::Encrypted));
    }

    let mut parts =
        Vec::from_iter(names.iter().enumerate().filter(|(_, name)| !WORDLESS.iter().any(|it| name.contains(it))));
    // Shorter first, so that slide 2 comes before slide 10. Styles say how an OpenDocument's lists are numbered.
    parts.sort_by_key(|(_, name)| (*name != "styles.xml", name.len(), *name));
    let (mut swept, mut files, mut pictures) = (Vec::new(), Extracted::default(), Vec::new());
    let mut lists = Lists::default();
    for (index, name) in parts.into_iter().filter(|(_, name)| !name.ends_with('/')) {
        let is_picture = name.contains("media/") || name.starts_with("Pictures/");
        let is_embedded = name.contains("embeddings/")
            || name.contains("afchunk")
            || (name.starts_with("Object ") && !name.contains('/'));
        if is_picture || is_embedded || name.ends_with(".xml") {
            match inflate_entry(extractor, zip, index) {
                Err(reason) => files.note(reason),
                Ok(bytes) if is_picture => pictures.push(bytes),
                Ok(bytes) if is_embedded => files.append("", extractor.read(name, "", &bytes)),
                Ok(bytes) => swept.push(xml::sweep(extractor, &bytes, &mut lists)),
            }
        }
    }
    if names.iter().any(|name| name == "styles.xml") && !swept.is_empty() {
        swept.rotate_left(1);
    }

    let mut found = match format.filter(|_| files.unread() != Unread::TooLarge && !extractor.takes_inventory()) {
        Some(format) => as_shown(extractor, format, bytes).0,
        None => swept.first().cloned().unwrap_or_default(),
    };
    // The sweep has all of a package that office_oxide refuses, unless its parts are binary.
    if found.unread() == Unread::Damaged && !has("xl/workbook.bin") && swept.iter().any(|part| !part.text.is_empty()) {
        found.set_unread(Unread::None);
    }
    let mut known = Known::of(&found.text);
    for part in swept.iter().chain([&files]) {
        known.add_new_lines(&part.text, &mut found.text);
        found.note(part.unread());
    }
    recognition::add_scans(extractor, &mut found, &pictures);
    let described = properties::PARTS.iter().filter_map(|part| names.iter().position(|name| name == part));
    let described = described.filter_map(|index| inflate_entry(extractor, zip, index).ok());
    Some(found.with_unshown(&String::from_iter(described.map(|part| properties::in_xml(&part)))))
}

/// With the pictures of a file in an older format.
pub(super) fn as_shown(extractor: &Extractor, format: DocumentFormat, bytes: &[u8]) -> (Extracted, Vec<Vec<u8>>) {
    let open = |with_deleted: bool| {
        let mut options = ParseOptions::default();
        (options.include_hidden_text, options.include_deleted_text) = (true, with_deleted);
        options.limits.package_bytes =
            options.limits.package_bytes.min(extractor.inflatable_bytes().max(bytes.len() as u64 * 250));
        Document::from_reader_with(Cursor::new(bytes.to_vec()), format, &options)
    };
    // Its errors are not passed on, since they can quote the file.
    let document = match open(false) {
        Ok(document) => document,
        Err(
            OfficeError::Doc(DocError::Encrypted)
            | OfficeError::Ppt(PptError::Encrypted)
            | OfficeError::Xls(XlsError::Encrypted | XlsError::EncryptionNotSupported(_)),
        ) => return (Extracted::nothing(Unread::Encrypted), Vec::new()),
        Err(_) => return (Extracted::nothing(Unread::Damaged), Vec::new()),
    };
    let mut found = Extracted::of(document.plain_text().trim().into());
    for damage in document.damage().iter().filter(|damage| damage.is_loss()) {
        found.note(if damage.kind == DamageKind::Truncated { Unread::CutShort } else { Unread::Damaged });
    }
    // Text that was struck out is read apart, or it would be glued to what replaced it.
    if let Some(Ok(revised)) = (format == DocumentFormat::Doc).then(|| open(true)) {
        Known::of(&found.text).add_new_lines(&revised.plain_text(), &mut found.text);
    }
    let pictures = document.as_doc().map(|it| it.images()).or_else(|| Some(document.as_ppt()?.images()));
    let pictures = pictures.or_else(|| Some(document.as_xls()?.images()));
    (found, pictures.into_iter().flatten().map(|picture| picture.data.clone()).collect())
}
