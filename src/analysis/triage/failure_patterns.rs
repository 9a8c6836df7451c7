//! How runtimes and test runners word the failures whose cause lies outside the code under test.
//!
//! Each pattern is a list of alternatives. Unless it says otherwise, it is matched against a
//! failure's headline: the exception's type, a colon, and the message.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::types::text::pattern;

fn any_of(alternatives: &[&str]) -> Regex {
    pattern(&alternatives.join("|"))
}

/// The disk is full or read-only, or the process has no file descriptors left.
pub static RESOURCE_EXHAUSTED: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        // Python and Java
        r"^(?:OSError|\S*IOException): .*(?:No space left|Disk quota|Too many open files|Read-only file system)",
        // Node
        r"\bE(?:NOSPC|MFILE|DQUOT|ROFS)\b[:,]",
        // Rust's Debug and Display forms. The numbers differ between systems, and these words do not.
        r#"(?:No space left on device|Too many open files|Read-only file system|Dis[ck] quota exceeded)(?:" \}| \(os error)"#,
        // Go
        r": (?:no space left on device|too many open files|read-only file system)",
    ])
});

/// Nothing listens at an address, or its name does not resolve.
pub static SERVICE_UNREACHABLE: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        // Python's and Java's own exceptions
        r"^\S*(?:ConnectionRefusedError|ConnectError|ConnectException|UnknownHostException|gaierror)\b",
        // Python's HTTP and database libraries, which wrap those
        r"^\S*(?:ConnectionError|OperationalError): .*refused",
        // Node
        r"\b(?:ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH)\b",
        // Rust
        r"kind: (?:ConnectionRefused|\w+Unreachable)",
        r"Connection refused \(os error",
        // Go
        r"dial (?:tcp|unix).*: (?:connect: |lookup )",
    ])
});

/// A fault that comes and goes: a dropped connection, a time-out, a port or a lock that is taken.
pub static INTERMITTENT_FAULT: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        // Python
        r"^\S*(?:BrokenPipeError|ConnectionAbortedError|ConnectionError|ConnectionResetError|RemoteDisconnected)\b",
        r"^\S*(?:Timeout\w*|timeout)\b",
        r"^OSError: .*Address already in use",
        r"^\S*OperationalError: database is locked",
        // Node
        r"\b(?:ECONNRESET|EADDRINUSE|ETIMEDOUT|EPIPE|UND_ERR_SOCKET)\b",
        // Rust
        r"kind: (?:AddrInUse|BrokenPipe|ConnectionReset|TimedOut|WouldBlock)",
        r": Timeout$",
        r"(?:Address (?:already )?in use|Connection reset by peer|timed out) \(os error",
        // Go
        r": (?:connection reset by peer|i/o timeout|address already in use|broken pipe)",
        r"context deadline exceeded",
        r"Client\.Timeout",
    ])
});

/// A program that the code starts is not installed.
pub static MISSING_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        // Node, started directly and through a shell
        r"\bspawn(?:Sync)? [\w.-]+ ENOENT",
        r"(?s:Command failed: .*: (?:command )?not found)",
        // Go
        r"executable file not found in \$PATH",
    ])
});

/// Rust's Debug and Display forms of an environment variable that is not set.
pub static MISSING_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r"\bNotPresent$", r"environment variable not found"]));

/// An import that cannot be resolved. Each alternative captures the package's name.
pub static MISSING_PACKAGE: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        // Python
        r"No module named '([\w]+)",
        // Node and Jest
        r"Cannot find (?:module|package) '(@?[\w][^']*)'",
        // Vite
        r#"Failed to (?:resolve import|load url) "?(@?\w[^" ]*)"#,
        // Go
        r"(?:no required module provides|cannot find module providing|missing go\.sum entry for module providing) package ([^\s;:]+)",
        // Rust
        r"(?:unresolved module or unlinked crate|can't find crate for|undeclared crate or module) `(\w+)`",
    ])
});

/// The manifest, the lock file and what is installed do not agree.
pub static DEPENDENCIES_OUT_OF_STEP: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        // Go
        r"inconsistent vendoring",
        r"updates to go\.mod needed",
        r"missing go\.sum entry",
        r"replacement directory .* does not exist",
        // Cargo
        r"failed to select a version for",
        r"no matching package (?:named|found)",
        r"lock file .* needs to be updated",
        r"failed to (?:load source for|load manifest for|get `\S+` as a) dependency",
        // Python
        r"^\S*(?:PackageNotFoundError|VersionConflict|DistributionNotFound)\b",
    ])
});

/// Code that does not parse, uses an unknown name, or misuses its test framework.
pub static BROKEN_TEST_CODE: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        // Syntax errors and unknown names in Python and JavaScript
        r"^(?:IndentationError|NameError|ReferenceError|SyntaxError|TabError|UnboundLocalError|RolldownError)\b",
        r"Parse failure",
        r"Transform failed",
        r"Failed to parse source",
        // A matcher or a mock that JavaScript's frameworks do not have
        r"Invalid Chai property",
        r"TypeError: .*(?:expect\(.*\)|assert|jest|vi)\.[\w.]+ is not a function",
        r"TypeError: .*\.mock\w+ is not a function",
        r"Matcher error: .* must be a mock",
        r"is not a spy or a call to a spy",
        // A misspelt assertion of unittest or its mocks
        r"AttributeError: '\w+' object has no attribute 'assert",
        r"is not a valid assertion",
        // pytest's parameters do not fit the function
        r"in .parametrize. the number",
        r"uses no argument",
        // Go's compiler
        r"^(?:syntax error|declared and not used|expected '|missing ',')",
        r"imported and not used",
        // Go's testing package, and go vet on a format string
        r"testing: t\.\w+ called",
        r"testing: test using t\.",
        r"f format %",
        r"call has arguments but no format",
        // Rust's compiler
        r"unclosed delimiter",
        r"mismatched closing delimiter",
        r"cannot find macro",
        r"cannot find value `[a-z]",
        r"functions used as tests",
        r"^error: expected ",
    ])
});

/// A call whose result differs between runs. This is matched against the source line that failed.
pub static NONDETERMINISTIC_CALL: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        // Random numbers
        r"\brand(?:om)?(?:\.|::|\()",
        r"\brng\b",
        // The clock
        r"\btime\.(?:time|monotonic|perf_counter|Since|Now)\(",
        r"\belapsed",
        r"\.now\(\)",
    ])
});

/// A name such as `DATABASE_URL`.
pub static VARIABLE_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b"));

/// How a program complains of a setting that it lacks.
pub static COMPLAINT_OF_UNSET: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        "not set",
        "unset",
        "must be set",
        "is required",
        "[Mm]issing",
        "not configured",
        "is empty",
    ])
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_systems_errors_are_known_by_their_words_and_not_their_numbers() {
        for (kind, of_linux, of_macos) in [
            (
                &SERVICE_UNREACHABLE,
                "Connection refused (os error 111)",
                "Connection refused (os error 61)",
            ),
            (
                &INTERMITTENT_FAULT,
                "Connection timed out (os error 110)",
                "Operation timed out (os error 60)",
            ),
            (
                &RESOURCE_EXHAUSTED,
                "Disk quota exceeded (os error 122)",
                r#"Os { code: 69, message: "Disc quota exceeded" }"#,
            ),
        ] {
            assert!(
                kind.is_match(of_linux) && kind.is_match(of_macos),
                "{of_macos}"
            );
        }
        assert!(!INTERMITTENT_FAULT.is_match("No STREAM resources (os error 98)"));
    }
}
