//! Relates what a CI report says to the cases and failures that testloop sees itself.
//!
//! A report names a test in its runner's own way: `tests.test_cart.Cart::test_total` stands for
//! `pytest::tests/test_cart.py::Cart::test_total`. Both are therefore compared by their words.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::groups::steady_message;
use crate::base::types::{CaseId, Failure, text};

/// A system, a processor or a version, in the path of a report.
static PLATFORM: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?ix)
        ubuntu|linux|alpine|debian|macos|darwin|osx|windows|win(32|64)|aarch64|arm64|x86_64|amd64
        |chromium|firefox|webkit|nightly|beta|stable|msrv
        |\b(py(thon|py)?|node(js)?|go|jdk|java|ruby|php)[-_]?[0-9][0-9.]*
        |[0-9]+(\.[0-9]+)+",
    )
});

/// A case that passed and failed on one commit, in reports that testloop did not see being made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReportedFlip {
    /// As the reports name it.
    pub id: String,
    pub commit: String,
    pub passes: u32,
    pub failures: Vec<Failure>,
}

impl ReportedFlip {
    pub fn is_of(&self, case: &CaseId) -> bool {
        let (group, name) = self.id.rsplit_once("::").unwrap_or(("", &self.id));
        let own_words = words(case);
        let name_words = words(name);
        if name_words.is_empty() || !own_words.ends_with(&name_words) {
            return false;
        }
        words(group).iter().all(|word| own_words.contains(word))
    }

    /// A report often has the exception's name in the message, and no source line.
    pub fn has_failure_like(&self, failure: &Failure) -> bool {
        let own = steady_message(failure);
        self.failures.iter().any(|reported| {
            let message = steady_message(reported);
            if own.is_empty() || message.is_empty() {
                return failure.exception.is_some() && failure.exception == reported.exception;
            }
            message.ends_with(&own) || own.ends_with(&message)
        })
    }
}

fn words(text: &str) -> Vec<&str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).collect()
}

/// What a report's path says of where it was made. A test that fails on one platform and passes on
/// another has not flipped.
pub fn platform_of(report: &str) -> String {
    let named = PLATFORM.find_iter(report);
    let named: Vec<_> = named
        .map(|word| word.as_str().trim_end_matches('.'))
        .collect();
    named.join(" ").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reported_name_finds_its_own_case_and_no_namesake() {
        for (reported, case, expected) in [
            (
                "tests.test_a.T::test_b[1]",
                "pytest::tests/test_a.py::T::test_b[1]",
                true,
            ),
            (
                "tests.test_a.T::test_b[1]",
                "pytest::tests/test_a.py::T::test_b[2]",
                false,
            ),
            (
                "tests.test_a::test_b",
                "pytest::tests/test_c.py::test_b",
                false,
            ),
            (
                "cart adds::cart adds",
                "jest::src/cart.test.js::cart > adds",
                true,
            ),
            (
                "example.com/shop/cart::TestAdd",
                "go::example.com/shop/cart::TestAdd",
                true,
            ),
            (
                "example.com/shop/cart::TestAdd",
                "go::example.com/shop/till::TestAdd",
                false,
            ),
            ("shop::tests::adds", "cargo::shop/lib::tests::adds", true),
            (
                "pytest::tests/test_a.py::test_b",
                "pytest::tests/test_a.py::test_b",
                true,
            ),
        ] {
            let flip = ReportedFlip {
                id: reported.to_owned(),
                commit: String::new(),
                passes: 1,
                failures: Vec::new(),
            };
            assert_eq!(flip.is_of(&case.into()), expected, "{reported} {case}");
        }
    }

    #[test]
    fn attempts_share_a_platform_and_versions_do_not() {
        assert_eq!(platform_of("attempt-2/junit-17.xml"), "");
        assert_eq!(platform_of("Ubuntu-3.12-2/junit.xml"), "ubuntu 3.12");
        assert_eq!(platform_of("2/py39.xml"), "py39");
    }
}
