//! Whom do a provider's claims describe?
//!
//! A person is their issuer and subject, and never their address, which can pass to someone else. Providers differ in
//! where the lasting subject is and in how they vouch for an address.

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{Channel, Role, is_mail_address};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result};

const GOOGLE: &str = "https://accounts.google.com";
const NAME_CHARS_MAX: usize = 200;

#[derive(Clone)]
pub struct Provider {
    pub issuer: String,
    /// The groups, app roles and addresses that have each role.
    pub roles: BTreeMap<Role, Vec<String>>,
    /// The organisation's own, in lower case.
    pub domains: Vec<String>,
}

/// What a token that has been verified says of its holder.
#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    pub issuer: String,
    pub subject: String,
    pub name: String,
    /// Only if the provider vouches for it.
    pub address: Option<String>,
    /// The subject as a chat of the same vendor knows it.
    pub identity: Option<(Channel, String)>,
    pub is_guest: bool,
    /// Nothing in it shows whether they are one of the organisation's.
    pub is_unplaced: bool,
    /// Groups and app roles. Entra leaves out the groups of someone who has over 200, so those grant nothing.
    pub claims: Vec<String>,
    /// The settings give a role to one of those.
    pub has_role: bool,
    /// It is from a sign-in to the console. An access token may leave out what that says.
    pub is_whole: bool,
}

pub(crate) fn login_of(issuer: &str, subject: &str) -> String {
    format!("{issuer} {subject}")
}

impl Provider {
    pub fn is_google(&self) -> bool {
        self.issuer == GOOGLE
    }

    /// What `iss` may be.
    pub fn issuers(&self) -> Vec<&str> {
        std::iter::once(&self.issuer[..]).chain(self.is_google().then_some("accounts.google.com")).collect()
    }

    /// `claims` are those of a token whose signature, issuer and audience have been checked.
    pub fn read(&self, claims: &Value, is_whole: bool) -> Result<Login> {
        let refuse = |problem| Error::Unauthenticated { problem, help: "sign in with your work account" };
        let text = |name: &str| claims[name].as_str().filter(|text| !text.is_empty());
        let is_true = |name: &str| claims[name] == true || claims[name] == "true" || claims[name] == "1";
        let is_ours = |domain: &str| self.domains.iter().any(|ours| ours.eq_ignore_ascii_case(domain));
        let (subject, identity) = match (text("tid").zip(text("oid")), text("cid").and(text("uid")), text("sub")) {
            // Entra's `sub` differs for each application.
            (Some((tenant, _)), ..) if !self.issuer.contains(tenant) => {
                return Err(refuse("the token is another tenant's"));
            }
            (Some((_, id)), ..) => (id, Some((Channel::Teams, id.to_owned()))),
            // In Okta's access tokens it is the user's name.
            (_, Some(id), _) => (id, None),
            (.., Some(id)) => (id, self.is_google().then(|| (Channel::GoogleChat, format!("users/{id}")))),
            _ => return Err(refuse("the token names nobody")),
        };
        // A personal Google account can have a work address.
        if self.is_google() && !text("hd").is_some_and(is_ours) {
            return Err(refuse("that Google account is not the organisation's"));
        }
        let address =
            text("email").filter(|it| is_mail_address(it) && (is_true("email_verified") || is_true("xms_edov")));
        let is_outsider = !self.domains.is_empty()
            && !self.is_google()
            && address.map_or(is_whole, |it| !it.rsplit('@').next().is_some_and(is_ours));
        let is_invited = text("tid").is_some()
            && (claims["acct"] == 1 || text("idp").is_some_and(|home| text("tid").is_none_or(|it| !home.contains(it))));
        let lists = [&claims["groups"], &claims["roles"], &claims["realm_access"]["roles"]].into_iter();
        let names = lists.flat_map(|list| list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice));
        let name = address.or(text("preferred_username")).or(text("name")).unwrap_or(subject);
        let claims = BTreeSet::from_iter(names.filter_map(Value::as_str));
        let has_role = self.roles.values().flatten().any(|name| claims.contains(&name[..]));
        Ok(Login {
            is_unplaced: !self.domains.is_empty() && address.is_none() && identity.is_none() && !has_role,
            has_role,
            issuer: self.issuer.clone(),
            subject: subject.into(),
            name: label(name),
            address: address.map(str::to_lowercase),
            identity,
            is_guest: is_outsider || is_invited,
            claims: claims.into_iter().map(Into::into).collect(),
            is_whole,
        })
    }
}

/// For the audit trail.
pub(crate) fn label(name: &str) -> String {
    name.chars().filter(|letter| !letter.is_control()).take(NAME_CHARS_MAX).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(issuer: &str, claims: Value) -> Result<Login> {
        Provider { issuer: issuer.into(), roles: BTreeMap::new(), domains: vec!["example.com".into()] }
            .read(&claims, true)
    }

    #[test]
    fn google_admits_only_the_organisations_own_accounts() {
        let claims =
            |domain: Value| json!({"sub": "7", "email": "ada@example.com", "email_verified": true, "hd": domain});
        assert_eq!(read(GOOGLE, claims("Example.com".into())).unwrap().identity.unwrap().1, "users/7");
        assert!(read(GOOGLE, claims(Value::Null)).is_err() && read(GOOGLE, claims("example.net".into())).is_err());
    }

    #[test]
    fn entra_is_keyed_on_the_object_id_and_its_addresses_need_a_verified_domain() {
        let issuer = "https://login.microsoftonline.com/t-1/v2.0";
        let mut claims =
            json!({"sub": "pairwise", "oid": "o-1", "tid": "t-1", "email": "Ada@example.com", "hasgroups": true});
        let login = read(issuer, claims.clone()).unwrap();
        assert_eq!((&login.subject[..], login.address, login.claims.len()), ("o-1", None, 0));
        claims["xms_edov"] = true.into();
        let login = read(issuer, claims.clone()).unwrap();
        assert_eq!((login.address.as_deref(), login.is_guest), (Some("ada@example.com"), false));
        claims["idp"] = "https://sts.windows.net/t-2/".into();
        assert!(read(issuer, claims.clone()).unwrap().is_guest);
        claims["tid"] = "t-2".into();
        assert!(read(issuer, claims).is_err());
    }

    #[test]
    fn oktas_two_tokens_name_one_subject() {
        let subject = |claims| read("https://example.okta.com/oauth2/default", claims).unwrap().subject;
        assert_eq!(
            subject(json!({"sub": "ada@example.com", "uid": "00u1", "cid": "c"})),
            subject(json!({"sub": "00u1"}))
        );
    }
}
