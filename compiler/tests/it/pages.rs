use annals_archive::testing::{act, edited, id_of, import, items, record};
use annals_compiler::{LeftOut, compile};
use annals_proto::{Cause, Channel, Item, MessageKind, Record, Span, SpanKind, Visibility};

use crate::{DAY_MINUTES, Site, assert_well_linked, equals_replay, forget, reply, set_visibility};

#[test]
fn a_small_conversation_is_quoted_in_full_and_in_threads() {
    let site = Site::new();
    let archive = site.open();
    let question = record("q", "ops", "Ada", 0, "Shall we ship on Monday?");
    let records = [
        edited(&question, 1, "Shall we ship on Friday?"),
        question,
        record("aside", "ops", "Cy", 2, "Lunch is here"),
        reply("q", record("a", "ops", "Bo", DAY_MINUTES, "Yes")),
    ];
    import(&archive, records).unwrap();
    compile(&archive).unwrap();
    let (_, page) = site.page("transcripts/ops-");
    let [q, a, aside] = ["q", "a", "aside"].map(|key| id_of(&archive, key));
    let expected = [
        format!("· 2026-01-01 00:00 · `{q}` · edited\n> Shall we ship on Friday?\n\n- **Bo**"),
        format!("· 2026-01-02 00:00 · `{a}`\n  > Yes\n"),
        format!("· `{aside}`\n> Lunch is here\n"),
    ];
    let places = expected.map(|text| page.find(&text).unwrap_or_else(|| panic!("{text} in {page}")));
    assert!(places.is_sorted());
    assert!(!site.holds("monday"));
    assert!(site.page("people/bo-").1.contains(&format!("`{a}`")));
    assert!(site.page("log.md").1.contains("## January 2026\n\n3 messages in [ops]"));
    assert_well_linked(&site.pages());
}

#[test]
fn every_message_is_accounted_for() {
    let site = Site::new();
    let archive = site.open();
    let mut private = record("private", "boardroom", "Zelda", 1, "takeover");
    private.conversation.as_mut().unwrap().set_visibility(Visibility::Unstated);
    let joined = Record { kind: MessageKind::System.into(), ..record("joined", "ops", "Bo", 2, "Bo joined") };
    let said = ["kept", "forgotten", "purged"].map(|key| record(key, "ops", "Ada", 3, key));
    import(&archive, said.into_iter().chain([private, joined])).unwrap();
    forget(&archive, "forgotten");
    archive.purge(&act(), &[id_of(&archive, "purged")], Cause::Manual).unwrap();
    assert!(!site.main.exists(), "forgetting does not build a wiki that nobody asked for");

    let compiled = compile(&archive).unwrap();
    assert_eq!((compiled.messages, compiled.quoted, compiled.pages, compiled.written), (1, 1, 6, 6));
    assert_eq!(
        compiled.left_out,
        LeftOut { private: 1, private_conversations: 1, outside_scope: 0, system: 1, tombstoned: 1, purged: 1 }
    );
    assert!(compiled.to_string().contains("annals conversations set-visibility NAME open --reason TEXT"));
    assert!(!["boardroom", "zelda", "takeover", "bo joined"].iter().any(|word| site.holds(word)));
    assert_eq!(compile(&archive).unwrap().written, 0);

    set_visibility(&archive, "boardroom", Visibility::Open);
    assert_eq!(compile(&archive).unwrap().messages, 2);
    assert!(site.holds("takeover"));
    set_visibility(&archive, "boardroom", Visibility::Private);
    assert!(!["boardroom", "zelda", "takeover"].iter().any(|word| site.holds(word)));
}

#[test]
fn mail_shows_its_subject_and_only_the_author_s_own_words() {
    let site = Site::new();
    let archive = site.open();
    let mut first = record("1", "list", "Ada", 0, "Is the boiler fixed?");
    first.versions[0].subject = "[list] Heating".into();
    let mut second =
        reply("1", record("2", "list", "Bo", 5, "> Is the boiler fixed?\nSince noon.\n-- \nBo, Facilities"));
    second.versions[0].subject = "Re: [list] Heating".into();
    second.versions[0].spans = vec![
        Span { start: 0, end: 23, kind: SpanKind::Quote.into() },
        Span { start: 35, end: 53, kind: SpanKind::Signature.into() },
    ];
    let mail = items([first, second]).into_iter().map(|item| Item { channel: Channel::Email.into(), ..item });
    let source = archive.write(|writer| writer.start_import(&act(), "mail")).unwrap();
    archive.ingest(source, mail.collect()).unwrap();
    compile(&archive).unwrap();
    let (_, page) = site.page("transcripts/list-");
    assert!(
        page.contains("\n### Heating\n") && !page.contains("subject") && page.ends_with("`\n  > Since noon.\n"),
        "{page}"
    );
    forget(&archive, "1");
    assert!(!site.holds("boiler"));
}

#[test]
fn a_busy_conversation_is_split_and_a_busy_day_says_what_it_leaves_out() {
    let site = Site::new();
    let archive = site.open();
    // A crowd takes part in the first exchange of 50 messages, and one person in each of the rest.
    let author = |n| format!("user{}", if n < 50 { n } else { n / 50 });
    let lone = (0..2100).map(|n| record(&format!("lone{n}"), "ops", &author(n), n / 2, "A remark"));
    let late = 1400;
    let others = [
        record("root", "ops", "Ada", late, "Who has the keys?"),
        reply("root", record("answer", "ops", "Bo", late + 1, "Reception has them")),
        record("spring", "ops", "Ada", 100 * DAY_MINUTES, "Spring cleaning"),
        Record { sent_at: None, ..record("undated", "ops", "Ada", 0, "Some day") },
    ];
    import(&archive, lone.chain(others)).unwrap();
    let compiled = compile(&archive).unwrap();
    assert_eq!((compiled.messages, compiled.quoted), (2104, 1954));
    let pages = site.pages();
    let ending = |end: &str| {
        pages.iter().find(|(path, _)| path.starts_with("transcripts/") && path.ends_with(end)).expect(end).1
    };
    assert!(
        ending("-2026-01-01.md").contains("leaves out 150") && ending("-2026-01-01.md").contains("Reception has them")
    );
    assert!(ending("-2026-q2.md").contains("Spring cleaning") && ending("-undated.md").contains("Some day"));
    assert!(pages.contains_key("people/all-1.md"));
    assert_well_linked(&pages);

    // The pages beside a new one link to it.
    import(&archive, [record("february", "ops", "Cy", 40 * DAY_MINUTES, "Snow")]).unwrap();
    assert!(equals_replay(&archive));

    import(&archive, [record("more", "ops", "Ada", 101 * DAY_MINUTES, "Done")]).unwrap();
    assert_eq!(
        compile(&archive).unwrap().written,
        6,
        "its period, conversation and author, the directory, index and log"
    );
}

#[test]
fn an_exchange_is_listed_by_its_question_and_bots_make_none_a_main_thread() {
    let site = Site::new();
    let archive = site.open();
    let builds = ["ci", "deploys"].map(|name| {
        let mut report = record(name, "ops", name, 500, "Build passed");
        report.author.as_mut().unwrap().bot = true;
        report
    });
    let talk = [
        record("1", "ops", "Bo", 0, "morning"),
        record("2", "ops", "Bo", 1, "Does anyone know why the backups have been so slow this week?"),
        record("3", "ops", "Ada", 2, "Bo: the backups share a disk now"),
    ];
    import(&archive, talk.into_iter().chain(builds)).unwrap();
    compile(&archive).unwrap();
    let (_, index) = site.page("index.md");
    assert!(index.contains("so slow this week?” — [Bo]") && !index.contains("Build passed"), "{index}");
}

#[test]
fn long_messages_are_cut_so_that_short_ones_need_not_be() {
    let site = Site::new();
    let archive = site.open();
    let long = (0..20).map(|n| record(&n.to_string(), "ops", "Ada", n, &"très long ".repeat(4000)));
    let short = "word ".repeat(1000) + "last";
    import(&archive, long.chain([record("short", "ops", "Bo", 99, &short)])).unwrap();
    compile(&archive).unwrap();
    let (_, page) = site.page("transcripts/");
    assert!(page.len() < 420 << 10 && page.contains(&short));
    assert_eq!(page.matches("Cut short").count(), 20);
}
