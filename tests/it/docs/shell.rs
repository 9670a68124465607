//! Runs what a page shows in bash, beside an archive of the example company.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use super::manual::ROOT;
use crate::support::{Annals, Ran};

/// All that an example can run, so that none builds, installs or deploys anything.
const PROGRAMS: [&str; 10] = ["cat", "chmod", "cp", "curl", "gzip", "grep", "mkdir", "python3", "sed", "tar"];

const PRELUDE: &str = r#"
set -euo pipefail
# Nobody is there to answer a question.
annals() { command annals --yes "$@"; }
curl() { command curl --silent --show-error --fail-with-body "$@"; }
# Stops a server once it has begun to print.
briefly() { exec 3< <(exec annals "$@"); read -r <&3; kill $!; wait $! || true; }
first() { grep -o "\"$1\":\"\?[a-z0-9-]*" | sed -n '1s/.*[":]//p'; }
id_of() { annals --json list --matching "$1" | first id; }
"#;

pub struct Shell(pub Annals);

impl Shell {
    pub fn new() -> Self {
        let annals = Annals::new();
        let folder = annals.alone().path("bin");
        fs::create_dir(&folder).unwrap();
        symlink(annals.command(&[]).get_program(), Path::new(&folder).join("annals")).unwrap();
        for program in PROGRAMS {
            let found = ["/usr/bin", "/bin", "/usr/local/bin"].map(|folder| Path::new(folder).join(program));
            let found = found.into_iter().find(|path| path.exists()).unwrap_or_else(|| panic!("install {program}"));
            symlink(found, Path::new(&folder).join(program)).unwrap();
        }
        Self(annals)
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let home = self.0.path("");
        let mut bash = Command::new("/bin/bash");
        bash.args(["--norc", "-c", &format!("{PRELUDE}{script}")]).current_dir(&home).env_clear();
        bash.env("PATH", self.0.path("bin")).env("HOME", &home).env("TZ", "UTC").env("CHECKOUT", ROOT);
        bash.env("ANNALS_DATA", &self.0.data).env("ANNALS_ACTOR", "dana");
        Ran::from(bash.output().unwrap()).exits(0).stdout
    }
}
