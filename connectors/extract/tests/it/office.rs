use super::*;

const SCHEMAS: &str = "http://schemas.openxmlformats.org";

fn package(main: &str, kind: &str, parts: &[(&str, &[u8])]) -> Vec<u8> {
    let types = format!(
        r#"<Types xmlns="{SCHEMAS}/package/2006/content-types"><Default Extension="xml" ContentType="application/xml"/>
        <Override PartName="/{main}" ContentType="application/vnd.openxmlformats-officedocument.{kind}.main+xml"/></Types>"#
    );
    let links = links("officeDocument", main);
    zip(&[&[("[Content_Types].xml", types.as_bytes()), ("_rels/.rels", links.as_bytes())], parts].concat())
}

fn links(kind: &str, target: &str) -> String {
    format!(
        r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships">
        <Relationship Id="rId1" Type="{SCHEMAS}/officeDocument/2006/relationships/{kind}" Target="{target}"/></Relationships>"#
    )
}

pub fn docx_with(body: &str, parts: &[(&str, &[u8])]) -> Vec<u8> {
    let main =
        format!(r#"<w:document xmlns:w="{SCHEMAS}/wordprocessingml/2006/main"><w:body>{body}</w:body></w:document>"#);
    package(
        "word/document.xml",
        "wordprocessingml.document",
        &[&[("word/document.xml", main.as_bytes())], parts].concat(),
    )
}

pub fn docx(body: &str) -> Vec<u8> {
    docx_with(body, &[])
}

fn xlsx(cells: &str, parts: &[(&str, &[u8])]) -> Vec<u8> {
    let space =
        format!(r#"xmlns="{SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{SCHEMAS}/officeDocument/2006/relationships""#);
    let book =
        format!(r#"<workbook {space}><sheets><sheet name="Orders" sheetId="1" r:id="rId1"/></sheets></workbook>"#);
    let sheet = format!(r#"<worksheet {space}><sheetData><row r="1">{cells}</row></sheetData></worksheet>"#);
    let links = links("worksheet", "/xl/worksheets/sheet1.xml");
    let own = [
        ("xl/workbook.xml", book.as_bytes()),
        ("xl/_rels/workbook.xml.rels", links.as_bytes()),
        ("xl/worksheets/sheet1.xml", sheet.as_bytes()),
    ];
    package("xl/workbook.xml", "spreadsheetml.sheet", &[&own, parts].concat())
}

#[test]
fn a_workbook_gives_its_strings_numbers_results_and_comments() {
    let cells = r#"<c r="A1" t="inlineStr"><is><t>kiln shelf</t></is></c><c r="B1"><v>48150</v></c>
        <c r="C1"><f>B1*2</f><v>96300</v></c><c r="D1" t="str"><f>A1</f><v>paid late</v></c>"#;
    let comments = b"<comments><commentList><comment ref='A1'><text><r><t>ask </t></r><r><t>Bo</t></r></text></comment></commentList></comments>";
    let book = xlsx(cells, &[("xl/comments1.xml", comments)]);
    assert_says(&read("", &book), &["Orders", "kiln shelf", "48150", "96300", "paid late", "ask Bo"]);
    assert_survives_damage("a.xlsx", &book, "kiln");
}

#[test]
fn a_text_gives_its_boxes_charts_diagrams_and_embedded_files_with_no_words_glued() {
    let body = "<w:p><w:r><w:t>before</w:t></w:r><w:r><w:pict><w:txbxContent><w:p><w:r><w:t>boxed</w:t></w:r></w:p>\
        </w:txbxContent></w:pict></w:r></w:p><w:p><w:r><w:t>stone</w:t></w:r><w:r><w:t>ware</w:t></w:r><w:r><w:tab/>\
        <w:t>sacks</w:t></w:r></w:p><w:p><w:del><w:r><w:delText>struck</w:delText></w:r></w:del><w:r><w:t>kept</w:t></w:r></w:p>";
    let embedded = xlsx(r#"<c r="A1" t="inlineStr"><is><t>hidden margin</t></is></c>"#, &[]);
    let parts: [(&str, &[u8]); 4] = [
        ("word/header1.xml", b"<w:hdr><w:p><w:r><w:t>Privileged draft</w:t></w:r></w:p></w:hdr>"),
        ("word/charts/chart1.xml", b"<c:chart><c:pt><c:v>North</c:v></c:pt><c:pt><c:v>South</c:v></c:pt></c:chart>"),
        ("word/diagrams/data1.xml", b"<dgm:pt><a:p><a:r><a:t>Head potter</a:t></a:r></a:p></dgm:pt>"),
        ("word/embeddings/book.xlsx", &embedded),
    ];
    let phrases = ["before", "boxed", "stoneware sacks", "struck", "kept", "Privileged draft", "South", "Head potter"];
    assert_says(&read("", docx_with(body, &parts)), &[&phrases[..], &["hidden margin"]].concat());
}

#[test]
fn an_open_document_keeps_its_comments_out_of_its_sentences() {
    let content = "<office:document-content><text:p>fire the<office:annotation><dc:creator>Bo</dc:creator><text:p>too early\
        </text:p></office:annotation> kiln<text:s/>today</text:p><table:table-cell office:value='4815'/></office:document-content>";
    assert_says(
        &read("", zip(&[("mimetype", "x"), ("content.xml", content)])),
        &["fire the kiln today", "too early", "4815"],
    );
    let locked = [("content.xml", "\u{1}\u{2}"), ("META-INF/manifest.xml", "<manifest:encryption-data/>")];
    assert_eq!(read("", zip(&locked)).unread(), Unread::Encrypted);
}

#[test]
fn rich_text_gives_its_boxes_and_its_code_page() {
    let rtf = r"{\rtf1\ansi\ansicpg1251{\fonttbl{\f0 Arial;}}\'ef\'e5\'f7\'fc {\b hot{\*\bkmkstart x} glaze}\par
        {\shp{\*\shpinst{\sp{\sn wzName}{\sv Box}}{\shptxt boxed words\par}}}\u8364?5 end}";
    let found = read("", rtf);
    assert_says(&found, &["печь hot glaze", "boxed words", "5 end"]);
    assert!(!found.text.contains("Arial"));
}

#[test]
fn a_document_that_cannot_be_read_says_why() {
    let mut locked = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    for name in ["EncryptionInfo", "EncryptedPackage"] {
        locked.create_stream(name).unwrap().write_all(&[7; 600]).unwrap();
    }
    assert_eq!(read("a.docx", locked.into_inner().into_inner()).unread(), Unread::Encrypted);
    assert_eq!(read("a.docx", [1; 600]).unread(), Unread::Damaged);
    assert_eq!(read("a.dwg", [1; 600]).unread(), Unread::UnknownKind);
    let pictured = docx_with("<w:p/>", &[("word/media/image1.png", b"\x89PNG\r\n\x1a\n\0\0\0\0")]);
    assert_eq!(read("", pictured).unread(), Unread::Scan);
}

#[test]
fn a_chart_of_microsoft_graph_is_owned_up_to() {
    let mut chart = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    chart.create_stream("Workbook").unwrap().write_all(b"\x09\x08\x04\0\0\x06\x05\0\x0a\0\0\0").unwrap();
    chart.create_stream("\u{1}CompObj").unwrap().write_all(b"MSGraph.Chart.8").unwrap();
    assert_eq!(read("", chart.into_inner().into_inner()).unread(), Unread::UnknownKind);
}

#[test]
fn what_was_written_in_a_documents_properties_is_read_apart_from_what_it_shows() {
    let parts: [(&str, &[u8]); 3] = [
        ("docProps/core.xml", b"<c><dc:title>raku &amp; ash</dc:title><cp:revision>77</cp:revision></c>"),
        ("docProps/app.xml", b"<P><Application>Scribe</Application><Company>Kilnworks</Company></P>"),
        ("docProps/custom.xml", b"<P><property name='Matter'><vt:lpwstr>celadon</vt:lpwstr></property></P>"),
    ];
    let meta = "<office:meta><meta:generator>Scribe</meta:generator><dc:title>raku &amp; ash</dc:title>\
        <meta:keyword>Kilnworks</meta:keyword><meta:user-defined>celadon</meta:user-defined></office:meta>";
    let content = "<office:text><text:p>Shown.</text:p></office:text>";
    let rtf = r"{\rtf1{\info{\upr{\title ?}{\*\ud{\title raku & ash}}}{\*\company Kilnworks}{\creatim\yr2026}{\comment Scribe}}
        {\*\userprops{\propname Matter}\proptype30{\staticval celadon}}Shown.}";
    for bytes in [
        docx_with("<w:p><w:r><w:t>Shown.</w:t></w:r></w:p>", &parts),
        zip(&[("mimetype", ""), ("content.xml", content), ("meta.xml", meta)]),
        format!("<?xml version='1.0'?><office:document>{meta}{content}</office:document>").into(),
        rtf.into(),
    ] {
        assert_eq!(read("", bytes).into_parts(), ("Shown.".into(), "raku & ash\nKilnworks\nceladon".into()));
    }
}
