//! Opening, widening, showing and closing matters.

use annals_archive::{Matter, Reader};
use annals_proto::{Action, Custodian, MatterTerms, Position, Requester};
use annals_retention::export::Subject;
use annals_select::{Condition, Predicate, Reach};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    check_name,
    holds::{self, ReleaseHold, Released, ShownHold},
    reading::reach_of,
};
use crate::selection::knowledge_of;
use crate::{Code, Context, Failure, Operation, Purpose, Result, Right, Selection, members, timestamp};

const CUSTODIANS_MAX: usize = 1000;

/// Open or closed, if the actor governs or reviews it. A reviewer of one matter need not name it.
pub(super) fn known(context: &Context<'_>, reader: &Reader, name: Option<&str>) -> Result<Matter> {
    let name = match (name, context.actor.matters()) {
        (Some(name), _) => name,
        (None, [only]) => &only.name,
        (None, []) if !context.actor.may(Right::Govern) => {
            return Err(Failure::new(Code::Forbidden, "you review no open matter", "ask whoever gave you this access"));
        }
        _ => return Err(Failure::usage("no matter is named", "give one with --matter")),
    };
    Ok(reader.known_matter(name, &knowledge_of(context.actor))?)
}

pub(super) fn open(context: &Context<'_>, reader: &Reader, name: &str) -> Result<Matter> {
    let matter = known(context, reader, Some(name))?;
    reader.check_open(&matter)?;
    Ok(matter)
}

/// Of the matter that a token or a grant gives, which is zero for none.
pub(super) fn name_if_open(reader: &Reader, matter: Position) -> Result<Option<String>> {
    Ok(if matter == 0 { None } else { reader.open_matter(matter)?.map(|matter| matter.hold.name) })
}

pub(super) fn in_words(open: Option<&str>) -> String {
    open.map_or("nothing, since its matter is closed".into(), |name| format!("the matter {name}"))
}

/// A person with their mailboxes, or else a mailbox alone. A name that two people share would open both to reviewers.
fn custodian(context: &Context<'_>, reader: &Reader, name: &str) -> Result<Custodian> {
    let (actor, name) = (context.actor, name.trim());
    check_name("custodian", name)?;
    let person = Selection { involving: vec![name.into()], ..Selection::default() };
    person.refuse_shared_names(reader, actor)?;
    let mailbox = || reader.resolve(&Condition::Mailbox(name.into()).into(), Purpose::Protect, &knowledge_of(actor));
    let theirs = person.resolve(reader, actor, Purpose::Protect).or_else(|failure| mailbox().map_err(|_| failure))?;
    Ok(Custodian { name: name.into(), query: theirs.to_string() })
}

fn add_custodians(context: &Context<'_>, reader: &Reader, terms: &mut MatterTerms, names: &[String]) -> Result<()> {
    if terms.custodians.len() + names.len() > CUSTODIANS_MAX {
        return Err(Failure::usage("a matter has at most 1,000 custodians", "select by a domain or a source instead"));
    }
    for name in names {
        let new = custodian(context, reader, name)?;
        if terms.custodians.iter().all(|known| known.name != new.name) {
            terms.custodians.push(new);
        }
    }
    Ok(())
}

fn selector(context: &Context<'_>, reader: &Reader, selection: &Selection) -> Result<Predicate> {
    if *selection == Selection::default() {
        return Ok(Predicate::EVERYTHING);
    }
    selection.refuse_shared_names(reader, context.actor)?;
    selection.resolve_to_keep(reader, context.actor, Purpose::Protect)
}

/// Holds the custodians' messages that meet the selection, and those that come later, until it is closed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CreateMatter {
    pub name: String,
    /// People or mailboxes. With none, the selection alone decides.
    pub custodians: Vec<String>,
    pub selection: Selection,
    /// For an access request: whose it is. The matter is then what they wrote, were sent and are named in.
    pub about: Option<String>,
    /// What else that person is called.
    pub also: Vec<String>,
    /// Its reviewers and productions also have tombstoned messages and earlier versions.
    pub hidden: bool,
    /// As for a hold.
    pub skip_unsearchable: bool,
    pub reason: String,
}

impl Operation for CreateMatter {
    const NAME: &'static str = "create_matter";
    const RIGHT: Right = Right::Govern;
    type Output = ShownMatter;

    fn run(self, context: &Context<'_>) -> Result<ShownMatter> {
        let (reader, name) = (context.archive().reader()?, self.name.trim());
        check_name("matter", name)?;
        let requester = requester(self.about, self.also)?;
        if self.custodians.is_empty() && requester.is_none() && self.selection == Selection::default() {
            return Err(Failure::usage("the matter would cover everything", "name a custodian, or give a selector"));
        }
        let about =
            requester.as_ref().map(|it| Subject::find(context.archive(), it)?.predicate(&reader)).transpose()?;
        // Whatever could not be read, of anyone's, would otherwise be the requester's.
        let skips_unsearchable = self.skip_unsearchable || about.is_some();
        let selector = Predicate::all(about.into_iter().chain([selector(context, &reader, &self.selection)?]));
        let mut terms = MatterTerms {
            selector: selector.to_string(),
            reads_hidden: self.hidden,
            requester,
            ..MatterTerms::default()
        };
        add_custodians(context, &reader, &mut terms, &self.custodians)?;
        let act = context.actor.act(&self.reason, &Selection::describe(&selector))?;
        context.once(Action::HoldAdd, || {
            Ok(context.archive().write(|writer| writer.open_matter(&act, name, terms, skips_unsearchable))?)
        })?;
        context.perform(ShowMatter { name: Some(name.into()) })
    }
}

pub(super) fn requester(about: Option<String>, also: Vec<String>) -> Result<Option<Requester>> {
    if about.is_none() && !also.is_empty() {
        return Err(Failure::usage("--also gives other names of the person that --about names", "add --about"));
    }
    about.iter().chain(&also).try_for_each(|name| check_name("person", name))?;
    Ok(about.map(|name| Requester { name: name.trim().into(), also }))
}

/// A matter only ever widens, so nothing that it held is let go before it is closed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExtendMatter {
    pub name: String,
    pub custodians: Vec<String>,
    /// A custodian's message may then meet this instead of the matter's selector.
    pub selection: Selection,
    pub hidden: bool,
    pub reason: String,
}

impl Operation for ExtendMatter {
    const NAME: &'static str = "extend_matter";
    const RIGHT: Right = Right::Govern;
    type Output = ShownMatter;

    fn run(self, context: &Context<'_>) -> Result<ShownMatter> {
        let reader = context.archive().reader()?;
        let matter = open(context, &reader, &self.name)?;
        let mut terms = MatterTerms { reads_hidden: matter.terms.reads_hidden || self.hidden, ..matter.terms.clone() };
        if terms.custodians.is_empty() && !self.custodians.is_empty() {
            let help = "widen it with --involving, or open another matter";
            return Err(Failure::usage("the matter has no custodians, so naming some would narrow it", help));
        }
        add_custodians(context, &reader, &mut terms, &self.custodians)?;
        let (old, new) = (matter.selector()?, selector(context, &reader, &self.selection)?);
        if old.is_everything() && !new.is_everything() {
            let problem =
                "the matter has all of its custodians' messages, so no selector can confine them, or a new custodian";
            return Err(Failure::usage(problem, "leave the selector out, or open another matter"));
        } else if !new.is_everything() {
            terms.selector = Predicate::any([old, new.clone()]).to_string();
        }
        if terms == matter.terms && context.first_logged(Action::HoldAdd)?.is_none() {
            return Err(Failure::usage(
                "that adds nothing to the matter",
                "give a new custodian, or a selector that reaches further",
            ));
        }
        let act = context.actor.act(&self.reason, &Selection::describe(&new))?;
        context.once(Action::HoldAdd, || {
            Ok(context.archive().write(|writer| writer.widen_matter(&act, &matter, terms))?)
        })?;
        context.perform(ShowMatter { name: Some(self.name) })
    }
}

/// Releases its hold, and ends its reviewers' access. Its tags and its trail stay.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CloseMatter {
    pub name: String,
    pub reason: String,
}

impl Operation for CloseMatter {
    const NAME: &'static str = "close_matter";
    const RIGHT: Right = Right::Govern;
    type Output = Released;

    fn run(self, context: &Context<'_>) -> Result<Released> {
        let reader = context.archive().reader()?;
        let matter = known(context, &reader, Some(&self.name))?;
        if context.first_logged(Action::HoldRelease)?.is_none() {
            reader.check_open(&matter)?;
        }
        context.perform(ReleaseHold { name: matter.hold.name, reason: self.reason })
    }
}

/// Oldest first. A reviewer is given only their own.
#[derive(Serialize, Deserialize)]
pub struct ListMatters {}

#[derive(Serialize, Deserialize)]
pub struct ListedMatter {
    pub name: String,
    /// The entry that opened it.
    pub position: Position,
    pub opened_at: Option<Timestamp>,
    pub closed: bool,
    pub custodians: Vec<String>,
    /// What their messages must meet too, as a query.
    #[serde(rename = "where")]
    pub selector: Option<String>,
    /// Whose access request it answers.
    pub about: Option<String>,
    pub reads_hidden: bool,
}

fn listed(reader: &Reader, matter: &Matter) -> Result<ListedMatter> {
    Ok(ListedMatter {
        name: matter.hold.name.clone(),
        position: matter.id,
        opened_at: timestamp(matter.hold.since.1),
        closed: reader.closing_of(matter.id)?.is_some(),
        custodians: matter.terms.custodians.iter().map(|it| it.name.clone()).collect(),
        selector: Some(matter.selector()?).filter(|it| !it.is_everything()).map(|it| it.to_string()),
        about: matter.terms.requester.as_ref().map(|it| it.name.clone()),
        reads_hidden: matter.terms.reads_hidden,
    })
}

impl Operation for ListMatters {
    const NAME: &'static str = "list_matters";
    const RIGHT: Right = Right::Review;
    type Output = Vec<ListedMatter>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let reader = context.archive().reader()?;
        reader.matters()?.iter().filter(|it| context.actor.reviews(it.id)).map(|it| listed(&reader, it)).collect()
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShowMatter {
    pub name: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ShownMatter {
    #[serde(flatten)]
    pub matter: ListedMatter,
    /// Those that are reviewed and produced.
    pub messages: u64,
    pub by_custodian: Vec<CustodianCount>,
    /// For those who govern, while it is open. It also keeps what is hidden, and what only may be a custodian's.
    pub hold: Option<ShownHold>,
}

#[derive(Serialize, Deserialize)]
pub struct CustodianCount {
    pub custodian: String,
    pub messages: u64,
}

impl Operation for ShowMatter {
    const NAME: &'static str = "show_matter";
    const RIGHT: Right = Right::Review;
    type Output = ShownMatter;

    fn run(self, context: &Context<'_>) -> Result<ShownMatter> {
        let matter = known(context, &context.archive().reader()?, self.name.as_deref())?;
        let ((ids, reader), access) = (members::find(context.archive(), &matter)?, matter.access());
        let mut by_custodian = Vec::new();
        for (name, theirs) in matter.custodians()? {
            let theirs = reader.select(&reader.matcher(&theirs, reach_of(&access))?, &access, Some(ids.clone()))?;
            by_custodian.push(CustodianCount { custodian: name.into(), messages: theirs.len() as u64 });
        }
        let listed = listed(&reader, &matter)?;
        let shows_hold = !listed.closed && context.actor.may(Right::Govern);
        let hold = shows_hold.then(|| holds::shown(context, matter.hold, Reach::Guard)).transpose()?;
        Ok(ShownMatter { matter: listed, messages: ids.len() as u64, by_custodian, hold })
    }
}
