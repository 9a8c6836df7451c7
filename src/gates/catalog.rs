//! The checks of testloop.toml, with each glob turned into one check for each file.

use crate::model::digest;
use crate::workspace::PathIndex;
use crate::workspace::config::{CheckConfig, Config};

#[derive(Debug, Clone)]
pub struct Check {
    /// Its name, and for a glob `NAME:FILE`.
    pub id: String,
    pub config: CheckConfig,
    pub file: Option<String>,
}

/// The checks that one name stands for. `files` is asked only for a glob.
pub fn expand<'a, F: Iterator<Item = &'a str>>(
    name: &str,
    config: &CheckConfig,
    files: impl FnOnce() -> F,
) -> Vec<Check> {
    let Some(glob) = &config.glob else {
        return vec![Check {
            id: name.to_owned(),
            config: config.clone(),
            file: None,
        }];
    };
    let index = PathIndex::of(std::slice::from_ref(glob));
    let up: String = config
        .cwd
        .iter()
        .flat_map(|cwd| cwd.split('/'))
        .filter(|it| !["", "."].contains(it))
        .map(|_| "../")
        .collect();
    let check = |file: &str| {
        // The leading dot keeps a name from being read as an option.
        let path = format!("{}{file}", if up.is_empty() { "./" } else { &up });
        let filled = |argv: &Vec<String>| {
            argv.iter()
                .map(|word| word.replace("{file}", &path))
                .collect()
        };
        let (command, negative) = (
            config.command.as_ref().map(filled),
            config.negative.as_ref().map(filled),
        );
        Check {
            id: format!("{name}:{file}"),
            config: CheckConfig {
                command,
                negative,
                ..config.clone()
            },
            file: Some(file.to_owned()),
        }
    };
    files()
        .filter(|file| index.matches(file))
        .map(check)
        .collect()
}

/// A hash of what a check demands. Its cost, tags and time-out are left out.
pub fn demands(config: &Config, check: &CheckConfig) -> String {
    let suite = check
        .suite
        .as_ref()
        .and_then(|name| config.suites.get(name));
    let suite = suite.map(|it| (&it.runner, &it.command, &it.cwd, &it.report));
    let check = CheckConfig {
        cost: None,
        tags: Vec::new(),
        serial: false,
        timeout_seconds: None,
        ..check.clone()
    };
    digest([serde_json::json!([check, suite]).to_string()])[..12].to_owned()
}
