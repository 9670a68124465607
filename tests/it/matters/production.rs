use serde_json::json;

use super::*;
use crate::support::said;

fn privilege_log(annals: &Annals, out: &str) -> String {
    fs::read_to_string(annals.path(&format!("{out}/privilege-log.csv"))).unwrap()
}

#[test]
fn a_production_has_families_placeholders_and_numbers_that_never_repeat() {
    let annals = matter(&[]);
    let [advice, staff] = [2, 3].map(|number| id(&annals, number));
    within(&annals, &["tag", "add", "privileged", &advice]);
    within(&annals, &["matter", "note", &advice, "=Advice on a lease", "--for-log"]);
    within(&annals, &["matter", "note", &advice, "our own thoughts"]);
    within(&annals, &["matter", "mask", &staff, "--text", "imogen  earns 412,000 A YEAR"]);
    annals.json(&["matter", "mask", &staff, "--text", "absent", "--matter", "case"]).fails(2, "passage 1 is in none");
    assert!(text(&annals.one(&["show", &staff])["text"]).contains(SALARY), "only the produced copy is masked");

    let preview = produce(&annals, "out", &["--dry-run"]).exits(0).object();
    let made = produce(&annals, "out", &["--proofs", "--recipient", "Harrow & Finch LLP"]).exits(0).object();
    for count in ["messages", "documents", "withheld", "masked_for_export", "attachments"] {
        assert_eq!(preview[count], made[count], "{count}");
    }
    let records = records(&annals, "out");
    assert_eq!(column(&records, "TREATMENT"), ["produced", "produced", "withheld", "masked", "produced"]);
    assert_eq!(column(&records, "PARENT_BATES"), ["", "ACME00000001", "", "", "ACME00000004"]);
    assert_eq!(column(&records, "CUSTODIAN")[1..3], ["ada@example.com", "Bo Lind"]);
    assert_eq!((&records[0]["DATE_SENT"], &records[0]["TO"]), (&json!("03/14/2026"), &json!("all@example.com")));
    let (all, log) = (letters_in(&annals, "out"), privilege_log(&annals, "out"));
    assert!(!["exposure", "imogen", "412000", "ourownthoughts", "kumquat"].iter().any(|word| all.contains(word)));
    assert!(all.contains("fortheleaseteammaskedthanks") && all.contains("quince"));
    assert!(
        log.contains("\"ACME00000003\"") && log.contains("\"'=Advice on a lease\"") && log.contains("no native file"),
        "{log}"
    );
    assert_eq!(annals.one(&["export", "verify", "out"])["proofs"]["proved"], 1);
    assert_eq!(annals.one(&["export", "list"])["recipient"], "Harrow & Finch LLP");

    produce(&annals, "again", &["--bates-start", "5"]).fails(2, "has used the numbers before 6");
    let again = annals.json(&[
        "export",
        "--format",
        "dat",
        "--bates",
        "acme",
        "--out",
        "again",
        "--reason",
        "r",
        "--where",
        "matter:case",
    ]);
    assert_eq!(again.exits(0).object()["bates"], json!(["acme00000006", "acme00000010"]));
    for format in ["jsonl", "csv", "mbox", "eml", "rsmf"] {
        assert_eq!(within(&annals, &["export", "--format", format, "--out", format, "--reason", "r"])["withheld"], 1);
        let all = letters_in(&annals, format);
        assert!(!all.contains("exposure") && !all.contains("imogen") && all.contains("leaseteam"), "{format}");
        assert_eq!(privilege_log(&annals, format).lines().count(), 3);
    }

    annals.assert_sound();
}

#[test]
fn a_production_is_refused_until_each_copy_is_masked_or_cleared() {
    let annals = matter(&[]);
    let wrapped = "Agreed.\n\nBo wrote:\n> Our exposure on the Falcon lease\n> exceeds nine million, so settle\n> before the auditors arrive";
    receive(&annals, &mail("5", "ada@example.com", 13, "Re: Advice", "In-Reply-To: <2@example.com>\n", wrapped));
    receive(
        &annals,
        &with_file("6", "ada@example.com", 14, "Notes", "See the file.", ("notes.txt", &format!("Monday. {ADVICE}."))),
    );
    receive(&annals, &mail("7", "bo@example.com", 8, "Draft", "", ADVICE));
    receive(&annals, &mail("8", "bo@example.com", 15, "Pay", &format!("X-Comment: {SALARY}\n"), "See the header."));
    let ids = [5, 6, 7, 8].map(|number| id(&annals, number));
    within(&annals, &["tag", "add", "privileged", &id(&annals, 2)]);
    within(&annals, &["matter", "mask", &id(&annals, 3), "--text", SALARY]);
    produce(&annals, "out", &[]).fails(5, &ids.join(", "));
    annals.json(&["export", "--matter", "case", "--out", "out", "--reason", "r"]).exits(5);
    assert!(annals.all(&["export", "list"]).is_empty() && !fs::exists(annals.path("out")).unwrap());
    produce(&annals, "part", &[&id(&annals, 1)]).exits(0);

    act(&annals, &["matter", "clear", &ids[2], "--matter", "case"]);
    assert_eq!(open_copies(&annals), [&ids[0][..], &ids[1], &ids[3]]);
    act(&annals, &["matter", "unmask", &ids[2], "--matter", "case"]);
    assert_eq!(within(&annals, &["matter", "mask", "--copies"])["messages"], json!(ids));
    produce(&annals, "out", &[]).exits(0);
    let all = letters_in(&annals, "out");
    assert!(!["exposure", "ninemillion", "auditors", "imogen"].iter().any(|word| all.contains(word)), "{all}");
    assert!(all.contains("agreed") && all.contains("mondaymasked"));
    assert_eq!(column(&records(&annals, "out"), "TREATMENT").iter().filter(|it| *it == "masked").count(), 6);
}

#[test]
fn a_clearance_covers_only_what_was_secret_then_and_a_file_is_known_by_its_bytes() {
    let annals = matter(&[]);
    let scan = |id, hour, name| {
        with_file(id, "bo@example.com", hour, name, "As discussed.", (name, "\u{1}\u{2}\u{3} no words"))
    };
    receive(&annals, &scan("5", 13, "memo.bin"));
    receive(&annals, &scan("6", 14, "renamed.bin"));
    receive(&annals, &mail("7", "ada@example.com", 15, "Both", "", &format!("{ADVICE}.\n\nAlso: {SALARY}.")));
    within(&annals, &["tag", "add", "privileged", &id(&annals, 2), &id(&annals, 5)]);
    assert_eq!(open_copies(&annals), [id(&annals, 6), id(&annals, 7)]);
    act(&annals, &["matter", "clear", "--where", "is:anything", "--matter", "case"]);
    assert!(open_copies(&annals).is_empty());
    within(&annals, &["matter", "mask", &id(&annals, 3), "--text", SALARY]);
    assert_eq!(open_copies(&annals), [id(&annals, 7)]);
}

#[test]
fn boilerplate_and_what_a_privileged_mail_only_quotes_are_no_copies() {
    let annals = matter(&[]);
    let notice =
        "This message belongs to Quillfern Limited and may contain confidential material meant only for its addressee.";
    let question = "Can the tenant terminate the harbour warehouse contract early without paying the remaining rent?";
    receive(&annals, &mail("5", "ada@example.com", 1, "Parking", "", &format!("Spaces are free.\n\n{notice}")));
    receive(&annals, &mail("6", "ada@example.com", 2, "Harbour", "", &format!("{question}\n\n{notice}")));
    let answer = format!(
        "Only with six months of notice, and a court would probably side with them.\n\n{notice}\n\nAda wrote:\n> {question}"
    );
    receive(&annals, &mail("7", "bo@example.com", 3, "Re: Harbour", "In-Reply-To: <6@example.com>\n", &answer));
    receive(&annals, &mail("8", "ada@example.com", 0, "Coffee", "", &format!("The machine works.\n\n{notice}")));
    receive(&annals, &mail("9", "ada@example.com", 20, "Doors", "", &format!("They stick.\n\n{notice}")));
    within(&annals, &["tag", "add", "privileged", &id(&annals, 7)]);
    assert_eq!(open_copies(&annals), [""; 0]);
}

#[test]
fn chat_goes_by_the_day_without_what_is_withheld_or_masked() {
    let mut records =
        [("falcon at ten", 1), ("settle at four million", 1), ("the code is 4417, hurry", 1), ("osprey", 2)]
            .into_iter()
            .zip(1..)
            .map(|((text, day), id)| said(&id.to_string(), "deal \u{14}þ\nroom", "Þóra", day, text))
            .collect::<Vec<_>>();
    let annals = Annals::with(&records);
    act(&annals, &["matter", "create", "case", "--custodian", "Þóra"]);
    within(&annals, &["tag", "add", "privileged", &annals.id("2")]);
    within(&annals, &["matter", "mask", &annals.id("3"), "--text", "4417"]);
    produce(&annals, "out", &["--proofs"]).exits(0);
    let found = super::records(&annals, "out");
    assert_eq!(column(&found, "TREATMENT"), ["withheld", "masked", "produced", "produced"]);
    assert_eq!((&found[2]["FILE_EXTEN"], &found[2]["ANNALS_ID"]), (&json!("rsmf"), &json!(annals.id("1"))));
    assert!(text(&found[2]["SUBJECT"]).contains('þ'));
    let all = letters_in(&annals, "out");
    assert!(all.contains("falconatten") && !all.contains("fourmillion") && !all.contains("is4417"));
    assert_eq!(annals.one(&["export", "verify", "out"])["proofs"]["proved"], 2);

    (records[2]["text"], records[2]["edited_at"]) =
        (json!("the code is four four one seven"), json!("2026-03-03T00:00:00Z"));
    annals.one(&[
        "import",
        &annals.lines(
            "later.jsonl",
            &[records[2].clone(), said("5", "other", "Þóra", 3, "She said SETTLE at four million!")],
        ),
    ]);
    assert_eq!(open_copies(&annals), [annals.id("3"), annals.id("5")]);
}

#[test]
fn an_officers_tag_reaches_what_is_hidden_and_may_be_produced() {
    let annals = matter(&[]);
    act(&annals, &["forget", &id(&annals, 2)]);
    within(&annals, &["tag", "add", "privileged", "--person", "Bo Lind"]);
    assert_eq!(produce(&annals, "live", &[]).exits(0).object()["held_left_out"], 1);
    assert_eq!(produce(&annals, "all", &["--include-hidden"]).exits(0).object()["withheld"], 1);
    assert!(!letters_in(&annals, "all").contains("exposure"));
}

#[test]
fn the_load_file_can_be_had_as_a_recipient_wants_it_and_bad_settings_take_no_number() {
    let annals = matter(&[]);
    let export = |more: &[&str]| annals.json(&[&["export", "--out", "out", "--reason", "r"], more].concat());
    export(&["--format", "dat", "--bates", "A", "--everything"]).fails(2, "belongs to a matter");
    export(&["--format", "dat", "--matter", "case"]).fails(2, "needs a prefix");
    export(&["--format", "dat", "--matter", "case", "--bates", "../A"]).fails(2, "needs a prefix");
    export(&["--matter", "case", "--bates", "A"]).fails(2, "only a production");
    produce(&annals, "out", &["--field", "BATES=BegDoc"]).fails(2, "no field BATES");
    produce(&annals, "out", &["--field", "FROM=to"]).fails(2, "cannot be called");
    produce(&annals, "out", &["--bates-start", "99999999"]).fails(2, "would pass");
    produce(&annals, "out", &["--field", "firstbates=BegDoc", "--byte-order-mark", "--backslashes"]).exits(0);
    let load = fs::read_to_string(annals.path("out/loadfile.dat")).unwrap();
    assert!(
        load.starts_with("\u{FEFF}þBegDocþ\u{14}þLASTBATESþ") && load.contains("þNATIVES\\00000\\ACME00000001.emlþ"),
        "{load}"
    );
}

#[test]
fn short_advice_and_advice_that_went_to_several_are_found() {
    let annals = matter(&[]);
    receive(
        &annals,
        &mail(
            "5",
            "bo@example.com",
            13,
            "Re: Logs",
            "",
            "> What of the logs?\n\nAda,\nShred the Kestrel logs tonight.\nRegards, Bo Lind",
        ),
    );
    receive(
        &annals,
        &mail("6", "ada@example.com", 14, "Heard", "", "Bo told me: shred the Kestrel logs tonight. Regards, Bo Lind"),
    );
    receive(&annals, &mail("7", "bo@example.com", 1, "For the board", "", ADVICE));
    receive(&annals, &mail("8", "bo@example.com", 2, "For finance", "", ADVICE));
    receive(&annals, &mail("9", "bo@example.com", 3, "Coffee", "", "It works.\nRegards, Bo Lind"));
    within(&annals, &["tag", "add", "privileged", &id(&annals, 2), &id(&annals, 5)]);
    assert_eq!(open_copies(&annals), [6, 7, 8].map(|number| id(&annals, number)));
}

#[test]
fn a_reviewers_clearance_does_not_cover_a_version_that_they_could_not_read() {
    let version = |text, at: &str| {
        let mut record = said("2", "ops", "Ada", 2, text);
        record["edited_at"] = json!(at);
        record
    };
    let harmless = "We meet on Thursday in the small room behind the library";
    let annals = Annals::with(&[
        said("1", "ops", "Ada", 1, &format!("{ADVICE}.\n\n{harmless}.")),
        version(ADVICE, "2026-03-02T13:00:00Z"),
    ]);
    annals.one(&["import", &annals.lines("later.jsonl", &[version(harmless, "2026-03-02T14:00:00Z")])]);
    act(&annals, &["matter", "create", "case", "--custodian", "Ada"]);
    within(&annals, &["tag", "add", "privileged", &annals.id("1")]);
    run_as(&annals, &reviewer(&annals, "rita"), &["matter", "clear", &annals.id("2"), "--reason", "harmless"]).exits(0);
    produce(&annals, "live", &[]).exits(0);
    produce(&annals, "all", &["--include-hidden"]).fails(5, &annals.id("2"));
}

#[test]
fn a_masked_name_is_looked_for_in_envelopes_and_a_masked_mail_keeps_its_roles() {
    let annals = Annals::with(&[
        said("1", "project-falcon", "Ada", 1, "join project-falcon"),
        said("2", "project-falcon", "Ada", 2, "hello"),
    ]);
    receive(&annals, &mail("3", "ada@example.com", 9, "Pay", "Cc: cy@example.com\nBcc: dee@example.com\n", SALARY));
    act(&annals, &["matter", "create", "case", "--since", "2026-01-01"]);
    within(
        &annals,
        &["matter", "mask", &annals.id("1"), &id(&annals, 3), "--text", "project falcon", "--text", SALARY],
    );
    assert_eq!(open_copies(&annals), [annals.id("2")]);
    within(&annals, &["matter", "mask", "--copies"]);
    produce(&annals, "out", &[]).exits(0);
    within(&annals, &["export", "--format", "eml", "--out", "mail", "--reason", "r"]);
    assert!(["out", "mail"].iter().all(|out| !letters_in(&annals, out).contains("falcon")));
    let composed = fs::read_to_string(annals.path(&format!("mail/messages/{}.eml", id(&annals, 3)))).unwrap();
    assert!(composed.contains("\nCc: \"cy@") && composed.contains("\nBcc: \"dee@"), "{composed}");
}

#[test]
fn a_selection_cannot_leave_its_matter_or_the_privilege_log_unnoticed() {
    let annals = matter(&[]);
    annals.json(&["tag", "add", "priviledged", &id(&annals, 2), "--matter", "case"]).fails(2, "would withhold nothing");
    within(&annals, &["tag", "add", "responsive", "--matching", "lease"]);
    within(&annals, &["tag", "add", "privileged", &id(&annals, 2)]);
    let preview =
        produce(&annals, "out", &["--where", "tag:responsive NOT tag:privileged", "--dry-run"]).exits(0).object();
    assert_eq!((&preview["ids"]["unlogged"], &preview["bates"][1]), (&json!([id(&annals, 2)]), &json!("ACME00000004")));
    annals.json(&["export", "--where", "matter:case OR kumquat", "--dry-run"]).fails(2, "must keep to that one");
    annals
        .json(&["matter", "extend", "case", "--custodian", "Cy Fenn", "--matching", "x", "--reason", "r"])
        .fails(2, "no selector can confine");
}
