//! Which rows does a JSON Lines file hold? An array of the same objects, or indented ones, will do too.

use std::{
    borrow::Cow,
    fmt,
    io::{self, BufRead},
};

use annals_extract::text::{self, Line};
use annals_proto::{OriginalFormat, Reading, Record};
use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    Visit,
    row::{Field, Row},
    stamp::Stamp,
};
use crate::{
    File, Format, ImportError, Importer, Job, Options, Probe, Tree, json,
    limits::{self, RECORD_BYTES_MAX},
};

pub(crate) struct JsonLines;

impl Importer for JsonLines {
    fn format(&self) -> Format {
        Format::JsonLines
    }

    fn recognises(&self, probe: &Probe<'_>) -> bool {
        let found = fields_in(probe.text);
        if has_extension(probe.file) || probe.told {
            // A very long first text may push the other fields out of sight.
            let is_one_long_line = probe.bytes.len() == Probe::BYTES && !probe.text.trim_end().contains('\n');
            return found.len() >= 3 || is_one_long_line && found.contains(&Field::Text);
        }
        probe.text.trim_start().starts_with(['{', '[']) && found.len() >= 4 && found.contains(&Field::SentAt)
    }

    fn advice(&self, probe: &Probe<'_>) -> Option<String> {
        let is_candidate = has_extension(probe.file) && !probe.told && !probe.text.trim().is_empty();
        super::advice_on_missing(&fields_in(probe.text), "fields").filter(|_| is_candidate)
    }

    fn check(&self, file: &File, _: &Tree, options: &Options) -> Result<(), ImportError> {
        super::check(file, walk, options)
    }

    fn read(&self, files: &[File], job: &mut Job<'_>) -> Result<(), ImportError> {
        job.each(files, |file, job| super::read(file, walk, job))
    }
}

/// One line by itself, as an API receives it, so its times must state their zone.
/// The error is a reason fit for a rejection.
pub fn read_line(line: &[u8]) -> Result<Record, String> {
    parse(line.trim_ascii())?.into_record(None, &mut |stamp| match stamp {
        Stamp::Exact(at) => Ok((at, Reading::Stated)),
        Stamp::Written { .. } => Err("must be in the form 2026-03-14T21:05:07Z, with a zone"),
    })
}

fn has_extension(file: &File) -> bool {
    ["jsonl", "ndjson"].iter().any(|extension| file.has_extension(extension))
}

/// The required fields that appear as keys.
fn fields_in(text: &str) -> Vec<Field> {
    const KEYS_MAX: usize = 200;
    let keys = text.split(':').filter_map(|before| before.trim_end().strip_suffix('"')?.rsplit_once('"'));
    let found: Vec<_> = keys.take(KEYS_MAX).filter_map(|(_, key)| Field::named(key)).collect();
    Field::REQUIRED.into_iter().filter(|field| found.contains(field)).collect()
}

fn walk(file: &File, visit: Visit<'_>) -> io::Result<()> {
    let mut input = file.text()?;
    if !is_line_by_line(input.fill_buf()?) {
        return walk_values(json::Stream::new(input), visit);
    }
    let mut line = Vec::new();
    let mut number = 0;
    while let Some(extent) = text::read_line(&mut input, &mut line, RECORD_BYTES_MAX)? {
        number += 1;
        // Files joined end to end keep their byte-order marks.
        let content = text::without_mark(&line).trim_ascii();
        let row = match extent {
            Line::TooLong => Err(limits::record_too_large()),
            Line::Whole if matches!(content, b"" | b"\x1a") => continue,
            Line::Whole => parse(content.strip_suffix(b",").unwrap_or(content)),
        };
        if visit(number, row).is_break() {
            break;
        }
    }
    Ok(())
}

/// Lines are preferred, since a broken one cannot then spoil the next.
fn is_line_by_line(head: &[u8]) -> bool {
    let head = head.trim_ascii_start();
    let first_line = head.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
    let is_array = head.strip_prefix(b"[").is_some_and(|rest| matches!(rest.trim_ascii_start(), [b'{' | b']', ..]));
    !is_array && first_line != b"{"
}

fn walk_values(mut json: json::Stream<impl BufRead>, visit: Visit<'_>) -> io::Result<()> {
    let mut in_array = false;
    loop {
        in_array = in_array || json.enter_array()?;
        if in_array && !json.has_element()? {
            in_array = false;
            continue;
        }
        if json.peek()?.is_none() {
            return Ok(());
        }
        let element = json.value()?;
        let row = if element.bytes.is_empty() { Err(limits::record_too_large()) } else { parse(element.bytes) };
        if visit(element.line, row).is_break() {
            return Ok(());
        }
    }
}

fn parse(raw: &[u8]) -> Result<Row<'_>, String> {
    let text = std::str::from_utf8(raw).or(Err("the record is not valid UTF-8"))?;
    let row = serde_json::from_str::<Parsed<'_>>(text).or_else(|error| {
        let mended = json::mended(text).ok_or_else(|| json::reason(&error))?;
        let Parsed(row) = serde_json::from_str(&mended).map_err(|error| json::reason(&error))?;
        let owned = |Row { values, other_text, .. }: Row<'_>| {
            let values = values.map(|value| value.map(|value| Cow::Owned(value.into_owned())));
            Row { values, other_text, ..Row::default() }
        };
        Ok::<_, String>(Parsed(row.map(owned)))
    })?;
    let row = row.0.map_err(|field| format!("{} must be one string, number or truth value", field.name()))?;
    Ok(Row { raw, format: OriginalFormat::Json, ..row })
}

/// The row, or the field that is given twice or holds a list or an object.
struct Parsed<'a>(Result<Row<'a>, Field>);

#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Parsed<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(RowVisitor)
    }
}

pub(super) fn other_text(raw: &[u8]) -> Option<String> {
    parse(raw).ok().map(|row| row.other_text)
}

/// Each string and number within a value, as it is written, so that a long number keeps every digit. Names are left out.
fn add_values(row: &mut Row<'_>, value: &RawValue) {
    const PUNCTUATION: [char; 10] = ['{', '}', '[', ']', ',', ':', ' ', '\t', '\n', '\r'];
    let mut rest = value.get().trim_start_matches(PUNCTUATION);
    while let Some(Ok(scalar)) = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>().next() {
        rest = rest[scalar.get().len()..].trim_start();
        if !rest.starts_with(':') {
            row.add_other(&serde_json::from_str(scalar.get()).map_or(scalar.get().into(), |Borrowed(text)| text));
        }
        rest = rest.trim_start_matches(PUNCTUATION);
    }
}

struct RowVisitor;

impl<'de> Visitor<'de> for RowVisitor {
    type Value = Parsed<'de>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Parsed<'de>, A::Error> {
        let mut row = Row::default();
        let mut faulty = None;
        while let Some(Borrowed(key)) = map.next_key()? {
            let Some(field) = Field::named(&key) else {
                add_values(&mut row, map.next_value()?);
                continue;
            };
            // Taken raw, so that a long number keeps every digit.
            let raw = map.next_value::<&RawValue>()?.get();
            let value = match raw.as_bytes() {
                b"null" => continue,
                [b'{' | b'[', ..] => {
                    faulty = Some(field);
                    continue;
                }
                [b'"', inner @ .., _] if memchr::memchr(b'\\', inner).is_none() => {
                    Cow::Borrowed(&raw[1..raw.len() - 1])
                }
                [b'"', ..] => Cow::Owned(serde_json::from_str(raw).map_err(de::Error::custom)?),
                // pandas writes a column of ids with gaps as floats.
                _ if matches!(field, Field::Id | Field::ReplyTo) => {
                    Cow::Borrowed(raw.strip_suffix(".0").unwrap_or(raw))
                }
                _ => Cow::Borrowed(raw),
            };
            let slot = &mut row.values[field as usize];
            if slot.as_ref().is_some_and(|earlier| *earlier != value) {
                faulty = Some(field);
            }
            *slot = Some(value);
        }
        Ok(Parsed(faulty.map_or(Ok(row), Err)))
    }
}
