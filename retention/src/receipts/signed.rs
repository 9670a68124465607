//! Is this receipt the archive's own, and unchanged? Checking needs the public key and nothing else.
//!
//! The signature is a C2SP signed note whose text is a heading and the receipt's JSON, so any verifier of such notes
//! can check it too.

use annals_archive::{Archive, Result};
use annals_log::{
    LaterFormat,
    note::{NoteError, VerifierKey},
};
use annals_proto::Position;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Receipt, page};

const HEADING: &str = "annals purge receipt v1\n";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignedReceipt {
    #[serde(flatten)]
    pub receipt: Receipt,
    /// For convenience. Whoever checks should have it from elsewhere.
    pub key: String,
    pub signature: String,
}

#[derive(Debug, thiserror::Error)]
pub enum BadReceipt {
    #[error("it is neither the JSON nor the page of a receipt")]
    Unreadable,
    #[error(transparent)]
    Signature(#[from] NoteError),
    #[error("what it shows differs from what was signed")]
    Altered,
    #[error("it {0}")]
    Later(LaterFormat),
}

/// `position` is that of the purge's audit entry. The grounds for withholding name holds and rules.
pub fn issue(archive: &Archive, position: Position, with_grounds: bool) -> Result<SignedReceipt> {
    loop {
        let reader = archive.reader()?;
        let key = reader.archive_key()?;
        let mut receipt = Receipt::of(&reader, key.name(), position)?;
        receipt.withheld.iter_mut().filter(|_| !with_grounds).for_each(|it| it.ground = "a hold or a rule".into());
        let json = serde_json::to_string(&receipt).expect("a receipt is plain data");
        let signature = archive.sign_note(&format!("{HEADING}{json}\n"))?;
        // It may have been rotated in between.
        if archive.reader()?.archive_key()? == key {
            return Ok(SignedReceipt { receipt, key: key.to_string(), signature });
        }
    }
}

/// Takes a receipt's JSON or its page, and gives what was signed.
pub fn check(text: &str, key: &VerifierKey) -> std::result::Result<Receipt, BadReceipt> {
    let text = annals_extract::text::decode(text.as_bytes(), None).text.replace("\r\n", "\n");
    let shown: Option<Value> = serde_json::from_str(&text).ok();
    let signature = match &shown {
        Some(json) => json["signature"].as_str().map(String::from),
        None => page::signature_in(&text),
    };
    let signature = signature.ok_or(BadReceipt::Unreadable)?;
    let signed = key.open(&signature)?;
    if let Some(later) = LaterFormat::of_text(HEADING, signed) {
        return Err(BadReceipt::Later(later));
    }
    let json = signed.strip_prefix(HEADING).ok_or(BadReceipt::Unreadable)?;
    let receipt = serde_json::from_str(json).map_err(|_| BadReceipt::Unreadable)?;
    let signed = SignedReceipt { receipt, key: key.to_string(), signature };
    let is_same = match shown {
        Some(shown) => serde_json::to_value(&signed).is_ok_and(|signed| signed == shown),
        None => signed.page().trim() == text.trim(),
    };
    if is_same { Ok(signed.receipt) } else { Err(BadReceipt::Altered) }
}
