//! Each check, triggered. A source that is damaged on the disk is among the whole-program tests.

use std::{collections::BTreeSet, fs, time::Duration};

use annals_archive::{
    Access, Archive, Derivation, Inputs,
    testing::{act, edited, id_of, import, record},
};
use annals_compiler::{
    compile,
    corrections::{self, CorrectionBody},
    librarian::{Leases, Librarian},
    lint::{Check, Check::*, Depth, Severity, lint},
    schema::{self, Schema},
    testing::forge,
};
use annals_proto::{Cause, DerivedKind, Record, Visibility};
use serde_json::json;

use crate::{DAY_MINUTES, Site, forget, set_visibility};

struct Wiki {
    archive: Archive,
    site: Site,
}

fn launch() -> Record {
    record("launch", "ops", "Ada", 0, "The launch is on Friday.")
}

impl Wiki {
    fn of(records: impl IntoIterator<Item = Record>) -> Self {
        let site = Site::new();
        let archive = site.open();
        import(&archive, records).unwrap();
        compile(&archive).unwrap();
        Self { archive, site }
    }

    fn new() -> Self {
        let others =
            [record("rye", "ops", "Bo", 1, "Rye bread, *please*."), record("pay", "board", "Bo", 2, "Pay rises.")];
        let wiki = Self::of([launch()].into_iter().chain(others));
        assert_eq!(wiki.found(), BTreeSet::new());
        wiki
    }

    fn found(&self) -> BTreeSet<Check> {
        let linted = lint(&self.archive, &Access::LIVE, None, Depth::Changed).unwrap();
        assert_eq!(linted.ok, linted.findings.iter().all(|finding| finding.severity == Severity::Advice));
        linted.totals.iter().map(|total| total.check).collect()
    }

    #[track_caller]
    fn finds<const N: usize>(&self, expected: [Check; N]) {
        assert_eq!(self.found(), expected.into());
    }

    /// Of the one page whose path begins so.
    fn page(&self, start: &str) -> (String, String) {
        let (path, text) = self.site.page(start);
        (path.strip_prefix(&self.site.main).unwrap().to_str().unwrap().into(), text)
    }

    fn store(&self, path: &str, text: &str) {
        forge(&self.archive, path, Some(text)).unwrap();
        let file = self.site.main.join(path);
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, text)).unwrap();
    }

    /// What lint finds while the page is stored as `change` makes it.
    #[track_caller]
    fn after<const N: usize>(&self, page: &str, change: impl Fn(&str) -> String, expected: [Check; N]) {
        let (path, written) = self.page(page);
        self.store(&path, &change(&written));
        self.finds(expected);
        self.store(&path, &written);
    }

    #[track_caller]
    fn with_line<const N: usize>(&self, line: &str, expected: [Check; N]) {
        self.after("SCHEMA.md", |page| format!("{page}\n{line}\n"), expected);
    }

    fn claim(&self, key: &str, quotation: &str, author: &str) -> String {
        format!("- “{quotation}” — {author}, 2026-01-01, `{}`", id_of(&self.archive, key))
    }

    /// A page that the index links to, or else only Ada's page.
    fn add_page(&self, path: &str, kind: &str, title: &str, from: &str) {
        let (id, claim) = (id_of(&self.archive, "launch"), self.claim("launch", "The launch", "Ada"));
        let (linking, text) = self.page(from);
        self.store(
            path,
            &format!("---\ntype: {kind}\ntitle: {title}\nauthor_kind: extractive\nsources: [{id}]\n---\n{claim}\n"),
        );
        self.store(&linking, &format!("{text}\n[it]({}{path})\n", if from.contains('/') { "../" } else { "" }));
    }
}

#[test]
fn a_quotation_must_be_in_the_message_and_by_whom_and_when_it_says() {
    let wiki = Wiki::new();
    wiki.with_line(&wiki.claim("launch", "launch is on…", "Ada"), []);
    wiki.with_line(&wiki.claim("rye", "Rye bread, \\*please\\*", "Bo"), []);
    wiki.with_line(&wiki.claim("launch", "The launch is on Monday", "Ada"), [QuotationMismatch]);
    wiki.with_line(&wiki.claim("launch", "The launch", "Bo"), [WrongAttribution]);
    wiki.with_line(&wiki.claim("launch", "The launch", "Ada").replace("01-01", "01-02"), [WrongAttribution]);
    wiki.with_line("- “The launch” — someone", [MissingCitation]);
    wiki.with_line("- “The launch” — Ada, 2026-01-01, `m99999`", [UnresolvedCitation]);
    wiki.after(
        "transcripts/ops",
        |page| page.replace("> The launch is on Friday", "> The launch is off"),
        [QuotationMismatch],
    );
}

#[test]
fn a_time_outside_the_calendar_is_no_wrong_attribution() {
    let in_the_year_9999 = 253_380_000_000_000_000;
    let wiki = Wiki::of([Record { sent_at: Some(in_the_year_9999), ..launch() }]);
    assert!(wiki.site.page("transcripts/ops").1.contains("9998-12-31"));
    wiki.finds([]);
}

#[test]
fn a_page_may_not_cite_what_is_forgotten_or_outside_its_scope() {
    let wiki = Wiki::new();
    let (forgotten, private) = (wiki.claim("rye", "Rye", "Bo"), wiki.claim("pay", "Pay", "Bo"));
    let rye = id_of(&wiki.archive, "rye");
    forget(&wiki.archive, "rye");
    wiki.with_line(&forgotten, [CitesForgotten]);
    wiki.archive.purge(&act(), &[rye], Cause::Manual).unwrap();
    wiki.with_line(&forgotten, [CitesForgotten]);
    set_visibility(&wiki.archive, "board", Visibility::Private);
    wiki.with_line(&private, [OutsideAudience]);
}

#[test]
fn an_edit_at_the_source_is_advice_until_it_is_compiled_and_a_fault_if_a_page_misses_it() {
    let wiki = Wiki::new();
    import(&wiki.archive, [edited(&launch(), 5, "The launch is on Monday.")]).unwrap();
    wiki.finds([Stale, SourceChanged]);
    compile(&wiki.archive).unwrap();
    wiki.with_line(&wiki.claim("launch", "on Friday", "Ada"), [CitesSuperseded]);
}

#[test]
fn a_corrected_message_may_not_be_cited_without_its_correction() {
    let wiki = Wiki::new();
    let (id, body) =
        (id_of(&wiki.archive, "launch"), CorrectionBody { text: "It is on *Monday*.".into(), retracts: false });
    let correction =
        wiki.archive.write(|writer| corrections::append(writer, &act(), &Access::LIVE, id, &body)).unwrap();
    assert!(wiki.site.holds("monday"));
    wiki.finds([]);
    wiki.with_line(&wiki.claim("launch", "on Friday", "Ada"), [CitesSuperseded]);

    wiki.archive.write(|writer| writer.withdraw_derived(&act(), &[correction.unwrap()])).unwrap();
    assert!(!wiki.site.holds("monday"));
    wiki.archive.write(|writer| writer.approve_derived(&act(), &[correction.unwrap()])).unwrap();
    assert!(wiki.site.holds("monday"));
    wiki.archive.purge_derived(&act(), correction.unwrap()).unwrap().unwrap();
    assert!(!wiki.site.holds("monday"));
    wiki.finds([]);
}

#[test]
fn links_must_lead_to_pages_and_headings_of_the_wiki() {
    let wiki = Wiki::new();
    wiki.with_line("[log](log.md) [[log]] [top](#schema) `[code](gone.md)`", []);
    for link in
        ["[a](gone.md)", "[[gone]]", "[a](log.md#gone)", "[a](../main/log.md)", "![a](https://example.org/a.png)"]
    {
        wiki.with_line(link, [BrokenLink]);
    }
    forge(&wiki.archive, "SCHEMA.md", None).unwrap();
    wiki.finds([BrokenLink]);
}

#[test]
fn a_file_that_was_edited_or_deleted_is_named() {
    let wiki = Wiki::new();
    fs::remove_file(wiki.site.main.join("SCHEMA.md")).unwrap();
    fs::write(wiki.site.main.join("log.md"), "Mine").unwrap();
    wiki.finds([MissingPage, EditedByHand]);
}

#[test]
fn only_what_has_changed_is_read_unless_all_is_asked_for() {
    let wiki = Wiki::new();
    let checked = |depth| lint(&wiki.archive, &Access::LIVE, None, depth).map(|it| (it.checked, it.pages)).unwrap();
    let (all, pages) = checked(Depth::All);
    assert_eq!((all, checked(Depth::Changed).0), (pages, 0));
    import(&wiki.archive, [record("more", "board", "Bo", 3, "And bonuses.")]).unwrap();
    let written = compile(&wiki.archive).unwrap().written;
    assert!(written < pages);
    assert_eq!([(); 2].map(|()| checked(Depth::Changed).0), [written, 0]);
}

#[test]
fn every_page_must_be_reachable_and_should_be_listed() {
    let wiki = Wiki::new();
    let (ada, written) = wiki.page("people/ada");
    wiki.add_page("topics/mine.md", "topic", "Mine", "people/ada");
    wiki.finds([MissingFromIndex]);
    wiki.store(&ada, &written);
    wiki.finds([OrphanPage]);
}

#[test]
fn a_ticket_page_must_cite_a_message_that_names_its_ticket() {
    let wiki = Wiki::new();
    wiki.add_page("tickets/ops-12.md", "ticket", "OPS-12", "index.md");
    wiki.finds([DanglingTicket]);
    Wiki::of([record("1", "ops", "Ada", 0, "OPS-12 is open."), record("2", "ops", "Bo", 1, "I closed OPS-12.")])
        .finds([]);
}

#[test]
fn an_address_under_bugs_names_its_ticket() {
    let wiki = Wiki::of([
        record("1", "ops", "Ada", 0, "The crash is at https://example.com/bugs/12345 now."),
        record("2", "ops", "Bo", 1, "I closed https://example.com/bugs/12345 today."),
    ]);
    assert!(wiki.site.pages().contains_key("tickets/bug-12345.md"));
    wiki.finds([]);
}

#[test]
fn frontmatter_must_be_whole_and_agree_with_the_page_and_the_schema() {
    let wiki = Wiki::new();
    wiki.after("people/ada", |page| page.replace("author_kind:", "kind:"), [MissingField]);
    wiki.after("people/ada", |page| page.replace("\nsources:", "\ntags: [made-up]\nsources:"), [InvalidTag]);
    wiki.after("people/ada", |page| format!("{page}\n{}\n", wiki.claim("pay", "Pay", "Bo")), [InconsistentSources]);
    wiki.after("people/ada", |page| page.replace("sources: [", "sources: [m99999, "), [InconsistentSources]);
    let tagged = Schema { tags: [("made-up".into(), vec!["ada".into()])].into(), ..Schema::default() };
    wiki.archive.write(|writer| schema::set(writer, &act(), &tagged)).unwrap();
    assert!(wiki.site.page("people/ada").1.contains("made-up"));
    wiki.finds([]);
}

#[test]
fn a_topic_that_only_the_limit_keeps_out_is_named() {
    let talk = ["Is the watchdog on?", "Is the antenna tuned?"].into_iter().cycle().zip(0..8);
    let wiki = Wiki::of(talk.map(|(text, day)| {
        record(&day.to_string(), "ops", ["Ada", "Bo", "Cy"][day % 3], day as i64 * DAY_MINUTES, text)
    }));
    let mut schema =
        Schema { aliases: ["watchdog", "antenna"].map(|name| (name.into(), vec![])).into(), ..Schema::default() };
    wiki.archive.write(|writer| schema::set(writer, &act(), &schema)).unwrap();
    wiki.finds([]);
    schema.thresholds.topics = Some(1);
    wiki.archive.write(|writer| schema::set(writer, &act(), &schema)).unwrap();
    wiki.finds([TopicWithoutPage]);
}

#[test]
fn length_is_only_advice() {
    let wiki = Wiki::new();
    wiki.after("people/ada", |page| format!("{page}{}", "\nA line.\n".repeat(201)), [PageTooLong]);
    wiki.after("log.md", |page| format!("{page}{}", "\n## A month\n".repeat(501)), [LogTooLong]);
}

#[test]
fn a_dispute_is_advice_until_a_correction_settles_it() {
    let wiki = Wiki::of([
        record("ada", "ops", "Ada", 0, "The battery limit is 40 degrees."),
        record("bo", "ops", "Bo", 5, "The battery limit is 45 degrees."),
    ]);
    let leases = Leases::new(wiki.site.fixture.folder.path().join("leases.json"));
    let librarian = Librarian {
        archive: &wiki.archive,
        leases: &leases,
        wiki: "main",
        author: "test",
        quiet_after: i64::MIN / 2,
        review: false,
    };
    let finding = json!({
        "kind": "status", "text": "The battery limit is 45 degrees.", "subjects": ["battery"],
        "evidence": [{"id": id_of(&wiki.archive, "bo"), "quotation": "limit is 45 degrees"}],
        "conflicts": [{"relation": "disputes", "id": id_of(&wiki.archive, "ada"), "quotation": "limit is 40 degrees"}],
    });
    let reply = serde_json::from_value(json!({"summary": [], "subjects": [], "findings": [finding]})).unwrap();
    librarian.submit(&librarian.next().unwrap().ticket.unwrap(), "test", reply).unwrap().unwrap();
    compile(&wiki.archive).unwrap();
    wiki.finds([Contradiction]);
    let (id, body) = (id_of(&wiki.archive, "bo"), CorrectionBody { text: "Ada is right.".into(), retracts: true });
    wiki.archive.write(|writer| corrections::append(writer, &act(), &Access::LIVE, id, &body)).unwrap();
    wiki.finds([]);
}

#[test]
fn a_model_s_text_should_not_wait_for_review_for_weeks() {
    for (kind, subject) in [
        (DerivedKind::Prose, "main/topics/launch"),
        (DerivedKind::Answer, "main/answers/1"),
        (DerivedKind::Reading, "main/m1"),
    ] {
        let wiki = Wiki::new();
        let reader = wiki.archive.reader().unwrap();
        let message = reader.message(id_of(&wiki.archive, "launch"), &Access::LIVE).unwrap().unwrap();
        let derivation = Derivation {
            kind,
            author: "a model".into(),
            subject: subject.into(),
            body: b"{}".into(),
            inputs: Inputs::of([&message]),
            read_at: reader.bookmark().position,
            needs_approval: true,
        };
        wiki.archive.write(|writer| writer.derive(derivation)).unwrap();
        wiki.finds([]);
        wiki.site.fixture.clock.advance(Duration::from_secs(15 * 24 * 3600));
        wiki.finds([Unreviewed]);
    }
}

#[test]
fn stored_pages_must_equal_a_rebuild() {
    let wiki = Wiki::new();
    let found = |depth| lint(&wiki.archive, &Access::LIVE, None, depth).unwrap().findings;
    assert!(found(Depth::Rebuilt).is_empty());
    wiki.store("log.md", &format!("{}\nAs if a bug had written this.\n", wiki.page("log.md").1));
    assert!(found(Depth::All).is_empty());
    assert_eq!(Vec::from_iter(found(Depth::Rebuilt).iter().map(|it| it.check)), [DiffersFromRebuild]);
}

#[test]
fn lint_builds_no_wiki_that_was_not_there() {
    let site = Site::new();
    let wiki = Wiki { archive: site.open(), site };
    import(&wiki.archive, [launch()]).unwrap();
    wiki.finds([NotCompiled]);
    assert!(!wiki.site.holds("friday"));
}

#[test]
fn compiles_that_run_meanwhile_cause_no_fault() {
    let said = |n: i64| record(&format!("k{n}"), "ops", &format!("Person {}", n % 7), n * DAY_MINUTES, "Ship OPS-12.");
    let wiki = Wiki::of((0..200).map(said));
    std::thread::scope(|scope| {
        let compiling = scope.spawn(|| {
            for n in 200..230 {
                import(&wiki.archive, [said(n)]).unwrap();
                compile(&wiki.archive).unwrap();
            }
        });
        loop {
            let linted = lint(&wiki.archive, &Access::LIVE, None, Depth::All).unwrap();
            assert!(linted.ok && linted.citations >= 200, "{:?}", linted.findings);
            if compiling.is_finished() {
                break;
            }
        }
    });
}
