//! Which rows does a table hold, as spreadsheets and databases save it?

use std::{borrow::Cow, io};

use annals_extract::text;
use annals_proto::OriginalFormat;

use super::{
    Visit,
    cells::{Cells, Rows},
    row::{Field, Row, flag},
    stamp::Stamp,
};
use crate::{File, Format, ImportError, Importer, Job, Options, Probe, Tree};

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];
/// Titles and notes may stand above the header.
const HEADER_LINE_MAX: usize = 50;

pub(crate) struct Csv;

impl Importer for Csv {
    fn format(&self) -> Format {
        Format::Csv
    }

    fn recognises(&self, probe: &Probe<'_>) -> bool {
        best_header(probe.text).is_some_and(|header| header.is_complete())
    }

    fn advice(&self, probe: &Probe<'_>) -> Option<String> {
        let is_named = |extensions: &[&str]| extensions.iter().any(|extension| probe.file.has_extension(extension));
        if is_named(&["xlsx", "xls", "ods"]) {
            return Some("save the spreadsheet as CSV first, or keep it as it is with --format document".into());
        }
        if !(is_named(&["csv", "tsv"]) || probe.told) || probe.text.trim().is_empty() {
            return None;
        }
        let found: Vec<_> = best_header(probe.text)?.columns.into_iter().flatten().collect();
        super::advice_on_missing(&found, "columns")
    }

    fn check(&self, file: &File, _: &Tree, options: &Options) -> Result<(), ImportError> {
        super::check(file, walk, options)
    }

    fn read(&self, files: &[File], job: &mut Job<'_>) -> Result<(), ImportError> {
        job.each(files, |file, job| super::read(file, walk, job))
    }
}

struct Header {
    separator: char,
    padded: bool,
    columns: Vec<Option<Field>>,
}

impl Header {
    fn of(line: &str) -> Option<Self> {
        let separator =
            SEPARATORS.into_iter().max_by_key(|&separator| line.split(separator).filter_map(Field::named).count())?;
        let padded = line.split(separator).skip(1).all(|name| name.starts_with(' '));
        let (_, cells) = Rows::new(line.as_bytes(), separator as u8, padded, 0).next_row().ok()??;
        Some(Self { separator, padded, columns: cells.ok()?.values.iter().map(|name| Field::named(name)).collect() })
    }

    fn required_count(&self) -> usize {
        Field::REQUIRED.iter().filter(|&&field| self.columns.contains(&Some(field))).count()
    }

    fn is_complete(&self) -> bool {
        self.required_count() == Field::REQUIRED.len()
    }

    fn is_repeated_in(&self, cells: &Cells) -> bool {
        cells.values.iter().map(|value| Field::named(value)).eq(self.columns.iter().copied())
    }

    fn row<'a>(&self, cells: &'a Cells) -> Result<Row<'a>, String> {
        let (count, expected) = (cells.values.len(), self.columns.len());
        if cells.values.iter().skip(expected).any(|extra| !extra.trim().is_empty()) {
            return Err(format!(
                "the row has {count} cells and the header {expected}; a separator in a text needs quotes"
            ));
        }
        let mut row = Row { raw: &cells.raw, format: OriginalFormat::Text, ..Row::default() };
        for (field, value) in self.columns.iter().zip(&cells.values) {
            let Some(field) = *field else {
                row.add_other(value);
                continue;
            };
            let value = match field {
                Field::Text | Field::Author | Field::Conversation => value,
                Field::Id => id(field, value)?,
                _ if is_null(value) => continue,
                Field::ReplyTo => id(field, value)?,
                _ => value,
            };
            let slot = &mut row.values[field as usize];
            match slot {
                Some(_) if value.is_empty() => {}
                Some(earlier) if !earlier.is_empty() && earlier != value => {
                    return Err(format!("two columns are named {}, and they disagree", field.name()));
                }
                _ => *slot = Some(Cow::Borrowed(value)),
            }
        }
        Ok(row)
    }
}

/// Of a row whose header is not at hand: the cells that are not among `known`, and no time or truth value.
pub(super) fn other_text(raw: &[u8], known: &[&str]) -> String {
    let is_known =
        |cell: &str| known.iter().any(|it| it.trim().eq_ignore_ascii_case(id(Field::Id, cell).unwrap_or(cell)));
    let cells_by = |separator| Rows::new(raw, separator as u8, false, 0).next_row().ok()??.1.ok().map(|it| it.values);
    let readings = SEPARATORS.into_iter().filter_map(cells_by);
    let cells = readings.max_by_key(|cells| (cells.iter().filter(|cell| is_known(cell)).count(), cells.len()));
    let mut row = Row::default();
    let is_other =
        |cell: &&String| !is_known(cell) && Stamp::parse(cell.trim()).is_none() && flag(cell.trim()).is_none();
    cells.iter().flatten().filter(is_other).for_each(|cell| row.add_other(cell));
    row.other_text
}

/// The line that names the most required columns.
fn best_header(text: &str) -> Option<Header> {
    let lines = text.lines().take(HEADER_LINE_MAX);
    // Setting up a parser is slow, and every file of unknown format comes by here.
    let candidates = lines.enumerate().filter(|(at, line)| *at == 0 || may_be_header(line));
    candidates.filter_map(|(_, line)| Header::of(line)).max_by_key(Header::required_count)
}

fn may_be_header(line: &str) -> bool {
    line.split(SEPARATORS).filter_map(Field::named).count() >= 2
}

fn is_null(value: &str) -> bool {
    ["null", "none", "nan", "nat", "na", "n/a", "#n/a", "-", "\\n"]
        .iter()
        .any(|null| value.trim().eq_ignore_ascii_case(null))
}

/// Undoes what spreadsheets do to ids that look like numbers, where that can be undone.
fn id(field: Field, value: &str) -> Result<&str, String> {
    let value = value.trim();
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    if let Some((mantissa, exponent)) = value.split_once("E+")
        && mantissa.split(['.', ',']).chain([exponent]).all(is_digits)
    {
        return Err(format!(
            "{} was rounded by a spreadsheet; format the column as text and export again",
            field.name()
        ));
    }
    let as_formula = value.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    Ok(as_formula.or(value.strip_suffix(".0").filter(|whole| is_digits(whole))).unwrap_or(value))
}

fn walk(file: &File, visit: Visit<'_>) -> io::Result<()> {
    let mut input = file.text()?;
    let mut line = Vec::new();
    let mut lines_read = 0;
    let header = loop {
        if lines_read == HEADER_LINE_MAX || text::read_line(&mut input, &mut line, Probe::BYTES)?.is_none() {
            let cause = "no header names the columns id, conversation, author, sent_at and text";
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
        lines_read += 1;
        if let Some(header) = Header::of(&String::from_utf8_lossy(&line)).filter(Header::is_complete) {
            break header;
        }
    };
    let mut rows = Rows::new(input, header.separator as u8, header.padded, lines_read as u64);
    while let Some((line, cells)) = rows.next_row()? {
        let is_blank = |value: &String| value.trim_matches(|c: char| c.is_whitespace() || c == '\x1a').is_empty();
        let row = match &cells {
            Ok(cells) if cells.values.iter().all(is_blank) || header.is_repeated_in(cells) => continue,
            Ok(cells) => header.row(cells),
            Err(reason) => Err(reason.clone()),
        };
        if visit(line, row).is_break() {
            break;
        }
    }
    Ok(())
}
