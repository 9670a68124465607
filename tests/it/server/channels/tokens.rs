//! The RS256 tokens that Microsoft and Google send, under a key that openssl makes for this run.

use std::{process::Command, sync::LazyLock};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use ring::{
    rand::SystemRandom,
    rsa::{KeyPair, PublicKeyComponents},
    signature::RSA_PKCS1_SHA256,
};
use serde_json::{Value, json};

use super::{Proof, now};

pub static KEY_PEM: LazyLock<String> = LazyLock::new(|| {
    let made =
        Command::new("openssl").args(["genpkey", "-algorithm", "RSA", "-pkeyopt", "rsa_keygen_bits:2048"]).output();
    String::from_utf8(made.expect("openssl is installed").stdout).unwrap()
});

static KEY: LazyLock<KeyPair> = LazyLock::new(|| {
    let encoded: String = KEY_PEM.lines().filter(|line| !line.starts_with('-')).collect();
    KeyPair::from_pkcs8(&base64::engine::general_purpose::STANDARD.decode(encoded).unwrap()).unwrap()
});

pub fn published_keys() -> Value {
    let PublicKeyComponents::<Vec<u8>> { n, e } = KEY.public().into();
    json!({"keys": [{"kty": "RSA", "kid": "one", "n": BASE64.encode(n), "e": BASE64.encode(e)}]})
}

/// The Authorization header's value.
pub fn bearer(mut claims: Value, proof: Proof) -> String {
    claims["exp"] = (now() + if proof == Proof::Stale { -3600 } else { 3600 }).into();
    let [header, claims] = [json!({"alg": "RS256", "kid": "one"}), claims].map(|part| BASE64.encode(part.to_string()));
    let (signed, mut signature) = (format!("{header}.{claims}"), [0; 256]);
    let text = if proof == Proof::Wrong { "something else" } else { &signed };
    KEY.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), text.as_bytes(), &mut signature).unwrap();
    format!("Bearer {signed}.{}", BASE64.encode(signature))
}
