//! Which words are inflections of one another?
//!
//! Search and `word~` share this one answer, so a hold by words keeps whatever a search for them finds.

use std::{ops::Range, sync::LazyLock};

use foldhash::HashMap;
use frostem::{Algorithm, Stemmer};

use crate::{arabic, languages::Language, words::spelled_out};

/// Longer words are encoded data, and go by their start.
pub const STEM_BYTES_MAX: usize = 64;
/// A word of mixed case with more parts is encoded data.
const IDENTIFIER_PARTS_MAX: usize = 8;

/// The forms that a stemmer cannot bring together, less those that are as often another word (left, saw, bit).
const IRREGULAR_FORMS: &str = "arise arose arisen,become became,begin began begun,bend bent,bleed bled,blow blew blown,\
    break broke broken,bring brought,build built,buy bought,catch caught,choose chose chosen,come came,deal dealt,dig dug,\
    draw drew drawn,drink drank drunk,drive drove driven,eat ate eaten,fall fell fallen,feed fed,feel felt,fight fought,\
    find found,fly flew flown,forget forgot forgotten,freeze froze frozen,get got gotten,give gave given,go went gone goes,\
    grow grew grown,hang hung,hear heard,hide hid hidden,hold held,keep kept,know knew known,lead led,learn learnt,\
    lend lent,lose lost,make made,mean meant,meet met,pay paid,rebuild rebuilt,rewrite rewrote rewritten,ride rode ridden,\
    rise risen,run ran,say said,see seen,seek sought,sell sold,send sent,shake shook shaken,shoot shot,show shown,\
    sing sang sung,sit sat,sleep slept,speak spoke spoken,spend spent,stand stood,steal stole stolen,stick stuck,\
    swim swam,take took taken,teach taught,tell told,think thought,throw threw thrown,understand understood,\
    wake woke woken,wear wore worn,win won,withdraw withdrew withdrawn,write wrote written,\
    child children,criterion criteria,foot feet,index indices,man men,mouse mice,person people,tooth teeth,woman women";

static IRREGULAR: LazyLock<HashMap<String, Vec<String>>> = LazyLock::new(|| {
    let families = IRREGULAR_FORMS.split(',').map(|forms| forms.split(' ').map(stem).collect::<Vec<_>>());
    families.flat_map(|family| family.clone().into_iter().map(move |stem| (stem, family.clone()))).collect()
});

/// The stem of a word as [`Words`](crate::words::Words) gives it, in the language of its script. That of Latin letters
/// is English: [`Language::stem`] gives the others.
pub fn stem(word: &str) -> String {
    if word.len() > STEM_BYTES_MAX {
        word[..word.floor_char_boundary(STEM_BYTES_MAX)].into()
    } else if word.starts_with(arabic::is_arabic) {
        arabic::stem(word)
    } else if word.len() >= 3 && word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        Stemmer::new(Algorithm::English).stem(word).into_owned()
    } else if let Some(algorithm) = by_script(word).filter(|_| word.chars().count() >= 4) {
        let stem = Stemmer::new(algorithm).stem(&with_short_i(word)).replace('й', "и").replace('ς', "σ");
        if stem.is_empty() { word.into() } else { stem }
    } else {
        word.into()
    }
}

fn by_script(word: &str) -> Option<Algorithm> {
    match word.chars().next()? {
        '\u{400}'..='\u{4FF}' if word.contains(['і', 'є', 'ґ']) => Some(Algorithm::Ukrainian),
        '\u{400}'..='\u{4FF}' => Some(Algorithm::Russian),
        '\u{370}'..='\u{3FF}' => Some(Algorithm::Greek),
        '\u{900}'..='\u{97F}' => Some(Algorithm::Hindi),
        _ => None,
    }
}

/// Folding takes the breve off the й that ends many Russian words, and the stemmer needs it.
fn with_short_i(word: &str) -> String {
    let start = word.strip_suffix('и').filter(|start| start.ends_with(['а', 'е', 'и', 'о', 'у', 'ы', 'я']));
    start.map_or_else(|| word.into(), |start| format!("{start}й"))
}

/// The stems of all of a word's inflections: its own, those of its irregular forms and its other spelling, and its stem
/// in each other language, which only a text in that language has.
pub fn family(written: &str, plain: &str) -> Vec<String> {
    let own = stem(plain);
    let mut stems = IRREGULAR.get(&own).cloned().unwrap_or_else(|| vec![own]);
    stems.extend(spelled_out(written).map(|other| stem(&other)).filter(|other| !stems.contains(other)));
    stems.extend(Language::others().filter_map(|language| language.stem(written)));
    stems
}

/// Where the parts of `parseHTTPHeader` lie within it. None for an ordinary word.
pub fn identifier_parts(word: &str) -> Vec<Range<usize>> {
    let bytes = word.as_bytes();
    if !word.is_ascii() || word.len() > STEM_BYTES_MAX {
        return Vec::new();
    }
    // Two small letters, so that "URLs" stays whole.
    let opens_word = |at: usize| bytes.get(at + 1..at + 3).is_some_and(|next| next.iter().all(u8::is_ascii_lowercase));
    let begins_part =
        |&at: &usize| bytes[at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || opens_word(at));
    let cuts: Vec<_> = [0].into_iter().chain((1..bytes.len()).filter(begins_part)).chain([bytes.len()]).collect();
    let is_identifier = (2..=IDENTIFIER_PARTS_MAX).contains(&(cuts.len() - 1));
    cuts.windows(2).filter(|_| is_identifier).map(|cut| cut[0]..cut[1]).collect()
}
