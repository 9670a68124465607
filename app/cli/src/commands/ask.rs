use annals_archive::Standing;
use annals_compiler::{answers::Answer, grounding::Source};
use annals_ops::{
    Result,
    operations::asking::{self, SaveAnswer, Saved, SavedAnswer},
};
use clap::Args;
use serde::Serialize;

use crate::{
    App,
    console::Exit,
    render::{counted, excerpt},
    selector::AfterQuery,
};

const NEAREST_LETTERS_MAX: usize = 120;

#[derive(Args)]
pub struct Ask {
    /// In your own words
    #[arg(allow_hyphen_values = true)]
    question: String,
    /// Give passages even if annals.toml names a model
    #[arg(long)]
    no_model: bool,
    /// File the answer as a page. It is then made only from what that wiki is made from
    #[arg(long)]
    save: bool,
    /// Save to another wiki than the main one
    #[arg(long, value_name = "NAME", requires = "save")]
    wiki: Option<String>,
    #[command(flatten)]
    selector: AfterQuery,
}

#[derive(Serialize)]
struct Printed {
    #[serde(flatten)]
    answer: Answer,
    saved: Option<Saved>,
}

fn nearest(source: &Source) -> String {
    format!("\n  {} {} {}: {}", source.id, source.date(), source.author, excerpt(&source.text, NEAREST_LETTERS_MAX))
}

fn in_words(answer: &Answer, filed: String) -> String {
    let mut notes = Vec::new();
    if answer.found {
        for page in answer.passages.iter().filter_map(|passage| passage.page.as_ref()) {
            let note = format!("See wiki/{}/{}", page.wiki, page.path);
            notes.extend((!notes.contains(&note)).then_some(note));
        }
    } else if !answer.passages.is_empty() {
        let firsts = answer.passages.iter().filter_map(|passage| passage.messages.first());
        notes.push(format!("Nearest:{}", firsts.map(nearest).collect::<String>()));
    }
    if let Some(model) = &answer.model {
        let (calls, tokens) = (counted(answer.usage.calls, "call"), counted(answer.usage.tokens(), "token"));
        notes.push(format!("Answered by the model {model}, in {calls} and {tokens}."));
    }
    notes.push(filed);
    format!("{}\n\n{}", answer.answer, notes.join("\n"))
}

impl Ask {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let (question, selection) = self.selector.following(self.question);
        let ask = asking::Ask { question, selection, no_model: self.no_model };
        let SavedAnswer { answer, saved } = match self.save {
            true => app.session.call(SaveAnswer { ask, wiki: self.wiki })?,
            false => SavedAnswer { answer: app.session.call(ask)?, saved: None },
        };
        if let Some(why) = &answer.fallback {
            app.console.warn(&format!("answered without the model: {why}"));
        }
        let filed = match &saved {
            Some(Saved { id, standing: Standing::Pending, .. }) => {
                format!("Saved. `annals derived approve {id}` publishes it.")
            }
            Some(Saved { id, wiki, .. }) => format!("Saved as {id}, under wiki/{wiki}/answers."),
            None if self.save => "Nothing was saved.".into(),
            None => String::new(),
        };
        app.console.print(&Printed { answer, saved }, |printed| in_words(&printed.answer, filed))?;
        Ok(Exit::Done)
    }
}
