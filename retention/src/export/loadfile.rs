//! How is a Concordance load file written? The fields have the names of the SEC's delivery standards, where those have one.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use annals_archive::Error;
use jiff::Timestamp;

use super::{
    ProductionSettings,
    folder::{Folder, OpenFile},
    manifest::ListedFile,
};

const SEPARATOR: &str = "\u{14}";
const QUOTE: &str = "þ";
const LINE_BREAK: &str = "®";

const FIELDS: [&str; 31] = [
    "FIRSTBATES",
    "LASTBATES",
    "ATTACHRANGE",
    "BEGATTACH",
    "ENDATTACH",
    "PARENT_BATES",
    "CHILD_BATES",
    "CUSTODIAN",
    "FROM",
    "TO",
    "CC",
    "BCC",
    "SUBJECT",
    "FILE_NAME",
    "DATE_SENT",
    "TIME_SENT",
    "TIME_ZONE",
    "LINK",
    "MIME_TYPE",
    "FILE_EXTEN",
    "FILE_SIZE",
    "INTFILEPATH",
    "INTMSGID",
    "MD5HASH",
    "SHA256HASH",
    "OCRPATH",
    "TREATMENT",
    "STATE",
    "VERSION",
    "UNSEARCHABLE",
    "ANNALS_ID",
];

/// One document.
#[derive(Clone, Default)]
pub(super) struct Record {
    pub bates: String,
    /// Its family's first and last number, if it has a parent or attachments.
    pub family: Option<[String; 2]>,
    pub children: Vec<String>,
    pub custodians: String,
    pub from: String,
    /// To, Cc and Bcc.
    pub addressees: [String; 3],
    pub subject: String,
    pub file_name: String,
    pub sent_at: Option<Timestamp>,
    /// With its MD5.
    pub native: Option<(ListedFile, String)>,
    pub media_type: String,
    pub places: String,
    pub origin_id: String,
    pub text_path: String,
    pub treatment: &'static str,
    pub state: String,
    pub version: &'static str,
    pub unread: String,
    pub ids: String,
}

pub(super) struct LoadFile<'a> {
    file: OpenFile,
    settings: &'a ProductionSettings,
}

/// Refuses a mapping that would leave a recipient with a field that is misspelt, or there twice.
pub(super) fn check_names(renamed: &BTreeMap<String, String>) -> Result<(), Error> {
    if let Some(unknown) = renamed.keys().find(|name| !FIELDS.contains(&name.as_str())) {
        return Err(Error::invalid(
            format!("the load file has no field {unknown}"),
            format!("it has {}", FIELDS.join(", ")),
        ));
    }
    let mut seen = std::collections::BTreeSet::new();
    match names(renamed).into_iter().find(|name| name.trim().is_empty() || !seen.insert(name.to_lowercase())) {
        Some(name) => {
            Err(Error::invalid(format!("a field cannot be called \"{name}\""), "give each a name of its own"))
        }
        None => Ok(()),
    }
}

fn names(renamed: &BTreeMap<String, String>) -> [&str; FIELDS.len()] {
    FIELDS.map(|name| renamed.get(name).map_or(name, String::as_str))
}

/// No text can end its field or its line: the quote is doubled, as in CSV.
fn field(value: &str) -> String {
    let lines = value.replace("\r\n", "\n").replace(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'], LINE_BREAK);
    format!("{QUOTE}{}{QUOTE}", lines.replace(char::is_control, " ").replace(QUOTE, &QUOTE.repeat(2)))
}

impl<'a> LoadFile<'a> {
    pub fn begin(folder: &Folder, settings: &'a ProductionSettings) -> io::Result<Self> {
        let mut load = Self { file: folder.create("loadfile.dat")?, settings };
        load.file.write_all(if settings.byte_order_mark { "\u{FEFF}" } else { "" }.as_bytes())?;
        load.line(names(&settings.fields)).map(|()| load)
    }

    pub fn add(&mut self, record: &Record) -> io::Result<()> {
        let path = |path: &str| if self.settings.backslashes { path.replace('/', "\\") } else { path.into() };
        let time = |format| record.sent_at.map(|at| at.strftime(format).to_string()).unwrap_or_default();
        let ([first, last], [to, cc, bcc]) = (record.family.clone().unwrap_or_default(), &record.addressees);
        let (native, md5) = record.native.as_ref().map(|(file, md5)| (file, md5.as_str())).unzip();
        let extension =
            native.and_then(|file| file.path.rsplit_once('/')?.1.strip_prefix(&record.bates)?.strip_prefix('.'));
        self.line([
            &record.bates,
            &record.bates,
            &record.family.as_ref().map(|ends| ends.join(" - ")).unwrap_or_default(),
            &first,
            &last,
            if first == record.bates { "" } else { &first },
            &record.children.join("; "),
            &record.custodians,
            &record.from,
            to,
            cc,
            bcc,
            &record.subject,
            &record.file_name,
            &time("%m/%d/%Y"),
            &time("%H:%M:%S"),
            if record.sent_at.is_some() { "UTC" } else { "" },
            &native.map(|file| path(&file.path)).unwrap_or_default(),
            &record.media_type,
            extension.unwrap_or_default(),
            &native.map(|file| file.size.to_string()).unwrap_or_default(),
            &record.places,
            &record.origin_id,
            md5.unwrap_or_default(),
            native.map_or("", |file| &file.sha256),
            &path(&record.text_path),
            record.treatment,
            &record.state,
            record.version,
            &record.unread,
            &record.ids,
        ])
    }

    pub fn finish(self, folder: &Folder) -> io::Result<()> {
        folder.finish(self.file)
    }

    fn line(&mut self, values: [&str; FIELDS.len()]) -> io::Result<()> {
        write!(self.file, "{}\r\n", values.map(field).join(SEPARATOR))
    }
}
