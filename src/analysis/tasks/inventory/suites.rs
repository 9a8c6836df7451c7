//! Which test commands a detected suite stands for.

use super::{Chooser, KnownSuite};
use crate::analysis::tasks::definitions::TaskRunner;
use crate::analysis::tasks::effects::{Checker, Effects};

/// With one of these, a test program runs other code or other tests than its suite does.
const OTHER_CONFIGURATION: &[&str] = &[
    "--all-features",
    "--doctest-modules",
    "--features",
    "--ignored",
    "--no-default-features",
    "-race",
    "-tags",
];

impl Chooser<'_> {
    /// The suites that do all that `effects` do, if some do.
    pub(super) fn covering_suites(
        &self,
        effects: &Effects,
        minds_configuration: bool,
    ) -> Option<Vec<String>> {
        if let [(TaskRunner::Package, folder, name)] = &effects.called[..]
            && name == "test"
            && let Some(suite) = self.suite_of_package(folder)
        {
            return Some(vec![suite.name.clone()]);
        }
        let suite_of = |checker: &Checker| {
            let mut options = checker
                .arguments
                .iter()
                .filter_map(|word| word.split('=').next());
            let differs = minds_configuration
                && (options.any(|option| OTHER_CONFIGURATION.contains(&option))
                    || asks_for_a_marker(checker));
            self.suite_with(checker)
                .filter(|_| !differs)
                .map(|suite| suite.name.clone())
        };
        effects.checkers.iter().map(suite_of).collect()
    }

    /// Such a suite runs the package's `test` script, whole.
    fn suite_of_package(&self, folder: &str) -> Option<&KnownSuite> {
        const RUNNERS: &[&str] = &["jest", "mocha", "node", "playwright", "script", "vitest"];
        let mut suites = self.suites.iter();
        suites.find(|suite| suite.folder == folder && RUNNERS.contains(&suite.runner.as_str()))
    }

    pub(super) fn suite_with(&self, checker: &Checker) -> Option<&KnownSuite> {
        let around = self.suites.iter().filter(|suite| {
            checker.runners.contains(&suite.runner.as_str())
                && std::path::Path::new(&checker.folder).starts_with(&suite.folder)
        });
        around.max_by_key(|suite| suite.folder.len())
    }
}

/// As in `pytest -m slow`. The project's settings may keep those tests out of a plain run.
fn asks_for_a_marker(checker: &Checker) -> bool {
    let mut pairs = checker.arguments.windows(2);
    checker.tool == "pytest" && pairs.any(|pair| pair[0] == "-m" && !pair[1].starts_with("not "))
}
