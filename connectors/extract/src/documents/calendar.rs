//! What does this invitation or contact card say?

use calcard::{
    Entry, Parser,
    icalendar::{ICalendar, ICalendarComponentType, ICalendarParameterName, ICalendarProperty, ICalendarValue, Uri},
    vcard::{VCard, VCardProperty, VCardValue},
};

use crate::{Extracted, Extractor, html, lines::Known, text::Decoded};

pub(super) fn read(extractor: &mut Extractor, decoded: &Decoded<'_>) -> Extracted {
    let source = Extracted::of_decoded(decoded);
    let (mut parser, mut lines, mut files) = (Parser::new(&decoded.text), Vec::new(), Extracted::default());
    loop {
        match parser.entry() {
            Entry::ICalendar(calendar) => add_calendar(extractor, &calendar, &mut lines, &mut files),
            Entry::VCard(card) => add_card(&card, &mut lines),
            Entry::InvalidLine(line) => lines.push(line),
            Entry::Eof => break,
            // Its words are then taken as they are written.
            _ => return Extracted { text: source.text.replace("\n ", "").replace("\\n", "\n"), ..source },
        }
    }
    let mut found = Extracted::nothing(source.unread());
    Known::default().add_new_lines(&lines.join("\n"), &mut found.text);
    found.body_bytes = found.text.len() as u64;
    found.append("", files);
    found
}

fn add_calendar(extractor: &mut Extractor, calendar: &ICalendar, lines: &mut Vec<String>, files: &mut Extracted) {
    use ICalendarComponentType::{Daylight, Standard, VTimezone};
    use ICalendarProperty::{Dtend, Dtstart, Due, Other, Prodid, Uid, Version};
    let components =
        calendar.components.iter().filter(|it| !matches!(it.component_type, VTimezone | Standard | Daylight));
    for entry in components.flat_map(|component| &component.entries) {
        let names = entry.params.iter().filter(|parameter| parameter.name == ICalendarParameterName::Cn);
        lines.extend(names.filter_map(|parameter| parameter.value.as_text()).map(String::from));
        for value in &entry.values {
            match (&entry.name, value) {
                (Prodid | Uid | Version, _) => {}
                (Other(name), _) if name.to_ascii_uppercase().starts_with("X-MICROSOFT-CDO") => {}
                (Other(_), ICalendarValue::Text(text)) if text.starts_with('<') => lines.push(html::to_text(text)),
                (_, ICalendarValue::Text(text) | ICalendarValue::Uri(Uri::Location(text))) => {
                    lines.push(text.trim_start_matches("mailto:").into());
                }
                (_, ICalendarValue::Binary(bytes)) => files.append("", extractor.read("", "", bytes)),
                (_, ICalendarValue::Uri(Uri::Data(data))) => files.append("", extractor.read("", "", &data.data)),
                (Dtstart | Dtend | Due, ICalendarValue::PartialDateTime(time)) => {
                    let [year, month, day] = [time.year, time.month.map(u16::from), time.day.map(u16::from)];
                    lines.extend(
                        year.zip(month).zip(day).map(|((year, month), day)| format!("{year}-{month:02}-{day:02}")),
                    );
                }
                _ => {}
            }
        }
    }
}

fn add_card(card: &VCard, lines: &mut Vec<String>) {
    let entries = card.entries.iter();
    for entry in entries.filter(|it| !matches!(it.name, VCardProperty::Version | VCardProperty::Prodid)) {
        let values = entry.values.iter().flat_map(|value| match value {
            VCardValue::Text(text) => std::slice::from_ref(text),
            VCardValue::Component(texts) => texts,
            _ => &[],
        });
        lines.push(Vec::from_iter(values.map(String::as_str)).join(" "));
    }
}
