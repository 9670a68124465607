//! Cuts the power at every disk operation of an import and a purge, then runs the checks that users run.

use annals_archive::{
    Access, Archive, Result,
    testing::{Fixture, act, all, edited, import, live_texts, record},
};
use annals_disk::Failure;
use annals_proto::{Attachment, Cause, Record, attachment::Body};

use crate::assert_sound;

fn records(archive: &Archive) -> Result<Vec<Record>> {
    let mut secret = record("secret", "ops", "ada", 0, "secret");
    let (blob, size) = archive.staging().stage(&mut &b"a file"[..], 0)?.unwrap();
    secret.versions[0].attachments.push(Attachment { size, body: Some(Body::Blob(blob)), ..Attachment::default() });
    let others = (1..=20).map(|minute| record(&minute.to_string(), "ops", "bo", minute, "kept"));
    Ok([edited(&secret, 30, "secret too"), secret].into_iter().chain(others).collect())
}

#[derive(Debug, Default)]
struct Acknowledged {
    import: bool,
    purge: bool,
}

fn scenario(fixture: &Fixture, acknowledged: &mut Acknowledged) -> Result<()> {
    let archive = Archive::open(fixture.options.clone())?;
    import(&archive, records(&archive)?)?;
    acknowledged.import = true;
    let secrets = all(&archive, &Access::LIVE).into_iter().filter(|message| message.origin_id == "secret");
    archive.purge(&act(), &Vec::from_iter(secrets.map(|message| message.id)), Cause::Manual)?;
    acknowledged.purge = true;
    archive.save()
}

#[test]
fn a_power_cut_at_any_step_leaves_an_archive_that_verifies_and_can_be_completed() {
    let whole = Fixture::new(vec![]);
    scenario(&whole, &mut Acknowledged::default()).unwrap();
    for step in 0..=whole.disk.operations() {
        let (mut fixture, mut acknowledged) = (Fixture::new(vec![]), Acknowledged::default());
        fixture.disk.set_failure(Some(Failure::From(step)));
        let _ = scenario(&fixture, &mut acknowledged);
        fixture.cut_power(step);

        let archive = fixture.open();
        assert_sound(&archive);
        let texts = live_texts(&archive);
        assert!(!acknowledged.import || texts.iter().filter(|text| *text == "kept").count() == 20, "step {step}");
        assert!(!acknowledged.purge || texts.len() == 20, "step {step}");
        drop(archive);

        scenario(&fixture, &mut acknowledged).unwrap();
        let archive = fixture.open();
        assert_eq!(live_texts(&archive), ["kept"; 20], "step {step}");
        assert!(archive.verify(&Default::default(), &|_, _| {}).unwrap().ok, "step {step}");
        assert!(
            !fixture.disk.files().keys().any(|path| path.starts_with("/archive/payloads/attachments")),
            "step {step}"
        );
    }
}
