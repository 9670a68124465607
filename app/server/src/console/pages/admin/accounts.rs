use annals_ops::{
    Operation,
    operations::{
        accounts::{ListAccounts, ListedAccount, SetAccountActive},
        grants::{AddGrant, ListGrants, RevokeGrant},
    },
};

use crate::console::pages::prelude::*;

const HERE: &str = "/console/admin/accounts";
const ACCOUNTS_SHOWN_MAX: usize = 200;

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let (mut accounts, wanted) = (visit.call(ListAccounts {})?, visit.fields.text("name").trim().to_lowercase());
    accounts.retain(|it| it.addresses.iter().chain([&it.name]).any(|name| name.to_lowercase().contains(&wanted)));
    Ok(Reply::Page(html! {
        form.row action=(HERE) { (input("Name or address", "name", "text", visit.fields.text("name"))) button { "Find" } }
        @if accounts.is_empty() {
            (empty("There is no such account.", html! { "One is made when someone first signs in, or when a directory sends them." }))
        } @else {
            (table("Accounts", &["Name", "Role", "At the sources", "Last used (UTC)", "Action"], html! {
                @for it in accounts.iter().take(ACCOUNTS_SHOWN_MAX) { (row(visit, it)) }
            }))
        }
        @if accounts.len() > ACCOUNTS_SHOWN_MAX { p.muted { "These are the first 200 of " (number(accounts.len() as u64)) "." } }
        (grants(visit)?)
    }))
}

fn row(visit: &Visit<'_>, it: &ListedAccount) -> Markup {
    let (id, active) = (it.id.to_string(), if it.role.is_some() { "" } else { "yes" });
    html! { tr {
        td { bdi { (it.name) } }
        td { @match it.role { Some(role) => span.badge { (role) }, None => span.badge.warn { "deactivated" }, } @if it.guest { " guest" } }
        td { (joined(&it.identities, ", ")) }
        td { @if it.last_used_at.is_some() { (time(it.last_used_at)) } @else { "Never" } }
        td { @if visit.may(SetAccountActive::RIGHT) {
            (visit.form("admin/accounts/active", "", &[("account", &id), ("active", active)], html! {
                button.small { (if it.role.is_some() { "Deactivate" } else { "Activate" }) }
            }))
        } }
    } }
}

fn grants(visit: &Visit<'_>) -> Result<Markup> {
    let (grants, may_grant) = (visit.call(ListGrants {})?, visit.may(AddGrant::RIGHT));
    Ok(html! {
        h2 { "Grants" }
        p.muted { "A grant lets someone read more than their own view. Each such read goes on record." }
        @if !grants.is_empty() {
            (table("Grants in force", &["Name", "To", "May read", "Made", "Action"], html! { @for it in &grants { tr {
                td { bdi { (it.name) } } td { bdi { (it.to) } } td { (it.reach()) }
                td { (day(it.created_at)) " by " (actor(&it.created_by)) }
                td { @if may_grant { (visit.form("admin/accounts/revoke", "", &[("name", &it.name)], html! { button.small { "Revoke" } })) } }
            } } }))
        }
        @if may_grant { (visit.form("admin/accounts/grant", "card stack", &[], html! {
            div.grid {
                (required("Name of the grant", "name"))
                (input("To this group", "group", "text", ""))
                (input("Or to this account", "account", "text", ""))
                (input("These conversations, with commas between", "conversations", "text", ""))
                (input("Or this matter, to review", "matter", "text", ""))
            }
            (checkbox("Or everything, direct messages and mailboxes too", "everything"))
            div { button.primary { "Make the grant" } }
        })) }
    })
}

pub fn set_active(visit: &Visit<'_>) -> Result<Reply> {
    let (account, active) = (visit.fields.text("account").into(), visit.fields.has("active"));
    visit.call(SetAccountActive { account, active, reason: None })?;
    Reply::done(if active { "Activated the account." } else { "Deactivated the account." }, HERE)
}

pub fn grant(visit: &Visit<'_>) -> Result<Reply> {
    let fields = &visit.fields;
    let made = visit.call(AddGrant {
        name: fields.text("name").trim().into(),
        account: fields.given("account"),
        group: fields.given("group"),
        conversations: fields.names("conversations"),
        everything: fields.has("everything"),
        matter: fields.given("matter"),
        reason: None,
    })?;
    Reply::done(format!("Granted {} to {}.", made.reach(), made.to), HERE)
}

pub fn revoke(visit: &Visit<'_>) -> Result<Reply> {
    visit.call(RevokeGrant { name: visit.fields.text("name").into() })?;
    Reply::done(format!("Revoked the grant {}.", visit.fields.text("name")), HERE)
}
