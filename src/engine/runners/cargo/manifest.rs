//! The parts of Cargo.toml that decide what is tested.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use serde::Deserialize;

use super::MANIFEST;
use crate::engine::runners::folder::read_if_text;

/// The kinds of target of which a package can have several, and the folders where cargo finds them.
const NAMED_KINDS: &[(&str, &str)] = &[
    ("bin", "src/bin"),
    ("test", "tests"),
    ("example", "examples"),
    ("bench", "benches"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub package: Option<Package>,
    pub workspace: Option<Workspace>,
    lib: Option<TargetSection>,
    bin: Vec<TargetSection>,
    test: Vec<TargetSection>,
    example: Vec<TargetSection>,
    bench: Vec<TargetSection>,
}

#[derive(Deserialize)]
pub struct Package {
    pub name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Workspace {
    members: Vec<PathBuf>,
    pub default_members: Option<Vec<PathBuf>>,
    exclude: Vec<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct TargetSection {
    name: Option<String>,
    path: Option<PathBuf>,
    required_features: Vec<String>,
    harness: Option<bool>,
}

impl Manifest {
    /// `None` when it is missing or is not valid.
    pub fn read(path: &Path) -> Option<Self> {
        toml::from_str(&read_if_text(path)?).ok()
    }

    pub fn in_folder(folder: &Path) -> Option<Self> {
        Self::read(&folder.join(MANIFEST))
    }

    /// False when the target has `harness = false`.
    pub fn has_harness(&self, kind: &str, name: &str) -> bool {
        let section = self.section(kind, name);
        section.and_then(|section| section.harness).unwrap_or(true)
    }

    pub fn required_features(&self, kind: &str, name: &str) -> &[String] {
        let section = self.section(kind, name);
        section.map_or(&[], |section| &section.required_features)
    }

    /// Those of the target that has this root file, or whose own folder holds it.
    pub fn features_required_for(&self, package: &Path, file: &Path) -> &[String] {
        for (kind, _) in NAMED_KINDS {
            for section in self.sections(kind) {
                let name = section.name.as_deref().unwrap_or_default();
                let source = package.join(self.source_of(package, kind, name));
                let folder = source.parent().filter(|folder| folder.ends_with(name));
                if file == source || folder.is_some_and(|folder| file.starts_with(folder)) {
                    return &section.required_features;
                }
            }
        }
        &[]
    }

    /// The root file of a target, from the folder of its `package`.
    pub fn source_of(&self, package: &Path, kind: &str, name: &str) -> PathBuf {
        if let Some(path) = self
            .section(kind, name)
            .and_then(|section| section.path.clone())
        {
            return path;
        }
        let Some((_, folder)) = NAMED_KINDS.iter().find(|(named, _)| *named == kind) else {
            return "src/lib.rs".into();
        };
        let single = PathBuf::from(format!("{folder}/{name}.rs"));
        let mut candidates = vec![single.clone(), format!("{folder}/{name}/main.rs").into()];
        candidates.extend((kind == "bin").then(|| "src/main.rs".into()));
        let found = candidates
            .into_iter()
            .find(|path| package.join(path).is_file());
        found.unwrap_or(single)
    }

    /// The names of those that it declares, and of those in the package's `tests`.
    pub fn integration_tests(&self, package: &Path) -> BTreeSet<String> {
        let entries = std::fs::read_dir(package.join("tests"))
            .into_iter()
            .flatten();
        let found = entries.filter_map(|entry| {
            let name = entry.ok()?.file_name().into_string().ok()?;
            Some(name.trim_end_matches(".rs").to_owned())
        });
        // A file that a section names under another name is that target.
        let is_renamed = |name: &String| {
            let source = self.source_of(package, "test", name);
            self.test
                .iter()
                .any(|section| section.path.as_ref() == Some(&source))
        };
        let declared = self.test.iter().filter_map(|section| section.name.clone());
        found
            .filter(|name| !is_renamed(name))
            .chain(declared)
            .collect()
    }

    /// Any other kind than those named is a library.
    fn section(&self, kind: &str, name: &str) -> Option<&TargetSection> {
        if !is_named_kind(kind) {
            return self.lib.as_ref();
        }
        let mut sections = self.sections(kind).iter();
        sections.find(|section| section.name.as_deref() == Some(name))
    }

    fn sections(&self, kind: &str) -> &[TargetSection] {
        match kind {
            "bin" => &self.bin,
            "test" => &self.test,
            "example" => &self.example,
            _ => &self.bench,
        }
    }
}

impl Workspace {
    /// Whether a folder, given from the workspace's own, is left out. As in cargo, `exclude` holds
    /// leading folders and no globs, and a member that is listed by name overrides it.
    pub fn excludes(&self, folder: &Path) -> bool {
        is_under_any(folder, &self.exclude) && !is_under_any(folder, &self.members)
    }

    pub fn lists(&self, folder: &Path) -> bool {
        matches_any(folder, &self.members) && !self.excludes(folder)
    }

    /// True for every member when there are no `default-members`.
    pub fn is_default(&self, folder: &Path) -> bool {
        let defaults = self.default_members.as_ref();
        defaults.is_none_or(|defaults| matches_any(folder, defaults))
    }
}

pub fn is_named_kind(kind: &str) -> bool {
    NAMED_KINDS.iter().any(|(named, _)| *named == kind)
}

fn matches_any(folder: &Path, globs: &[PathBuf]) -> bool {
    globs.iter().any(|glob| {
        let glob: PathBuf = glob
            .strip_prefix(".")
            .unwrap_or(glob)
            .components()
            .collect();
        let pattern = glob.to_string_lossy();
        let built = GlobBuilder::new(&pattern).literal_separator(true).build();
        glob == folder || built.is_ok_and(|glob| glob.compile_matcher().is_match(folder))
    })
}

fn is_under_any(folder: &Path, parents: &[PathBuf]) -> bool {
    parents
        .iter()
        .any(|parent| folder.starts_with(parent.strip_prefix(".").unwrap_or(parent)))
}
