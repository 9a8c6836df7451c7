//! The command line of one start of Maven.
//!
//! `-Dtest` replaces the build's own choice of classes instead of narrowing it. So it is used only
//! where it cannot change what a test means, and elsewhere everything runs and the results are filtered.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::reactor;
use crate::base::types::text::pattern;
use crate::engine::runners::folder::read_if_text;
use crate::engine::runners::jvm::selection::{Target, Wanted};
use crate::engine::runners::{Invocation, strings};

/// Linux caps an argument at 128 KiB, and Maven's script copies them all into one variable.
const MAX_FILTER_BYTES: usize = 60_000;
const ALWAYS: &[&str] = &[
    "--batch-mode",
    // The Build Cache Extension would skip the tests.
    "-Dmaven.build.cache.enabled=false",
    // Surefire 2 would leave out the frames of the code under test.
    "-DtrimStackTrace=false",
    // These two tell how the build ended, and `--quiet` would silence them.
    "-Dorg.slf4j.simpleLogger.log.org.apache.maven.cli.event=info",
    "-Dorg.slf4j.simpleLogger.log.org.apache.maven.plugin.surefire=info",
];
/// After these a build that ignores failures would publish what failed.
const PUBLISHING_PHASES: &[&str] = &["install", "deploy"];

/// Settings under which a class run by `-Dtest` is not run as the build runs it: in another
/// execution, without its TestNG suite, or beside Failsafe's tests.
static DEFEATS_ANY_FILTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"<(execution|suiteXmlFiles|test)>|<failIfNo\w+>\s*true|suiteXmlFiles=",
        r"|(^| )(verify|install|deploy|[\w:-]*integration-test)( |$)",
    ))
});
/// Settings by which the build runs other classes than those that Surefire picks by name.
static CHOOSES_CLASSES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"<(in|ex)cludes(File)?>|-D ?(test|surefire\.(in|ex)cludes(File)?)="));
static DEFAULT_CLASS_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(^|\.)Test\w*$|(Tests?|TestCase)$"));

/// `None` when no wanted class is one that the build runs.
pub fn of(invocation: &Invocation, wanted: &Wanted) -> Option<Vec<String>> {
    if wanted.is_nothing() {
        return None;
    }
    let mut argv = invocation.suite.command.clone();
    let publishes = argv
        .iter()
        .any(|word| PUBLISHING_PHASES.contains(&word.as_str()));
    argv.extend(strings(ALWAYS));
    let targets = wanted.targets.as_ref();
    let filter = targets.and_then(|targets| filter(targets, &settings(invocation)));
    if let Some(filter) = &filter {
        if filter.is_empty() {
            return None;
        }
        argv.push(format!("-Dtest={filter}"));
        // Most modules hold none of the classes.
        argv.extend(strings([
            "-DfailIfNoTests=false",
            "-Dsurefire.failIfNoSpecifiedTests=false",
        ]));
    }
    if wanted.may_stop_early(invocation, filter.is_some()) {
        argv.push("-Dsurefire.skipAfterFailureCount=1".to_owned());
    } else {
        argv.push("--fail-at-end".to_owned());
        // Or else no module that depends on one with a red test would be tested.
        argv.extend((!publishes).then(|| "-Dmaven.test.failure.ignore=true".to_owned()));
    }
    if invocation.mode.is_serial() {
        argv.extend(strings([
            "-DforkCount=1",
            "-Djunit.jupiter.execution.parallel.enabled=false",
        ]));
    }
    Some(argv)
}

/// All that configures Surefire, as one text.
fn settings(invocation: &Invocation) -> String {
    let folder = &invocation.suite.folder;
    let mut above = folder.ancestors();
    let config = above.find_map(|folder| read_if_text(&folder.join(".mvn/maven.config")));
    let variable = invocation.suite.variable("MAVEN_ARGS").unwrap_or_default();
    [
        invocation.suite.command.join(" "),
        config.unwrap_or_default().replace('\n', " "),
        variable.to_string_lossy().into_owned(),
        // Spaces would let a comment or an execution's name pass for a phase.
        reactor::surefire_settings(folder).replace(' ', "\t"),
    ]
    .join(" ")
}

/// The value of `-Dtest`. `None` when everything must run.
fn filter(targets: &BTreeSet<Target>, settings: &str) -> Option<String> {
    let are_all_named = targets.iter().all(|target| target.is_named);
    if DEFEATS_ANY_FILTER.is_match(settings) || !are_all_named && CHOOSES_CLASSES.is_match(settings)
    {
        return None;
    }
    let run: Vec<_> = targets
        .iter()
        .filter(|target| target.is_named || DEFAULT_CLASS_NAME.is_match(&target.class))
        .collect();
    [true, false]
        .into_iter()
        .map(|with_methods| patterns(&run, with_methods))
        .find(|filter| filter.len() <= MAX_FILTER_BYTES)
}

fn patterns(targets: &[&Target], with_methods: bool) -> String {
    // No methods means the whole class.
    let mut classes: BTreeMap<String, Option<Vec<String>>> = BTreeMap::new();
    for target in targets {
        let nested = target.has_nested.then(|| format!("{}$*", target.class));
        for class in nested.into_iter().chain([target.class.clone()]) {
            let methods = classes.entry(class).or_insert(Some(Vec::new()));
            match (target.method.as_ref().filter(|_| with_methods), methods) {
                // JUnit 4 matches a row's whole name.
                (Some(method), Some(methods)) => methods.push(format!("{method}+{method}[*]")),
                (_, methods) => *methods = None,
            }
        }
    }
    let patterns = classes.into_iter().map(|(class, methods)| match methods {
        Some(methods) => format!("{class}#{}", methods.join("+")),
        None => class,
    });
    patterns.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(class: &str, method: Option<&str>, is_named: bool) -> Target {
        Target {
            class: class.to_owned(),
            method: method.map(str::to_owned),
            has_nested: false,
            is_named,
        }
    }

    #[test]
    fn a_filter_never_adds_a_class_that_the_build_leaves_out() {
        let named = BTreeSet::from([target("a.CartIT", Some("adds"), true)]);
        let of_a_folder = BTreeSet::from([
            target("a.CartIT", None, false),
            target("a.CartTest", None, false),
        ]);
        for (targets, settings, expected) in [
            (&named, "mvn test", Some("a.CartIT#adds+adds[*]")),
            (&named, "<excludes>", Some("a.CartIT#adds+adds[*]")),
            (&named, "mvn verify -B", None),
            (&named, "<execution>", None),
            (&of_a_folder, "mvn test", Some("a.CartTest")),
            (&of_a_folder, "<excludes>", None),
            (&of_a_folder, "mvn test -Dtest=Fast*", None),
        ] {
            assert_eq!(filter(targets, settings).as_deref(), expected, "{settings}");
        }
    }

    #[test]
    fn too_many_methods_become_their_class_and_too_many_classes_everything() {
        let long_names = || (0..700).map(|number| format!("{}{number}", "long".repeat(40)));
        let methods = long_names().map(|name| target("a.CartTest", Some(&name), true));
        assert_eq!(filter(&methods.collect(), "").unwrap(), "a.CartTest");
        let classes = long_names().map(|name| target(&name, None, true));
        assert_eq!(filter(&classes.collect(), ""), None);
    }
}
