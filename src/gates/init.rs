//! Writes a starting testloop.toml from what is detected.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{Problem, Result};
use crate::runners::{self, Suite};
use crate::syntax::Language;
use crate::workspace::config::{Config, FILE_NAME};
use crate::workspace::{Workspace, is_source_file, replace_file};

#[derive(Serialize, JsonSchema)]
pub struct Initialized {
    pub path: &'static str,
    pub checks: Vec<String>,
}

pub fn init(workspace: &Workspace) -> Result<Initialized> {
    let path = workspace.root().join(FILE_NAME);
    if path.exists() {
        return Err(Problem::new(
            "file-exists",
            format!("{FILE_NAME} is there already"),
            "Edit it, or move it aside first.",
        ));
    }
    let (detected, suggested) = (
        runners::find_suites(workspace, &Config::default())?,
        runners::suggestions(workspace),
    );
    if detected.is_empty() && suggested.is_empty() {
        return Err(runners::no_suites());
    }
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let mut text = "[gates]\n# Changed files that need no check. Any other that no surface has makes premerge incomplete.\n\
        ignore = [\"**/*.md\", \"docs/**\", \"LICENSE*\", \"**/.gitignore\"]\n"
        .to_owned();
    let folder = |suite: &Suite| workspace.relative(&suite.folder).unwrap_or_default();
    // Once one suite is configured, none is detected, and a configured name has no slash.
    let name = |suite: &Suite| {
        if suggested.is_empty() {
            suite.name.clone()
        } else {
            suite.name.replace('/', ".")
        }
    };
    for suite in detected.iter().filter(|_| !suggested.is_empty()) {
        text += &format!(
            "\n[suites.{}]\nrunner = \"{}\"\ncwd = {}\n",
            quoted(&name(suite)),
            suite.runner.name(),
            quoted(&format!("./{}", folder(suite)))
        );
    }
    suggested
        .iter()
        .for_each(|suggestion| text += &format!("\n{}", suggestion.config));

    let suites = detected.iter().map(|suite| (name(suite), folder(suite)));
    let suites: Vec<_> = suites
        .chain(
            suggested
                .iter()
                .map(|it| (it.tool.to_owned(), String::new())),
        )
        .collect();
    let tree = workspace.snapshot();
    let is_suggested = |file: &str| !suggested.is_empty() && is_source_file(file);
    let key = |name: &str| toml_edit::Key::new(name).to_string();
    for (name, folder) in &suites {
        // A script or a Dockerfile that no suite runs must stay unmapped.
        let top = |(file, _): (&str, _)| match (file.split_once('/'), Language::of(file)) {
            (Some((top, _)), _) if Language::of(file).is_some() || is_suggested(file) => {
                Some(format!("{}/**", globset::escape(top)))
            }
            (None, Some(_)) => Some(format!("*.{}", file.rsplit('.').next()?)),
            (None, None) => is_manifest(file).then(|| globset::escape(file)),
            _ => None,
        };
        let paths: BTreeSet<_> = match folder.as_str() {
            "" => tree
                .files()
                .filter_map(top)
                .filter(|it| !["docs/**", ".testloop/**"].contains(&it.as_str()))
                .collect(),
            folder => [format!("{}/**", globset::escape(folder))].into(),
        };
        let paths: Vec<_> = paths.iter().map(|path| quoted(path)).collect();
        text += &format!(
            "\n[checks.{0}]\nlayer = \"unit\"\nsuite = {1}\n\n[surfaces.{0}]\npaths = [{2}]\nchecks = [{1}]\n",
            key(name),
            quoted(name),
            paths.join(", ")
        );
    }
    replace_file(&path, text.as_bytes())?;
    Ok(Initialized {
        path: FILE_NAME,
        checks: suites.into_iter().map(|(name, _)| name).collect(),
    })
}

fn is_manifest(file: &str) -> bool {
    let ends = [
        ".cfg", ".gradle", ".ini", ".json", ".kts", ".lock", ".mod", ".sum", ".toml", ".xml",
    ];
    file != FILE_NAME && ends.iter().any(|end| file.ends_with(end))
}
