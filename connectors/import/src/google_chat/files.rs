//! Which file in a Takeout folder is this attachment?
//!
//! Messages give every `image.png` the same `export_name`. On disk the names are cut short, and numbered in order.

use std::collections::HashMap;

use annals_proto::Record;

use crate::{File, Job, Stopped};

const NAME_CHARS_MAX: usize = 51;

#[derive(Default)]
pub struct Files {
    /// How many attachments have had each name on disk.
    uses: HashMap<String, u32>,
    /// For the latest message: the version, the attachment, and the names that its file may have.
    wanted: Vec<(usize, usize, Vec<String>)>,
    pub missing: u64,
}

impl Files {
    /// Takes the next file of that name. This must happen for rejected messages too, or all later ones would shift.
    pub fn next_names(&mut self, export_name: &str) -> Vec<String> {
        let safe = export_name.replace(['?', ':', '*', '"', '<', '>', '|', '/', '\\'], "_");
        let (stem, extension) = safe.split_at(safe.rfind('.').unwrap_or(safe.len()));
        let short: String = stem.chars().take(NAME_CHARS_MAX.saturating_sub(extension.chars().count())).collect();
        let uses = self.uses.entry(format!("{short}{extension}")).or_default();
        let number = if *uses == 0 { String::new() } else { format!("({uses})") };
        *uses += 1;
        let mut names = vec![format!("{short}{number}{extension}")];
        // Not every Takeout cuts or replaces.
        if number.is_empty() {
            names.insert(0, export_name.to_owned());
        } else {
            names.push(format!("{stem}{number}{extension}"));
        }
        names
    }

    pub fn want(&mut self, version: usize, attachment: usize, names: Vec<String>) {
        self.wanted.push((version, attachment, names));
    }

    /// Gives the record the files that were wanted for it.
    pub fn attach(&mut self, record: &mut Record, messages: &File, job: &mut Job<'_>) -> Result<(), Stopped> {
        for (version, attachment, names) in std::mem::take(&mut self.wanted) {
            match names.iter().find_map(|name| job.tree.beside(messages, name)) {
                Some(file) => job.attach_file(&mut record.versions[version].attachments[attachment], &file)?,
                None => self.missing += 1,
            }
        }
        Ok(())
    }
}
