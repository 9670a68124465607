//! Which messages bear which labels? A label is put on the messages chosen at the time, and covers no later arrival.

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{Access, Act, Archive, Error, Outcome, Reader, Refusal, Result, Writer};
use annals_proto::{Action, Audit, Labelling, MessageId, Micros, retention_detail::About};
use foldhash::HashMap;

use super::{InForce, plain, telling, told};
use crate::TARGETS_PER_ENTRY_MAX;

const NAME_BYTES_MAX: usize = 200;

/// For each label, when each message was given it.
pub struct Labels(BTreeMap<String, HashMap<u64, Micros>>);

impl Labels {
    pub fn read(reader: &Reader) -> Result<Self> {
        let mut labels = BTreeMap::<_, HashMap<_, _>>::new();
        for position in reader.audit_positions_of(Action::Label)? {
            let Some(entry) = reader.audit_entry(position)? else { continue };
            let Some(About::Labelling(labelling)) = told(&entry) else { continue };
            let bearers = labels.entry(labelling.label.clone()).or_default();
            for &id in &entry.audit.targets {
                let _ = if labelling.removed { bearers.remove(&id) } else { bearers.insert(id, entry.at) };
            }
        }
        labels.retain(|_, bearers| !bearers.is_empty());
        Ok(Self(labels))
    }

    pub(crate) fn given_at(&self, label: &str, id: MessageId) -> Option<Micros> {
        self.0.get(label)?.get(&id.0).copied()
    }

    pub fn on(&self, id: MessageId) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(_, bearers)| bearers.contains_key(&id.0)).map(|(label, _)| label.as_str())
    }

    /// Each label, with the number of messages that were given it. Some of those may have been purged since.
    pub fn counts(&self) -> impl Iterator<Item = (&str, usize)> {
        self.0.iter().map(|(label, bearers)| (label.as_str(), bearers.len()))
    }
}

/// A label's or a trigger's name, as it is stored and compared.
pub(super) fn checked_name(name: &str) -> Result<String> {
    let name = plain(name);
    if name.is_empty() || name.len() > NAME_BYTES_MAX || name.contains(char::is_control) {
        return Err(Error::invalid("the name is empty, too long or not one line", "give a name of up to 200 bytes"));
    }
    Ok(name)
}

/// Puts a label on messages or, with `remove`, takes it off those that no locked rule keeps by it.
pub fn change(archive: &Archive, act: &Act, label: &str, ids: &[MessageId], remove: bool) -> Result<Outcome> {
    let _no_run = crate::plan::between_runs();
    archive.write(|writer| log(writer, act, label, ids, remove))
}

fn log(writer: &mut Writer, act: &Act, label: &str, ids: &[MessageId], remove: bool) -> Result<Outcome> {
    let (label, reader, now) = (checked_name(label)?, writer.reader()?, writer.now());
    let rules = InForce::at(&reader)?;
    let locked: Vec<_> =
        rules.policy().rules.iter().filter(|rule| rule.locked && rule.labels.contains(&label)).collect();
    let (mut outcome, mut targets) = (Outcome::default(), Vec::new());
    for &id in BTreeSet::from_iter(ids) {
        let ground = match reader.row(id)? {
            None => Some("there is no such message".into()),
            Some(row) if row.purged => Some("it was purged".into()),
            Some(_) if rules.labels().given_at(&label, id).is_some() != remove => {
                outcome.unchanged += 1;
                continue;
            }
            Some(_) if remove && !locked.is_empty() => {
                let keeps = reader.message(id, &Access::EVERYTHING)?.map(|message| rules.keeps_on(&message, now));
                let mut keeps = keeps.into_iter().flatten();
                keeps.find(|keep| locked.iter().any(|rule| rule.name == keep.rule)).map(|keep| keep.ground)
            }
            Some(_) => None,
        };
        match ground {
            Some(ground) => outcome.refusals.push(Refusal { id, ground }),
            None => targets.push(id.0),
        }
    }
    for targets in targets.chunks(TARGETS_PER_ENTRY_MAX) {
        let audit = Audit { action: Action::Label.into(), targets: targets.into(), ..Audit::default() };
        let labelling = Labelling { label: label.clone(), removed: remove };
        outcome.entries.push(writer.log(act, audit, telling(About::Labelling(labelling)))?);
        outcome.changed += targets.len() as u64;
    }
    Ok(outcome)
}
