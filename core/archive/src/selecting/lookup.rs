//! What do the names in a predicate stand for in this archive?

use std::{
    borrow::Cow,
    cell::{OnceCell, RefCell},
    collections::BTreeSet,
    sync::Arc,
};

use annals_proto::{Channel, ConversationId, MessageId, Micros, PersonId, Position, SourceId, Visibility};
use annals_select::names::{is_address, is_domain};
use annals_select::{
    Bearers, Fit, Fits, Lookup, Node, Supply, Test,
    names::{fold, fold_loosely},
};
use foldhash::HashMap;

use crate::{
    Access, Directory, Error, Import, NameIndex, Result, Way, directory::Conversations, mailboxes::by_account,
};

/// From when on a link that was undone, or a label that was removed, still counts for a guard.
#[derive(Clone, Copy)]
pub(crate) enum Since {
    Now,
    /// A rule counts every link that there has been, and labels as they are: taking one off is how it is freed.
    Ever,
    Placed(Position, Micros),
}

pub(super) struct Names<'a> {
    pub directory: &'a Directory<'a>,
    pub access: &'a Access,
    pub since: Since,
}

/// Many holds may name one source.
#[derive(Default)]
pub(crate) struct Supplies {
    imports: OnceCell<Vec<Import>>,
    by_name: RefCell<HashMap<String, Arc<Supply>>>,
}

/// By which an arrival that is only like a name is told from one that bears it.
pub(crate) fn likeness(name: &str) -> String {
    format!("\0{}", fold_loosely(name))
}

fn raise(fits: &mut Fits, id: u64, fit: Fit) {
    if fit > Fit::Never {
        let known = fits.entry(id).or_insert(fit);
        *known = fit.max(*known);
    }
}

impl Directory<'_> {
    pub(crate) fn imports_named(&self, source: &str) -> Result<Vec<Position>> {
        let imports = match self.supplies.imports.get() {
            Some(imports) => imports,
            None => self.reader.imports().map(|imports| self.supplies.imports.get_or_init(|| imports))?,
        };
        let source = fold(source);
        Ok(imports.iter().filter(|import| fold(&import.source) == source).map(|import| import.id.0).collect())
    }

    fn supply(&self, channel: Option<Channel>, imports: Vec<Position>) -> Result<Arc<Supply>> {
        let mut repeated = annals_log::Positions::new();
        for &import in &imports {
            repeated |= self.reader.resupplied_by(SourceId(import))?;
        }
        Ok(Arc::new(Supply { channel, imports, repeated: repeated.into_iter().collect() }))
    }
}

impl Names<'_> {
    fn by_name(&self, index: &NameIndex, name: &str) -> Bearers {
        let mut bearers = Bearers { names: [fold(name)].into(), ..Bearers::default() };
        if let Since::Placed(..) = self.since {
            bearers.names.insert(likeness(name));
        }
        index.bearers(name).for_each(|(id, way)| raise(&mut bearers.fits, id, way.fit()));
        bearers
    }

    /// A name that is a leaver's mailbox and a newcomer's is surely neither, so no rule deletes by it.
    fn folders_named(&self, index: fn(&Conversations) -> &NameIndex, name: &str) -> Result<Bearers> {
        let known = self.directory.conversations()?;
        let mut folders = self.by_name(index(known), name);
        let sure =
            folders.fits.iter().filter(|(_, fit)| **fit >= Fit::Now).map(|(&id, _)| &known.all[&ConversationId(id)]);
        let accounts = if is_domain(name) { Default::default() } else { by_account(sure) };
        for id in accounts.values().flatten().filter(|_| accounts.len() > 1) {
            folders.fits.insert(id.0, Fit::Likely);
        }
        Ok(folders)
    }

    fn within_scope(&self, mut conversations: Bearers) -> Bearers {
        conversations.fits.retain(|&id, _| self.access.knows(ConversationId(id)));
        conversations
    }

    /// A scoped reader who guessed at someone from outside must not learn which identity within is theirs.
    fn known_in_scope<'f>(&self, people: &'f Fits) -> Result<Cow<'f, Fits>> {
        if self.access.scope.is_none() {
            return Ok(Cow::Borrowed(people));
        }
        let (reader, mut known) = (self.directory.reader, Fits::new());
        let links = reader.links()?;
        for (&id, &fit) in people {
            if links.group_of(PersonId(id))?.len() > 1
                && let Some(person) = reader.person(PersonId(id))?
                && self.directory.may_know_of(&person, self.access)?
            {
                known.insert(id, fit);
            }
        }
        Ok(Cow::Owned(known))
    }

    /// A repeat may have come from a mailbox outside a reader's scope, and nothing says which.
    fn without_unseen_repeats(&self, supply: Arc<Supply>) -> Arc<Supply> {
        if self.access.scope.is_none() {
            return supply;
        }
        Arc::new(Supply { channel: supply.channel, imports: supply.imports.clone(), repeated: Vec::new() })
    }

    /// In format 1 a name was one identity in every source, so a guard of that time could have meant each.
    fn add_namesakes(&self, name: &str, people: &mut Bearers) -> Result<()> {
        let reader = self.directory.reader;
        let id = name.parse::<PersonId>().ok().filter(|id| match self.since {
            Since::Now => false,
            Since::Ever => reader.is_in_format_1(id.0),
            Since::Placed(position, _) => reader.is_in_format_1(position),
        });
        let Some(person) = id.map(|id| reader.person(id)).transpose()?.flatten() else { return Ok(()) };
        let known = self.directory.people()?;
        for (id, way) in known.names.bearers(&person.key) {
            let is_namesake = way == Way::Key && known.all[&PersonId(id)].channel == person.channel;
            raise(&mut people.fits, id, if is_namesake { Fit::Unlikely } else { Fit::Never });
        }
        people.names.extend(matches!(self.since, Since::Placed(..)).then(|| fold(&person.key)));
        Ok(())
    }

    fn add_linked(&self, fits: &mut Fits) -> Result<()> {
        let reader = self.directory.reader;
        let linking = self.known_in_scope(fits)?;
        let at_least =
            |least: Fit| Vec::from_iter(linking.iter().filter(|(_, fit)| **fit >= least).map(|(&id, _)| PersonId(id)));
        let (sure, likely, any) = (at_least(Fit::Now), at_least(Fit::Likely), at_least(Fit::Once));
        let links = reader.links()?;
        let ever = match self.since {
            Since::Now => links.groups_of(any)?,
            Since::Ever => reader.links_since(0)?.groups_of(any)?,
            Since::Placed(position, _) => reader.links_since(position)?.groups_of(any)?,
        };
        for (linked, fit) in
            [(links.groups_of(sure)?, Fit::Now), (links.groups_of(likely)?, Fit::Likely), (ever, Fit::Unlikely)]
        {
            linked.into_iter().for_each(|id| raise(fits, id.0, fit));
        }
        Ok(())
    }
}

impl Lookup for Names<'_> {
    type Error = Error;

    fn people(&self, name: &str) -> Result<Bearers> {
        let reader = self.directory.reader;
        let mut people = match name.parse::<PersonId>() {
            Ok(id) if reader.rows().person(id)?.is_some() => {
                Bearers { fits: [(id.0, Fit::Always)].into(), ..Bearers::default() }
            }
            _ => {
                let known = self.directory.people()?;
                let mut people = self.by_name(&known.names, name);
                people.fits.retain(|&id, _| self.access.hidden || !known.all[&PersonId(id)].withheld);
                people
            }
        };
        if self.access.hidden && is_address(name) {
            // An erased person's address is gone from the directory, and others' mail to it is still here.
            for id in reader.people_verified_as(name)? {
                let is_erased = reader.rows().person(id)?.is_some_and(|row| row.erased.is_some());
                raise(&mut people.fits, id.0, if is_erased { Fit::Now } else { Fit::Never });
            }
        }
        self.add_namesakes(name, &mut people)?;
        self.add_linked(&mut people.fits)?;
        // An identity that arrives with one of these addresses is about to be linked to them.
        if !matches!(self.since, Since::Now) {
            for (&id, _) in people.fits.iter().filter(|(_, fit)| **fit >= Fit::Now) {
                let Some(person) = reader.person(PersonId(id))? else { continue };
                let own = Some(&person.key).filter(|_| person.channel == Channel::Email);
                people.names.extend(person.verified_addresses.iter().chain(own).map(|address| fold(address)));
            }
        }
        Ok(people)
    }

    fn places_of(&self, name: &str, people: &Bearers) -> Result<Fits> {
        let (conversations, known) = (self.directory.conversations()?, self.directory.people()?);
        let mut places = Fits::new();
        // An export may name the other side of a direct chat only in the chat's own name.
        let mut add_named = |name: &str, most: Fit| {
            let is_group = |&(id, _): &(u64, Way)| conversations.all[&ConversationId(id)].is_group();
            let named = conversations.mailboxes.bearers(name).chain(conversations.names.bearers(name).filter(is_group));
            named.for_each(|(id, way)| raise(&mut places, id, way.fit().min(most)));
        };
        add_named(name, Fit::Likely);
        for (&id, &fit) in &people.fits {
            let names = known.all.get(&PersonId(id)).into_iter().flat_map(|it| it.addresses.iter().chain(&it.names));
            names.for_each(|name| add_named(name, fit.min(Fit::Likely)));
        }
        for (&id, &fit) in &people.fits {
            for (group, takes_part) in self.directory.groups_of(PersonId(id))? {
                let is_closed = conversations.all[&group].visibility != Visibility::Open;
                raise(&mut places, group.0, fit.min(if takes_part && is_closed { Fit::Likely } else { Fit::Unlikely }));
            }
        }
        places.retain(|&id, _| self.access.knows(ConversationId(id)));
        Ok(places)
    }

    fn conversations(&self, name: &str) -> Result<Bearers> {
        Ok(self.within_scope(match name.parse::<ConversationId>() {
            Ok(id) if self.directory.reader.rows().conversation(id)?.is_some() => {
                Bearers { fits: [(id.0, Fit::Always)].into(), ..Bearers::default() }
            }
            _ => self.folders_named(|known| &known.names, name)?,
        }))
    }

    fn folders(&self, mailbox: &str) -> Result<Bearers> {
        let folders = self.folders_named(|known| &known.mailboxes, mailbox)?;
        Ok(self.within_scope(Bearers { names: BTreeSet::from([mailbox_name(mailbox)]), ..folders }))
    }

    fn source(&self, name: &str) -> Result<Arc<Supply>> {
        let (known, folded) = (&self.directory.supplies.by_name, fold(name));
        if let Some(supply) = known.borrow().get(&folded) {
            return Ok(self.without_unseen_repeats(supply.clone()));
        }
        let supply = self.directory.supply(Channel::named(&folded), self.directory.imports_named(name)?)?;
        known.borrow_mut().insert(folded, supply.clone());
        Ok(self.without_unseen_repeats(supply))
    }

    fn import(&self, id: SourceId) -> Result<Arc<Supply>> {
        Ok(self.without_unseen_repeats(self.directory.supply(None, vec![id.0])?))
    }

    fn labelled(&self, label: &str) -> Result<Arc<Fits>> {
        let (reader, mut fits) = (self.directory.reader, Fits::new());
        let mut placed_at = Micros::MAX;
        if let Since::Placed(position, at) = self.since {
            fits.extend(reader.labelled_since(label, position)?.into_iter().map(|id| (id.0, Fit::Once)));
            placed_at = at;
        }
        for (id, given_at) in reader.labelled(label)? {
            fits.insert(id.0, if given_at < placed_at { Fit::Always } else { Fit::Now });
        }
        Ok(Arc::new(fits))
    }

    fn tagged(&self, tag: &str) -> Result<Arc<Fits>> {
        let (reader, (matter, tag)) = (self.directory.reader, tag.rsplit_once('/').unwrap_or_default());
        let tagged = reader.tagged(reader.known_matter(matter, &Access::EVERYTHING)?.id, tag)?;
        Ok(Arc::new(tagged.into_keys().map(|id| (id.0, Fit::Always)).collect()))
    }

    fn matter(&self, name: &str) -> Result<Node> {
        let scope = self.access.scope.as_deref();
        match scope.and_then(|scope| scope.matters.iter().find(|matter| matter.name == name)) {
            // The gate lets nothing else through.
            Some(_) if scope.is_some_and(|scope| scope.sole_matter().is_some()) => Ok(Node::All(Vec::new())),
            Some(matter) => Ok(Node::Test(Test::Ids(matter.members.ids.iter().map(MessageId).collect()))),
            None => {
                let matter = self.directory.reader.known_matter(name, &Access::EVERYTHING)?;
                Node::bind(&matter.members(), &Names { access: &Access::EVERYTHING, ..*self })
            }
        }
    }

    fn fingerprint(&self, term: &str) -> [u8; 16] {
        self.directory.reader.events().fingerprinter.of(*b"t\0", term.as_bytes())
    }
}

/// By which an arriving folder's mailbox is told from a conversation's own name.
pub(crate) fn mailbox_name(name: &str) -> String {
    format!("\u{1}{}", fold(name))
}
