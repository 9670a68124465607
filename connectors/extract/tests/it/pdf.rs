use super::*;

const HELVETICA: &str = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>";

pub fn stream(entries: &str, content: &str) -> String {
    format!("<<{entries}/Length {}>>\nstream\n{content}\nendstream", content.len())
}

/// One page. The font is object 5, and `objects` begins with it.
pub fn pdf(catalog: &str, page: &str, content: &str, objects: &[&str]) -> Vec<u8> {
    let own = [
        &format!("<</Type/Catalog/Pages 2 0 R{catalog}>>"),
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        &format!(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>/XObject<</X 6 0 R>>>>{page}>>"
        ),
        &stream("", content),
    ];
    let (mut file, mut table) = (String::from("%PDF-1.7\n"), String::from("0000000000 65535 f \n"));
    for (object, number) in own.iter().chain(objects).zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let size = own.len() + objects.len() + 1;
    format!("{file}xref\n0 {size}\n{table}trailer<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF", file.len()).into()
}

#[test]
fn notes_forms_and_files_are_read_with_the_page() {
    let objects = [
        HELVETICA,
        "<</Type/Annot/Subtype/Widget/FT/Tx/T(payee)/V(Clay Works)/Rect[0 0 9 9]>>",
        "<</Type/Annot/Subtype/Text/Contents(check the total)/Rect[0 0 9 9]>>",
        &stream("/Type/EmbeddedFile", "twelve sacks"),
    ];
    let catalog = "/AcroForm<</Fields[6 0 R]>>/Names<</EmbeddedFiles<</Names[(a)<</F(order.txt)/EF<</F 8 0 R>>>>]>>>>";
    let file = pdf(catalog, "/Annots[6 0 R 7 0 R]", "BT/F 12 Tf 50 700 Td(An invoice)Tj ET", &objects);
    assert_says(&read("", &file), &["An invoice", "Clay Works", "check the total", "twelve sacks"]);
    assert_survives_damage("a.pdf", &file, "invoice");
}

#[test]
fn a_font_may_name_a_standard_map_for_its_codes() {
    let font = "<</Type/Font/Subtype/Type0/BaseFont/STSong-Light/Encoding/GBK-EUC-H/DescendantFonts[<</Type/Font/Subtype/CIDFontType0\
        /BaseFont/STSong-Light/CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 2>>>>]>>";
    assert_says(&read("", pdf("", "", "BT/F 12 Tf 50 700 Td<CCD5B4C9>Tj ET", &[font])), &["陶瓷"]);
}

/// The letters a to z stand for Hebrew ones, and `~` for an Arabic ligature.
fn right_to_left(content: &str) -> Extracted {
    let font = format!(
        "<</Type/Font/Subtype/TrueType/BaseFont/Any/FirstChar 32/LastChar 126/Widths[{}]/ToUnicode 6 0 R>>",
        "500 ".repeat(95)
    );
    let map = "1 begincodespacerange<00><FF>endcodespacerange\n2 beginbfrange\n<20><5A><0020>\n<61><7A><05D0>\nendbfrange\n\
        3 beginbfchar\n<7E><06440627>\n<7D><0633>\n<7C><0645>\nendbfchar";
    read("", pdf("", "", &format!("BT/F 12 Tf {content} ET"), &[&font, &stream("", map)]))
}

#[test]
fn right_to_left_lines_come_as_they_were_typed_among_numbers_and_latin_names() {
    assert_says(&right_to_left("50 700 Td(ihg 1250 fed CLAY WORKS cba)Tj"), &["אבג CLAY WORKS דהו 1250 זחט"]);
    assert_says(&right_to_left("50 700 Td(SIGNED BY fed cba TODAY)Tj"), &["SIGNED BY אבג דהו TODAY"]);
    // Drawn from the right, word by word, on a page that lies on its side.
    assert_says(&right_to_left("0 1 -1 0 300 300 Tm(cba)Tj -30 0 Td(1250)Tj -24 0 Td(fed)Tj"), &["אבג 1250 דהו"]);
    assert_says(&right_to_left("50 700 Td(7 |~})Tj"), &["سلام 7"]);
    assert_says(&right_to_left("50 700 Td(7 |)Tj/Span<</ActualText<FEFF06440627>>>BDC(A)Tj EMC(})Tj"), &["سلام 7"]);
}

#[test]
fn a_page_that_is_a_picture_is_a_scan_and_a_blank_one_is_not() {
    let picture =
        stream("/Type/XObject/Subtype/Image/Width 2/Height 2/BitsPerComponent 8/ColorSpace/DeviceGray", "azza");
    assert_eq!(read("", pdf("", "", "600 0 0 800 0 0 cm/X Do", &[HELVETICA, &picture])).unread(), Unread::Scan);
    assert_eq!(read("", pdf("", "", "", &[HELVETICA])).unread(), Unread::None);
}

#[test]
fn content_that_cannot_be_inflated_is_owned_up_to() {
    let broken = stream("/Filter/FlateDecode", "\u{7}\u{7}\u{7}\u{7}\u{7}\u{7}");
    for contents in ["/Contents 6 0 R", "/Contents[4 0 R 6 0 R]"] {
        let file = pdf("", contents, "BT/F 12 Tf 50 700 Td(An invoice)Tj ET", &[HELVETICA, &broken]);
        assert_eq!(read("", file).unread(), Unread::Damaged, "{contents}");
    }
}

#[test]
fn properties_and_bookmarks_are_read_apart_from_the_pages() {
    let objects = [HELVETICA, "<</First 7 0 R>>", "<</Title(tenmoku)>>"];
    let bytes = pdf("/Outlines 6 0 R", "", "BT/F 12 Tf 50 700 Td(Shown.)Tj ET", &objects);
    let info = "/Info<</Title<FEFF007200E2006B0075>/Producer(Scribe)/Matter(celadon)>>/Root";
    let found = read("a.pdf", String::from_utf8(bytes).unwrap().replace("/Root", info));
    assert_eq!(found.into_parts(), ("Shown.".into(), "celadon\nrâku\ntenmoku".into()));
}
