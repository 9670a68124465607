//! Headers, date order, placeholders and names.
#![no_main]

use annals_import::Format;

libfuzzer_sys::fuzz_target!(|input: &[u8]| annals_fuzz::import(input, &[Format::WhatsApp]));
