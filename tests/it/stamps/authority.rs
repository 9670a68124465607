//! A time-stamping authority of the test's own: `openssl ts -reply` behind a loopback port.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    process::Command,
    sync::{Arc, Mutex},
};

use tempfile::TempDir;

pub const RSA: &str = "rsa:2048";
pub const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
pub const P384: &str = "ec -pkeyopt ec_paramgen_curve:P-384";
pub const ALWAYS: (&str, &str) = ("20000101000000Z", "20990101000000Z");

const CONFIGURATION: &str = "
[req]
distinguished_name = names
[names]
[ca]
default_ca = issuing
[issuing]
database = index
new_certs_dir = .
rand_serial = yes
unique_subject = no
default_md = sha384
policy = policy
[policy]
commonName = supplied
[issuer]
basicConstraints = critical, CA:true
keyUsage = keyCertSign
[stamper]
keyUsage = digitalSignature
extendedKeyUsage = critical, timeStamping
[web]
extendedKeyUsage = critical, serverAuth
[tsa]
default_tsa = usual
[usual]
serial = serial
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
[precise]
serial = serial
signer_digest = sha512
default_policy = 1.2.3.4
digests = sha256
ess_cert_id_alg = sha384
clock_precision_digits = 6
accuracy = microsecs:100
ordering = yes
tsa_name = yes
[rough]
serial = serial
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
accuracy = secs:600, millisecs:500
[refusing]
serial = serial
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha512
";

/// The certificates `root`, `middle` and `signer`, each issued by the one before.
pub struct Authority(TempDir);

impl Authority {
    pub fn new(key: &str) -> Self {
        let authority = Self(tempfile::tempdir().unwrap());
        authority.write("openssl.cnf", CONFIGURATION.as_bytes());
        authority.write("index", b"");
        for (name, issuer, kind) in
            [("root", "root", "issuer"), ("middle", "root", "issuer"), ("signer", "middle", "stamper")]
        {
            authority
                .run(&format!("req -new -nodes -newkey {key} -subj /CN={name} -keyout {name}.key -out {name}.csr"));
            authority.issue(name, issuer, kind, ALWAYS);
        }
        authority
    }

    /// Replaces a certificate, and keeps its key.
    pub fn issue(&self, name: &str, issuer: &str, kind: &str, (from, until): (&str, &str)) {
        let by = if name == issuer { "-selfsign".into() } else { format!("-cert {issuer}.pem") };
        self.run(&format!(
            "ca -batch -notext {by} -keyfile {issuer}.key -extensions {kind} -startdate {from} -enddate {until} \
             -in {name}.csr -out {name}.pem"
        ));
    }

    pub fn root(&self) -> String {
        self.0.path().join("root.pem").display().to_string()
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn run(&self, words: &str) -> Vec<u8> {
        let mut command = Command::new("openssl");
        command.args(words.split_whitespace()).current_dir(self.0.path()).env("OPENSSL_CONF", "openssl.cnf");
        let output = command.output().expect("openssl is installed");
        assert!(output.status.success(), "openssl {words}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    /// Under a section of the configuration.
    pub fn reply_as(&self, section: &str, query: &[u8]) -> Vec<u8> {
        self.write("query", query);
        self.run(&format!(
            "ts -reply -section {section} -queryfile query -signer signer.pem -inkey signer.key -chain middle.pem"
        ))
    }

    pub fn reply(&self, query: &[u8]) -> Vec<u8> {
        self.reply_as("usual", query)
    }

    /// The `TSTInfo` of a reply, with its time set to `time`, as in 20200101000000Z.
    pub fn statement_dated(&self, reply: &[u8], time: &str) -> Vec<u8> {
        self.write("reply", reply);
        self.run("ts -reply -in reply -token_out -out token");
        let mut statement = self.run("cms -verify -noverify -binary -inform DER -in token");
        let start = statement.windows(4).position(|bytes| bytes == b"\x18\x0f20").unwrap() + 2;
        statement[start..start + time.len()].copy_from_slice(time.as_bytes());
        statement
    }

    /// Signs what `openssl ts` would not, or as it cannot.
    pub fn sign(&self, statement: &[u8], options: &str) -> Vec<u8> {
        self.write("statement", statement);
        self.run(&format!(
            "cms -sign -cades -binary -nodetach -nosmimecap -econtent_type 1.2.840.113549.1.9.16.1.4 -in statement \
             -certfile middle.pem -signer signer.pem -inkey signer.key {options} -outform DER -out token"
        ));
        self.run("ts -reply -token_in -in token")
    }
}

type Answer = Box<dyn FnMut(&[u8]) -> (u16, Vec<u8>) + Send>;

pub struct Endpoint {
    pub url: String,
    answer: Arc<Mutex<Answer>>,
}

impl Endpoint {
    pub fn of(authority: &Arc<Authority>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/tsr", listener.local_addr().unwrap());
        let endpoint = Self { url, answer: Arc::new(Mutex::new(Box::new(|_| (503, Vec::new())))) };
        endpoint.answer_by(authority, Authority::reply);
        let answer = endpoint.answer.clone();
        std::thread::spawn(move || {
            for mut socket in listener.incoming().map(Result::unwrap) {
                let mut reader = BufReader::new(&socket);
                let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let head = Vec::from_iter(lines.map(|line| line.to_lowercase()));
                let Some(length) = head.iter().find_map(|line| line.strip_prefix("content-length: ")) else { continue };
                let mut query = vec![0; length.parse().unwrap()];
                reader.read_exact(&mut query).unwrap();
                let is_query = head[0].starts_with("post /tsr ")
                    && head.contains(&"content-type: application/timestamp-query".into());
                let (status, body) = if is_query { answer.lock().unwrap()(&query) } else { (415, Vec::new()) };
                let head =
                    format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
                let _ = socket.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        endpoint
    }

    pub fn answer(&self, answer: impl FnMut(&[u8]) -> (u16, Vec<u8>) + Send + 'static) {
        *self.answer.lock().unwrap() = Box::new(answer);
    }

    pub fn answer_by(&self, authority: &Arc<Authority>, reply: impl Fn(&Authority, &[u8]) -> Vec<u8> + Send + 'static) {
        let authority = authority.clone();
        self.answer(move |query| (200, reply(&authority, query)));
    }
}
