//! Signs in a failure that its cause lies outside the code under test.
//!
//! They rest on the type of what was raised and on where. The words of an assertion are never read:
//! a test about connection errors is full of them.

use super::classify::{Class, Context, Finding};
use crate::model::{Failure, FailureKind};
use crate::workspace::is_test_file;

/// A fault of the system: its name as an exception type, and as it is printed by Rust.
type SystemFault = (&'static [&'static str], &'static [&'static str]);

const UNREACHABLE: SystemFault = (
    &[
        "ConnectionRefusedError",
        "ConnectError",
        "ConnectException",
        "UnknownHostException",
        "gaierror",
    ],
    &["kind: ConnectionRefused", "kind: NetworkUnreachable", "kind: HostUnreachable"],
);
const INTERMITTENT: SystemFault = (
    &[
        "BrokenPipeError",
        "ConnectTimeout",
        "ConnectionAbortedError",
        "ConnectionError",
        "ConnectionResetError",
        "ReadTimeout",
        "RemoteDisconnected",
        "SocketTimeoutException",
        "TimeoutError",
        "TimeoutException",
        "TimeoutExpired",
        "timeout",
    ],
    &["kind: AddrInUse", "kind: BrokenPipe", "kind: ConnectionReset", "kind: TimedOut"],
);
const OUT_OF_SPACE: &[&str] = &["No space left on device", "Disk quota exceeded"];
const BROKEN_CODE: &[&str] =
    &["IndentationError", "NameError", "SyntaxError", "TabError", "UnboundLocalError"];
/// Calls whose result differs between runs, as they appear in the line that failed.
const CHANCE_IN_SOURCE: &[(&str, &str)] = &[
    ("random.", "random numbers"),
    ("rand::", "random numbers"),
    ("time.time()", "the clock"),
    ("time.monotonic()", "the clock"),
    ("time.perf_counter()", "the clock"),
    (".elapsed()", "the clock"),
    (".now()", "the clock"),
];

pub fn outside_the_code(failure: &Failure, context: &Context) -> Option<Finding> {
    if !is_raised(failure) {
        return None;
    }
    let exception = type_name(failure);
    let in_test = failure.location.as_ref().is_some_and(|location| is_test_file(&location.file));
    // A test that asserts on a variable expects the product to have set it.
    let is_in_assert = failure.source_line.as_ref().is_some_and(|line| line.starts_with("assert"));
    let finding = |class, cause, reason: &str| Some((class, cause, reason.to_owned()));
    if is_system_error(failure, OUT_OF_SPACE) {
        finding(Class::Infra, "resource_exhausted", "the system ran out of disk space")
    } else if is_fault(failure, UNREACHABLE) && (in_test || failure.kind == FailureKind::Fixture) {
        finding(
            Class::Infra,
            "service_unreachable",
            "the test's own set-up could not reach a service",
        )
    } else if exception == "KeyError" && failure.raised_in.as_deref() == Some("os") && !is_in_assert
        || is_unset_in_rust(failure)
    {
        finding(
            Class::ConfigDrift,
            "missing_variable",
            "an environment variable is not set for the tests",
        )
    } else if exception == "ModuleNotFoundError" {
        missing_module(failure, context)
    } else if exception == "FixtureLookupError" {
        finding(
            Class::TestBug,
            "missing_fixture",
            "the test asks for a fixture that nothing defines",
        )
    } else if BROKEN_CODE.contains(&exception) && in_test && failure.raised_in.is_none() {
        finding(Class::TestBug, "broken_test_code", "the error is in the test's own code")
    } else {
        None
    }
}

/// A known reason for a failure to come and go.
pub fn source_of_chance(failure: &Failure) -> Option<&'static str> {
    let intermittent = is_fault(failure, INTERMITTENT)
        || is_fault(failure, UNREACHABLE)
        || is_system_error(failure, &["Address already in use"]);
    if is_raised(failure) && intermittent {
        return Some("the network or a time-out");
    }
    // Text in quotes or comments is no call.
    let code = failure.source_line.as_deref()?.split(['"', '\'', '#']).next()?;
    CHANCE_IN_SOURCE.iter().find(|(call, _)| code.contains(call)).map(|(_, source)| *source)
}

fn missing_module(failure: &Failure, context: &Context) -> Option<Finding> {
    let module = failure.message.split('\'').nth(1)?;
    let package = module.split('.').next()?;
    let is_own = |own: &String| {
        own == package || package.len() > 4 && strsim::damerau_levenshtein(own, package) == 1
    };
    let reason = format!("`{module}` is not installed, and no file of the project has that name");
    (!(context.own_modules)().iter().any(is_own)).then_some((
        Class::StaleDep,
        "missing_module",
        reason,
    ))
}

fn is_raised(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Exception | FailureKind::Fixture | FailureKind::Load)
}

/// Without its package, as in `java.net.ConnectException`.
fn type_name(failure: &Failure) -> &str {
    failure.exception.as_deref().and_then(|name| name.rsplit('.').next()).unwrap_or_default()
}

fn is_fault(failure: &Failure, (types, rust_kinds): SystemFault) -> bool {
    types.contains(&type_name(failure)) || is_system_error(failure, rust_kinds)
}

/// Whether the operating system reported one of these, as opposed to a program quoting it.
fn is_system_error(failure: &Failure, texts: &[&str]) -> bool {
    let from_system = match type_name(failure) {
        "" => failure.message.contains("Os { code: "),
        name => ["OSError", "IOException"].contains(&name),
    };
    from_system && texts.iter().any(|text| failure.message.contains(text))
}

fn is_unset_in_rust(failure: &Failure) -> bool {
    let reads_variable = failure.source_line.as_ref().is_some_and(|line| line.contains("var("));
    failure.exception.is_none() && reads_variable && failure.message.ends_with(": NotPresent")
}
