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
fn a_newer_statement_supersedes_until_it_is_forgotten() {
    let (site, archive) = compiled(&[
        &["Ada: Decision: we use Postgres for billing."],
        &["Ada: Decision: we use Redis for sessions."],
        &["Bo: We decided to use MySQL for billing instead."],
        &["Cy: The product launch is on 3 March."],
        &["Di: The product launch has moved to 17 March."],
    ]);
    let expected = [
        "Superseded: The product launch is on 3 March.",
        "Replaced by: The product launch has moved to 17 March.",
        "Superseded: Decision: we use Postgres for billing.",
        "Replaced by: We decided to use MySQL for billing instead.",
    ];
    assert_eq!(listed(&site, "decisions/changes.md"), expected);
    let old = id_of(&archive, "0.0");
    for (path, page) in site.pages().iter().filter(|(path, _)| !path.starts_with("transcripts/")) {
        assert!(claims(page).iter().all(|claim| claim.id != Some(old) || claim.label == "Superseded"), "{path}");
    }
    forget(&archive, "2.0");
    assert_eq!(listed(&site, "decisions/changes.md"), expected[..2]);
}

#[test]
fn a_conflict_is_disputed_until_something_settles_it() {
    let (site, archive) = compiled(&[
        &["Ada: The rate limit is 100 requests a minute."],
        &["Bo: The rate limit is 500 requests a minute."],
        &["Ada: We decided to drop the Leeds depot.", "Cy: I disagree, it pays for itself."],
        &["Ada: The audit deadline is 3 March."],
        &["Bo: The audit deadline is March 3rd."],
    ]);
    let expected = [
        "Disputed: We decided to drop the Leeds depot.",
        "Against: I disagree, it pays for itself.",
        "Disputed: The rate limit is 500 requests a minute.",
        "Against: The rate limit is 100 requests a minute.",
    ];
    assert_eq!(listed(&site, "decisions/changes.md"), expected);

    let mut later = thread(9, &["Cy: Correction: the rate limit is 500 requests a minute."]);
    later.push(reply("2.1", record("yields", "ops", "Cy", 3 * DAY_MINUTES, "Agreed, after seeing the figures.")));
    import(&archive, later).unwrap();
    let found = compile(&archive).unwrap().found;
    assert_eq!((found.disputed, found.superseded), (0, 1));
}

#[test]
fn weak_signs_of_a_decision_add_up() {
    let decided = [
        "Spoke to the landlord, and the kiosk stays in the foyer.",
        "We're shelving the loyalty card.",
        "Fine, enough debate. Green aprons.",
        "Parking permits are mandatory as of Monday.",
    ];
    let undecided = [
        "The kiosk stays warm in the foyer.",
        "Spoke to the landlord about the drains.",
        "We're probably shelving the gift vouchers.",
        "If sales fall, we're dropping the soup.",
        "I heard that the sign reads \"we're moving to Leeds\".",
        "We're looking at new tills.",
    ];
    let lines: Vec<_> = decided.iter().chain(&undecided).map(|text| format!("Ada: {text}")).collect();
    let threads: Vec<_> = lines.iter().map(|line| [line.as_str()]).collect();
    let (site, _archive) = compiled(&threads.iter().map(|thread| &thread[..]).collect::<Vec<_>>());
    assert_eq!(Vec::from_iter(listed(&site, "decisions/decisions.md").into_iter().rev()), decided);
}

#[test]
fn a_plain_statement_is_a_decision_when_the_group_was_asked_to_choose() {
    let (site, _archive) = compiled(&[
        &["Ada: Do we keep the Sunday shift?", "Bo: The shift stays."],
        &["Ada: How was the storm?", "Bo: The awning stays."],
    ]);
    assert_eq!(listed(&site, "decisions/decisions.md"), ["The shift stays."]);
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
