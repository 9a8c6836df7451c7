//! Java's files, settings and words.

use std::sync::LazyLock;

use regex::Regex;

use super::build_files;
use crate::analysis::languages::{
    BuildFile, FileConventions, RunnerSettings, Signs, TestVocabulary,
};
use crate::base::types::text::pattern;

pub static FRAMEWORK_IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^import (static )?(junit|org\.(junit|testng|assertj|hamcrest|mockito))\.")
});
/// Failsafe's classes, other source sets, and code that is only a test's data.
pub static NOT_RUN_BY_TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"IT(Case)?\.java$|(^|/)src/(it|\w+Test|testFixtures|\w+/resources)/")
});
/// Mockito, Spring's MockMvc, Reactor, REST Assured, and JUnit 4's `ExpectedException`.
pub static CHECKS_IN_A_LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\.\s*((verify|expect|andExpect)([A-Z]\w*)?|statusCode|should\w*)$|^verify\(")
});
static ASSERTIONS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^Assert(ions)?\.fail$"));

pub static FILES: FileConventions = FileConventions {
    extensions: &["java"],
    manifests: &[
        "build.gradle",
        "build.gradle.kts",
        "pom.xml",
        "settings.gradle",
        "settings.gradle.kts",
    ],
    lock_files: &[],
    harness: &[r"\.mvn/(maven|jvm)\.config|junit-platform\.properties|testng[^/]*\.xml"],
    ci_config: &[r"(checkstyle|pmd|spotbugs)[^/]*\.xml"],
    tests_live_in_any_file: false,
    last_definition_wins: false,
    empty_doctest: "\n",
    ids_name_the_file: false,
    package_file: None,
};

/// What leaves tests out, in Maven and then in Gradle.
const DESELECTIONS: [&str; 4] = [
    r"<(skip(Tests|Exec|ITs)?|maven\.test\.skip[.\w]*)>\s*true",
    r"<(exclude|excludedGroups|excludesFile|groups|test)[ >]",
    r"-D(skip(Tests|ITs)|maven\.test\.skip[.\w]*)(=true|\s|$)|-D(test|groups|excludedGroups)=",
    r"exclude(TestsMatching|Tags|Groups|Categories|Engines)|\bexclude[ (]+['\x22]|\bonlyIf\b|\b(isE|e)nabled\s*=\s*false|\s-x\s+:?test\b",
];

pub static SETTINGS: RunnerSettings = RunnerSettings {
    manifest: None,
    build_files: &[
        BuildFile {
            names: &["pom.xml"],
            test_settings: build_files::of_maven,
        },
        BuildFile {
            names: &["build.gradle", "build.gradle.kts"],
            test_settings: build_files::of_gradle,
        },
    ],
    selection_files: &[r"pom\.xml|maven\.config|build\.gradle(\.kts)?|testng[^/]*\.xml"],
    deselections: &DESELECTIONS,
    loosenings: &[
        DESELECTIONS[0],
        DESELECTIONS[1],
        DESELECTIONS[2],
        DESELECTIONS[3],
        r"(testFailureIgnore|maven\.test\.failure\.ignore)(>\s*true|=true|\s|$)|--fail-never",
        r"ignoreFailures[ =(]+true|rerunFailingTestsCount|<enableAssertions>\s*false",
    ],
    requirements: &[r"<minimum>|\bminimum = "],
    test_commands: &[r"\b(mvnw?|gradlew?)\b.* :?(test|verify|check|build|package|install)\b"],
    measurement_opt_outs: &["@DoNotMutate"],
};

pub static VOCABULARY: TestVocabulary = TestVocabulary {
    assertions: Some(&ASSERTIONS),
    quoted_lines: 200,
    skip_calls: &[
        "abort",
        "assumeFalse",
        "assumeNoException",
        "assumeNotNull",
        "assumeThat",
        "assumeTrue",
        "assumingThat",
    ],
    handler_calls: &["catchException", "catchThrowable"],
    implicit_checks: &[],
    assertion_free_prefixes: &[],
    platform_words: &["OnOs", "OnJre", "ForJreRange", "os.name"],
    slip_errors: &[],
};

pub static SIGNS: Signs = Signs {
    test_detection: &[
        r#""(org\.(junit|testng|gradle\.test)|surefire)\b"#,
        r"desiredAssertionStatus",
    ],
    caller_inspection: &[
        r"(currentThread|new (Throwable|\w*Exception)) \. getStackTrace|StackWalker",
    ],
    test_imports: &[r#""([^"]*/)?(src/test|target/test-classes)/"#],
    framework_use: &[r"^import (static )?org \. (junit|testng|mockito)\b"],
};
