//! Which signatures can an authority and its certificates have? RSA and ECDSA over SHA-2, with no C.

use der::{Decode, Sequence, asn1::UintRef, oid::AssociatedOid, oid::ObjectIdentifier};
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use rsa::{BoxedUint, Pkcs1v15Sign, Pss};
use rustls_pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id};
use sha2::{Digest, Sha256, Sha384, Sha512, digest::FixedOutputReset};

const RSA_BITS: std::ops::RangeInclusive<usize> = 2048..=8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sha2 {
    Bits256,
    Bits384,
    Bits512,
}

impl Sha2 {
    pub fn named(oid: ObjectIdentifier) -> Option<Self> {
        let known = [(Sha256::OID, Self::Bits256), (Sha384::OID, Self::Bits384), (Sha512::OID, Self::Bits512)];
        known.into_iter().find(|(name, _)| *name == oid).map(|(_, hash)| hash)
    }

    pub fn of(self, bytes: &[u8]) -> Vec<u8> {
        match self {
            Self::Bits256 => Sha256::digest(bytes).to_vec(),
            Self::Bits384 => Sha384::digest(bytes).to_vec(),
            Self::Bits512 => Sha512::digest(bytes).to_vec(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scheme {
    RsaPkcs1,
    RsaPss,
    P256,
    P384,
}

#[derive(Debug)]
pub(super) struct Algorithm {
    scheme: Scheme,
    pub hash: Sha2,
}

pub(super) fn all() -> impl Iterator<Item = Algorithm> {
    let schemes = [Scheme::RsaPkcs1, Scheme::RsaPss, Scheme::P256, Scheme::P384].into_iter();
    schemes.flat_map(|scheme| [Sha2::Bits256, Sha2::Bits384, Sha2::Bits512].map(|hash| Algorithm { scheme, hash }))
}

#[derive(Sequence)]
struct RsaKey<'a> {
    modulus: UintRef<'a>,
    exponent: UintRef<'a>,
}

fn rsa_key(bytes: &[u8]) -> Option<rsa::PublicKey> {
    let RsaKey { modulus, exponent } = RsaKey::from_der(bytes).ok()?;
    let [modulus, exponent] = [modulus, exponent].map(|number| BoxedUint::from_be_slice_vartime(number.as_bytes()));
    rsa::PublicKey::new_with_size_limits(modulus, exponent, RSA_BITS).ok()
}

impl Scheme {
    fn verify<D>(self, key: &[u8], message: &[u8], signature: &[u8]) -> Option<()>
    where
        D: Digest + FixedOutputReset + AssociatedOid,
    {
        let hash = D::digest(message);
        match self {
            Self::RsaPkcs1 => rsa_key(key)?.verify(Pkcs1v15Sign::new::<D>(), &hash, signature).ok(),
            Self::RsaPss => rsa_key(key)?.verify(Pss::<D>::new(), &hash, signature).ok(),
            Self::P256 => {
                let signature = p256::ecdsa::Signature::from_der(signature).ok()?;
                p256::ecdsa::VerifyingKey::from_sec1_bytes(key).ok()?.verify_prehash(&hash, &signature).ok()
            }
            Self::P384 => {
                let signature = p384::ecdsa::Signature::from_der(signature).ok()?;
                p384::ecdsa::VerifyingKey::from_sec1_bytes(key).ok()?.verify_prehash(&hash, &signature).ok()
            }
        }
    }
}

impl SignatureVerificationAlgorithm for Algorithm {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let verify = match self.hash {
            Sha2::Bits256 => Scheme::verify::<Sha256>,
            Sha2::Bits384 => Scheme::verify::<Sha384>,
            Sha2::Bits512 => Scheme::verify::<Sha512>,
        };
        verify(self.scheme, key, message, signature).ok_or(InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        match self.scheme {
            Scheme::RsaPkcs1 | Scheme::RsaPss => alg_id::RSA_ENCRYPTION,
            Scheme::P256 => alg_id::ECDSA_P256,
            Scheme::P384 => alg_id::ECDSA_P384,
        }
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match (self.scheme, self.hash) {
            (Scheme::RsaPkcs1, Sha2::Bits256) => alg_id::RSA_PKCS1_SHA256,
            (Scheme::RsaPkcs1, Sha2::Bits384) => alg_id::RSA_PKCS1_SHA384,
            (Scheme::RsaPkcs1, Sha2::Bits512) => alg_id::RSA_PKCS1_SHA512,
            (Scheme::RsaPss, Sha2::Bits256) => alg_id::RSA_PSS_SHA256,
            (Scheme::RsaPss, Sha2::Bits384) => alg_id::RSA_PSS_SHA384,
            (Scheme::RsaPss, Sha2::Bits512) => alg_id::RSA_PSS_SHA512,
            (Scheme::P256 | Scheme::P384, Sha2::Bits256) => alg_id::ECDSA_SHA256,
            (Scheme::P256 | Scheme::P384, Sha2::Bits384) => alg_id::ECDSA_SHA384,
            (Scheme::P256 | Scheme::P384, Sha2::Bits512) => alg_id::ECDSA_SHA512,
        }
    }
}
