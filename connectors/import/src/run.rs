//! In what order does an import happen? Everything is surveyed, and only then is anything read.

use std::{path::PathBuf, sync::Arc};

use crate::{Bytes, Export, File, ImportError, Job, Options, Report, Sink, Tree, job::Tally, survey::Survey};

/// Hands every record under `paths` to `sink`. A path that holds no export fails the import before it starts.
pub fn import(paths: &[PathBuf], options: &Options, sink: &mut dyn Sink) -> Result<Report, ImportError> {
    let surveys = paths.iter().map(|path| {
        let label = path.display().to_string();
        let tree = Tree::open(path).map_err(|error| unreadable(&label, &error))?;
        Survey::of(&label, tree, options)
    });
    read(&surveys.collect::<Result<Vec<_>, _>>()?, options, sink)
}

/// The same for one file that is read through `bytes`, such as an upload.
pub fn import_one(
    name: &str,
    bytes: Arc<dyn Bytes>,
    options: &Options,
    sink: &mut dyn Sink,
) -> Result<Report, ImportError> {
    let tree = Tree::of_one(name, bytes).map_err(|error| unreadable(name, &error))?;
    read(&[Survey::of(name, tree, options)?], options, sink)
}

/// The same for files in memory, given by path and content, as if they lay in one folder.
pub fn import_bytes(
    files: impl IntoIterator<Item = (String, Vec<u8>)>,
    options: &Options,
    sink: &mut dyn Sink,
) -> Result<Report, ImportError> {
    const LABEL: &str = "the input";
    let tree = Tree::in_memory(files).map_err(|error| unreadable(LABEL, &error))?;
    read(&[Survey::of(LABEL, tree, options)?], options, sink)
}

fn unreadable(label: &str, error: &std::io::Error) -> ImportError {
    ImportError::Unreadable { file: label.into(), cause: error.to_string() }
}

fn read(surveys: &[Survey], options: &Options, sink: &mut dyn Sink) -> Result<Report, ImportError> {
    let mut report = Report::default();
    let mut tally = Tally::default();
    let all_files = surveys.iter().flat_map(|survey| &survey.work).flat_map(|(_, files)| files);
    tally.bytes_total = all_files.map(File::size).fold(0, u64::saturating_add);
    for survey in surveys {
        survey.faults.iter().for_each(|fault| sink.reject(fault.clone()));
        for (importer, files) in &survey.work {
            let before = tally.records;
            importer.read(files, &mut Job::new(&survey.tree, options, sink, &mut tally))?;
            let records = tally.records - before;
            report.exports.push(Export { format: importer.format(), file: shared_path(files), records });
        }
        let mut job = Job::new(&survey.tree, options, sink, &mut tally);
        for (file, advice) in survey.unknown.iter().filter(|(file, _)| !file.is_used()) {
            report.passed_over.push(file.path().into());
            if let Some(advice) = advice {
                job.notice(format!("a file was passed over: {advice}"));
            }
        }
        report.passed_over.extend_from_slice(survey.tree.links());
        sink.end_export()?;
    }
    sink.progress(tally.bytes_total, tally.bytes_total);
    Ok(report)
}

/// The longest path that leads to all of `files`, which are sorted.
fn shared_path(files: &[File]) -> String {
    let (Some(first), Some(last)) = (files.first(), files.last()) else { return String::new() };
    let pairs = first.path().split('/').zip(last.path().split('/'));
    pairs.take_while(|(a, b)| a == b).map(|(part, _)| part).collect::<Vec<_>>().join("/")
}
