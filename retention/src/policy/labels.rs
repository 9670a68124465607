//! Which messages bear which labels? A label is put on the messages chosen at the time, and covers no later arrival.

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{Access, Act, Archive, Error, Outcome, Reader, Refusal, Result, Writer};
use annals_proto::{Labelling, MessageId, Micros, Policy};
use annals_select::names::fold;

use super::InForce;

const NAME_BYTES_MAX: usize = 200;

/// For each label that a policy names, when each message was given it.
pub(super) struct Labels(BTreeMap<String, BTreeMap<MessageId, Micros>>);

impl Labels {
    pub fn read(reader: &Reader, policy: &Policy) -> Result<Self> {
        let named = BTreeSet::from_iter(policy.rules.iter().flat_map(|rule| &rule.labels));
        let labels = named.into_iter().map(|label| Ok((label.clone(), reader.labelled(label)?)));
        labels.collect::<Result<_>>().map(Self)
    }

    pub fn given_at(&self, label: &str, id: MessageId) -> Option<Micros> {
        self.0.get(label)?.get(&id).copied()
    }
}

/// A label's or a trigger's name, as it is stored and compared.
pub(super) fn checked_name(name: &str) -> Result<String> {
    let name = fold(name);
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
    let bearers = reader.labelled(&label)?;
    let (mut outcome, mut targets) = (Outcome::default(), Vec::new());
    for &id in BTreeSet::from_iter(ids) {
        let ground = match reader.row(id)? {
            None => Some("there is no such message".into()),
            Some(row) if row.purged => Some("it was purged".into()),
            Some(_) if bearers.contains_key(&id) != remove => {
                outcome.unchanged += 1;
                continue;
            }
            Some(_) if remove && !locked.is_empty() => {
                let keeps =
                    reader.message(id, &Access::EVERYTHING)?.map(|message| rules.keeps_on(&message.subject(), now));
                let mut keeps = keeps.into_iter().flatten();
                keeps.find(|keep| locked.iter().any(|rule| rule.name == keep.rule)).map(|keep| keep.ground)
            }
            Some(_) => None,
        };
        match ground {
            Some(ground) => outcome.refusals.push(Refusal { id, ground }),
            None => targets.push(id),
        }
    }
    outcome.entries = writer.label(act, &Labelling { label, removed: remove }, &targets)?;
    outcome.changed = targets.len() as u64;
    Ok(outcome)
}
