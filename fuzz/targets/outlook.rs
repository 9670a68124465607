//! What we read of .msg, winmail.dat and PST. Its seeds are binary, so it has a corpus of its own.
#![no_main]

use annals_import::Format;

libfuzzer_sys::fuzz_target!(|input: &[u8]| annals_fuzz::import(input, &[Format::Mail]));
