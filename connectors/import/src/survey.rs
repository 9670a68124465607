//! Which importer reads which file? This is settled for all input before any of it is imported.

use std::{collections::HashMap, io::Read};

use annals_extract::text::Text;

use crate::{
    File, Format, ImportError, Importer, Options, Probe, Rejection, Tree, importer::IMPORTERS, tree::map_files,
};

pub(crate) struct Survey {
    pub tree: Tree,
    pub work: Vec<(&'static dyn Importer, Vec<File>)>,
    /// Files and containers that cannot be read, and so might hold messages.
    pub faults: Vec<Rejection>,
    /// Files of no known format, with any directions for them.
    pub unknown: Vec<(File, Option<String>)>,
}

enum Finding {
    /// The importer's index in the registry.
    Export(usize),
    Unknown(Option<String>),
    Unreadable(String),
}

impl Survey {
    pub fn of(label: &str, tree: Tree, options: &Options) -> Result<Self, ImportError> {
        // So far only containers are marked.
        let plain = Vec::from_iter(tree.files().iter().filter(|file| !file.is_used()).cloned());
        let format = options.format;
        let findings = map_files(&plain, |_, file| (file.clone(), examine(file, &tree, format)));
        let mut owners = HashMap::new();
        for (file, finding) in &findings {
            if let Finding::Export(index) = *finding {
                owners.extend(IMPORTERS[index].side_files(file, &tree).into_iter().map(|path| (path, index)));
            }
        }

        let fault = |file: &File, reason| Rejection { file: file.path().into(), place: "whole file".into(), reason };
        let loose = tree.faults().iter().filter(|(file, _)| owners_of(file, &owners).next().is_none());
        let mut faults: Vec<_> = loose.map(|(file, cause)| fault(file, cause.clone())).collect();
        let mut work: Vec<_> = IMPORTERS.iter().map(|&importer| (importer, Vec::new())).collect();
        let mut unknown = Vec::new();
        for (file, finding) in findings {
            let owned_by: Vec<_> = owners_of(&file, &owners).collect();
            match finding {
                _ if file.containers().any(|container| is_attachment(container, &owners)) => {}
                Finding::Export(index) if owned_by.is_empty() || owned_by.contains(&index) => work[index].1.push(file),
                _ if !owned_by.is_empty() => {}
                Finding::Unreadable(cause) => faults.push(fault(&file, cause)),
                Finding::Unknown(advice) => unknown.push((file, advice)),
                Finding::Export(_) => {}
            }
        }
        work.retain(|(_, files)| !files.is_empty());

        let survey = Self { tree, work, faults, unknown };
        if survey.work.is_empty() {
            return Err(survey.refusal(label, options));
        }
        for (importer, files) in &survey.work {
            files.iter().try_for_each(|file| importer.check(file, &survey.tree, options))?;
        }
        Ok(survey)
    }

    fn refusal(&self, label: &str, options: &Options) -> ImportError {
        if let Some(fault) = self.faults.first() {
            return ImportError::Unreadable { file: fault.file.clone(), cause: fault.reason.clone() };
        }
        if let Some((file, Some(help))) = self.unknown.iter().find(|(_, advice)| advice.is_some()) {
            let finding = "cannot be imported as it is".into();
            return ImportError::Unrecognised { file: file.path().into(), finding, help: help.clone() };
        }
        let finding = match &self.unknown[..] {
            unknown if unknown.iter().all(|(file, _)| file.size() == 0) && self.tree.links().is_empty() => "is empty",
            [] => "holds only symbolic links, which are not followed",
            [(file, _)] if self.tree.is_only(file) => "is not an export that Annals knows",
            _ => "holds no export that Annals knows",
        };
        let expected = match options.format {
            Some(format) => format.expected().to_owned(),
            None => format!(
                "one of these, as a file, folder, zip, tar or gzip: {}",
                Format::ALL.map(Format::expected).join("; ")
            ),
        };
        ImportError::Unrecognised { file: label.into(), finding: finding.into(), help: format!("expected {expected}") }
    }
}

/// The importers that claim the file itself, or a folder or container around it.
fn owners_of<'a>(file: &'a File, owners: &'a HashMap<String, usize>) -> impl Iterator<Item = usize> + 'a {
    let path = file.path();
    let around = path.match_indices('/').flat_map(|(slash, _)| [&path[..slash], &path[..=slash]]);
    around.chain([path]).filter_map(|claimed| owners.get(claimed).copied())
}

/// Whether a container is some message's attachment, and stays one whatever it holds. An export's own files may be
/// gzipped where they lie, so a gzip is one only if it is claimed by name.
fn is_attachment(container: &File, owners: &HashMap<String, usize>) -> bool {
    let is_gzip = container.has_extension("gz") && !container.name().ends_with(".tar.gz");
    owners.contains_key(container.path()) || (!is_gzip && owners_of(container, owners).next().is_some())
}

fn examine(file: &File, tree: &Tree, format: Option<Format>) -> Finding {
    let bytes = match file.head(Probe::BYTES) {
        Ok(bytes) => bytes,
        Err(error) => return Finding::Unreadable(error.to_string()),
    };
    if is_unmarked_utf16(&bytes) {
        return Finding::Unreadable("it seems to be UTF-16 without a byte-order mark; save it as UTF-8".into());
    }
    let mut text = Vec::new();
    if let Err(error) = Text::sample(&bytes).read_to_end(&mut text) {
        return Finding::Unreadable(error.to_string());
    }
    // The strict check is much the faster.
    let text = String::from_utf8(text).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    let probe = Probe { file, tree, bytes: &bytes, text: &text, told: format.is_some() };
    let wanted = || {
        let all = IMPORTERS.iter().enumerate();
        all.filter(|(_, importer)| format.is_none_or(|format| format == importer.format()))
    };
    if let Some((index, _)) = wanted().find(|(_, importer)| importer.recognises(&probe)) {
        return Finding::Export(index);
    }
    let advice = wanted().find_map(|(_, importer)| importer.advice(&probe)).or_else(|| packing_advice(&bytes));
    match wanted().next() {
        Some((index, _)) if probe.told && advice.is_none() && tree.is_only(file) => Finding::Export(index),
        _ => Finding::Unknown(advice),
    }
}

/// No detector knows it, so it is only named.
fn is_unmarked_utf16(head: &[u8]) -> bool {
    let begins = |high: usize| {
        head.first_chunk::<16>().is_some_and(|it| it.chunks(2).all(|unit| unit[high] == 0 && unit[1 - high] >= 9))
    };
    begins(0) || begins(1)
}

fn packing_advice(head: &[u8]) -> Option<String> {
    const PACKINGS: [(&[u8], &str); 5] = [
        (b"7z\xbc\xaf\x27\x1c", "7-Zip"),
        (b"Rar!\x1a\x07", "RAR"),
        (b"\xfd7zXZ\0", "xz"),
        (b"BZh91AY", "bzip2"),
        (b"\x28\xb5\x2f\xfd", "zstd"),
    ];
    let (_, name) = PACKINGS.iter().find(|(magic, _)| head.starts_with(magic))?;
    Some(format!("it is packed with {name}; unpack it first, since only zip, tar and gzip are read directly"))
}
