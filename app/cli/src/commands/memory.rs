use annals_archive::Kept;
use annals_ops::{
    Result,
    operations::{
        memory::{self, CountOutcomes, Learned, ListNotes, Recommendation, Recommended, ShownNote},
        remembering::{self, Remembered},
    },
};
use annals_proto::MessageId;
use clap::Args;

use crate::{
    App,
    console::Exit,
    render::{one_line, time},
};

#[derive(Args)]
pub struct Filing {
    /// One word for what it is, such as lesson, fact or procedure
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// What it is about. May be repeated, or hold several with commas
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    tag: Vec<String>,
    /// Let other agents and readers see it. Otherwise it is yours alone
    #[arg(long)]
    shared: bool,
}

#[derive(Args)]
pub struct Remember {
    text: String,
    #[command(flatten)]
    filing: Filing,
    /// A message that it rests on, and is forgotten with. May be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    rests_on: Vec<MessageId>,
    /// An earlier note that it replaces
    #[arg(long, value_name = "ID")]
    supersedes: Option<MessageId>,
}

impl Remember {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let Self { text, filing: Filing { kind, tag: tags, shared }, rests_on, supersedes } = self;
        let remembered = app.session.call(remembering::Remember { text, kind, tags, shared, rests_on, supersedes })?;
        report(app, &remembered, shared)
    }
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("result").required(true))]
pub struct RecordOutcome {
    /// What was tried
    action: String,
    /// It worked
    #[arg(long, group = "result")]
    succeeded: bool,
    /// It did not
    #[arg(long, group = "result")]
    failed: bool,
    /// A note that was followed. May be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    note: Vec<MessageId>,
    #[command(flatten)]
    filing: Filing,
    /// A name for this attempt, so that recording it again counts once
    #[arg(long, value_name = "NAME")]
    attempt: Option<String>,
}

impl RecordOutcome {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let Self { action, succeeded, note: notes, filing: Filing { kind, tag: tags, shared }, attempt, .. } = self;
        let outcome = remembering::RecordOutcome { action, succeeded, notes, kind, tags, shared, attempt };
        let remembered = app.session.call(outcome.named())?;
        report(app, &remembered, shared)
    }
}

fn report(app: &mut App, remembered: &Remembered, shared: bool) -> Result<Exit> {
    app.console.print(remembered, |Remembered { result, id }| match (result, id) {
        (Kept::Added, Some(id)) => format!("Stored as {id}, {}.", if shared { "shared" } else { "private to you" }),
        (Kept::Duplicate, Some(id)) => format!("Nothing was added: {id} already says that."),
        (Kept::Excluded, _) => "Nothing was stored: a retention rule says never to record it.".into(),
        _ => "Nothing was stored: the same was forgotten or purged before.".into(),
    })?;
    Ok(if remembered.id.is_some() { Exit::Done } else { Exit::Refused })
}

#[derive(Args)]
pub struct Recommend {
    /// What you are about to do, in plain words
    topic: String,
    /// How many notes: 5 by default, 100 at most
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

impl Recommend {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let recommended = app.session.call(memory::Recommend { topic: self.topic, limit: self.limit })?;
        app.console.print(&recommended, |Recommended { results, also_failed }| {
            let mut parts: Vec<_> = results.iter().map(recommendation).collect();
            parts.extend(results.is_empty().then(|| "No note bears on that.\n".into()));
            parts.extend((!also_failed.is_empty()).then(|| format!("Also on this topic:\n{}", outcomes(also_failed))));
            parts.join("\n")
        })?;
        Ok(Exit::Done)
    }
}

fn recommendation(shown: &Recommendation) -> String {
    let Recommendation { note, relevance, activation, chance, fade, successes, failures, .. } = shown;
    let reasons = [
        Some(format!("worked {successes}, failed {failures}")),
        Some(format!("chance {:.0}%", chance * 100.0)),
        Some(format!("relevance {relevance:.2}")),
        shown.link.as_ref().map(|link| format!("linked #{} to #{} {:.2}", link.from, link.to, link.weight)),
        Some(format!("activation {activation:+.2}")),
        (*fade < 1.0).then(|| format!("faded to {:.0}%", fade * 100.0)),
    ];
    let reasons = reasons.into_iter().flatten().collect::<Vec<_>>().join("; ");
    format!("{}\n         {reasons}\n{}{}", line(note), outcomes(&shown.failed), outcomes(&shown.worked))
}

fn verdict(succeeded: Option<bool>) -> &'static str {
    succeeded.map_or("", |succeeded| if succeeded { "worked: " } else { "failed: " })
}

fn outcomes(outcomes: &[ShownNote]) -> String {
    let said =
        |it: &ShownNote| one_line(&format!("{}{} ({}, {})", verdict(it.succeeded), it.text, it.author, time(it.at)));
    outcomes.iter().map(|outcome| format!("         {}\n", said(outcome))).collect()
}

fn line(note: &ShownNote) -> String {
    let ids = |label: &str, ids: &[MessageId]| {
        (!ids.is_empty())
            .then(|| format!("{label} {}", ids.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")))
    };
    let facts = [
        Some(note.tags.iter().fold(note.kind.clone(), |all, tag| all + " #" + tag)),
        (!note.shared).then(|| "private".into()),
        ids("rests on", &note.rests_on),
        ids("edited since:", &note.edited_since),
        ids("superseded by", note.superseded_by.as_slice()),
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join("; ");
    let said = one_line(&format!("{}: {}{} [{facts}]", note.author, verdict(note.succeeded), note.text));
    format!("{:<8} {}  {said}", note.id.to_string(), time(note.at))
}

#[derive(Args)]
pub struct Notes {
    /// List outcomes in place of notes
    #[arg(long)]
    outcomes: bool,
    /// Also list superseded notes
    #[arg(long)]
    superseded: bool,
    /// Only of this type
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// Only with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Show successes and failures by tag and type, and the links between tags
    #[arg(long, conflicts_with_all = ["outcomes", "superseded", "kind", "tag"])]
    counts: bool,
}

impl Notes {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let Self { outcomes, superseded, kind, tag, counts } = self;
        if counts {
            return app.console.print(&app.session.call(CountOutcomes {})?, learned).map(|()| Exit::Done);
        }
        let mut request = ListNotes { outcomes, superseded, kind, tag, after: None };
        loop {
            let page = app.session.call(request.clone())?;
            app.console.list(&page, if request.after.is_none() { "None." } else { "" }, line)?;
            request.after = page.last().map(|note| note.id);
            if request.after.is_none() || app.console.is_closed() {
                return Ok(Exit::Done);
            }
        }
    }
}

fn learned(learned: &Learned) -> String {
    let counts = learned.types.iter().map(|count| ("", count)).chain(learned.tags.iter().map(|count| ("#", count)));
    let counts =
        counts.map(|(mark, it)| format!("{:>6} {:>7} {:>7}  {mark}{}\n", it.notes, it.successes, it.failures, it.name));
    let links: String =
        learned.links.iter().map(|it| format!("{:>6.2}  #{} #{}\n", it.weight, it.from, it.to)).collect();
    let heading = if links.is_empty() { "" } else { "\n  link  tags\n" };
    format!(" notes  worked  failed  type or tag\n{}{heading}{links}", counts.collect::<String>())
}
