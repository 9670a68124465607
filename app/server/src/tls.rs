//! Which certificate does the server present?

use std::{fmt::Display, path::Path, sync::Arc};

use annals_ops::{Code, Failure, Result, ServerSettings};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

/// `None` for plain HTTP. Relative paths start at `folder`.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is the one provider that we build")]
pub fn acceptor(settings: &ServerSettings, folder: &Path) -> Result<Option<TlsAcceptor>> {
    let (Some(certificate), Some(key)) = (&settings.tls_certificate, &settings.tls_key) else { return Ok(None) };
    let (certificate, key) = (folder.join(certificate), folder.join(key));
    let unusable = |path: &Path, cause: &dyn Display| {
        let help = "tls_certificate and tls_key name PEM files: the chain, leaf first, and its unencrypted key";
        Failure::new(Code::Settings, format!("cannot use {} for TLS: {cause}", path.display()), help)
    };
    let read = |path: &Path| std::fs::read(path).map_err(|error| unusable(path, &error));
    // The parser's own errors may quote the key.
    let chain = CertificateDer::pem_slice_iter(&read(&certificate)?).collect::<std::result::Result<Vec<_>, _>>();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain = chain.ok_or_else(|| unusable(&certificate, &"it holds no certificate"))?;
    let secret = PrivateKeyDer::from_pem_slice(&read(&key)?).map_err(|_| unusable(&key, &"it holds no private key"))?;
    let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(chain, secret));
    Ok(Some(Arc::new(config.map_err(|error| unusable(&key, &error))?).into()))
}
