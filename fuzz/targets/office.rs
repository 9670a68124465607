//! The XML inside an Office file. The zip around it is sound, or its checksums would turn every input away.
#![no_main]

use std::io::{Cursor, Write};

use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

const PARTS: [&str; 4] = ["word/document.xml", "ppt/slides/slide1.xml", "xl/sharedStrings.xml", "content.xml"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    zip.start_file(PARTS[input.len() % PARTS.len()], stored).unwrap();
    zip.write_all(input).unwrap();
    annals_fuzz::document("plan.docx", &zip.finish().unwrap().into_inner());
});
