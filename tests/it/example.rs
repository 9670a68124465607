//! The README's example does what the README says.

use crate::{
    scanner::scan,
    support::{Annals, text},
};

#[test]
fn the_example_company_can_be_searched_compiled_and_made_to_forget() {
    let annals = Annals::new();
    annals.one(&["import", concat!(env!("CARGO_MANIFEST_DIR"), "/example/quillfern-slack")]);
    annals.one(&["compile"]);
    assert_eq!(annals.one(&["lint"])["faults"], 0);
    let found = annals.texts(&["search", "radio decision", "--limit", "3"]);
    assert!(found.iter().any(|message| message.contains("reversing")), "{found:?}");
    let password = text(&annals.all(&["search", "staging password"])[0]["text"]);
    assert!(password.contains("tr0wel9") && annals.wiki().contains("tr0wel9") && !annals.wiki().contains("term sheet"));
    assert_eq!(annals.one(&["purge", "--matching", "tr0wel9", "--reason", "pasted password"])["changed"], 1);
    assert_eq!(scan(&annals, "tr0wel9"), [""; 0]);
    let again = annals.run(&["purge", "--matching", "tr0wel9", "--reason", "pasted password"]).exits(0).stdout;
    assert!(again.contains("no live or forgotten message matches"), "{again}");
    annals.assert_sound();
}
