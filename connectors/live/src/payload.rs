//! How is a service's JSON read when its shape cannot be relied on?

use annals_import::json::{self, Loose, Parsed};
pub use annals_import::lines;
use annals_proto::{DAY, Micros, Original};
use serde_json::{Value, value::RawValue};

/// Lets half a surrogate pair pass, as services send when they cut a text short. The error quotes nothing.
pub fn parse(raw: &[u8]) -> Result<Parsed<'_>, String> {
    match serde_json::from_slice(raw) {
        Ok(value) => Ok(Parsed { value, bytes: raw.into() }),
        Err(error) => {
            let text = String::from_utf8_lossy(raw);
            let bytes = json::mended(&text).unwrap_or_else(|| text.into()).into_bytes();
            Ok(Parsed { value: serde_json::from_slice(&bytes).map_err(|_| json::reason(&error))?, bytes: bytes.into() })
        }
    }
}

/// To be put inside other JSON: as it is if it is JSON, and otherwise as a string.
pub fn embedded(raw: &[u8]) -> String {
    let text = String::from_utf8_lossy(raw);
    serde_json::from_str::<&RawValue>(&text).map_or_else(|_| Value::from(&*text).to_string(), RawValue::to_string)
}

/// [`json::original`], for paths that were worked out.
pub fn without(raw: &[u8], paths: &[String]) -> Original {
    json::original(raw, &paths.iter().map(String::as_str).collect::<Vec<_>>())
}

/// Seconds since 1970, as a number or a string. Zero is no time.
pub fn unix_time(value: Loose<'_>) -> Option<Micros> {
    const YEAR_9999: i64 = 253_370_764_800;
    value.number().filter(|seconds| (1..YEAR_9999).contains(seconds)).map(|seconds| seconds * 1_000_000)
}

/// The `as_of` for a name that comes with every message: the archive then notes it once a day, not each time.
pub fn day_of(at: Option<Micros>) -> Micros {
    at.map_or(0, |at| at - at % DAY)
}

/// Names something that has no id of its own by what it says, however that was spaced or escaped.
pub fn digest(value: Loose<'_>) -> String {
    blake3::hash(value.0.to_string().as_bytes()).to_hex()[..32].into()
}
