//! Rules that find a failure's cause outside the code under test: in the machine, a setting, a
//! dependency or the test itself.
//!
//! They rest on what was raised and where. The words of an assertion are never read: a test about
//! connection errors is full of them. Nor are those of an error that the program words itself,
//! unless they name a variable that really is unset.

use super::Drift;
use super::classify::{Class, Context, RuleMatch};
use super::failure_patterns as patterns;
use crate::analysis::file_roles::is_test_file;
use crate::base::types::{Failure, FailureKind, Location, text};

/// These change what a program does without being named in its code.
const LOCALE_VARIABLES: &[&str] = &["TZ", "LANG", "LC_ALL"];
/// How far above a failure a call may be, and still count as the one that failed.
const NEARBY_LINES: usize = 8;

/// What has changed since the case last passed, when the code has not.
pub fn from_drift(context: &Context) -> Option<RuleMatch> {
    let drift = context.drift.filter(|drift| !drift.code_changed)?;
    let variables: Vec<_> = drift
        .variables
        .iter()
        .filter(|name| LOCALE_VARIABLES.contains(&name.as_str()) || context.project.mentions(name))
        .cloned()
        .collect();
    if !drift.dependencies.is_empty() {
        let reason = drift_reason(drift, &drift.dependencies);
        Some(RuleMatch::new(
            Class::StaleDep,
            "dependencies_changed",
            reason,
        ))
    } else if !drift.config.is_empty() {
        let reason = drift_reason(drift, &drift.config);
        Some(RuleMatch::new(Class::ConfigDrift, "config_changed", reason))
    } else if !variables.is_empty() {
        let reason = drift_reason(drift, &variables);
        Some(RuleMatch::new(
            Class::ConfigDrift,
            "environment_changed",
            reason,
        ))
    } else {
        None
    }
}

fn drift_reason(drift: &Drift, changed: &[impl AsRef<str>]) -> String {
    format!(
        "it passed in {} with the same code, and {} changed since",
        drift.since_run,
        text::some_of(changed, 3)
    )
}

/// A package in the wrong version explains a name or an argument that is missing where it is used.
/// It explains anything else only if the code is as it was when the case passed.
pub fn from_installed_versions(failure: &Failure, context: &Context) -> Option<RuleMatch> {
    let is_same_code = context.drift.is_some_and(|drift| !drift.code_changed);
    let is_about_an_interface = failure.kind == FailureKind::Load
        || matches!(
            failure.exception.as_deref(),
            Some("TypeError" | "AttributeError" | "ImportError")
        );
    if !is_same_code && !is_about_an_interface {
        return None;
    }
    let file = &failure.location.as_ref()?.file;
    let reason = context.project.mismatch_used_by(file, is_same_code)?;
    Some(RuleMatch::new(Class::StaleDep, "wrong_version", reason))
}

/// Reads the error itself. The first pattern that fits it decides, even if that pattern's rule then
/// finds that the code may be at fault after all.
pub fn from_error(failure: &Failure, context: &Context) -> Option<RuleMatch> {
    if !was_raised(failure) || was_raised_by_a_mock(failure) {
        return None;
    }
    let in_test = is_in_test(failure, context);
    let in_production_code = !in_test && failure.kind != FailureKind::Fixture;
    if in_production_code && is_worded_by_the_program(failure) {
        return complaint_of_unset_variable(failure, context);
    }
    let headline = failure.headline();
    // When the code has changed since this case passed, a wrong address is as likely as a dead service.
    let is_code_suspect =
        in_production_code && context.drift.is_some_and(|drift| drift.code_changed);
    if !is_code_suspect && let Some(found) = infrastructure_fault(failure, &headline, context) {
        return Some(found);
    }
    if is_failed_variable_lookup(failure, &headline) {
        return missing_variable(failure, context);
    }
    if patterns::DEPENDENCIES_OUT_OF_STEP.is_match(&headline) {
        let reason = "the installed dependencies are not those that the project asks for";
        return Some(RuleMatch::new(
            Class::StaleDep,
            "dependencies_out_of_step",
            reason,
        ));
    }
    if let Some(package) = unresolved_import(failure, &headline) {
        return missing_package(package, context);
    }
    if headline.contains("[vitest] There was an error when mocking a module") {
        let reason = "the test's own mock failed";
        return Some(RuleMatch::new(Class::TestBug, "broken_test_code", reason));
    }
    if headline.starts_with("ImportError: cannot import name") && headline.contains("-packages/") {
        return name_missing_from_package(&headline, context);
    }
    if headline.starts_with("FixtureLookupError") {
        let reason = "the test asks for a fixture that nothing defines";
        return Some(RuleMatch::new(Class::TestBug, "missing_fixture", reason));
    }
    if in_test && is_broken_test_code(failure, &headline) {
        let reason = "the error is in the test's own code";
        return Some(RuleMatch::new(Class::TestBug, "broken_test_code", reason));
    }
    complaint_of_unset_variable(failure, context)
}

/// A known reason for a failure to come and go.
pub fn source_of_chance(failure: &Failure) -> Option<&'static str> {
    let headline = failure.headline();
    let is_transient = patterns::INTERMITTENT_FAULT.is_match(&headline)
        || patterns::SERVICE_UNREACHABLE.is_match(&headline);
    if was_raised(failure) && is_transient {
        return Some("the network or a time-out");
    }
    let code = without_strings_or_comment(failure.source_line.as_deref()?);
    patterns::NONDETERMINISTIC_CALL
        .is_match(&code)
        .then_some("the clock or random numbers")
}

fn without_strings_or_comment(line: &str) -> String {
    // Split at quotes, the pieces are by turns outside and inside a string.
    let mut code: String = line.split(['"', '\'']).step_by(2).collect();
    if let Some(comment_start) = code.find('#') {
        code.truncate(comment_start);
    }
    code
}

fn infrastructure_fault(failure: &Failure, headline: &str, context: &Context) -> Option<RuleMatch> {
    if patterns::RESOURCE_EXHAUSTED.is_match(headline) {
        let reason = "the system ran out of a resource";
        Some(RuleMatch::new(Class::Infra, "resource_exhausted", reason))
    } else if patterns::SERVICE_UNREACHABLE.is_match(headline) {
        let reason = "a service could not be reached";
        Some(RuleMatch::new(Class::Infra, "service_unreachable", reason))
    } else if is_missing_program(failure, headline, context) {
        let reason = "a program that the tests need is not installed";
        Some(RuleMatch::new(Class::Infra, "missing_program", reason))
    } else {
        None
    }
}

/// Python and Rust word a missing program as any missing file, so the place has to tell them apart.
fn is_missing_program(failure: &Failure, headline: &str, context: &Context) -> bool {
    let in_python = failure.raised_in.as_deref() == Some("subprocess")
        && headline.starts_with("FileNotFoundError");
    let in_rust = headline.contains("kind: NotFound") && is_near("Command::new(", failure, context);
    in_python || in_rust || patterns::MISSING_PROGRAM.is_match(headline)
}

/// Whether the lines that lead up to a failure hold some code.
fn is_near(code: &str, failure: &Failure, context: &Context) -> bool {
    let Some(location) = &failure.location else {
        return false;
    };
    let lines = context.project.lines_up_to(&location.file, location.line);
    let mut nearby = lines.iter().rev().take(NEARBY_LINES);
    nearby.any(|line| line.contains(code))
}

fn is_failed_variable_lookup(failure: &Failure, headline: &str) -> bool {
    // A lookup in an assertion checks that the code has set the variable.
    let is_asserted = source_line(failure).starts_with("assert");
    let in_python = headline.starts_with("KeyError") && failure.raised_in.as_deref() == Some("os");
    (in_python && !is_asserted) || patterns::MISSING_VARIABLE.is_match(headline)
}

fn missing_variable(failure: &Failure, context: &Context) -> Option<RuleMatch> {
    let name = failure.message.trim_matches('\'');
    let is_misspelt = context.project.has_a_name_like(name);
    if is_misspelt {
        return None;
    }
    let reason = "an environment variable is not set for the tests";
    Some(RuleMatch::new(
        Class::ConfigDrift,
        "missing_variable",
        reason,
    ))
}

/// An error such as "DATABASE_URL is not set", where that really is so.
fn complaint_of_unset_variable(failure: &Failure, context: &Context) -> Option<RuleMatch> {
    let message = failure.message.lines().next()?;
    if !patterns::COMPLAINT_OF_UNSET.is_match(message) {
        return None;
    }
    let project = context.project;
    let name = patterns::VARIABLE_NAME
        .find_iter(message)
        .map(|name| name.as_str())
        .find(|name| project.reads_unset_variable(name) && !project.has_a_name_like(name))?;
    let reason = format!("{name} is read from the environment, and is not set for the tests");
    Some(RuleMatch::new(
        Class::ConfigDrift,
        "missing_variable",
        reason,
    ))
}

/// The package that an import did not find.
fn unresolved_import<'a>(failure: &Failure, headline: &'a str) -> Option<&'a str> {
    // A `ValueError` in a running test only quotes such words.
    if failure.kind != FailureKind::Load && headline.starts_with("ValueError") {
        return None;
    }
    let (_, [package]) = patterns::MISSING_PACKAGE.captures(headline)?.extract();
    Some(package)
}

fn missing_package(name: &str, context: &Context) -> Option<RuleMatch> {
    if context.project.owns(name) {
        return None;
    }
    let reason = format!("`{name}` is not installed, and is no part of the project");
    Some(RuleMatch::new(Class::StaleDep, "missing_module", reason))
}

/// For Python's "cannot import name 'NAME' from 'MODULE'", where the module is an installed one.
fn name_missing_from_package(headline: &str, context: &Context) -> Option<RuleMatch> {
    let drift = context.drift?;
    // With code that has changed since, the name is as likely to be misspelt.
    if drift.code_changed && drift.dependencies.is_empty() {
        return None;
    }
    let mut quoted = headline.split('\'').skip(1).step_by(2);
    let module = quoted.nth(1)?;
    let reason = format!("the installed `{module}` does not have that name");
    Some(RuleMatch::new(Class::StaleDep, "wrong_version", reason))
}

fn is_broken_test_code(failure: &Failure, headline: &str) -> bool {
    // Both of these are a `SyntaxError` that is not about the test's own syntax.
    let is_missing_export = headline.contains("does not provide an export");
    let is_from_parsed_data = failure.raised_in.as_deref() == Some("ast");
    patterns::BROKEN_TEST_CODE.is_match(headline) && !is_missing_export && !is_from_parsed_data
}

pub(super) fn was_raised(failure: &Failure) -> bool {
    matches!(
        failure.kind,
        FailureKind::Exception | FailureKind::Fixture | FailureKind::Load
    )
}

/// What a mock raises was put there by the test, for the code to handle. An `AttributeError` is the
/// mock's own complaint.
fn was_raised_by_a_mock(failure: &Failure) -> bool {
    let module = failure.raised_in.as_deref().unwrap_or_default();
    module.ends_with("mock") && failure.exception.as_deref() != Some("AttributeError")
}

fn is_worded_by_the_program(failure: &Failure) -> bool {
    let line = source_line(failure);
    let raises = ["raise ", "throw ", "errors.New("]
        .iter()
        .any(|keyword| line.contains(keyword));
    raises && failure.raised_in.is_none()
}

fn source_line(failure: &Failure) -> &str {
    failure.source_line.as_deref().unwrap_or_default()
}

fn is_in_test(failure: &Failure, context: &Context) -> bool {
    failure.location.as_ref().is_some_and(|location| {
        is_test_file(&location.file) || is_in_rust_test_module(location, context)
    })
}

/// Rust keeps tests at the end of the file that they test.
fn is_in_rust_test_module(location: &Location, context: &Context) -> bool {
    if location.file.extension() != "rs" {
        return false;
    }
    let lines = context.project.lines_up_to(&location.file, location.line);
    lines.iter().any(|line| line.starts_with("mod test"))
}
