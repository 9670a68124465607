//! How does a model come to write for a wiki?
//!
//! It is shown messages from the wiki's scope, and its checked claims are stored as derived content. No lock is held
//! during a call: forgetting never waits for a model, and the commit refuses whatever was forgotten meanwhile.

mod plan;

use annals_archive::{Archive, Result};
use annals_inference::{Budget, Error, LanguageModel, Usage};
use annals_proto::DerivedId;
use plan::{Ground, Job, Target};
use serde::{Deserialize, Serialize};

use crate::{grounding::Rejection, written::Written};

/// A model that fails this often in a row is not going to get better.
pub(crate) const FAILED_CALLS_MAX: usize = 5;

pub struct Wanted {
    pub wiki: String,
    /// By path, id or title.
    pub pages: Vec<String>,
    pub compare: Option<[String; 2]>,
    /// Also what has been written from the same messages.
    pub again: bool,
}

pub struct Run<'a> {
    pub archive: &'a Archive,
    pub model: &'a LanguageModel,
    pub budget: Budget,
    pub author: &'a str,
    pub review: bool,
    /// Calls nothing, and charges the budget the most that each first attempt is expected to use.
    pub is_preview: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Report {
    pub pages: Vec<PageReport>,
    /// Written before, from the same messages.
    pub up_to_date: u64,
    pub too_few_sources: u64,
    pub usage: Usage,
    /// Why some pages were left.
    pub stopped: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PageReport {
    pub title: String,
    pub outcome: Outcome,
    /// How many the model is shown.
    pub messages: u64,
    pub id: Option<DerivedId>,
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// In a preview.
    Planned,
    Published,
    /// It waits for approval.
    Pending,
    /// The model made no claim.
    Empty,
    /// The page stays as it was.
    Failed,
    /// For another run.
    Left,
}

impl Run<'_> {
    /// The wiki must have been compiled just before, and shows what was written once it is compiled again.
    pub fn write(mut self, wanted: &Wanted, progress: &dyn Fn(u64, u64)) -> Result<Report> {
        let (targets, mut report) = (plan::targets(self.archive, wanted)?, Report::default());
        let (mut ground, mut failed_calls) = (Ground::now(self.archive, &wanted.wiki)?, 0);
        let known = ground.fingerprints()?;
        for (done, target) in targets.iter().enumerate() {
            progress(done as u64, targets.len() as u64);
            let Some(job) = ground.job(target, self.model)? else {
                report.too_few_sources += 1;
                continue;
            };
            if !wanted.again && known.contains(&(target.written.subject(), job.fingerprint.clone())) {
                report.up_to_date += 1;
                continue;
            }
            let (title, messages) = (target.written.title.clone(), job.task.sources.len() as u64);
            let mut page = PageReport { title, outcome: Outcome::Left, messages, id: None, problem: None };
            let ceiling = self.model.ceiling(&job.task.prompt());
            if report.stopped.is_none() && !self.budget.allows(ceiling) {
                report.stopped = Some(Error::OverBudget.to_string());
            }
            if report.stopped.is_none() && self.is_preview {
                self.budget.used += ceiling;
                page.outcome = Outcome::Planned;
            } else if report.stopped.is_none() {
                match self.write_one(target, job)? {
                    Ok((id, outcome)) => (page.id, page.outcome, failed_calls) = (Some(id), outcome, 0),
                    Err(rejection) => {
                        (page.outcome, page.problem) = (Outcome::Failed, Some(rejection.to_string()));
                        if let Rejection::Call(error) = rejection {
                            failed_calls += 1;
                            let is_hopeless = error.ends_run() || failed_calls >= FAILED_CALLS_MAX;
                            report.stopped = is_hopeless.then(|| error.to_string());
                        }
                    }
                }
                // A call is long enough for the scope to have changed.
                ground = Ground::now(self.archive, &wanted.wiki)?;
            }
            report.pages.push(page);
        }
        Ok(Report { usage: self.budget.used, ..report })
    }

    fn write_one(&mut self, target: &Target, job: Job) -> Result<std::result::Result<(DerivedId, Outcome), Rejection>> {
        let Job { task, inputs, read_at, fingerprint } = job;
        let claims = match task.run(self.archive, self.model, &mut self.budget, &inputs, read_at) {
            Ok(reply) => reply.claims,
            Err(rejection) => return Ok(Err(rejection)),
        };
        let outcome = match (claims.is_empty(), self.review) {
            (true, _) => Outcome::Empty,
            (false, true) => Outcome::Pending,
            (false, false) => Outcome::Published,
        };
        let mut written: Written = target.written.clone();
        (written.model, written.fingerprint, written.claims) = (Some(self.model.name().into()), fingerprint, claims);
        let id = written.store(self.archive, self.author, (inputs, read_at), self.review)?;
        Ok(id.map(|id| (id, outcome)).ok_or(Error::Withdrawn.into()))
    }
}
