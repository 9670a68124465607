//! Creating and revoking tokens. Only a hash of each is logged.

use annals_access::{ActorName, hash_of_secret};
use annals_archive::{Act, Reader, Registered};
use annals_compiler::schema::{MAIN, Scope};
use annals_proto::{Action, ConversationId, Micros, PersonId, Role, Token};
use annals_retention::policy::period;
use annals_select::names::fold;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{audit::Logged, check_name};
use crate::{Actor, Context, Failure, Operation, Purpose, Result, Right, Selection, timestamp};

/// Under which the archive and its owner act.
const OUR_NAMES: [&str; 5] = ["owner", "annals", "schedule", "server", "sign-in"];

/// With no scope, a reader or an agent reads what is open.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CreateToken {
    pub name: String,
    pub role: Role,
    /// It reads these and, unless it has a member, nothing else.
    pub conversations: Option<Vec<String>>,
    /// It has this person's view.
    pub member: Option<String>,
    #[serde(default)]
    pub everything: bool,
    /// The one that a librarian reads for. The main wiki if absent.
    pub wiki: Option<String>,
    /// The one that a reviewer reads.
    pub matter: Option<String>,
    /// A period, such as "90 days".
    pub expires: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct CreatedToken {
    pub name: String,
    pub role: Role,
    /// Shown this once.
    pub token: String,
}

impl CreateToken {
    fn check_scope(&self) -> Result<()> {
        let (role, listed) = (self.role, self.conversations.as_deref().unwrap_or_default());
        let (reads, governs) = (Right::Read.roles().contains(&role), Right::Govern.roles().contains(&role));
        let has_scope = !listed.is_empty() || self.member.is_some() || self.everything;
        let is_blank = listed.iter().chain(&self.member).any(|name| name.trim().is_empty());
        let (problem, help) = if is_blank || (self.conversations.is_some() && !has_scope && reads && !governs) {
            ("the scope names nothing".into(), "name a conversation or a member, or give no scope to read what is open")
        } else if (role == Role::Reviewer) != self.matter.is_some() || (role == Role::Reviewer && has_scope) {
            (
                "a reviewer reads one matter and nothing else, and no other role has one".into(),
                "give --role reviewer and --matter together, with no other scope",
            )
        } else if has_scope && role == Role::Librarian {
            ("a librarian reads what its wiki is made from, and has no other scope".into(), "name the wiki instead")
        } else if self.wiki.is_some() && role != Role::Librarian {
            (format!("the {role} role has no wiki"), "only a librarian token does")
        } else if (has_scope && !reads) || (governs && !listed.is_empty()) {
            (format!("the {role} role cannot have that scope"), "only reader and agent tokens can")
        } else if self.everything && !listed.is_empty() {
            ("a token cannot read both everything and only some conversations".into(), "give one of the two")
        } else {
            return Ok(());
        };
        Err(Failure::usage(problem, help))
    }
}

fn check_token_name(name: &str, reader: &Reader, actor: &Actor) -> Result<()> {
    check_name("token", name)?;
    let founder = reader.audit_trail(0, 1)?.pop().map(|entry| entry.detail.actor);
    let owners = founder.iter().chain(actor.is_owner().then_some(&actor.name)).map(String::as_str);
    let folded = fold(name);
    if name.trim().starts_with('#')
        || ActorName::of(&folded).kind.is_some()
        || owners.chain(OUR_NAMES).any(|it| fold(it) == folded)
    {
        let problem = format!("a token named {name} could pass for the owner, or for someone else");
        return Err(Failure::usage(problem, "choose another name, such as the person's with what it is for"));
    }
    Ok(())
}

/// `None` for never.
fn expiry(text: &str, now: Micros) -> Result<Option<Micros>> {
    let refuse = |why| Failure::usage(format!("the expiry {why}"), "write a period, such as \"90 days\"");
    let end = period::end(period::parse(text).map_err(refuse)?, now);
    if end <= now { Err(refuse("is no time at all")) } else { Ok(Some(end).filter(|&end| timestamp(end).is_some())) }
}

impl Operation for CreateToken {
    const NAME: &'static str = "create_token";
    const RIGHT: Right = Right::Operate;
    type Output = CreatedToken;

    fn run(self, context: &Context<'_>) -> Result<CreatedToken> {
        self.check_scope()?;
        let Self { name, role, conversations, member, everything, wiki, matter, expires } = self;
        let reader = context.archive().reader()?;
        // The same for every try, and stored nowhere.
        let request = context.actor.request.expect("whatever changes the archive has one");
        let secret = format!(
            "annals_{}",
            blake3::keyed_hash(&context.archive().session_key(&reader)?, &[b"token", &request[..]].concat())
        );
        if context.first_logged(Action::TokenCreate)?.is_some() {
            return Ok(CreatedToken { name, role, token: secret });
        }
        check_token_name(&name, &reader, context.actor)?;
        let conversations = Selection::conversations_named(
            &conversations.unwrap_or_default(),
            &reader,
            context.actor,
            Purpose::Change,
        )?;
        let member = Selection::people_named(member.as_slice(), &reader, context.actor, Purpose::Change)?;
        let wiki = match role {
            Role::Librarian => Scope::of(&reader, wiki.as_deref().unwrap_or(MAIN))?.schema.name,
            _ => String::new(),
        };
        let matter = matter.map(|name| super::matters::open(context, &reader, &name)).transpose()?;
        let act = Act { matters: Vec::from_iter(matter.map(|matter| matter.id)), ..context.actor.plain_act() };
        let token = Token {
            wiki,
            matter: act.matters.first().copied().unwrap_or(0),
            name: name.clone(),
            hash: hash_of_secret(&secret).into(),
            role: role.into(),
            conversations: conversations.iter().map(|found| found.id.0).collect(),
            member: member.first().map_or(0, |found| found.id.0),
            everything,
            expires_at: expires.map(|period| expiry(&period, context.archive().now())).transpose()?.flatten(),
        };
        context
            .once(Action::TokenCreate, || Ok(context.archive().write(|writer| writer.create_token(&act, token))?))?;
        Ok(CreatedToken { name, role, token: secret })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RevokeToken {
    pub name: String,
}

impl Operation for RevokeToken {
    const NAME: &'static str = "revoke_token";
    const RIGHT: Right = Right::Operate;
    type Output = Logged;

    fn run(self, context: &Context<'_>) -> Result<Logged> {
        let revoke =
            || Ok(context.archive().write(|writer| writer.revoke_token(&context.actor.plain_act(), &self.name))?);
        Ok(Logged { position: context.once(Action::TokenRevoke, revoke)? })
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListTokens {}

#[derive(Serialize, Deserialize)]
pub struct ListedToken {
    pub name: String,
    pub role: Role,
    pub conversations: Vec<ConversationId>,
    pub member: Option<PersonId>,
    /// A librarian's.
    pub wiki: Option<String>,
    /// A reviewer's, for as long as it is open.
    pub matter: Option<String>,
    /// By its role, or because it was made so.
    pub everything: bool,
    pub expires_at: Option<Timestamp>,
    /// To the minute, and on the node that answers.
    pub last_used_at: Option<Timestamp>,
    pub created_at: Option<Timestamp>,
    pub created_by: String,
}

impl ListedToken {
    /// What it may read, in words.
    pub fn reach(&self) -> String {
        let listed = self.conversations.iter().map(ToString::to_string);
        let parts = Vec::from_iter(self.member.map(|member| format!("the view of {member}")).into_iter().chain(listed));
        if let Some(wiki) = &self.wiki {
            return format!("threads for the wiki {wiki}");
        }
        if self.role == Role::Reviewer {
            return super::matters::in_words(self.matter.as_deref());
        }
        match &parts[..] {
            _ if !Right::Read.roles().contains(&self.role) => "no message".into(),
            _ if self.everything => "everything".into(),
            [] => "open conversations".into(),
            _ => parts.join(", "),
        }
    }
}

impl Operation for ListTokens {
    const NAME: &'static str = "list_tokens";
    const RIGHT: Right = Right::Operate;
    type Output = Vec<ListedToken>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let reader = context.archive().reader()?;
        let listed = reader.tokens()?.into_iter().map(|Registered { position, at, actor, terms: token }| {
            Ok(ListedToken {
                matter: super::matters::name_if_open(&reader, token.matter)?,
                everything: token.everything || Right::Govern.roles().contains(&token.role()),
                expires_at: token.expires_at.and_then(timestamp),
                last_used_at: context.engine.authenticator.last_use(position).and_then(timestamp),
                role: token.role(),
                conversations: token.conversations.into_iter().map(ConversationId).collect(),
                member: Some(PersonId(token.member)).filter(|member| member.0 != 0),
                wiki: Some(token.wiki).filter(|wiki| !wiki.is_empty()),
                name: token.name,
                created_at: timestamp(at),
                created_by: actor,
            })
        });
        listed.collect()
    }
}
