//! What goes by this name, and in which way?

use annals_select::{
    Fit,
    names::{domains_of, fold, fold_loosely, is_address, is_domain},
    words::Words,
};
use foldhash::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    /// What its source calls it, which never changes.
    Key,
    Address,
    /// The only one that it has had.
    Name,
    /// The one that it has now, after another.
    NewName,
    FormerName,
    /// The name is the domain of its key.
    KeyDomain,
    AddressDomain,
    /// The name is a domain above that of an address.
    ParentDomain,
    /// It is a folder of the mailbox with this name.
    Mailbox,
    /// One of its names, but for accents or punctuation.
    Likeness,
    /// A first or last name.
    Part,
}

#[derive(Default)]
pub struct NameIndex {
    folded: HashMap<String, Vec<(u64, Way)>>,
    /// Likenesses and parts.
    loose: HashMap<String, Vec<(u64, Way)>>,
}

impl Way {
    /// How far a name that was never tied to an id can be trusted. Only what no source can change fits `Always`.
    pub(crate) fn fit(self) -> Fit {
        match self {
            Self::Key | Self::KeyDomain => Fit::Always,
            Self::Address | Self::Name | Self::AddressDomain => Fit::Now,
            Self::NewName | Self::ParentDomain => Fit::Likely,
            Self::FormerName | Self::Mailbox | Self::Likeness => Fit::Unlikely,
            Self::Part => Fit::Never,
        }
    }

    pub(super) fn is_domain(self) -> bool {
        matches!(self, Self::KeyDomain | Self::AddressDomain | Self::ParentDomain)
    }

    /// Whether the name is its own today.
    pub fn is_current(self) -> bool {
        self <= Self::NewName
    }
}

impl NameIndex {
    /// Each id may come several times, in different ways.
    pub fn bearers(&self, name: &str) -> impl Iterator<Item = (u64, Way)> + '_ {
        let (folded, loose) = (self.folded.get(&fold(name)), self.loose.get(&fold_loosely(name)));
        // Senders often call themselves by a domain. With its `@` it means the domain, and without it that name.
        let means_domain = is_domain(name) && folded.is_some_and(|all| all.iter().any(|(_, way)| way.is_domain()));
        let all = folded.into_iter().chain(loose).flatten();
        all.map(move |&(id, way)| (id, if way.is_domain() == means_domain { way } else { way.max(Way::Likeness) }))
    }

    /// Folded, for suggesting one.
    pub fn known(&self) -> impl Iterator<Item = &str> {
        self.folded.keys().map(String::as_str)
    }

    pub(super) fn add(&mut self, id: u64, way: Way, folded: String) {
        self.folded.entry(folded).or_default().push((id, way));
    }

    /// A key or an address, with its domains.
    pub(super) fn add_lasting(&mut self, id: u64, way: Way, lasting: &str) {
        let folded = fold(lasting);
        let own = if way == Way::Key { Way::KeyDomain } else { Way::AddressDomain };
        for (depth, domain) in domains_of(&folded).enumerate() {
            self.add(id, if depth == 0 { own } else { Way::ParentDomain }, domain.into());
        }
        self.add(id, way, folded);
    }

    /// A key or an address that stood in until the name was known is no earlier name.
    pub(super) fn add_names(&mut self, id: u64, current: &str, all: &[String], lasting: &[&String]) {
        let current = fold(current);
        let was_renamed = all.iter().any(|name| fold(name) != current && !lasting.contains(&name));
        for name in all {
            let folded = fold(name);
            let way = match (folded == current, was_renamed) {
                (true, false) => Way::Name,
                (true, true) => Way::NewName,
                (false, _) => Way::FormerName,
            };
            self.add(id, way, folded);
            self.add_loosely(id, name);
        }
    }

    pub(super) fn add_loosely(&mut self, id: u64, name: &str) {
        self.loose.entry(fold_loosely(name)).or_default().push((id, Way::Likeness));
    }

    pub(super) fn add_parts(&mut self, id: u64, name: &str) {
        let is_name = |word: &String| word.chars().count() > 1 && word.starts_with(char::is_alphabetic);
        for word in Words::of(name).filter(|word| is_name(word) && !is_address(name)) {
            self.loose.entry(word).or_default().push((id, Way::Part));
        }
    }
}
