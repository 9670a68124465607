//! Who signed this text? The C2SP signed-note format, with Ed25519 keys.

use std::{fmt, str::FromStr};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use sha2::{Digest, Sha256};

const ED25519: u8 = 1;
const SIGNATURE_PREFIX: &str = "\u{2014} ";
const SIGNATURES_MAX: usize = 100;

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum NoteError {
    #[error("not a verifier key, which reads NAME+8 hex digits+base64")]
    Key,
    #[error("not a signed note: {0}")]
    Malformed(&'static str),
    #[error("the signature of {0} does not match the text")]
    BadSignature(String),
    #[error("it is not signed by {0}")]
    Unsigned(String),
}

/// A public key with its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifierKey {
    name: String,
    key: VerifyingKey,
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|letter: char| letter.is_whitespace() || letter.is_control() || letter == '+')
}

impl VerifierKey {
    pub fn new(name: &str, key: VerifyingKey) -> Result<Self, NoteError> {
        is_name(name).then(|| Self { name: name.to_owned(), key }).ok_or(NoteError::Key)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn key(&self) -> &VerifyingKey {
        &self.key
    }

    fn id(&self) -> [u8; 4] {
        let hash =
            Sha256::new().chain_update(&self.name).chain_update([b'\n', ED25519]).chain_update(self.key).finalize();
        [hash[0], hash[1], hash[2], hash[3]]
    }

    /// Signs `text`, which ends in a newline, with this key's private half.
    pub fn sign(&self, private: &SigningKey, text: &str) -> String {
        assert!(text.ends_with('\n') && private.verifying_key() == self.key);
        let signature = [&self.id()[..], &private.sign(text.as_bytes()).to_bytes()].concat();
        format!("{text}\n{SIGNATURE_PREFIX}{} {}\n", self.name, BASE64.encode(signature))
    }

    /// The note's text, if this key signed it. Other keys' signatures are passed over.
    pub fn open<'a>(&self, note: &'a str) -> Result<&'a str, NoteError> {
        let (text, lines) = split(note)?;
        let mut signed = false;
        for (name, signature) in lines {
            if let Some(signature) = signature.strip_prefix(&self.id()).filter(|_| name == self.name) {
                Signature::from_slice(signature)
                    .and_then(|signature| self.key.verify_strict(text.as_bytes(), &signature))
                    .map_err(|_| NoteError::BadSignature(self.name.clone()))?;
                signed = true;
            }
        }
        signed.then_some(text).ok_or_else(|| NoteError::Unsigned(self.name.clone()))
    }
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

impl fmt::Display for VerifierKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let encoded = BASE64.encode([&[ED25519][..], self.key.as_bytes()].concat());
        write!(out, "{}+{:08x}+{encoded}", self.name, u32::from_be_bytes(self.id()))
    }
}

impl FromStr for VerifierKey {
    type Err = NoteError;

    fn from_str(text: &str) -> Result<Self, NoteError> {
        let read = || {
            // The base64 may itself hold a plus sign.
            let (name, rest) = text.trim().split_once('+')?;
            let (id, encoded) = rest.split_once('+')?;
            let bytes = BASE64.decode(encoded).ok()?;
            let key = Self::new(name, VerifyingKey::try_from(bytes.strip_prefix(&[ED25519])?).ok()?).ok()?;
            (id.len() == 8 && u32::from_str_radix(id, 16).ok()?.to_be_bytes() == key.id()).then_some(key)
        };
        read().ok_or(NoteError::Key)
    }
}
