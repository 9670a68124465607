//! Which models does annals.toml name, and where are their keys?

use annals_archive::Layout;
use annals_inference::{Error, LanguageModel};
use annals_live::{Secret, SecretRef};

use crate::{Code, Failure, Result, Settings};

pub type ModelSettings = annals_inference::ModelSettings<SecretRef>;

const HELP: &str = "check [model] and [embeddings] in annals.toml";

pub(crate) fn key(reference: Option<&SecretRef>, layout: &Layout) -> Result<Option<Secret>> {
    let key = reference.map(|reference| reference.read(layout.root())).transpose();
    key.map_err(|error| Failure::new(Code::Settings, error.to_string(), HELP))
}

impl Settings {
    /// For work that cannot be done without one.
    pub(crate) fn required_model(&self, layout: &Layout) -> Result<(LanguageModel, &ModelSettings)> {
        let model = self.language_model(layout)?.zip(self.model.as_ref());
        model.ok_or_else(|| Failure::usage("no model is set", "add [model] to annals.toml, where there is an example"))
    }

    /// `None` if none is set. Makes no request.
    pub(crate) fn language_model(&self, layout: &Layout) -> Result<Option<LanguageModel>> {
        let Some(settings) = &self.model else { return Ok(None) };
        let key = key(settings.key.as_ref(), layout)?;
        Ok(Some(LanguageModel::connect(settings, key.as_ref().map(Secret::expose))?))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = if matches!(error, Error::Settings(_)) { Code::Settings } else { Code::Failed };
        Self::new(code, error.to_string(), HELP)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Settings, settings::EXAMPLE};

    #[test]
    fn the_commented_model_settings_are_real_and_a_pasted_key_is_refused_unquoted() {
        let lines = EXAMPLE.lines().skip_while(|line| *line != "# [model]").take_while(|line| !line.is_empty());
        let lines: Vec<_> = lines.filter(|line| line.contains(['=', '['])).map(|line| &line[2..]).collect();
        assert_eq!(Settings::parse(&lines.join("\n")).unwrap().model.unwrap().name, "my-model");
        let problem = Settings::parse("[model]\nurl = 'http://127.0.0.1'\nname = 'a'\nkey = 'hunter2'").unwrap_err();
        assert!(problem.starts_with("line 4: give a secret by reference") && !problem.contains("hunter2"), "{problem}");
    }
}
