//! The checks of testloop.toml, with each glob turned into one check for each file.

use std::slice;

use serde_json::json;

use crate::base::types::{ProjectPath, digest};
use crate::base::workspace::config::{CheckConfig, Config, Layer};
use crate::base::workspace::{PathIndex, Snapshot};

#[derive(Debug, Clone)]
pub struct Check {
    /// Its name, and for a glob `NAME:FILE`.
    pub id: String,
    pub config: CheckConfig,
    /// The file that its glob matched.
    pub file: Option<ProjectPath>,
}

impl Check {
    pub fn named(name: &str, config: &CheckConfig) -> Self {
        Self {
            id: name.to_owned(),
            config: config.clone(),
            file: None,
        }
    }

    pub fn is_smoke(&self) -> bool {
        self.config.layer == Layer::Smoke
    }

    /// Whether it asks to have the machine to itself. A suite always does.
    pub fn is_serial(&self) -> bool {
        self.config.serial || self.config.suite.is_some()
    }
}

/// The key in testloop.toml of the check that has this id. Names hold no colon.
pub fn name_in_config(id: &str) -> &str {
    id.split_once(':').map_or(id, |(name, _)| name)
}

/// One check for each file that `glob` matches.
pub fn expand_glob(name: &str, config: &CheckConfig, glob: &String, tree: &Snapshot) -> Vec<Check> {
    let index = PathIndex::of(slice::from_ref(glob));
    tree.files()
        .filter(|(file, _)| index.matches(file))
        .map(|(file, _)| check_of_file(name, config, file))
        .collect()
}

fn check_of_file(name: &str, config: &CheckConfig, file: &ProjectPath) -> Check {
    let path = path_from(config.cwd.as_deref().unwrap_or_default(), file);
    let mut config = config.clone();
    let commands = config.command.iter_mut().chain(&mut config.negative);
    for word in commands.flatten() {
        *word = word.replace("{file}", &path);
    }
    Check {
        id: format!("{name}:{file}"),
        config,
        file: Some(file.clone()),
    }
}

/// The way from `cwd` to a file. It starts with a dot, so that no name is read as an option.
fn path_from(cwd: &str, file: &ProjectPath) -> String {
    match named_parts(cwd).count() {
        0 => format!("./{file}"),
        depth => format!("{}{file}", "../".repeat(depth)),
    }
}

/// The parts of a path as a user typed it, without the empty ones and `.`.
pub fn named_parts(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !matches!(*part, "" | "."))
}

/// A hash of what a check demands. Its cost, tags and time-out are left out.
pub fn settings_hash(config: &Config, check: &CheckConfig) -> String {
    let table = check
        .suite
        .as_ref()
        .and_then(|name| config.suites.get(name));
    let suite = table.map(|suite| (&suite.runner, &suite.command, &suite.cwd, &suite.report));
    let mut settings = vec![json!(check.demands()), json!(suite)];
    // Without variables, the hash stays as stored runs have it.
    let variables = table.map(|suite| &suite.env).filter(|env| !env.is_empty());
    settings.extend(variables.map(|env| json!(env)));
    digest([json!(settings).to_string()])[..12].to_owned()
}
