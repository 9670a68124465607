use annals_ops::operations::{
    directory::{ListPeople, ListedPerson},
    links::{LinkPeople, UnlinkPeople},
};

use crate::console::pages::prelude::*;

const PEOPLE_SHOWN_MAX: usize = 100;

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let (mut people, wanted) = (visit.call(ListPeople {})?, visit.fields.text("q").trim().to_lowercase());
    people.retain(|it| it.addresses.iter().chain([&it.name]).any(|name| name.to_lowercase().contains(&wanted)));
    people.sort_by_key(|it| std::cmp::Reverse(it.messages));
    Ok(Reply::Page(html! {
        form.row action="/console/admin/people" role="search" {
            input.grow type="search" name="q" value=(visit.fields.text("q")) aria-label="Name or address" placeholder="Name or address";
            button { "Find" }
        }
        details.card { summary { "Link or part two identities" } (visit.form("admin/people/link", "stack", &[], html! {
            p { "Linked identities are one person to holds, rules and erasure. A verified address links them by itself; a name never does." }
            div.grid { (required("One, by id", "person")) (required("The other", "other")) (reason()) }
            div.row { button.primary { "Link them" } button name="unlink" value="yes" { "Part them" } }
        })) }
        @if people.is_empty() {
            (empty("Nobody is found.", html! { "People appear with the messages that they write or receive." }))
        } @else {
            (table("People", &["Id", "Name", "Channel", "Linked to", "#Messages", "Action"], html! { @for it in people.iter().take(PEOPLE_SHOWN_MAX) { (row(it)) } }))
        }
        @if people.len() > PEOPLE_SHOWN_MAX { p.muted { "The most active of " (number(people.len() as u64)) ". Search for the others." } }
    }))
}

fn row(it: &ListedPerson) -> Markup {
    html! { tr {
        td { span.id { (it.id) } }
        td { bdi { (it.name) } @for address in it.addresses.iter().filter(|address| **address != it.name) { br; bdi.muted { (address) } } }
        td { (channel(it.channel)) }
        td { (joined(&it.linked, ", ")) }
        td.number { (number(it.messages)) }
        td { a href={ "/console/retention/erasure?person=" (it.id) } aria-label={ "Erase " (it.name) } { "Erase…" } }
    } }
}

pub fn link(visit: &Visit<'_>) -> Result<Reply> {
    let [person, other, reason] = ["person", "other", "reason"].map(|name| visit.fields.text(name).to_owned());
    let (verb, changed) = match visit.fields.has("unlink") {
        true => ("Parted", visit.call(UnlinkPeople { person, from: Some(other), reason })?),
        false => ("Linked", visit.call(LinkPeople { person, others: vec![other], reason })?),
    };
    Reply::done(format!("{verb} them, in entry {}.", changed.position), "/console/admin/people")
}
