//! How does the command talk? Results go to stdout; progress, warnings, questions and errors to stderr.

use std::{
    io::{self, BufWriter, IsTerminal, Stdout, Write},
    process::ExitCode,
    sync::Arc,
};

use annals_ops::{Code, Failure, Notify, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::render::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    SomeRejected = 3,
    FaultsFound = 4,
    Refused = 5,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

pub struct Console {
    pub json: bool,
    yes: bool,
    out: BufWriter<Stdout>,
    /// The reader has gone, as `head` does. That is no failure.
    is_closed: bool,
}

/// Eprintln would panic if nobody is reading.
pub fn tell(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

pub fn usage_error(error: &clap::Error) -> ExitCode {
    if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
        let text = error.to_string();
        let message: Vec<_> =
            text.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
        return Console::new(true, false).fail(&Failure::usage(message.join(" "), "see `annals help`")).into();
    }
    let _ = error.print();
    if error.use_stderr() { Exit::Usage } else { Exit::Done }.into()
}

impl Console {
    pub fn new(json: bool, yes: bool) -> Self {
        Self { json, yes, out: BufWriter::with_capacity(1 << 16, io::stdout()), is_closed: false }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// One result: as a line of JSON, or as `text` puts it.
    pub fn print<T: Serialize>(&mut self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        let written = if self.json {
            serde_json::to_writer(&mut self.out, value)
                .map_err(io::Error::from)
                .and_then(|()| self.out.write_all(b"\n"))
        } else {
            writeln!(self.out, "{}", printable(text(value).trim_end_matches('\n')))
        };
        self.check(written)
    }

    /// One line for people. On a terminal its marked parts are bold, unless NO_COLOR is set.
    pub fn print_marked(&mut self, parts: &[(String, bool)]) -> Result<()> {
        let is_styled = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty());
        let line = parts.iter().map(|(text, is_marked)| match printable(text) {
            text if *is_marked && is_styled => format!("\u{1b}[1m{text}\u{1b}[0m"),
            text => text.into(),
        });
        let written = writeln!(self.out, "{}", line.collect::<String>());
        self.check(written)
    }

    /// A listing. If it is empty, people are told `if_none`.
    pub fn list<T: Serialize>(&mut self, values: &[T], if_none: &str, text: impl Fn(&T) -> String) -> Result<()> {
        if values.is_empty() && !self.json && !if_none.is_empty() {
            tell(if_none);
        }
        values.iter().try_for_each(|value| self.print(value, &text))
    }

    pub fn flush(&mut self) -> Result<()> {
        let flushed = self.out.flush();
        self.check(flushed)
    }

    pub fn warn(&self, text: &str) {
        tell(&format!("warning: {text}"));
    }

    pub fn notifier(&self) -> Notify {
        Arc::new(|text| tell(&format!("note: {text}")))
    }

    /// Drawn only on a terminal, and cleared when dropped.
    pub fn progress_bar(&self, doing: &'static str) -> Progress {
        let style =
            ProgressStyle::with_template("{msg} [{bar:30}] {percent}% {elapsed}").expect("the template is valid");
        Progress(
            ProgressBar::new(1)
                .with_style(style.progress_chars("=> "))
                .with_message(doing)
                .with_finish(ProgressFinish::AndClear),
        )
    }

    /// Whether someone is there to be asked.
    pub fn is_interactive(&self) -> bool {
        !self.yes && io::stdin().is_terminal()
    }

    /// False with `--yes`.
    pub fn will_ask(&self) -> bool {
        !self.yes
    }

    /// Fails unless the answer is yes.
    pub fn confirm(&mut self, question: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        self.flush()?;
        let _ = write!(io::stderr(), "{question} [y/N] ");
        let mut answer = String::new();
        if io::stdin().read_line(&mut answer).unwrap_or(0) == 0 {
            tell("");
            return Err(Failure::usage(
                "there is nobody to ask, so nothing was changed",
                "add --yes to go ahead, or --dry-run to look",
            ));
        }
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Failure::new(Code::Failed, "nothing was changed", "answer y to go ahead")),
        }
    }

    pub fn fail(&mut self, failure: &Failure) -> Exit {
        let _ = self.out.flush();
        if self.json {
            tell(&serde_json::json!({ "error": failure }).to_string());
        } else {
            let code = serde_json::json!(failure.code);
            tell(&format!(
                "error[{}]: {}\n help: {}",
                code.as_str().unwrap_or_default(),
                failure.message,
                failure.help
            ));
        }
        match failure.code {
            Code::Unavailable | Code::NotWriter => Exit::Failed,
            Code::Failed | Code::NotFound | Code::DiskFull | Code::Damaged | Code::ViewFailed => Exit::Failed,
            Code::Usage | Code::Settings | Code::NoArchive | Code::UnreadableInput => Exit::Usage,
            Code::Unauthenticated | Code::Forbidden | Code::Refused => Exit::Refused,
        }
    }

    fn check(&mut self, written: io::Result<()>) -> Result<()> {
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.is_closed = true,
            Err(error) => {
                return Err(Failure::new(
                    Code::Failed,
                    format!("cannot write the result: {error}"),
                    "check where the output goes",
                ));
            }
            Ok(()) => {}
        }
        Ok(())
    }
}

pub struct Progress(ProgressBar);

impl Progress {
    pub fn set(&self, done: u64, total: u64) {
        self.0.set_length(total.max(done).max(1));
        self.0.set_position(done);
    }

    /// Says something without tearing the bar.
    pub fn tell(&self, text: &str) {
        self.0.suspend(|| tell(text));
    }
}
