//! Signs in a failure that its cause lies outside the code under test.
//!
//! They rest on what was raised and where. The words of an assertion are never read: a test about
//! connection errors is full of them. Nor are those of an error that the program made up itself.

use std::sync::LazyLock;

use regex::Regex;

use super::classify::{Class, Context, Finding};
use crate::model::text::pattern;
use crate::model::{Failure, FailureKind, Location, text};
use crate::workspace::is_test_file;

// How each language's runtime words a fault of the system, with the exception's type in front.

static EXHAUSTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:OSError|\S*IOException): .*(?:No space left|Disk quota|Too many open files|Read-only file system)|\bE(?:NOSPC|MFILE|DQUOT|ROFS)\b[:,]|Os \{ code: (?:24|28|30|122),|\(os error (?:24|28|30|122)\)|: (?:no space left on device|too many open files|read-only file system)",
    )
});
static UNREACHABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\S*(?:ConnectionRefusedError|ConnectError|ConnectException|UnknownHostException|gaierror)\b|^\S*(?:ConnectionError|OperationalError): .*(?:refused|Errno 111)|\b(?:ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH)\b|kind: (?:ConnectionRefused|\w+Unreachable)|\(os error 111\)|dial (?:tcp|unix).*: (?:connect: |lookup )",
    )
});
static INTERMITTENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\S*(?:BrokenPipeError|ConnectionAbortedError|ConnectionError|ConnectionResetError|RemoteDisconnected|Timeout\w*|timeout)\b|^OSError: .*Address already in use|^\S*OperationalError: database is locked|\b(?:ECONNRESET|EADDRINUSE|ETIMEDOUT|EPIPE|UND_ERR_SOCKET)\b|kind: (?:AddrInUse|BrokenPipe|ConnectionReset|TimedOut|WouldBlock)|: Timeout$|\(os error (?:98|104|110)\)|: (?:connection reset by peer|i/o timeout|address already in use|broken pipe)|context deadline exceeded|Client\.Timeout",
    )
});
static NO_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\bspawn(?:Sync)? [\w.-]+ ENOENT|executable file not found in \$PATH|(?s)Command failed: .*: (?:command )?not found",
    )
});
static UNSET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bNotPresent$|environment variable not found"));
static MISSING_PACKAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"No module named '([\w]+)|Cannot find (?:module|package) '(@?[\w][^']*)'|Failed to (?:resolve import|load url) "?(@?\w[^" ]*)|(?:no required module provides|cannot find module providing|missing go\.sum entry for module providing) package ([^\s;:]+)|(?:unresolved module or unlinked crate|can't find crate for|undeclared crate or module) `(\w+)`"#,
    )
});
static OUT_OF_STEP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"inconsistent vendoring|updates to go\.mod needed|missing go\.sum entry|failed to select a version for|no matching package (?:named|found)|lock file .* needs to be updated|failed to (?:load source for|load manifest for|get `\S+` as a) dependency|replacement directory .* does not exist|^\S*(?:PackageNotFoundError|VersionConflict|DistributionNotFound)\b",
    )
});
static BROKEN_TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:IndentationError|NameError|ReferenceError|SyntaxError|TabError|UnboundLocalError|RolldownError)\b|Parse failure|Transform failed|Failed to parse source|Invalid Chai property|TypeError: .*(?:expect\(.*\)|assert|jest|vi)\.[\w.]+ is not a function|TypeError: .*\.mock\w+ is not a function|AttributeError: '\w+' object has no attribute 'assert|is not a valid assertion|Matcher error: .* must be a mock|is not a spy or a call to a spy|^(?:syntax error|declared and not used|expected '|missing ',')|imported and not used|testing: t\.\w+ called|testing: test using t\.|unclosed delimiter|mismatched closing delimiter|cannot find macro|cannot find value `[a-z]|functions used as tests|in .parametrize. the number|uses no argument|f format %|call has arguments but no format|^error: expected ",
    )
});
/// Calls whose result differs between runs, as they appear in the line that failed.
static CHANCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\brand(?:om)?(?:\.|::|\()|\brng\b|\btime\.(?:time|monotonic|perf_counter|Since|Now)\(|\belapsed|\.now\(\)",
    )
});

pub fn outside_the_code(failure: &Failure, context: &Context) -> Option<Finding> {
    let finding = |class, cause, reason: &str| Some((class, cause, reason.to_owned()));
    // What a mock raises was put there by the test, for the code to handle.
    if !is_raised(failure)
        || failure
            .raised_in
            .as_deref()
            .is_some_and(|module| module.ends_with("mock"))
            && failure.exception.as_deref() != Some("AttributeError")
    {
        return None;
    }
    let said = failure.headline();
    let in_test = is_in_test(failure, context);
    let source = failure.source_line.as_deref().unwrap_or_default();
    // When the code has changed since this case passed, a wrong address is as likely as a dead service.
    let is_product_suspect = !in_test
        && failure.kind != FailureKind::Fixture
        && context.drift.is_some_and(|drift| drift.code_changed);
    let is_made_up = ["raise ", "throw ", "errors.New("]
        .iter()
        .any(|word| source.contains(word))
        && failure.raised_in.is_none()
        && !in_test
        && failure.kind != FailureKind::Fixture;
    let spawns = failure.raised_in.as_deref() == Some("subprocess")
        && said.starts_with("FileNotFoundError")
        || said.contains("kind: NotFound") && context.is_near("Command::new(", failure);
    if is_made_up {
        names_an_unset_variable(failure, context)
    } else if EXHAUSTED.is_match(&said) && !is_product_suspect {
        finding(
            Class::Infra,
            "resource_exhausted",
            "the system ran out of a resource",
        )
    } else if UNREACHABLE.is_match(&said) && !is_product_suspect {
        finding(
            Class::Infra,
            "service_unreachable",
            "a service could not be reached",
        )
    } else if (NO_PROGRAM.is_match(&said) || spawns) && !is_product_suspect {
        finding(
            Class::Infra,
            "missing_program",
            "a program that the tests need is not installed",
        )
    } else if said.starts_with("KeyError")
        && failure.raised_in.as_deref() == Some("os")
        && !source.starts_with("assert")
        || UNSET.is_match(&said)
    {
        let is_misspelt = context
            .project
            .has_a_name_like(failure.message.trim_matches('\''));
        finding(
            Class::ConfigDrift,
            "missing_variable",
            "an environment variable is not set for the tests",
        )
        .filter(|_| !is_misspelt)
    } else if OUT_OF_STEP.is_match(&said) {
        finding(
            Class::StaleDep,
            "dependencies_out_of_step",
            "the installed dependencies are not those that the project asks for",
        )
    } else if let Some(found) = MISSING_PACKAGE
        .captures(&said)
        .filter(|_| failure.kind == FailureKind::Load || !said.starts_with("ValueError"))
    {
        missing_package(found.iter().skip(1).flatten().next()?.as_str(), context)
    } else if said.contains("[vitest] There was an error when mocking a module") {
        finding(
            Class::TestBug,
            "broken_test_code",
            "the test's own mock failed",
        )
    } else if let Some(module) = said
        .strip_prefix("ImportError: cannot import name")
        .filter(|_| said.contains("-packages/"))
    {
        // With code that has changed since, the name is as likely to be misspelt.
        let is_unexplained = context
            .drift
            .is_some_and(|drift| drift.code_changed && drift.dependencies.is_empty());
        let reason = format!(
            "the installed `{}` does not have that name",
            module.split('\'').nth(3)?
        );
        (context.drift.is_some() && !is_unexplained).then_some((
            Class::StaleDep,
            "wrong_version",
            reason,
        ))
    } else if said.starts_with("FixtureLookupError") {
        finding(
            Class::TestBug,
            "missing_fixture",
            "the test asks for a fixture that nothing defines",
        )
    } else if in_test
        && BROKEN_TEST.is_match(&said)
        && !said.contains("does not provide an export")
        && failure.raised_in.as_deref() != Some("ast")
    {
        finding(
            Class::TestBug,
            "broken_test_code",
            "the error is in the test's own code",
        )
    } else {
        names_an_unset_variable(failure, context)
    }
}

/// What has changed since the case last passed, when the code has not.
pub fn drift(context: &Context) -> Option<Finding> {
    let drift = context.drift.filter(|drift| !drift.code_changed)?;
    let reason = |changed: &[String]| {
        format!(
            "it passed in {} with the same code, and {} changed since",
            drift.since_run,
            text::some_of(changed, 3)
        )
    };
    let variables: Vec<_> = drift
        .variables
        .iter()
        .filter(|name| {
            ["TZ", "LANG", "LC_ALL"].contains(&name.as_str()) || context.project.mentions(name)
        })
        .cloned()
        .collect();
    if !drift.dependencies.is_empty() {
        Some((
            Class::StaleDep,
            "dependencies_changed",
            reason(&drift.dependencies),
        ))
    } else if !drift.config.is_empty() {
        Some((Class::ConfigDrift, "config_changed", reason(&drift.config)))
    } else {
        (!variables.is_empty()).then(|| {
            (
                Class::ConfigDrift,
                "environment_changed",
                reason(&variables),
            )
        })
    }
}

/// A package in the wrong version explains a name or an argument that is missing where it is used.
/// It explains anything else only if the code is as it was when the case passed.
pub fn wrong_version(failure: &Failure, context: &Context) -> Option<Finding> {
    let is_same_code = context.drift.is_some_and(|drift| !drift.code_changed);
    let is_about_an_interface = failure.kind == FailureKind::Load
        || ["TypeError", "AttributeError", "ImportError"]
            .contains(&failure.exception.as_deref().unwrap_or_default());
    let file = &failure
        .location
        .as_ref()
        .filter(|_| is_same_code || is_about_an_interface)?
        .file;
    Some((
        Class::StaleDep,
        "wrong_version",
        context.project.mismatch_used_by(file, is_same_code)?,
    ))
}

/// A known reason for a failure to come and go.
pub fn source_of_chance(failure: &Failure) -> Option<&'static str> {
    let said = failure.headline();
    if is_raised(failure) && (INTERMITTENT.is_match(&said) || UNREACHABLE.is_match(&said)) {
        return Some("the network or a time-out");
    }
    // Text in quotes or comments is no call.
    let code: String = failure
        .source_line
        .as_deref()?
        .split(['"', '\''])
        .step_by(2)
        .collect();
    CHANCE
        .is_match(code.split('#').next()?)
        .then_some("the clock or random numbers")
}

fn missing_package(name: &str, context: &Context) -> Option<Finding> {
    let reason = format!("`{name}` is not installed, and is no part of the project");
    (!context.project.owns(name)).then_some((Class::StaleDep, "missing_module", reason))
}

/// An error such as "DATABASE_URL is not set", where that really is so.
fn names_an_unset_variable(failure: &Failure, context: &Context) -> Option<Finding> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b"));
    let message = failure.message.lines().next()?;
    let complains = [
        "not set",
        "unset",
        "must be set",
        "is required",
        "issing",
        "not configured",
        "is empty",
    ]
    .iter()
    .any(|words| message.contains(words));
    let name = NAME
        .find_iter(message)
        .map(|name| name.as_str())
        .find(|name| {
            complains
                && context.project.reads_unset_variable(name)
                && !context.project.has_a_name_like(name)
        })?;
    Some((
        Class::ConfigDrift,
        "missing_variable",
        format!("{name} is read from the environment, and is not set for the tests"),
    ))
}

fn is_raised(failure: &Failure) -> bool {
    matches!(
        failure.kind,
        FailureKind::Exception | FailureKind::Fixture | FailureKind::Load
    )
}

fn is_in_test(failure: &Failure, context: &Context) -> bool {
    // Rust keeps tests at the end of the file that they test.
    let follows_test_marker = |at: &Location| {
        at.file.ends_with(".rs")
            && context
                .project
                .lines_up_to(&at.file, at.line)
                .iter()
                .any(|line| line.starts_with("mod test"))
    };
    failure
        .location
        .as_ref()
        .is_some_and(|at| is_test_file(&at.file) || follows_test_marker(at))
}
