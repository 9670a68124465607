//! How are proofs and omissions written down? As JSON Lines, with bytes in base64.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    path::Path,
};

use annals_log::listing;
use annals_proto::{MessageId, Position};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};

use super::{Claim, Part, Reason, payload::PAYLOAD_BYTES_MAX};

/// Room for the largest payload in base64, and for its claims.
const LINE_BYTES_MAX: usize = PAYLOAD_BYTES_MAX / 2 * 3;

#[derive(Serialize, Deserialize)]
pub(super) struct Proof {
    pub id: MessageId,
    pub files: Vec<Claim>,
    pub position: Position,
    pub header: Base64<Vec<u8>>,
    /// The inclusion proof, from the leaf up.
    pub hashes: Vec<Base64<[u8; 32]>>,
    pub key: Base64<[u8; 32]>,
    pub sealed: Base64<Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Omission {
    /// `None` for a file that is no item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<MessageId>,
    pub reason: Reason,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The RSMF file that has it as an event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event_in: Option<String>,
}

impl Omission {
    pub fn of(id: MessageId, reason: Reason, claims: Vec<Claim>) -> Self {
        let (mut events, files): (Vec<_>, Vec<_>) = claims.into_iter().partition(|claim| claim.holds == Part::Event);
        let files = files.into_iter().map(|claim| claim.path).collect();
        Self { id: Some(id), reason, files, event_in: events.pop().map(|claim| claim.path) }
    }
}

pub(super) struct Base64<T>(pub T);

impl<T: AsRef<[u8]>> Serialize for Base64<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64.encode(&self.0))
    }
}

impl<'de, T: TryFrom<Vec<u8>>> Deserialize<'de> for Base64<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64.decode(String::deserialize(deserializer)?).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or_else(|| serde::de::Error::custom("not base64 of the right length"))
    }
}

pub(super) fn write(mut out: impl Write, line: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut out, line)?;
    out.write_all(b"\n")
}

pub(super) fn read<T: DeserializeOwned>(folder: &Path, name: &str, mut visit: impl FnMut(T)) -> Result<(), String> {
    let unreadable = |error| format!("cannot read {name}: {error}");
    let mut file = BufReader::new(listing::open_regular(&folder.join(name)).map_err(unreadable)?);
    let (mut line, mut number) = (Vec::new(), 0_u64);
    while (&mut file).take(LINE_BYTES_MAX as u64).read_until(b'\n', &mut line).map_err(unreadable)? > 0 {
        number += 1;
        // The parser's own error may quote the line.
        let parsed = line.strip_suffix(b"\n").and_then(|line| serde_json::from_slice(line).ok());
        visit(parsed.ok_or_else(|| format!("{name}, line {number}: it is malformed, cut short or too long"))?);
        line.clear();
    }
    Ok(())
}
