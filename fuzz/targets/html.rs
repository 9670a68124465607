//! HTML to text.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| annals_fuzz::document("page.html", input));
