use annals_archive::testing::{act, edited, id_of, import, items, record};
use annals_compiler::{
    claims::{claims, essence},
    compile,
};
use annals_proto::{Cause, Channel, Item};

use crate::{
    DAY_MINUTES, Site, assert_well_linked, equals_replay,
    findings::{compiled, listed, thread},
    forget,
};

const TALK: &[&[&str]] = &[
    &[
        "Ada: Is the Quokka firmware ready for the kiln controller?",
        "Bo: Yes, Quokka is a small scheduler that runs on the kiln controller.",
        "Ada: Thanks, that is a good thing",
    ],
    &["Cy: We decided to ship Quokka with the kiln controller, under OPS-12.", "Bo: Thanks, that is a good thing"],
    &[
        "Bo: I asked Ada about the tariff for the winter months.",
        "Cy: The tariff is reviewed by Ada every year in spring.",
    ],
    &["Ada: Our tariff went up again, and I have opened OPS-12 for it.", "Bo: Thanks Ada, the tariff is a problem."],
];

fn topics(site: &Site) -> Vec<String> {
    site.pages().into_keys().filter_map(|path| Some(path.strip_prefix("topics/")?.into())).collect()
}

#[test]
fn subjects_get_pages_and_courtesies_and_people_do_not() {
    let (site, _archive) = compiled(TALK);
    assert_eq!(topics(&site), ["kiln-controller.md", "quokka.md", "tariff.md"]);
    let (_, page) = site.page("topics/quokka");
    assert!(page.starts_with(
        "---\ntype: topic\ntitle: \"Quokka\"\nid: topics/quokka\nauthor_kind: extractive\nkind: entity\n"
    ));
    assert!(
        page.contains("## What it is\n\n- “Yes, Quokka is a small scheduler") && page.contains("## Decisions"),
        "{page}"
    );
    assert!(page.contains("**Related:** [kiln controller](kiln-controller.md)\n"), "{page}");
}

#[test]
fn tickets_are_linked_both_ways() {
    let (site, _archive) = compiled(TALK);
    assert_eq!(listed(&site, "tickets/ops-12.md").len(), 2);
    let pages = site.pages();
    for path in ["topics/quokka.md", "topics/tariff.md"] {
        assert!(pages[path].contains("(../tickets/ops-12.md)") && pages["tickets/ops-12.md"].contains(path), "{path}");
    }
    assert!(pages["decisions/decisions.md"].contains("(../tickets/ops-12.md)"));
}

#[test]
fn every_ticket_s_page_quotes_a_message_that_names_it() {
    let site = Site::new();
    let archive = site.open();
    let mut lines = vec!["Builder: Build passed"; 5];
    lines.push("Ada: @Bo: https://example.com/acme/kiln/pull/3");
    let mut records = thread(0, &lines);
    records[..5].iter_mut().for_each(|record| record.author.as_mut().unwrap().bot = true);
    let mut lines = vec!["Ada: Still OPS-1"; 30];
    lines.extend(["Bo: And now OPS-2", "Cy: Closed AB-1, AB-2, AB-3, AB-4, AB-5, AB-6 and AB-7"]);
    import(&archive, records.into_iter().chain(thread(1, &lines))).unwrap();
    compile(&archive).unwrap();

    assert_eq!(listed(&site, "tickets/kiln-3.md"), ["https://example.com/acme/kiln/pull/3"]);
    assert_eq!(listed(&site, "tickets/ops-2.md")[0], "And now OPS-2");
    for path in site.pages().keys().filter(|path| path.starts_with("tickets/") && !path.contains("/all-")) {
        assert!(!listed(&site, path).is_empty(), "{path}");
    }
}

#[test]
fn a_purge_takes_a_topic_s_title_file_links_and_notes() {
    let (site, archive) = compiled(TALK);
    forget(&archive, "1.0");
    assert_eq!(topics(&site), ["tariff.md"], "one thread makes no topic");
    assert_well_linked(&site.pages());
    archive.purge(&act(), &["0.0", "0.1", "1.0"].map(|key| id_of(&archive, key)), Cause::Manual).unwrap();
    assert!(!site.holds("quokka") && !site.holds("kiln") && site.holds("tariff"));
    assert!(equals_replay(&archive));
}

#[test]
fn an_edit_of_the_same_length_reaches_the_pages_that_quote_it_and_no_others() {
    let (site, archive) = compiled(TALK);
    let before = site.pages();
    let old = thread(2, TALK[2]).remove(1);
    import(&archive, [edited(&old, 9 * DAY_MINUTES, "The tariff is reviewed by Ada every year in autumn.")]).unwrap();
    let written = compile(&archive).unwrap().written;
    assert!(!site.pages().values().any(|page| page.contains("in spring")));
    assert_eq!(written as usize, before.values().filter(|page| page.contains("in spring")).count());
}

#[test]
fn a_document_is_summarised_in_its_own_sentences() {
    let text = "# Kiln handbook\n\nThe kiln must cool for twelve hours before anyone opens the door of the\nkiln. Lunch is at noon.\n\n\
                Glaze that runs in the kiln will ruin the shelves, so wipe the glaze from the foot of each pot.\n";
    let mut document = record("handbook", "handbooks", "Ada", 0, text);
    document.versions[0].subject = "Kiln handbook".into();
    let site = Site::new();
    let archive = site.open();
    let source = archive.write(|writer| writer.start_import(&act(), "documents")).unwrap();
    let documents = items([document]).into_iter().map(|item| Item { channel: Channel::Document.into(), ..item });
    archive.ingest(source, documents.collect()).unwrap();
    compile(&archive).unwrap();
    let (_, page) = site.page("threads/kiln-handbook-m");
    let quoted: Vec<_> = claims(&page).into_iter().flat_map(|claim| claim.quotation).collect();
    assert!(page.starts_with("---\ntype: document\n") && !page.contains("Lunch"), "{page}");
    assert!(quoted.len() == 2 && quoted.iter().all(|words| essence(text).contains(&essence(words))), "{page}");
}

#[test]
fn damaged_notes_are_made_again() {
    let (site, archive) = compiled(TALK);
    let files = std::fs::read_dir(site.view_folder()).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| !path.ends_with("keys")).for_each(|path| std::fs::write(path, "damaged").unwrap());
    import(&archive, [record("elsewhere", "sales", "Di", 0, "Signed")]).unwrap();
    compile(&archive).unwrap();
    assert!(topics(&site).len() == 3 && equals_replay(&archive));
}

#[test]
fn everyday_words_of_computing_are_no_topics_and_a_small_group_keeps_its_own() {
    let asked =
        ["url", "strings", "screen-shot", "compost"].map(|word| format!("Ada: Where do I put the {word} for this?"));
    let told = ["url", "strings", "screen-shot", "compost"].map(|word| format!("Bo: The {word} should go over there."));
    let again = |line: &String| line.replace("over there", "by the shed").replace("for this", "today");
    let lines = Vec::from_iter(
        asked.iter().zip(&told).flat_map(|(one, other)| [[one.clone(), other.clone()], [again(one), again(other)]]),
    );
    let threads = Vec::from_iter(lines.iter().map(|pair| pair.each_ref().map(String::as_str)));
    let (site, _archive) = compiled(&Vec::from_iter(threads.iter().map(|thread| &thread[..])));
    assert_eq!(topics(&site), ["compost.md"]);
}
