//! `testloop init`: writes a starting testloop.toml, with a check and a surface for each suite.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::file_roles::{Role, is_lock_file, is_manifest, is_source_file};
use crate::analysis::languages;
use crate::base::types::{Problem, ProblemCode, ProjectPath, Result, text};
use crate::base::workspace::config::{Config, FILE_NAME};
use crate::base::workspace::{Snapshot, replace_file};
use crate::engine::runners;
use crate::engine::tool::{Availability, Call, Effect, InSession, Page, Reply, Tool, operation};

const GATES_SECTION: &str = r#"[gates]
# Changed files that need no check. Any other that no surface has makes premerge incomplete.
ignore = ["**/*.md", "docs/**", "LICENSE*", "**/.gitignore"]
"#;

#[derive(Deserialize, JsonSchema)]
struct Init {}

#[derive(Serialize, JsonSchema)]
struct Initialized {
    path: &'static str,
    checks: Vec<String>,
}

pub fn tool() -> Tool {
    Tool {
        name: "init",
        description: "Write a starting testloop.toml from the tests that are detected.",
        availability: Availability::CliOnly,
        effect: Effect::Records,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["init"],
        positional: &[],
        waits: false,
        paged: &[],
        operation: operation(init),
    }
}

fn init(call: &Call, _: Init) -> Result<Initialized> {
    let workspace = call.workspace;
    let path = workspace.root().join(FILE_NAME);
    if path.exists() {
        return Err(Problem::new(
            ProblemCode::FileExists,
            format!("{FILE_NAME} is there already"),
            "Edit it, or move it aside first.",
        ));
    }
    let survey = runners::Survey::of(workspace, &Config::default())?;
    let detected = survey.suites;
    let suggested = survey.suggestions;
    let has_suggestions = !suggested.is_empty();
    if detected.is_empty() && !has_suggestions {
        return Err(runners::no_suites());
    }

    let mut sections = Vec::new();
    if has_suggestions {
        sections.push("detect = true\n".to_owned());
    }
    sections.push(GATES_SECTION.to_owned());
    let mut folders_by_suite = Vec::new();
    for suite in &detected {
        let folder = workspace.relative(&suite.folder).unwrap_or_default();
        folders_by_suite.push((suite.name.clone(), folder));
    }
    for suggestion in &suggested {
        sections.push(suggestion.config.to_string());
        folders_by_suite.push((suggestion.tool.to_owned(), ProjectPath::default()));
    }

    let tree = workspace.snapshot();
    let mut checks = Vec::new();
    for (name, folder) in folders_by_suite {
        let globs = if folder.is_empty() {
            root_globs(&tree, has_suggestions)
        } else {
            BTreeSet::from([all_below(&folder)])
        };
        sections.push(check_and_surface(&name, &globs));
        checks.push(name);
    }
    replace_file(&path, sections.join("\n").as_bytes())?;
    Ok(Initialized {
        path: FILE_NAME,
        checks,
    })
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
        Role::Harness => true,
        // Such as pom.xml or build.gradle.
        Role::Product if has_suggestions => !matches!(file.extension(), "bash" | "sh"),
        _ => is_manifest(file) || is_lock_file(file),
    }
}

fn all_below(folder: &str) -> String {
    format!("{}/**", globset::escape(folder))
}

fn check_and_surface(name: &str, globs: &BTreeSet<String>) -> String {
    let key = toml_edit::Key::new(name);
    let name = quoted(name);
    let paths: Vec<_> = globs.iter().map(|glob| quoted(glob)).collect();
    let paths = paths.join(", ");
    format!(
        "[checks.{key}]\nlayer = \"unit\"\nsuite = {name}\n\n\
         [surfaces.{key}]\npaths = [{paths}]\nchecks = [{name}]\n"
    )
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

impl Reply for Initialized {
    fn write(&self, page: &mut Page) {
        page.line(format!(
            "Wrote {}, with a check and a surface for {}.",
            self.path,
            text::some_of(&self.checks, 10)
        ));
        page.line(
            "Next: add your linter and smokes, narrow the surfaces, \
             then run `testloop gates --stage premerge`.",
        );
    }
}
