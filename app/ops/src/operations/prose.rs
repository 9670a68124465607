//! Having a model write for a wiki.

use annals_compiler::{
    prose::{Report, Run, Wanted},
    schema::MAIN,
};
use annals_inference::Budget;
use serde::{Deserialize, Serialize};

use crate::{Context, Failure, Operation, Result, Right, Settings};

/// With neither `pages` nor `compare`: every topic, person and comparison whose messages have changed. It compiles
/// before and after, even for a preview.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WriteProse {
    /// The main wiki if absent.
    pub wiki: Option<String>,
    /// Topics and people, by path, id or title.
    pub pages: Vec<String>,
    /// None, or two subjects.
    pub compare: Vec<String>,
    /// Also what is up to date.
    pub again: bool,
    /// In place of `run_tokens_max`.
    pub tokens_max: Option<u64>,
    /// Says what would be sent and what it might cost, and calls nothing.
    pub preview: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ProseRun {
    pub model: String,
    pub tokens_max: u64,
    /// Of the report's usage, if annals.toml gives prices.
    pub cost: Option<f64>,
    pub report: Report,
}

impl Operation for WriteProse {
    const NAME: &'static str = "write_prose";
    const RIGHT: Right = Right::Operate;
    type Output = ProseRun;

    fn run(self, context: &Context<'_>) -> Result<ProseRun> {
        let (archive, layout) = (context.archive(), &context.archive().options().layout);
        let compare = (!self.compare.is_empty()).then(|| self.compare.try_into()).transpose();
        let compare = compare.map_err(|_| Failure::usage("a comparison has two subjects", "name both"))?;
        let settings = Settings::load(layout)?;
        let (model, settings) = settings.required_model(layout)?;
        let wanted = Wanted { wiki: self.wiki.unwrap_or(MAIN.into()), pages: self.pages, compare, again: self.again };
        let tokens_max = self.tokens_max.unwrap_or(settings.run_tokens_max.get().into());
        let (budget, author) = (Budget::new(tokens_max), &context.actor.name);
        let run = Run { archive, model: &model, budget, author, review: settings.review, is_preview: self.preview };
        annals_compiler::catch_up(archive)?;
        let report = run.write(&wanted, context.progress)?;
        annals_compiler::catch_up(archive)?;
        Ok(ProseRun {
            model: settings.name.clone(),
            tokens_max,
            cost: settings.price.map(|it| it.of(report.usage)),
            report,
        })
    }
}
