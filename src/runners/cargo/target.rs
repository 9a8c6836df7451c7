//! A cargo test target, and the ids and files of its tests.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::formats::Places;
use crate::model::Location;

/// The name of the one case of a target that has its own `main` and prints no results.
pub const WHOLE_TARGET: &str = "(whole)";
const NAMED_KINDS: &[&str] = &["bin", "test", "example", "bench"];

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

impl Target {
    /// The artifact's tests, or with `doctests` the doctests of its library.
    pub fn new(artifact: &Artifact, doctests: bool) -> Self {
        let manifest = std::fs::read_to_string(&artifact.manifest_path).unwrap_or_default();
        let manifest = toml::from_str(&manifest).unwrap_or(toml::Value::Boolean(false));
        let name = artifact.target.name.as_str();
        let package = manifest
            .get("package")
            .and_then(|package| package.get("name")?.as_str())
            .unwrap_or(name);
        let kind = artifact.target.kind.first().map_or("lib", String::as_str);
        let (label, section) = if doctests {
            (format!("{package}/doc"), None)
        } else if NAMED_KINDS.contains(&kind) {
            let sections = manifest
                .get(kind)
                .and_then(toml::Value::as_array)
                .into_iter();
            let named = |section: &&toml::Value| {
                section.get("name").and_then(toml::Value::as_str) == Some(name)
            };
            (
                format!("{package}/{kind}/{name}"),
                sections.flatten().find(named),
            )
        } else {
            (format!("{package}/lib"), manifest.get("lib"))
        };
        Self {
            label,
            has_harness: section
                .and_then(|section| section.get("harness")?.as_bool())
                .unwrap_or(true),
            source: artifact.target.src_path.clone(),
        }
    }

    pub fn is_doc(&self) -> bool {
        is_doc(&self.label)
    }

    pub fn id(&self, name: &str) -> String {
        format!("{}::{name}", self.label)
    }

    /// The id for each printed name. Doctests lose their line number, which moves with any edit,
    /// and are numbered by position when an item has several.
    pub fn ids<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> HashMap<String, String> {
        let mut names: Vec<_> = names.into_iter().collect();
        names.sort_by_key(|name| (split_doctest(name), *name));
        names.dedup();
        let mut counts: HashMap<&str, usize> = HashMap::new();
        let mut id = |name: &'a String| match split_doctest(name).filter(|_| self.is_doc()) {
            None => self.id(name),
            Some((item, _)) => {
                match counts
                    .entry(item)
                    .and_modify(|count| *count += 1)
                    .or_insert(1)
                {
                    1 => self.id(item),
                    count => format!("{} #{count}", self.id(item)),
                }
            }
        };
        names
            .into_iter()
            .map(|name| (name.clone(), id(name)))
            .collect()
    }

    /// The file that most likely holds a test, going by its module path.
    pub fn file_of(&self, name: &str, places: &Places) -> Option<String> {
        if self.is_doc() {
            return places.file(name.split(" -").next()?);
        }
        let folder = self.source.parent().unwrap_or(Path::new(""));
        let modules: Vec<_> = name.split("::").collect();
        let candidates = (1..modules.len()).rev().flat_map(|depth| {
            let module = folder.join(modules[..depth].join("/"));
            [module.with_extension("rs"), module.join("mod.rs")]
        });
        candidates
            .chain([self.source.clone()])
            .find_map(|path| places.file(&path.to_string_lossy()))
    }

    /// Where a test is defined, for failures that name no place in the project.
    pub fn definition_of(&self, name: &str, places: &Places) -> Option<Location> {
        let file = self.file_of(name, places)?;
        let line = match split_doctest(name) {
            Some((_, line)) => line,
            None => {
                let function = format!(
                    "fn {}(",
                    name.rsplit("::").next()?.replace(WHOLE_TARGET, "main")
                );
                places
                    .lines_of(&file)
                    .position(|line| line.contains(&function))? as u32
                    + 1
            }
        };
        Some(Location { file, line })
    }
}

pub fn is_doc(label: &str) -> bool {
    label.split_once('/').is_some_and(|(_, kind)| kind == "doc")
}

/// The option that makes cargo run the targets with this kind and name. The package is not
/// chosen: that would change which features are on, and so what is tested.
pub fn option_for(label: &str) -> String {
    match label.splitn(3, '/').collect::<Vec<_>>()[..] {
        [_, "doc"] => "--doc".to_owned(),
        [_, kind, name] if NAMED_KINDS.contains(&kind) => format!("--{kind}={name}"),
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
