//! Where on a page does each glyph stand, and what does it say?
//!
//! pdf_oxide's own list of characters splits ligatures, and leaves out the text that a page states for a glyph.

use std::rc::Rc;

use foldhash::HashMap;
use pdf_oxide::{
    PdfDocument,
    content::{GraphicsStateStack, Matrix, Operator, TextElement, parse_content_stream},
    fonts::FontInfo,
    object::Object,
};

use super::field;

const FORM_DEPTH_MAX: usize = 8;

/// Measured along and across its own line, so that it makes no difference how the page is turned.
pub(super) struct Glyph {
    /// In logical order.
    pub text: String,
    pub left: f32,
    pub right: f32,
    pub baseline: f32,
    pub size: f32,
}

/// In the order in which they are drawn.
pub(super) fn of_page(pdf: &PdfDocument, page: usize) -> Option<Vec<Glyph>> {
    let mut pen = Pen { pdf, states: GraphicsStateStack::new(), glyphs: Vec::new() };
    pen.draw(&pdf.get_page_content_data(page).ok()?, &pdf.get_page_resources(page).ok()?, 0)?;
    Some(pen.glyphs)
}

struct Pen<'a> {
    pdf: &'a PdfDocument,
    states: GraphicsStateStack,
    glyphs: Vec<Glyph>,
}

impl Pen<'_> {
    fn draw(&mut self, content: &[u8], resources: &Object, depth: usize) -> Option<()> {
        let pdf = self.pdf;
        let resource = |kind: &str, name: &str| field(pdf, &field(pdf, resources, kind)?, name);
        let (mut fonts, mut marks) = (HashMap::default(), Vec::new());
        for operator in parse_content_stream(content).ok()? {
            let shown = match operator {
                Operator::Do { name } if depth < FORM_DEPTH_MAX => {
                    resource("XObject", &name).and_then(|form| self.draw_form(&form, resources, depth));
                    continue;
                }
                Operator::BeginMarkedContent { .. } => {
                    marks.push(None);
                    continue;
                }
                Operator::BeginMarkedContentDict { properties, .. } => {
                    marks.push(field(pdf, &properties, "ActualText").map(|text| (self.glyphs.len(), text)));
                    continue;
                }
                Operator::EndMarkedContent => {
                    marks.pop().flatten().and_then(|(first, text)| self.restate(first, text.as_string()?));
                    continue;
                }
                operator => self.step(operator),
            };
            if let Some(name) = self.states.current().font_name.clone().filter(|_| !shown.is_empty()) {
                let load = |name: &String| Some(Rc::new(FontInfo::from_dict(&resource("Font", name)?, pdf).ok()?));
                let font = fonts.entry(name).or_insert_with_key(load).clone();
                font.inspect(|font| shown.iter().for_each(|element| self.show(font, element)));
            }
        }
        Some(())
    }

    fn draw_form(&mut self, form: &Object, resources: &Object, depth: usize) -> Option<()> {
        field(self.pdf, form, "Subtype").filter(|kind| kind.as_name() == Some("Form"))?;
        let (content, own) = (form.decode_stream_data().ok()?, field(self.pdf, form, "Resources"));
        // Its matrix is left out, since that moves all of its glyphs alike.
        self.states.save();
        let drawn = self.draw(&content, own.as_ref().unwrap_or(resources), depth + 1);
        self.states.restore();
        drawn
    }

    /// Gives what the operator shows.
    fn step(&mut self, operator: Operator) -> Vec<TextElement> {
        let state = self.states.current_mut();
        let next_line = Matrix::translation(0.0, -state.leading).multiply(&state.text_line_matrix);
        let mut line = None;
        let mut shown = Vec::new();
        match operator {
            Operator::SaveState => self.states.save(),
            Operator::RestoreState => self.states.restore(),
            Operator::Cm { a, b, c, d, e, f } => state.ctm = Matrix { a, b, c, d, e, f }.multiply(&state.ctm),
            Operator::Tf { font, size } => (state.font_name, state.font_size) = (Some(font), size),
            Operator::Tc { char_space } => state.char_space = char_space,
            Operator::Tw { word_space } => state.word_space = word_space,
            Operator::Tz { scale } => state.horizontal_scaling = scale,
            Operator::TL { leading } => state.leading = leading,
            Operator::BeginText => line = Some(Matrix::identity()),
            Operator::Tm { a, b, c, d, e, f } => line = Some(Matrix { a, b, c, d, e, f }),
            Operator::Td { tx, ty } => line = Some(Matrix::translation(tx, ty).multiply(&state.text_line_matrix)),
            Operator::TD { tx, ty } => {
                (state.leading, line) = (-ty, Some(Matrix::translation(tx, ty).multiply(&state.text_line_matrix)));
            }
            Operator::TStar => line = Some(next_line),
            Operator::Tj { text } => shown.push(TextElement::String(text)),
            Operator::TJ { array } => shown = array,
            Operator::Quote { text } | Operator::DoubleQuote { text, .. } => {
                (line, shown) = (Some(next_line), vec![TextElement::String(text)]);
            }
            _ => {}
        }
        if let Some(line) = line {
            let state = self.states.current_mut();
            (state.text_matrix, state.text_line_matrix) = (line, line);
        }
        shown
    }

    fn show(&mut self, font: &FontInfo, element: &TextElement) {
        let state = self.states.current_mut();
        let (size, stretch) = (state.font_size, state.horizontal_scaling / 100.0);
        let codes = match element {
            TextElement::String(codes) => codes.chunks(if font.subtype == "Type0" { 2 } else { 1 }),
            TextElement::Offset(back) => {
                state.advance_text_matrix(-back / 1000.0 * size * stretch);
                return;
            }
        };
        for bytes in codes {
            let code = bytes.iter().fold(0, |code, &byte| code << 8 | u16::from(byte));
            let width = font.get_glyph_width(code) * font.font_matrix_a * size * stretch;
            let place = state.text_matrix.multiply(&state.ctm);
            // Recognised text is drawn in logical order, with a mirrored pen.
            let (scale, turn) = (place.a.hypot(place.b), place.determinant().signum());
            let (cosine, sine) = (turn * place.a / scale, turn * place.b / scale);
            let start = place.e * cosine + place.f * sine;
            let end = start + turn * width * scale;
            self.glyphs.push(Glyph {
                text: font.char_to_unicode(code.into()).unwrap_or_else(|| char::REPLACEMENT_CHARACTER.into()),
                left: start.min(end),
                right: start.max(end),
                baseline: place.f * cosine - place.e * sine,
                size: (size * place.c.hypot(place.d)).abs(),
            });
            let spacing = state.char_space + if bytes == b" " { state.word_space } else { 0.0 };
            state.advance_text_matrix(width + spacing * stretch);
        }
    }

    /// Makes one glyph of all from `first` on, which says `text`.
    fn restate(&mut self, first: usize, text: &[u8]) -> Option<()> {
        let parts = self.glyphs.drain(first.min(self.glyphs.len())..);
        let whole = parts.reduce(|whole, part| Glyph {
            left: whole.left.min(part.left),
            right: whole.right.max(part.right),
            ..if part.right - part.left > whole.right - whole.left { part } else { whole }
        })?;
        self.glyphs.push(Glyph { text: crate::text::decode(text, Some("windows-1252")).text.into(), ..whole });
        Some(())
    }
}
