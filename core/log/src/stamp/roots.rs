//! Is a stamp's signer an authority that the reader trusts? Its chain must reach one of their roots.
//!
//! The chain is judged at the stamp's time, so a stamp outlives its certificate. Revocation is not looked up.

use der::Decode;
use rustls_pki_types::{CertificateDer, SignatureVerificationAlgorithm, TrustAnchor, UnixTime, pem::PemObject};
use webpki::{EndEntityCert, Error, KeyUsage};
use x509_cert::Certificate;

use super::{
    Token, algorithms,
    token::{TIME_STAMPING, is_valid_at},
};

/// With none, no authority is checked.
#[derive(Clone, Default)]
pub struct Roots(Vec<(Certificate, TrustAnchor<'static>)>);

impl Roots {
    /// From PEM texts of one or more certificates each. The error is a sentence.
    pub fn read(texts: &[String]) -> Result<Self, String> {
        let mut roots = Vec::new();
        for text in texts {
            let before = roots.len();
            for (number, bytes) in (1..).zip(CertificateDer::pem_slice_iter(text.as_bytes())) {
                let root = bytes.ok().and_then(|bytes| {
                    Some((
                        Certificate::from_der(&bytes).ok()?,
                        webpki::anchor_from_trusted_cert(&bytes).ok()?.to_owned(),
                    ))
                });
                roots
                    .push(root.ok_or_else(|| format!("certificate {number} of the time stamps' roots is unreadable"))?);
            }
            if roots.len() == before {
                return Err("a file of the time stamps' roots holds no certificate in PEM".into());
            }
        }
        Ok(Self(roots))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The error says why not.
    pub(super) fn vouch_for(&self, token: &Token) -> Result<(), String> {
        let current = self.0.iter().filter(|(root, _)| is_valid_at(root, token.made_at));
        let anchors = Vec::from_iter(current.map(|(_, anchor)| anchor.clone()));
        let algorithms = Vec::from_iter(algorithms::all());
        let algorithms = Vec::from_iter(algorithms.iter().map(|it| it as &dyn SignatureVerificationAlgorithm));
        let time = UnixTime::since_unix_epoch(token.made_at.as_duration().unsigned_abs());
        // The signer's own usage is known to be there. An issuer need not state any.
        let usage = KeyUsage::required_if_present(TIME_STAMPING.as_bytes());
        let chain = EndEntityCert::try_from(&token.signer_bytes).and_then(|signer| {
            signer.verify_for_usage(&algorithms, &anchors, &token.certificates, time, usage, None, None).map(drop)
        });
        chain.map_err(|error| match error {
            Error::UnknownIssuer => "its certificate leads to no given root that was valid at the stamp's time".into(),
            Error::CertExpired { .. } | Error::CertNotValidYet { .. } => {
                "a certificate of its chain was not valid at the stamp's time".into()
            }
            Error::RequiredEkuNotFoundContext(_) => "an issuer in its chain is not for time stamping".into(),
            Error::InvalidSignatureForPublicKey => "a certificate of its chain is not signed by its issuer".into(),
            other => format!("its chain of certificates is refused: {other}"),
        })
    }
}
