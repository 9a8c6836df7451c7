//! Reads a `test` script, to name its suite and its steps. What runs is always the script itself.
//!
//! The script is split at the shell's operators. A step that runs other scripts of the package is
//! replaced by their steps, with those of their `pre` and `post` scripts around them.

use serde_json::Value;

use super::JavaScript;
use super::package::MANAGERS;
use crate::analysis::tasks::{names_script, shell};
use crate::base::types::name_of;
use crate::engine::runners::Runner;
use crate::engine::runners::options::option_name;

/// How deep scripts that run other scripts are followed.
const MAX_DEPTH: usize = 4;
const TEST_PROGRAMS: &[&str] = &[
    "ava", "borp", "cypress", "jasmine", "jest", "karma", "lab", "mocha", "qunit", "tap", "tape",
    "uvu", "vitest",
];
/// These take `test` as their first argument, and start the runner beside them.
const WITH_TEST_COMMAND: &[(&str, &str)] = &[
    ("bun", "bun"),
    ("craco", "jest"),
    ("deno", "deno"),
    ("playwright", "playwright"),
    ("react-app-rewired", "jest"),
    ("react-scripts", "jest"),
];
const MOCHA_ALIASES: &[&str] = &["_mocha", "ts-mocha"];
/// Programs that are known to run no JavaScript test.
const CHECKS_AND_CHORES: &[&str] = &[
    "biome",
    "cp",
    "eslint",
    "mkdir",
    "oxlint",
    "prettier",
    "rimraf",
    "rm",
    "semistandard",
    "standard",
    "stylelint",
    "tsc",
    "tsd",
    "vue-tsc",
    "xo",
];
const PLACEHOLDERS: &[&str] = &[":", "echo", "exit", "false", "true"];
/// Their tests are suites of their own.
const OTHER_LANGUAGES: &[&str] = &[
    "cargo", "ctest", "go", "gradle", "gradlew", "mvn", "mvnw", "phpunit", "pytest", "rspec",
    "unittest",
];
/// Each of their arguments names scripts.
const SCRIPT_RUNNERS: &[&str] = &["npm-run-all", "npm-run-all2", "run-p", "run-s"];
const WORKSPACE_TOOLS: &[&str] = &["lerna", "nx", "turbo", "wsrun"];
/// With one of these words, a package manager runs the scripts of other packages.
const OTHER_PACKAGES: &[&str] = &[
    "--cwd",
    "--dir",
    "--filter",
    "--prefix",
    "--recursive",
    "--workspace",
    "--workspaces",
    "--ws",
    "-C",
    "-F",
    "-r",
    "-w",
    "-ws",
    "recursive",
    "workspace",
    "workspaces",
];

#[derive(Debug, Default)]
pub struct Script {
    pub steps: Vec<Step>,
}

#[derive(Debug)]
pub struct Step {
    pub text: String,
    /// The script that holds it.
    pub script: String,
    /// Without quotes, and without the variables that are set before the program.
    pub words: Vec<String>,
}

impl Script {
    /// `scripts` is that section of a package.json.
    pub fn of(scripts: &Value) -> Self {
        Self {
            steps: steps_with_hooks(scripts, "test", 0),
        }
    }

    /// False for `echo "no test" && exit 1`, and for a script that only starts another language's runner.
    pub fn is_worth_running(&self) -> bool {
        let own = self.steps.iter().filter(|step| !step.is_a_hook_of_test());
        own.filter(|step| step.program() != "cd").any(|step| {
            step.test_program().is_some() || !step.is_placeholder() && !step.is_foreign()
        })
    }

    pub fn starts(&self, runner: JavaScript) -> bool {
        self.test_steps()
            .any(|step| step.test_program() == Some(runner.name()))
    }

    pub fn starts_a_runner(&self) -> bool {
        let mut runners = JavaScript::WITH_REPORTERS.into_iter();
        runners.any(|runner| self.starts(runner))
    }

    pub fn test_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps
            .iter()
            .filter(|step| step.test_program().is_some())
    }

    pub fn runs_other_packages(&self) -> bool {
        self.steps.iter().any(Step::runs_other_packages)
    }

    /// Whether all of it is known to lint, check types or tidy up.
    pub fn only_checks(&self) -> bool {
        self.steps.iter().all(Step::is_a_check_or_chore)
    }

    /// Whether a word of it is this folder, as in `cd web && npm test`.
    pub fn names_folder(&self, folder: &str) -> bool {
        let steps = self.steps.iter().filter(|step| step.runs_other_packages());
        steps.flat_map(|step| &step.words).any(|word| {
            let value = word.rsplit('=').next().unwrap_or_default();
            value.trim_start_matches("./").trim_end_matches('/') == folder
        })
    }
}

impl Step {
    fn new(text: &str, script: &str) -> Self {
        let words = shlex::split(text).unwrap_or_default();
        // A quoted word may be a command itself, as for `sh -c` or concurrently.
        let words = words.iter().flat_map(|word| word.split_whitespace());
        Self {
            text: text.to_owned(),
            script: script.to_owned(),
            words: words
                .skip_while(|word| word.contains('=') || word.starts_with("--"))
                .map(str::to_owned)
                .collect(),
        }
    }

    pub fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    /// The test program that it starts, directly or through a wrapper such as c8 or cross-env.
    pub fn test_program(&self) -> Option<&'static str> {
        if self.is_a_check_or_chore() {
            return None;
        }
        let names: Vec<_> = self.words.iter().map(|word| program_name(word)).collect();
        names.iter().enumerate().find_map(|(index, name)| {
            let rest = &names[index + 1..];
            let started = WITH_TEST_COMMAND.iter().find(|(tool, _)| tool == name);
            match started {
                Some((_, runner)) => rest
                    .contains(&"test")
                    .then_some(*runner)
                    .filter(|_| !rest.contains(&"run") && !self.runs_other_packages()),
                None if ["node", "tsx"].contains(name) && rest.contains(&"--test") => Some("node"),
                None if MOCHA_ALIASES.contains(name) => Some("mocha"),
                None => TEST_PROGRAMS.iter().copied().find(|known| known == name),
            }
        })
    }

    /// After such a step, a program that is missing now may be there.
    pub fn changes_what_is_found(&self) -> bool {
        let installs = MANAGERS.contains(&self.program())
            && (self.words.len() == 1 || self.has_word(&["ci", "i", "install"]));
        installs
            || [".", "cd", "export", "source"].contains(&self.program())
            || self.text.contains("PATH=")
    }

    pub fn is_placeholder(&self) -> bool {
        PLACEHOLDERS.contains(&self.program())
    }

    fn is_a_check_or_chore(&self) -> bool {
        self.is_placeholder() || CHECKS_AND_CHORES.contains(&self.program())
    }

    fn is_a_hook_of_test(&self) -> bool {
        ["pretest", "posttest"].contains(&self.script.as_str())
    }

    fn is_foreign(&self) -> bool {
        let mut names = self.words.iter().map(|word| name_of(word));
        names.any(|name| OTHER_LANGUAGES.contains(&name) || name == "manage.py")
    }

    pub fn runs_other_packages(&self) -> bool {
        let from_manager = self
            .words
            .iter()
            .skip_while(|word| !MANAGERS.contains(&word.as_str()));
        let mut options = from_manager.map(|word| option_name(word));
        self.program() == "cd"
            || self.has_word(WORKSPACE_TOOLS)
            || options.any(|option| OTHER_PACKAGES.contains(&option))
    }

    fn has_word(&self, words: &[&str]) -> bool {
        self.words.iter().any(|word| words.contains(&word.as_str()))
    }

    /// The scripts of the same package that it runs.
    fn scripts_run<'a>(&self, scripts: &'a Value) -> Vec<&'a str> {
        if self.runs_other_packages() || self.test_program().is_some() {
            return Vec::new();
        }
        let names = || scripts.as_object().into_iter().flat_map(|all| all.keys());
        let mut found = Vec::new();
        let mut expects_a_name = false;
        for word in &self.words {
            let shorthand = word
                .split_once(':')
                .filter(|(manager, _)| MANAGERS.contains(manager));
            let pattern = match shorthand {
                Some((_, pattern)) => Some(pattern),
                None => (expects_a_name || self.has_word(SCRIPT_RUNNERS)).then_some(word.as_str()),
            };
            let before = found.len();
            found.extend(
                names().filter(|name| pattern.is_some_and(|pattern| names_script(pattern, name))),
            );
            let leads_to_a_name = MANAGERS.contains(&word.as_str()) || word == "--run";
            expects_a_name = leads_to_a_name || expects_a_name && found.len() == before;
        }
        found.into_iter().map(String::as_str).collect()
    }
}

/// `jest` of `node_modules/jest/bin/jest.js`. A file of the project, such as `test/jest.js`, is no program.
fn program_name(word: &str) -> &str {
    if word.contains("node_modules/") {
        name_of(word).split('.').next().unwrap_or_default()
    } else {
        word
    }
}

fn steps_with_hooks(scripts: &Value, name: &str, depth: usize) -> Vec<Step> {
    if !scripts[name].is_string() {
        return Vec::new();
    }
    [format!("pre{name}"), name.to_owned(), format!("post{name}")]
        .iter()
        .flat_map(|script| steps_of(scripts, script, depth))
        .collect()
}

fn steps_of(scripts: &Value, name: &str, depth: usize) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut has_left_the_package = false;
    for text in shell::commands(scripts[name].as_str().unwrap_or_default()) {
        let step = Step::new(text, name);
        has_left_the_package |= step.program() == "cd";
        let inner = step.scripts_run(scripts);
        if inner.is_empty() || has_left_the_package || depth == MAX_DEPTH {
            steps.push(step);
        } else {
            for script in inner.into_iter().filter(|script| *script != name) {
                steps.extend(steps_with_hooks(scripts, script, depth + 1));
            }
        }
    }
    steps
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn script(test: &str) -> Script {
        Script::of(&json!({
            "test": test,
            "lint": "eslint --env mocha .",
            "test:unit": "c8 --100 mocha",
            "pretest:e2e": "tsc",
            "test:e2e": "playwright test",
        }))
    }

    #[test]
    fn test_programs_are_found_behind_wrappers_and_other_scripts() {
        for (test, expected) in [
            ("npm run lint&&jest 2>&1|tee log", &["jest"][..]),
            ("NODE_OPTIONS=\"$NODE_OPTIONS --a\" jest", &["jest"]),
            ("dotenv -e a.env -- vitest run", &["vitest"]),
            ("node --expose-gc node_modules/jest/bin/jest.js", &["jest"]),
            ("run-s lint test:*", &["mocha", "playwright"]),
            ("concurrently 'npm:test:unit' npm:lint", &["mocha"]),
            ("yarn -s lint; node --run test:unit", &["mocha"]),
            (
                "node --import tsx --test $(find test -name '*.ts')",
                &["node"],
            ),
            ("xo && ava", &["ava"]),
            ("bun test", &["bun"]),
            ("bun run lint && node test/jest.js", &[]),
            ("cd web && npm run test:unit", &[]),
            ("pnpm -r test:unit", &[]),
        ] {
            let script = script(test);
            let found: Vec<_> = script.steps.iter().filter_map(Step::test_program).collect();
            assert_eq!(found, expected, "{test}");
        }
    }

    #[test]
    fn a_placeholder_and_another_languages_runner_are_no_suite() {
        for (test, expected) in [
            ("echo \"Error: no test specified\" && exit 1", false),
            ("cd api && python -m pytest", false),
            ("cargo test && ava", true),
            ("node test.js", true),
            ("npm test --workspaces", true),
        ] {
            assert_eq!(script(test).is_worth_running(), expected, "{test}");
        }
    }
}
