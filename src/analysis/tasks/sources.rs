//! What decides how strict a command is: the tasks and scripts that it starts, and its linters' settings.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::effects::Resolver;
use super::{Files, Kind, members};
use crate::base::types::ProjectPath;
use crate::base::types::text::pattern;

/// What follows a tool's name in the name of its settings, as in `ruff.toml` or `.eslintrc.js`.
static SETTINGS_ENDING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^([.-]?(config|ignore|rc)(\..+)?|(\.(cfg|ini|jsonc?|toml|ya?ml))?)$")
});

/// A task, a script or a file of settings.
#[derive(Debug, PartialEq)]
pub struct Source {
    pub file: String,
    /// For a task, its own commands only.
    pub text: String,
    pub purpose: Purpose,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    /// By its name, or by what it starts.
    Check,
    Settings,
    /// Such as a build, or the program that is being checked.
    Other,
}

impl Source {
    pub fn of_file(files: &Files, path: &str, purpose: Purpose) -> Option<Self> {
        let text = (files.read)(path)?;
        Some(Self {
            file: path.to_owned(),
            text,
            purpose,
        })
    }
}

/// Each source by a name for a reader. Settings are looked for among `files.paths`.
pub fn sources_of(files: &Files, folder: &str, command: &[String]) -> BTreeMap<String, Source> {
    let members = members::folders(files);
    let line = shlex::try_join(command.iter().map(String::as_str)).unwrap_or_default();
    let effects = Resolver::new(files, &members).effects(folder, &line);
    let mut sources = effects.sources;
    for checker in effects.checkers {
        if checker.kind == Kind::Test || checker.is_a_guess {
            continue;
        }
        let paths = files.paths.iter();
        for path in paths.filter(|path| is_settings_of(&checker.tool, path)) {
            let source = Source::of_file(files, path, Purpose::Settings);
            sources.extend(source.map(|source| (path.to_string(), source)));
        }
    }
    sources
}

fn is_settings_of(tool: &str, path: &ProjectPath) -> bool {
    let stem = match tool {
        "cargo fmt" => "rustfmt",
        "golangci-lint" => "golangci",
        "prek run" => "pre-commit",
        "tsc" | "vue-tsc" => "tsconfig",
        _ => {
            let mut words = tool.trim_start_matches("cargo ").split(' ');
            words.next().unwrap_or(tool)
        }
    };
    let ending = path.name().trim_start_matches('.').strip_prefix(stem);
    !path.starts_with(".github/") && ending.is_some_and(|ending| SETTINGS_ENDING.is_match(ending))
}
