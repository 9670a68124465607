//! Does a key stay in the archive when a format claims more than it wrote?

use std::fs;

use annals_archive::testing::{id_of, import, record};
use annals_proto::{Attachment, MessageId, Original, Record, attachment::Body};
use annals_retention::export::{
    Folder, Place,
    proofs::{Claim, OMITTED, PROVED, Part, Proofs, Reason},
};
use serde_json::Value;

use crate::scripts::guarded;

const ORIGINAL: (&str, Part) = ("the whole text", Part::Original);
const FILE: (&str, Part) = ("its file", Part::Attachment(0));

fn with_file() -> Record {
    let mut record = record("a", "ops", "Ada", 0, ORIGINAL.0);
    record.versions[0].original = Some(Original { bytes: ORIGINAL.0.into(), ..Original::default() });
    record.versions[0].attachments = vec![Attachment { body: Some(Body::Inline(FILE.0.into())), ..Default::default() }];
    record
}

/// Writes each text as a file that claims to be that part. Gives the reason, or `None` if the key was given.
fn refusal(files: &[(&str, Part)], then: impl FnOnce(&mut Proofs<'_>, MessageId)) -> Option<Reason> {
    let (archive, _fixture) = guarded();
    import(&archive, [with_file()]).unwrap();
    let (id, reader, out) = (id_of(&archive, "a"), archive.reader().unwrap(), tempfile::tempdir().unwrap());
    let folder = Folder::new(Place::Path(out.path().into()));
    let mut proofs = Proofs::begin(&archive, &reader, &folder);
    let claims = files.iter().enumerate().map(|(number, &(content, holds))| {
        let path = format!("natives/{number}");
        folder.put(&path, content.as_bytes()).unwrap();
        Claim { path, holds }
    });
    proofs.add(id, claims.collect()).unwrap();
    then(&mut proofs, id);
    proofs.finish().unwrap();

    let [proved, omitted] = [PROVED, OMITTED].map(|name| fs::read_to_string(out.path().join(name)).unwrap());
    assert_ne!(proved.is_empty(), omitted.is_empty());
    let omission: Value = serde_json::from_str(omitted.lines().next()?).unwrap();
    serde_json::from_value(omission["reason"].clone()).unwrap()
}

#[test]
fn a_key_is_given_only_if_every_part_was_written_as_it_is_stored() {
    let of = |files: &[(&str, Part)]| refusal(files, |_, _| {});
    assert_eq!(of(&[ORIGINAL, FILE]), None);
    assert_eq!(of(&[ORIGINAL]), Some(Reason::AttachmentLeftOut));
    assert_eq!(of(&[FILE]), Some(Reason::OriginalLeftOut));
    assert_eq!(of(&[("the [masked] text", Part::Original), FILE]), Some(Reason::Differs));
    assert_eq!(of(&[ORIGINAL, ("a placeholder", Part::Attachment(0))]), Some(Reason::Differs));
    assert_eq!(of(&[ORIGINAL, FILE, ("", Part::Attachment(1))]), Some(Reason::Differs));
    assert_eq!(of(&[("", Part::Event)]), Some(Reason::Differs));
}

#[test]
fn an_omission_takes_back_a_key_that_was_about_to_be_given() {
    let withheld = refusal(&[ORIGINAL, FILE], |proofs, id| proofs.omit(id, Vec::new(), Reason::Withheld));
    assert_eq!(withheld, Some(Reason::Withheld));
}
