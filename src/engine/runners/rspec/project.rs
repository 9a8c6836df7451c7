//! Recognises a project that uses RSpec, and how it starts it.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::types::{ProjectPath, text};
use crate::engine::runners::{Detection, Folder, Invocation, strings};

pub const MANIFESTS: &[&str] = &[".rspec", "Gemfile", "gems.rb"];
/// Bundler's settings, and its usual place for gems inside a project.
pub const PACKAGE_FOLDERS: &[&str] = &[".bundle", "vendor/bundle"];
const LOCK_FILES: &[&str] = &["Gemfile.lock", "gems.locked"];
const GEMFILES: &[&str] = &["Gemfile", "gems.rb"];
const BINSTUB: &str = "bin/rspec";
/// These name their files as RSpec does.
const OTHER_FRAMEWORKS: &[&str] = &["minitest", "bacon"];

static RAKE_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r#"(?m)^[^#\n]*\.pattern\s*=\s*["']([^"'#\n]+)["']"#));

pub fn detect(folder: &Folder) -> Detection {
    if !folder.is_root() && !MANIFESTS.iter().any(|name| folder.has(name)) {
        return Detection::passed_over("there is no Gemfile or .rspec");
    }
    let mut below_root = folder.up_to_root().zip(folder.up_to_root().skip(1));
    if below_root.any(|(part, _)| part.ends_with("spec")) && !folder.has(".rspec") {
        return Detection::passed_over("a Gemfile under `spec` is a fixture's");
    }
    let has_options = folder.has(".rspec");
    // Only options can make RSpec look outside `spec`.
    let spec = folder
        .own_files(MANIFESTS, |file| file.ends_with("_spec.rb"))
        .find(|file| has_options || file.starts_with("spec/"));
    let names_a_pattern = folder.read(".rspec").contains("--pattern");
    let Some(spec) = spec.or(names_a_pattern.then_some("a pattern in .rspec")) else {
        return Detection::passed_over("there is no spec/**/*_spec.rb");
    };
    let sources = [spec, "spec/spec_helper.rb", "spec/helper.rb", "Gemfile"];
    let text = sources
        .map(|file| folder.read(file))
        .concat()
        .to_lowercase();
    match OTHER_FRAMEWORKS.iter().find(|name| text.contains(*name)) {
        Some(other) if !has_options && !text.contains("rspec") => {
            Detection::passed_over(format!("the specs are written for {other}"))
        }
        _ => Detection::found(format!("there is {spec}")),
    }
}

pub fn command(folder: &Folder) -> Vec<String> {
    let has_gemfile = folder
        .up_to_root()
        .any(|above| GEMFILES.iter().any(|name| above.join(name).is_file()));
    let mut command = if which::which(folder.path.join(BINSTUB)).is_ok() {
        strings([BINSTUB])
    } else if has_gemfile {
        strings(["bundle", "exec", "rspec"])
    } else {
        strings(["rspec"])
    };
    command.extend(pattern_of_rake_task(&folder.read("Rakefile")));
    command
}

/// With several tasks it is not known which is the project's test command.
fn pattern_of_rake_task(rakefile: &str) -> Option<String> {
    let found = RAKE_PATTERN.captures(rakefile)?;
    let tasks = rakefile.matches("Task.new").count();
    let is_the_only_task = tasks == 1 && rakefile.contains("RakeTask.new");
    is_the_only_task.then(|| format!("--pattern={}", &found[1]))
}

/// Bundler brings its lock file up to date before it starts anything.
pub fn lock_files(invocation: &Invocation) -> Vec<ProjectPath> {
    let folders = invocation.suite.folder.ancestors();
    folders
        .flat_map(|folder| LOCK_FILES.iter().map(|name| folder.join(name)))
        .filter_map(|file| invocation.workspace.relative(&file))
        .collect()
}

/// A project may have tests of both kinds, and a green must not seem to speak for the others.
pub fn note_on_minitest(invocation: &Invocation) -> Option<String> {
    let test = invocation
        .files()
        .find(|file| file.starts_with("test/") && file.ends_with("_test.rb"))?;
    Some(format!("rspec does not run minitest files, such as {test}"))
}
