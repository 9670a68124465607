//! The query language: whatever parses must print as a query that parses back to the same.
#![no_main]

use annals_select::{Predicate, uses_syntax};

libfuzzer_sys::fuzz_target!(|text: &str| {
    uses_syntax(text);
    for read in [Predicate::parse(text, 0), Predicate::matching(text)] {
        match read {
            Ok(predicate) => assert_eq!(Predicate::parse_stored(&predicate.to_string()), Ok(predicate)),
            Err(error) => assert!((1..=text.chars().count() + 1).contains(&error.column)),
        }
    }
});
