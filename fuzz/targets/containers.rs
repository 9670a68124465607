//! Zip, tar, gzip, text encodings, and telling formats apart.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| annals_fuzz::import(input, &[]));
