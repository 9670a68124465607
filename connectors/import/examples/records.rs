//! Prints what an import would hand to the archive, one JSON object a line.
//!
//! `cargo run -p annals-import --example records -- [--timezone ZONE] [--date-order dmy|mdy] [--count] PATH...`

use std::{error::Error, io, path::PathBuf, process::ExitCode, time::Instant};

use annals_import::{Options, Rejection, Sink, Stopped};
use annals_proto::{Blob, Item, Micros, Record, item::Subject};
use serde_json::{Value, json};

#[derive(Default)]
struct Printer {
    count_only: bool,
    rejected: u64,
}

impl Sink for Printer {
    fn accept(&mut self, item: Item) -> Result<(), Stopped> {
        use io::Write;
        match item.subject {
            Some(Subject::Record(record)) if !self.count_only => {
                writeln!(io::stdout(), "{}", describe(&record)).or(Err(Stopped))
            }
            _ => Ok(()),
        }
    }

    fn stage(&mut self, bytes: &mut dyn io::Read) -> Result<io::Result<(Blob, u64)>, Stopped> {
        Ok(io::copy(bytes, &mut io::sink()).map(|size| (Blob::default(), size)))
    }

    fn reject(&mut self, rejection: Rejection) {
        self.rejected += 1;
        eprintln!("rejected: {rejection}");
    }

    fn notice(&mut self, text: String) {
        eprintln!("note: {text}");
    }

    fn progress(&mut self, _: u64, _: u64) {}
}

fn describe(record: &Record) -> Value {
    let time = |at: Option<Micros>| jiff::Timestamp::from_microsecond(at?).ok();
    let versions = record.versions.iter().map(|version| {
        let files: Vec<_> = version.attachments.iter().map(|file| &file.name).collect();
        json!({"edited_at": time(version.edited_at), "subject": version.subject, "text": version.text, "files": files})
    });
    json!({
        "key": record.key,
        "kind": record.kind(),
        "conversation": record.conversation.as_ref().map(|it| json!([it.name, it.visibility()])),
        "author": record.author.as_ref().map(|author| &author.name),
        "sent_at": time(record.sent_at),
        "parent": record.parent,
        "deleted": record.deletion.is_some(),
        "versions": versions.collect::<Vec<_>>(),
    })
}

fn run() -> Result<ExitCode, Box<dyn Error>> {
    let (mut options, mut printer, mut paths) = (Options::default(), Printer::default(), Vec::new());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().ok_or("an option lacks its value");
        match &*argument {
            "--timezone" => options.timezone = Some(jiff::tz::TimeZone::get(&value()?)?),
            "--date-order" => options.date_order = Some(value()?.parse()?),
            "--format" => options.format = Some(value()?.parse()?),
            "--name" => options.name = Some(value()?),
            "--count" => printer.count_only = true,
            _ => paths.push(PathBuf::from(argument)),
        }
    }
    let start = Instant::now();
    let report = annals_import::import(&paths, &options, &mut printer)
        .map_err(|error| format!("{error}\n help: {}", error.help()))?;
    if printer.count_only {
        println!(
            "{}",
            json!({"report": report, "rejected": printer.rejected, "seconds": start.elapsed().as_secs_f64()})
        );
    }
    Ok(if printer.rejected > 0 { ExitCode::from(3) } else { ExitCode::SUCCESS })
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}
