use std::{fs::File, io::Read, path::PathBuf};

use annals_compiler::evaluation::Stage;
use annals_ops::{
    Code, Failure, Result,
    operations::evaluation::{Evaluate, Evaluated, Judged, Question},
};
use clap::Args;

use crate::{
    App,
    console::Exit,
    render::{counted, one_line},
};

const FILE_BYTES_MAX: u64 = 4 << 20;

#[derive(Args)]
pub struct Eval {
    /// JSON Lines, such as {"question": "Which radio do we use?", "evidence": ["m79"]}
    questions: PathBuf,
    /// Judge this wiki alone
    #[arg(long, value_name = "NAME")]
    wiki: Option<String>,
}

fn failure(judged: &Judged) -> Option<String> {
    let messages = Vec::from_iter(judged.verdict.messages.iter().map(ToString::to_string)).join(", ");
    let page = judged.verdict.pages.first().map(|page| format!("{}/{}", page.wiki, page.path)).unwrap_or_default();
    let why = match judged.verdict.failed? {
        Stage::Compiled => format!("not compiled: no page cites {messages}"),
        Stage::Found => format!("not found: a search misses {page}"),
        Stage::Sufficient => format!("not sufficient: the pages found do not quote what is needed of {messages}"),
        Stage::Current => format!("not current: the pages found rest on {messages}"),
    };
    Some(format!("{}\n  {why}\n", one_line(&judged.question)))
}

fn in_words(evaluated: &Evaluated) -> String {
    let shares = [
        ("Compiled into a page", evaluated.compiled),
        ("Page found", evaluated.found),
        ("Page sufficient", evaluated.sufficient),
        ("Still current", evaluated.current),
        ("Cited by `ask`", evaluated.answered),
    ];
    let shares = shares.map(|(name, share)| format!("{name:<22}{:>3.0}%\n", share * 100.0)).concat();
    let failures: String = evaluated.results.iter().filter_map(failure).collect();
    format!("{}\n{shares}\n{failures}", counted(evaluated.questions, "question"))
}

impl Eval {
    fn read(&self) -> Result<Vec<Question>> {
        let unreadable = |problem: String| {
            let help = r#"write one question to a line: {"question": "…", "evidence": ["m4821"]}"#;
            Failure::new(Code::UnreadableInput, format!("{}: {problem}", self.questions.display()), help)
        };
        let mut bytes = Vec::new();
        let read = File::open(&self.questions).and_then(|file| file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes));
        if read.map_err(|error| unreadable(error.to_string()))? as u64 > FILE_BYTES_MAX {
            return Err(unreadable("it is larger than 4 MiB".into()));
        }
        let text = annals_extract::text::decode(&bytes, None).text;
        let questions = serde_json::Deserializer::from_str(&text).into_iter();
        questions.collect::<serde_json::Result<_>>().map_err(|error| unreadable(error.to_string()))
    }

    pub fn run(self, app: &mut App) -> Result<Exit> {
        let (request, bar) =
            (Evaluate { questions: self.read()?, wiki: self.wiki }, app.console.progress_bar("Asking"));
        let evaluated = app.session.call_with_progress(request, &|done, total| bar.set(done, total))?;
        drop(bar);
        app.console.print(&evaluated, in_words)?;
        Ok(Exit::Done)
    }
}
