//! `annals-verify`: the checks that need no secret, in a program small enough for an auditor to build and read.

use std::{
    env,
    error::Error,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use annals_log::{Trust, note, offline, stamp::Roots};

const USAGE: &str = "\
Checks the public part of an Annals archive. It needs no secret, and writes nothing.

Usage: annals-verify PATH [--key KEY]... [--checkpoint FILE]... [--witness KEY]... [--stamp-roots FILE]...

  PATH                A log, or a folder that holds log/; an audit bundle or export; a proof; or any signed note
  --key KEY           A key that the archive has had, or a file of them
  --checkpoint FILE   A checkpoint, kept elsewhere, that the log or proof must agree with
  --witness KEY       A witness that must have cosigned a checkpoint, or a file of them
  --stamp-roots FILE  Root certificates in PEM, one of which must vouch for the authority of each time stamp

Exit codes: 0 verified; 2 wrong usage or unreadable input; 4 faults found.
";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn read(path: &Path) -> Result<String> {
    Ok(note::as_printed(&fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?))
}

fn arguments() -> Result<(PathBuf, Trust)> {
    let (mut path, mut keys, mut checkpoints, mut witnesses) = (None, Vec::new(), Vec::new(), Vec::new());
    let mut roots = Vec::new();
    let mut words = env::args_os().skip(1);
    while let Some(word) = words.next() {
        let list = match &*word.to_string_lossy() {
            "--key" => &mut keys,
            "--checkpoint" => &mut checkpoints,
            "--witness" => &mut witnesses,
            "--stamp-roots" => &mut roots,
            other if other.starts_with('-') || path.is_some() => return Err(format!("{other} is not expected").into()),
            _ => {
                path = Some(PathBuf::from(word));
                continue;
            }
        };
        let value = PathBuf::from(words.next().ok_or_else(|| format!("{} needs a value", word.display()))?);
        let is_file = word == "--checkpoint" || word == "--stamp-roots" || value.is_file();
        list.push(if is_file { read(&value)? } else { value.display().to_string() });
    }
    let path = path.ok_or("name what to check")?;
    Ok((path, Trust { stamp_roots: Roots::read(&roots)?, ..Trust::read(&keys, &checkpoints, &witnesses)? }))
}

fn main() -> ExitCode {
    // A reader that has gone is no reason to lose the verdict, so failures to print are passed over.
    if env::args_os().any(|word| word == "--help" || word == "-h") {
        let _ = write!(io::stdout(), "{USAGE}");
        return ExitCode::SUCCESS;
    }
    match arguments().and_then(|(path, trust)| Ok(offline::check(&path, &trust, &mut |_| {})?)) {
        Ok(report) => {
            let _ = write!(io::stdout(), "{report}");
            ExitCode::from(if report.ok { 0 } else { 4 })
        }
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error}\n help: see `annals-verify --help`");
            ExitCode::from(2)
        }
    }
}
