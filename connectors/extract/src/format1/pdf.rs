//! What are the words in this PDF?
//!
//! lopdf reads the file and its fonts' encodings. A PDF places glyphs and need not contain spaces or line ends,
//! so this module follows the pen and puts them where the gaps are. Text comes in the order drawn.

use std::{collections::HashMap, rc::Rc};

use lopdf::{Dictionary, Document, Encoding, LoadOptions, Object, content::Content};

use super::documents::{INFLATED_BYTES_MAX, TEXT_BYTES_MAX};

const STREAM_BYTES_MAX: usize = 32 << 20;
const FORM_DEPTH_MAX: usize = 8;
const SAVED_STATES_MAX: usize = 256;

/// A gap wider than this share of the font size parts two words. Kerning stays well below it.
const WORD_GAP: f32 = 0.15;

pub(super) fn text(bytes: &[u8]) -> Option<String> {
    let options = LoadOptions::with_max_decompressed_size(STREAM_BYTES_MAX);
    let document = Document::load_mem_with_options(bytes, options).ok().filter(|it| !it.is_encrypted())?;
    let mut reader = Reader {
        document: &document,
        fonts: HashMap::new(),
        allowance: INFLATED_BYTES_MAX,
        text: String::new(),
        pen: None,
        open_forms: Vec::new(),
    };
    let mut readable = false;
    for page in document.page_iter() {
        let Ok((own, inherited)) = document.get_page_resources(page) else { continue };
        let inherited = inherited.into_iter().filter_map(|id| document.get_dictionary(id).ok());
        let resources: Vec<_> = own.into_iter().chain(inherited).collect();
        let content = document.get_page_content_with_limit(page, reader.stream_limit());
        let Some(content) = reader.charge(content.ok()) else { continue };
        readable = true;
        reader.draw(&content, &resources, State::default(), 0);
        if reader.pen.take().is_some() {
            reader.text.push_str("\n\n");
        }
    }
    readable.then_some(reader.text)
}

#[derive(Clone, Copy)]
struct Matrix([f32; 6]);

impl Default for Matrix {
    fn default() -> Self {
        Self::shift(0.0, 0.0)
    }
}

impl Matrix {
    fn shift(x: f32, y: f32) -> Self {
        Self([1.0, 0.0, 0.0, 1.0, x, y])
    }

    fn from_operands(operands: &[Object]) -> Self {
        Self(std::array::from_fn(|index| number(operands.get(index))))
    }

    fn then(self, outer: Self) -> Self {
        let ([a, b, c, d, e, f], [g, h, i, j, k, l]) = (self.0, outer.0);
        Self([a * g + b * i, a * h + b * j, c * g + d * i, c * h + d * j, e * g + f * i + k, e * h + f * j + l])
    }
}

fn number(object: Option<&Object>) -> f32 {
    object.and_then(|object| object.as_float().ok()).unwrap_or(0.0)
}

struct Font<'a> {
    encoding: Encoding<'a>,
    code_bytes: usize,
    /// First code, last code and width in units of the font size, sorted.
    widths: Vec<(u32, u32, f32)>,
    default_width: f32,
}

impl<'a> Font<'a> {
    fn load(font: &'a Dictionary, document: &'a Document, limit: usize) -> Option<Self> {
        let encoding = font.get_font_encoding_with_limit(document, limit).ok()?;
        let resolve = |object: &'a Object| document.dereference(object).ok().map(|(_, object)| object);
        let field = |dictionary: &'a Dictionary, key: &[u8]| dictionary.get_deref(key, document).ok();
        let array = |dictionary, key| field(dictionary, key).and_then(|it| it.as_array().ok()).map(Vec::as_slice);
        let run = |first: Option<&Object>, widths: &'a [Object], unit: f32| {
            let codes = number(first) as u32..=u32::MAX;
            codes.zip(widths).map(move |(code, width)| (code, code, number(resolve(width)) * unit))
        };
        let descendant = array(font, b"DescendantFonts").and_then(|fonts| resolve(fonts.first()?)?.as_dict().ok());
        let Some(descendant) = descendant else {
            let unit = array(font, b"FontMatrix").map_or(0.001, |matrix| number(matrix.first()));
            let widths = run(field(font, b"FirstChar"), array(font, b"Widths").unwrap_or_default(), unit).collect();
            return Some(Self { encoding, code_bytes: 1, widths, default_width: 0.5 });
        };
        let mut widths = Vec::new();
        let mut entries = array(descendant, b"W").unwrap_or_default().iter().map(resolve);
        while let (Some(first), Some(second), true) = (entries.next(), entries.next(), widths.len() <= 0xffff) {
            match second {
                Some(Object::Array(each)) => widths.extend(run(first, each, 0.001)),
                last => {
                    widths.push((number(first) as u32, number(last) as u32, number(entries.next().flatten()) * 0.001));
                }
            }
        }
        widths.sort_by_key(|&(first, ..)| first);
        let default_width = field(descendant, b"DW").map_or(1.0, |width| number(Some(width)) * 0.001);
        Some(Self { encoding, code_bytes: 2, widths, default_width })
    }

    fn width(&self, code: u32) -> f32 {
        let before = &self.widths[..self.widths.partition_point(|&(first, ..)| first <= code)];
        before.last().filter(|&&(_, last, _)| code <= last).map_or(self.default_width, |&(.., width)| width)
    }
}

#[derive(Clone, Default)]
struct State<'a> {
    page: Matrix,
    line: Matrix,
    glyph: Matrix,
    font: Option<Rc<Font<'a>>>,
    size: f32,
    leading: f32,
    letter_spacing: f32,
    word_spacing: f32,
    /// Horizontal scale, less one.
    stretch: f32,
}

impl State<'_> {
    fn start_line(&mut self, x: f32, y: f32) {
        self.line = Matrix::shift(x, y).then(self.line);
        self.glyph = self.line;
    }

    fn advance(&mut self, distance: f32) {
        self.glyph = Matrix::shift(distance * (1.0 + self.stretch), 0.0).then(self.glyph);
    }
}

struct Reader<'a> {
    document: &'a Document,
    /// By the address of the font's dictionary, since pages share fonts.
    fonts: HashMap<*const Dictionary, Option<Rc<Font<'a>>>>,
    allowance: usize,
    /// The forms being drawn. One that draws itself would multiply at every level.
    open_forms: Vec<&'a Dictionary>,
    text: String,
    /// Where on the page the last text ended.
    pen: Option<(f32, f32)>,
}

impl<'a> Reader<'a> {
    fn stream_limit(&self) -> usize {
        if self.text.len() < TEXT_BYTES_MAX { self.allowance.min(STREAM_BYTES_MAX) } else { 0 }
    }

    /// A failure may have inflated up to the limit first, so it costs that much.
    fn charge(&mut self, content: Option<Vec<u8>>) -> Option<Vec<u8>> {
        let cost = content.as_ref().map_or(STREAM_BYTES_MAX, |content| content.len() + 256);
        self.allowance = self.allowance.saturating_sub(cost);
        content
    }

    fn resource(&self, resources: &[&'a Dictionary], class: &[u8], name: Option<&Object>) -> Option<&'a Object> {
        let name = name?.as_name().ok()?;
        resources.iter().find_map(|&resources| {
            resources.get_deref(class, self.document).ok()?.as_dict().ok()?.get_deref(name, self.document).ok()
        })
    }

    fn font(&mut self, resources: &[&'a Dictionary], name: Option<&Object>) -> Option<Rc<Font<'a>>> {
        let font = self.resource(resources, b"Font", name)?.as_dict().ok()?;
        let (document, limit) = (self.document, self.stream_limit().min(2 << 20));
        self.fonts.entry(font).or_insert_with(|| Font::load(font, document, limit).map(Rc::new)).clone()
    }

    fn draw(&mut self, content: &[u8], resources: &[&'a Dictionary], mut state: State<'a>, depth: usize) {
        let mut saved = Vec::new();
        for operation in Content::decode_iter(content).map_while(Result::ok) {
            let operands = operation.operands.as_slice();
            let (first, second) = (number(operands.first()), number(operands.get(1)));
            match operation.operator.as_str() {
                "q" if saved.len() < SAVED_STATES_MAX => saved.push(state.clone()),
                "Q" => state = saved.pop().unwrap_or(state),
                "cm" => state.page = Matrix::from_operands(operands).then(state.page),
                "BT" => (state.line, state.glyph) = Default::default(),
                "Tm" => [state.line, state.glyph] = [Matrix::from_operands(operands); 2],
                "Td" => state.start_line(first, second),
                "TD" => {
                    state.leading = -second;
                    state.start_line(first, second);
                }
                "T*" => state.start_line(0.0, -state.leading),
                "TL" => state.leading = first,
                "Tc" => state.letter_spacing = first,
                "Tw" => state.word_spacing = first,
                "Tz" => state.stretch = first / 100.0 - 1.0,
                "Tf" => (state.font, state.size) = (self.font(resources, operands.first()), second),
                "Tj" => self.show(operands, &mut state),
                "TJ" => self.show(operands.first().and_then(|it| it.as_array().ok()).map_or(&[], |it| it), &mut state),
                "'" | "\"" => {
                    state.start_line(0.0, -state.leading);
                    self.show(&operands[operands.len().saturating_sub(1)..], &mut state);
                }
                "Do" if depth < FORM_DEPTH_MAX => {
                    self.draw_form(resources, operands.first(), state.clone(), depth + 1);
                }
                _ => {}
            }
        }
    }

    fn draw_form(
        &mut self,
        outer: &[&'a Dictionary],
        name: Option<&Object>,
        mut state: State<'a>,
        depth: usize,
    ) -> Option<()> {
        let form = self.resource(outer, b"XObject", name)?.as_stream().ok()?;
        if form.dict.get(b"Subtype").ok()?.as_name().ok()? != b"Form" || self.stream_limit() == 0 {
            return None;
        }
        if self.open_forms.iter().any(|open| std::ptr::eq(*open, &form.dict)) {
            return None;
        }
        let content = self.charge(form.get_plain_content_with_limit(self.stream_limit()).ok())?;
        let own = form.dict.get_deref(b"Resources", self.document).and_then(Object::as_dict).ok();
        let resources: Vec<_> = own.into_iter().chain(outer.iter().copied()).collect();
        if let Ok(matrix) = form.dict.get(b"Matrix").and_then(Object::as_array) {
            state.page = Matrix::from_operands(matrix).then(state.page);
        }
        self.open_forms.push(&form.dict);
        self.draw(&content, &resources, state, depth);
        self.open_forms.pop();
        Some(())
    }

    fn show(&mut self, pieces: &[Object], state: &mut State<'a>) {
        let Some(font) = state.font.clone() else { return };
        for piece in pieces {
            let Object::String(codes, _) = piece else {
                state.advance(-number(Some(piece)) * 0.001 * state.size);
                continue;
            };
            if self.text.len() >= TEXT_BYTES_MAX {
                return;
            }
            let words = font.encoding.bytes_to_string(codes).unwrap_or_default();
            self.part_from_last(state, &words);
            self.write(&words);
            let widths = codes.chunks(font.code_bytes).map(|code| {
                let spacing = state.letter_spacing + if code == b" " { state.word_spacing } else { 0.0 };
                font.width(code.iter().fold(0, |code, &byte| code << 8 | u32::from(byte))) * state.size + spacing
            });
            state.advance(widths.sum());
            let [.., x, y] = state.glyph.then(state.page).0;
            self.pen = Some((x, y));
        }
    }

    /// Measures the jump from the last text along and across the direction of writing.
    fn part_from_last(&mut self, state: &State<'a>, next: &str) {
        let Some((last_x, last_y)) = self.pen else { return };
        let [a, b, _, _, x, y] = state.glyph.then(state.page).0;
        let unit = (a * a + b * b) * state.size.abs();
        let along = ((x - last_x) * a + (y - last_y) * b) / unit;
        let across = ((y - last_y) * a - (x - last_x) * b) / unit;
        if across.abs() > 0.6 {
            self.text.truncate(self.text.trim_end_matches(' ').len());
            // A word that was hyphenated to fit the line is joined again.
            match self.text.strip_suffix('-').filter(|stem| stem.ends_with(char::is_lowercase)) {
                Some(stem) if next.starts_with(char::is_lowercase) => self.text.truncate(stem.len()),
                _ => self.text.push('\n'),
            }
        } else if !(-1.5..=WORD_GAP).contains(&along) {
            self.write(" ");
        }
    }

    fn write(&mut self, text: &str) {
        for character in text.chars() {
            match character {
                // Ligatures, which no query would match.
                '\u{fb00}'..='\u{fb04}' => {
                    self.text.push_str(["ff", "fi", "fl", "ffi", "ffl"][character as usize - 0xfb00]);
                }
                _ if character.is_whitespace() => {
                    if !self.text.ends_with([' ', '\n']) {
                        self.text.push(' ');
                    }
                }
                _ if character.is_control() || character == char::REPLACEMENT_CHARACTER => {}
                _ => self.text.push(character),
            }
        }
    }
}
