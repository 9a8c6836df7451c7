//! Finds suites with no configuration, in the root and in each subfolder that is a project of its own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::{RUNNERS, Suite};
use crate::workspace::config::SuiteConfig;
use crate::workspace::{Workspace, read_text, visible_files};

const DEEPEST_FILE: usize = 8;
const MANIFESTS: &[&str] = &[
    "Cargo.toml",
    "go.mod",
    "package.json",
    "pyproject.toml",
    "pytest.ini",
    "requirements.txt",
    "setup.cfg",
    "setup.py",
];
/// What lies in these is a sample, or someone else's.
const NOT_SUITES: &[&str] = &[
    "__fixtures__",
    "docs",
    "example",
    "examples",
    "fixtures",
    "fuzz",
    "samples",
    "site-packages",
    "templates",
    "testdata",
    "third_party",
    "vendor",
];
const TEST_FOLDERS: &[&str] = &["test", "tests"];

/// A folder that may hold a suite.
pub struct Folder<'a> {
    root: &'a Path,
    pub path: PathBuf,
    /// Everything in it and below, relative to it.
    pub files: Vec<&'a str>,
}

impl<'a> Folder<'a> {
    pub fn new(root: &'a Path, folder: &str, files: &'a [String]) -> Self {
        let prefix = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        let files = files
            .iter()
            .filter_map(|file| file.strip_prefix(&prefix))
            .collect();
        Self {
            root,
            path: root.join(folder).components().collect(),
            files,
        }
    }

    pub fn is_root(&self) -> bool {
        self.path == self.root
    }

    pub fn has(&self, file: &str) -> bool {
        self.path.join(file).is_file()
    }

    /// Empty when it cannot be read.
    pub fn read(&self, file: &str) -> String {
        read_text(&self.path.join(file), file).unwrap_or_default()
    }

    /// Its files, without samples and without the subfolders that have one of `manifests`.
    pub fn own_files(&self, manifests: &[&str]) -> impl Iterator<Item = &'a str> {
        let nested: Vec<_> = project_folders(self.files.iter().copied(), manifests)
            .into_iter()
            .map(|folder| format!("{folder}/"))
            .collect();
        self.files.iter().copied().filter(move |file| {
            !is_sample(file) && !nested.iter().any(|folder| file.starts_with(folder))
        })
    }

    /// The path from here to the nearest such file, in this folder or one above it.
    pub fn nearest(&self, file: &str) -> Option<String> {
        // Packages are found in any folder above, and anything else inside the project only.
        let mut above = self
            .path
            .ancestors()
            .take_while(|folder| file.starts_with("node_modules") || folder.starts_with(self.root));
        above
            .position(|folder| folder.join(file).exists())
            .map(|levels| format!("{}{file}", "../".repeat(levels)))
    }

    /// The folders above it, up to the root.
    pub fn above(&self) -> impl Iterator<Item = &Path> {
        self.path
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(self.root))
    }
}

fn is_sample(file: &str) -> bool {
    file.split('/').any(|part| NOT_SUITES.contains(&part))
}

/// The subfolders with one of `manifests`. One inside a folder of tests is a fixture.
fn project_folders<'a>(
    files: impl Iterator<Item = &'a str>,
    manifests: &[&str],
) -> BTreeSet<&'a str> {
    let with_manifest = files
        .filter_map(|file| file.rsplit_once('/'))
        .filter(|(_, name)| manifests.contains(name));
    let is_fixture = |folder: &str| {
        is_sample(folder)
            || folder
                .split('/')
                .any(|part| TEST_FOLDERS.contains(&part) || part.starts_with('.'))
    };
    with_manifest
        .map(|(folder, _)| folder)
        .filter(|folder| !is_fixture(folder))
        .collect()
}

pub fn project_files(workspace: &Workspace) -> Vec<String> {
    visible_files(workspace.root(), DEEPEST_FILE).collect()
}

/// A suite is named after its runner and its folder, so it keeps its name when another appears.
pub fn suites(workspace: &Workspace) -> Vec<Suite> {
    let files = project_files(workspace);
    let mut suites: Vec<Suite> = Vec::new();
    for place in
        std::iter::once("").chain(project_folders(files.iter().map(String::as_str), MANIFESTS))
    {
        let folder = Folder::new(workspace.root(), place, &files);
        for runner in RUNNERS.iter().filter(|runner| runner.detects(&folder)) {
            let name = if place.is_empty() {
                runner.name().to_owned()
            } else {
                format!("{}@{}", runner.name(), place.replace(':', "_"))
            };
            for outer in suites
                .iter_mut()
                .filter(|outer| outer.runner.test_extensions() == runner.test_extensions())
            {
                let inside = folder
                    .path
                    .strip_prefix(&outer.folder)
                    .ok()
                    .and_then(Path::to_str);
                outer.nested.extend(
                    inside
                        .filter(|inside| !inside.is_empty())
                        .map(str::to_owned),
                );
            }
            suites.push(Suite::new(&name, *runner, &folder, SuiteConfig::default()));
        }
    }
    suites
}

/// Tests that were seen and that no detected suite runs, so that a green does not hide them.
pub fn unrun(workspace: &Workspace) -> Vec<String> {
    let files = project_files(workspace);
    let mut unrun: Vec<_> = suggestions_for(workspace, &files)
        .iter()
        .map(|suggestion| format!("the {} project", suggestion.tool))
        .collect();
    for place in std::iter::once("").chain(project_folders(
        files.iter().map(String::as_str),
        &["package.json"],
    )) {
        let steps = super::javascript::unrun_steps(&Folder::new(workspace.root(), place, &files));
        unrun.extend(steps.iter().map(|step| {
            format!(
                "`{step}` in {}",
                Path::new(place).join("package.json").display()
            )
        }));
    }
    unrun
}

/// A suite for testloop.toml, for a build tool whose tests are not detected.
#[derive(Serialize, JsonSchema)]
pub struct Suggestion {
    pub tool: &'static str,
    pub config: String,
}

pub fn suggestions(workspace: &Workspace) -> Vec<Suggestion> {
    suggestions_for(workspace, &project_files(workspace))
}

fn suggestions_for(workspace: &Workspace, files: &[String]) -> Vec<Suggestion> {
    let files: Vec<_> = files.iter().filter(|file| !is_sample(file)).collect();
    let tools: [(_, &[&str], _, _, _); 3] = [
        (
            "maven",
            &["pom.xml"],
            ["mvnw", "mvn"],
            r#""test", "--batch-mode", "--fail-at-end""#,
            "**/target/surefire-reports/TEST-*.xml",
        ),
        (
            "gradle",
            &[
                "build.gradle",
                "build.gradle.kts",
                "settings.gradle",
                "settings.gradle.kts",
            ],
            ["gradlew", "gradle"],
            r#""cleanTest", "test", "--continue", "--no-build-cache""#,
            "**/build/test-results/**/TEST-*.xml",
        ),
        (
            "dotnet",
            &[".sln", ".slnx", ".csproj", ".fsproj"],
            ["", "dotnet"],
            r#""test", "--logger", "trx""#,
            "**/TestResults/*.trx",
        ),
    ];
    let suggest = |(tool, endings, [wrapper, program], arguments, report): (
        _,
        &[&str],
        [&str; 2],
        &str,
        &str,
    )| {
        let manifests = files
            .iter()
            .filter(|file| endings.iter().any(|ending| file.ends_with(ending)));
        let folder = manifests
            .map(|file| file.rsplit_once('/').map_or("", |(folder, _)| folder))
            .min_by_key(|folder| folder.len())?;
        let program = if workspace.root().join(folder).join(wrapper).is_file() {
            format!("./{wrapper}")
        } else {
            program.to_owned()
        };
        let cwd = if folder.is_empty() {
            String::new()
        } else {
            format!("cwd = {}\n", toml::Value::from(folder))
        };
        let config = format!(
            "[suites.{tool}]\nrunner = \"command\"\n{cwd}command = [\"{program}\", {arguments}]\nreport = \"{report}\"\n"
        );
        Some(Suggestion { tool, config })
    };
    tools.into_iter().filter_map(suggest).collect()
}
