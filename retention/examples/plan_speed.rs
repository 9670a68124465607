//! How long does a plan take? `cargo run --release -p annals-retention --example plan_speed [MESSAGES]`
//!
//! Makes an archive of invented messages over ten years, in a temporary folder, and plans a policy of twelve rules on it.

use std::{error::Error, sync::Arc, time::Instant};

use annals_archive::{
    Archive, Layout, Options,
    testing::{MINUTE, START, act, items, record},
};
use annals_proto::Selector;
use annals_retention::{
    PolicyGuard,
    plan::{self, Question},
    policy,
};
use annals_search::TextIndexKind;

const TEN_YEARS_IN_MINUTES: i64 = 10 * 365 * 24 * 60;

fn policy_text() -> String {
    let rule = |name: &str, scope: String, years: u32| {
        format!("[[rule]]\nname = '{name}'\n{scope}\nkeep_for = '{years} years'\ndelete_after = '{years} years'\n")
    };
    let desks = (1..=8)
        .map(|desk| rule(&format!("desk-{desk}"), format!("conversations = ['room-{desk}', 'room-1{desk}']"), desk));
    let others = [
        rule("everything", String::new(), 3),
        rule("brokers", "people = ['person-1', 'person-2']".into(), 6),
        rule("imported", "sources = ['email']".into(), 5),
        rule("project", "matching = 'w7'".into(), 7),
    ];
    ["grace = '30 days'\n".to_owned()].into_iter().chain(desks).chain(others).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let count: i64 = std::env::args().nth(1).map_or(Ok(1_000_000), |count| count.parse())?;
    let (folder, mut random) = (tempfile::tempdir()?, fastrand::Rng::with_seed(1));
    let options = Options {
        views: vec![Arc::new(TextIndexKind)],
        guard: Some(Arc::new(PolicyGuard::default())),
        ..Options::new(Layout::new(folder.path()))
    };
    let archive = Archive::open(options.clone())?;
    let source = archive.write(|writer| writer.start_import(&act(), "generated"))?;
    let first_minute = (archive.now() - START) / MINUTE - TEN_YEARS_IN_MINUTES;
    for first in (0..count).step_by(5000) {
        let records = (first..count.min(first + 5000)).map(|number| {
            // Each word is in about one message in a hundred.
            let text: String = (0..10).map(|_| format!("w{} ", random.u32(..1000))).collect();
            let (room, author) = (format!("room-{}", random.u32(..200)), format!("person-{}", random.u32(..2000)));
            record(&number.to_string(), &room, &author, first_minute + number * TEN_YEARS_IN_MINUTES / count, &text)
        });
        archive.ingest(source, items(records))?;
    }
    policy::set(&archive, &act(), &policy_text(), None)?;
    let authors = archive.reader()?.people()?.iter().take(20).map(|person| person.id.0).collect();
    archive.write(|writer| writer.add_hold(&act(), "custodians", Selector { authors, ..Selector::default() }))?;
    archive.save()?;
    drop(archive);

    let began = Instant::now();
    let (plan, _) = plan::plan(&Archive::open(options)?, Question::default())?;
    println!("opened and planned {} messages in {:.2?}: {:?}", plan.messages, began.elapsed(), plan.counts);
    Ok(())
}
