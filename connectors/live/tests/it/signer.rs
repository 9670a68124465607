//! How do the doubles sign and check tokens? By hand, with keys that openssl makes for this run.

use std::{
    collections::HashMap,
    io::Write,
    process::{Command, Stdio},
    sync::LazyLock,
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use ring::{
    rand::SystemRandom,
    rsa::{KeyPair, PublicKeyComponents},
    signature::{RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256},
};
use serde_json::{Value, json};

pub static SERVICE: LazyLock<Signer> = LazyLock::new(Signer::new);
pub static OTHER: LazyLock<Signer> = LazyLock::new(Signer::new);

pub struct Signer {
    pub pem: String,
    pair: KeyPair,
}

fn openssl(arguments: &str, input: &str) -> Vec<u8> {
    let mut command = Command::new("openssl");
    command.args(arguments.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().expect("openssl is installed");
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap().stdout
}

impl Signer {
    fn new() -> Self {
        let pem = String::from_utf8(openssl("genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:2048", "")).unwrap();
        Self { pair: KeyPair::from_pkcs8(&openssl("pkcs8 -topk8 -nocrypt -outform DER", &pem)).unwrap(), pem }
    }

    fn public(&self) -> PublicKeyComponents<Vec<u8>> {
        self.pair.public().into()
    }

    pub fn jwk(&self, id: &str, endorsement: &str) -> Value {
        let PublicKeyComponents { n, e } = self.public();
        json!({"kty": "RSA", "kid": id, "n": BASE64.encode(n), "e": BASE64.encode(e), "endorsements": [endorsement]})
    }

    pub fn certificate(&self) -> String {
        let key = rcgen::KeyPair::from_pem(&self.pem).unwrap();
        rcgen::CertificateParams::new(["signer.example.com".to_owned()]).unwrap().self_signed(&key).unwrap().pem()
    }

    pub fn sign(&self, id: &str, claims: &Value) -> String {
        let signed = unsigned(&json!({"alg": "RS256", "typ": "JWT", "kid": id}), claims);
        let mut signature = vec![0; 256];
        self.pair.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature).unwrap();
        format!("{signed}.{}", BASE64.encode(signature))
    }

    pub fn claims(&self, token: &str) -> Option<Value> {
        let (signed, signature) = token.rsplit_once('.')?;
        self.public().verify(&RSA_PKCS1_2048_8192_SHA256, signed.as_bytes(), &BASE64.decode(signature).ok()?).ok()?;
        serde_json::from_slice(&BASE64.decode(signed.split_once('.')?.1).ok()?).ok()
    }
}

fn unsigned(header: &Value, claims: &Value) -> String {
    format!("{}.{}", BASE64.encode(header.to_string()), BASE64.encode(claims.to_string()))
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// Null removes a field.
pub fn with(mut value: Value, changes: Value) -> Value {
    let fields = value.as_object_mut().unwrap();
    for (name, change) in changes.as_object().unwrap() {
        if change.is_null() {
            fields.remove(name)
        } else {
            fields.insert(name.clone(), change.clone())
        };
    }
    value
}

/// Tokens that differ from a good one in one way each. The first is none at all.
pub fn spoilt(signer: &Signer, id: &str, claims: &Value) -> Vec<String> {
    let stranger = if std::ptr::eq(signer, &*SERVICE) { &OTHER } else { &SERVICE };
    let changes = [
        json!({"exp": now() - 400}),
        json!({"exp": null}),
        json!({"nbf": now() + 400}),
        json!({"aud": "another"}),
        json!({"aud": null}),
        json!({"iss": "https://issuer.example.com"}),
    ];
    let mut tokens = vec![String::new(), "nonsense".into(), stranger.sign(id, claims), signer.sign("unknown", claims)];
    tokens.push(unsigned(&json!({"alg": "none", "kid": id}), claims) + ".");
    tokens.extend(changes.map(|change| signer.sign(id, &with(claims.clone(), change))));
    tokens
}

pub fn form(text: &str) -> HashMap<String, String> {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

pub async fn post(url: &str, token: &str, body: &Value) -> u16 {
    let request = crate::support::client().post(url).json(body);
    if token.is_empty() { request } else { request.bearer_auth(token) }.send().await.unwrap().status().as_u16()
}

/// The payloads in a folder of the samples. Some files hold several, under names.
pub fn recorded(folder: &str, is_payload: fn(&Value) -> bool) -> Vec<Value> {
    let files = crate::support::samples(folder).into_iter().map(|(_, bytes)| serde_json::from_slice(&bytes).unwrap());
    let inside = |file: &Value| match file {
        Value::Array(all) => all.clone(),
        file => file.as_object().unwrap().values().cloned().collect(),
    };
    files.flat_map(|file| if is_payload(&file) { vec![file] } else { inside(&file) }).filter(is_payload).collect()
}
