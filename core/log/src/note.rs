//! Who signed this text? The C2SP signed-note format, with Ed25519 keys.

use std::{fmt, str::FromStr};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use sha2::{Digest, Sha256};

const SIGNATURE_PREFIX: &str = "\u{2014} ";
const SIGNATURES_MAX: usize = 100;

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum NoteError {
    #[error("not a verifier key of this kind, which reads NAME+8 hex digits+base64")]
    Key,
    #[error("not a signed note: {0}")]
    Malformed(&'static str),
    #[error("the signature of {0} does not match the text")]
    BadSignature(String),
    #[error("it is not signed by {0}")]
    Unsigned(String),
    #[error("none of the keys signed it; an archive whose key was rotated has several")]
    Strangers,
}

/// A public key with its name. `KIND` is the byte that says what its signatures cover.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedKey<const KIND: u8> {
    name: String,
    key: VerifyingKey,
}

/// Signs a note's text.
pub type VerifierKey = NamedKey<1>;
/// Signs a checkpoint and the time at which it was seen: C2SP's cosignature/v1.
pub type WitnessKey = NamedKey<4>;

fn is_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|letter: char| letter.is_whitespace() || letter.is_control() || letter == '+')
}

impl<const KIND: u8> NamedKey<KIND> {
    pub fn new(name: &str, key: VerifyingKey) -> Result<Self, NoteError> {
        is_name(name).then(|| Self { name: name.to_owned(), key }).ok_or(NoteError::Key)
    }

    /// One key a line. Empty lines and those that begin with `#` are passed over.
    pub fn list(text: &str) -> Result<Vec<Self>, NoteError> {
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines.map(str::parse).collect()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn key(&self) -> &VerifyingKey {
        &self.key
    }

    pub fn id(&self) -> [u8; 4] {
        let hash = Sha256::new().chain_update(&self.name).chain_update([b'\n', KIND]).chain_update(self.key).finalize();
        [hash[0], hash[1], hash[2], hash[3]]
    }

    fn line(&self, signature: &[u8]) -> String {
        format!("{SIGNATURE_PREFIX}{} {}\n", self.name, BASE64.encode([&self.id(), signature].concat()))
    }

    /// This key's first signature line in `note`, unchecked. Empty if there is none.
    pub fn line_in(&self, note: &str) -> String {
        self.signatures_in(note).map(|(_, own)| self.line(&own[0])).unwrap_or_default()
    }

    /// The note's text and this key's signatures, of which there is at least one.
    fn signatures_in<'a>(&self, note: &'a str) -> Result<(&'a str, Vec<Vec<u8>>), NoteError> {
        let (text, lines) = split(note)?;
        let named = lines.into_iter().filter(|(name, _)| *name == self.name);
        let own: Vec<_> = named.filter_map(|(_, bytes)| Some(bytes.strip_prefix(&self.id())?.to_vec())).collect();
        if own.is_empty() { Err(NoteError::Unsigned(self.name.clone())) } else { Ok((text, own)) }
    }

    fn verify(&self, signed: &str, signature: &[u8]) -> Result<(), NoteError> {
        Signature::from_slice(signature)
            .and_then(|signature| self.key.verify_strict(signed.as_bytes(), &signature))
            .map_err(|_| NoteError::BadSignature(self.name.clone()))
    }
}

impl VerifierKey {
    /// Signs `text`, which ends in a newline, with this key's private half.
    pub fn sign(&self, private: &SigningKey, text: &str) -> String {
        assert!(text.ends_with('\n') && private.verifying_key() == self.key);
        format!("{text}\n{}", self.line(&private.sign(text.as_bytes()).to_bytes()))
    }

    /// The note's text, if this key signed it. Other keys' signatures are passed over.
    pub fn open<'a>(&self, note: &'a str) -> Result<&'a str, NoteError> {
        let (text, signatures) = self.signatures_in(note)?;
        signatures.iter().try_for_each(|signature| self.verify(text, signature)).map(|()| text)
    }
}

fn cosigned_text(seconds: u64, checkpoint: &str) -> String {
    format!("cosignature/v1\ntime {seconds}\n{checkpoint}")
}

impl WitnessKey {
    /// A signature line, to be appended to the note whose text is `checkpoint`.
    pub fn cosign(&self, private: &SigningKey, checkpoint: &str, seconds: u64) -> String {
        assert!(private.verifying_key() == self.key);
        let signature = private.sign(cosigned_text(seconds, checkpoint).as_bytes());
        self.line(&[&seconds.to_be_bytes()[..], &signature.to_bytes()].concat())
    }

    /// When this witness says that it saw the checkpoint, in seconds since 1970.
    pub fn seen_at(&self, note: &str) -> Result<u64, NoteError> {
        let (text, signatures) = self.signatures_in(note)?;
        signatures.iter().try_fold(0, |latest, bytes| {
            let (time, signature) =
                bytes.split_first_chunk().ok_or_else(|| NoteError::BadSignature(self.name.clone()))?;
            let seconds = u64::from_be_bytes(*time);
            self.verify(&cosigned_text(seconds, text), signature).map(|()| seconds.max(latest))
        })
    }
}

/// The note's text and the first of `keys` that signed it. A bad signature by any of them fails it.
pub fn open<'a, 'k>(note: &'a str, keys: &'k [VerifierKey]) -> Result<(&'a str, &'k VerifierKey), NoteError> {
    let mut opened = None;
    for key in keys {
        match key.open(note) {
            Ok(text) => opened = opened.or(Some((text, key))),
            Err(NoteError::Unsigned(_)) => {}
            Err(error) => return Err(error),
        }
    }
    opened.ok_or(NoteError::Strangers)
}

/// A note, proof or key as it was printed. Mail, editors and Windows shells change the encoding, the line endings and
/// the last newline, which are not the signer's doing.
pub fn as_printed(saved: &[u8]) -> String {
    let (text, ..) = encoding_rs::UTF_8.decode(saved);
    format!("{}\n", text.replace("\r\n", "\n").trim())
}

/// A signer's name, and its key id and signature.
pub type SignatureLine<'a> = (&'a str, Vec<u8>);

/// A note's text and signature lines, with no signature checked.
pub fn split(note: &str) -> Result<(&str, Vec<SignatureLine<'_>>), NoteError> {
    if note.contains(|letter| letter < ' ' && letter != '\n') {
        return Err(NoteError::Malformed("it holds a control character, such as a carriage return"));
    }
    let divider = note.rfind("\n\n").ok_or(NoteError::Malformed("no empty line comes before the signatures"))?;
    let lines = note[divider + 2..].strip_suffix('\n').ok_or(NoteError::Malformed("it does not end in a newline"))?;
    let lines = lines.split('\n').take(SIGNATURES_MAX + 1).map(|line| {
        let (name, encoded) = line.strip_prefix(SIGNATURE_PREFIX)?.split_once(' ')?;
        let signature = BASE64.decode(encoded).ok()?;
        (is_name(name) && signature.len() > 4).then_some((name, signature))
    });
    match lines.collect::<Option<Vec<_>>>() {
        None => Err(NoteError::Malformed("a signature line is unreadable")),
        Some(lines) if lines.len() > SIGNATURES_MAX => Err(NoteError::Malformed("it has over 100 signatures")),
        Some(lines) => Ok((&note[..=divider], lines)),
    }
}

impl<const KIND: u8> fmt::Display for NamedKey<KIND> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let encoded = BASE64.encode([&[KIND][..], self.key.as_bytes()].concat());
        write!(out, "{}+{:08x}+{encoded}", self.name, u32::from_be_bytes(self.id()))
    }
}

impl<const KIND: u8> FromStr for NamedKey<KIND> {
    type Err = NoteError;

    fn from_str(text: &str) -> Result<Self, NoteError> {
        let read = || {
            // The base64 may itself hold a plus sign.
            let (name, rest) = text.trim().split_once('+')?;
            let (id, encoded) = rest.split_once('+')?;
            let bytes = BASE64.decode(encoded).ok()?;
            let key = Self::new(name, VerifyingKey::try_from(bytes.strip_prefix(&[KIND])?).ok()?).ok()?;
            (id.len() == 8 && u32::from_str_radix(id, 16).ok()?.to_be_bytes() == key.id()).then_some(key)
        };
        read().ok_or(NoteError::Key)
    }
}
