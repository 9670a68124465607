//! What was forgotten stays so when it comes again under other keys, and nothing else is kept out.

use serde_json::json;

use crate::{
    masks::{SECRET, WHY, act, add, mail},
    scanner::scan_sealed,
    support::{Annals, counts},
};

fn chat(lines: &[(u32, &str, &str)]) -> String {
    lines.iter().map(|(minute, who, said)| format!("14/03/2026, 10:{minute:02} - {who}: {said}\n")).collect()
}

#[test]
fn a_gateways_copy_fares_as_the_mail_did_whichever_came_first() {
    let subjects = ["Access", "EXTERNAL: Access", "***SPAM*** Access (scanned)", "Suspected phishing Access"];
    for step in [
        &["forget", "--matching", "envelope"][..],
        &["purge", "--matching", "envelope"],
        &["redact", "--passage", "envelope"],
    ] {
        for (first, later) in [(0, &[1, 2, 3][..]), (1, &[0])] {
            let annals = Annals::new();
            add(&annals, "first.eml", &mail("1", "bo@example.com", 10, subjects[first], "", SECRET));
            act(&annals, step);
            for &index in later {
                let copy = mail(
                    "1",
                    "bo@example.com",
                    10,
                    subjects[index],
                    "",
                    &format!("Take care.\n\n{SECRET}\n\nScanned {index}."),
                );
                let imported = add(&annals, "later.eml", &copy);
                assert_eq!(
                    (&imported["resembling"], imported["resemblances"][0]["file"].is_string()),
                    (&json!(1), true)
                );
            }
            assert_eq!(annals.one(&["count", "--matching", "envelope"])["messages"], 0, "{step:?} {first}");
            add(&annals, "other.eml", &mail("1", "bo@example.com", 10, "Invoice", "", "Another envelope."));
            assert_eq!(annals.one(&["count", "--matching", "envelope"])["messages"], 1);
            annals.assert_sound();
        }
    }
}

#[test]
fn a_mail_with_no_id_is_known_by_its_people_its_second_and_a_line() {
    let annals = Annals::new();
    let without_id =
        |subject, body: &str| mail("1", "bo@example.com", 10, subject, "", body).split_once('\n').unwrap().1.to_owned();
    add(&annals, "1.eml", &without_id("Access", SECRET));
    act(&annals, &["purge", "--matching", "envelope"]);
    assert_eq!(
        counts(&add(&annals, "2.eml", &without_id("[EXT] Access", &format!("{SECRET}\nScanned.")))),
        [0, 0, 0, 1, 0]
    );
    assert_eq!(
        counts(&add(&annals, "3.eml", &without_id("Access", "Something else altogether, at length"))),
        [1, 0, 0, 0, 0]
    );
}

#[test]
fn one_purged_ok_is_known_by_its_neighbours_and_no_other_is_dropped() {
    let annals = Annals::new();
    let lines = |name| [(0, "Cy", "Shall we?"), (1, name, "ok"), (1, "Bo", "ok"), (1, "Di", "ok"), (2, "Cy", "Good")];
    add(&annals, "WhatsApp Chat with Shift.txt", &chat(&lines("Hana")[..3]));
    act(&annals, &["purge", "--person", "Hana"]);

    let whole = annals.file("WhatsApp Chat with Shift (night).txt", chat(&lines("Hana Sato")));
    assert_eq!(counts(&annals.one(&["import", &whole, "--timezone", "Asia/Tokyo"])), [4, 0, 0, 1, 0]);
    assert!(!annals.json(&["people"]).stdout.contains("Sato"));
    let other = add(&annals, "WhatsApp Chat with Choir.txt", &chat(&[(0, "Eli", "Tonight?"), (1, "Hana", "ok")]));
    assert_eq!(counts(&other), [2, 0, 0, 0, 0]);
}

#[test]
fn short_messages_that_were_purged_one_by_one_are_all_known_again() {
    let annals = Annals::new();
    let lines = |name| {
        Vec::from_iter((0..).zip(["yes", "no", "maybe", "never", "soon", "fine"]).map(|(at, said)| (at, name, said)))
    };
    add(&annals, "WhatsApp Chat with Shift.txt", &chat(&lines("Hana")));
    for word in ["no", "never", "maybe", "yes", "fine", "soon"] {
        act(&annals, &["purge", "--where", word]);
    }
    assert_eq!(counts(&add(&annals, "WhatsApp Chat with Shift.txt", &chat(&lines("Hana Sato")))), [0, 0, 0, 6, 0]);
    assert_eq!(counts(&add(&annals, "WhatsApp Chat with Choir.txt", &chat(&[(4, "Eli", "soon")]))), [1, 0, 0, 0, 0]);
}

#[test]
fn tomorrows_reminder_is_no_return_of_todays() {
    let (annals, line) = (Annals::new(), chat(&[(0, "Cy", SECRET)]));
    add(&annals, "WhatsApp Chat with Shift.txt", &line);
    act(&annals, &["purge", "--matching", "envelope"]);
    let later = [line.replace("Cy", "Cy Roy"), line.replace("10:", "11:"), line.replace("14/", "15/")].concat();
    assert_eq!(counts(&add(&annals, "WhatsApp Chat with Shift.txt", &later)), [2, 0, 0, 1, 0]);
}

#[test]
fn a_moved_document_is_refused_or_withheld_for_as_long_as_a_guard_covers_it() {
    let annals = Annals::new();
    let import = |path: &str| annals.one(&["import", &annals.file(path, SECRET), "--format", "document"]);
    import("drafts/plan.md");
    act(&annals, &["purge", "--matching", "envelope"]);
    assert_eq!(counts(&import("final/2026 plan.md")), [0, 0, 0, 1, 0]);

    act(&annals, &["hold", "add", "case", "--matching", "dock"]);
    assert_eq!(counts(&import("kept/old.md")), [1, 0, 0, 0, 0]);
    assert_eq!((annals.all(&["list"]).len(), annals.all(&["list", "--include-hidden", WHY[0], WHY[1]]).len()), (0, 1));
    act(&annals, &["hold", "release", "case"]);
    assert_eq!(scan_sealed(&annals, "envelope"), [0; 0]);
    annals.assert_sound();
}

#[test]
fn what_another_export_shows_as_deleted_is_deleted_at_its_source() {
    let deleted = "This message was deleted";
    let earlier =
        chat(&[(0, "Hana", "kept"), (0, "Hana", "regretted"), (0, "Bo", "mine"), (5, "Bo", "a"), (5, "Bo", "b")]);
    // Of Bo's last two, nothing says which the notice stands for.
    let later = chat(&[(0, "Hana", "kept"), (0, "Hana", deleted), (0, "Bo", "mine"), (5, "Bo", deleted)]);
    for exports in [[&earlier, &later], [&later, &earlier]] {
        let annals = Annals::new();
        exports.into_iter().for_each(|export| drop(add(&annals, "WhatsApp Chat with Shift.txt", export)));
        assert_eq!(
            Vec::from_iter(annals.texts(&["list"]).into_iter().filter(|text| text != deleted)),
            ["kept", "mine", "a", "b"]
        );
        assert_eq!(annals.all(&["audit", "list"]).iter().filter(|entry| entry["cause"] == "source").count(), 1);
        annals.assert_sound();
    }
}
