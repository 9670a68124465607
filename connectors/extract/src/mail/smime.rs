//! What is inside this S/MIME file? A signature hides nothing, and is not checked.

use annals_proto::Unread;
use cms::{content_info::ContentInfo, signed_data::EncapsulatedContentInfo};
use der::{Any, Decode, EncodingRules, Reader, SliceReader, Tag, Tagged};

const SIGNED_DATA: &str = "1.2.840.113549.1.7.2";
const ENCRYPTED_DATA: [&str; 2] = ["1.2.840.113549.1.7.3", "1.2.840.113549.1.9.16.1.23"];

/// Empty if it holds only certificates.
pub(crate) fn content(bytes: &[u8]) -> Result<Vec<u8>, Unread> {
    let outer = ContentInfo::decode(&mut reader(bytes)?).or(Err(Unread::Damaged))?;
    match &outer.content_type.to_string()[..] {
        SIGNED_DATA => signed(outer.content.value()).ok_or(Unread::Damaged),
        kind if ENCRYPTED_DATA.contains(&kind) => Err(Unread::Encrypted),
        _ => Err(Unread::UnknownKind),
    }
}

fn reader(bytes: &[u8]) -> Result<SliceReader<'_>, Unread> {
    SliceReader::new_with_encoding_rules(bytes, EncodingRules::Ber).or(Err(Unread::Damaged))
}

/// Reads no further than the content, so that an odd certificate costs nothing.
fn signed(fields: &[u8]) -> Option<Vec<u8>> {
    let mut fields = reader(fields).ok()?;
    let (_version, _algorithms): (Any, Any) = (fields.decode().ok()?, fields.decode().ok()?);
    let Some(content) = fields.decode::<EncapsulatedContentInfo>().ok()?.econtent else { return Some(Vec::new()) };
    // A program that signs as it writes gives the content as a series of strings.
    let (mut pieces, mut joined) = (reader(content.value()).ok()?, Vec::new());
    while !pieces.is_finished() {
        match pieces.decode::<Any>() {
            Ok(piece) if piece.tag() == Tag::OctetString => joined.extend(piece.value()),
            _ => return Some(content.value().into()),
        }
    }
    Some(joined)
}
