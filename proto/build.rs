//! Compiles the definitions in pure Rust, so that no `protoc` is needed.

/// These hold words, names or keys, and must not print them. See `src/redacted_debug.rs`.
const NEVER_PRINTED: [&str; 14] = [
    "DerivedEvent",
    "Version",
    "Original",
    "Attachment",
    "Blob",
    "Person",
    "Note",
    "PageKey",
    "Secrets",
    "SigningKey",
    "Account",
    "HeldAddress",
    "Provisioned",
    "Asked",
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=annals");
    let mut files: Vec<_> =
        std::fs::read_dir("annals/v1")?.map(|file| Ok(file?.path())).collect::<std::io::Result<_>>()?;
    files.sort();
    let mut config = prost_build::Config::new();
    config.skip_debug(NEVER_PRINTED.map(|name| format!(".annals.v1.{name}")));
    // Few events have one, and every event would pay for its size.
    config.boxed(".annals.v1.MessageEvent.redaction");
    config.boxed(".annals.v1.MessageEvent.sighting");
    config.boxed(".annals.v1.MessageEvent.rereading");
    config.boxed(".annals.v1.Payload.body.terms");
    config.boxed(".annals.v1.Payload.result");
    config.boxed(".annals.v1.Record.mailbox");
    config.boxed(".annals.v1.Version.memo");
    config.boxed(".annals.v1.Summary.memo");
    config.boxed(".annals.v1.Summary.history");
    for name in
        ["Channel", "MessageKind", "Visibility", "Action", "Cause", "DerivedKind", "Role", "Unread", "Treatment"]
    {
        let attribute = r#"#[derive(serde::Serialize, serde::Deserialize)] #[serde(rename_all = "snake_case")]"#;
        config.enum_attribute(format!(".annals.v1.{name}"), attribute);
    }
    for name in [".annals.v1.Counts", ".annals.v1.RejectedRow", ".annals.v1.ResemblingRow"] {
        config.message_attribute(name, "#[derive(serde::Serialize, serde::Deserialize)]");
    }
    config.field_attribute(".annals.v1.Counts.resembling", "#[serde(default)]");
    config.compile_fds(protox::compile(files, ["."])?)?;
    Ok(())
}
