//! What is in this compound file: an older office document, an Outlook item, or an object that one of them embeds?

use std::{
    io::{self, Cursor},
    path::{Path, PathBuf},
};

use annals_proto::Unread;
use cfb::CompoundFile;
use encoding_rs::UTF_16LE;
use flate2::read::ZlibDecoder;
use office_oxide::DocumentFormat;

use super::{office, properties, recognition};
use crate::{Extracted, Extractor, lines::Known, mail::outlook::msg};

const TEXT: &str = "WordDocument";
const SLIDES: &str = "PowerPoint Document";
const FORMATS: [(&str, DocumentFormat); 4] = [
    (TEXT, DocumentFormat::Doc),
    ("Workbook", DocumentFormat::Xls),
    ("Book", DocumentFormat::Xls),
    (SLIDES, DocumentFormat::Ppt),
];
/// Streams that hold a whole file.
const WRAPPERS: [&str; 3] = ["Package", "package_stream", "CONTENTS"];
/// Names the program that made an object.
const PROGRAM: &str = "\u{1}CompObj";
const NATIVE: &str = "\u{1}Ole10Native";
/// The type of the record in which a presentation keeps an object, from Microsoft's [MS-PPT].
const OBJECT_RECORD: u16 = 0x1011;
const FIELD_BYTES_MAX: usize = 512;

type File<'a> = CompoundFile<Cursor<&'a [u8]>>;

pub(super) fn read(extractor: &mut Extractor, bytes: &[u8]) -> Extracted {
    let Ok(mut file) = CompoundFile::open(Cursor::new(bytes)) else {
        // office_oxide forgives more, and finds out for itself which format it is.
        return office::as_shown(extractor, DocumentFormat::Xls, bytes).0;
    };
    if file.is_stream(msg::SHORT_PROPERTIES) {
        let item = msg::read(Cursor::new(bytes));
        return item.map_or_else(|| Extracted::nothing(Unread::Damaged), |item| super::outlook_item(extractor, item));
    } else if file.is_stream("EncryptedPackage") {
        // Excel encrypts a workbook that is only protected from changes with a password that everyone knows.
        let (found, _) = office::as_shown(extractor, DocumentFormat::Xlsx, bytes);
        return if found.text.is_empty() { Extracted::nothing(Unread::Encrypted) } else { found };
    } else if let Some(name) = WRAPPERS.iter().find(|name| file.is_stream(name)) {
        return stream(extractor, &mut file, name).map_or_else(Extracted::nothing, |it| extractor.read("", "", &it));
    } else if file.is_stream(NATIVE) {
        let native = stream(extractor, &mut file, NATIVE);
        return native.map_or_else(Extracted::nothing, |it| read_native(extractor, it.get(4..).unwrap_or_default()));
    }
    let Some(&(_, format)) = FORMATS.iter().find(|(name, _)| file.is_stream(name)) else {
        return Extracted::nothing(Unread::UnknownKind);
    };
    let (mut found, pictures) = office::as_shown(extractor, format, bytes);
    if found.unread() == Unread::Encrypted {
        return found;
    }
    // Microsoft Graph keeps a chart as a workbook, but its numbers in records of its own.
    if stream(extractor, &mut file, PROGRAM).is_ok_and(|it| memchr::memmem::find(&it, b"MSGraph").is_some()) {
        found.set_unread(Unread::UnknownKind);
    }
    let mut objects = Extracted::default();
    for storage in object_storages(&file) {
        let object = as_a_file(extractor, &mut file, &storage);
        objects.append("", object.map_or_else(Extracted::nothing, |bytes| extractor.read("", "", &bytes)));
    }
    if format == DocumentFormat::Ppt {
        let slides = stream(extractor, &mut file, SLIDES).unwrap_or_default();
        objects.append("", objects_in_slides(extractor, &slides));
    }
    if format == DocumentFormat::Doc {
        objects.append("", Extracted::of(words_with_readings(&stream(extractor, &mut file, TEXT).unwrap_or_default())));
    }
    Known::of(&found.text).add_new_lines(&objects.text, &mut found.text);
    found.note(objects.unread());
    recognition::add_scans(extractor, &mut found, &pictures);
    let described = properties::STREAMS.iter().filter_map(|name| stream(extractor, &mut file, name).ok());
    found.with_unshown(&String::from_iter(described.map(|it| properties::in_stream(&it))))
}

fn stream(extractor: &mut Extractor, file: &mut File<'_>, path: impl AsRef<Path>) -> Result<Vec<u8>, Unread> {
    // Streams can share sectors, so together they can be far larger than the file.
    extractor.inflate(file.open_stream(path).or(Err(Unread::Damaged))?)
}

/// Word keeps a Japanese word and the reading above it in a field's code, `\s\up 9(reading),word)`, which is left out.
fn words_with_readings(stream: &[u8]) -> String {
    let field = |start: usize| {
        let code = UTF_16LE.decode_without_bom_handling(&stream[start..stream.len().min(start + FIELD_BYTES_MAX)]).0;
        let (reading, rest) = code.split_once('(')?.1.split_once(')')?;
        Some(format!("{}\n{reading}\n", rest.trim_start_matches([',', ';']).split_once(')')?.0))
    };
    memchr::memmem::find_iter(stream, b"\\\0s\0\\\0u\0p\0").filter_map(field).collect()
}

/// Word keeps objects in a pool, and Excel beside the workbook.
fn object_storages(file: &File<'_>) -> Vec<PathBuf> {
    let in_excel = file.read_root_storage().filter(|entry| entry.name().starts_with("MBD"));
    let all = file.read_storage("ObjectPool").into_iter().flatten().chain(in_excel);
    all.filter(cfb::Entry::is_storage).map(|entry| entry.path().to_owned()).collect()
}

/// A storage as a compound file of its own.
fn as_a_file(extractor: &mut Extractor, file: &mut File<'_>, storage: &Path) -> Result<Vec<u8>, Unread> {
    let mut copy = CompoundFile::create(Cursor::new(Vec::new())).or(Err(Unread::Damaged))?;
    for entry in Vec::from_iter(file.walk_storage(storage).or(Err(Unread::Damaged))?.skip(1)) {
        let path = Path::new("/").join(entry.path().strip_prefix(storage).or(Err(Unread::Damaged))?);
        let copied = if entry.is_stream() {
            let bytes = stream(extractor, file, entry.path())?;
            copy.create_stream(path).and_then(|mut stream| io::Write::write_all(&mut stream, &bytes))
        } else {
            copy.create_storage(path)
        };
        copied.or(Err(Unread::Damaged))?;
    }
    copy.flush().or(Err(Unread::Damaged))?;
    Ok(copy.into_inner().into_inner())
}

/// Each record has its version and instance, its type and its length.
fn objects_in_slides(extractor: &mut Extractor, mut records: &[u8]) -> Extracted {
    let mut objects = Extracted::default();
    while let Some((&[instance, _, low, high, length @ ..], after)) = records.split_first_chunk::<8>()
        && let Some((body, after)) = after.split_at_checked(u32::from_le_bytes(length) as usize)
    {
        records = after;
        if u16::from_le_bytes([low, high]) == OBJECT_RECORD {
            let mut object = Vec::new();
            // PowerPoint leaves a packed one without its end, so an error there means nothing.
            let inflated = match instance >> 4 {
                1 => extractor.inflate_into(ZlibDecoder::new(body.get(4..).unwrap_or_default()), &mut object),
                _ => extractor.inflate_into(body, &mut object),
            };
            objects.note(inflated.err().filter(|&it| it == Unread::TooLarge || object.is_empty()).unwrap_or_default());
            objects.append("", extractor.read("", "", &object));
        }
    }
    objects
}

/// What Windows' packager makes of any file: its name and two paths, and then its bytes. Other objects are bare.
pub(super) fn read_native(extractor: &mut Extractor, native: &[u8]) -> Extracted {
    let packaged = || {
        let mut fields = native.strip_prefix(b"\x02\0")?.splitn(3, |&byte| byte == 0);
        let (name, _path, rest) = (fields.next()?, fields.next()?, fields.next()?);
        let (_temporary_path, rest) = counted(rest.get(4..)?)?;
        Some((crate::text::decode(name, None).text, counted(rest)?.0))
    };
    let (name, bytes) = packaged().unwrap_or(("".into(), native));
    let mut found = Extracted::default();
    found.append(&name, extractor.read(&name, "", bytes));
    found
}

/// The bytes after a length of 32 bits, and what follows them.
pub(super) fn counted(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}
