//! Answers the classifier's questions about the project's files.

use super::installed::{Mismatch, version_mismatches};
use crate::analysis::file_roles::is_source_file;
use crate::analysis::triage::{EnvironmentFingerprint, Project};
use crate::base::workspace::{Workspace, read_text, visible_files};
use std::cell::OnceCell;
use std::collections::HashSet;

const MAX_SOURCE_BYTES: usize = 16 << 20;

/// Reads the project's files, once, and only if a rule asks.
pub struct ProjectFiles<'a> {
    workspace: &'a Workspace,
    environment: &'a EnvironmentFingerprint,
    names: OnceCell<HashSet<String>>,
    source: OnceCell<String>,
}

impl<'a> ProjectFiles<'a> {
    pub fn new(workspace: &'a Workspace, environment: &'a EnvironmentFingerprint) -> Self {
        Self {
            workspace,
            environment,
            names: OnceCell::new(),
            source: OnceCell::new(),
        }
    }

    fn read(&self, file: &str) -> String {
        read_text(&self.workspace.root().join(file), file).unwrap_or_default()
    }

    fn source(&self) -> &str {
        self.source.get_or_init(|| {
            let mut source = String::new();
            for file in visible_files(self.workspace.root(), 20)
                .filter(|file| is_source_file(file) && !file.contains("vendor/"))
            {
                if source.len() < MAX_SOURCE_BYTES {
                    source += &self.read(&file);
                }
            }
            source
        })
    }
}

impl Project for ProjectFiles<'_> {
    fn owns(&self, package: &str) -> bool {
        let top = package.split('/').next().unwrap_or(package);
        if top.contains('.') || package.starts_with('@') {
            // A Go import path or a scoped package: the project's own if a manifest declares it so.
            let mut prefixes = package
                .match_indices('/')
                .map(|(at, _)| &package[..at])
                .chain([package]);
            return prefixes.any(|name| {
                self.source().contains(&format!("module {name}\n"))
                    || self.source().contains(&format!("\"name\": \"{name}\""))
            });
        }
        let is_own = |own: &String| {
            own == top || top.len() > 4 && strsim::damerau_levenshtein(own, top) == 1
        };
        let is_a_declared_dependency = self.read("package.json").contains(&format!("\"{top}\":"));
        !is_a_declared_dependency
            && self
                .names
                .get_or_init(|| module_names(self.workspace))
                .iter()
                .any(is_own)
    }

    fn mentions(&self, word: &str) -> bool {
        let is_part_of_a_word = |c: char| c.is_alphanumeric() || c == '_';
        let stands_alone = |(at, _): (usize, &str)| {
            !self.source()[..at].ends_with(is_part_of_a_word)
                && !self.source()[at + word.len()..].starts_with(is_part_of_a_word)
        };
        // The shell's own variables differ between any two processes.
        word.len() > 2
            && !["PWD", "OLDPWD", "SHLVL", "TERM", "PATH", "HOME"].contains(&word)
            && self.source().match_indices(word).any(stands_alone)
    }

    fn reads_unset_variable(&self, name: &str) -> bool {
        let reads_it = |line: &str| {
            line.contains(name) && ["env", "Env"].iter().any(|word| line.contains(word))
        };
        !self.environment.code.is_empty()
            && !self.environment.variables.contains_key(name)
            && self.source().lines().any(reads_it)
    }

    fn has_a_name_like(&self, name: &str) -> bool {
        let mut words = self
            .source()
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        name.len() > 5
            && words.any(|word| {
                word.len().abs_diff(name.len()) < 2 && strsim::damerau_levenshtein(word, name) == 1
            })
    }

    fn mismatch_used_by(&self, file: &str, or_any: bool) -> Option<String> {
        let source = if or_any {
            self.source().to_owned()
        } else {
            self.read(file)
        };
        let is_imported = |found: &Mismatch| {
            source.lines().any(|line| {
                line.contains(&found.package)
                    && ["import", "require("]
                        .iter()
                        .any(|word| line.contains(word))
            })
        };
        let mut mismatches = std::path::Path::new(file)
            .ancestors()
            .skip(1)
            .flat_map(|folder| version_mismatches(&self.workspace.root().join(folder)));
        mismatches.find(is_imported).map(|found| {
            format!(
                "{} {} is installed, and the project asks for {}",
                found.package, found.installed, found.wanted
            )
        })
    }

    fn lines_up_to(&self, file: &str, line: u32) -> Vec<String> {
        self.read(file)
            .lines()
            .take(line as usize)
            .map(str::to_owned)
            .collect()
    }
}

/// The names of the project's folders and source files, those deleted since the last commit too.
fn module_names(workspace: &Workspace) -> HashSet<String> {
    const THIRD_PARTY_FOLDERS: &[&str] = &["vendor", "node_modules", "site-packages"];
    let mut names = HashSet::new();
    for path in visible_files(workspace.root(), 20).chain(workspace.git().tracked_files()) {
        if is_source_file(&path) && !path.parts().any(|part| THIRD_PARTY_FOLDERS.contains(&part)) {
            names.extend(path.split(['/', '.']).map(str::to_owned));
        }
    }
    names
}
