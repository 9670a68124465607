//! A page's drawing operations. The file around them is sound, since reading that is lopdf's work.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| annals_fuzz::document("paper.pdf", &pdf(input)));

/// The page is also a form that it can draw.
fn pdf(content: &[u8]) -> Vec<u8> {
    let stream = |keys: &str| {
        [format!("<<{keys}/Length {}>>stream\n", content.len()).as_bytes(), content, b"\nendstream"].concat()
    };
    let objects = [
        b"<</Type/Catalog/Pages 2 0 R>>".to_vec(),
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>".to_vec(),
        b"<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</Font<</F1 5 0 R>>/XObject<</X1 6 0 R>>>>>>".to_vec(),
        stream(""),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding/FirstChar 97/Widths[500 600]>>"
            .to_vec(),
        stream("/Type/XObject/Subtype/Form"),
    ];
    let (mut file, mut offsets) = (b"%PDF-1.4\n".to_vec(), String::new());
    for (object, number) in objects.iter().zip(1..) {
        offsets += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), object, b"\nendobj\n"].concat());
    }
    let (size, start) = (objects.len() + 1, file.len());
    let end = format!(
        "xref\n0 {size}\n0000000000 65535 f \n{offsets}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{start}\n%%EOF"
    );
    [&file, end.as_bytes()].concat()
}
