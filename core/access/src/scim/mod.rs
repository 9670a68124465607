//! What does a directory say of users and groups, by SCIM 2.0 (RFC 7643 and 7644)?
//!
//! A resource is kept as the JSON that was sent, so that it comes back as it was sent whatever a vendor adds. From a
//! user's we take what decides access: whether they are active or a guest, and their work addresses. A group's members
//! are kept apart, as ids, since a group of thousands changes one member at a time.

mod filter;
mod json;
mod patch;
mod users;

use std::collections::BTreeSet;

use annals_archive::{Act, Claim, Listed, Reader, Writer};
use annals_proto::{Position, Provisioned};
use filter::Filter;
pub use json::select;
use json::{field, take};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Provider;

pub const ENTERPRISE: &str = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User";
pub const PAGE_RESOURCES_MAX: usize = 200;
const ATTRIBUTES_BYTES_MAX: usize = 64 << 10;

type Resource = Map<String, Value>;
/// The inner error is the request's fault.
pub type Answer<T> = crate::Result<Result<T, Problem>>;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    User,
    Group,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Problem {
    pub status: u16,
    pub scim_type: Option<String>,
    pub detail: String,
}

#[derive(Serialize, Deserialize)]
pub enum Change {
    Create { body: String },
    Replace { id: String, body: String },
    Patch { id: String, body: String },
    Delete { id: String },
}

#[derive(Serialize, Deserialize)]
pub struct Page {
    pub total: usize,
    pub resources: Vec<Value>,
}

enum Stop {
    Failed(crate::Error),
    Refused(Problem),
}

impl<E: Into<crate::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

fn refused(status: u16, scim_type: &str, detail: impl Into<String>) -> Stop {
    Stop::Refused(Problem {
        status,
        scim_type: (!scim_type.is_empty()).then(|| scim_type.into()),
        detail: detail.into(),
    })
}

fn answer<T>(work: impl FnOnce() -> Result<T, Stop>) -> Answer<T> {
    match work() {
        Ok(done) => Ok(Ok(done)),
        Err(Stop::Refused(problem)) => Ok(Err(problem)),
        Err(Stop::Failed(error)) => Err(error),
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        if self == Self::User { "User" } else { "Group" }
    }

    pub fn schema(self) -> String {
        format!("urn:ietf:params:scim:schemas:core:2.0:{}", self.name())
    }

    fn unique_name(self) -> &'static str {
        if self == Self::User { "userName" } else { "displayName" }
    }

    fn get(self, reader: &Reader, id: Position) -> Result<Option<Listed<Provisioned>>, Stop> {
        Ok(if self == Self::User { reader.account(id)?.and_then(users::provisioned) } else { reader.group(id)? })
    }

    fn existing(self, reader: &Reader, id: &str) -> Result<Listed<Provisioned>, Stop> {
        let found = id.parse().map_or(Ok(None), |id| self.get(reader, id))?;
        found.ok_or_else(|| refused(404, "", format!("there is no such {}", self.name().to_lowercase())))
    }

    fn by_name(self, name: &str) -> Claim<'_> {
        if self == Self::User { Claim::UserName(name) } else { Claim::GroupName(name) }
    }

    fn by_external_id(self, id: &str) -> Claim<'_> {
        if self == Self::User { Claim::UserId(id) } else { Claim::GroupId(id) }
    }

    /// In the order of ids. A directory asks for each user by name before it sends them, so that is one lookup.
    fn candidates(self, reader: &Reader, filter: Option<&Filter>) -> Result<Vec<Listed<Provisioned>>, Stop> {
        let equal = |attribute| filter.and_then(|filter| filter.required(attribute));
        let mut ids = match (equal("id"), equal(self.unique_name()), equal("externalId")) {
            (Some(id), ..) => Vec::from_iter(id.parse()),
            (_, Some(name), _) => reader.claimants(self.by_name(name))?,
            (.., Some(id)) => reader.claimants(self.by_external_id(id))?,
            _ if self == Self::User => {
                return Ok(reader.accounts()?.into_iter().filter_map(users::provisioned).collect());
            }
            _ => return Ok(reader.groups()?),
        };
        ids.sort_unstable();
        ids.into_iter().filter_map(|id| self.get(reader, id).transpose()).collect()
    }

    fn attributes(self, reader: &Reader, found: &Listed<Provisioned>) -> Result<Resource, Stop> {
        let mut resource: Resource = serde_json::from_str(&found.terms.attributes).unwrap_or_default();
        if self == Self::Group {
            let members = reader.members_of_group(found.id)?.into_iter().map(|id| json!({"value": id.to_string()}));
            resource.insert("members".into(), members.collect());
        }
        Ok(resource)
    }

    fn shown(self, reader: &Reader, found: &Listed<Provisioned>) -> Result<Value, Stop> {
        let mut resource = self.attributes(reader, found)?;
        let time = |at| jiff::Timestamp::from_microsecond(at).ok();
        let extensions = resource.keys().filter(|key| key.starts_with("urn:")).cloned();
        resource.insert("schemas".into(), std::iter::once(self.schema()).chain(extensions).collect());
        resource.insert("id".into(), found.id.to_string().into());
        let meta = json!({"resourceType": self.name(), "created": time(found.created_at), "lastModified": time(found.changed_at)});
        resource.insert("meta".into(), meta);
        Ok(resource.into())
    }

    /// Checks what was sent, and takes out what is not kept.
    fn stored(self, reader: &Reader, id: Option<Position>, resource: &mut Resource) -> Result<Provisioned, Stop> {
        for name in ["id", "meta", "schemas", "password", "groups", "members"] {
            take(resource, name);
        }
        resource.retain(|_, value| !value.is_null() && *value != json!({}));
        let text = |name| field(resource, name).and_then(Value::as_str).unwrap_or_default().to_owned();
        let (name, external_id, attributes) =
            (text(self.unique_name()), text("externalId"), json!(resource).to_string());
        if name.trim().is_empty() {
            return Err(refused(400, "invalidValue", format!("{} is required, as text", self.unique_name())));
        } else if attributes.len() > ATTRIBUTES_BYTES_MAX {
            return Err(refused(400, "invalidValue", "the attributes pass the limit of 64 KiB"));
        }
        for other in reader.claimants(self.by_name(&name))?.into_iter().filter(|&other| Some(other) != id) {
            if self.get(reader, other)?.is_some_and(|it| it.terms.name.to_lowercase() == name.to_lowercase()) {
                return Err(refused(409, "uniqueness", format!("that {} is taken", self.unique_name())));
            }
        }
        Ok(Provisioned { name, external_id, attributes, ..Provisioned::default() })
    }
}

pub fn get(reader: &Reader, kind: Kind, id: &str) -> Answer<Value> {
    answer(|| kind.shown(reader, &kind.existing(reader, id)?))
}

/// Oldest first, inactive users too. `skip` counts from 0.
pub fn list(reader: &Reader, kind: Kind, filter: Option<&str>, skip: usize, count: usize) -> Answer<Page> {
    answer(|| {
        let (filter, mut page) = (filter.map(Filter::parse).transpose()?, Page { total: 0, resources: Vec::new() });
        for found in kind.candidates(reader, filter.as_ref())? {
            let is_wanted = page.total >= skip && page.resources.len() < count.min(PAGE_RESOURCES_MAX);
            let shown = (is_wanted || filter.is_some()).then(|| kind.shown(reader, &found)).transpose()?;
            if filter.as_ref().zip(shown.as_ref()).is_none_or(|(filter, shown)| filter.matches(shown)) {
                page.total += 1;
                page.resources.extend(shown.filter(|_| is_wanted));
            }
        }
        Ok(page)
    })
}

/// Gives the resource as it is afterwards, or null.
pub fn change(
    writer: &mut Writer,
    act: &Act,
    provider: Option<&Provider>,
    kind: Kind,
    change: &Change,
) -> Answer<Value> {
    answer(|| {
        let reader = writer.reader()?;
        let (id, mut resource) = match change {
            Change::Create { body } => (None, parse(body)?),
            Change::Replace { id, body } => (Some(kind.existing(&reader, id)?.id), parse(body)?),
            Change::Patch { id, body } => {
                let found = kind.existing(&reader, id)?;
                let mut resource = kind.attributes(&reader, &found)?;
                patch::apply(&mut resource, &parse(body)?)?;
                if field(&resource, kind.unique_name()).is_none_or(Value::is_null) {
                    return Err(refused(400, "mutability", format!("{} cannot be removed", kind.unique_name())));
                }
                (Some(found.id), resource)
            }
            Change::Delete { id } => {
                let Listed { id, terms, .. } = kind.existing(&reader, id)?;
                match kind {
                    Kind::User => users::delete(writer, act, id)?,
                    Kind::Group => {
                        writer.set_group(act, Some(id), Provisioned { deleted: true, ..terms }, &[].into())?;
                    }
                }
                return Ok(Value::Null);
            }
        };
        let id = match kind {
            Kind::User => users::set(writer, act, provider, id, resource)?,
            Kind::Group => {
                let members = members(&reader, id, &resource)?;
                writer.set_group(act, id, kind.stored(&reader, id, &mut resource)?, &members)?
            }
        };
        let reader = writer.reader()?;
        kind.shown(&reader, &kind.existing(&reader, &id.to_string())?)
    })
}

fn parse(body: &str) -> Result<Resource, Stop> {
    serde_json::from_str(body).map_err(|error| {
        let place = format!("line {}, column {}", error.line(), error.column());
        refused(400, "invalidSyntax", format!("the body is not a JSON object, at {place}"))
    })
}

/// Leaves out what is no user, such as a nested group. A steady error would make Entra stop sending anything.
fn members(reader: &Reader, group: Option<Position>, resource: &Resource) -> Result<BTreeSet<Position>, Stop> {
    let known = group.map_or(Ok(Vec::new()), |group| reader.members_of_group(group))?;
    let named = field(resource, "members").into_iter().flat_map(json::each).map(json::main_value);
    let mut members = BTreeSet::new();
    for id in named.filter_map(|id| id.as_u64().or_else(|| id.as_str()?.parse().ok())) {
        if known.binary_search(&id).is_ok() || Kind::User.get(reader, id)?.is_some() {
            members.insert(id);
        }
    }
    Ok(members)
}
