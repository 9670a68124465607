use annals_ops::operations::tokens::{CreateToken, ListTokens, RevokeToken};
use annals_proto::Role;

use crate::console::pages::prelude::*;

const ROLES: [(&str, &str); 9] = [
    ("reader", "Reader: reads live messages"),
    ("reviewer", "Reviewer: reads and tags one matter"),
    ("agent", "Agent: reads, and keeps notes"),
    ("librarian", "Librarian: reads threads for one wiki"),
    ("auditor", "Auditor: evidence, and no message"),
    ("compliance", "Compliance: reads, holds and forgets"),
    ("ingest", "Ingest: only adds messages"),
    ("provisioner", "Provisioner: a directory that sends staff"),
    ("admin", "Admin: everything"),
];

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let tokens = visit.call(ListTokens {})?;
    Ok(Reply::Page(html! {
        @if tokens.is_empty() {
            (empty("There are no tokens.", html! { "Make one for each program and each agent, so that the trail names who acted." }))
        } @else {
            (table("Tokens in force", &["Name", "Role", "May read", "Made", "Expires", "Last used (UTC)", "Action"], html! { @for it in &tokens { tr {
                td { bdi { (it.name) } }
                td { span.badge { (it.role) } }
                td { (it.reach()) }
                td { (day(it.created_at)) " by " (actor(&it.created_by)) }
                td { @if it.expires_at.is_some() { (day(it.expires_at)) } @else { "Never" } }
                td { @if it.last_used_at.is_some() { (time(it.last_used_at)) } @else { "Never" } }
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
                (input("Or what this person sees", "member", "text", ""))
                (input("For a librarian, its wiki if not the main one", "wiki", "text", ""))
                (input("For a reviewer, its matter", "matter", "text", ""))
                (input("Expires after, such as 90 days", "expires", "text", ""))
            }
            (checkbox("Or everything, direct messages and mailboxes too. With none of these, it reads open conversations.", "everything"))
            div { button.primary { "Make the token" } }
        }))
    }))
}

pub fn create(visit: &Visit<'_>) -> Result<Reply> {
    let fields = &visit.fields;

    let (name, role) = (fields.text("name").trim().into(), fields.choice("role")?.unwrap_or(Role::Reader));
    let made = visit.call(CreateToken {
        name,
        role,
        conversations: fields.has("conversations").then(|| fields.names("conversations")),
        everything: fields.has("everything"),
        wiki: fields.given("wiki"),
        matter: fields.given("matter"),
        expires: fields.given("expires"),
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
