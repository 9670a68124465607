use std::path::{Path, PathBuf};

use annals_ops::{
    Failure, Result, folder,
    operations::policies::{CheckPolicy, SetPolicy, ShowPolicy, ShownPolicy},
};
use annals_retention::policy::{self, FILE_BYTES_MAX, PolicyError, Review};
use clap::Subcommand;
use serde_json::json;

use crate::{
    App,
    console::{Exit, tell},
    render::{counted, number, time},
    text_file,
};

#[derive(Subcommand)]
pub enum Policy {
    /// Look for mistakes in a policy file, and show what it would change
    Check { file: PathBuf },
    /// Put a policy file in force. `annals retention apply` carries it out
    Set {
        file: PathBuf,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// Show what it would change, and stop
        #[arg(long)]
        dry_run: bool,
    },
    /// Print the policy in force, or an earlier version
    Show { number: Option<usize> },
}

impl Policy {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::Check { file } | Self::Set { file, dry_run: true, .. } => check(app, &file),
            Self::Set { file, reason, .. } => set(app, &file, reason),
            Self::Show { number } => app.console.print(&app.session.call(ShowPolicy { version: number })?, shown),
        }?;
        Ok(Exit::Done)
    }
}

/// The file's text, which has no mistake, and how many rules it has.
fn read(path: &Path) -> Result<(String, usize)> {
    let text = text_file::unicode(path, FILE_BYTES_MAX, "give a policy in TOML; config/policies has examples")?;
    match policy::parse(&text) {
        Ok((parsed, _)) => Ok((text, parsed.rules.len())),
        Err(error @ PolicyError::File(_)) => {
            let failure = Failure::from(error);
            let lines: Vec<_> = failure.message.lines().map(|line| format!("{}, {line}", path.display())).collect();
            Err(Failure { message: lines.join("\n"), ..failure })
        }
        Err(error) => Err(error.into()),
    }
}

fn review(app: &mut App, path: &Path, text: &str) -> Result<Review> {
    let review = app.session.call(CheckPolicy { text: text.into() })?;
    review.warnings.iter().for_each(|warning| app.console.warn(&format!("{}, {warning}", path.display())));
    Ok(review)
}

fn check(app: &mut App, path: &Path) -> Result<()> {
    let (text, rules) = read(path)?;
    if !folder::has_archive(app.session.layout()) {
        let said = format!("{}, and no mistakes. There is no archive to try it on.", counted(rules as u64, "rule"));
        return app.console.print(&json!({ "ok": true, "rules": [], "warnings": [] }), |_| said);
    }
    let review = review(app, path, &text)?;
    let mut result = json!(review);
    result["ok"] = true.into();
    app.console.print(&result, |_| format!("{}No mistakes. Nothing was changed.", changes(&review)))
}

fn set(app: &mut App, path: &Path, reason: Option<String>) -> Result<()> {
    let (text, _) = read(path)?;
    let review = review(app, path, &text)?;
    let mut unshown = changes(&review);
    // A lock cannot be undone, so it is asked about as a purge is.
    if app.console.is_interactive() || (app.console.will_ask() && !review.locks.is_empty()) {
        tell(std::mem::take(&mut unshown).trim_end());
        app.console.confirm("Put it in force?")?;
    }
    let set = app.session.call(SetPolicy { text, reason, replacing: Some(review.replaces) })?;
    let mut result = json!(review);
    (result["version"], result["position"]) = (set.version.into(), set.position.into());
    app.console.print(&result, |_| format!("{unshown}Version {} of the policy is in force.", set.version))
}

fn changes(review: &Review) -> String {
    let width = review.rules.iter().map(|rule| rule.name.chars().count()).max().unwrap_or(0);
    let mut lines = Vec::from_iter(review.rules.iter().map(|rule| {
        let query = if rule.query.is_empty() { String::new() } else { format!(", where {}", rule.query) };
        format!("{:9}  {:width$}  covers {}{query}", rule.change, rule.name, counted(rule.messages, "message"))
    }));
    lines.extend(review.removed_rules.iter().map(|name| format!("removed    {name}")));
    lines.extend(review.changed_settings.iter().map(|key| format!("changed    {key}")));
    lines.extend(
        review.locks.iter().map(|name| format!("It locks {name} for good: nobody can then shorten or remove it.")),
    );
    let effect = &review.effect;
    let counts = [
        (effect.kept_longer, "kept longer"),
        (effect.kept_shorter, "kept for less time"),
        (effect.deleted_sooner, "deleted sooner"),
        (effect.deleted_later, "deleted later, or never"),
        (effect.undated, "deleted by their delivery or by when they were recorded, since they are undated"),
    ];
    let moved = counts.into_iter().filter(|(count, _)| *count > 0);
    lines.extend(moved.map(|(count, how)| format!("{} will be {how}.", counted(count, "message"))));
    let [tombstone, purge, restore] = [effect.tombstone, effect.purge, effect.restore].map(number);
    lines.push(format!("Under it, the next run would tombstone {tombstone}, purge {purge} and restore {restore}.\n"));
    lines.join("\n")
}

fn shown(policy: &ShownPolicy) -> String {
    match &policy.actor {
        Some(actor) => format!(
            "# Version {}, set {} by {actor}\n{}",
            policy.version,
            time(policy.at),
            policy.text.replace("\r\n", "\n")
        ),
        None => "# No policy is set, so nothing expires.".into(),
    }
}
