use std::path::{Path, PathBuf};

use annals_ops::{
    Result,
    operations::counting::{self, Counted, CountedTerm},
};
use clap::Args;

use super::reading::Hidden;
use crate::{
    App,
    console::Exit,
    render::{counted, number},
    selector::Selector,
    text_file,
};

const FILE_BYTES_MAX: usize = 1 << 20;

#[derive(Args)]
pub struct Count {
    /// Also report the hits of the query on each line of this file: at most 1,000, in 1 MiB
    #[arg(long, value_name = "FILE")]
    terms: Option<PathBuf>,
    #[command(flatten)]
    hidden: Hidden,
    #[command(flatten)]
    selector: Selector,
}

impl Count {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let terms = self.terms.as_deref().map(lines_of).transpose()?;
        let count = counting::Count { selection: self.selector.into(), terms, hidden_reason: self.hidden.reason };
        let found = app.session.call(count)?;
        app.console.print(&found, in_words)?;
        Ok(Exit::Done)
    }
}

/// Blank ones too, so that an error can name its line.
pub fn lines_of(path: &Path) -> Result<Vec<String>> {
    let bytes = text_file::bytes(path, FILE_BYTES_MAX, "give a text file with a query on each line")?;
    Ok(annals_extract::text::decode(&bytes, None)
        .text
        .replace("\r\n", "\n")
        .split(['\n', '\r'])
        .map(Into::into)
        .collect())
}

fn in_words(found: &Counted) -> String {
    let mut lines = vec![format!("{}.", counted(found.messages, "message"))];
    lines.extend(found.read_as.iter().map(|query| format!("Read as: {query}")));
    lines.extend(crate::traces::kept_out(found.hidden));
    lines.extend(crate::traces::unsearchable(found.unsearchable).strip_prefix('\n').map(String::from));
    if let (Some(terms), Some(any_term)) = (&found.terms, found.any_term) {
        lines.push(format!("\n{}", hits(terms, any_term)));
    }
    lines.join("\n")
}

pub fn hits(terms: &[CountedTerm], any_term: u64) -> String {
    let mut lines = vec![format!("{:>10} {:>10}  Term", "Hits", "Unique")];
    for term in terms {
        let read_as = if term.read_as == term.term { String::new() } else { format!("  (read as {})", term.read_as) };
        lines.push(format!("{:>10} {:>10}  {}{read_as}", number(term.hits), number(term.unique), term.term));
    }
    lines.push(format!("{:>10} {:>10}  Any of these", number(any_term), ""));
    lines.join("\n")
}
