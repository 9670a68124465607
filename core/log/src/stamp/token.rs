//! What is an authority asked, and does its reply hold? RFC 3161, and as much of CMS (RFC 5652) as that uses.
//!
//! The reply is walked and not decoded whole, because a signature covers the bytes as they came, and a typed decoder
//! sorts sets and refuses the kinds of certificate that it does not know. Who signed is left to `roots`.

use der::{
    Decode, Encode, Reader, Sequence, SliceReader, Tag, TagNumber, Tagged,
    asn1::{AnyRef, OctetString},
    oid::{AssociatedOid, ObjectIdentifier},
};
use jiff::{RoundMode, SignedDuration, Timestamp, TimestampRound, Unit, civil::DateTime, tz::Offset};
use rustls_pki_types::{CertificateDer, SignatureVerificationAlgorithm};
use sha1::Sha1;
use sha2::{Digest, Sha256};
use x509_cert::{
    Certificate,
    ext::pkix::{ExtendedKeyUsage, KeyUsage},
    spki::AlgorithmIdentifierRef,
};

use super::algorithms::{self, Sha2};

const SIGNED_DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.2");
const TST_INFO: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.16.1.4");
const CONTENT_TYPE: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.3");
const MESSAGE_DIGEST: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.4");
const SIGNING_CERTIFICATE: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.16.2.12");
const SIGNING_CERTIFICATE_V2: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.16.2.47");
pub(super) static TIME_STAMPING: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.8");
/// `[0]`, which holds a signed structure's certificates and a signer's signed attributes.
const FIRST_OPTION: Tag = Tag::ContextSpecific { constructed: true, number: TagNumber(0) };

/// Each completes a sentence that begins "the reply".
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum TokenError {
    #[error("is not an RFC 3161 time stamp")]
    Malformed,
    #[error("is a refusal, with status {status}: {reason}")]
    Refused { status: u8, reason: &'static str },
    #[error("stamps something else than the checkpoint")]
    OtherImprint,
    #[error("answers another request: its nonce is not the one that was sent")]
    OtherNonce,
    #[error("lacks the certificate that it names as its signer's")]
    NoCertificate,
    #[error("uses the hash {0}, and only SHA-256, SHA-384 and SHA-512 are taken")]
    UnknownHash(ObjectIdentifier),
    #[error("does not match its signature, or that is not by RSA of 2048 to 8192 bits, P-256 or P-384")]
    BadSignature,
    #[error("is signed under a certificate that is not for time stamping alone")]
    OtherUsage,
    #[error("is dated outside the validity of its signer's certificate")]
    OutsideValidity,
}

impl From<der::Error> for TokenError {
    fn from(_: der::Error) -> Self {
        Self::Malformed
    }
}

use TokenError::Malformed;
type Result<T> = std::result::Result<T, TokenError>;

#[derive(Sequence)]
struct Imprint<'a> {
    algorithm: AlgorithmIdentifierRef<'a>,
    hash: OctetString,
}

#[derive(Sequence)]
struct Request<'a> {
    version: u8,
    imprint: Imprint<'a>,
    nonce: u64,
    wants_certificate: bool,
}

#[derive(Default, Sequence)]
#[asn1(tag_mode = "IMPLICIT")]
struct Accuracy {
    seconds: Option<u32>,
    #[asn1(context_specific = "0", optional = "true")]
    millis: Option<u16>,
    #[asn1(context_specific = "1", optional = "true")]
    micros: Option<u16>,
}

/// A `TimeStampReq` for the SHA-256 of `data`.
pub fn request(data: &[u8], nonce: u64) -> Vec<u8> {
    let algorithm = AlgorithmIdentifierRef { oid: Sha256::OID, parameters: Some(AnyRef::NULL) };
    let imprint = Imprint { algorithm, hash: OctetString::new(Sha2::Bits256.of(data)).expect("a hash is short") };
    Request { version: 1, imprint, nonce, wants_certificate: true }.to_der().expect("a request is short")
}

/// A reply that stamps the right data, and is signed under the time-stamping certificate that it carries.
pub struct Token {
    pub(super) made_at: Timestamp,
    pub(super) existed_by: Timestamp,
    signer: Certificate,
    pub(super) signer_bytes: CertificateDer<'static>,
    /// All that it carries, from which a chain is built.
    pub(super) certificates: Vec<CertificateDer<'static>>,
}

impl Token {
    /// Opens a `TimeStampResp`. Only whoever sent the request knows its `nonce`.
    pub fn open(reply: &[u8], data: &[u8], nonce: Option<u64>) -> Result<Self> {
        let signed_data = parts(granted(reply)?)?;
        let [_version, _hashes, content, ref options @ .., signers] = signed_data[..] else { return Err(Malformed) };
        let statement = content_of(content, TST_INFO)?.decode_as::<OctetString>()?;
        let mut certificates = Vec::new();
        for certificate in tagged(options, FIRST_OPTION).map_or(Ok(Vec::new()), parts)? {
            certificates.push(CertificateDer::from(certificate.to_der()?));
        }
        let (signer, signer_bytes) = check_signature(only_part(signers)?, statement.as_bytes(), &certificates)?;
        let (made_at, existed_by) = read_statement(statement.as_bytes(), data, nonce)?;
        check_usage(&signer)?;
        if !is_valid_at(&signer, made_at) {
            return Err(TokenError::OutsideValidity);
        }
        Ok(Self { made_at, existed_by, signer, signer_bytes, certificates })
    }

    /// The subject of the signer's certificate, fit to print.
    pub fn authority(&self) -> String {
        self.signer.tbs_certificate().subject().to_string().replace(char::is_control, " ")
    }
}

/// The members of a sequence or a set, in the order in which they came.
fn parts(whole: AnyRef<'_>) -> Result<Vec<AnyRef<'_>>> {
    let (mut reader, mut parts) = (SliceReader::new(whole.value())?, Vec::new());
    while !reader.is_finished() {
        parts.push(reader.decode()?);
    }
    Ok(parts)
}

fn first_part(whole: AnyRef<'_>) -> Result<AnyRef<'_>> {
    parts(whole)?.first().copied().ok_or(Malformed)
}

fn only_part(whole: AnyRef<'_>) -> Result<AnyRef<'_>> {
    Ok(AnyRef::from_der(whole.value())?)
}

fn tagged<'a>(parts: &[AnyRef<'a>], tag: Tag) -> Option<AnyRef<'a>> {
    parts.iter().copied().find(|part| part.tag() == tag)
}

/// Contents and attributes are both a type, and a wrapper around one value.
fn content_of(typed: AnyRef<'_>, kind: ObjectIdentifier) -> Result<AnyRef<'_>> {
    match parts(typed)?[..] {
        [found, wrapper] if found.decode_as() == Ok(kind) => only_part(wrapper),
        _ => Err(Malformed),
    }
}

fn hash_named(algorithm: AnyRef<'_>) -> Result<Sha2> {
    let oid = first_part(algorithm)?.decode_as()?;
    Sha2::named(oid).ok_or(TokenError::UnknownHash(oid))
}

/// The reply's `SignedData`, if the authority gave one.
fn granted(reply: &[u8]) -> Result<AnyRef<'_>> {
    let reply = Vec::<AnyRef<'_>>::from_der(reply)?;
    let outcome = parts(*reply.first().ok_or(Malformed)?)?;
    match (outcome.first().ok_or(Malformed)?.decode_as::<u8>()?, &reply[1..]) {
        (0 | 1, &[token]) => content_of(token, SIGNED_DATA),
        (0 | 1, _) => Err(Malformed),
        (status, _) => Err(TokenError::Refused { status, reason: reason(tagged(&outcome, Tag::BitString)) }),
    }
}

/// From a `PKIFailureInfo`. The authority's own words are left out, since they would go into our logs.
fn reason(bits: Option<AnyRef<'_>>) -> &'static str {
    let reasons = [
        (0, "it does not take SHA-256"),
        (2, "it does not allow the request"),
        (5, "it could not read the request"),
        (14, "its clock is not available"),
        (15, "it wants another policy"),
        (25, "it has failed"),
    ];
    // The first byte counts the unused bits.
    let is_set = |bit: usize| bits.and_then(|it| it.value().get(1 + bit / 8)).is_some_and(|it| it << (bit % 8) >= 0x80);
    reasons.into_iter().find(|(bit, _)| is_set(*bit)).map_or("it gives no known reason", |(_, reason)| reason)
}

/// Checks a `SignerInfo`, and gives the certificate that it was made under.
fn check_signature(
    signer: AnyRef<'_>,
    statement: &[u8],
    certificates: &[CertificateDer<'static>],
) -> Result<(Certificate, CertificateDer<'static>)> {
    // The signer's id and algorithm are not signed. The attributes name the certificate, and its key the algorithm.
    let [_version, _id, hash, signed, _algorithm, signature, ..] = parts(signer)?[..] else { return Err(Malformed) };
    let (hash, attributes) = (hash_named(hash)?, parts(signed)?);
    let attribute = |kind| attributes.iter().find_map(|&attribute| content_of(attribute, kind).ok());
    if signed.tag() != FIRST_OPTION || attribute(CONTENT_TYPE).map(AnyRef::decode_as) != Some(Ok(TST_INFO)) {
        return Err(Malformed);
    }
    let bytes = match (attribute(SIGNING_CERTIFICATE_V2), attribute(SIGNING_CERTIFICATE)) {
        (Some(named), _) => named_certificate(named, certificates, |bytes| Sha2::Bits256.of(bytes))?,
        (None, Some(named)) => named_certificate(named, certificates, |bytes| Sha1::digest(bytes).to_vec())?,
        (None, None) => return Err(Malformed),
    };
    let certificate = Certificate::from_der(&bytes)?;
    let key = certificate.tbs_certificate().subject_public_key_info().subject_public_key.raw_bytes();
    let message = AnyRef::new(Tag::Set, signed.value())?.to_der()?;
    let is_signed = algorithms::all()
        .filter(|algorithm| algorithm.hash == hash)
        .any(|algorithm| algorithm.verify_signature(key, &message, signature.value()).is_ok());
    if !is_signed || attribute(MESSAGE_DIGEST).ok_or(Malformed)?.value() != hash.of(statement) {
        return Err(TokenError::BadSignature);
    }
    Ok((certificate, bytes))
}

/// The one whose hash a `SigningCertificate` attribute of either version (RFC 5035) gives first.
fn named_certificate(
    attribute: AnyRef<'_>,
    certificates: &[CertificateDer<'static>],
    default_hash: fn(&[u8]) -> Vec<u8>,
) -> Result<CertificateDer<'static>> {
    let (hash, wanted) = match parts(first_part(first_part(attribute)?)?)?[..] {
        [algorithm, wanted, ..] if algorithm.tag() == Tag::Sequence => (Some(hash_named(algorithm)?), wanted),
        [wanted, ..] => (None, wanted),
        [] => return Err(Malformed),
    };
    let hash_of = |bytes: &[u8]| hash.map_or_else(|| default_hash(bytes), |hash| hash.of(bytes));
    certificates.iter().find(|bytes| hash_of(bytes) == wanted.value()).cloned().ok_or(TokenError::NoCertificate)
}

/// Checks a `TSTInfo`. Gives its time, and the latest that its accuracy allows.
fn read_statement(statement: &[u8], data: &[u8], nonce: Option<u64>) -> Result<(Timestamp, Timestamp)> {
    let fields = Vec::<AnyRef<'_>>::from_der(statement)?;
    let [version, _policy, imprint, _serial, time, ref options @ ..] = fields[..] else { return Err(Malformed) };
    if version.decode_as::<u8>()? != 1 || time.tag() != Tag::GeneralizedTime {
        return Err(Malformed);
    }
    let Imprint { algorithm, hash } = imprint.decode_as()?;
    if Sha2::named(algorithm.oid).ok_or(TokenError::UnknownHash(algorithm.oid))?.of(data) != hash.as_bytes() {
        return Err(TokenError::OtherImprint);
    }
    if nonce.is_some() && tagged(options, Tag::Integer).and_then(|echo| echo.decode_as().ok()) != nonce {
        return Err(TokenError::OtherNonce);
    }
    let accuracy = tagged(options, Tag::Sequence).map(AnyRef::decode_as).transpose()?.unwrap_or_default();
    read_time(time.value(), &accuracy).map_err(|_| Malformed)
}

/// It may have a fraction of a second, which `der` refuses.
fn read_time(text: &[u8], accuracy: &Accuracy) -> std::result::Result<(Timestamp, Timestamp), jiff::Error> {
    let made_at = Offset::UTC.to_timestamp(DateTime::strptime("%Y%m%d%H%M%S%.fZ", text)?)?;
    let doubt = SignedDuration::from_secs(accuracy.seconds.unwrap_or(0).into())
        + SignedDuration::from_millis(accuracy.millis.unwrap_or(0).into())
        + SignedDuration::from_micros(accuracy.micros.unwrap_or(0).into());
    let upwards = TimestampRound::new().smallest(Unit::Second).mode(RoundMode::Ceil);
    Ok((made_at, made_at.checked_add(doubt)?.round(upwards)?))
}

/// RFC 3161 wants time stamping as the only extended usage, and marked critical.
fn check_usage(signer: &Certificate) -> Result<()> {
    let extended = signer.tbs_certificate().get_extension::<ExtendedKeyUsage>()?;
    let basic = signer.tbs_certificate().get_extension::<KeyUsage>()?;
    let is_for_stamps = extended.is_some_and(|(is_critical, usages)| is_critical && usages.0 == [TIME_STAMPING]);
    let may_sign = basic.is_none_or(|(_, usage)| usage.digital_signature() || usage.non_repudiation());
    if is_for_stamps && may_sign { Ok(()) } else { Err(TokenError::OtherUsage) }
}

pub(super) fn is_valid_at(certificate: &Certificate, time: Timestamp) -> bool {
    let validity = certificate.tbs_certificate().validity();
    let [from, until] = [validity.not_before, validity.not_after].map(|end| end.to_unix_duration().as_secs());
    u64::try_from(time.as_second()).is_ok_and(|seconds| (from..=until).contains(&seconds))
}
