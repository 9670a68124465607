//! Purges that race other work, damaged views, and a disk that really fills.

use std::{
    cell::RefCell,
    fs::{self, File},
    io::Write,
    path::Path,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use annals_archive::testing::await_purge;
use annals_ops::{
    Actor, Context,
    operations::{
        backups::{CreateBackup, Location},
        views::{Compile, Replay},
    },
};
use annals_search::TextSearch;
use serde_json::{Value, json};

use super::{recovered, try_backup, warnings};
use crate::{
    scanner::{is_under, scan},
    server::running::{Server, hold, token, until},
    support::{Annals, Ran, files_under, said},
};

fn chat(numbers: std::ops::Range<u32>) -> Vec<Value> {
    numbers.map(|it| said(&it.to_string(), "ops", "Ada", 1 + it % 28, &format!("the plan plantq{it}x"))).collect()
}

/// Each purge is asked for in the middle of a job, which then goes on with what it had read.
#[test]
fn a_purge_that_races_a_compile_a_replay_a_backup_and_an_open_search_leaves_no_trace() {
    let annals = Annals::with(&chat(0..60));
    annals.one(&["compile"]);
    let ids = ["7", "8", "9"].map(|number| annals.id(number));
    assert!(["wiki", "views/index"].iter().all(|view| is_under(&scan(&annals, "plantq7x"), view)));
    let session = hold(&annals);
    let (engine, actor) = (&**session.engine().unwrap(), &Actor::owner("tester"));
    let open_search = TextSearch::of(&engine.archive).unwrap();
    let begin_purge =
        |id: &str| annals.command(&["purge", id, "--reason", "test", "--yes"]).stdout(Stdio::null()).spawn().unwrap();
    let race = |id: &str, job: &dyn Fn(&Context<'_>)| {
        let purge = RefCell::new(None::<Child>);
        let progress = |_, _| {
            if purge.borrow().is_none() {
                purge.replace(Some(begin_purge(id)));
                await_purge(&engine.archive);
            }
        };
        job(&Context::new(engine, actor).with_progress(&progress));
        assert!(purge.into_inner().unwrap().wait().unwrap().success());
    };
    let backup = || {
        let (to, recovery_key) =
            (Location::new(&annals.path("backup"), Path::new("/")).unwrap(), annals.path("recovery.key").into());
        CreateBackup { to, recovery_key, may_make_key: true, reread: false }
    };
    race(&ids[0], &|context| assert!(context.perform(Replay { check: false }).unwrap().equal));
    assert_eq!(scan(&annals, "plantq7x"), [""; 0]);
    // It stands for a slow place: the purge ends while the backup is under way, which then begins again.
    let has_purged = AtomicBool::new(false);
    let progress = |_, _| assert!(has_purged.swap(true, SeqCst) || begin_purge(&ids[1]).wait().unwrap().success());
    Context::new(engine, actor).with_progress(&progress).perform(backup()).unwrap();
    assert!(!warnings(&annals).contains("predates a purge"));
    assert_eq!(recovered(&annals, &[]).0.one(&["status"])["messages"], annals.one(&["status"])["messages"]);

    let is_purged = &AtomicBool::new(false);
    let jobs: [&(dyn Fn(&Context<'_>) + Sync); 3] = [
        &|context| drop(context.perform(Compile {}).unwrap()),
        &|context| assert!(context.perform(Replay { check: false }).unwrap().equal),
        &|context| drop(context.perform(backup()).unwrap()),
    ];
    std::thread::scope(|scope| {
        for job in jobs {
            scope.spawn(move || {
                while !is_purged.load(SeqCst) {
                    job(&Context::new(engine, actor));
                }
            });
        }
        let purged = begin_purge(&ids[2]).wait();
        is_purged.store(true, SeqCst);
        assert!(purged.unwrap().success());
    });
    let still_open =
        open_search.reader.messages(&ids.clone().map(|id| id.parse().unwrap()), &annals_archive::Access::EVERYTHING);
    assert!(still_open.unwrap().is_empty());
    let said_clear = warnings(&annals) == "[]";
    assert_eq!(recovered(&annals, &[]).0.all(&["list"]).len(), if said_clear { 57 } else { 58 });
    assert_eq!(["plantq7x", "plantq8x", "plantq9x"].map(|word| scan(&annals, word)), [[""; 0]; 3]);
    drop((open_search, session));
    annals.assert_sound();
}

#[test]
fn a_view_that_is_damaged_or_missing_rebuilds_itself() {
    let annals = Annals::with(&chat(0..300));
    annals.alone().one(&["compile"]);
    let everything = || {
        (
            annals.all(&["list"]),
            annals.texts(&["search", "plantq7x"]),
            annals.wiki(),
            annals.one(&["wiki", "read", "Ada"]),
        )
    };
    let before = everything();
    type Harm = fn(&Path);
    let (remove, cut): (Harm, Harm) =
        (|path| fs::remove_file(path).unwrap(), |path| fs::write(path, "rubbish").unwrap());
    // Its end is whole, so it opens, and fails only in use.
    let blot: Harm = |path| {
        let mut bytes = fs::read(path).unwrap();
        let length = bytes.len();
        // It must reach the rows of messages, since these commands read little else.
        bytes[length / 8..length * 3 / 4].fill(0xff);
        fs::write(path, bytes).unwrap();
    };
    let cases = [("store", "sst", remove), ("store", "sst", cut), ("store", "sst", blot), ("store", "keys", cut)];
    let kinds = [("keys", cut), ("sealed", remove), ("sealed", cut), ("sealed", blot)];
    let more = ["index", "wiki"].into_iter().flat_map(|view| kinds.map(|(ending, harm)| (view, ending, harm)));
    let more = more.chain([remove, cut, blot].map(|harm| ("wiki", "pack", harm)));
    for (view, ending, harm) in cases.into_iter().chain(more) {
        let folder = annals.view_folder(view);
        let files = files_under(&folder).into_iter().filter(|it| it.to_str().unwrap().ends_with(ending));
        assert!(files.inspect(|path| harm(path)).count() > 0);
        annals.one(&["compile"]);
        assert!(everything() == before, "{view} {ending}");
        assert!(!folder.exists(), "{view} {ending}");
    }
    // What no read has come upon is left to the server's daily look.
    let folder = annals.view_folder("index");
    files_under(&folder)
        .iter()
        .filter(|it| it.extension().is_some_and(|it| it == "sealed"))
        .for_each(|path| blot(path));
    File::create(annals.data.join("state/last-views")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let server = Server::start(&annals);
    until("the server discarded the index", || !folder.exists());
    assert!(everything() == before && server.stop().contains("rebuilding the index"));

    fs::remove_dir_all(annals.data.join("wiki")).unwrap();
    fs::remove_dir_all(annals.data.join("views")).unwrap();
    annals.one(&["compile"]);
    assert!(everything() == before);
    annals.assert_sound();
}

/// Leaves so many bytes free.
fn fill(ballast: &Path, free: u64) {
    let mut file = File::options().create(true).append(true).open(ballast).unwrap();
    while file.write_all(&[1; 1 << 16]).is_ok() {}
    file.set_len(file.metadata().unwrap().len() - free).unwrap();
}

/// Runs itself again in a mount namespace of its own, so that it needs no privilege and leaves no mount behind.
#[test]
#[ignore = "needs unshare, and a kernel that allows it"]
fn a_full_disk_gives_a_clear_error_and_work_resumes_once_there_is_room() {
    if std::env::var_os("ANNALS_OWN_MOUNTS").is_none() {
        let mut again = Command::new("unshare");
        again.args(["--map-root-user", "--mount"]).arg(std::env::current_exe().unwrap());
        again.args(["--ignored", "--exact", std::thread::current().name().unwrap()]).env("ANNALS_OWN_MOUNTS", "1");
        assert!(Ran::from(again.output().unwrap()).exits(0).stdout.contains("1 passed"));
        return;
    }
    let (mut annals, small) = (Annals::new(), tempfile::tempdir().unwrap());
    assert!(
        Command::new("mount")
            .args(["-t", "tmpfs", "-o", "size=24m", "tmpfs"])
            .arg(small.path())
            .status()
            .unwrap()
            .success()
    );
    annals.data = small.path().join("data");
    let (ballast, mut expected) = (small.path().join("ballast"), 20);
    annals.alone().one(&["import", &annals.lines("first.jsonl", &chat(0..20))]);
    annals.one(&["compile"]);

    // The room runs out at another step each time.
    let mut refused = 0;
    for (round, free) in (1..).zip([0, 8 << 10, 40 << 10, 100 << 10, 200 << 10]) {
        let (file, id) =
            (annals.lines("more.jsonl", &chat(round * 200..round * 200 + 200)), annals.id(&round.to_string()));
        let work = [&["import", &file][..], &["purge", &id, "--reason", "test"], &["compile"], &["replay"]];
        let store = annals.view_folder("store");
        fill(&ballast, free);
        for ran in work.iter().map(|command| annals.json(command)).filter(|ran| ran.code != 0) {
            ran.fails(1, "\"code\":\"disk_full\"");
            refused += 1;
        }
        assert!(free > 0 || annals.view_folder("store") == store, "a sound store was thrown away");
        fs::remove_file(&ballast).unwrap();
        work[..3].iter().for_each(|command| drop(annals.one(command)));
        expected += 199;
        assert_eq!((annals.all(&["list"]).len(), scan(&annals, &format!("plantq{round}x"))), (expected, Vec::new()));
    }
    assert!(refused >= 8, "{refused}");

    let server = Server::start(&annals);
    let (admin, more) = (server.caller(&token(&annals, "admin", &[])), chat(5000..5200));
    let body: String = more.iter().map(|record| format!("{record}\n")).collect();
    admin.add(&chat(4000..4001));
    fill(&ballast, 0);
    admin.post("/api/v1/messages", body.clone()).fails(507, "No space left");
    admin.operate("checkpoint", json!({}));
    try_backup(&annals, small.path().join("backup").to_str().unwrap(), &[]).fails(1, "disk_full");
    fs::remove_file(&ballast).unwrap();
    until("the server took messages again", || admin.post("/api/v1/messages", body.clone()).status == 200);
    assert_eq!(admin.search("plantq5100x"), ["the plan plantq5100x"]);
    try_backup(&annals, small.path().join("backup").to_str().unwrap(), &[]).exits(0);
    server.stop();
    assert_eq!(annals.all(&["list"]).len(), expected + 201);
    annals.assert_sound();
    assert!(Command::new("umount").arg(small.path()).status().unwrap().success());
}
