//! A first testloop.toml, from the project's suites and from the checks that it runs already.
//!
//! Suites, and the linters and type checkers of the root, are unit checks. Further tests, and what CI
//! runs only for some paths or a member runs for itself, are smokes that a surface calls for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::file_roles::{Role, is_lock_file, is_manifest, is_source_file};
use crate::analysis::languages;
use crate::analysis::tasks::{Files, Inventory, Kind, KnownSuite, LeftOut, Obstacle, Task};
use crate::base::types::{Problem, ProblemCode, ProjectPath, Result};
use crate::base::workspace::config::{Config, FILE_NAME, Layer, glob};
use crate::base::workspace::{PathIndex, Snapshot, Workspace, read_text};
use crate::engine::runners::{self, Survey};

const IGNORED: &[&str] = &["**/*.md", "docs/**", "LICENSE*", "**/.gitignore"];
/// These are ignored too, where the project has them.
const OTHER_PROSE_AND_SETTINGS: &[&str] = &[
    "**/*.adoc",
    "doc/**",
    "CITATION.cff",
    "**/*.rst",
    "AUTHORS*",
    "CHANGE*",
    "NEWS*",
    "changelog*/**",
    ".changeset/**",
    ".devcontainer/**",
    ".agents/**",
    ".claude/**",
    ".codex/**",
    ".cursor/**",
    ".gemini/**",
    ".opencode/**",
    ".mcp.json",
    "opencode.json",
    ".editorconfig",
    ".gitattributes",
    ".readthedocs.y*ml",
    ".vscode/**",
];

#[derive(Serialize, JsonSchema)]
pub struct DerivedCheck {
    pub id: String,
    pub layer: Layer,
    /// Empty for a suite.
    pub command: Vec<String>,
    /// The folder that it runs in. Empty for the root.
    pub cwd: String,
    /// Where the project has it. Null for a suite.
    pub source: Option<String>,
    pub advisory: bool,
}

pub struct Derived {
    pub checks: Vec<DerivedCheck>,
    pub surfaces: BTreeMap<String, Surface>,
    pub left_out: Vec<LeftOut>,
    /// The files that no surface has, and that are not ignored.
    pub unmapped: Vec<ProjectPath>,
    ignored: Vec<String>,
    /// The tables of suites that need one.
    suggested_suites: Vec<String>,
}

#[derive(Default)]
pub struct Surface {
    paths: BTreeSet<String>,
    checks: BTreeSet<String>,
}

pub fn derive(workspace: &Workspace) -> Result<Derived> {
    let tree = workspace.snapshot();
    let survey = Survey::of_snapshot(workspace, &Config::default(), &tree)?;
    let suites = known_suites(workspace, &survey);
    let paths: Vec<_> = tree.files().map(|(path, _)| path.clone()).collect();
    let read = |path: &str| {
        tree.hash_of(path)?;
        read_text(&workspace.root().join(path), path).ok()
    };
    let files = Files {
        paths: &paths,
        read: &read,
    };
    let mut inventory = Inventory::of(&files, &suites);
    if suites.is_empty() && inventory.tasks.is_empty() {
        let mut left_out = inventory.left_out.into_iter();
        let unreadable = left_out.find(|one| one.reason == Obstacle::Unreadable);
        return Err(unreadable.map_or_else(runners::no_suites, |file| {
            Problem::new(
                ProblemCode::BadConfig,
                file.command,
                "Correct it. No other file has a check.",
            )
        }));
    }

    let mut ignored: Vec<_> = IGNORED.iter().map(ToString::to_string).collect();
    inventory
        .ignored
        .extend(OTHER_PROSE_AND_SETTINGS.iter().map(ToString::to_string));
    inventory.ignored.sort();
    inventory.ignored.dedup();
    inventory
        .ignored
        .retain(|pattern| is_live(pattern, &tree) && !ignored.contains(pattern));
    ignored.append(&mut inventory.ignored);
    let suggestions = survey.suggestions.iter();
    let mut derived = Derived {
        checks: Vec::new(),
        surfaces: BTreeMap::new(),
        left_out: std::mem::take(&mut inventory.left_out),
        unmapped: Vec::new(),
        ignored,
        suggested_suites: suggestions
            .map(|suggestion| suggestion.config.to_string())
            .collect(),
    };
    for suite in &suites {
        derived.add_suite(suite, &inventory, &tree);
    }
    for task in &inventory.tasks {
        derived.add_task(task, &suites, &tree);
    }
    derived.add_members(&inventory.members, &suites);
    derived.add_sources(&inventory.sources);
    derived
        .surfaces
        .retain(|_, surface| !surface.paths.is_empty() && !surface.checks.is_empty());
    let mapped = derived.surfaces.values().flat_map(|surface| &surface.paths);
    let known = PathIndex::new(mapped.chain(&derived.ignored).enumerate());
    let is_known = |path: &ProjectPath| known.matches(path) || *path == FILE_NAME;
    derived.unmapped = paths.into_iter().filter(|path| !is_known(path)).collect();
    Ok(derived)
}

fn known_suites(workspace: &Workspace, survey: &Survey) -> Vec<KnownSuite> {
    let detected = survey.suites.iter().map(|suite| KnownSuite {
        name: suite.name.clone(),
        runner: suite.runner.name().to_owned(),
        folder: workspace.relative(&suite.folder).unwrap_or_default().into(),
    });
    let suggested = survey.suggestions.iter().map(|suggestion| KnownSuite {
        name: suggestion.tool.to_owned(),
        runner: "command".to_owned(),
        folder: String::new(),
    });
    detected.chain(suggested).collect()
}

/// Whether a pattern is valid and matches a file, so that an audit accepts it.
fn is_live(pattern: &String, tree: &Snapshot) -> bool {
    glob("", pattern).is_ok() && PathIndex::has_match(pattern, tree.files().map(|(file, _)| file))
}

impl Derived {
    fn add_suite(&mut self, suite: &KnownSuite, inventory: &Inventory, tree: &Snapshot) {
        let globs = self.globs_of(&suite.folder, tree);
        self.add_to_surface(&suite.name, globs, &suite.name);
        for filter in inventory
            .suite_filters
            .get(&suite.name)
            .into_iter()
            .flatten()
        {
            let globs = filter.globs.iter().filter(|pattern| is_live(pattern, tree));
            self.add_to_surface(&filter.name, globs.cloned(), &suite.name);
        }
        self.checks.push(DerivedCheck {
            id: suite.name.clone(),
            layer: Layer::Unit,
            command: Vec::new(),
            cwd: suite.folder.clone(),
            source: None,
            advisory: false,
        });
    }

    fn add_task(&mut self, task: &Task, suites: &[KnownSuite], tree: &Snapshot) {
        let id = self.free_name(task);
        let mut is_filtered = false;
        for filter in &task.filters {
            let mut globs = filter.globs.clone();
            globs.retain(|pattern| is_live(pattern, tree));
            is_filtered |= !globs.is_empty();
            self.add_to_surface(&filter.name, globs, &id);
        }
        if !is_filtered {
            let globs = self.globs_of(&task.folder, tree);
            self.add_to_surface(&surface_name(&task.folder, suites), globs, &id);
        }
        let is_a_further_test = task.kind == Kind::Test && !suites.is_empty();
        let is_a_smoke = is_filtered || is_a_further_test || !task.folder.is_empty();
        self.checks.push(DerivedCheck {
            id,
            layer: if is_a_smoke {
                Layer::Smoke
            } else {
                Layer::Unit
            },
            command: task.command.clone(),
            cwd: task.folder.clone(),
            source: Some(task.source.clone()),
            advisory: task.is_advisory,
        });
    }

    /// A member's surface has its own checks, and the suites around it.
    fn add_members(&mut self, members: &[String], suites: &[KnownSuite]) {
        for member in members {
            let name = surface_name(member, suites);
            let around = suites
                .iter()
                .filter(|suite| Path::new(member).starts_with(&suite.folder));
            for suite in around {
                self.add_to_surface(&name, [all_below(member)], &suite.name);
            }
        }
    }

    /// A change to the file that defines some checks calls for the unit checks.
    fn add_sources(&mut self, sources: &BTreeSet<String>) {
        let units = self
            .checks
            .iter()
            .filter(|check| check.layer == Layer::Unit);
        let surface = Surface {
            paths: sources
                .iter()
                .map(|file| match file.starts_with(".github/") {
                    true => all_below(".github"),
                    false => globset::escape(file),
                })
                .collect(),
            checks: units.map(|check| check.id.clone()).collect(),
        };
        self.surfaces.entry("tooling".to_owned()).or_insert(surface);
    }

    fn add_to_surface(&mut self, name: &str, globs: impl IntoIterator<Item = String>, check: &str) {
        let surface = self.surfaces.entry(name.to_owned()).or_default();
        surface.paths.extend(globs);
        surface.checks.insert(check.to_owned());
    }

    fn globs_of(&self, folder: &str, tree: &Snapshot) -> BTreeSet<String> {
        match folder {
            "" => root_globs(tree, !self.suggested_suites.is_empty()),
            folder => BTreeSet::from([all_below(folder)]),
        }
    }

    fn free_name(&self, task: &Task) -> String {
        let own = Some(task.name.as_str())
            .filter(|name| !name.is_empty())
            .unwrap_or("check");
        let wanted = match task.folder.as_str() {
            "" => own.to_owned(),
            folder => format!("{own}@{}", folder.replace([':', '\n'], "_")),
        };
        let numbered = (2..).map(|number| format!("{wanted}-{number}"));
        let mut names = [wanted.clone()].into_iter().chain(numbered);
        let is_free = |name: &String| self.checks.iter().all(|check| check.id != *name);
        names.find(is_free).unwrap_or_default()
    }

    pub fn to_toml(&self) -> String {
        let mut sections = Vec::new();
        if !self.suggested_suites.is_empty() {
            sections.push("detect = true\n".to_owned());
        }
        sections.push(format!(
            "[gates]\n\
             # Changed files that need no check. Any other that no surface has makes premerge incomplete.\n\
             ignore = {}\n",
            array(&self.ignored)
        ));
        sections.extend(self.suggested_suites.iter().cloned());
        sections.extend(self.checks.iter().map(DerivedCheck::to_toml));
        for (name, surface) in &self.surfaces {
            sections.push(format!(
                "[surfaces.{}]\npaths = {}\nchecks = {}\n",
                toml_edit::Key::new(name),
                array(&surface.paths),
                array(&surface.checks)
            ));
        }
        sections.join("\n")
    }
}

impl DerivedCheck {
    fn to_toml(&self) -> String {
        let key = toml_edit::Key::new(&self.id);
        let mut lines = vec![
            format!("[checks.{key}]"),
            format!("layer = \"{}\"", self.layer),
        ];
        let Some(source) = &self.source else {
            lines.push(format!("suite = {}\n", toml::Value::from(self.id.as_str())));
            return lines.join("\n");
        };
        lines.insert(
            0,
            format!("# From {}.", source.replace(char::is_control, " ")),
        );
        lines.push(format!("command = {}", array(&self.command)));
        if !self.cwd.is_empty() {
            lines.push(format!("cwd = {}", toml::Value::from(self.cwd.as_str())));
        }
        if self.layer == Layer::Smoke {
            // CI gave each job a machine of its own.
            lines.push("serial = true".to_owned());
        }
        if self.advisory {
            lines.push("advisory = true".to_owned());
        }
        lines.join("\n") + "\n"
    }
}

fn array<'a>(items: impl IntoIterator<Item = &'a String>) -> toml::Value {
    Vec::from_iter(items.into_iter().map(String::as_str)).into()
}

/// A folder's surface has the name of its suite, where it has one.
fn surface_name(folder: &str, suites: &[KnownSuite]) -> String {
    match suites.iter().find(|suite| suite.folder == folder) {
        Some(suite) => suite.name.clone(),
        None if folder.is_empty() => "project".to_owned(),
        None => folder.to_owned(),
    }
}

/// The surface of a suite at the root: the project's code, and the files that say how it is built.
/// A script or a Dockerfile that no suite runs must stay unmapped. A suggested suite is in a
/// language that testloop cannot parse, so with one, any folder of source files counts as code.
fn root_globs(tree: &Snapshot, has_suggestions: bool) -> BTreeSet<String> {
    let mut globs = BTreeSet::new();
    for (file, _) in tree.files() {
        let is_code = languages::of(file).is_some();
        if file.folder().is_empty() {
            if is_code {
                globs.insert(format!("*.{}", file.extension()));
            } else if is_build_file(file, has_suggestions) {
                globs.insert(globset::escape(file));
            }
        } else if let Some(top) = file.parts().next()
            && !matches!(top, "docs" | ".testloop")
            && (is_code || (has_suggestions && is_source_file(file)))
        {
            globs.insert(all_below(top));
        }
    }
    globs
}

/// For a file at the root that is in no language that testloop parses.
fn is_build_file(file: &ProjectPath, has_suggestions: bool) -> bool {
    match Role::by_name(file) {
        Role::Harness | Role::CiConfig => true,
        _ if file.name().starts_with("tsconfig") => true,
        // Such as pom.xml or build.gradle.
        Role::Product if has_suggestions => !matches!(file.extension(), "bash" | "sh"),
        _ => is_manifest(file) || is_lock_file(file),
    }
}

fn all_below(folder: &str) -> String {
    format!("{}/**", globset::escape(folder))
}
