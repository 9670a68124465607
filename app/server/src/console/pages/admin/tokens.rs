use annals_ops::operations::tokens::{CreateToken, ListTokens, RevokeToken};
use annals_proto::Role;

use crate::console::pages::prelude::*;

const ROLES: [(&str, &str); 6] = [
    ("reader", "Reader: reads live messages"),
    ("agent", "Agent: reads, and keeps notes"),
    ("auditor", "Auditor: evidence, and no message"),
    ("compliance", "Compliance: reads, holds and forgets"),
    ("ingest", "Ingest: only adds messages"),
    ("admin", "Admin: everything"),
];

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let tokens = visit.call(ListTokens {})?;
    Ok(Reply::Page(html! {
        @if tokens.is_empty() {
            (empty("There are no tokens.", html! { "Make one for each person and each agent, so that the trail names who acted." }))
        } @else {
            (table("Tokens in force", &["Name", "Role", "May read", "Made", "Action"], html! { @for it in &tokens { tr {
                td { bdi { (it.name) } }
                td { span.badge { (it.role) } }
                td {
                    (joined(&it.conversations, ", "))
                    @if let Some(member) = it.member { " What " (member) " belongs to" }
                    @if it.conversations.is_empty() && it.member.is_none() { (if Right::Read.roles().contains(&it.role) { "Everything" } else { "No message" }) }
                }
                td { (day(it.created_at)) " by " (actor(&it.created_by)) }
                td { details { summary { "Revoke…" } (visit.form("admin/tokens/revoke", "", &[("name", &it.name)], html! {
                    button.small.destroy { "Revoke " (it.name) " for good" }
                })) } }
            } } }))
        }
        (visit.form("admin/tokens/create", "card stack", &[], html! {
            h2 { "Make a token" }
            div.grid {
                (required("Whose is it?", "name"))
                (select("Role", "role", "reader", &ROLES))
                (input("Only these conversations, with commas between", "conversations", "text", ""))
                (input("Or only those that this person belongs to", "member", "text", ""))
            }
            div { button.primary { "Make the token" } }
        }))
    }))
}

pub fn create(visit: &Visit<'_>) -> Result<Reply> {
    let fields = &visit.fields;
    let names = fields.text("conversations").split(',').map(str::trim).filter(|name| !name.is_empty());
    let (name, role) = (fields.text("name").trim().into(), fields.choice("role")?.unwrap_or(Role::Reader));
    let made = visit.call(CreateToken {
        name,
        role,
        conversations: names.map(Into::into).collect(),
        member: fields.given("member"),
    })?;
    Ok(Reply::Page(html! {
        p.notice.warn { "Give this to " bdi { (made.name) } " now. Only its hash is kept, so it cannot be shown again." }
        pre #token { (made.token) }
        p { a href="/console/admin/tokens" { "Back to the tokens" } }
    }))
}

pub fn revoke(visit: &Visit<'_>) -> Result<Reply> {
    visit.call(RevokeToken { name: visit.fields.text("name").into() })?;
    Reply::done(format!("Revoked the token of {}.", visit.fields.text("name")), "/console/admin/tokens")
}
