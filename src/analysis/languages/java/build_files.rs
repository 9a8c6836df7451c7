//! Picks the settings that decide how tests run out of a POM or a Gradle script.
//!
//! A script can do anything, so this reads only the usual forms. The run itself shows a test that
//! any other form leaves out.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::types::text::pattern;

static XML_COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?-->"));
static POM_SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?s)>(maven-surefire|maven-failsafe|jacoco-maven)-plugin<.*?</plugin>",
        r"|<(skip(Tests|ITs)|maven\.test\.[\w.]+|surefire\.[\w.]+|argLine|test|groups|excludedGroups)>[^<]*</",
    ))
});
static XML_VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"<(?<name>[\w.-]+)>\s*(?<value>[^<\s][^<]*?)\s*</"));
/// These say which plug-in it is, and an upgrade is no change to the tests.
const COORDINATES: &[&str] = &["artifactId", "groupId", "version"];

/// `test {`, `test.enabled`, `tasks.named("test")`, `withType(Test)`, `task slow(type: Test)`.
static GRADLE_TEST_TASK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(^|[\s{]|tasks\.)(test|testing|\w+Test|jacocoTest\w+)(\s*\{|\.\w)",
        r"|\b(named|getByName|register|create|withType|matching)\b[^{]*[tT]est",
        r"|type:\s*Test\b|\bTest::class|excludedTaskNames",
    ))
});

/// Each element that has a value, of the test plug-ins and of the properties that they read.
pub fn of_maven(pom: &str) -> Vec<String> {
    let pom = XML_COMMENT.replace_all(pom, "");
    POM_SETTINGS
        .find_iter(&pom)
        .flat_map(|section| XML_VALUE.captures_iter(section.as_str()))
        .map(|element| element.extract::<2>().1)
        .filter(|[name, _]| !COORDINATES.contains(name) && !name.ends_with(".version"))
        .map(|[name, value]| format!("<{name}>{value}</{name}>"))
        .collect()
}

/// The lines that name a test task, and those of the blocks that they open.
pub fn of_gradle(script: &str) -> Vec<String> {
    let mut settings = Vec::new();
    let mut open_braces = 0;
    for line in script.lines().map(str::trim) {
        if line.starts_with("//") || open_braces == 0 && !GRADLE_TEST_TASK.is_match(line) {
            continue;
        }
        open_braces += line.matches('{').count();
        open_braces = open_braces.saturating_sub(line.matches('}').count());
        if line.contains(char::is_alphanumeric) {
            settings.push(line.to_owned());
        }
    }
    settings
}
