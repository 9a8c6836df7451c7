//! Reads what composer.json says about the tests.

use std::path::Path;

use serde_json::Value;

use crate::base::types::name_of;
use crate::base::types::text;
use crate::engine::runners::folder::read_if_text;

pub const MANIFEST: &str = "composer.json";
pub const PACKAGE_FOLDER: &str = "vendor";
const SCRIPT_NAMES: &[&str] = &["test", "tests", "phpunit"];
const PROGRAMS: &[&str] = &["phpunit", "phpunit.phar", "simple-phpunit"];
/// Scripts may refer to each other in a circle.
const MAX_NESTING: usize = 8;

fn manifest(folder: &Path) -> Value {
    let text = read_if_text(&folder.join(MANIFEST)).unwrap_or_default();
    serde_json::from_str(&text).unwrap_or_default()
}

pub fn requires(folder: &Path, package: &str) -> bool {
    let manifest = manifest(folder);
    ["require", "require-dev"]
        .iter()
        .any(|section| manifest[section].get(package).is_some())
}

/// Where Composer puts the programs of packages, from `folder`.
pub fn bin_folder(folder: &Path) -> String {
    let config = &manifest(folder)["config"];
    let packages = config["vendor-dir"].as_str().unwrap_or(PACKAGE_FOLDER);
    let bin = config["bin-dir"].as_str();
    bin.map_or(format!("{packages}/bin"), str::to_owned)
}

/// What `composer test` does. Composer would hand our options to each of its steps, so only the
/// first step that is a plain start of PHPUnit is followed.
#[derive(Debug, Default)]
pub struct TestScript {
    /// Of that step.
    pub arguments: Option<Vec<String>>,
    /// Those that are set for that step.
    pub variables: Vec<(String, String)>,
    other_steps: Vec<String>,
}

impl TestScript {
    pub fn read(folder: &Path) -> Self {
        Self::of_scripts(&manifest(folder)["scripts"])
    }

    fn of_scripts(scripts: &Value) -> Self {
        let mut script = Self::default();
        if let Some(name) = SCRIPT_NAMES.iter().find(|name| scripts.get(name).is_some()) {
            script.add_step(scripts, &format!("@{name}"), 0);
        }
        script
    }

    pub fn steps_left_out(&self) -> Option<String> {
        let steps: Vec<_> = self
            .other_steps
            .iter()
            .map(|step| format!("`{}`", text::clip(step, 80)))
            .collect();
        (!steps.is_empty())
            .then(|| format!("{} of composer's test script", text::some_of(&steps, 3)))
    }

    fn add_step(&mut self, scripts: &Value, step: &str, depth: usize) {
        let (first, rest) = step.split_once(' ').unwrap_or((step, ""));
        let named = first.strip_prefix('@').and_then(|name| scripts.get(name));
        if let Some(named) = named.filter(|_| depth < MAX_NESTING) {
            let steps = named
                .as_array()
                .map_or(std::slice::from_ref(named), Vec::as_slice);
            for inner in steps.iter().filter_map(Value::as_str) {
                self.add_step(scripts, format!("{inner} {rest}").trim(), depth + 1);
            }
        } else if first == "@putenv" {
            let is_in_time = self.arguments.is_none();
            self.variables
                .extend(assignment(rest).filter(|_| is_in_time));
        } else if !is_housekeeping(step) {
            for part in step.split(" && ") {
                if self.arguments.is_some() || self.follow(part).is_none() {
                    self.other_steps.push(part.to_owned());
                }
            }
        }
    }

    /// `None` when the step is not a start of PHPUnit that needs no shell.
    fn follow(&mut self, step: &str) -> Option<()> {
        if step.contains(['$', '`', '|', ';', '&', '<', '>', '*']) {
            return None;
        }
        let words = shlex::split(step)?;
        let program = words
            .iter()
            .position(|word| PROGRAMS.contains(&name_of(word)))?;
        let mut variables = Vec::new();
        for word in &words[..program] {
            if !["php", "@php"].contains(&word.as_str()) {
                variables.push(assignment(word).filter(|_| !word.starts_with('-'))?);
            }
        }
        self.arguments = Some(words[program + 1..].to_vec());
        self.variables.extend(variables);
        Some(())
    }
}

fn assignment(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    Some((name.to_owned(), value.to_owned()))
}

/// A call into Composer itself, such as the one that lifts its time limit.
fn is_housekeeping(step: &str) -> bool {
    step.starts_with("Composer\\")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_plain_start_of_phpunit_is_followed_and_other_steps_are_named() {
        let script = TestScript::of_scripts(&json!({
            "test": ["Composer\\Config::disableProcessTimeout", "@putenv A=1", "@lint", "@unit --testdox", "phpunit -c e2e.xml"],
            "lint": "phpstan analyse",
            "unit": "B=2 @php vendor/bin/phpunit -c 'my tests.xml'",
        }));
        assert_eq!(
            script.steps_left_out().unwrap(),
            "`phpstan analyse`, `phpunit -c e2e.xml` of composer's test script"
        );
        assert_eq!(
            script.arguments.unwrap(),
            ["-c", "my tests.xml", "--testdox"]
        );
        let variables = [("A", "1"), ("B", "2")].map(|(name, value)| (name.into(), value.into()));
        assert_eq!(script.variables, variables);
    }

    #[test]
    fn a_step_that_needs_a_shell_or_refers_to_itself_is_not_followed() {
        for step in ["phpunit $FLAGS", "docker run app phpunit", "@test"] {
            let script = TestScript::of_scripts(&json!({"test": step}));
            assert_eq!(script.arguments, None);
            assert_eq!(script.other_steps, [step]);
        }
    }
}
