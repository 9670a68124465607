//! In which order were the letters of this page typed, if some of them run from right to left?
//!
//! A PDF has them as they stand on the page. pdf_oxide turns a line round only if all of it runs one way, so a number or
//! a Latin name leaves the words backwards. Here the Unicode algorithm that laid each line out is run on it once more,
//! which undoes it.

use pdf_oxide::PdfDocument;
use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};

use super::glyphs::{self, Glyph};
use crate::lines::Known;

/// As shares of the font's size: a gap that parts two words, and a step up or down that begins a new line.
const WORD_GAP: f32 = 0.15;
const LINE_STEP: f32 = 0.6;

/// `text` is what pdf_oxide made of the page.
pub(super) fn in_logical_order(pdf: &PdfDocument, page: usize, text: String) -> String {
    let letters = |text: &str| text.chars().filter(|&letter| is_right_to_left(letter)).count();
    let Some(glyphs) = (letters(&text) > 0).then(|| glyphs::of_page(pdf, page)).flatten() else { return text };
    let is_one_line =
        |one: &Glyph, next: &Glyph| (one.baseline - next.baseline).abs() < LINE_STEP * one.size.max(next.size);
    let lines = Vec::from_iter(glyphs.chunk_by(is_one_line).map(from_left_to_right));
    let all = String::from_iter(glyphs.iter().map(|glyph| &glyph.text[..]));
    let page_level = level_of(&all);
    let mut ordered = Vec::from_iter(lines.iter().map(|line| as_typed(line, page_level))).join("\n");
    // It reads more kinds of font, so whatever else it found is kept.
    let has_more = letters(&text) * 4 > letters(&ordered) * 5;
    let others = Vec::from_iter(text.lines().filter(|line| has_more || letters(line) == 0));
    Known::of(&ordered).add_new_lines(&others.join("\n"), &mut ordered);
    ordered
}

fn is_right_to_left(letter: char) -> bool {
    letter >= '\u{590}' && matches!(bidi_class(letter), BidiClass::R | BidiClass::AL)
}

/// The direction of most of its letters.
fn level_of(text: &str) -> Level {
    let lead = |letter| if is_right_to_left(letter) { 1 } else { -i64::from(bidi_class(letter) == BidiClass::L) };
    if text.chars().map(lead).sum::<i64>() > 0 { Level::rtl() } else { Level::ltr() }
}

/// A line's letters, each with its vowel points, and the spaces between them.
fn from_left_to_right(line: &[Glyph]) -> Vec<String> {
    let is_point = |glyph: &&Glyph| glyph.text.chars().all(|it| bidi_class(it) == BidiClass::NSM);
    let (points, mut bases): (Vec<_>, Vec<_>) = line.iter().partition(is_point);
    bases.sort_by(|one, other| (one.left + one.right).total_cmp(&(other.left + other.right)));
    let mut texts = Vec::from_iter(bases.iter().map(|base| base.text.clone()));
    for point in points {
        let next = bases.partition_point(|base| base.left + base.right < point.left + point.right);
        let distance = |&at: &usize| (bases[at].left - point.left).max(point.left - bases[at].right);
        let beside = (next.saturating_sub(1)..bases.len().min(next + 1)).filter(|&at| !texts[at].trim().is_empty());
        if let Some(at) = beside.min_by(|one, other| distance(one).total_cmp(&distance(other))) {
            texts[at].push_str(&point.text);
        }
    }
    let (mut spaced, mut reached) = (Vec::<String>::new(), f32::INFINITY);
    for (base, text) in bases.into_iter().zip(texts) {
        let is_apart = base.left - reached > WORD_GAP * base.size && text != " ";
        spaced.extend((is_apart && spaced.last().is_some_and(|last| last != " ")).then(|| " ".into()));
        reached = if spaced.is_empty() { base.right } else { reached.max(base.right) };
        spaced.push(text);
    }
    spaced
}

fn as_typed(line: &[String], page_level: Level) -> String {
    let strong = |letter: &char| is_right_to_left(*letter) || bidi_class(*letter) == BidiClass::L;
    // One character stands for each, so that a ligature is not turned round.
    let stand_in = |text: &String| text.chars().rfind(strong).or_else(|| text.chars().next()).unwrap_or(' ');
    let stand_ins = String::from_iter(line.iter().map(stand_in));
    // A line with the same direction at both ends has that one.
    let ends = [stand_ins.chars().find(strong), stand_ins.chars().rfind(strong)].map(|end| end.map(is_right_to_left));
    let level = match ends {
        [Some(true), Some(true)] => Level::rtl(),
        [Some(false), Some(false)] if level_of(&stand_ins).is_ltr() => Level::ltr(),
        _ => page_level,
    };
    let levels = ParagraphBidiInfo::new(&stand_ins, Some(level)).reordered_levels_per_char(0..stand_ins.len());
    String::from_iter(ParagraphBidiInfo::reorder_visual(&levels).into_iter().map(|at| &line[at][..])).trim().into()
}
