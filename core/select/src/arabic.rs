//! Which Arabic words are one? A light stemmer: it evens out spelling, and drops the article and common endings.
//!
//! Vowel points and hamzas are already gone. Snowball's stemmer expects them, and leaves "and the" on its word.

const ARTICLES: [&str; 6] = ["وال", "بال", "كال", "فال", "لل", "ال"];
const ENDINGS: [&str; 8] = ["ها", "ان", "ات", "ون", "ين", "يه", "ه", "ي"];

pub(crate) fn is_arabic(letter: char) -> bool {
    matches!(letter, '\u{600}'..='\u{6FF}')
}

pub(crate) fn stem(word: &str) -> String {
    let even = |letter: char| match letter {
        'ة' => 'ه',
        'ى' | 'ی' => 'ي',
        'ک' => 'ك',
        'ٱ' => 'ا',
        // Both sets of digits begin at a multiple of 16.
        '٠'..='٩' | '۰'..='۹' => char::from(b'0' + (u32::from(letter) % 16) as u8),
        other => other,
    };
    let has = |letters: usize| move |rest: &&str| rest.chars().count() >= letters;
    let word: String = word.chars().map(even).collect();
    let bare = ARTICLES.iter().find_map(|article| word.strip_prefix(article).filter(has(2))).unwrap_or(&word);
    let short = ENDINGS.iter().fold(bare, |stem, ending| stem.strip_suffix(ending).filter(has(3)).unwrap_or(stem));
    // Last, and from every form alike, since a leading waw may be "and" or the word's own first letter.
    short.strip_prefix('و').filter(has(3)).unwrap_or(short).into()
}
