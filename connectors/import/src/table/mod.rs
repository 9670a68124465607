//! How does any other channel come in? As rows with an id, conversation, author, time and text.
//!
//! JSON Lines and CSV differ only in how a row is cut from the file, so the same message gets the same key in both.

mod cells;
mod csv;
mod json_lines;
mod row;
mod stamp;

use std::{io, ops::ControlFlow};

use annals_proto::{Channel, Micros, Reading, Record, TableRow};
pub(crate) use csv::Csv;
pub(crate) use json_lines::JsonLines;
pub use json_lines::read_line;
use row::{Field, Row};
use stamp::{Day, Stamp};

use crate::{DateOrder, File, ImportError, Job, Options, Outcome};

/// Takes the line on which a row begins, and the row or the reason why it is none.
type Visit<'v> = &'v mut dyn FnMut(u64, Result<Row<'_>, String>) -> ControlFlow<()>;
type Walk = fn(&File, Visit<'_>) -> io::Result<()>;

fn read(file: &File, walk: Walk, job: &mut Job<'_>) -> Outcome {
    let mut order = job.options.date_order;
    let mut take = |line, row: Result<Row<'_>, String>| -> Outcome {
        let visibility = job.options.visibility;
        let (mut unsettled, mut sent) = (None, None);
        let mut clock = |stamp: Stamp| {
            sent.get_or_insert(stamp);
            if order.is_none() && stamp.needs_order() {
                order = settle_order(file, walk).map_err(|error| unsettled = Some(error)).ok();
            }
            resolve(stamp, order, job)
        };
        let record = row.and_then(|row| row.into_record(visibility, &mut clock));
        match (unsettled, record) {
            (Some(error), _) => return Err(error.into()),
            (None, Ok(record)) => {
                let other_dates = sent.zip(record.sent_at).and_then(|(stamp, at)| in_other_order(stamp, order?, at));
                let row = Some(TableRow { line, other_dates: other_dates.into_iter().collect() });
                job.record(Channel::Other, Record { row, ..record })?
            }
            (None, Err(reason)) => job.reject(format_args!("line {line}"), reason),
        }
        Ok(())
    };
    let mut outcome = Ok(());
    let walked = walk(file, &mut |line, row| {
        outcome = take(line, row);
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    outcome.and(walked.map_err(Into::into))
}

fn resolve(stamp: Stamp, order: Option<DateOrder>, job: &mut Job<'_>) -> Result<(Micros, Reading), &'static str> {
    let (day, time, offset) = match stamp {
        Stamp::Exact(at) => return Ok((at, Reading::Stated)),
        Stamp::Written { day, time, offset } => (day, time, offset),
    };
    if matches!(day, Day::Serial(_)) {
        job.notice("dates written as numbers near 45000 were read as a spreadsheet's days, counted from 1900");
    }
    if time.is_none() {
        job.notice("dates without a time of day were read as midnight");
    }
    let wall_clock = day.date(order).ok_or("is not a day of the calendar")?.to_datetime(time.unwrap_or_default());
    let (at, reading) = match offset {
        Some(offset) => offset.to_timestamp(wall_clock).ok().map(|at| (at.as_microsecond(), Reading::Stated)),
        None => job.local_time(wall_clock),
    }
    .ok_or("is out of range")?;
    let order_was_told = job.options.date_order.is_some() && matches!(day, Day::Unordered { .. });
    Ok((at, if order_was_told { Reading::Told } else { reading }))
}

/// What `stamp`, read in `order` as `at`, would be with day and month the other way round.
fn in_other_order(stamp: Stamp, order: DateOrder, at: Micros) -> Option<Micros> {
    let Stamp::Written { day: day @ Day::Unordered { .. }, .. } = stamp else { return None };
    let other = if order == DateOrder::Dmy { DateOrder::Mdy } else { DateOrder::Dmy };
    let apart = day.date(Some(other))?.duration_since(day.date(Some(order))?);
    Some(at + apart.as_secs() * 1_000_000)
}

/// Asks for the date order up front if the first row shows that it will be needed. Other files are read only once.
fn check(file: &File, walk: Walk, options: &Options) -> Result<(), ImportError> {
    let mut needs_order = false;
    // Whatever cannot be read here is reported when the file is imported.
    let _ = walk(file, &mut |_, row| {
        let Ok(row) = row else { return ControlFlow::Continue(()) };
        needs_order = row.stamps().any(|stamp| stamp.needs_order());
        ControlFlow::Break(())
    });
    if needs_order && options.date_order.is_none() { settle_order(file, walk).map(drop) } else { Ok(()) }
}

/// Decides once for the whole file, by the dates that can be read only one way.
fn settle_order(file: &File, walk: Walk) -> Result<DateOrder, ImportError> {
    let (mut day_first, mut month_first, mut either) = (None, None, None);
    let mut all_dotted = true;
    let _ = walk(file, &mut |line, row| {
        for stamp in row.iter().flat_map(Row::stamps) {
            let Stamp::Written { day: day @ Day::Unordered { dotted, .. }, .. } = stamp else { continue };
            all_dotted &= dotted;
            match (day.date(Some(DateOrder::Dmy)), day.date(Some(DateOrder::Mdy))) {
                (Some(_), None) => day_first = day_first.or(Some(line)),
                (None, Some(_)) => month_first = month_first.or(Some(line)),
                (a, b) if a != b => either = either.or(Some(line)),
                _ => {}
            }
        }
        ControlFlow::Continue(())
    });
    let question = match (day_first, month_first, either) {
        (Some(a), Some(b), _) => format!("line {a} puts the day before the month, but line {b} the month first"),
        (None, Some(_), _) => return Ok(DateOrder::Mdy),
        // No locale writes month.day.year.
        (None, None, Some(line)) if !all_dotted => {
            format!("the date on line {line} could have the day or the month first, and no other date settles it")
        }
        _ => return Ok(DateOrder::Dmy),
    };
    let help = "say which with --date-order dmy or --date-order mdy".into();
    Err(ImportError::Ambiguous { file: file.path().into(), question, help })
}

/// Directions for a file that has some of the required fields.
fn advice_on_missing(found: &[Field], noun: &str) -> Option<String> {
    let missing: Vec<_> = Field::REQUIRED.iter().filter(|field| !found.contains(field)).map(|f| f.name()).collect();
    let needed = Field::REQUIRED.map(Field::name).join(", ");
    (!missing.is_empty()).then(|| format!("messages need the {noun} {needed}; missing here: {}", missing.join(", ")))
}

/// The values of a stored row's other fields. `known` are its id, conversation, author and text, and its parent's id.
pub(crate) fn other_text(original: &annals_proto::Original, known: &[&str]) -> Option<String> {
    match original.format() {
        annals_proto::OriginalFormat::Json => json_lines::other_text(&original.bytes),
        _ => Some(csv::other_text(&original.bytes, known)),
    }
}
