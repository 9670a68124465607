use annals_ops::operations::{
    holds::{AddHold, ListHolds, ReleaseHold, ShownHold},
    restrictions::{LiftRestriction, ListRestrictions, Restrict},
};

use annals_ops::Names;
use annals_proto::PersonId;

use super::prelude::*;

const HERE: &str = "/console/retention/holds";

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let (mut holds, mut restrictions) = (visit.call(ListHolds {})?, visit.call(ListRestrictions {})?);
    let reader = visit.context.archive().reader()?;
    let mut names = Names::new(&reader);
    for hold in holds.iter_mut().chain(&mut restrictions) {
        hold.scope = with_names(&hold.scope, &mut names)?;
    }
    let is_empty = holds.is_empty() && restrictions.is_empty();
    Ok(Reply::Page(html! {
        @if is_empty { (empty("Nothing is on hold.", html! { "A hold keeps messages from every purge, later arrivals too, until it is released." })) }
        @for hold in &holds { (standing(visit, hold, false)) }
        @for hold in &restrictions { (standing(visit, hold, true)) }
        details.card open[is_empty] { summary { "Place a hold" } (visit.form("retention/holds/add", "stack", &[], html! {
            div.grid { (required("Name of the hold", "name")) (reason()) }
            (selector(&visit.fields))
            (checkbox("Also hide them, as a restriction under GDPR article 18", "restrict"))
            div { button.primary { "Place the hold" } }
        })) }
    }))
}

/// A scope gives ids, since it outlives what they name.
fn with_names(scope: &str, names: &mut Names<'_>) -> Result<String> {
    let named = scope.split(' ').map(|word| {
        let id = word.trim_end_matches([',', ';']);
        let name = match (id.parse(), id.parse::<PersonId>()) {
            (Ok(conversation), _) => names.conversation(conversation)?.name,
            (_, Ok(person)) => names.person(person.0)?.name,
            _ => String::new(),
        };
        Ok(if name.is_empty() { word.into() } else { format!("{name} ({id}){}", &word[id.len()..]) })
    });
    Ok(named.collect::<Result<Vec<_>>>()?.join(" "))
}

fn standing(visit: &Visit<'_>, hold: &ShownHold, is_restriction: bool) -> Markup {
    card(
        &hold.name,
        html! {
            @if let Some(warning) = &hold.warning { p.notice.warn { (warning) "." } }
            dl.facts {
                dt { (if is_restriction { "Hides and keeps" } else { "Keeps" }) }
                dd { (messages(hold.messages)) ": " (hold.scope) }
                dt { "Read as" } dd { code { (hold.query) } }
                dt { "Placed" } dd { (day(hold.at)) " by " (actor(&hold.actor)) }
                @if let Some(reason) = &hold.reason { dt { "Reason" } dd { (reason) } }
                @if !hold.people.identities.is_empty() { dt { "Covers" } dd { (identities(&hold.people.identities)) } }
                @for mailbox in &hold.people.look_alike_mailboxes { dt { "Similar mailbox, and not covered" } dd { bdi { (mailbox.name) } ", " (messages(mailbox.messages)) } }
                @if !hold.people.look_alikes.is_empty() { dt { "Similar, and not covered" } dd { (identities(&hold.people.look_alikes)) } }
            }
            details { summary { "Release it" } (visit.form("retention/holds/release", "stack", &[("name", &hold.name)], html! {
                (reason())
                @if is_restriction { (required("How was the person told?", "notice")) }
                p.notice.warn {
                    "Any of its " (messages(hold.messages)) " that an erasure or a redaction is waiting for will be purged at once, which cannot be undone. "
                    a href="/console/retention/erasure" { "See the erasure requests" } "."
                }
                div { button { "Release" } }
            })) }
        },
    )
}

pub fn add(visit: &Visit<'_>) -> Result<Reply> {
    let (name, reason, selection) =
        (visit.fields.text("name").trim().into(), visit.fields.text("reason").into(), visit.fields.selection()?);
    let placed = match visit.fields.has("restrict") {
        true => visit.call(Restrict { name, selection, reason }),
        false => visit.call(AddHold { name, selection, reason, skip_unsearchable: false }),
    }?;
    let outcome = placed.warning.unwrap_or_else(|| format!("{} now keeps {}", placed.name, messages(placed.messages)));
    let left_out = match placed.in_originals.len() as u64 {
        0 => String::new(),
        count => format!(
            " It leaves out {} where only headers or technical fields have its words; original: before a word covers those.",
            messages(count)
        ),
    };
    Reply::done(format!("{outcome}.{left_out}"), HERE)
}

pub fn release(visit: &Visit<'_>) -> Result<Reply> {
    let (name, reason) = (visit.fields.text("name").to_owned(), visit.fields.text("reason").into());
    // Only a restriction's form has this field, and a hold may have the same name.
    let purged = match visit.fields.sent("notice").map(|notice| notice.trim().to_owned()) {
        Some(notice) => visit.call(LiftRestriction { name: name.clone(), reason, notice })?.purged,
        None => visit.call(ReleaseHold { name: name.clone(), reason })?.purged,
    };
    let also = if purged.receipts.is_empty() {
        String::new()
    } else {
        format!(" Erasures then purged {}.", messages(purged.messages))
    };
    Reply::done(format!("Released {name}.{also}"), HERE)
}
