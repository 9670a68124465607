//! When are two names the same?
//!
//! People, conversations, mailboxes, sources and labels are all compared by [`fold`], whoever asks.

use unicode_normalization::UnicodeNormalization;

use crate::words::Words;

/// Without case, a chat's `#` or `@`, and differences in spacing or in how a letter is encoded.
pub fn fold(name: &str) -> String {
    let name = name.trim();
    let bare = Some(name.trim_start_matches(|it: char| matches!(it, '#' | '@') || it.is_whitespace()))
        .filter(|bare| !bare.is_empty())
        .unwrap_or(name);
    let spaced = bare.split_whitespace().collect::<Vec<_>>().join(" ");
    if spaced.is_ascii() { spaced.to_ascii_lowercase() } else { spaced.nfc().collect::<String>().to_lowercase() }
}

/// Also without accents and punctuation, so "adá.park" is "Ada Park". Such a likeness is no proof.
pub fn fold_loosely(name: &str) -> String {
    let words: Vec<_> = Words::of(name).collect();
    if words.is_empty() || is_address(name) {
        return fold(name);
    }
    words.join(" ")
}

/// Whether it is written as a mail address, a domain such as `@example.com`, or a phone number with its country.
pub fn is_address(name: &str) -> bool {
    let name = name.trim();
    let is_mail = name.rsplit_once('@').is_some_and(|(_, domain)| domain.contains('.'));
    let is_phone =
        name.strip_prefix('+').is_some_and(|rest| rest.len() > 5 && rest.bytes().all(|it| it.is_ascii_digit()));
    is_phone || (is_mail && !name.contains(char::is_whitespace))
}

/// Whether it is written as `@example.com`. A chat's handle may be too.
pub fn is_domain(name: &str) -> bool {
    name.trim().starts_with('@') && is_address(name)
}

/// The domain of a folded address, and then each domain above it: `mail.example.com`, `example.com`.
pub fn domains_of(address: &str) -> impl Iterator<Item = &str> {
    let own = address.rsplit_once('@').map(|(_, domain)| domain);
    let all = std::iter::successors(own, |domain| domain.split_once('.').map(|(_, above)| above));
    all.filter(|domain| domain.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_loose_fold_forgives_accents_and_punctuation() {
        assert_eq!(fold("  @JOSE\u{301}\u{A0} Díaz "), "josé díaz");
        assert_ne!(fold("c++"), fold("c#"));
        assert_eq!(fold_loosely("José-Díaz"), fold_loosely("jose diaz"));
        assert_ne!(fold_loosely("a.b@example.com"), fold_loosely("a-b@example.com"));
    }

    #[test]
    fn an_address_lies_in_its_domain_and_those_above() {
        assert_eq!(Vec::from_iter(domains_of("a@mail.example.com")), ["mail.example.com", "example.com"]);
        assert_eq!(domains_of("ada.park").count(), 0);
    }
}
