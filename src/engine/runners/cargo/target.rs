//! A cargo test target, and the ids and files of its tests.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::manifest::{Manifest, is_named_kind};
use crate::analysis::formats::Places;
use crate::base::types::{Location, ProjectPath, RunnerId};

/// The name of the one case of a target that has its own `main` and prints no results.
pub const WHOLE_TARGET: &str = "(whole)";

#[derive(Debug, Clone)]
pub struct Target {
    /// `PACKAGE/lib`, `PACKAGE/doc`, or `PACKAGE/KIND/NAME`. It leads the id of each of its tests.
    pub label: String,
    /// False with `harness = false`.
    pub has_harness: bool,
    source: PathBuf,
}

/// The parts of cargo's `compiler-artifact` message that are used.
#[derive(Deserialize)]
pub struct Artifact {
    pub package_id: String,
    manifest_path: PathBuf,
    pub target: ArtifactTarget,
    pub profile: ArtifactProfile,
    pub executable: Option<PathBuf>,
}

#[derive(Deserialize)]
pub struct ArtifactTarget {
    kind: Vec<String>,
    pub name: String,
    src_path: PathBuf,
    #[serde(default)]
    pub doctest: bool,
}

#[derive(Deserialize)]
pub struct ArtifactProfile {
    pub test: bool,
}

impl Artifact {
    fn manifest(&self) -> Manifest {
        Manifest::read(&self.manifest_path).unwrap_or_default()
    }

    fn package_name<'a>(&'a self, manifest: &'a Manifest) -> &'a str {
        let package = manifest.package.as_ref();
        package
            .and_then(|package| package.name.as_deref())
            .unwrap_or(&self.target.name)
    }
}

impl Target {
    /// The tests in the artifact's binary.
    pub fn of_tests(artifact: &Artifact) -> Self {
        let manifest = artifact.manifest();
        let package = artifact.package_name(&manifest);
        let name = &artifact.target.name;
        let kind = artifact.target.kind.first().map_or("lib", String::as_str);
        let label = if is_named_kind(kind) {
            format!("{package}/{kind}/{name}")
        } else {
            format!("{package}/lib")
        };
        Self {
            label,
            has_harness: manifest.has_harness(kind, name),
            source: artifact.target.src_path.clone(),
        }
    }

    /// The doctests of the artifact's library.
    pub fn of_doctests(artifact: &Artifact) -> Self {
        Self {
            label: format!("{}/doc", artifact.package_name(&artifact.manifest())),
            has_harness: true,
            source: artifact.target.src_path.clone(),
        }
    }

    pub fn is_doc(&self) -> bool {
        is_doc(&self.label)
    }

    pub fn id(&self, name: &str) -> RunnerId {
        RunnerId::new(&self.label, name)
    }

    /// The id for each printed name. Doctests lose their line number, which moves with any edit,
    /// and are numbered by position when an item has several.
    pub fn ids<'a>(
        &self,
        names: impl IntoIterator<Item = &'a String>,
    ) -> HashMap<String, RunnerId> {
        let mut names: Vec<_> = names.into_iter().collect();
        names.sort_by_key(|name| (split_doctest(name), *name));
        names.dedup();
        let mut counts: HashMap<&str, usize> = HashMap::new();
        let mut ids = HashMap::new();
        for name in names {
            let id = match split_doctest(name) {
                Some((item, _)) if self.is_doc() => {
                    let count = counts.entry(item).or_default();
                    *count += 1;
                    if *count == 1 {
                        self.id(item)
                    } else {
                        self.id(&format!("{item} #{count}"))
                    }
                }
                _ => self.id(name),
            };
            ids.insert(name.clone(), id);
        }
        ids
    }

    /// The file that most likely holds a test.
    pub fn file_of(&self, name: &str, places: &Places) -> Option<ProjectPath> {
        if self.is_doc() {
            return places.file(name.split(" -").next()?);
        }
        file_of_test(&self.source, name, places)
    }

    /// Where a test is defined, for failures that name no place in the project.
    pub fn definition_of(&self, name: &str, places: &Places) -> Option<Location> {
        let file = self.file_of(name, places)?;
        let line = match split_doctest(name) {
            Some((_, line)) => line,
            None => {
                let function = name.rsplit("::").next()?.replace(WHOLE_TARGET, "main");
                let signature = format!("fn {function}(");
                let source = places.source(&file);
                let index = source.lines().position(|line| line.contains(&signature))?;
                index as u32 + 1
            }
        };
        Some(Location { file, line })
    }
}

/// The file that most likely holds a test, going by its module path from the target's root file.
pub fn file_of_test(source: &Path, name: &str, places: &Places) -> Option<ProjectPath> {
    let folder = source.parent().unwrap_or(Path::new(""));
    let modules: Vec<_> = name
        .split("::")
        .map(|module| module.trim_start_matches("r#"))
        .collect();
    let candidates = (1..modules.len()).rev().flat_map(|depth| {
        let module = folder.join(modules[..depth].join("/"));
        [module.with_extension("rs"), module.join("mod.rs")]
    });
    candidates
        .chain([source.to_owned()])
        .find_map(|path| places.file(&path.to_string_lossy()))
}

pub fn is_doc(label: &str) -> bool {
    label.split_once('/').is_some_and(|(_, kind)| kind == "doc")
}

/// The option that makes cargo run the targets with this kind and name. The package is not
/// chosen: that would change which features are on, and so what is tested.
pub fn option_for(label: &str) -> String {
    match label.splitn(3, '/').collect::<Vec<_>>()[..] {
        [_, "doc"] => "--doc".to_owned(),
        [_, kind, name] if is_named_kind(kind) => format!("--{kind}={name}"),
        _ => "--lib".to_owned(),
    }
}

/// A filter that matches a doctest and all others of its item. rustdoc splits filters at spaces.
pub fn doctest_filter(name: &str) -> &str {
    let name = name.rsplit_once(" #").map_or(name, |(name, _)| name);
    name.split([' ', '-'])
        .rfind(|piece| !piece.is_empty())
        .unwrap_or(".rs")
}

/// `src/lib.rs - f (line 7)` as `src/lib.rs - f` and 7.
fn split_doctest(name: &str) -> Option<(&str, u32)> {
    let (item, line) = name.strip_suffix(')')?.rsplit_once("(line ")?;
    Some((item.trim_end().trim_end_matches(" -"), line.parse().ok()?))
}
