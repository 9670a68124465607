use annals_archive::{
    Archive,
    testing::{id_of, import, record},
};
use annals_compiler::{claims::claims, compile};
use annals_proto::Record;

use crate::{DAY_MINUTES, Site, assert_well_linked, equals_replay, forget, reply};

/// Lines such as `Ada: Hello`, each a reply to the one before, on the day `day`. Their keys are `day.place`.
pub fn thread(day: i64, lines: &[&str]) -> Vec<Record> {
    let said = |(place, line): (usize, &&str)| {
        let (author, text) = line.split_once(": ").unwrap();
        let message = record(&format!("{day}.{place}"), "ops", author, day * DAY_MINUTES + place as i64, text);
        if place == 0 { message } else { reply(&format!("{day}.{}", place - 1), message) }
    };
    lines.iter().enumerate().map(said).collect()
}

/// One thread a day.
pub fn compiled(threads: &[&[&str]]) -> (Site, Archive) {
    let site = Site::new();
    let archive = site.open();
    import(&archive, (0..).zip(threads).flat_map(|(day, lines)| thread(day, lines))).unwrap();
    compile(&archive).unwrap();
    assert_well_linked(&site.pages());
    (site, archive)
}

/// Each claim of a page, as `Label: quotation`. None if there is no such page.
pub fn listed(site: &Site, path: &str) -> Vec<String> {
    let all = claims(site.pages().get(path).map_or("", String::as_str)).into_iter();
    all.map(|claim| format!("{}: {}", claim.label, claim.quotation[0]).trim_start_matches(": ").into()).collect()
}

#[test]
fn a_decision_is_marked_announced_or_agreed_to() {
    let (site, _archive) = compiled(&[
        &["Ada: Decision: the kiosk opens at nine."],
        &["Ada: We've decided to close the Leeds depot."],
        &["Ada: Shall we rename the mascot to Pip?", "Bo: Sounds good"],
        &["Ada: [VOTE] Give Cy upload rights", "Bo: +1", "Di: +1"],
        &["Ada: Shall we repaint the lobby in ochre?", "Bo: Sounds good, but not this year"],
        &["Ada: Let's replace the canteen chairs."],
        &["Ada: Have we decided to sell the van?"],
        &["Ada: If we decided to sell the forklift, who would buy it?"],
        &["Ada: I decided to take the train."],
        &["Ada: > We decided to ban biscuits.\n```\nWe decided to ban tea.\n```"],
        &["Ada: [VOTE] Move to Mars", "Bo: +1", "Di: -1"],
        &["Ada: [VOTE] Abolish Mondays", "Bo: +1", "Bo: +1"],
    ]);
    let expected = [
        "[VOTE] Give Cy upload rights",
        "Agreed: +1",
        "Shall we rename the mascot to Pip?",
        "Agreed: Sounds good",
        "We've decided to close the Leeds depot.",
        "Decision: the kiosk opens at nine.",
    ];
    assert_eq!(listed(&site, "decisions/decisions.md"), expected);
}

#[test]
fn a_question_is_answered_open_or_neither() {
    let (site, archive) = compiled(&[
        &[
            "Ada: How do I restart the label printer?",
            "Cy: No idea, sorry",
            "Bo: Hold the feed button down.",
            "Ada: That worked, thanks",
        ],
        &["Ada: Does anyone know where the projector cable went?"],
        &["Ada: Why is the loading bay flooded again?", "Bo: Which bay?"],
        &["Ada: How are you today?"],
    ]);
    let answered = ["How do I restart the label printer?", "Answer: Hold the feed button down."];
    assert_eq!(listed(&site, "questions/answered.md"), answered);
    assert_eq!(listed(&site, "questions/open.md"), ["Does anyone know where the projector cable went?"]);
    assert!(site.page("people/bo-").1.contains("## Questions they answered"));

    forget(&archive, "0.2");
    assert!(!site.holds("feed button") && !site.pages().contains_key("questions/answered.md"));
}

#[test]
fn advice_that_comes_far_down_must_name_what_was_asked_about() {
    let answers = |reply: &str| {
        let asked = "Ada: How do I restart the label printer?";
        let mut lines = thread(0, &[asked, "Ada: the green one", "Ada: by the door", reply]);
        lines.iter_mut().for_each(|line| line.parent.clear());
        let site = Site::new();
        let archive = site.open();
        import(&archive, lines).unwrap();
        compile(&archive).unwrap();
        site.pages().contains_key("questions/answered.md")
    };
    assert!(answers("Bo: You can restart the label printer from its menu."));
    assert!(!answers("Bo: You can park behind the canteen."));
}

#[test]
fn a_reply_in_a_later_chapter_closes_an_open_question() {
    let (site, archive) = compiled(&[&["Ada: Does anyone know where the projector cable went?"]]);
    import(&archive, (0..500).map(|n| record(&format!("filler{n}"), "ops", "Cy", 45 * DAY_MINUTES + n, "tick")))
        .unwrap();
    compile(&archive).unwrap();
    assert_eq!(listed(&site, "questions/open.md").len(), 1);
    import(&archive, [reply("0.0", record("late", "ops", "Bo", 40 * DAY_MINUTES, "In my drawer"))]).unwrap();
    assert_eq!(compile(&archive).unwrap().found.open_questions, 0);
    assert!(equals_replay(&archive));
}

#[test]
fn a_commitment_is_a_promise_of_work_and_has_its_date() {
    let (site, _archive) = compiled(&[
        &["Ada: I'll send the floor plan tomorrow."],
        &["Ada: #action Bo to renew the lease"],
        &["Ada: I'll be late."],
        &["Ada: If it rains I'll fix the gutter."],
        &["Ada: I won't send the invoice."],
    ]);
    assert_eq!(
        listed(&site, "commitments/commitments.md"),
        ["#action Bo to renew the lease", "I'll send the floor plan tomorrow."]
    );
    assert!(site.page("commitments/").1.contains("` · due 2026-01-02\n"));
}

#[test]
fn a_reversal_supersedes_until_it_is_forgotten() {
    let (site, archive) = compiled(&[
        &["Ada: Decision: we use Postgres for the Quokka ledger."],
        &["Ada: Decision: we use Redis for Quokka sessions."],
        &["Bo: We decided to use MySQL instead of Postgres for the ledger."],
    ]);
    let expected = [
        "Superseded: Decision: we use Postgres for the Quokka ledger.",
        "Replaced by: We decided to use MySQL instead of Postgres for the ledger.",
    ];
    assert_eq!(listed(&site, "decisions/changes.md"), expected);
    let old = id_of(&archive, "0.0");
    for (path, page) in site.pages().iter().filter(|(path, _)| !path.starts_with("transcripts/")) {
        assert!(claims(page).iter().all(|claim| claim.id != Some(old) || claim.label == "Superseded"), "{path}");
    }
    forget(&archive, "2.0");
    assert!(!site.pages().contains_key("decisions/changes.md"));
}

#[test]
fn what_is_in_doubt_is_not_listed_and_the_index_says_what_a_model_would_add() {
    let (site, _archive) = compiled(&[
        &["Ada: Well, it's official. The canteen has run out of soup."],
        &["Ada: We're moving away from that kind of kettle, it has issues."],
        &["Ada: We decided to use the green kettle for our stall. How do I descale it?"],
        &["Ada: The mayor spoke today. \"Times are hard. We have decided to close the baths. Sorry.\""],
        &["Ada: We have decided to close the baths, the mayor said."],
        &["Ada: The rota that we agreed to follow is on the fridge."],
        &["Ada: Let's plan something special for the summer!", "Bo: Sounds great"],
        &["Ada: Let's move on to the raffle.", "Bo: Agreed"],
        &["Ada: Agreed: the stairwell mural is hideous."],
        &[
            "Ada: I'll try to fix the gutter.",
            "Bo: I'm sure I'll finish the novel.",
            "Cy: I'll have to figure out the rota.",
        ],
    ]);
    let pages = site.pages();
    assert!(!pages.keys().any(|path| path.starts_with("decisions/") || path.starts_with("commitments/")));
    assert!(pages["index.md"].contains("## Latest decisions\n\nNone is listed. Rules list a decision only when"));
    assert!(pages["index.md"].contains("A model that reads the threads would add"));
}

#[test]
fn what_is_said_again_is_listed_once() {
    let (site, said) = (Site::new(), "We have decided to close the Leeds depot and sell the vans.");
    let archive = site.open();
    let places = (0..).zip(["ops", "sales", "design"]);
    import(&archive, places.map(|(day, place)| record(place, place, "Ada", day * DAY_MINUTES, said))).unwrap();
    import(
        &archive,
        thread(5, &["Bo: #action Cy to renew the lease on the yard", "Di: ACTION: Cy to renew the lease on the yard"]),
    )
    .unwrap();
    let found = compile(&archive).unwrap().found;
    assert_eq!((found.decisions, found.commitments), (1, 1));
    assert_eq!(listed(&site, "decisions/decisions.md"), [said]);
}

#[test]
fn a_quotation_is_not_cut_at_an_abbreviation_or_inside_a_mention() {
    let said = [
        "We decided to buy the kiln from Oake Bros. Ltd. in Leeds.",
        "We decided to ship to the U.S. Virgin Islands by Jan. 5 with J. Oake.",
        "We decided to stock approx. 40 of glaze No. 7 for the fair.",
        "@Mira Okonjo, we decided to repaint the lobby.",
        "<@Mira Okonjo>: we decided to sell the forklift.",
    ];
    let lines = said.map(|text| format!("Ada: {text}"));
    let threads = lines.each_ref().map(|line| [line.as_str()]);
    let (site, _archive) = compiled(&threads.each_ref().map(|thread| &thread[..]));
    assert_eq!(Vec::from_iter(listed(&site, "decisions/decisions.md").into_iter().rev()), said);
}

#[test]
fn a_newcomer_s_question_outlasts_other_people_s_talk() {
    let talk = [
        ("Cy", "The mural in the stairwell is nearly dry"),
        ("Di", "The ochre came out darker than the swatch"),
        ("Ada", "how long is the warranty on the dishwasher"),
        ("Cy", "Ochre always darkens on plaster"),
        ("Di", "A second coat of varnish might lift the colour"),
        ("Bo", "Which model?"),
        ("Ada", "the tall one"),
        ("Bo", "Three years"),
    ];
    let site = Site::new();
    let archive = site.open();
    import(&archive, (0..).zip(talk).map(|(n, (author, text))| record(&format!("{n}"), "ops", author, n, text)))
        .unwrap();
    compile(&archive).unwrap();
    assert_eq!(
        listed(&site, "questions/answered.md"),
        ["how long is the warranty on the dishwasher", "Answer: Three years"]
    );
}
