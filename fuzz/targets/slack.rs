//! Lists, messages, markup and blocks.
#![no_main]

use annals_import::Format;

libfuzzer_sys::fuzz_target!(|input: &[u8]| annals_fuzz::import(input, &[Format::Slack]));
