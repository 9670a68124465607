//! Does a policy file get a useful answer?

use annals_archive::testing::{act, import, record};
use annals_retention::policy::{self, Effect};

use crate::scripts::{guarded, run, time};

#[test]
fn each_mistake_is_named_with_its_line() {
    let rule = |keys: &str| format!("# A comment\n[[rule]]\nname = 'one'\n{keys}\n");
    for (text, expected) in [
        (rule("keep_fro = '1 year'"), "line 4: there is no key `keep_fro`; did you mean `keep_for`?"),
        (
            rule("delete_after = '1 day'\nconversation = 'hr'"),
            "line 5: there is no key `conversation`; did you mean `conversations`?",
        ),
        (rule("delete_after = '1 day'\nconversations = []"), "line 5: `conversations` is empty"),
        (rule("delete_after = '1 day'\npeople = [\n'Ada',\n' ']"), "line 7: `people` is empty"),
        (rule("delete_after = 30"), "line 4: `delete_after` takes a period"),
        (rule("delete_after = '6m'"), "line 4: `delete_after` could be months or minutes"),
        (rule("delete_after = 'forever'"), "line 4: `delete_after` cannot be forever"),
        (rule("keep_for = '1 day'\ngrace = '1 day'"), "line 5: `grace` belongs above the first [[rule]]"),
        (rule("keep_for = '1 day'\nmatching = 'R & D'"), "line 5: `matching` has a word with no letter"),
        (
            rule("keep_for = '1 day'\n[[rule]]\nname = 'ONE'\nkeep_for = '1 day'"),
            "line 5: there already is a rule named ONE",
        ),
        (rule(""), "line 2: the rule does nothing"),
        (rule("never_record = true"), "line 2: this rule would record nothing at all"),
        (rule("delete_after = '1 day'\nlocked = true"), "line 2: only a rule with `keep_for` can be locked"),
        (rule("keep_for = '1 day"), "line 4: "),
        ("[[rules]]\nname = 'one'".into(), "line 1: there is no key `rules`; did you mean `rule`?"),
        ("[rule]\nname = 'one'".into(), "line 1: begin each rule with [[rule]]"),
        ("\u{FEFF}\r\nceiling = '101%'\r\n".into(), "line 2: `ceiling` takes a share"),
    ] {
        let error = policy::parse(&text).expect_err(&text).to_string();
        assert!(error.starts_with(expected) && error.lines().count() == 1, "{text}\n{error}");
    }
}

#[test]
fn a_review_counts_real_messages_and_warns_of_a_rule_that_matches_none() {
    let (archive, fixture) = guarded();
    let places = ["general", "general", "trading", "random"].into_iter().enumerate();
    import(&archive, places.map(|(key, place)| record(&key.to_string(), place, "Ada", 0, "hello"))).unwrap();
    let all = "grace = '30 days'\n[[rule]]\nname = 'all'\ndelete_after = '1 year'\n";
    policy::set(&archive, &act(), all, None).unwrap();
    fixture.clock.set(time("1 year"));
    run(&archive, true);

    let desk = |name: &str| {
        format!("{all}[[rule]]\nname = 'desk'\nconversations = ['{name}']\nkeep_for = '7y'\ndelete_after = '7y'")
    };
    let review = policy::review(&archive, &desk("trading")).unwrap();
    assert_eq!(review.effect, Effect { kept_longer: 1, deleted_later: 1, restore: 1, ..Effect::default() });
    let rules = Vec::from_iter(review.rules.iter().map(|rule| (&rule.change[..], rule.messages)));
    assert_eq!((rules, review.warnings), (vec![("unchanged", 4), ("added", 1)], Vec::new()));

    let warnings = policy::review(&archive, &desk("tradign")).unwrap().warnings;
    assert!(warnings[0].problem.ends_with("did you mean \"trading\"?"), "{warnings:?}");
    assert_eq!(warnings[1].to_string(), "line 5: rule desk matches no message");
    assert!(policy::set(&archive, &act(), all, Some(0)).is_err(), "version 1 has been set since");
}

#[test]
fn the_example_policies_can_be_set() {
    let files = Vec::from_iter(std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../config/policies")).unwrap());
    assert!(files.len() >= 3);
    for file in files {
        let ((archive, _fixture), text) = (guarded(), std::fs::read_to_string(file.unwrap().path()).unwrap());
        assert!(!policy::set(&archive, &act(), &text, None).unwrap().policy.rules.is_empty());
        assert!(policy::review(&archive, &text).unwrap().rules.iter().all(|rule| rule.change == "unchanged"));
    }
}
