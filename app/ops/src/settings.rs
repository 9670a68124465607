//! What does annals.toml say?

use std::path::PathBuf;

use annals_archive::Layout;
use annals_disk::{Disk, RealDisk};
use annals_vault::MasterKeySource;
use serde::Deserialize;

use crate::{Code, Failure, Result};

/// What a new archive starts with.
pub(crate) const EXAMPLE: &str = include_str!("../../../config/annals.toml");

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    keys: Keys,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    master_key_file: Option<PathBuf>,
    master_key_command: Option<Vec<String>>,
}

impl Settings {
    /// The defaults if there is no file.
    pub fn load(layout: &Layout) -> Result<Self> {
        let path = layout.settings();
        let bytes = RealDisk.read(&path)?.unwrap_or_default();
        Self::parse(&String::from_utf8_lossy(&bytes)).map_err(|problem| {
            Failure::new(Code::Settings, format!("{}: {problem}", path.display()), "correct the file and try again")
        })
    }

    /// The error gives the line but does not quote it, in case someone put a secret there.
    pub fn parse(text: &str) -> std::result::Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}');
        let settings: Self = toml::from_str(text).map_err(|error| {
            let line = error
                .span()
                .and_then(|span| text.get(..span.start))
                .map_or(1, |before| before.matches('\n').count() + 1);
            format!("line {line}: {}", error.message())
        })?;
        if settings.keys.master_key_file.is_some() && settings.keys.master_key_command.is_some() {
            return Err("[keys] has both master_key_file and master_key_command".into());
        }
        Ok(settings)
    }

    pub fn master_key(&self, layout: &Layout) -> MasterKeySource {
        match &self.keys {
            Keys { master_key_command: Some(words), .. } => MasterKeySource::Command(words.clone()),
            Keys { master_key_file: Some(path), .. } => MasterKeySource::File(layout.root().join(path)),
            _ => MasterKeySource::File(layout.master_key()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_loads_and_a_mistake_is_placed() {
        let layout = Layout::new("/data");
        assert_eq!(Settings::parse(EXAMPLE).unwrap().master_key(&layout), MasterKeySource::File(layout.master_key()));
        let problem = Settings::parse("[keys]\n\nmaster_key = \"hunter2\"").unwrap_err();
        assert!(problem.starts_with("line 3: unknown field `master_key`") && !problem.contains("hunter2"), "{problem}");
    }
}
