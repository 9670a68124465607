//! result.json, and the mending of its JSON.
#![no_main]

use annals_import::Format;

libfuzzer_sys::fuzz_target!(|input: &[u8]| annals_fuzz::import(input, &[Format::Telegram]));
