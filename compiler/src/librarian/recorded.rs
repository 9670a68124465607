//! How are replies that were recorded elsewhere taken in?
//!
//! Ids differ from one archive to the next, so a recorded reply has none. It belongs to the unread thread that holds
//! all its evidence, and then passes the checks as any other.

use annals_archive::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Librarian, Refusal, Reply, check,
    known::Known,
    material::{Assignment, Shown},
    queue::{Queue, Room},
};
use crate::{grounding::check::locate, names::Names};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Loaded {
    pub readings: u64,
    pub findings: u64,
    /// Replies for which no unread thread has the words, as when they were loaded before.
    pub unmatched: u64,
    /// Each with its line.
    pub refused: Vec<String>,
}

struct Recorded {
    line: usize,
    model: String,
    reply: Value,
}

/// Gives each quotation under `list` the id of the first message that holds it. False if one is in none.
fn place_quotations(reply: &mut Value, list: &str, shown: &[&Shown]) -> bool {
    let mut is_placed = true;
    for part in ["summary", "findings"] {
        let statements = reply.get_mut(part).and_then(Value::as_array_mut).into_iter().flatten();
        let quoted =
            statements.filter_map(|it| it.get_mut(list)?.as_array_mut()).flatten().filter_map(Value::as_object_mut);
        for item in quoted {
            let quotation = item.get("quotation").and_then(Value::as_str).unwrap_or_default();
            let holder = shown.iter().find(|it| locate(&it.text, quotation).is_some());
            is_placed &= holder.is_some();
            item.insert("id".into(), holder.map_or("m0".into(), |it| it.id.to_string()).into());
        }
    }
    is_placed
}

impl Recorded {
    fn parse(line: usize, text: &str) -> Result<Self> {
        let wrong = |problem: &str| {
            Error::invalid(
                format!("line {line}: {problem}"),
                "each line is a reply with its `model`; nothing was stored",
            )
        };
        let mut reply: Value = serde_json::from_str(text).map_err(|_| wrong("it is not JSON"))?;
        let Some(Value::String(model)) = reply.as_object_mut().and_then(|fields| fields.remove("model")) else {
            return Err(wrong("it does not name the model that wrote it"));
        };
        let recorded = Self { line, model, reply };
        match recorded.placed_in(&[], &[]) {
            (None, _) => Err(wrong("it does not have the form of a reply")),
            (_, true) => Err(wrong("it quotes nothing, so its thread cannot be told")),
            _ => Ok(recorded),
        }
    }

    /// With ids, and whether all its evidence was found.
    fn placed_in(&self, citable: &[&Shown], known: &[Shown]) -> (Option<Reply>, bool) {
        let mut reply = self.reply.clone();
        let fits = place_quotations(&mut reply, "evidence", citable);
        place_quotations(&mut reply, "conflicts", &Vec::from_iter(known.iter().chain(citable.iter().copied())));
        (serde_json::from_value(reply).ok(), fits)
    }

    fn reply_to(&self, assignment: &Assignment) -> Option<Reply> {
        let (reply, fits) = self.placed_in(&Vec::from_iter(assignment.citable()), &assignment.material.known);
        reply.filter(|_| fits)
    }
}

impl Librarian<'_> {
    /// `lines` are JSON Lines.
    pub fn load(&self, lines: &str) -> Result<Loaded> {
        let filled = lines.lines().zip(1..).filter(|(text, _)| !text.trim().is_empty());
        let mut left = filled.map(|(text, line)| Recorded::parse(line, text)).collect::<Result<Vec<_>>>()?;
        let (first, mut loaded) = (self.snapshot()?, Loaded::default());
        let (names, nothing) = (Names::new(&first.reader, &first.scope)?, Known::default());
        let mut queue = Queue::new(&names, &first.ledger, Room::FULL);
        while !left.is_empty()
            && let Some(batch) = queue.pop()?
        {
            let Some(bare) = Assignment::new(&names, batch.clone(), Room::FULL, &nothing)? else { continue };
            let Some(place) = left.iter().position(|recorded| recorded.reply_to(&bare).is_some()) else { continue };
            // What is known now includes the readings that were loaded before this one.
            let (recorded, now) = (left.remove(place), self.snapshot()?);
            let known = Known::load(&now.tables, &now.ledger)?;
            let assignment = Assignment::new(&Names::new(&now.reader, &now.scope)?, batch, Room::FULL, &known)?;
            match self.store_recorded(&recorded, assignment)? {
                Ok(findings) => (loaded.readings, loaded.findings) = (loaded.readings + 1, loaded.findings + findings),
                Err(refusal) => loaded.refused.push(format!("line {}: {refusal}", recorded.line)),
            }
        }
        Ok(Loaded { unmatched: left.len() as u64, ..loaded })
    }

    /// Gives how many findings it has.
    fn store_recorded(
        &self,
        recorded: &Recorded,
        assignment: Option<Assignment>,
    ) -> Result<std::result::Result<u64, Refusal>> {
        let Some((reply, assignment)) = assignment.and_then(|it| Some((recorded.reply_to(&it)?, it))) else {
            return Ok(Err(Refusal::Changed));
        };
        let checked = check::check(reply, &assignment);
        if !checked.faults.is_empty() {
            return Ok(Err(Refusal::Faults(checked.faults)));
        }
        Ok(self.store(&assignment, &recorded.model, checked)?.map(|stored| stored.findings).ok_or(Refusal::Changed))
    }
}
