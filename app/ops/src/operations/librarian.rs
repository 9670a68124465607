//! Having a model read threads for a wiki: the configured endpoint, an agent, or one whose replies were recorded.

use std::sync::atomic::Ordering::Relaxed;

use annals_access::Principal;
use annals_compiler::{
    librarian::{Librarian, Loaded, Next, Refusal, Reply, Report, Run, Submitted},
    schema::{MAIN, Scope},
};
use annals_disk::StorageError;
use annals_inference::Budget;
use annals_proto::{Micros, Role};
use serde::{Deserialize, Serialize};

use crate::{Code, Context, Failure, Operation, Result, Right, Settings};

/// Of a file of recorded replies.
pub const RECORDED_BYTES_MAX: usize = 8 << 20;

/// A librarian's wiki is fixed with its token, so nothing that it reads can send it to another.
fn wiki_for(context: &Context<'_>, asked: Option<String>) -> Result<String> {
    if context.actor.role != Role::Librarian {
        return Ok(asked.unwrap_or(MAIN.into()));
    }
    let own = match context.actor.principal {
        Principal::Token(created) => context.archive().reader()?.token_at(created)?.map(|token| token.terms.wiki),
        _ => Some(MAIN.into()),
    };
    own.filter(|own| asked.is_none_or(|asked| asked == *own))
        .ok_or_else(|| Failure::new(Code::Forbidden, "a librarian reads for its own wiki alone", "leave `wiki` out"))
}

fn librarian<'a>(context: &'a Context<'_>, settings: &Settings, wiki: &'a str) -> Result<Librarian<'a>> {
    // One node keeps the leases for all.
    if !context.engine.host.is_writer() {
        return Err(annals_archive::Error::from(StorageError::NotWriter).into());
    }
    let quiet_after = settings.librarian.quiet_after.0.unwrap_or_default().as_micros();
    Ok(Librarian {
        archive: context.archive(),
        leases: &context.engine.leases,
        wiki,
        author: &context.actor.name,
        quiet_after: quiet_after.try_into().unwrap_or(Micros::MAX),
        review: settings.librarian.review || settings.model.as_ref().is_some_and(|model| model.review),
    })
}

/// Reads the threads that are due, the newest first. It compiles before and after, even for a preview.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunLibrarian {
    /// The main wiki if absent.
    pub wiki: Option<String>,
    /// In place of `run_tokens_max`.
    pub tokens_max: Option<u64>,
    /// Also the threads on which the model has failed within the last day.
    pub again: bool,
    /// Says what would be sent and what it might cost, and calls nothing.
    pub preview: bool,
}

#[derive(Serialize, Deserialize)]
pub struct LibrarianRun {
    pub model: String,
    pub tokens_max: u64,
    /// Of the report's usage, if annals.toml gives prices.
    pub cost: Option<f64>,
    pub report: Report,
}

impl Operation for RunLibrarian {
    const NAME: &'static str = "run_librarian";
    const RIGHT: Right = Right::Operate;
    type Output = LibrarianRun;

    fn run(self, context: &Context<'_>) -> Result<LibrarianRun> {
        let layout = &context.archive().options().layout;
        let (settings, wiki) = (Settings::load(layout)?, wiki_for(context, self.wiki)?);
        let (model, its) = settings.required_model(layout)?;
        let tokens_max = self.tokens_max.unwrap_or(its.run_tokens_max.get().into());
        let run = Run {
            librarian: librarian(context, &settings, &wiki)?,
            model: &model,
            budget: Budget::new(tokens_max),
            again: self.again,
            goes_on: &|| !context.engine.is_stopping.load(Relaxed),
        };
        let report = if self.preview { run.preview() } else { run.read(context.progress) }?;
        annals_compiler::catch_up(context.archive())?;
        Ok(LibrarianRun { model: its.name.clone(), tokens_max, cost: its.price.map(|it| it.of(report.usage)), report })
    }
}

/// Leases the newest thread that is due, for 30 minutes.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NextReading {
    /// For an admin. The main wiki if absent.
    pub wiki: Option<String>,
}

impl Operation for NextReading {
    const NAME: &'static str = "next_reading";
    const RIGHT: Right = Right::Curate;
    type Output = Next;

    fn run(self, context: &Context<'_>) -> Result<Next> {
        let (settings, wiki) = (Settings::load(&context.archive().options().layout)?, wiki_for(context, self.wiki)?);
        let next = librarian(context, &settings, &wiki)?.next()?;
        let schema = Scope::of(&context.archive().reader()?, &wiki)?.schema;
        if let Some(material) = next.material.as_ref().filter(|_| schema.private || schema.direct) {
            let shown = material.messages.iter().chain(&material.context).chain(&material.known);
            context.previewed("", shown.map(|shown| shown.id));
        }
        Ok(next)
    }
}

/// Stores a reading if all of it passes the checks. A compiled wiki follows before this returns.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SubmitReading {
    /// As `next_reading` gave it.
    pub ticket: String,
    pub reading: Reply,
    /// The name of the model that wrote it.
    pub model: Option<String>,
    /// For an admin. The main wiki if absent.
    pub wiki: Option<String>,
}

impl Operation for SubmitReading {
    const NAME: &'static str = "submit_reading";
    const RIGHT: Right = Right::Curate;
    type Output = Submitted;

    fn run(self, context: &Context<'_>) -> Result<Submitted> {
        let (settings, wiki) = (Settings::load(&context.archive().options().layout)?, wiki_for(context, self.wiki)?);
        let model = self.model.as_deref().unwrap_or("unnamed");
        let submitted = librarian(context, &settings, &wiki)?.submit(&self.ticket, model, self.reading)?;
        let submitted = submitted.map_err(|refusal| match refusal {
            Refusal::Faults(_) => {
                Failure::usage(refusal.to_string(), "mend or drop those parts, and submit it with the same ticket")
            }
            Refusal::Ticket | Refusal::Changed => {
                Failure::new(Code::Refused, refusal.to_string(), "nothing was stored; ask for the next reading")
            }
        })?;
        // It is stored, whatever the wiki makes of it.
        let _ = annals_compiler::catch_up(context.archive());
        Ok(submitted)
    }
}

/// Stores recorded replies, each for the unread thread that holds its quotations.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoadReadings {
    /// JSON Lines.
    pub lines: String,
    /// The main wiki if absent.
    pub wiki: Option<String>,
}

impl Operation for LoadReadings {
    const NAME: &'static str = "load_readings";
    const RIGHT: Right = Right::Operate;
    type Output = Loaded;

    fn run(self, context: &Context<'_>) -> Result<Loaded> {
        if self.lines.len() > RECORDED_BYTES_MAX {
            return Err(Failure::usage("recorded readings may have at most 8 MiB", "load them in parts"));
        }
        let (settings, wiki) = (Settings::load(&context.archive().options().layout)?, wiki_for(context, self.wiki)?);
        let loaded = librarian(context, &settings, &wiki)?.load(&self.lines)?;
        annals_compiler::catch_up(context.archive())?;
        Ok(loaded)
    }
}
