//! Maven and Gradle, and what the two share.
//!
//! A build with all its modules is one suite. An id is `MODULE/package.Class::Nested::method[row]`,
//! where `MODULE` is the module's folder and is left out for the top one. Neither tool can be told
//! a file or a row, so `selection` turns what is wanted into classes and methods, which may be too
//! much, and `cases` names the results and keeps those that were asked for.

mod cases;
mod gradle;
mod listing;
mod maven;
mod names;
mod selection;
mod sources;

use std::path::Path;

pub use gradle::Gradle;
pub use maven::Maven;

use super::folder::read_if_text;
use super::{Capabilities, Detection, Folder, Granularity, Runner, Suite, strings};
use crate::base::types::name_of;
use crate::base::types::{Problem, ProblemCode};
use crate::base::workspace::visible_files;

const EXTENSIONS: &[&str] = &["groovy", "java", "kt", "scala"];
const CAPABILITIES: Capabilities = Capabilities {
    language: Some("java"),
    can_select: true,
    ids_start_with_file: false,
    updates_snapshots: false,
    runs_own_folder: true,
    extra_keys: &[],
    is_advertised: true,
    may_be_stray: true,
    granularity: Granularity::Suite,
};
/// Each part of a package's name is a folder, so tests lie deeper than `Folder::files` reaches.
const MAX_SOURCE_DEPTH: usize = 24;

/// The answer of `runner` about a folder that is the top of one of its builds.
fn detect_tests(runner: &dyn Runner, folder: &Folder, manifest: &str) -> Detection {
    if is_inside_a_build(folder) {
        return Detection::passed_over("it lies among the sources or the output of another build");
    }
    let mut files = visible_files(&folder.path, MAX_SOURCE_DEPTH);
    let Some(test) = files.find(sources::is_test_source) else {
        return Detection::passed_over("the build has no test sources");
    };
    if !(folder.has(maven::MANIFEST) && gradle::has_manifest(&folder.path)) {
        return Detection::found(format!("there are {manifest} and {test}"));
    }
    // Both would run the same tests.
    let (chosen, reason) = preferred_tool(folder);
    Detection::of_choice(runner, chosen, reason.to_owned())
}

fn preferred_tool(folder: &Folder) -> (&'static dyn Runner, &'static str) {
    let workflows = folder.path.join(".github/workflows").read_dir();
    let scripts: String = (workflows.into_iter().flatten().flatten())
        .filter_map(|workflow| read_if_text(&workflow.path()))
        .chain([".gitlab-ci.yml", "Jenkinsfile"].map(|file| folder.read(file)))
        .collect();
    match (scripts.contains("mvn"), scripts.contains("gradle")) {
        (true, false) => (&Maven, "the project's CI uses it"),
        (false, true) => (&Gradle, "the project's CI uses it"),
        _ if folder.has("gradlew") && !folder.has("mvnw") => (&Gradle, "only it has a wrapper"),
        _ => (&Maven, "there is a pom.xml"),
    }
}

/// As the projects are that a plug-in's tests build, or an archetype's templates.
fn is_inside_a_build(folder: &Folder) -> bool {
    folder.up_to_root().skip(1).any(|outer| {
        let is_a_build = outer.join(maven::MANIFEST).is_file() || gradle::has_manifest(outer);
        let mut own_folders = ["src", "target", "build"].iter();
        is_a_build && own_folders.any(|own| folder.path.starts_with(outer.join(own)))
    })
}

/// The nearest wrapper script, which pins the tool's version, or else the installed program.
fn launcher(folder: &Folder, wrapper: &str, program: &str) -> Vec<String> {
    let mut folders = folder.up_to_root().enumerate();
    let Some((levels, holder)) = folders.find(|(_, holder)| holder.join(wrapper).is_file()) else {
        return strings([program]);
    };
    let script = match levels {
        0 => format!("./{wrapper}"),
        _ => format!("{}{wrapper}", "../".repeat(levels)),
    };
    // A wrapper that was committed on Windows is not executable.
    if is_executable(&holder.join(wrapper)) {
        vec![script]
    } else {
        strings(["sh", &script])
    }
}

fn is_executable(path: &Path) -> bool {
    which::which(path).is_ok()
}

/// A missing program, or a missing JDK where one of the `launchers` would look for it.
fn obstacle(suite: &Suite, launchers: &[&str]) -> Option<Problem> {
    let mut words = suite.command.iter().skip_while(|word| *word == "sh");
    let starts_java_itself = words
        .next()
        .is_some_and(|program| launchers.contains(&name_of(program)));
    let java = || starts_java_itself.then(|| missing_java(suite)).flatten();
    suite.missing_program().or_else(java)
}

fn missing_java(suite: &Suite) -> Option<Problem> {
    let cause = match suite.variable("JAVA_HOME").filter(|home| !home.is_empty()) {
        Some(home) if is_executable(&suite.folder.join(&home).join("bin/java")) => return None,
        Some(home) => format!("JAVA_HOME is {}, which has no bin/java", home.display()),
        None if which::which_in("java", suite.variable("PATH"), &suite.folder).is_ok() => {
            return None;
        }
        None => "JAVA_HOME is not set, and there is no `java` on the PATH".to_owned(),
    };
    Some(Problem::new(
        ProblemCode::RunnerMissing,
        format!("cannot start {}: {cause}", suite.name),
        "Install a JDK, and set JAVA_HOME to it, here or in the suite's `env` in testloop.toml.",
    ))
}

#[cfg(test)]
mod tests;
