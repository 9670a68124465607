//! What was decided, promised and asked, period by period, and which statements no longer stand?

use std::{cmp::Reverse, collections::BTreeMap};

use annals_archive::Result;

use super::{Context, Job, Page, Row, Sources, index::Section, job, month_heading};
use crate::{
    markdown::{count, number},
    notes::{Finding, Kind},
    paths::{COMMITMENTS, DECISIONS, QUESTIONS},
    period::{Month, Period},
    short_hash,
    survey::{Best, Standings, Subject},
};

/// A period with more is split, down to a month.
const PAGE_FINDINGS_MAX: u64 = 60;
const CHANGES_MAX: usize = 200;

struct List {
    kind: Kind,
    section: Section,
    folder: &'static str,
    stem: &'static str,
    title: &'static str,
    noun: &'static str,
    about: &'static str,
}

const LISTS: [List; 4] = [
    List {
        kind: Kind::Decision,
        section: Section::Decisions,
        folder: DECISIONS,
        stem: "decisions",
        title: "Decisions",
        noun: "decision",
        about: "Rules list only what was marked or declared as a decision, or proposed and plainly agreed to. A model, where one has read, lists what it finds.",
    },
    List {
        kind: Kind::Commitment,
        section: Section::Commitments,
        folder: COMMITMENTS,
        stem: "commitments",
        title: "Commitments",
        noun: "commitment",
        about: "Each is a promise to do some work, or was marked as an action. Whether it was kept is not known.",
    },
    List {
        kind: Kind::Answered,
        section: Section::Answered,
        folder: QUESTIONS,
        stem: "answered",
        title: "Answered questions",
        noun: "question",
        about: "Under each is the reply that most likely answers it.",
    },
    List {
        kind: Kind::Open,
        section: Section::Open,
        folder: QUESTIONS,
        stem: "open",
        title: "Open questions",
        noun: "question",
        about: "No reply to these was found.",
    },
];

pub(super) fn jobs<'a>(sources: &'a Sources) -> Vec<Job<'a>> {
    let (mut jobs, subjects) = (Vec::new(), &sources.ledger.subjects);
    for list in &LISTS {
        let totals = subjects.findings.keys().map(|&month| (month, subjects.findings_in(month, list.kind)));
        let totals = BTreeMap::from_iter(totals.filter(|&(_, total)| total > 0));
        for period in Period::covering(&totals, PAGE_FINDINGS_MAX) {
            let months = Vec::from_iter(totals.range(period.months()).map(|(&month, _)| month));
            let setting = Some(short_hash(format!("{months:?}")));
            jobs.push(job(list.path(period), setting, move |context| page(context, list, period, &months)));
        }
    }
    if !sources.standings.is_empty() {
        jobs.push(job(format!("{DECISIONS}/changes.md"), None, |context| Ok(changes(context, sources.standings))));
    }
    jobs
}

impl List {
    fn path(&self, period: Period) -> String {
        format!("{}/{}{}.md", self.folder, self.stem, period.suffix())
    }
}

/// `months` are those of the period that have any.
fn page(context: &Context, list: &List, period: Period, months: &[Month]) -> Result<(Page, Row)> {
    let title = if period == Period::WHOLE { list.title.into() } else { format!("{}, {}", list.title, period.name()) };
    let mut page = Page::new(list.path(period), list.folder, &title);
    let dossiers =
        months.iter().map(|&month| context.dossier(Subject::Findings(month, list.kind))).collect::<Result<Vec<_>>>()?;
    let lists = || dossiers.iter().map(|dossier| dossier.findings(list.kind));
    let (total, listed) = (lists().map(Best::total).sum(), lists().map(Best::shown).sum::<usize>() as u64);
    let size = count(total, list.noun);
    let part = if listed < total { format!("The clearest {} of ", number(listed)) } else { String::new() };
    page.block(&format!("{part}{size}, the latest first. {}", list.about));
    for (&month, best) in months.iter().zip(lists()).rev() {
        let findings: Vec<Finding> = best.latest_first(usize::MAX)?;
        page.section(&month_heading(month), |page| findings.iter().for_each(|finding| context.finding(page, finding)));
    }
    let first = period.months().start;
    let row = Row { time: Some(first.into()), ..Row::new(list.section, &page, &title, size, first.into()) };
    Ok((page, row))
}

fn changes(context: &Context, standings: &Standings) -> (Page, Row) {
    let title = "Superseded and disputed";
    let mut page = Page::new(format!("{DECISIONS}/changes.md"), DECISIONS, title);
    let mut standings: Vec<_> = standings.values().collect();
    standings.sort_by_key(|standing| Reverse(standing.of.order()));
    let size = count(standings.len() as u64, "statement");
    let part = if standings.len() > CHANGES_MAX { format!("The latest {CHANGES_MAX} of ") } else { String::new() };
    page.block(&format!("{part}{size} that a later one replaced, or that someone contradicts."));
    for (heading, is_superseded) in [("Disputed", false), ("Superseded", true)] {
        page.section(heading, |page| {
            for standing in
                standings.iter().take(CHANGES_MAX).filter(|standing| standing.is_superseded == is_superseded)
            {
                // A dispute is told once, though both sides are in it.
                if is_superseded || !page.has_quoted(&standing.of) {
                    context.claim(page, 0, "", &standing.of, &[]);
                }
            }
        });
    }
    let row = Row { time: Some(i64::MAX), ..Row::new(Section::Decisions, &page, title, size, u64::MAX) };
    (page, row)
}
