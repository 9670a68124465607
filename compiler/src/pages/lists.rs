//! What was decided, promised and asked, period by period, and which statements no longer stand?

use std::{cmp::Reverse, collections::BTreeMap};

use super::{Context, Job, Page, Row, index::Section, job, month_heading};
use crate::{
    folder::{COMMITMENTS, DECISIONS, QUESTIONS},
    markdown::{count, number},
    notes::Kind,
    period::Period,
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
        about: "Each was marked as a decision, announced for a group, or proposed and agreed to.",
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

pub(super) fn jobs<'a>(context: &'a Context) -> Vec<Job<'a>> {
    let mut jobs = Vec::new();
    for list in &LISTS {
        let totals: BTreeMap<_, _> =
            context.survey.months.iter().map(|(&month, dossier)| (month, dossier.findings(list.kind).total)).collect();
        let periods = Period::covering(&totals, PAGE_FINDINGS_MAX).into_iter();
        jobs.extend(periods.map(|period| job(move || Ok(page(context, list, period)))));
    }
    jobs.extend((!context.survey.standings.is_empty()).then(|| job(|| Ok(changes(context)))));
    jobs
}

fn page(context: &Context, list: &List, period: Period) -> (Page, Row) {
    let title = if period == Period::WHOLE { list.title.into() } else { format!("{}, {}", list.title, period.name()) };
    let mut page = Page::new(format!("{}/{}{}.md", list.folder, list.stem, period.suffix()), list.folder, &title);
    let months: Vec<_> = context
        .survey
        .months
        .range(period.months())
        .map(|(&month, dossier)| (month, dossier.findings(list.kind)))
        .collect();
    let (total, listed) =
        months.iter().fold((0, 0), |(total, listed), (_, best)| (total + best.total, listed + best.items.len() as u64));
    let size = count(total, list.noun);
    let part = if listed < total { format!("The clearest {} of ", number(listed)) } else { String::new() };
    page.block(&format!("{part}{size}, the latest first. {}", list.about));
    for (month, best) in months.into_iter().rev() {
        page.section(&month_heading(month), |page| {
            best.latest_first(usize::MAX).into_iter().for_each(|finding| context.finding(page, finding))
        });
    }
    let first = period.months().start;
    let row = Row { time: Some(first.into()), ..Row::new(list.section, &page, &title, size, first.into()) };
    (page, row)
}

fn changes(context: &Context) -> (Page, Row) {
    let title = "Superseded and disputed";
    let mut page = Page::new(format!("{DECISIONS}/changes.md"), DECISIONS, title);
    let mut standings: Vec<_> = context.survey.standings.values().collect();
    standings.sort_by_key(|standing| Reverse(standing.of.said.order()));
    let size = count(standings.len() as u64, "statement");
    let part = if standings.len() > CHANGES_MAX { format!("The latest {CHANGES_MAX} of ") } else { String::new() };
    page.block(&format!("{part}{size} that a later one replaced, or that someone contradicts."));
    for (heading, is_superseded) in [("Disputed", false), ("Superseded", true)] {
        page.section(heading, |page| {
            for standing in
                standings.iter().take(CHANGES_MAX).filter(|standing| standing.is_superseded == is_superseded)
            {
                // A dispute is told once, though both sides are in it.
                if is_superseded || !page.has_quoted(&standing.of.said) {
                    context.claim(page, 0, "", &standing.of.said, &[]);
                }
            }
        });
    }
    let row = Row { time: Some(i64::MAX), ..Row::new(Section::Decisions, &page, title, size, u64::MAX) };
    (page, row)
}
